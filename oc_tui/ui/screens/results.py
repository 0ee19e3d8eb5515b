"""Runs the browser's query and its counts, and shows the results in the panes."""

from datetime import date
from functools import partial

from textual.app import ComposeResult
from textual.widget import Widget

from oc_tui import formatting
from oc_tui.models import CancellationCheck, SearchHit, Session
from oc_tui.query.editing import get_filter_value
from oc_tui.ui.browser_query import HitsResult, QueryRequest, SessionsResult, run_query
from oc_tui.ui.browser_state import Address
from oc_tui.ui.hit_counts import HitCounts, SessionCounts, count_hits, is_count_fast
from oc_tui.ui.key_buffer import SEARCH_GROUP
from oc_tui.ui.labels import format_total
from oc_tui.ui.lookahead import CountedResult, Lookahead
from oc_tui.ui.screens.navigation import NavigationScreen
from oc_tui.ui.screens.search import COUNT_GROUP, VIEWER_GROUP
from oc_tui.ui.session_entries import EntryKind, SessionEntry, build_entries_by_hits
from oc_tui.ui.transcript.targets import (
    ScrollTarget,
    create_hit_target,
)
from oc_tui.ui.widgets.hit_list import HitList, compute_max_hit_row_count
from oc_tui.ui.widgets.sidebar import Sidebar
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import list_active_workers, run_in_thread

MIN_WIDE_LAYOUT_WIDTH = 100
"""From this screen width on, the sidebar stays beside the hits."""
NO_HISTORY_SCREEN_ID = "no-history"

_MIN_WIDTH_FOR_TWO_PANES = 60
_HIT_COLUMNS_WIDTH = 44
_PREDICTION_GROUP = "prediction"
_MAX_LOOKAHEAD_DURATION_SECONDS = 0.5
"""After a slower query, similar ones would keep a core busy and not finish before the next key."""
_LOOKAHEAD_DELAY_SECONDS = 0.015
"""The results are painted in this time, which a busy thread would prolong."""

_SearchOutcome = tuple[HitsResult | SessionsResult, HitCounts | None]


class ResultsScreen(NavigationScreen):
    """The part of the browser that searches. `BrowserScreen` adds its keys and list events."""

    def __init__(self, query: str = "", address: Address | None = None) -> None:
        super().__init__(query, address)
        self.hit_list = HitList()
        self.hit_list.display = False
        self.sidebar = Sidebar()
        self.session_list = self.sidebar.session_list
        # Users keep returning to the empty query, and listing 50,000 sessions is slow.
        self._empty_query_cache: tuple[object, SessionsResult] | None = None
        self.lookahead = Lookahead()
        self._last_request = QueryRequest()
        self._lookahead_query: str | None = None

    @property
    def main_list(self) -> VirtualList:
        return self.hit_list if self.hits_result else self.session_list

    @property
    def hits_result(self) -> HitsResult | None:
        return self.state.result if isinstance(self.state.result, HitsResult) else None

    @property
    def _shows_session_counts(self) -> bool:
        is_wide = self.app.size.width >= MIN_WIDE_LAYOUT_WIDTH
        return self.focused is self.session_list or (self.sidebar.display and is_wide)

    def compose_panes(self) -> ComposeResult:
        yield self.hit_list
        yield self.viewer
        yield self.sidebar

    async def on_mount(self) -> None:
        self.update_layout()

    def on_unmount(self) -> None:
        self.lookahead.clear_results()

    def on_resize(self) -> None:
        self.update_layout()

    def watch_focused(self, focused: Widget | None) -> None:
        state = self.state
        if focused is self.viewer:
            state.keeps_position = state.is_position_visited = True
        else:
            state.is_reading = False
        self.update_layout()
        if focused is self.session_list and list_active_workers(self, COUNT_GROUP):
            self.start_counting()  # Restarts the worker with `blocks_keys`.
        elif focused not in (None, self.search_input):
            self.request_exact_total()

    def update_layout(self) -> None:
        state, width = self.state, self.app.size.width
        is_wide = width >= MIN_WIDE_LAYOUT_WIDTH
        fits_sidebar = is_wide or not (
            self.hits_result or state.is_reading or width < _MIN_WIDTH_FOR_TWO_PANES
        )
        self.sidebar.display = self.focused is self.session_list or (
            state.is_sidebar_enabled and fits_sidebar
        )
        self.hit_list.display = self.hits_result is not None
        if self.maximized is not None and not self.maximized.display:
            self.minimize()
        if self.sidebar.display and state.counts and not state.counts.sessions:
            self.start_counting()

    # Searching

    def handle_history_change(self) -> None:
        self._empty_query_cache = None
        self.lookahead.clear_results()
        if self.app.is_index_complete and not self.app.history.has_data and self.is_active:
            from oc_tui.ui.screens.no_history import NoHistoryScreen

            self.app.push_screen(NoHistoryScreen(id=NO_HISTORY_SCREEN_ID))
            return
        super().handle_history_change()
        self.open_pending_address()

    def handle_index_completion(self) -> None:
        self._lookahead_query = None
        self._schedule_lookahead()
        state, has_result = self.state, self.hit_list.row_count or self.viewer.session
        is_searching = self.app.history.has_data and list_active_workers(self, SEARCH_GROUP)
        if state.pending_address or not (has_result or is_searching):
            self.handle_history_change()
        elif not is_searching and (not self.hits_result or (state.counts and state.counts.is_exact)):
            state.keeps_position = True  # The last snapshot was shown before it proved complete.

    def handle_query_change(self) -> None:
        state, result = self.state, self.hits_result
        self.sidebar.set_filters(self.query_text, state.session_sort_key)
        if result and not self.is_query_pending and _is_only_space_added(result, self.query_text):
            self.search_input.set_completions([])
            self._schedule_lookahead()
            return
        self.record_location()
        self.viewer.stop_find()
        state.keeps_position, state.needs_exact_total = False, self.focused is not self.search_input
        super().handle_query_change()

    def refresh_results(self) -> None:
        """The completion of partial hits is not restarted, because a busy history would never let it end."""
        result = self.hits_result
        is_completing = result and result.is_partial and list_active_workers(self, SEARCH_GROUP)
        if not is_completing or self.is_query_pending or self._last_request.reveal != self.app.reveal:
            self.search()

    def get_cursor_state(self) -> object:
        return super().get_cursor_state(), self.state.keeps_position, self.session_list.expanded_jobs

    def search(self) -> None:
        history, lookahead = self.app.history, self.lookahead
        self.workers.cancel_group(self, COUNT_GROUP)
        self.workers.cancel_group(self, _PREDICTION_GROUP)
        self.sidebar.set_filters(self.query_text, self.state.session_sort_key)
        request = self.build_request(self.query_text)
        if not self.is_query_pending and self.state.keeps_position and self.hit_list.items:
            index = self.hit_list.collapsed_cursor_index
            if row := self.hit_list.items.get_item(index):
                request = request._replace(anchor=(row.hit.session.id, row.hit.message.id, index))
        lookahead.retain_results(request.query)
        self._last_request = request

        is_query_pending, previous_result = self.is_query_pending, self.state.result
        previous_counts = self.state.session_counts

        def execute_query(is_cancelled: CancellationCheck) -> _SearchOutcome:
            if is_query_pending and (counted_result := lookahead.wait_for_result(request)):
                return counted_result
            # The first hit target imports the Markdown parser, which takes longer than a query.
            result = run_query(
                history,
                request,
                is_cancelled,
                may_be_partial=is_query_pending,
                creates_hit_target=previous_result is not None,
            )
            if isinstance(result, HitsResult) and is_count_fast(result):
                return result, count_hits(result, request.counts_by_session, previous_counts, is_cancelled)
            if isinstance(result, HitsResult) and result.is_partial:  # The next search would cancel a count.
                return result, count_hits(result, False, None, is_cancelled)
            return result, None

        known_outcome: _SearchOutcome | None = lookahead.get_result(request) if is_query_pending else None
        if (cache := self._empty_query_cache) and cache[0] == (request, date.today()):
            known_outcome = cache[1], None
        self.run_search(
            execute_query,
            lambda outcome: self._show_result(*outcome),
            known_outcome,
            blocks_keys=self.state.needs_complete_result,
        )

    def build_request(self, query: str) -> QueryRequest:
        state, (width, height) = self.state, self.app.size
        return QueryRequest(
            query,
            state.is_sorted_by_time,
            state.is_exact,
            state.session_sort_key,
            self.session_list.expanded_jobs,
            self.app.reveal,
            compute_max_hit_row_count(height),
            max(40, width - _HIT_COLUMNS_WIDTH),
            counts_by_session=bool(query) and self._shows_session_counts,
        )

    def _schedule_lookahead(self) -> None:
        self.set_timer(_LOOKAHEAD_DELAY_SECONDS, self._start_lookahead)

    def _start_lookahead(self) -> None:
        """Start once for each edit, so that a changing history costs an idle browser nothing more."""
        history, query, result = self.app.history, self.query_text, self.hits_result
        is_searching = self.is_query_pending or list_active_workers(self, SEARCH_GROUP)
        is_slow = result and result.duration_seconds > _MAX_LOOKAHEAD_DURATION_SECONDS
        if is_searching or is_slow or query == self._lookahead_query or self.focused is not self.search_input:
            return
        self._lookahead_query = query

        def predict_queries(_: CancellationCheck) -> list[str]:
            queries = history.predict_next_queries(query)
            return [query for query in queries if not (result and _is_only_space_added(result, query))]

        def start_searches(queries: list[str]) -> None:
            self.lookahead.start_searches(history, list(map(self.build_request, queries)))

        run_in_thread(self, predict_queries, start_searches, group=_PREDICTION_GROUP)

    def _show_result(self, result: HitsResult | SessionsResult, counts: HitCounts | None) -> None:
        state = self.state
        keeps_viewer = state.keeps_position and self.viewer.session is not None
        keeps_cursor = keeps_viewer and not self.is_query_pending
        state.result, state.counts = result, None
        self.workers.cancel_group(self, COUNT_GROUP)
        self.search_input.set_completions(result.completions)
        if isinstance(result, HitsResult):
            if not counts:
                self.start_counting()  # First, so that it overlaps with the layout of the hits.
            self.hit_list.placeholder = ""
            self.hit_list.set_result(result, keep_position=keeps_cursor)
            self.viewer.placeholder = ""
            if counts:
                self._receive_counts(result, counts, is_final=False)
        else:
            self._show_sessions(result, keeps_cursor)
            self._schedule_lookahead()
        self.update_layout()
        self.viewer.set_highlighter(
            result.results.find_highlights if isinstance(result, HitsResult) else None
        )
        if not keeps_viewer:
            self.viewer.show(result.target)
        if not self.viewer.session and (row := self.hit_list.current_item):
            self._load_first_target(row.hit)
        can_use_hits = self.hit_list.row_count and not self.app.key_buffer.has_queued_events
        state.needs_complete_result = result.is_partial and not can_use_hits
        if result.is_partial or (isinstance(result, HitsResult) and result.history is not self.app.history):
            run_in_thread(
                self,
                lambda _: None,
                lambda _: self.search(),
                group=SEARCH_GROUP,
                blocks_keys=self.state.needs_complete_result,
                after_paint=True,
            )

    def _load_first_target(self, hit: SearchHit) -> None:
        def show_target(target: ScrollTarget) -> None:
            if not self.viewer.session:  # Otherwise an address has been opened.
                self.viewer.show(target)

        history = self.app.history
        run_in_thread(
            self,
            lambda _: create_hit_target(history, hit),
            show_target,
            group=VIEWER_GROUP,
            blocks_keys=True,
            after_paint=True,
        )

    def _show_sessions(self, result: SessionsResult, keeps_cursor: bool) -> None:
        state, is_complete = self.state, self.app.is_index_complete
        if not (result.request.query or result.is_partial):
            self._empty_query_cache = ((result.request, date.today()), result)
        state.session_counts = None
        # Until the user moves, a partial index is replaced by a more complete one.
        state.keeps_position = state.keeps_position or (is_complete and result.target is not None)
        cursor_entry = self.session_list.current_entry
        if not keeps_cursor:
            cursor_entry = (
                SessionEntry(EntryKind.SESSION, result.target.transcript.session) if result.target else None
            )
            self.session_list.top_index = 0
        self.session_list.set_entries(result.entries, result.build_entries, cursor_entry, result.usage_labels)
        self.hit_list.set_result(None)
        self.search_input.set_summary([(format_total(result.session_count, True, "session"), "muted")])
        self.set_warnings(result.warnings)
        placeholder = "No sessions match." if result.request.query.strip() else "No sessions yet."
        if result.read_error:
            placeholder = formatting.mask_unless_revealed(
                f"Nothing could be read. {result.read_error}", self.app.reveal
            )
        self.viewer.placeholder = placeholder if is_complete else "Reading the history…"
        if self.focused is self.hit_list:
            self.focus_pane(self.search_input)

    # Counting

    def start_counting(self, *, finish: bool = False) -> None:
        result, previous_counts = self.hits_result, self.state.session_counts
        if result is None:
            return
        is_sidebar_focused = self.focused is self.session_list
        counts_by_session = self._shows_session_counts

        def compute_counts(is_cancelled: CancellationCheck) -> HitCounts:
            if finish:
                result.results.finish_counting(is_cancelled)
            return count_hits(result, counts_by_session, previous_counts, is_cancelled)

        def show_counts(counts: HitCounts) -> None:
            self._receive_counts(result, counts, is_final=finish)
            if not list_active_workers(self, VIEWER_GROUP):
                self.app.resume_painting()

        run_in_thread(
            self,
            compute_counts,
            show_counts,
            group=COUNT_GROUP,
            blocks_keys=is_sidebar_focused and not finish,
        )

    def _receive_counts(self, result: HitsResult, counts: HitCounts, *, is_final: bool) -> None:
        self._show_counts(result, counts)
        needs_exact_total = result.results.should_finish_counting or self.state.needs_exact_total
        if needs_exact_total and not (is_final or counts.is_exact or result.is_partial):
            self.start_counting(finish=True)
        else:
            if result.history is self.app.history and not result.request.anchor:
                self.lookahead.store_result(CountedResult(result, counts))
            self._schedule_lookahead()

    def request_exact_total(self) -> None:
        state = self.state
        state.needs_exact_total = True
        if state.counts and not state.counts.is_exact and not list_active_workers(self, COUNT_GROUP):
            self.start_counting(finish=True)

    def _show_counts(self, result: HitsResult, counts: HitCounts) -> None:
        state, sessions = self.state, counts.sessions
        state.counts = counts
        summary = format_total(counts.total, counts.is_exact, "hit")
        if sessions:
            self._show_session_counts(sessions, counts.filtered_session)
            if sessions.counts and not get_filter_value(result.request.query, "session"):
                is_exact = counts.is_exact and not sessions.has_more
                summary += f" in {format_total(len(sessions.counts), is_exact, 'session')}"
        self.search_input.set_summary(
            [
                (summary, ""),
                (f"{counts.related_total} related" if counts.related_total else "", "muted"),
                (f"{max(1, round(result.duration_seconds * 1000))} ms", "muted"),
            ]
        )
        is_final = self.app.is_index_complete and counts.is_exact
        state.keeps_position = state.keeps_position or (is_final and self.hit_list.row_count > 0)
        self.hit_list.estimated_length = counts.total + counts.related_total
        self.hit_list.set_placeholder(
            "\n".join(["No hits." if is_final else "No hits so far.", *counts.warnings])
        )
        self.hit_list.update_rows()
        self.set_warnings(counts.warnings if self.hit_list.row_count else [])

    def _show_session_counts(self, sessions: SessionCounts, filtered_session: Session | None) -> None:
        previous_counts, self.state.session_counts = self.state.session_counts, sessions
        session_list = self.session_list
        if sessions is not previous_counts:
            cursor_entry = (
                session_list.current_entry
                if previous_counts and previous_counts.query == sessions.query
                else None
            )
            build_entries = partial(build_entries_by_hits, sessions.counts)
            session_list.set_entries(build_entries(session_list.expanded_jobs), build_entries, cursor_entry)
        if self.focused is not session_list or previous_counts is None:
            session_list.set_cursor_session(filtered_session)


def _is_only_space_added(result: HitsResult, query: str) -> bool:
    """In quotes a space is text, and after a short word it changes a prefix to a whole word."""
    return query == f"{result.request.query} " and '"' not in query and result.results.should_finish_counting
