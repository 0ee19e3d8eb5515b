"""What the agent did in all sessions, a day at a time, above a view of the selected event."""

import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from oc_tui import formatting
from oc_tui.history import History, report_formatting, reports
from oc_tui.models import CancellationCheck
from oc_tui.query.date_ranges import get_day_start, get_local_date
from oc_tui.query.editing import get_flag, set_filter, set_flag
from oc_tui.reports.models import ActivityEvent, ActivityTotals
from oc_tui.ui.labels import format_session_title
from oc_tui.ui.navigation import TargetSelected
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.screens.search import ViewerScreen
from oc_tui.ui.transcript.rows import Row, clip_row, join_segments, justify_row, measure_row
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.transcript.targets import ScrollTarget, create_message_target
from oc_tui.ui.widgets.report_list import ReportList, load_sequence
from oc_tui.ui.widgets.text_pane import TextLines
from oc_tui.ui.workers import run_in_thread

_DAY_MS = 86_400_000
_WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_TYPE_WIDTH = 9
_MIN_WIDTH_FOR_TITLES = 100
_TITLE_WIDTH = 28


class _ActivityResult(NamedTuple):
    report: reports.ActivityReport
    title: str
    rows: list[reports.EventRow]
    events: PagedSequence[ActivityEvent]
    cursor_index: int
    totals: ActivityTotals
    completions: list[str]
    target: ScrollTarget | None


class ActivityScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "context", tooltip="See the event in its conversation", id="open_event"),
        Binding(
            "left", "move_day(-1)", "earlier", tooltip="The previous day with activity", id="previous_day"
        ),
        Binding("right", "move_day(1)", "later", tooltip="The next day with activity", id="next_day"),
        Binding(
            "exclamation_mark",
            "toggle_failures",
            "failures",
            tooltip="Only failures, or all",
            id="only_failures",
        ),
        Binding(
            "plus",
            "toggle_routine",
            "routine",
            tooltip="Expand or collapse routine runs",
            id="expand_routine",
        ),
        Binding("escape,q,ctrl+g", "close", "back", tooltip="Leave the screen", id="close_screen"),
    ]
    DEFAULT_CSS = "ActivityScreen #events { height: 55%; }"
    AUTO_FOCUS = "#events"
    PROMPT = " activity > "
    PLACEHOLDER = "words, is:error, kind:cron, on:yesterday, after:7d"

    def __init__(self, query: str = "") -> None:
        super().__init__(query)
        self.event_list = ReportList(self._build_event_row, id="events")
        self._summary_lines = TextLines()
        self._is_expanded = False
        self._spans_days = False
        self._result: _ActivityResult | None = None

    @property
    def main_list(self) -> ReportList[ActivityEvent]:
        return self.event_list

    def compose_panes(self) -> ComposeResult:
        yield self._summary_lines
        yield self.event_list
        yield self.viewer

    def search(self) -> None:
        history, query, is_expanded = self.app.history, self.query_text, self._is_expanded
        page_size = self.app.size.height * 11 // 20
        previous_rows = self._result.rows if self._result and not self.is_query_pending else []
        # A cursor on the last event follows new ones.
        anchor = next(iter(previous_rows[self.event_list.cursor_index : -1]), None)

        def build_result(_: CancellationCheck) -> _ActivityResult:
            report, title = _build_report(history, query)
            rows = report.rows if is_expanded else report.collapsed_rows
            indexes = (index for index, row in enumerate(rows) if anchor and row[:3] >= anchor[:3])
            cursor_index = next(indexes, max(0, len(rows) - 1))
            events = load_sequence(
                lambda offset, limit: report.load_events(rows[offset : offset + limit]),
                len(rows),
                page_size,
                cursor_index,
            )
            target = _create_target(history, events.get_item(cursor_index))
            completions = history.complete_query(query) if query else []
            return _ActivityResult(
                report, title, rows, events, cursor_index, report.totals, completions, target
            )

        self.run_search(build_result, partial(self._show_result, anchor))

    def _show_result(self, anchor: reports.EventRow | None, result: _ActivityResult) -> None:
        self._result, event_list, rows = result, self.event_list, result.rows
        self._spans_days = bool(rows) and get_local_date(rows[0].timestamp) != get_local_date(
            rows[-1].timestamp
        )
        hidden_count = len(result.report.rows) - len(rows)
        event_list.title_row = [(result.title, "")]
        event_list.subtitle_row = [(f"{hidden_count:,} routine collapsed", "muted")] if hidden_count else []
        event_list.placeholder = "No activity." if self.app.is_index_complete else "No activity so far."
        event_list.set_items(result.events, result.cursor_index)
        self._summary_lines.set_content(partial(_build_summary_rows, result.totals))
        self.search_input.set_completions(result.completions)
        self.search_input.set_summary([(formatting.format_plural(len(result.report.rows), "event"), "")])
        self.set_warnings(result.report.warnings)
        if not (anchor and self.viewer.session):
            self.viewer.show(result.target, row=1)

    def _build_event_row(self, event: ActivityEvent, width: int) -> Row:
        summary, detail = report_formatting.format_event_summary(event, self.app.reveal)
        day, _, clock = formatting.format_datetime(event.timestamp).partition(" ")
        is_routine = event.repeat_count > 1 or (event.type == "job" and not event.failed)
        style = "bad" if event.failed else "user" if event.type == "prompt" else "muted" if is_routine else ""
        left = [
            (f"{day[5:]} {clock} " if self._spans_days else f"{clock} ", "muted"),
            ("✗ " if event.failed else "  ", "bad"),
            (f"{event.type:<{_TYPE_WIDTH}}", "bad" if event.failed else "muted"),
            (summary, style),
        ]
        right = clip_row([(detail, "bad" if event.failed else "muted")], width // 3)
        if width >= _MIN_WIDTH_FOR_TITLES:
            title = format_session_title(event.session, self.app.reveal) if event.session else ""
            right += justify_row([("  ", ""), (title, "accent")], [], _TITLE_WIDTH)
        return justify_row(left, [*right, (" ", "")], width)

    def on_virtual_list_highlighted(self) -> None:
        self._load_event_target(partial(self.viewer.show, row=1))

    def on_virtual_list_selected(self) -> None:
        self.action_select()

    def _load_event_target(self, on_loaded: Callable[[ScrollTarget], object]) -> None:
        event, history = self.event_list.current_item, self.app.history
        if event and (session := event.session):
            self.load_target(
                lambda: create_message_target(
                    history.open_transcript(session), event.message_index, event.part_index
                ),
                on_loaded,
            )
        elif event:
            self.viewer.show(None)
            self.notify("This run has no transcript")

    def request_copy_content(self, callback: Callable[[CopyContent], None]) -> None:
        if self.focused is self.viewer:
            super().request_copy_content(callback)
        elif event := self.event_list.current_item:
            callback(CopyContent(event.text, is_command=event.type == "command"))

    def action_select(self) -> None:
        if self.focused is self.search_input:
            self.focus_pane(self.event_list)
        else:
            self.search_input.record_query()
            self._load_event_target(lambda target: self.post_message(TargetSelected(target)))

    def action_toggle_failures(self) -> None:
        self.set_query(
            set_flag(self.query_text, "error", None if get_flag(self.query_text, "error") else True)
        )

    def action_toggle_routine(self) -> None:
        self._is_expanded = not self._is_expanded
        self.handle_query_change()

    def action_move_day(self, direction: int) -> None:
        if not (self._result and (time_ranges := self._result.report.time_ranges)):
            return
        history, is_later = self.app.history, direction > 0
        first_day = get_local_date(time_ranges[0][0])
        # The last 24 hours begin within a day, and the step back shows all of that day.
        starts_at_midnight = time_ranges[0][0] == get_day_start(first_day)
        boundary = get_day_start(first_day + timedelta(is_later or not starts_at_midnight))

        def show_day(timestamp: int | None) -> None:
            if timestamp is None:
                self.notify(f"There is no {'later' if is_later else 'earlier'} activity")
                return
            query = set_filter(set_filter(self.query_text, "after", None), "before", None)
            self.set_query(set_filter(query, "on", str(get_local_date(timestamp))))

        run_in_thread(
            self,
            lambda _: reports.find_adjacent_event_time(history, boundary, is_later=is_later),
            show_day,
            group="day",
            blocks_keys=True,
        )

    def action_close(self) -> None:
        if self.viewer.is_finding:
            self.viewer.stop_find()
        else:
            super().action_close()


def _build_report(history: History, query: str) -> tuple[reports.ActivityReport, str]:
    """Return a report and its title. After a day without activity, the default is the last day with any."""
    report = reports.build_activity_report(history, query, is_typing=True)
    if report.has_date_filter:
        start, end = (report.time_ranges[0][0], report.time_ranges[-1][1]) if report.time_ranges else (0, 0)
        is_one_day = start and get_local_date(start) == get_local_date(end - 1)
        return report, _format_day(get_local_date(start)) if is_one_day else "Activity"
    last_timestamp = reports.find_last_event_time(history)
    if last_timestamp is None or last_timestamp >= time.time() * 1000 - _DAY_MS:
        return report, "Last 24 hours"
    last_day = get_local_date(last_timestamp)
    report = reports.build_activity_report(history, f"on:{last_day} {query}", is_typing=True)
    return report, f"{_format_day(last_day)}, the last active day"


def _format_day(day: date) -> str:
    return f"{_WEEKDAY_NAMES[day.weekday()]} {day}"


def _create_target(history: History, event: ActivityEvent | None) -> ScrollTarget | None:
    if not (event and event.session):
        return None
    return create_message_target(
        history.open_transcript(event.session), event.message_index, event.part_index
    )


def _build_summary_rows(totals: ActivityTotals, width: int) -> list[Row]:
    counts = join_segments((text, "") for text in report_formatting.list_activity_counts(totals))
    outcome = join_segments(
        [
            (
                formatting.format_plural(totals.failure_count, "failure"),
                "bad strong" if totals.failure_count else "",
            ),
            (formatting.format_plural(totals.session_count, "session"), ""),
            (report_formatting.format_usage_summary(totals.usage), ""),
        ]
    )
    one_row = [(" ", ""), *outcome, *([(" · ", "muted"), *counts] if counts else ())]
    return [one_row] if measure_row(one_row) <= width else [[(" ", ""), *outcome], [(" ", ""), *counts]]
