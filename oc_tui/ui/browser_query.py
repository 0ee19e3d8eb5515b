"""Computes what the browser shows for a query. Every function blocks and runs in a worker."""

import time
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

from oc_tui import formatting
from oc_tui.history import History, SearchResults, narrows_messages
from oc_tui.history.collapsed_sessions import CollapsedSessions, apply_failed_status
from oc_tui.models import CancellationCheck, SearchHit, Session, Span
from oc_tui.query.date_ranges import parse_interval
from oc_tui.query.editing import get_filter_value
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.session_entries import (
    JobKey,
    SessionEntry,
    build_entries_by_date,
    build_ungrouped_entries,
)
from oc_tui.ui.transcript.targets import (
    ScrollTarget,
    create_date_target,
    create_end_target,
    create_hit_target,
)

PARTIAL_SESSION_COUNT = 200

_MAX_ANCHOR_DISTANCE = 200
"""Reranked and related hits move a row of a partial result by less than this."""
_CONVERSATION_QUERY = "in:user !is:heartbeat !kind:cron,hook,subagent"


class QueryRequest(NamedTuple):
    """`anchor` has the session id, message id and row index of the hit on which the cursor must stay."""

    query: str = ""
    is_sorted_by_time: bool = False
    is_exact: bool = False
    session_sort_key: str = "recent"
    expanded_jobs: frozenset[JobKey] = frozenset()
    reveal: bool = False
    page_size: int = 1
    snippet_width: int = 80
    anchor: tuple[str, str, int] | None = None
    counts_by_session: bool = False


class HitRow(NamedTuple):
    hit: SearchHit
    snippet: str
    snippet_spans: list[Span]
    is_starred: bool


class HitsResult(NamedTuple):
    """The result of a query that selects messages. `target`, if created, shows the cursor's hit."""

    history: History
    request: QueryRequest
    results: SearchResults
    rows: PagedSequence[HitRow]
    list_duplicates: Callable[[SearchHit], PagedSequence[HitRow]]
    cursor_index: int
    corrections: dict[str, list[str]]
    target: ScrollTarget | None
    completions: list[str]
    duration_seconds: float

    @property
    def is_partial(self) -> bool:
        return self.results.is_partial


class SessionsResult(NamedTuple):
    """The result of a query that selects only sessions.

    With `is_partial`, `entries` ends after PARTIAL_SESSION_COUNT sessions.
    """

    request: QueryRequest
    entries: Sequence[SessionEntry]
    build_entries: Callable[[frozenset[JobKey]], list[SessionEntry]]
    session_count: int
    usage_labels: dict[int, str]
    target: ScrollTarget | None
    completions: list[str]
    warnings: list[str]
    read_error: str
    is_partial: bool


def run_query(
    history: History,
    request: QueryRequest,
    is_cancelled: CancellationCheck,
    *,
    may_be_partial: bool = False,
    creates_hit_target: bool = True,
) -> HitsResult | SessionsResult:
    """With `may_be_partial`, the result omits the rows that are slow to find, and sets `is_partial` if so."""
    if narrows_messages(request.query):
        return search_messages(history, request, is_cancelled, may_be_partial, creates_hit_target)
    return _list_sessions(history, request, PARTIAL_SESSION_COUNT if may_be_partial else None)


def create_session_target(history: History, session: Session, query: str) -> ScrollTarget:
    """Return the start of the date range of `query` in `session`, or else its end."""
    transcript = history.open_transcript(session)
    for name in ("on", "after"):
        value = get_filter_value(query, name)
        if interval := value and parse_interval(name, value.split(",")[0]):
            return create_date_target(transcript, interval[0]).load_labels(history)
    return create_end_target(transcript).load_labels(history)


def mark_failed_runs(history: History, sessions: list[Session]) -> list[Session]:
    """Set `run_status` also on the cron runs whose failure only their transcript records."""
    if not any(session.job for session in sessions):
        return sessions
    from oc_tui.history.reports import find_failed_runs

    return apply_failed_status(sessions, find_failed_runs(history, sessions))


def search_messages(
    history: History,
    request: QueryRequest,
    is_cancelled: CancellationCheck,
    may_be_partial: bool,
    creates_hit_target: bool = True,
) -> HitsResult:
    start_time = time.perf_counter()
    results = history.search(
        request.query,
        by_time=request.is_sorted_by_time,
        deduplicate=True,
        exact=request.is_exact,
        is_typing=True,
        may_be_partial=may_be_partial and not request.is_sorted_by_time,
        is_cancelled=is_cancelled,
    )
    if request.counts_by_session:
        results.prefetch_session_counts()

    def create_sequence(fetch_hits: Callable[[int, int], list[SearchHit]]) -> PagedSequence[HitRow]:
        def fetch_rows(offset: int, limit: int) -> list[HitRow]:
            return [
                HitRow(
                    hit,
                    *results.build_snippet(hit, request.snippet_width, request.reveal),
                    history.is_starred(hit.session, hit.message_index),
                )
                for hit in fetch_hits(offset, limit)
            ]

        return PagedSequence(fetch_rows, request.page_size)

    def list_duplicates(hit: SearchHit) -> PagedSequence[HitRow]:
        return create_sequence(partial(results.get_duplicates, hit))

    rows = create_sequence(results.get_page)
    rows.load_page()
    cursor_index = 0
    if request.anchor:
        anchor_ids, anchor_index = request.anchor[:2], request.anchor[2]
        cursor_index = rows.find_nearby_item(
            lambda row: (row.hit.session.id, row.hit.message.id) == anchor_ids,
            anchor_index,
            _MAX_ANCHOR_DISTANCE,
        )
    cursor_row = rows.get_item(cursor_index)
    return HitsResult(
        history,
        request,
        results,
        rows,
        list_duplicates,
        cursor_index,
        results.corrections,
        create_hit_target(history, cursor_row.hit) if cursor_row and creates_hit_target else None,
        history.complete_query(request.query),
        time.perf_counter() - start_time,
    )


def _list_sessions(history: History, request: QueryRequest, limit: int | None) -> SessionsResult:
    query, sort_key = request.query, request.session_sort_key
    collapsed = CollapsedSessions(history, query) if sort_key == "recent" else None
    sessions: list[Session] = []
    if collapsed:
        session_count = collapsed.session_count
    else:
        page, session_count = history.list_session_page(query, slice(limit), sort=sort_key, is_typing=True)
        sessions = mark_failed_runs(history, page)

    def build_entries(expanded_jobs: frozenset[JobKey]) -> list[SessionEntry]:
        if collapsed:
            visible_sessions = collapsed.load_sessions(expanded_jobs)
            return build_entries_by_date(
                visible_sessions, date.today(), expanded_jobs, collapsed.counts_by_job
            )
        return build_ungrouped_entries(sessions)

    entries = build_entries(request.expanded_jobs)
    first_session = next((entry.session for entry in entries if entry.session), None)
    if first_session and sort_key == "recent" and not query.strip():
        first_session = _find_latest_conversation(history) or first_session
    return SessionsResult(
        request,
        entries,
        build_entries,
        session_count,
        _format_usage_labels(history, sessions, sort_key),
        create_session_target(history, first_session, query) if first_session else None,
        history.complete_query(query) if query else [],
        history.search(query, is_typing=True).warnings if query.strip() else [],
        history.fatal_read_error,
        is_partial=not collapsed and len(sessions) < session_count,
    )


def _find_latest_conversation(history: History) -> Session | None:
    """Return the session with the newest message that a person wrote."""
    hits = history.search(_CONVERSATION_QUERY, by_time=True, is_typing=True).get_page(0, 1)
    return hits[0].session if hits else None


def _format_usage_labels(history: History, sessions: list[Session], sort_key: str) -> dict[int, str]:
    if sort_key not in ("cost", "tokens"):
        return {}
    return {
        rowid: formatting.format_total_cost(usage)
        if sort_key == "cost"
        else f"{formatting.format_count(usage.tokens)} tokens"
        for rowid, usage in history.get_usage_by_session(sessions).items()
    }
