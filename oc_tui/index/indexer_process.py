"""The indexer of a `LiveHistory`: a process that keeps the cache current until its standard input closes.

It writes one line per event: `progress INDEXED_BYTES TOTAL_BYTES IS_WAITING`, `commit`, `idle` or
`error TEXT`. Each line that it reads requests a rebuild.
"""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from oc_tui.errors import HistoryError
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.freshness import is_purge_due, read_intact_meta
from oc_tui.index.purge_process import start_purge_process
from oc_tui.index.store_monitor import StoreMonitor
from oc_tui.index.updater import IndexUpdater
from oc_tui.index.write_lock import acquire_write_lock
from oc_tui.models import IndexProgress

CACHE_CHECK_INTERVAL_SECONDS = 5.0
RETRY_INTERVAL_SECONDS = 5.0
LOG_TRUNCATION_DELAY_SECONDS = 3.0
"""The catalog's log can be truncated only after the client has renewed its read transaction."""
MAX_LINE_LENGTH = 1000


def _send_event(line: str) -> None:
    with suppress(OSError):  # A suspended client reads nothing and must not block the indexer.
        os.write(1, line[:MAX_LINE_LENGTH].encode(errors="replace") + b"\n")


def _send_progress(progress: IndexProgress) -> None:
    _send_event(f"progress {progress.indexed_bytes} {progress.total_bytes} {progress.is_waiting:d}")


class _Indexer:
    def __init__(self, state_directory: str) -> None:
        self._cache, self._monitor = CacheDirectory(state_directory), StoreMonitor(state_directory)
        self._commit_lock, self._is_rebuild_requested = threading.Lock(), threading.Event()
        self._truncate_log_at = float("inf")

    def read_requests(self) -> None:
        for _ in sys.stdin.buffer:
            self._is_rebuild_requested.set()
            self._monitor.request_scan()
        with self._commit_lock:  # An exit between the two halves of a commit would force a rebuild.
            os._exit(0)

    def run_forever(self) -> None:
        while True:
            try:
                self._synchronize_cache()
                _send_event("idle")
            except HistoryError as error:
                _send_event(f"error {error}")
                self._is_rebuild_requested.wait(RETRY_INTERVAL_SECONDS)
            self._monitor.wait_for_change(CACHE_CHECK_INTERVAL_SECONDS)

    def _synchronize_cache(self) -> None:
        meta = read_intact_meta(self._cache)
        if (
            not meta
            or meta["fingerprint"] != self._monitor.discovery.fingerprint
            or self._is_rebuild_requested.is_set()
        ):
            self._update_cache()
            self._truncate_log_at = time.monotonic() + LOG_TRUNCATION_DELAY_SECONDS
        elif time.monotonic() >= self._truncate_log_at:
            self._truncate_log_at = float("inf")
            self._update_cache()
        if meta and is_purge_due(meta):
            start_purge_process(self._cache)

    def _update_cache(self) -> None:
        with acquire_write_lock(self._cache, lambda: _send_progress(IndexProgress(0, 0, True))):
            rebuild = self._is_rebuild_requested.is_set()
            self._is_rebuild_requested.clear()
            updater = IndexUpdater(self._cache, _send_progress, self._guard_commit)
            updater.update_cache(self._monitor.discovery, rebuild=rebuild)
        self._monitor.discovery = updater.last_discovery or self._monitor.discovery

    @contextmanager
    def _guard_commit(self) -> Iterator[None]:
        with self._commit_lock:
            yield
        _send_event("commit")


def main(state_directory: str) -> None:
    os.set_blocking(1, False)
    for signal_number in (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(signal_number, signal.SIG_IGN)
    gc.set_threshold(50_000)
    try:
        indexer = _Indexer(state_directory)
        threading.Thread(target=indexer.read_requests, daemon=True).start()
        indexer.run_forever()
    except Exception as error:  # The exception's message could quote the history.
        _send_event(f"error the indexer stopped ({type(error).__name__}); `oc-tui index` shows where")
        os._exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
