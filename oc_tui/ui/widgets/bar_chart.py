"""A bar chart of cost or tokens over time."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from oc_tui import formatting
from oc_tui.models import UsageTotals
from oc_tui.ui.transcript.rows import Row, join_segments
from oc_tui.ui.widgets.pane import Pane

_BLOCK_CHARACTERS = " ▁▂▃▄▅▆▇█"
_AXIS_WIDTH = 10
_MAX_BAR_PITCH = 7
# One wrong timestamp must not add years of empty bars.
_MAX_GAP_PERIOD_COUNT = 120


def fill_period_gaps(periods: list[UsageTotals], unit: str) -> list[UsageTotals]:
    """Insert an empty period wherever one is missing, so that the time axis is linear."""
    filled_periods: list[UsageTotals] = []
    for period in periods:
        for _ in range(_MAX_GAP_PERIOD_COUNT if filled_periods else 0):
            name = _get_next_period_name(filled_periods[-1].name, unit)
            if not name or name >= period.name:
                break
            filled_periods.append(UsageTotals(name))
        filled_periods.append(period)
    return filled_periods


def build_bar(value: float, max_value: float, height: int) -> str:
    """Return one character per row, from the top. Any positive `value` is visible."""
    eighths = max(1, round(value / max_value * height * 8)) if value > 0 else 0
    return "".join(_BLOCK_CHARACTERS[max(0, min(8, eighths - 8 * y))] for y in reversed(range(height)))


class BarChart(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "move_cursor(1)", "bar", tooltip="Next bar", id="next_bar"),
        Binding("left,h", "move_cursor(-1)", show=False, tooltip="Previous bar", id="previous_bar"),
        Binding("g,home", "move_to_end(-1)", show=False, id="first_row"),
        Binding("G,end", "move_to_end(1)", show=False, id="last_row"),
        Binding(
            "enter",
            "select",
            "sessions",
            tooltip="List the sessions behind the bar or row",
            id="list_sessions",
        ),
    ]

    @dataclass
    class Selected(Message):
        period: UsageTotals

    def __init__(self) -> None:
        super().__init__()
        self._periods: list[UsageTotals] = []
        self._unit = "day"
        self._chosen_shows_cost: bool | None = None
        self._cursor_index = self._first_index = 0

    @property
    def _shows_cost(self) -> bool:
        """Until the user chooses: whether any cost was recorded."""
        if self._chosen_shows_cost is None:
            return any(period.cost for period in self._periods)
        return self._chosen_shows_cost

    @property
    def _bar_stride(self) -> int:
        return max(2, min(_MAX_BAR_PITCH, (self.content_width - _AXIS_WIDTH) // max(1, len(self._periods))))

    def set_periods(self, periods: list[UsageTotals], unit: str) -> None:
        """Keep the cursor on its period if that still exists; otherwise put it on the last."""
        name = self._periods[self._cursor_index].name if self._periods and unit == self._unit else ""
        if len(periods) != len(self._periods):
            self._first_index = len(periods)
        self._periods, self._unit = periods, unit
        indexes = (index for index, period in enumerate(periods) if period.name == name)
        self._cursor_index = next(indexes, max(0, len(periods) - 1))
        self.update_rows()

    def toggle_metric(self) -> None:
        self._chosen_shows_cost = not self._shows_cost
        self.update_rows()

    def get_title(self) -> Row:
        return [(f"{'Cost' if self._shows_cost else 'Tokens'} by {self._unit}", "")]

    def get_subtitle(self) -> Row:
        if not self._periods:
            return []
        period = self._periods[self._cursor_index]
        details = [
            formatting.format_total_cost(period),
            f"{formatting.format_count(period.tokens)} tokens",
            f"{formatting.format_count(period.message_count)} msgs",
        ]
        return join_segments(
            [
                (period.name, "key"),
                *((text, "") for text in (details if period.message_count else ["nothing"])),
            ]
        )

    def build_rows(self) -> list[Row]:
        if not self._periods:
            return []
        stride, height = self._bar_stride, max(1, self.content_height - 1)
        bar_count = max(1, (self.content_width - _AXIS_WIDTH) // stride)
        max_first_index = min(self._first_index, self._cursor_index, len(self._periods) - bar_count)
        self._first_index = max(0, max_first_index, self._cursor_index - bar_count + 1)
        periods = self._periods[self._first_index : self._first_index + bar_count]
        shows_cost = self._shows_cost
        values = [period.cost if shows_cost else period.tokens for period in periods]
        max_value = max(values)
        bars = [build_bar(value, max_value, height) for value in values]
        max_label = (
            formatting.format_cost(max_value) if shows_cost else formatting.format_count(int(max_value))
        )
        rows: list[Row] = []
        for y in range(height):
            label = max_label if y == 0 else "0" if y == height - 1 else ""
            cells = (
                ((bar[y] * (stride - 1)).ljust(stride), "star" if index == self._cursor_index else "accent")
                for index, bar in enumerate(bars, self._first_index)
            )
            rows.append([(f"{label:>{_AXIS_WIDTH - 2}} {'┤' if label else '│'}", "muted"), *cells])
        return [*rows, self._build_axis_row(periods, stride)]

    def _build_axis_row(self, periods: list[UsageTotals], stride: int) -> Row:
        """Return a date under every few bars, and a marker under the cursor."""
        names = [_format_period_name(period.name) for period in periods]
        label_interval = -(-(max(map(len, names)) + 2) // stride)
        cursor_x, axis_width = (
            (self._cursor_index - self._first_index) * stride,
            self.content_width - _AXIS_WIDTH,
        )
        labels = [
            name
            if abs(index * stride - cursor_x) > len(name) and index * stride + len(name) <= axis_width
            else ""
            for index, name in enumerate(names)
        ]
        axis = "".join(label.ljust(label_interval * stride) for label in labels[::label_interval])
        axis = axis.ljust(cursor_x + stride)
        return [
            (" " * _AXIS_WIDTH + axis[:cursor_x], "muted"),
            ("▲" * (stride - 1), "star"),
            (axis[cursor_x + stride - 1 :].rstrip(), "muted"),
        ]

    def action_move_cursor(self, bar_count: int) -> None:
        self._cursor_index = max(0, min(self._cursor_index + bar_count, len(self._periods) - 1))
        self.update_rows()

    def action_move_to_end(self, direction: int) -> None:
        self.action_move_cursor(direction * len(self._periods))

    def action_select(self) -> None:
        if self._periods and self._periods[self._cursor_index].query:
            self.post_message(self.Selected(self._periods[self._cursor_index]))

    def scroll_rows(self, row_count: int) -> None:
        self.action_move_cursor(row_count)

    def handle_mouse_down(self, x: int, y: int) -> None:
        if x >= _AXIS_WIDTH:
            self.action_move_cursor(
                self._first_index + (x - _AXIS_WIDTH) // self._bar_stride - self._cursor_index
            )

    def handle_double_click(self, x: int, y: int) -> None:
        self.action_select()


def _get_next_period_name(name: str, unit: str) -> str:
    try:
        if unit == "month":
            return (date.fromisoformat(f"{name}-01") + timedelta(31)).isoformat()[:7]
        return (date.fromisoformat(name) + timedelta(7 if unit == "week" else 1)).isoformat()
    except (ValueError, OverflowError):
        return ""


def _format_period_name(name: str) -> str:
    try:
        day = date.fromisoformat(name)
    except ValueError:  # A month.
        return name
    return f"{day.day} {day:%b}"
