"""Finding the sessions whose sources or metadata changed, and updating their saved copies."""

import os
import sqlite3
from typing import Any, NamedTuple

from oc_tui.config import load_config
from oc_tui.errors import HistoryError
from oc_tui.index import catalog, store_records
from oc_tui.index.fingerprint import compute_checksum
from oc_tui.models import ReadError
from oc_tui.openclaw.discovery import discover_saved_store
from oc_tui.openclaw.listing import list_store, split_store
from oc_tui.openclaw.models import SourceRank, Store
from oc_tui.openclaw.session_saver import save_sessions
from oc_tui.openclaw.sessions import SessionSources, group_sources_by_session
from oc_tui.paths import get_config_path
from oc_tui.user_data.locations import get_saved_directory
from oc_tui.user_data.store import SessionIdentity

_SAVER_STATE_NAME = b"saver"


class ScanResult(NamedTuple):
    """`sessions` has every session whose id is in `session_ids`; if that is None, every session.

    No other session has changed. `stores` are the scanned stores after saved copies were updated.
    """

    sessions: dict[SessionIdentity, SessionSources]
    session_ids: set[str] | None
    errors: list[ReadError]
    stores: list[Store]


def scan_stores(
    database: sqlite3.Connection,
    state_directory: str,
    stores: list[Store],
    stale_ids: set[str] | None,
) -> ScanResult:
    """List the stores that changed.

    `stale_ids` are the sessions whose index may differ from the previous scan, or None if any may.
    """
    scanner = StoreScanner(database)
    changed_ids = scanner.update_all_stores(stores)
    saver_state = scanner.load_state(_SAVER_STATE_NAME)
    was_saving_all, failed_ids = saver_state or (False, [])
    try:
        should_save_all = load_config().save_all
    except HistoryError as error:
        should_save_all = False
        scanner.errors.append(ReadError(get_config_path(), str(error)))
    needs_all_sessions = should_save_all and not was_saving_all
    session_ids = (
        None if stale_ids is None or needs_all_sessions else changed_ids.union(failed_ids, stale_ids)
    )
    sessions = scanner.load_sessions(session_ids)

    sessions_to_save = [
        session
        for session in sessions.values()
        if (should_save_all or session.metadata.is_saved) and session.sources[0].rank < SourceRank.SAVED_COPY
    ]
    # A new catalog has no saver state. It reads every row again, and so must the copies.
    saved_ids, failures = save_sessions(
        state_directory,
        sessions_to_save,
        create=should_save_all,
        is_permanent=should_save_all,
        verify_event_rows=saver_state is None,
    )
    scanner.save_state(_SAVER_STATE_NAME, 0, (should_save_all, [session_id for _, session_id in failures]))
    if saved_ids:
        saved_store = discover_saved_store(state_directory)
        stores = [saved_store if store.kind == "saved" else store for store in stores]
        relisted_ids = scanner.update_store(saved_store)
        sessions = {
            identity: session for identity, session in sessions.items() if session.id not in relisted_ids
        }
        sessions |= scanner.load_sessions(relisted_ids)
        session_ids = None if session_ids is None else session_ids | relisted_ids
    errors = scanner.errors + store_records.load_errors(scanner.fetch_rows)
    if failures:
        first_cause = next(iter(failures.values()))
        errors.append(ReadError(get_saved_directory(state_directory), first_cause, len(failures)))
    return ScanResult(sessions, session_ids, errors, stores)


class StoreScanner:
    """Reads and updates the catalog's store listings."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._codec = database, catalog.ChunkCodec()
        self._used_names = {_SAVER_STATE_NAME}
        self.errors: list[ReadError] = []

    def fetch_rows(self, sql: str, *values: object) -> list[Any]:
        return self._database.execute(sql, values).fetchall()

    def is_listing_current(self, store: Store) -> bool:
        """`store` must be one that `split_store` leaves whole, or one of its results."""
        return self._has_checksum(compute_checksum(tuple(store)))

    def _has_checksum(self, checksum: int) -> bool:
        return bool(self.fetch_rows("SELECT 1 FROM stores WHERE checksum = ?", checksum))

    def update_all_stores(self, stores: list[Store]) -> set[str]:
        """Update the records of `stores`, delete those of any other store, and return the changed ids."""
        changed_ids: set[str] = set()
        for store in stores:
            changed_ids |= self.update_store(store)
        for rowid, name in self.fetch_rows("SELECT rowid, name FROM stores"):
            if name not in self._used_names:
                changed_ids |= store_records.delete_store(self._database, rowid)
        return changed_ids | store_records.find_linking_ids(self.fetch_rows, changed_ids)

    def update_store(self, store: Store) -> set[str]:
        changed_ids: set[str] = set()
        for name, part in split_store(store):
            changed_ids |= self._update_part(os.fsencode(name), part)
        return changed_ids

    def _update_part(self, name: bytes, store: Store) -> set[str]:
        self._used_names.add(name)
        if self._has_checksum(checksum := compute_checksum(tuple(store))):
            return set()
        previous_state = self.load_state(name)
        listing = list_store(store, previous_state)
        self.errors += listing.errors
        if any(error.is_transient for error in listing.errors):
            self.save_state(name, 0, previous_state)  # A locked database keeps its sessions.
            return set()
        # A store with errors is listed by every scan, so that they are reported by every scan.
        rowid = self.save_state(name, 0 if listing.errors else checksum, listing.state)
        return store_records.replace_items(self._database, rowid, listing.items, previous_state is None)

    def load_sessions(self, session_ids: set[str] | None) -> dict[SessionIdentity, SessionSources]:
        return group_sources_by_session(store_records.load_records(self.fetch_rows, session_ids))

    def load_state(self, name: bytes) -> Any:
        rows = self.fetch_rows("SELECT state FROM stores WHERE name = ?", name)
        return catalog.unpack(rows[0][0]) if rows else None

    def save_state(self, name: bytes, checksum: int, state: object) -> int:
        """Return the rowid of the store."""
        sql = """
            INSERT INTO stores VALUES (NULL, ?1, ?2, ?3)
            ON CONFLICT (name) DO UPDATE SET checksum = ?2, state = ?3 RETURNING rowid"""
        return int(self.fetch_rows(sql, name, checksum, self._codec.pack(state))[0][0])
