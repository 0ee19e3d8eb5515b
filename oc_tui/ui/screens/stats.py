"""What the sessions of a query cost, over time and by what they have in common."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from oc_tui import formatting
from oc_tui.history import History, reports
from oc_tui.history.reports import UsageReport
from oc_tui.models import CancellationCheck, UsageTotals
from oc_tui.ui.labels import format_estimated_cost, list_usage_breakdowns
from oc_tui.ui.navigation import QuerySelected
from oc_tui.ui.screens.search import SearchScreen
from oc_tui.ui.transcript.rows import Row, join_segments
from oc_tui.ui.widgets.bar_chart import BarChart, fill_period_gaps
from oc_tui.ui.widgets.report_list import load_sequence, wrap_items
from oc_tui.ui.widgets.text_pane import TextLines
from oc_tui.ui.widgets.usage_table import TABLE_NAMES, TableContent, UsageTable
from oc_tui.ui.workers import run_in_thread

_MAX_SESSION_COUNT = 1000
_LABEL_WIDTH = 11

_TABLE_READERS: dict[str, Callable[[UsageReport], list[UsageTotals]]] = {
    "jobs": lambda report: report.jobs,
    "models": lambda report: report.models,
    "agents": lambda report: report.agents,
    "kinds": lambda report: report.kinds,
    "senders": lambda report: report.senders,
    "tools": lambda report: report.tools,
}


class _StatsResult(NamedTuple):
    history: History
    query: str
    report: UsageReport
    has_estimates: bool
    total: UsageTotals
    heartbeats: UsageTotals
    session_count: int
    periods: list[UsageTotals]
    table_name: str
    table: TableContent
    completions: list[str]


class StatsScreen(SearchScreen):
    DEFAULT_CSS = """
    StatsScreen BarChart { height: 40%; min-height: 3; }
    StatsScreen UsageTable { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "focus_chart", show=False),
        Binding("d", "set_unit('day')", "day", tooltip="One bar per day", id="by_day"),
        Binding("w", "set_unit('week')", "week", tooltip="One bar per week", id="by_week"),
        Binding("m", "set_unit('month')", "month", tooltip="One bar per month", id="by_month"),
        Binding("c", "toggle_metric", "cost/tokens", tooltip="Chart cost or tokens", id="chart_metric"),
        Binding("H", "list_heartbeats", show=False, tooltip="List the heartbeats", id="list_heartbeats"),
        Binding("escape,q,ctrl+g", "close", "back", tooltip="Leave the screen", id="close_screen"),
    ]
    AUTO_FOCUS = "BarChart"
    PROMPT = " stats > "
    PLACEHOLDER = "words, kind:cron, after:30d, model:"

    def __init__(self, query: str = "") -> None:
        super().__init__(query)
        self.chart, self.table = BarChart(), UsageTable()
        self._totals_lines = TextLines()
        self._unit, self._table_name = "day", TABLE_NAMES[0]
        self._result: _StatsResult | None = None

    @property
    def main_list(self) -> UsageTable:
        return self.table

    def compose_panes(self) -> ComposeResult:
        yield self._totals_lines
        yield self.chart
        yield self.table

    def search(self) -> None:
        history, query, previous = self.app.history, self.query_text, self._result
        unit, table_name, page_size = self._unit, self._table_name, self.app.size.height
        is_same_query = previous is not None and previous.query == query
        is_reusable = previous and is_same_query and previous.history is history and previous.has_estimates
        cached = previous if is_reusable else None
        cursor_index = self.table.cursor_index if is_same_query else 0

        def build_result(_: CancellationCheck) -> _StatsResult:
            estimate = bool(cached) or not reports.needs_price_table(history)
            report = (
                cached.report
                if cached
                else history.build_usage_report(query, is_typing=True, estimate=estimate)
            )
            if cached and cached.table_name == table_name:
                table = cached.table
            else:
                table = _load_table(report, table_name, page_size, cursor_index)
            return _StatsResult(
                history,
                query,
                report,
                estimate,
                report.total,
                report.heartbeats,
                report.session_count,
                fill_period_gaps(report.list_periods(unit), unit),
                table_name,
                table,
                history.complete_query(query),
            )

        def show_result(result: _StatsResult) -> None:
            self._result = result
            rows = _build_totals_rows(result.total, result.heartbeats)
            self._totals_lines.set_content(lambda _: rows)
            self.chart.set_periods(result.periods, unit)
            self.table.set_table(table_name, result.table, keep_cursor=is_same_query)
            self.search_input.set_completions(result.completions)
            self.search_input.set_summary([(formatting.format_plural(result.session_count, "session"), "")])
            self.set_warnings(result.report.warnings)
            if not result.has_estimates:  # The recorded costs are shown while the prices load.
                run_in_thread(
                    self, lambda _: reports.cache_prices(history), lambda _: self.search(), group="prices"
                )

        self.run_search(build_result, show_result)

    def on_usage_table_table_requested(self, message: UsageTable.TableRequested) -> None:
        self._table_name = message.table_name
        self.handle_query_change()

    def on_bar_chart_selected(self, message: BarChart.Selected) -> None:
        self._list_sessions(message.period)

    def on_virtual_list_selected(self) -> None:
        if row := self.table.current_item:
            if self.table.table_name == "sessions":
                self.post_message(QuerySelected(row.query))
            else:
                self._list_sessions(row)

    def action_focus_chart(self) -> None:
        self.focus_pane(self.chart)

    def action_move_cursor(self, row_count: int) -> None:
        if self.focused is self.chart:
            self.focus_pane(self.table)
        else:
            super().action_move_cursor(row_count)

    def action_set_unit(self, unit: str) -> None:
        self._unit = unit
        self.handle_query_change()

    def action_toggle_metric(self) -> None:
        self.chart.toggle_metric()

    def action_list_heartbeats(self) -> None:
        if self._result:
            self._list_sessions(self._result.heartbeats)

    def _list_sessions(self, usage: UsageTotals) -> None:
        if usage.query:
            self.post_message(QuerySelected(f"{self.query_text.strip()} {usage.query}"))


def _load_table(report: UsageReport, table_name: str, page_size: int, cursor_index: int) -> TableContent:
    if table_name != "sessions":
        rows = _TABLE_READERS[table_name](report)
        return TableContent(wrap_items(rows), rows)
    rowids = report.rank_sessions(_MAX_SESSION_COUNT)

    def fetch_rows(offset: int, limit: int) -> list[UsageTotals]:
        return [
            usage._replace(name=session.title or session.key or session.id)
            for session, usage in report.summarize_sessions(rowids[offset : offset + limit])
        ]

    sequence = load_sequence(fetch_rows, len(rowids), page_size, cursor_index)
    if rowids and sequence.get_item(0) is None:
        sequence.load_page(0)
    first_rows = list(filter(None, map(sequence.get_item, range(page_size))))
    return TableContent(sequence, first_rows, report.total if len(rowids) > page_size else None)


def _build_totals_rows(total: UsageTotals, heartbeats: UsageTotals) -> list[Row]:
    breakdown_rows = [
        [
            (f"   {name:<{_LABEL_WIDTH - 2}}", "muted"),
            *(
                segment
                for kind, amount in amounts
                for segment in ((f"{kind} ", "muted"), (f"{amount:<7} ", ""))
            ),
        ]
        for name, amounts in list_usage_breakdowns(total)
    ]
    for row in breakdown_rows:
        row[-1] = (row[-1][0].rstrip(), "")
    return [_build_totals_row("total", total), *breakdown_rows, _build_totals_row("heartbeats", heartbeats)]


def _build_totals_row(name: str, usage: UsageTotals) -> Row:
    estimate, unpriced_count = format_estimated_cost(usage), usage.unpriced_count
    segments = [
        (formatting.format_total_cost(usage), "strong"),
        (f"{formatting.format_count(usage.tokens)} tokens", ""),
        (formatting.format_plural(usage.message_count, "msg"), ""),
        (
            f"{unpriced_count:,} {'reply' if unpriced_count == 1 else 'replies'} unpriced"
            * bool(unpriced_count),
            "star",
        ),
        (estimate and f"{estimate} est.", "star"),
    ]
    return [
        (f" {name:<{_LABEL_WIDTH}}", "muted"),
        *(join_segments(segments) if usage.message_count else [("none", "muted")]),
    ]
