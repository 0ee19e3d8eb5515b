"""Lists and sorts the sessions that a query selects."""

from oc_tui.errors import HistoryError
from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.models import SORT_KEYS, Session
from oc_tui.query.parser import parse_query
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.filters import SearchFilters
from oc_tui.search.titles import SessionNames, filter_sessions_by_words

# Ties, and the sort keys that are not here, are ordered newest first.
_ORDER_TERMS = {"started": "started_at DESC,", "size": "size_bytes DESC,", "messages": "message_count DESC,"}
_HAS_TRANSCRIPT = "source_kind != 'run_log'"
_MAX_LOOKUP_COUNT = 2000
"""More sessions than this are selected from the order of all, which is read from an index and memoized."""


def list_session_rowids(repository: SessionRepository, text: str, sort: str, is_typing: bool) -> list[int]:
    """Return the selected sessions in order, without loading them.

    A cron run without a transcript is selected only by a message filter.
    """
    if sort not in SORT_KEYS:
        raise HistoryError(f"cannot sort by {sort!r}; use {', '.join(SORT_KEYS)}")
    query = parse_query(text)
    filters = SearchFilters(repository, query, is_typing)
    selected = filters.session_rowids
    if message_conditions := filters.build_message_conditions():
        selected = filters.restrict_rowids(
            repository.find_matching_rowids(build_conjunction(message_conditions))
        )
    rowids = _sort_rowids(repository, selected, sort, include_run_logs=bool(message_conditions))
    if query.words:
        matches = filter_sessions_by_words(_load_names(repository, rowids), query.words)
        rowids = [names.rowid for names in matches]
    if sort == "recent":
        rowids.sort(key=repository.pinned_rowids.__contains__, reverse=True)
    elif sort == "title":
        titles = dict(repository.snapshot.fetch_rows("SELECT rowid, title FROM sessions"))
        titles |= repository.custom_titles_by_rowid
        rowids.sort(key=lambda rowid: titles[rowid].casefold())
    elif sort in ("cost", "tokens"):
        from oc_tui.reports.usage_queries import get_usage_sort_values

        values = get_usage_sort_values(repository, sort)
        rowids.sort(key=lambda rowid: -values.get(rowid, 0))
    return rowids


def _sort_rowids(
    repository: SessionRepository, rowids: set[int] | None, sort: str, include_run_logs: bool
) -> list[int]:
    """Sort `rowids`, or with None those of all sessions."""
    snapshot = repository.snapshot
    select = f"SELECT rowid FROM sessions WHERE {'1' if include_run_logs else _HAS_TRANSCRIPT}"
    order = f"ORDER BY {_ORDER_TERMS.get(sort, '')} updated_at DESC, id, agent"
    if rowids is not None and len(rowids) < _MAX_LOOKUP_COUNT:
        sql = f"{select} AND rowid IN (SELECT value FROM json_each(?)) {order}"
        return [rowid for (rowid,) in snapshot.fetch_rows(sql, list(rowids))]
    sql = f"{select} {order}"
    all_rowids = snapshot.memoize(sql, lambda: [rowid for (rowid,) in snapshot.fetch_rows(sql)])
    return list(all_rowids if rowids is None else filter(rowids.__contains__, all_rowids))


def _load_names(repository: SessionRepository, rowids: list[int]) -> list[SessionNames]:
    sql = """SELECT sessions.rowid, title, sessions.key, sessions.id, "group"
        FROM json_each(?) CROSS JOIN sessions ON sessions.rowid = value"""
    titles = repository.custom_titles_by_rowid
    return [
        SessionNames(rowid, titles.get(rowid, title), key, session_id, group)
        for rowid, title, key, session_id, group in repository.snapshot.fetch_rows(sql, rowids)
    ]


def sort_newest_first(sessions: list[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: (-session.updated_at, session.id, session.agent))
