"""Counts the hits of a search, in total and by session. That is slower than ranking, so it runs later."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from oc_tui.errors import HistoryError
from oc_tui.history import History, narrows_messages
from oc_tui.models import Session
from oc_tui.query.editing import get_filter_value, set_filter
from oc_tui.ui.browser_query import HitsResult, mark_failed_runs

INITIAL_SESSION_LIMIT = 50


class SessionCounts(NamedTuple):
    """The sessions with the most hits for `query`, which has no `session:` filter.

    `history` is the snapshot that was counted, or None if the counts must not be reused.
    """

    history: History | None
    query: str
    limit: int
    counts: list[tuple[Session, int]]
    has_more: bool


class HitCounts(NamedTuple):
    """`total` is a lower bound unless `is_exact`. `filtered_session` is that of a `session:` filter."""

    total: int
    related_total: int
    is_exact: bool
    warnings: list[str]
    sessions: SessionCounts | None
    filtered_session: Session | None


def is_count_fast(result: HitsResult) -> bool:
    """A `session:` filter needs a second search, and a result without hits needs an explanation."""
    results = result.results
    return results.is_counted and results.total > 0 and not get_filter_value(result.request.query, "session")


def count_hits(
    result: HitsResult,
    counts_by_session: bool,
    previous: SessionCounts | None,
    is_cancelled: Callable[[], bool],
) -> HitCounts:
    """Return the total and, with `counts_by_session`, the sessions with the most hits.

    The session counts ignore a `session:` filter, so that the other sessions remain selectable, and
    `previous` is reused if only that filter has changed.
    """
    history, query, results = result.history, result.request.query, result.results
    is_exact = results.is_complete  # First, because another thread can complete the count meanwhile.
    session_limit = INITIAL_SESSION_LIMIT if counts_by_session else 0
    session_name = get_filter_value(query, "session")
    unfiltered_query = set_filter(query, "session", None).strip()
    sessions = filtered_session = None
    if session_name:
        with suppress(HistoryError):  # The name is incomplete; `warnings` says so.
            filtered_session = history.resolve_address(session_name)[0]
    if previous and previous.query == unfiltered_query:
        session_limit = session_limit and max(session_limit, previous.limit)
        if session_name and previous.history is history and previous.limit >= session_limit:
            sessions = previous
    if session_limit and not sessions:
        unfiltered_results = results
        if session_name and narrows_messages(unfiltered_query):
            unfiltered_results = history.search(
                unfiltered_query, exact=result.request.is_exact, is_typing=True
            )
            unfiltered_results.finish_counting(is_cancelled)
        counts, has_more = unfiltered_results.count_by_session(session_limit, is_cancelled)
        marked_sessions = mark_failed_runs(history, [session for session, _ in counts])
        counts = [(session, count) for session, (_, count) in zip(marked_sessions, counts, strict=True)]
        sessions = SessionCounts(
            None if unfiltered_results.is_partial else history,
            unfiltered_query,
            session_limit,
            counts,
            has_more,
        )
    return HitCounts(
        results.total,
        results.related_total,
        is_exact,
        results.warnings,
        sessions,
        filtered_session,
    )
