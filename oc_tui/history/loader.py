"""Loads the complete, current history for one command, and updates the cache if necessary."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from oc_tui.errors import CorruptIndexError, HistoryError
from oc_tui.history.history import History
from oc_tui.index.cache_directory import CacheDirectory, measure_directory_size
from oc_tui.index.fingerprint import Discovery, FingerprintProcess, compute_fingerprint, run_discovery
from oc_tui.index.freshness import is_intact, is_purge_due
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import IndexProgress
from oc_tui.openclaw.state_directory import StateDirectory

if TYPE_CHECKING:
    from oc_tui.index.cache_maintenance import CacheSummary

T = TypeVar("T")

MAX_FOREGROUND_PURGE_BYTES = 5_000_000
"""A command itself rebuilds a cache up to this size when a purge is due, which takes about a second."""


def run_with_current_history(
    state_directory: StateDirectory,
    operation: Callable[[History], T],
    *,
    scan_process: FingerprintProcess | None = None,
    progress: Callable[[IndexProgress], None] | None = None,
    rebuild: bool = False,
    purge: bool = False,
    is_pure: bool = False,
) -> T:
    """Return the result of `operation`. If the cache proves corrupt, rebuild it and run `operation` again.

    With `purge`, first remove all deleted text from the cache's files. With `is_pure`, `operation` has no
    side effects: it runs while `scan_process` is still scanning, and again if the scan finds a change.
    """
    cache = CacheDirectory(state_directory.path)
    snapshot = None if rebuild else _open_intact_snapshot(cache)
    early_results: list[T] = []
    if is_pure and snapshot and scan_process and scan_process.is_scanning:
        with suppress(HistoryError, CorruptIndexError):  # The second run reports it, if it still applies.
            early_results.append(operation(History(state_directory, snapshot)))
    fingerprint, discovery = _scan_state_directory(cache, scan_process, snapshot)
    if snapshot and snapshot.meta["fingerprint"] == fingerprint and not purge:
        try:
            rebuild = _schedule_purge(cache, snapshot)
            if not rebuild:
                return early_results[0] if early_results else operation(History(state_directory, snapshot))
        except CorruptIndexError:
            rebuild = True
    del snapshot, early_results  # An open snapshot prevents truncation of the catalog's log.
    if fingerprint == compute_fingerprint([]):
        from oc_tui.index.cache_maintenance import remove_orphaned_caches

        clear_cache(state_directory)
        remove_orphaned_caches()
        return operation(History(state_directory, Snapshot.empty()))
    report_progress = progress or (lambda _: None)
    while True:
        try:
            snapshot = _update_cache(cache, discovery, report_progress, rebuild=rebuild, purge=purge)
            if History(state_directory, snapshot).save_marked_sessions():
                del snapshot
                snapshot = _update_cache(cache, None, report_progress, rebuild=False, purge=False)
            if rebuild or not _schedule_purge(cache, snapshot):
                return operation(History(state_directory, snapshot))
        except CorruptIndexError as error:
            if rebuild:
                raise HistoryError(
                    f"the rebuilt index is corrupt too ({error}); check the disk of {cache.path}"
                ) from None
        rebuild = True


def clear_cache(state_directory: StateDirectory) -> str | None:
    """Remove the cache of `state_directory` and return its path, or None if there is no cache."""
    from oc_tui.index.cache_maintenance import remove_cache

    cache = CacheDirectory(state_directory.path)
    if not os.path.isdir(cache.path):
        return None
    remove_cache(cache)
    return cache.path


def list_caches() -> "list[CacheSummary]":
    """Return the caches of all state directories."""
    from oc_tui.index import cache_maintenance

    return cache_maintenance.list_caches()


def _open_intact_snapshot(cache: CacheDirectory) -> Snapshot | None:
    try:
        snapshot = Snapshot.open(cache)
    except CorruptIndexError:
        return None
    return snapshot if is_intact(snapshot.generation_directory, snapshot.meta) else None


def _scan_state_directory(
    cache: CacheDirectory, scan_process: FingerprintProcess | None, snapshot: Snapshot | None
) -> tuple[int, Discovery | None]:
    """Return the state directory's fingerprint and, if `snapshot` has another, its stores."""
    if scan_process:
        try:
            if fingerprint := scan_process.read_fingerprint():
                is_current = snapshot and snapshot.meta["fingerprint"] == fingerprint
                return fingerprint, None if is_current else scan_process.read_discovery()
        finally:
            scan_process.close()
    discovery = run_discovery(cache.state_directory)
    return discovery.fingerprint, discovery


def _update_cache(
    cache: CacheDirectory,
    discovery: Discovery | None,
    report_progress: Callable[[IndexProgress], None],
    *,
    rebuild: bool,
    purge: bool,
) -> Snapshot:
    from oc_tui.index.updater import IndexUpdater
    from oc_tui.index.write_lock import acquire_write_lock

    with acquire_write_lock(cache, lambda: report_progress(IndexProgress(0, 0, True))):
        IndexUpdater(cache, report_progress).update_cache(discovery, rebuild=rebuild, purge=purge)
        return Snapshot.open(cache)


def _schedule_purge(cache: CacheDirectory, snapshot: Snapshot) -> bool:
    """If a purge is due, return True for a small cache, or start a background process for a large one."""
    if not is_purge_due(snapshot.meta):
        return False
    if measure_directory_size(snapshot.generation_directory) <= MAX_FOREGROUND_PURGE_BYTES:
        return True
    from oc_tui.index.purge_process import start_purge_process

    start_purge_process(cache)
    return False
