"""Brings a cache up to date with its state directory: newest sessions first, with intermediate commits."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext

from oc_tui.errors import CorruptIndexError, HistoryError, IndexWriteError
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.cache_maintenance import remove_orphaned_caches, reset_cache
from oc_tui.index.derived.update import replace_cron_records
from oc_tui.index.fingerprint import Discovery, replace_stores, run_discovery
from oc_tui.index.library_errors import translate_sqlite_error
from oc_tui.index.preview import create_preview_tasks
from oc_tui.index.row_checksums import has_edited_rows
from oc_tui.index.session_indexer import IndexEvent, IndexTask, MessagesAdded, MessagesRemoved, SessionStarted
from oc_tui.index.session_tables import (
    STORE_ERROR_ROWID,
    reconcile_sessions,
    replace_read_errors,
    save_session_state,
)
from oc_tui.index.store_scanner import scan_stores
from oc_tui.index.task_scheduler import TaskSchedule
from oc_tui.index.writer import Writer
from oc_tui.models import IndexProgress
from oc_tui.openclaw.models import Store

MAX_PASS_COUNT = 5
PROGRESS_INTERVAL_SECONDS = 0.2
COMMIT_INTERVALS_SECONDS = (30.0, 60.0)
"""The last interval repeats. Each commit creates a segment, which slows every later search."""
LIVE_COMMIT_INTERVALS_SECONDS = (0.15, 1.5, 12.0, 60.0)
"""An open browser shows the newest sessions after the first commit. A preview replaces that commit."""

CommitGuard = Callable[[], AbstractContextManager[object]]


class IndexUpdater:
    """An updater for a browser passes `commit_guard`, which encloses each commit."""

    def __init__(
        self,
        cache: CacheDirectory,
        report_progress: Callable[[IndexProgress], None] = lambda _: None,
        commit_guard: CommitGuard | None = None,
    ) -> None:
        self._cache, self._report_progress = cache, report_progress
        self._commit_guard = commit_guard or nullcontext
        self._is_live = commit_guard is not None
        self.last_discovery: Discovery | None = None
        """The stores that the last update read."""

    def update_cache(
        self, discovery: Discovery | None = None, *, rebuild: bool = False, purge: bool = False
    ) -> None:
        """Update the current generation, or rebuild it if it is corrupt. Requires the write lock.

        With `purge`, also rebuild it if it holds deleted text.
        """
        remove_orphaned_caches()
        try:
            if not rebuild:
                try:
                    directory = self._cache.get_generation_directory()
                    meta = self.update_generation(directory, discovery)
                    rebuild = purge and (bool(meta["has_deleted_text"]) or has_edited_rows(directory))
                except CorruptIndexError:
                    rebuild = True
            if rebuild:
                reset_cache(self._cache)
                self.update_generation(self._cache.get_generation_directory())
        except IndexWriteError as error:
            raise IndexWriteError(error.cause, self._cache.path) from error
        except CorruptIndexError as error:  # tantivy reports some failed writes without their cause.
            raise IndexWriteError(str(error), self._cache.path) from error

    def update_generation(self, directory: str, discovery: Discovery | None = None) -> dict[str, int]:
        """Update the generation in `directory` and return its `meta` table. `discovery` can save a scan."""
        state_directory = self._cache.state_directory
        try:
            with closing(Writer(directory)) as writer:
                # Another process may have indexed a later state than `discovery` describes.
                if not discovery or discovery.started_at_ms <= writer.meta["indexed_at"]:
                    discovery = run_discovery(state_directory)
                for _ in range(MAX_PASS_COUNT):
                    if self._run_pass(writer, discovery):
                        writer.truncate_log()
                        return writer.meta
                    discovery = run_discovery(state_directory)
        except sqlite3.Error as error:  # The readers of OpenClaw's databases handle their own errors.
            raise translate_sqlite_error(error)  # noqa: B904
        raise HistoryError(
            f"the files in {state_directory} changed during each of {MAX_PASS_COUNT} attempts to read them; "
            "try again"
        )

    def _run_pass(self, writer: Writer, discovery: Discovery) -> bool:
        """Return False if a source changed while it was read, so that the stores need another scan."""
        self.last_discovery, stores = discovery, discovery.stores
        if discovery.fingerprint == writer.meta["fingerprint"]:
            return True
        was_complete = bool(writer.meta["fingerprint"])
        writer.begin_update()
        previewed_ids: set[str] = set()
        commit_intervals: Sequence[float] = COMMIT_INTERVALS_SECONDS
        if self._is_live:
            previewed_ids = self._commit_preview(writer, stores, was_complete)
            commit_intervals = LIVE_COMMIT_INTERVALS_SECONDS[1 if previewed_ids else 0 :]
        stale_ids = previewed_ids if was_complete else None
        scan = scan_stores(writer.database, self._cache.state_directory, stores, stale_ids)
        # The scan can write saved copies.
        self.last_discovery = discovery = replace_stores(discovery, scan.stores)
        replace_read_errors(writer, STORE_ERROR_ROWID, scan.errors)
        replace_cron_records(writer.database, stores)
        schedule = TaskSchedule(reconcile_sessions(writer, scan.sessions, scan.session_ids))
        has_transient_error = any(error.is_transient for error in scan.errors)
        del scan  # It holds the objects of all tasks.
        event_writer = _EventWriter(writer, schedule.total_bytes)
        self._run_tasks(schedule, writer, event_writer, commit_intervals)
        with self._commit_guard():
            event_writer.commit()
        if event_writer.has_source_changed:
            return False
        is_complete = event_writer.is_complete and not has_transient_error
        writer.finish_update(discovery.fingerprint if is_complete else 0)
        return True

    def _commit_preview(self, writer: Writer, stores: list[Store], is_index_complete: bool) -> set[str]:
        """Index a few sessions before a large history is scanned, and return their ids."""
        if tasks := create_preview_tasks(writer, stores, is_index_complete):
            schedule = TaskSchedule(tasks)
            event_writer = _EventWriter(writer, schedule.total_bytes)
            for event in schedule.generate_events():
                event_writer.apply_event(event)
            with self._commit_guard():
                event_writer.commit()
        return {task.session_sources.id for task in tasks}

    def _run_tasks(
        self,
        schedule: TaskSchedule,
        writer: Writer,
        event_writer: "_EventWriter",
        commit_intervals: Sequence[float],
    ) -> None:
        intervals = iter(commit_intervals)
        next_report_at = time.monotonic() + PROGRESS_INTERVAL_SECONDS
        next_commit_at = time.monotonic() + next(intervals)
        with closing(schedule.generate_events()) as events:
            for event in events:
                event_writer.apply_event(event)
                now = time.monotonic()
                if now >= next_report_at:
                    next_report_at = now + PROGRESS_INTERVAL_SECONDS
                    self._report_progress(event_writer.get_progress())
                if (now >= next_commit_at or writer.needs_commit()) and event_writer.can_commit():
                    with self._commit_guard():
                        event_writer.commit()
                    next_commit_at = time.monotonic() + next(intervals, commit_intervals[-1])


class _EventWriter:
    """Applies the interleaved events of several sessions, and tracks which sessions are unfinished."""

    def __init__(self, writer: Writer, total_bytes: int) -> None:
        self._writer = writer
        self._tasks: dict[int, IndexTask] = {}
        self._total_bytes, self._finished_bytes = total_bytes, 0
        self._unfinished_sessions: dict[int, MessagesAdded | None] = {}
        self.is_complete, self.has_source_changed = True, False

    def apply_event(self, event: IndexEvent) -> None:
        if isinstance(event, SessionStarted):
            self._tasks[event.task.rowid] = event.task
        elif isinstance(event, MessagesAdded):
            self._writer.add_messages(event.rowid, event.batch)
            self._unfinished_sessions[event.rowid] = event
        elif isinstance(event, MessagesRemoved):
            self._writer.remove_messages(event.rowid, event.first_index)
            self._unfinished_sessions[event.rowid] = None
        else:
            save_session_state(self._writer, self._tasks[event.rowid], event.state)
            self._unfinished_sessions.pop(event.rowid, None)
            self._finished_bytes += self._get_size(event.rowid)
            self.is_complete &= bool(event.state.sources_checksum)
            self.has_source_changed |= event.has_source_changed
            del self._tasks[event.rowid]

    def get_progress(self) -> IndexProgress:
        unfinished_bytes = sum(
            min(event.bytes_read, self._get_size(rowid))
            for rowid, event in self._unfinished_sessions.items()
            if event
        )
        return IndexProgress(self._finished_bytes + unfinished_bytes, self._total_bytes, False)

    def can_commit(self) -> bool:
        """Only a new session may be committed in part: one that is read again would appear to shrink."""
        return all(
            self._tasks[rowid].is_new and event and event.state
            for rowid, event in self._unfinished_sessions.items()
        )

    def commit(self) -> None:
        for rowid, event in self._unfinished_sessions.items():
            if event and event.state:
                save_session_state(self._writer, self._tasks[rowid], event.state)
        self._writer.commit()

    def _get_size(self, rowid: int) -> int:
        return self._tasks[rowid].session_sources.primary_size_bytes
