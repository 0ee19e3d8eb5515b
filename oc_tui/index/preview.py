"""Selects the sessions that a browser shows before a slow scan of the stores has run."""

from oc_tui.index.session_indexer import IndexTask
from oc_tui.index.session_tables import reconcile_sessions
from oc_tui.index.store_scanner import StoreScanner
from oc_tui.index.writer import Writer
from oc_tui.openclaw.listing import list_recent_records
from oc_tui.openclaw.models import Store
from oc_tui.openclaw.sessions import group_sources_by_session
from oc_tui.openclaw.stores.sqlite_events import list_recently_appended_sources

MIN_HISTORY_BYTES = 30_000_000
"""The scan of a smaller history takes less time than the preview."""
MAX_SESSION_COUNT = 50
MAX_TOTAL_BYTES = 500_000


def create_preview_tasks(writer: Writer, stores: list[Store], is_index_complete: bool) -> list[IndexTask]:
    """Return tasks for the newest sessions if the index is empty, and for new messages if it is complete.

    The scan must compare these sessions with their sources again.
    """
    if is_index_complete:
        return _create_append_tasks(writer, stores)
    if writer.meta["last_id"] or not _is_history_large(stores):
        return []
    return _create_initial_tasks(writer, stores)


def _create_initial_tasks(writer: Writer, stores: list[Store]) -> list[IndexTask]:
    """Select the newest sessions that fit MAX_TOTAL_BYTES."""
    records = [record for store in stores for record in list_recent_records(store, MAX_SESSION_COUNT)]
    sessions = sorted(group_sources_by_session(records).values(), key=lambda session: -session.recency)
    selected_sessions, remaining_bytes = {}, MAX_TOTAL_BYTES
    for session in sessions[:MAX_SESSION_COUNT]:
        if (size_bytes := session.primary_size_bytes) <= remaining_bytes:
            selected_sessions[session.agent, session.id] = session
            remaining_bytes -= size_bytes
    return reconcile_sessions(writer, selected_sessions, None)


def _create_append_tasks(writer: Writer, stores: list[Store]) -> list[IndexTask]:
    """Select the indexed sessions whose event rows have grown, without the slow listing of a database."""
    scanner = StoreScanner(writer.database)
    databases = [
        store for store in stores if store.kind == "sqlite" and not scanner.is_listing_current(store)
    ]
    if not (databases and _is_history_large(stores)):
        return []
    new_sources = {
        (source.path, source.session_id, source.table): source
        for store in databases
        for source in list_recently_appended_sources(store.path)
    }
    session_ids = {source.session_id for source in new_sources.values()}
    sessions = scanner.load_sessions(session_ids)
    for identity, session in sessions.items():
        source, *other_sources = session.sources
        new_source = new_sources.get((source.path, source.session_id, source.table))
        # Only the scan updates a saved copy, and removes a pending input that has become an event.
        if new_source and not (other_sources or session.metadata.is_saved or session.metadata.pending_inputs):
            sessions[identity] = session._replace(sources=[new_source])
    return reconcile_sessions(writer, sessions, session_ids)


def _is_history_large(stores: list[Store]) -> bool:
    size_bytes = sum(signature[0] for store in stores for signature in store.files.values() if signature)
    return size_bytes >= MIN_HISTORY_BYTES
