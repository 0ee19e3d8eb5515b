"""Panes that show rows of text without a cursor."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import Size

from oc_tui.ui.transcript.rows import Row, measure_width
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.pane import Pane

RowBuilder = Callable[[int], list[Row]]
"""Returns the rows for a width."""


class TextLines(Pane, can_focus=False):
    """Rows without a frame. With `height: auto` it is as high as its rows."""

    DEFAULT_CSS = "TextLines { height: auto; }"
    FRAME_WIDTH = 0

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._build_rows: RowBuilder = lambda _: []

    def set_content(self, build_rows: RowBuilder) -> None:
        self._build_rows = build_rows
        if len(build_rows(self.app.size.width)) != self.outer_size.height:
            self.refresh(layout=True)
        self.update_rows()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._build_rows(width))

    def build_rows(self) -> list[Row]:
        return self._build_rows(self.content_width)


class TextPane(Pane):
    """Scrollable rows in a frame."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "scroll_lines(1)", "scroll", id="next_row"),
        Binding("up,k", "scroll_lines(-1)", show=False, id="previous_row"),
        Binding("pagedown,space", "scroll_pages(1)", show=False, id="next_page"),
        Binding("pageup", "scroll_pages(-1)", show=False, id="previous_page"),
        Binding("g,home", "scroll_to_fraction(0)", show=False, id="first_row"),
        Binding("G,end", "scroll_to_fraction(1)", show=False, id="last_row"),
    ]

    def __init__(self, title: str, build_rows: RowBuilder) -> None:
        super().__init__()
        self._title, self._build_rows = title, build_rows
        self._rows: list[Row] = []
        self._top_index = 0

    def reload_rows(self) -> None:
        """Call `build_rows` again, and scroll to the top."""
        self._top_index = 0
        self.handle_resize()
        self.update_rows()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._build_rows(max(1, width - 4))) + 2

    def handle_resize(self) -> None:
        self._rows = [[(" ", ""), *row] for row in self._build_rows(max(1, self.content_width - 2))]

    def get_title(self) -> Row:
        return [(self._title, "")]

    def build_rows(self) -> list[Row]:
        self._top_index = max(0, min(self._top_index, len(self._rows) - self.content_height))
        return self._rows[self._top_index : self._top_index + self.content_height]

    def get_scroll_fraction(self) -> float | None:
        hidden_count = len(self._rows) - self.content_height
        return self._top_index / hidden_count if hidden_count > 0 else None

    def scroll_to_fraction(self, fraction: float) -> None:
        self.scroll_rows(round(fraction * (len(self._rows) - self.content_height)) - self._top_index)

    def scroll_rows(self, row_count: int) -> None:
        self._top_index += row_count
        self.update_rows()

    def action_scroll_lines(self, row_count: int) -> None:
        self.scroll_rows(row_count)

    def action_scroll_pages(self, direction: int) -> None:
        self.scroll_rows(direction * (self.content_height - 1))

    def action_scroll_to_fraction(self, fraction: float) -> None:
        self.scroll_to_fraction(fraction)


def build_definition_rows(
    definitions: Sequence[tuple[str, str]], width: int, term_style: str = "key", min_term_width: int = 0
) -> list[Row]:
    """Return each term in a left column, with its description wrapped in a right column."""
    term_widths = (measure_width(term) + 2 for term, _ in definitions)
    column_width = min(max([min_term_width, *term_widths]), width // 2)
    rows: list[Row] = []
    for term, description in definitions:
        if measure_width(term) >= column_width:
            rows += wrap_paragraph(term, max(1, width), term_style)
            term = ""
        for row in wrap_paragraph(description, max(1, width - column_width)):
            rows.append([(term, term_style), (" " * (column_width - measure_width(term)), ""), *row])
            term = ""
    return rows
