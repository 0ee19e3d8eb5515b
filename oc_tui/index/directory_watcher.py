"""Reports changes in a set of directories through the operating system's file notifications."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

QUIET_PERIOD_MS = 25
"""Changes are reported after this long without another. The idle thread also wakes at this interval."""
MAX_DELAY_MS = 50
READY_TIMEOUT_MS = 500


class DirectoryWatcher:
    """Calls `on_change` from a thread with the changed paths.

    It passes None once new directories are watched, because changes before that were missed.
    Notifications are best effort: a network mount sends none, and the number of watches is limited.
    """

    def __init__(self, on_change: Callable[[set[str] | None], None]) -> None:
        self._on_change = on_change
        self._inodes: dict[str, int] = {}
        self._stop_event = threading.Event()
        self._thread: threading.Thread | None = None

    def set_directories(self, directories: list[str]) -> None:
        """Watch those of `directories` that exist, without their subdirectories."""
        inodes = {}
        for directory in directories:
            with suppress(OSError):
                inodes[directory] = os.stat(directory).st_ino
        if inodes != self._inodes:
            self._stop_event.set()
            self._inodes, self._stop_event = inodes, threading.Event()
            self._thread = threading.Thread(
                target=self._watch_directories, args=(list(inodes), self._stop_event)
            )
            self._thread.start()

    def close(self) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join()

    def _watch_directories(self, directories: list[str], stop_event: threading.Event) -> None:
        import watchfiles

        is_ready = False
        # RuntimeError is the base of watchfiles' internal error, and UnicodeError is for undecodable paths.
        with suppress(OSError, RuntimeError, UnicodeError):
            for changes in watchfiles.watch(
                *directories,
                watch_filter=None,
                debounce=MAX_DELAY_MS,
                step=QUIET_PERIOD_MS,
                stop_event=stop_event,
                rust_timeout=READY_TIMEOUT_MS,
                yield_on_timeout=True,
                force_polling=False,
                recursive=False,
                ignore_permission_denied=True,
            ):
                if changes or not is_ready:
                    self._on_change({path for _, path in changes} if is_ready else None)
                is_ready = True
