"""Lists with a cursor that build only their visible rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.message import Message

from oc_tui.models import CancellationCheck
from oc_tui.ui.paging import Page, PagedSequence
from oc_tui.ui.transcript.rows import Row, add_style, fit_row
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.pane import Pane
from oc_tui.ui.workers import list_active_workers, run_in_thread

ItemT = TypeVar("ItemT")

_PAGE_GROUP = "page"


class VirtualList(Pane):
    """Subclasses implement `row_count` and `build_row`, and call `reload_rows` when those change."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move_cursor(1)", show=False, tooltip="Next row", id="next_row"),
        Binding("up,k", "move_cursor(-1)", show=False, tooltip="Previous row", id="previous_row"),
        Binding("pagedown", "move_page(1)", show=False, tooltip="One page down", id="next_page"),
        Binding("pageup", "move_page(-1)", show=False, tooltip="One page up", id="previous_page"),
        Binding("g,home", "move_to_first", show=False, tooltip="First row", id="first_row"),
        Binding("G,end", "move_to_last", show=False, tooltip="Last row", id="last_row"),
    ]
    HEADER_ROW_COUNT: ClassVar[int] = 0

    @dataclass
    class ListMessage(Message):
        virtual_list: "VirtualList"

        @property
        def control(self) -> "VirtualList":
            return self.virtual_list

    class Highlighted(ListMessage):
        """The user moved the cursor, and the item under it is loaded."""

    class Selected(ListMessage):
        """The user double-clicked the row under the cursor."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.cursor_index = self.top_index = 0
        self.placeholder = ""
        """Shown when there are no rows."""
        self._row_cache: dict[int, Row] = {}

    @property
    def row_count(self) -> int:
        raise NotImplementedError

    @property
    def visible_row_count(self) -> int:
        return max(1, self.content_height - self.HEADER_ROW_COUNT)

    @property
    def visible_indexes(self) -> range:
        return range(self.top_index, min(self.row_count, self.top_index + self.visible_row_count))

    def build_row(self, index: int, width: int) -> Row:
        raise NotImplementedError

    def build_header_rows(self) -> list[Row]:
        """Return `HEADER_ROW_COUNT` rows that do not scroll."""
        return []

    def is_selectable(self, index: int) -> bool:
        return True

    def is_under_cursor(self, index: int) -> bool:
        return index == self.cursor_index

    def shows_cursor(self) -> bool:
        """Return whether the cursor is drawn in reverse video, and not only in bold."""
        return self.has_focus

    def reload_rows(self) -> None:
        self._row_cache.clear()
        self.update_rows()

    def handle_resize(self) -> None:
        self._row_cache.clear()
        self.scroll_to_cursor()

    def build_rows(self) -> list[Row]:
        rows, width = self.build_header_rows(), self.content_width - 1
        if not self.row_count:
            return rows + [[(" ", ""), *row] for row in wrap_paragraph(self.placeholder, width - 1, "muted")]
        if len(self._row_cache) > 4 * self.content_height:
            self._row_cache.clear()
        for index in self.visible_indexes:
            if index not in self._row_cache:
                self._row_cache[index] = self.build_row(index, width)
            row = self._row_cache[index]
            if not self.is_under_cursor(index):
                rows.append([(" ", ""), *row])
            elif self.shows_cursor():
                segments = (
                    (text, "hit" if "hit" in style else "cursor") for text, style in fit_row(row, width)
                )
                rows.append([("▌", "accent"), *segments])
            else:
                rows.append([("▌", "accent"), *add_style(row, "strong")])
        return rows

    def get_scroll_fraction(self) -> float | None:
        hidden_count = self.row_count - self.visible_row_count
        return min(1, self.top_index / hidden_count) if hidden_count > 0 else None

    def scroll_to_fraction(self, fraction: float) -> None:
        self.scroll_to_index(round(fraction * (self.row_count - self.visible_row_count)))

    def scroll_rows(self, row_count: int) -> None:
        self.scroll_to_index(self.top_index + row_count)

    def scroll_to_index(self, top_index: int) -> None:
        self.top_index = max(0, min(top_index, self.row_count - self.visible_row_count))
        self.update_rows()

    def scroll_to_cursor(self) -> None:
        if not self.outer_size:
            return
        margin = 1 if self.visible_row_count > 4 else 0
        max_top_index = min(self.top_index, self.cursor_index - margin)
        self.scroll_to_index(max(max_top_index, self.cursor_index + margin - self.visible_row_count + 1))

    def set_cursor(self, index: int, direction: int = 1) -> None:
        """Put the cursor on the selectable row nearest to `index`, trying `direction` first."""
        row_count = self.row_count
        index = max(0, min(index, row_count - 1))
        candidates = (range(index, row_count), range(min(index, row_count - 1), -1, -1))[::direction]
        self.cursor_index = next((row for rows in candidates for row in rows if self.is_selectable(row)), 0)
        self.scroll_to_cursor()

    def move_cursor(self, index: int, direction: int = 1) -> None:
        """Like `set_cursor`, and post `Highlighted` if the cursor moved."""
        previous_index = self.cursor_index
        self.set_cursor(index, direction)
        if self.cursor_index != previous_index:
            self.post_highlighted()

    def post_highlighted(self) -> None:
        self.post_message(self.Highlighted(self))

    def action_move_cursor(self, row_count: int) -> None:
        self.move_cursor(self.cursor_index + row_count, 1 if row_count > 0 else -1)

    def action_move_page(self, direction: int) -> None:
        self.action_move_cursor(direction * self.visible_row_count)

    def action_move_to_first(self) -> None:
        self.move_cursor(0)

    def action_move_to_last(self) -> None:
        self.move_cursor(self.row_count - 1, -1)

    def handle_row_click(self, index: int) -> None:
        top_index = self.top_index
        self.move_cursor(index, -1)
        self.scroll_to_index(top_index)  # The row stays under the pointer for a second click.

    def handle_mouse_down(self, x: int, y: int) -> None:
        if (index := self.top_index + y - self.HEADER_ROW_COUNT) in self.visible_indexes:
            self.handle_row_click(index)

    def handle_double_click(self, x: int, y: int) -> None:
        index = self.top_index + y - self.HEADER_ROW_COUNT
        if index in self.visible_indexes and self.is_under_cursor(index):
            self.post_message(self.Selected(self))


class PagedList(VirtualList, Generic[ItemT]):
    """A list over a `PagedSequence`, whose pages a worker fetches as they become visible."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.items: PagedSequence[ItemT] | None = None
        self.estimated_length = 0
        """Scales the scrollbar until the length of `items` is known."""
        self._is_highlight_pending = False
        self._column_widths: object = None

    @property
    def row_count(self) -> int:
        return self.items.length if self.items else 0

    @property
    def current_item(self) -> ItemT | None:
        return self.get_item(self.cursor_index)

    def build_item_row(self, item: ItemT, index: int, width: int) -> Row:
        raise NotImplementedError

    def measure_columns(self, items: list[ItemT]) -> object:
        """Store and return the column widths for the visible `items`. A change rebuilds all rows."""
        return None

    def resolve_index(self, index: int) -> tuple[PagedSequence[ItemT] | None, int]:
        """Return the sequence that holds row `index`, and the index within it."""
        return self.items, index

    def get_item(self, index: int) -> ItemT | None:
        """Return None if the item is not loaded."""
        sequence, index = self.resolve_index(index)
        return sequence.get_item(index) if sequence else None

    def set_items(self, items: PagedSequence[ItemT] | None, cursor_index: int = 0) -> None:
        """Replace the items. A nonzero `cursor_index` stays in the screen row of the previous cursor."""
        self.workers.cancel_group(self, _PAGE_GROUP)
        self.top_index = self.top_index + cursor_index - self.cursor_index if cursor_index else 0
        self.items, self._is_highlight_pending = items, False
        self.set_cursor(cursor_index)
        self.reload_rows()

    def build_rows(self) -> list[Row]:
        items = [self.get_item(index) for index in self.visible_indexes]
        loaded_items = [item for item in items if item is not None]
        if (column_widths := self.measure_columns(loaded_items)) != self._column_widths:
            self._column_widths = column_widths
            self._row_cache.clear()
        if len(loaded_items) < len(items) and not list_active_workers(self, _PAGE_GROUP):
            self._request_item(self.top_index + items.index(None))
        return super().build_rows()

    def build_row(self, index: int, width: int) -> Row:
        item = self.get_item(index)
        return [("…", "muted")] if item is None else self.build_item_row(item, index, width)

    def post_highlighted(self) -> None:
        self._is_highlight_pending = self.current_item is None and self.row_count > 0
        if self._is_highlight_pending:
            self._request_item(self.cursor_index)
        elif self.row_count:
            super().post_highlighted()

    def get_scroll_fraction(self) -> float | None:
        hidden_count = self._estimate_row_count() - self.visible_row_count
        return min(1, self.top_index / hidden_count) if hidden_count > 0 else None

    def scroll_to_fraction(self, fraction: float) -> None:
        top_index = round(fraction * (self._estimate_row_count() - self.visible_row_count))
        self._ensure_row(top_index + self.visible_row_count - 1, partial(self.scroll_to_index, top_index))

    def action_move_page(self, direction: int) -> None:
        index = self.cursor_index + direction * self.visible_row_count
        self._ensure_row(index, partial(self.move_cursor, index, direction))

    def action_move_to_last(self) -> None:
        if self.items and not self.items.is_length_exact:
            fetch_page = partial(self.items.fetch_last_page, self.estimated_length)
            self._request_page(self.items, fetch_page, self.action_move_to_last)
        else:
            super().action_move_to_last()

    def _estimate_row_count(self) -> int:
        is_exact = not self.items or self.items.is_length_exact
        return self.row_count if is_exact else max(self.row_count, self.estimated_length)

    def _ensure_row(self, index: int, on_ready: Callable[[], None]) -> None:
        """Call `on_ready` once `row_count` covers `index` or is exact."""
        if self.items and not self.items.is_length_exact and index >= self.row_count:
            self._request_item(index, on_ready)
        else:
            on_ready()

    def _request_item(self, index: int, on_loaded: Callable[[], None] | None = None) -> None:
        sequence, index = self.resolve_index(index)
        if sequence:
            self._request_page(sequence, partial(sequence.fetch_page, index), on_loaded)

    def _request_page(
        self,
        sequence: PagedSequence[Any],
        fetch_page: Callable[[CancellationCheck], Page[Any]],
        on_loaded: Callable[[], None] | None,
    ) -> None:
        def store_page(page: Page[Any]) -> None:
            sequence.store_page(page)
            self.scroll_rows(0)
            self.reload_rows()
            if on_loaded:
                on_loaded()
            elif self._is_highlight_pending:
                self.set_cursor(self.cursor_index)
                self.post_highlighted()

        run_in_thread(self, fetch_page, store_page, group=_PAGE_GROUP, blocks_keys=True)
