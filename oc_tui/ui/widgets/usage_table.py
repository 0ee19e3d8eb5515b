"""The tables of the stats screen, one at a time under a row of tabs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from textual import getters
from textual.binding import Binding, BindingType
from textual.message import Message

from oc_tui import formatting
from oc_tui.models import UsageTotals
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.labels import format_estimated_cost
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.transcript.rows import Row, justify_row
from oc_tui.ui.widgets.virtual_list import PagedList

TABLE_NAMES = ("sessions", "jobs", "models", "agents", "kinds", "senders", "tools")


class _Column(NamedTuple):
    """Shown if the table is at least `min_table_width` wide and any row has a value."""

    title: str
    format_value: Callable[[UsageTotals], str]
    min_table_width: int = 0


def _format_nonzero(count: float, format_count: Callable[[int], str] = "{:,}".format) -> str:
    return format_count(int(count)) if count else ""


_USAGE_COLUMNS = (
    _Column("messages", lambda row: f"{row.message_count:,}"),
    _Column("input", lambda row: _format_nonzero(row.token_breakdown.input, formatting.format_count), 136),
    _Column("output", lambda row: _format_nonzero(row.token_breakdown.output, formatting.format_count), 136),
    _Column(
        "cache rd", lambda row: _format_nonzero(row.token_breakdown.cache_read, formatting.format_count), 136
    ),
    _Column(
        "cache wr", lambda row: _format_nonzero(row.token_breakdown.cache_write, formatting.format_count), 136
    ),
    _Column("tokens", lambda row: formatting.format_count(row.tokens)),
    _Column("cost", formatting.format_total_cost),
    _Column("estimated", format_estimated_cost),
    _Column("unpriced", lambda row: _format_nonzero(row.unpriced_count)),
)
_TOOL_COLUMNS = (
    _Column("calls", lambda row: f"{row.call_count:,}"),
    _Column("failures", lambda row: _format_nonzero(row.failure_count)),
)
# The share bars show the first of these that any row has. Only the rows of tools have calls.
_AMOUNT_GETTERS: tuple[Callable[[UsageTotals], float], ...] = (
    lambda row: row.call_count,
    lambda row: row.cost + row.estimated_cost,
    lambda row: row.tokens,
)
_COLUMN_WIDTH = 10
_SHARE_BAR_WIDTH = 16
_MIN_WIDTH_FOR_SHARE_BAR = 100


class TableContent(NamedTuple):
    """The columns and the scale of the share bars follow from `sample_rows`, which include the first row.

    `total` adds its columns if the other rows are not loaded yet.
    """

    rows: PagedSequence[UsageTotals]
    sample_rows: Sequence[UsageTotals]
    total: UsageTotals | None = None


class UsageTable(PagedList[UsageTotals]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "switch_table(1)", "table", tooltip="Next table", id="next_table"),
        Binding("left,h", "switch_table(-1)", show=False, tooltip="Previous table", id="previous_table"),
        Binding("enter", "select", "sessions", id="list_sessions"),
    ]
    HEADER_ROW_COUNT = 1

    app = getters.app(HistoryApp)

    @dataclass
    class TableRequested(Message):
        table_name: str

    def __init__(self) -> None:
        super().__init__()
        self.table_name = TABLE_NAMES[0]
        self._columns: list[_Column] = []
        self._get_amount, self._max_amount = _AMOUNT_GETTERS[0], 1.0

    def set_table(self, table_name: str, content: TableContent, *, keep_cursor: bool) -> None:
        cursor_index = self.cursor_index if keep_cursor and table_name == self.table_name else 0
        self.table_name, self.placeholder = table_name, f"No {table_name}."
        rows = content.sample_rows
        columns = _TOOL_COLUMNS if table_name == "tools" else _USAGE_COLUMNS
        column_rows = [*rows, content.total] if content.total else rows
        self._columns = [column for column in columns if any(map(column.format_value, column_rows))]
        self._get_amount = next((get for get in _AMOUNT_GETTERS if any(map(get, rows))), _AMOUNT_GETTERS[0])
        self._max_amount = max(map(self._get_amount, rows), default=0) or 1
        self.set_items(content.rows, cursor_index)

    def get_title(self) -> Row:
        return [(f" {name} ", "cursor" if name == self.table_name else "muted") for name in TABLE_NAMES]

    def build_header_rows(self) -> list[Row]:
        titles = "".join(f"{column.title:>{_COLUMN_WIDTH}}" for column in self._list_visible_columns())
        return [justify_row([], [(f"{titles} ", "muted")], self.content_width)]

    def build_item_row(self, row: UsageTotals, index: int, width: int) -> Row:
        cells = (f"{column.format_value(row):>{_COLUMN_WIDTH}}" for column in self._list_visible_columns())
        right = [("".join(cells) + " ", "")]
        if width >= _MIN_WIDTH_FOR_SHARE_BAR:
            share_bar = "■" * round(_SHARE_BAR_WIDTH * self._get_amount(row) / self._max_amount)
            right.insert(0, (share_bar.ljust(_SHARE_BAR_WIDTH), "accent"))
        name = formatting.mask_unless_revealed(row.name, self.app.reveal) or "(none)"
        return justify_row([(name, "")], right, width)

    def action_switch_table(self, direction: int) -> None:
        index = (TABLE_NAMES.index(self.table_name) + direction) % len(TABLE_NAMES)
        self.post_message(self.TableRequested(TABLE_NAMES[index]))

    def action_select(self) -> None:
        self.post_message(self.Selected(self))

    def handle_mouse_down(self, x: int, y: int) -> None:
        if y >= 0:
            super().handle_mouse_down(x, y)
            return
        end_x = 1
        for name in TABLE_NAMES:
            end_x += len(name) + 2
            if x < end_x:
                self.post_message(self.TableRequested(name))
                return

    def _list_visible_columns(self) -> list[_Column]:
        return [column for column in self._columns if self.content_width >= column.min_table_width]
