"""The list of search hits. Hits with identical text share a row that expands in place."""

from typing import ClassVar, NamedTuple

from textual import getters
from textual.binding import Binding, BindingType
from textual.geometry import Size

from oc_tui import formatting
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.browser_query import HitRow, HitsResult
from oc_tui.ui.labels import (
    format_corrections,
    format_list_time,
    format_missing_words,
    format_session_title,
    measure_time_column,
)
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.transcript.rows import (
    Row,
    apply_spans,
    count_fitting_characters,
    fit_row,
    join_segments,
    justify_row,
    measure_row,
    measure_width,
    to_style_spans,
)
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.virtual_list import PagedList

_PART_KIND_STYLES = {"user": "good", "assistant": "accent", "command": "star"}
_PART_KIND_WIDTH = 10


class _ExpandedRow(NamedTuple):
    row_index: int
    duplicate_count: int
    duplicates: PagedSequence[HitRow]


def compute_max_hit_row_count(screen_height: int) -> int:
    return max(2, min(14, (screen_height - 2) * 3 // 10))


class HitList(PagedList[HitRow]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "right,l", "expand(True)", show=False, tooltip="Expand a row of identical hits", id="expand_row"
        ),
        Binding("left,h", "expand(False)", show=False, tooltip="Collapse identical hits", id="collapse_row"),
        Binding("space", "expand(None)", show=False),
    ]
    ALLOW_MAXIMIZE = True

    app = getters.app(HistoryApp)

    def __init__(self) -> None:
        super().__init__(id="hits")
        self._result: HitsResult | None = None
        self._expanded_row: _ExpandedRow | None = None
        self._time_width = 0

    @property
    def row_count(self) -> int:
        return super().row_count + (self._expanded_row.duplicate_count - 1 if self._expanded_row else 0)

    @property
    def collapsed_cursor_index(self) -> int:
        """The index that the cursor would have with no row expanded."""
        sequence, index = self.resolve_index(self.cursor_index)
        return self._expanded_row.row_index if self._expanded_row and sequence is not self.items else index

    @property
    def _is_cursor_in_expanded_row(self) -> bool:
        return self._expanded_row is not None and self._expanded_row.row_index == self.collapsed_cursor_index

    def set_result(self, result: HitsResult | None, *, keep_position: bool = False) -> None:
        """With `keep_position`, the cursor stays on its hit and an expanded row stays expanded."""
        was_expanded, top_index = keep_position and self._is_cursor_in_expanded_row, self.top_index
        previous_index = self.collapsed_cursor_index
        duplicate_index = self.cursor_index - previous_index
        self._result, self._expanded_row = result, None
        self.set_items(result and result.rows, result.cursor_index if result and keep_position else 0)
        if was_expanded:
            self.action_expand(True)
            self.top_index = top_index and top_index + self.cursor_index - previous_index
            self.set_cursor(self.cursor_index + duplicate_index)

    def set_placeholder(self, placeholder: str) -> None:
        self.placeholder = placeholder
        if not self.row_count:
            self.reload_rows()

    def reload_rows(self) -> None:
        super().reload_rows()
        height = self.get_content_height(self.app.size, self.app.size, self.outer_size.width)
        if height != self.outer_size.height and not self.is_maximized:
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        row_count = self.row_count or len(wrap_paragraph(self.placeholder, max(8, width - 4)))
        return max(1, min(row_count, compute_max_hit_row_count(viewport.height))) + 2

    def resolve_index(self, index: int) -> tuple[PagedSequence[HitRow] | None, int]:
        if self._expanded_row and index > self._expanded_row.row_index:
            row_index, duplicate_count, duplicates = self._expanded_row
            if index < row_index + duplicate_count:
                return duplicates, index - row_index
            return self.items, index - duplicate_count + 1
        return self.items, index

    def get_title(self) -> Row:
        return format_corrections("Hits", self._result.corrections if self._result else {})

    def get_subtitle(self) -> Row:
        if not self._result:
            return []
        request = self._result.request
        is_by_time = request.is_sorted_by_time or not self._result.results.has_words
        order = ("newest first" if is_by_time else "best first") if self.row_count else ""
        return join_segments([("exact only" if request.is_exact else "", "key"), (order, "muted")])

    def measure_columns(self, items: list[HitRow]) -> object:
        self._time_width = measure_time_column(item.hit.message.timestamp for item in items)
        return self._time_width

    def build_item_row(self, item: HitRow, index: int, width: int) -> Row:
        hit, reveal = item.hit, self.app.reveal
        is_duplicate = self.resolve_index(index)[0] is not self.items
        title = [("↳ " * is_duplicate, "muted"), (format_session_title(hit.session, reveal), "")]
        columns = [
            *fit_row(title, max(8, min(32, width // 4 - (self._time_width > 6) * 3))),
            (
                f"  {formatting.format_part_kind(hit):<{_PART_KIND_WIDTH}}",
                _PART_KIND_STYLES.get(hit.part_kind, "muted"),
            ),
            (f"{format_list_time(hit.message.timestamp):>{self._time_width}}  ", "muted"),
        ]
        badges = [
            (formatting.format_session_state(hit.session), "muted"),
            ("spread" if hit.match_kind == "spread" else "", "muted"),
            ("★" if item.is_starred else "", "star"),
        ]
        if hit.duplicate_count > 1 and not is_duplicate:
            is_expanded = self._expanded_row and self._expanded_row.row_index == index
            badges.append((f"{'▾' if is_expanded else '▸'} ×{hit.duplicate_count:,}", "key"))
        right = join_segments(badges, (" ", ""))
        if hit.match_kind == "related":
            right = [*right, (" " if right else "", ""), *format_missing_words(hit.missing_words, reveal)]
        snippet_width = max(8, width - measure_row(columns + right) - 2 - bool(right))
        return justify_row([*columns, *_build_snippet_row(item, snippet_width)], right, width)

    def action_expand(self, is_expanded: bool | None) -> None:
        """None toggles."""
        if is_expanded is None:
            is_expanded = not self._is_cursor_in_expanded_row
        previous_index = self.cursor_index
        self.cursor_index, self._expanded_row = self.collapsed_cursor_index, None
        self.top_index = max(0, self.top_index + self.cursor_index - previous_index)
        item = self.current_item
        if is_expanded and self._result and item and item.hit.duplicate_count > 1:
            duplicates = self._result.list_duplicates(item.hit)
            self._expanded_row = _ExpandedRow(self.cursor_index, item.hit.duplicate_count, duplicates)
        self.scroll_to_cursor()
        self.reload_rows()
        if self.cursor_index != previous_index:
            self.post_highlighted()

    def handle_row_click(self, index: int) -> None:
        item = self.get_item(index)
        is_group = item and item.hit.duplicate_count > 1 and self.resolve_index(index)[0] is self.items
        if is_group and index == self.cursor_index:
            self.action_expand(None)
        else:
            super().handle_row_click(index)


def _build_snippet_row(item: HitRow, width: int) -> Row:
    """Drop the start of the snippet if the first match would otherwise not fit in `width` cells."""
    text, spans = item.snippet, item.snippet_spans
    start = 0
    if spans and measure_width(text[: spans[0][1]]) >= width * 3 // 4:
        start = spans[0][0] - count_fitting_characters(text[: spans[0][0]][::-1], width // 5)
        start = min(start, len(text) - count_fitting_characters(text[::-1], width - 1))
    return [("…" * bool(start), ""), *apply_spans(text[start:], to_style_spans(spans), "", start)]
