"""Locking and atomically replacing files that only their owner can read."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

LOCK_TIMEOUT_SECONDS = 10
LOCK_POLL_SECONDS = 0.02
TEMPORARY_FILE_NAME = "replacement.tmp"


def create_private_directory(directory: str) -> None:
    """Create `directory` and its missing parents, all with mode 0700."""
    if directory and not os.path.lexists(directory):
        create_private_directory(os.path.dirname(directory))
        os.makedirs(directory, 0o700, exist_ok=True)


def open_private_file(path: str, flags: int) -> int:
    """An `opener` for `open` that creates the file with mode 0600."""
    return os.open(path, flags, 0o600)


@contextmanager
def lock_directory(directory: str, timeout_seconds: float | None = None) -> Iterator[None]:
    """Create `directory` and hold its write lock. Raise TimeoutError if another process keeps the lock."""
    create_private_directory(directory)
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        timeout_seconds = timeout_seconds or LOCK_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout_seconds
        while not try_lock(descriptor):
            if time.monotonic() > deadline:
                raise TimeoutError(errno.ETIMEDOUT, f"locked by another oc-tui for {timeout_seconds} s")
            time.sleep(LOCK_POLL_SECONDS)
        remove_file(os.path.join(directory, TEMPORARY_FILE_NAME))  # Left by a process that was killed.
        yield
    finally:
        os.close(descriptor)


@contextmanager
def replace_file(path: str) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block succeeds. The caller holds the directory's lock."""
    directory = os.path.dirname(path)
    temporary_path = os.path.join(directory, TEMPORARY_FILE_NAME)
    try:
        with open(os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield file
            sync_file(file)
        os.replace(temporary_path, path)
    finally:
        remove_file(temporary_path)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def remove_file(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
