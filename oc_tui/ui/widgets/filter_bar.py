"""The filter controls above the session list. They show the query's filters and keep no other state."""

from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from oc_tui.query.editing import get_filter_value, get_flag
from oc_tui.ui.transcript.rows import Row, measure_row
from oc_tui.ui.widgets.pane import Pane

DATE_FILTER_NAMES = ("on", "after", "before")
ARCHIVED_FLAG_VALUES = {"shown": None, "hidden": False, "only": True}
DEFAULT_SORT_KEY = "recent"

_MIN_COLUMN_WIDTH = 17


class FilterControl(NamedTuple):
    name: str
    value: str
    is_active: bool


def list_filter_controls(query: str, sort_key: str) -> list[FilterControl]:
    kind, agent = get_filter_value(query, "kind"), get_filter_value(query, "agent")
    on_date, after, before = (get_filter_value(query, name) for name in DATE_FILTER_NAMES)
    dates = on_date or (f"{after or ''}..{before}" if before else after)
    is_pinned, is_archived = get_flag(query, "pinned"), get_flag(query, "archived")
    archived_label = next(label for label, value in ARCHIVED_FLAG_VALUES.items() if value is is_archived)
    return [
        FilterControl("kind", kind or "all", bool(kind)),
        FilterControl("date", dates or "any", bool(dates)),
        FilterControl("agent", agent or "all", bool(agent)),
        FilterControl("pinned", "[x]" if is_pinned else "[ ]", bool(is_pinned)),
        FilterControl("archived", archived_label, is_archived is not None),
        FilterControl("sort", sort_key, sort_key != DEFAULT_SORT_KEY),
    ]


class FilterBar(Pane, can_focus=False):
    """Two controls per row."""

    FRAME_WIDTH = 0

    @dataclass
    class Clicked(Message):
        control_name: str

    def __init__(self) -> None:
        super().__init__()
        self._query_and_sort_key = ("", DEFAULT_SORT_KEY)
        self._control_ranges: list[tuple[int, range, str]] = []

    def set_filters(self, query: str, sort_key: str) -> None:
        filter_text = query if ":" in query else ""  # Typing words changes no control.
        if (filter_text, sort_key) != self._query_and_sort_key:
            self._query_and_sort_key = (filter_text, sort_key)
            self.update_rows()

    def build_rows(self) -> list[Row]:
        rows: list[Row] = [[], [], []]
        self._control_ranges = []
        for index, control in enumerate(list_filter_controls(*self._query_and_sort_key)):
            y, column_index = divmod(index, 2)
            cell = [
                (f" {control.name} ", "muted"),
                (control.value, "key" if control.is_active else ""),
                ("" if control.name == "pinned" else " ▾", "muted"),
            ]
            used_width = measure_row(rows[y])
            x = max(used_width, column_index * max(_MIN_COLUMN_WIDTH, self.content_width // 2))
            rows[y] += [(" " * (x - used_width), ""), *cell]
            self._control_ranges.append((y, range(x, x + measure_row(cell)), control.name))
        return rows

    def handle_mouse_up(self, x: int, y: int) -> None:
        for control_y, x_range, name in self._control_ranges:
            if control_y == y and x in x_range:
                self.post_message(self.Clicked(name))
