"""A sequence of unknown length that is fetched one page at a time."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

ItemT = TypeVar("ItemT")

_MAX_CACHED_PAGE_COUNT = 64


class Page(NamedTuple, Generic[ItemT]):
    page_index: int
    items: list[ItemT]
    is_last: bool


class PagedSequence(Generic[ItemT]):
    """Caches the pages of `fetch_items(offset, limit)`.

    `length` is the number of items known to exist, plus one until `is_length_exact`. The `fetch_` methods
    block and change nothing, so a worker may call them while the UI thread reads the sequence.
    """

    def __init__(self, fetch_items: Callable[[int, int], list[ItemT]], page_size: int) -> None:
        self._fetch_items = fetch_items
        self.page_size = max(1, page_size)
        self._pages: dict[int, list[ItemT]] = {}
        self.length = 1
        self.is_length_exact = False

    def get_item(self, index: int) -> ItemT | None:
        """Return None if `index` is out of range or its page is not loaded."""
        page_index, offset = divmod(index, self.page_size)
        items = self._pages.get(page_index, [])
        return items[offset] if offset < len(items) else None

    def load_page(self, index: int = 0) -> None:
        """Fetch and store the page of `index`. For a worker that has not yet shared the sequence."""
        self.store_page(self.fetch_page(index))

    def find_nearby_item(
        self, predicate: Callable[[ItemT], bool], previous_index: int, max_distance: int = 0
    ) -> int:
        """Return the index of the matching item near `previous_index`, else the nearest valid index.

        Later items are searched for two pages, or for `max_distance` if that is more.
        """
        end_index = previous_index + max(max_distance, 2 * self.page_size)
        indexes = range(max(0, previous_index - self.page_size), end_index)
        for index in sorted(indexes, key=lambda index: abs(index - previous_index)):
            if self.get_item(index) is None and not (self.is_length_exact and index >= self.length):
                self.load_page(index)
            if (item := self.get_item(index)) is not None and predicate(item):
                return index
        return max(0, min(previous_index, self.length - 1))

    def fetch_page(self, index: int, is_cancelled: Callable[[], bool] = bool) -> Page[ItemT]:
        """Return the page of `index`, or the last page if `index` is past the end."""
        page_index = index // self.page_size
        items = self._fetch_items(page_index * self.page_size, self.page_size)
        if items or not page_index:
            return Page(page_index, items, len(items) < self.page_size)
        low, high = 0, page_index - 1
        middle = high
        while low < high and not is_cancelled():
            low, high = (middle, high) if self._fetch_items(middle * self.page_size, 1) else (low, middle - 1)
            middle = (low + high + 1) // 2
        return Page(low, self._fetch_items(low * self.page_size, self.page_size), True)

    def fetch_last_page(self, estimated_length: int, is_cancelled: Callable[[], bool]) -> Page[ItemT]:
        index = max(estimated_length, self.length)
        while not ((page := self.fetch_page(index, is_cancelled)).is_last or is_cancelled()):
            index *= 2
        return page

    def store_page(self, page: Page[ItemT]) -> None:
        self._pages[page.page_index] = page.items
        if len(self._pages) > _MAX_CACHED_PAGE_COUNT:
            del self._pages[max(self._pages, key=lambda page_index: abs(page_index - page.page_index))]
        end_index = page.page_index * self.page_size + len(page.items)
        if page.is_last:
            self.length, self.is_length_exact = end_index, True
        elif not self.is_length_exact:
            self.length = max(self.length, end_index + 1)
