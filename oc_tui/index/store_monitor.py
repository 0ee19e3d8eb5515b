"""Keeps a state directory's list of stores current, from file notifications and an occasional full scan."""

import os
import queue
import time
from collections import defaultdict
from contextlib import suppress

from oc_tui.index.directory_watcher import DirectoryWatcher
from oc_tui.index.fingerprint import get_time_ms, replace_stores, run_discovery
from oc_tui.openclaw.discovery import discover_stores, list_watched_directories, refresh_store_files
from oc_tui.openclaw.file_signatures import get_file_signature

RECHECK_DELAY_SECONDS = 1.1
"""SQLite publishes a commit without a notification, so a log's signature is provisional for a second."""
MIN_SCAN_INTERVAL_SECONDS = 3.0
MAX_SCAN_INTERVAL_SECONDS = 120.0
SCAN_CPU_SHARE = 0.003
"""The share of one core for full scans, which find the changes on a mount that sends no notifications."""


class StoreMonitor:
    """`discovery` describes the state directory as of the last `wait_for_change`."""

    def __init__(self, state_directory: str) -> None:
        self._state_directory = state_directory
        self._notifications = queue.SimpleQueue[set[str] | None]()
        self._watcher = DirectoryWatcher(self._notifications.put)
        self._log_signatures: dict[str, object] = {}
        self._recheck_at = float("inf")
        self._scan_all_stores()

    def request_scan(self) -> None:
        """Make `wait_for_change` scan all stores and return. Any thread may call this."""
        self._notifications.put(None)

    def close(self) -> None:
        self._watcher.close()

    def wait_for_change(self, timeout_seconds: float) -> None:
        """Wait for a notification, a due scan or `timeout_seconds`, and update `discovery`."""
        self._watcher.set_directories(list_watched_directories(self._state_directory, self.discovery.stores))
        seconds_until_scan = min(self._next_scan_at, self._recheck_at) - time.monotonic()
        paths = self._collect_notifications(max(min(timeout_seconds, seconds_until_scan), 0))
        is_recheck_due = time.monotonic() >= self._recheck_at
        if paths is None or time.monotonic() >= self._next_scan_at:
            self._scan_all_stores()
        elif paths or is_recheck_due:
            self._scan_paths(paths)
        if paths is None or paths:
            self._recheck_at = time.monotonic() + RECHECK_DELAY_SECONDS
        elif is_recheck_due:
            self._recheck_at = float("inf")

    def _collect_notifications(self, timeout_seconds: float) -> set[str] | None:
        """Return the changed paths, or None if a full scan was requested."""
        batches = []
        with suppress(queue.Empty):
            batches.append(self._notifications.get(timeout=timeout_seconds))
            while True:
                batches.append(self._notifications.get_nowait())
        if None in batches:
            return None
        return set(filter(self._is_content_change, {path for batch in batches if batch for path in batch}))

    def _is_content_change(self, path: str) -> bool:
        """Merely reading a database changes its side files, which must not trigger another read."""
        if path.endswith("-wal"):
            size_and_mtime = get_file_signature(path)[:2]
            is_changed = self._log_signatures.get(path) != size_and_mtime
            self._log_signatures[path] = size_and_mtime
            return is_changed
        return not path.endswith("-shm")

    def _scan_all_stores(self) -> None:
        started_at_cpu_seconds = time.thread_time()
        self.discovery = run_discovery(self._state_directory)
        interval_seconds = (time.thread_time() - started_at_cpu_seconds) / SCAN_CPU_SHARE
        self._next_scan_at = time.monotonic() + max(
            min(interval_seconds, MAX_SCAN_INTERVAL_SECONDS), MIN_SCAN_INTERVAL_SECONDS
        )

    def _scan_paths(self, paths: set[str]) -> None:
        """Of transcript directories, which can hold 50,000 files, examine only `paths`."""
        started_at_ms, names_by_directory = get_time_ms(), defaultdict(list)
        for directory, name in map(os.path.split, paths):
            names_by_directory[directory].append(name)
        reused_stores = [
            refresh_store_files(store, names_by_directory[store.path])
            for store in self.discovery.stores
            if store.kind == "jsonl" and not store.error and store.path not in paths
        ]
        stores = discover_stores(self._state_directory, reused_stores)
        self.discovery = replace_stores(self.discovery, stores)._replace(started_at_ms=started_at_ms)
