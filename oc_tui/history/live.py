"""A history that follows the state directory while a front end is open."""

import math
import os
import select
import threading
import time
from contextlib import suppress

from oc_tui.errors import CorruptIndexError
from oc_tui.history.history import History
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.indexer_client import IndexerClient
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import IndexProgress
from oc_tui.openclaw.file_signatures import get_file_signature
from oc_tui.openclaw.state_directory import StateDirectory

CHECK_INTERVAL_SECONDS = 0.5
"""The interval between checks of the cache while the indexer waits for another writer or has stopped."""


class LiveHistory:
    """`history` is the latest snapshot that `wait_for_change` has loaded."""

    def __init__(self, state_directory: StateDirectory) -> None:
        self._state_directory, self._cache = state_directory, CacheDirectory(state_directory.path)
        self._indexer = IndexerClient(state_directory.path)
        self._snapshot = self._open_newer_snapshot(None) or Snapshot.empty()
        self.history = History(state_directory, self._snapshot)
        self._user_data_signature = get_file_signature(self.history.user_data_path)
        self.is_closed = False
        self._wakeup_reader, self._wakeup_writer = os.pipe()
        self._wait_lock, self._close_lock = threading.Lock(), threading.Lock()

    @property
    def progress(self) -> IndexProgress | None:
        return self._indexer.status.progress

    @property
    def is_index_complete(self) -> bool:
        return self._indexer.status.is_index_complete

    @property
    def error(self) -> str:
        return self._indexer.status.error

    def wait_for_change(self, timeout_seconds: float | None = None) -> bool:
        """Block until `history`, `progress`, `is_index_complete` or `error` changes, and return True.

        Return False after `timeout_seconds`, or as soon as another thread calls `close`.
        """
        deadline = time.monotonic() + (math.inf if timeout_seconds is None else timeout_seconds)
        with self._wait_lock:
            while not self.is_closed:
                if self._apply_changes():
                    return True
                remaining_seconds = deadline - time.monotonic()
                if remaining_seconds <= 0:
                    break
                descriptors = [self._wakeup_reader]
                if self._indexer.is_running:
                    descriptors.append(self._indexer.fileno())
                if self.progress or not self._indexer.is_running:
                    remaining_seconds = min(remaining_seconds, CHECK_INTERVAL_SECONDS)
                select.select(
                    descriptors, [], [], None if math.isinf(remaining_seconds) else remaining_seconds
                )
        return False

    def request_rebuild(self) -> None:
        with self._close_lock:
            if not self.is_closed:
                self._indexer.request_rebuild()

    def close(self) -> None:
        with self._close_lock:
            if self.is_closed:
                return
            self.is_closed = True
            os.close(self._wakeup_writer)
            with self._wait_lock:
                os.close(self._wakeup_reader)
                self._indexer.close()

    def _apply_changes(self) -> bool:
        has_status_changed = self._indexer.read_events()
        snapshot = self._open_newer_snapshot(self._snapshot)
        signature = get_file_signature(self.history.user_data_path)
        if snapshot is None and signature == self._user_data_signature:
            return has_status_changed
        self._snapshot, self._user_data_signature = snapshot or self._snapshot, signature
        self.history = History(self._state_directory, self._snapshot)
        if snapshot and snapshot.meta["fingerprint"]:
            with suppress(CorruptIndexError):  # The next query fails too, and requests a rebuild.
                self.history.save_marked_sessions()
        return True

    def _open_newer_snapshot(self, current: Snapshot | None) -> Snapshot | None:
        try:
            if current and current.is_latest(self._cache):
                return None
            snapshot = Snapshot.open(self._cache)
        except CorruptIndexError:  # The indexer will rebuild it, or is between the two halves of a commit.
            return None
        # An unfinished rebuild lacks sessions that `current` has, and they would appear to be deleted.
        is_rebuild = current and current.generation_directory not in ("", snapshot.generation_directory)
        return None if is_rebuild and not snapshot.meta["indexed_at"] else snapshot
