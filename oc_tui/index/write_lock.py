"""The lock that admits one writer to a cache, and the heartbeat that shows that the writer makes progress."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from oc_tui.errors import HistoryError, IndexWriteError
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.user_data.private_files import try_lock

LOCK_FILE_NAME = "last-writer"
"""Holds a `LockOwner`. Its modification time is the heartbeat. The lock itself is on the directory."""

STALL_TIMEOUT_SECONDS = 20.0
RETRY_INTERVAL_SECONDS = 0.01
HEARTBEAT_INTERVAL_SECONDS = 1.0
MIN_HEARTBEAT_CPU_SECONDS = 0.005
"""A process that used less CPU time in one interval is blocked."""


class LockOwner(NamedTuple):
    pid: str
    state_directory: str


def read_lock_owner(cache_path: str) -> LockOwner:
    """Return the current or last writer of the cache in `cache_path`. Unknown fields are empty."""
    try:
        with open(os.path.join(cache_path, LOCK_FILE_NAME), "rb") as file:
            pid, _, state_directory = os.fsdecode(file.read()).partition("\n")
    except OSError:
        return LockOwner("", "")
    return LockOwner(pid, state_directory)


@contextmanager
def acquire_write_lock(cache: CacheDirectory, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Create the cache directory and lock it. The kernel releases the lock when the process ends.

    Call `on_wait` if another process holds the lock, and raise HistoryError if that process stalls.
    """
    descriptor = _lock_directory(cache.path, on_wait)
    previous_umask = os.umask(0o077)
    lock_path, is_released = os.path.join(cache.path, LOCK_FILE_NAME), threading.Event()
    heartbeat = threading.Thread(target=_send_heartbeats, args=(lock_path, is_released), daemon=True)
    try:
        # A cache must be removable on a full disk.
        with suppress(OSError), open(lock_path, "wb") as file:
            file.write(os.fsencode(f"{os.getpid()}\n{cache.state_directory}"))
        heartbeat.start()
        yield
    finally:
        is_released.set()
        os.umask(previous_umask)
        os.close(descriptor)


def _lock_directory(path: str, on_wait: Callable[[], None]) -> int:
    while True:
        try:
            for directory in (os.path.dirname(path), path):
                os.makedirs(directory, 0o700, exist_ok=True)
                os.chmod(directory, 0o700)
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and os.access(os.path.dirname(path), os.W_OK):
                continue  # Another process has just removed the cache.
            raise IndexWriteError(error.strerror or str(error), path) from None
        try:
            if not try_lock(descriptor):
                on_wait()
                _wait_for_lock(descriptor, path)
            with suppress(FileNotFoundError):  # The previous owner may have removed the cache.
                if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _wait_for_lock(descriptor: int, path: str) -> None:
    last_heartbeat_ns, stalled_seconds = 0, 0.0
    while not try_lock(descriptor):
        started_at = time.monotonic()
        time.sleep(RETRY_INTERVAL_SECONDS)
        # The limit excludes time for which this process was itself suspended.
        stalled_seconds += min(time.monotonic() - started_at, HEARTBEAT_INTERVAL_SECONDS)
        with suppress(OSError):
            heartbeat_ns = os.stat(os.path.join(path, LOCK_FILE_NAME)).st_mtime_ns
            if heartbeat_ns != last_heartbeat_ns:
                last_heartbeat_ns, stalled_seconds = heartbeat_ns, 0.0
        if stalled_seconds >= STALL_TIMEOUT_SECONDS:
            pid = read_lock_owner(path).pid
            raise HistoryError(
                f"another oc-tui (pid {pid or 'unknown'}) has locked {path} and made no progress for "
                f"{STALL_TIMEOUT_SECONDS:g} seconds; resume it with `kill -CONT {pid or 'PID'}`, or end it"
            )


def _send_heartbeats(lock_path: str, is_released: threading.Event) -> None:
    last_cpu_seconds = time.process_time()
    while not is_released.wait(HEARTBEAT_INTERVAL_SECONDS):
        cpu_seconds = time.process_time()
        if cpu_seconds - last_cpu_seconds >= MIN_HEARTBEAT_CPU_SECONDS:
            with suppress(OSError):
                os.utime(lock_path)
        last_cpu_seconds = cpu_seconds
