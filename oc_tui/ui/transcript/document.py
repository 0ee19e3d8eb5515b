"""A transcript as lines that can be iterated in both directions from any position."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from oc_tui.ui.transcript.blocks import BlockBuilder
from oc_tui.ui.transcript.fragments import find_cell_at_offset
from oc_tui.ui.transcript.layout import LayoutChunk, Line, RenderOptions, count_chunks, find_chunk_index
from oc_tui.ui.transcript.models import Block, TextPosition

_MAX_CACHED_MESSAGE_COUNT = 600
_MAX_CACHED_CHARACTER_COUNT = 4_000_000
_MAX_CACHED_CHUNK_COUNT = 160

_get_first_position, _get_position = attrgetter("first_position"), attrgetter("position")


class TranscriptDocument:
    """Builds blocks and lines on demand. Other options require another document."""

    def __init__(self, builder: BlockBuilder, render_options: RenderOptions) -> None:
        self.builder, self.reader = builder, builder.reader
        self.end_position = TextPosition(len(self.reader))
        self._blocks: dict[int, list[Block]] = {}
        self._character_count = 0
        self._get_chunk_lines = lru_cache(_MAX_CACHED_CHUNK_COUNT)(
            lambda block, index: LayoutChunk(block, index, render_options).build_lines()
        )

    def get_blocks(self, message_index: int) -> list[Block]:
        if message_index not in self._blocks:
            blocks = self._blocks[message_index] = self.builder.build_blocks(message_index)
            self._character_count += sum(block.end - block.start for block in blocks)
        return self._blocks[message_index]

    def trim_cache(self, first_index: int, last_index: int) -> None:
        """If the cache is full, drop the messages outside `first_index` to `last_index`."""
        if (
            len(self._blocks) > _MAX_CACHED_MESSAGE_COUNT
            or self._character_count > _MAX_CACHED_CHARACTER_COUNT
        ):
            retained_entries = {
                index: blocks for index, blocks in self._blocks.items() if first_index <= index <= last_index
            }
            if len(retained_entries) < len(self._blocks):
                self._blocks, self._character_count = retained_entries, 0
                self._get_chunk_lines.cache_clear()

    def iter_blocks_from(self, position: TextPosition) -> Iterator[Block]:
        """Start at the block that contains `position`, or at an adjacent one if that block is hidden."""
        for message_index in range(max(0, position.message_index), len(self.reader)):
            blocks = self.get_blocks(message_index)
            yield from blocks[max(0, bisect_right(blocks, position, key=_get_first_position) - 1) :]

    def iter_blocks_before(self, position: TextPosition) -> Iterator[Block]:
        """Yield the blocks that start before `position`, nearest first."""
        for message_index in range(min(position.message_index, len(self.reader) - 1), -1, -1):
            blocks = self.get_blocks(message_index)
            yield from reversed(blocks[: bisect_left(blocks, position, key=_get_first_position)])

    def iter_lines_from(self, position: TextPosition) -> Iterator[Line]:
        """Start at the line that contains `position`."""
        for block in self.iter_blocks_from(position):
            for index in range(_find_nearest_chunk(block, position), count_chunks(block)):
                lines = self._get_chunk_lines(block, index)
                yield from lines[_find_line_index(lines, position) :]

    def iter_lines_before(self, position: TextPosition) -> Iterator[Line]:
        """Yield the lines that start before `position`, nearest first."""
        for block in self.iter_blocks_before(position):
            for index in range(_find_nearest_chunk(block, position), -1, -1):
                lines = self._get_chunk_lines(block, index)
                yield from reversed(lines[: bisect_left(lines, position, key=_get_position)])

    def find_line(self, position: TextPosition) -> Line | None:
        return next(self.iter_lines_from(position), None) or next(self.iter_lines_before(position), None)


def _find_nearest_chunk(block: Block, position: TextPosition) -> int:
    if block.key == position.key:
        return find_chunk_index(block, position.offset)
    return 0 if block.key > position.key else count_chunks(block) - 1


def _find_line_index(lines: list[Line], position: TextPosition) -> int:
    index = max(0, bisect_right(lines, position, key=_get_position) - 1)
    # All subrows of a table row start at the same offset, so their fragments decide.
    while (
        lines[index].position.subrow > 0
        and lines[index].position < position
        and lines[index].position.key == position.key
        and position.subrow == 0
        and find_cell_at_offset(lines[index].fragments, position.offset) is None
    ):
        index -= 1
    return index
