"""The list widget of the activity, files and jobs screens."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.widgets.virtual_list import PagedList

ItemT = TypeVar("ItemT")


class ReportList(PagedList[ItemT]):
    """Draws each item with `build_row(item, width)`."""

    def __init__(self, build_row: Callable[[ItemT, int], Row], *, id: str) -> None:
        super().__init__(id=id)
        self._build_row = build_row
        self.title_row: Row = []
        self.subtitle_row: Row = []

    def get_title(self) -> Row:
        return self.title_row

    def get_subtitle(self) -> Row:
        return self.subtitle_row

    def build_item_row(self, item: ItemT, index: int, width: int) -> Row:
        return self._build_row(item, width)


def load_sequence(
    fetch_items: Callable[[int, int], list[ItemT]], length: int, page_size: int, index: int = 0
) -> PagedSequence[ItemT]:
    """Return a sequence of known `length` in which the items within `page_size` of `index` are loaded."""
    sequence = PagedSequence(fetch_items, page_size)
    sequence.length, sequence.is_length_exact = length, True
    nearby_indexes = range(max(0, index - page_size), min(length, index + page_size))
    for page_index in {nearby_index // sequence.page_size for nearby_index in nearby_indexes}:
        sequence.load_page(page_index * sequence.page_size)
    return sequence


def wrap_items(items: Sequence[ItemT]) -> PagedSequence[ItemT]:
    return load_sequence(lambda offset, limit: list(items[offset : offset + limit]), len(items), len(items))
