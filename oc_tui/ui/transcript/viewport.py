"""The visible lines of a document, and the cursor.

The scroll position is a text position and the row that displays it, so no line outside the screen is counted.
"""

from collections.abc import Iterable
from itertools import islice

from oc_tui.ui.transcript.document import TranscriptDocument
from oc_tui.ui.transcript.layout import Line
from oc_tui.ui.transcript.models import HEADER_INDEX, HEADER_SUBROW, Block, TextPosition

_SCROLLED_KINDS = ("prose", "code", "thinking")
"""The kinds of block that are scrolled to their end before the cursor leaves them."""
_MAX_SKIPPED_BLOCK_COUNT = 8


class Viewport:
    """`anchor` is displayed in `anchor_row`, or centered if that is None.

    While `is_following` is set, the viewport displays the end of the document, also after it has grown.
    """

    def __init__(
        self,
        document: TranscriptDocument,
        height: int,
        position: TextPosition | None = None,
        row: int | None = None,
    ) -> None:
        self.document, self.height = document, height
        self.anchor = self._cursor = position or document.end_position
        self.anchor_row = row
        self.is_following = position is None
        self._cached_layout: tuple[object, list[Line]] = (None, [])

    def get_lines(self) -> list[Line]:
        state = (self.document, self.height, self.anchor, self.anchor_row, self.is_following)
        if state != self._cached_layout[0]:
            self._cached_layout = (state, self._layout_lines())
        return self._cached_layout[1]

    def _layout_lines(self) -> list[Line]:
        document, height = self.document, self.height
        anchor = document.end_position if self.is_following else self.anchor
        row = height // 2 if self.anchor_row is None else min(self.anchor_row, height - 1)
        following_lines = document.iter_lines_from(anchor)
        lines_below = list(islice(following_lines, height - row))
        preceding_lines = document.iter_lines_before(lines_below[0].position if lines_below else anchor)
        lines_above = list(islice(preceding_lines, height - len(lines_below)))
        return [
            *reversed(lines_above),
            *lines_below,
            *islice(following_lines, height - len(lines_above) - len(lines_below)),
        ]

    @property
    def cursor(self) -> TextPosition:
        return self._choose_cursor(self.get_lines(), -1) if self.is_following else self._cursor

    def get_cursor_line(self) -> Line | None:
        return self.document.find_line(self.cursor)

    def get_cursor_block(self) -> Block | None:
        line = self.get_cursor_line()
        return line.block if line else None

    def get_scroll_fraction(self) -> float | None:
        """Return the position of the top line in [0, 1], or None if the whole document is visible."""
        lines = self.get_lines()
        is_at_start = not lines or self._find_adjacent_line(-1) is None
        if not lines or self._find_adjacent_line(1) is None:
            return None if is_at_start else 1.0
        position, top_block = lines[0].position, lines[0].block
        blocks = self.document.get_blocks(position.message_index)
        earlier_blocks = [block for block in blocks if block.first_position < top_block.first_position]
        offset = sum(map(_get_weight, earlier_blocks)) + position.offset - top_block.start
        return (position.message_index + offset / sum(map(_get_weight, blocks))) / len(self.document.reader)

    def scroll_to_fraction(self, fraction: float) -> None:
        """The inverse of `get_scroll_fraction`. All messages have the same weight."""
        message_index, remainder = divmod(fraction * len(self.document.reader), 1)
        if message_index >= len(self.document.reader):
            self.is_following = True
            return
        position, blocks = TextPosition(int(message_index)), self.document.get_blocks(int(message_index))
        offset = int(remainder * sum(map(_get_weight, blocks)))
        for block in blocks:
            if 0 < offset < _get_weight(block):
                position = TextPosition(*block.key, block.start + offset)
            offset -= _get_weight(block)
        self.jump_to(position, 0)
        self._cursor = self._choose_cursor(self.get_lines(), 0)

    def anchor_cursor(self) -> None:
        """Anchor the cursor in its current row, so that it stays there when the layout changes."""
        if not self.is_following and (row := self._find_row(self._cursor)) is not None:
            self.anchor, self.anchor_row = self._cursor, row

    def set_height(self, height: int) -> None:
        # The height is 1 until the widget has been laid out.
        if self.anchor_row is not None and self.height not in (1, height):
            self.anchor_cursor()
            # Scale the row, but do not round it to 0: the row above the anchor stays visible.
            self.anchor_row = max(min(self.anchor_row, 1), self.anchor_row * height // self.height)
        self.height = height

    def shift_messages(self, distance: int) -> None:
        """Follow the messages after their indexes have increased by `distance`."""
        self.anchor = self.anchor._replace(message_index=self.anchor.message_index + distance)
        self._cursor = self._cursor._replace(message_index=self._cursor.message_index + distance)

    def jump_to(self, position: TextPosition, row: int | None = None) -> None:
        self.anchor = self._cursor = position
        self.anchor_row, self.is_following = row, False

    def jump_to_message(self, message_index: int) -> None:
        """Scroll the header of a message to the top, and move the cursor to its first block."""
        self.jump_to(TextPosition(message_index, HEADER_INDEX, 0, 0, HEADER_SUBROW), 0)
        blocks = islice(self.document.iter_blocks_from(self.anchor), _MAX_SKIPPED_BLOCK_COUNT)
        if block := next((block for block in blocks if block.is_selectable), None):
            self._cursor = TextPosition(*block.key, block.start, HEADER_SUBROW if block.header else 0)
            if self.height > 1:
                self.move_cursor(self._cursor)

    def move_cursor(self, position: TextPosition) -> None:
        """Move the cursor, and scroll as little as possible."""
        lines = self.get_lines()
        if (row := self._find_row(position)) is None:
            row = 0 if lines and position < lines[0].position else self.height - 1
        self.jump_to(position, row)

    def scroll_part_into_view(self) -> None:
        """Scroll the cursor's block and its outputs onto the screen, as far as the cursor stays visible."""
        part_key, row = self._cursor.key[:2], self._find_row(self._cursor)
        lines = islice(self.document.iter_lines_from(self._cursor), self.height)
        row_count = sum(line.block.key[:2] == part_key for line in lines)
        self.jump_to(self._cursor, min(row or 0, self.height - row_count))

    def scroll_rows(self, row_count: int) -> None:
        """Scroll, and move the cursor only if it would leave the screen."""
        lines = self.get_lines()
        if not lines:
            return
        cursor, block, is_down = self.cursor, self.get_cursor_block(), row_count > 0
        iter_lines = self.document.iter_lines_from if is_down else self.document.iter_lines_before
        top_line = [lines[0], *islice(iter_lines(lines[0].position), abs(row_count) + is_down)][-1]
        self.anchor, self.anchor_row, self.is_following = top_line.position, 0, False
        lines = self.get_lines()
        if self._find_row(cursor) is None:
            block_lines = [line for line in lines if block and is_same_block(line.block, block)]
            cursor = self._choose_cursor(block_lines or lines, 0 if is_down else -1)
        self._cursor = cursor
        self.is_following = is_down and self._find_adjacent_line(1) is None

    def step_block(self, direction: int) -> None:
        """Move to the adjacent block. Chat text is first scrolled to its end; tool output is skipped."""
        block = self.get_cursor_block()
        if block is None:
            return
        scroll_step = direction * max(1, self.height // 3)
        adjacent_line = self._find_adjacent_line(direction)
        if adjacent_line and is_same_block(adjacent_line.block, block) and block.kind in _SCROLLED_KINDS:
            self.scroll_rows(scroll_step)
            return
        if direction > 0:
            other_blocks: Iterable[Block] = islice(
                self.document.iter_blocks_from(block.first_position), 1, None
            )
        else:
            other_blocks = self.document.iter_blocks_before(block.first_position)
        if target := next((other for other in other_blocks if other.is_selectable), None):
            self._show_block(target, direction)
        elif adjacent_line or direction > 0:
            self.scroll_rows(scroll_step)

    def _show_block(self, block: Block, direction: int) -> None:
        lines = islice(self.document.iter_lines_from(block.first_position), self.height)
        block_lines = [line for line in lines if is_same_block(line.block, block) and not line.is_gap]
        position = block_lines[0].position if block_lines else block.first_position
        row = self._find_row(position)
        if direction > 0:
            max_row = max(min(2, self.height - 1), self.height - len(block_lines))
            self.jump_to(position, max_row if row is None else min(row, max_row))
        elif row is None and len(block_lines) >= self.height - 1 and block.kind in _SCROLLED_KINDS:
            self.move_cursor(TextPosition(*block.key, block.end))
        else:
            self.jump_to(position, max(1, row or 0))

    def _find_adjacent_line(self, direction: int) -> Line | None:
        """Return the line below the screen if `direction` is positive, and otherwise the line above it."""
        lines = self.get_lines()
        if direction > 0:
            return next(islice(self.document.iter_lines_from(lines[-1].position), 1, None), None)
        return next(self.document.iter_lines_before(lines[0].position), None)

    def _find_row(self, position: TextPosition) -> int | None:
        target = self.document.find_line(position)
        rows = (
            row for row, line in enumerate(self.get_lines()) if target and line.position == target.position
        )
        return next(rows, None)

    def _choose_cursor(self, lines: Iterable[Line], index: int) -> TextPosition:
        """Return the position of the first (`index` 0) or last (-1) of `lines` that can have the cursor."""
        lines = list(lines)
        candidates = [line for line in lines if line.block.is_selectable and not line.is_gap] or lines
        return candidates[index].position if candidates else self.document.end_position


def is_same_block(first: Block, second: Block) -> bool:
    """Compare by position, since a block is rebuilt after it was dropped from the cache."""
    return first.key == second.key and first.start == second.start


def _get_weight(block: Block) -> int:
    return block.end - block.start + 1 if block.shows_text else 1
