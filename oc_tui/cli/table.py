"""Tables: aligned and abbreviated on a terminal, tab-separated in a pipe."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from oc_tui import formatting
from oc_tui.cli import output
from oc_tui.models import UsageTotals
from oc_tui.text.sanitize import collapse_whitespace

# The escapes of jq's @tsv, plus the two Unicode separators that some programs treat as line breaks.
_TSV_ESCAPES = str.maketrans(
    {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r", "\u2028": "\\u2028", "\u2029": "\\u2029"}
)
_COLUMN_SEPARATOR = "  "
_MIN_LAST_COLUMN_WIDTH = 30


class Column(NamedTuple):
    """A `format_terminal` of None omits the column on a terminal.

    If the last column is too narrow, others are dropped by descending `drop_priority`; 0 is never dropped.
    """

    name: str
    format_terminal: Callable[[Any], str] | None = str
    format_pipe: Callable[[Any], object] = lambda value: value
    align_right: bool = False
    style: str = ""
    drop_priority: int = 0


def _format_pipe_cost(totals: UsageTotals) -> str:
    cost = formatting.get_known_cost(totals)
    return "unpriced" if cost is None else f"{cost:.6f}"


ADDRESS_COLUMN = Column("address", style="address")
TOKENS_COLUMN = Column("tokens", formatting.format_count, align_right=True, drop_priority=2)
COST_COLUMN = Column("cost", formatting.format_total_cost, _format_pipe_cost, align_right=True)


def build_time_column(name: str) -> Column:
    return Column(name, formatting.format_short_time, formatting.format_iso_time, align_right=True)


def build_count_column(name: str, drop_priority: int = 0) -> Column:
    return Column(name, "{:,}".format, align_right=True, drop_priority=drop_priority)


def format_tsv_row(values: Sequence[object]) -> str:
    return "\t".join(str(value).translate(_TSV_ESCAPES) for value in values)


def render_table(columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Return one line per row, preceded on a terminal by a header if there are rows."""
    if output.is_terminal():
        return _render_aligned_rows(columns, list(rows))
    return (
        format_tsv_row([column.format_pipe(value) for column, value in zip(columns, row, strict=True)])
        for row in rows
    )


def _render_aligned_rows(columns: Sequence[Column], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    if not rows:
        return
    cells_by_column = {
        column: [column.name, *(collapse_whitespace(column.format_terminal(row[index])) for row in rows)]
        for index, column in enumerate(columns)
        if column.format_terminal
    }
    widths = {
        column: max(map(formatting.measure_cell_width, cells)) for column, cells in cells_by_column.items()
    }
    *leading_columns, last_column = cells_by_column

    def compute_available_width() -> int:
        return output.get_terminal_width() - sum(
            widths[column] + len(_COLUMN_SEPARATOR) for column in leading_columns
        )

    for column in sorted(leading_columns, key=lambda column: -column.drop_priority):
        if column.drop_priority and compute_available_width() < min(
            widths[last_column], _MIN_LAST_COLUMN_WIDTH
        ):
            leading_columns.remove(column)
    widths[last_column] = min(widths[last_column], max(compute_available_width(), 10))
    for line_index in range(len(rows) + 1):
        cells = []
        for column in (*leading_columns, last_column):
            text = formatting.truncate_to_width(cells_by_column[column][line_index], widths[column])
            padding = " " * (widths[column] - formatting.measure_cell_width(text))
            text = output.apply_style(text, column.style if line_index else "dim")
            cells.append(padding + text if column.align_right else text + padding)
        yield _COLUMN_SEPARATOR.join(cells).rstrip()
