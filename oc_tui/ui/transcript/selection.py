"""A selected range of a transcript, and the source text that a copy gives."""

import re
from itertools import islice
from typing import NamedTuple

from oc_tui.formatting import format_plural
from oc_tui.models import Message, Span
from oc_tui.text.code_blocks import count_output_lines, extract_code
from oc_tui.ui.transcript.blocks import BlockBuilder
from oc_tui.ui.transcript.document import TranscriptDocument
from oc_tui.ui.transcript.fragments import find_offset_at_cell
from oc_tui.ui.transcript.layout import Line
from oc_tui.ui.transcript.models import Block, TextPosition

_MAX_WORD_LENGTH = 2000
_WORD_PATTERN = re.compile(r"""[^\s"'`<>()\[\]{},|*]+""")
_OUTER_FENCE_PATTERN = re.compile(r"\A[ >]*(?:```|~~~).*\n|\n[ >]*(?:```|~~~).*\Z")


class CopyContent(NamedTuple):
    """Unmasked text for the clipboard. `is_sanitized` is set if control characters were removed from it.

    `warning` is a sentence for the notice that follows the copy.
    """

    text: str
    is_sanitized: bool = False
    is_command: bool = False
    warning: str = ""


class Selection(NamedTuple):
    """The text from `start` up to, but excluding, the character at `end`."""

    start: TextPosition
    end: TextPosition

    def get_block_span(self, block: Block) -> Span | None:
        """Return the selected offsets of `block`, or None if it is outside the selection."""
        if not self.start.key <= block.key <= self.end.key:
            return None
        if not block.shows_text:
            return block.start, block.end
        start = max(block.start, self.start.offset) if block.key == self.start.key else block.start
        end = min(block.end, self.end.offset) if block.key == self.end.key else block.end
        return (start, end) if start <= end else None

    def merge(self, other: "Selection") -> "Selection":
        return Selection(min(self.start, other.start), max(self.end, other.end))


def select_source_line(line: Line) -> Selection:
    """Select the whole source line that `line` displays a part of."""
    block = line.block
    if not line.is_text or not block.shows_text:
        return Selection(line.position, line.position)
    text, offset = block.content.text, line.position.offset
    start, end = text.rfind("\n", block.start, offset) + 1, text.find("\n", offset, block.end)
    return Selection(
        TextPosition(*block.key, max(block.start, start)),
        TextPosition(*block.key, block.end if end < 0 else end),
    )


def find_adjacent_source_line(document: TranscriptDocument, line: Line, direction: int) -> Line | None:
    """Return a line of the next source line, or collapsed block, in `direction`."""
    start, end = select_source_line(line)
    lines = (
        islice(document.iter_lines_from(end), 1, None) if direction > 0 else document.iter_lines_before(start)
    )
    for other in lines:
        has_text = other.is_text if other.block.shows_text else other.block.is_copied_whole
        if has_text and other.block.kind != "usage" and not start <= other.position <= end:
            return other
    return None


def select_character(line: Line, x: int) -> Selection:
    """Select the character in cell `x` of `line`. The selection is empty if the cell has none."""
    if not line.is_text:
        return Selection(line.position, line.position)
    offset = find_offset_at_cell(line.fragments, x)
    start, end = (line.end, line.end) if offset is None else (offset, offset + 1)
    return Selection(TextPosition(*line.block.key, start), TextPosition(*line.block.key, end))


def select_word(line: Line, x: int) -> Selection | None:
    block, offset = line.block, find_offset_at_cell(line.fragments, x)
    if offset is None:
        return None
    start, end = max(block.start, offset - _MAX_WORD_LENGTH), min(block.end, offset + _MAX_WORD_LENGTH)
    for word in _WORD_PATTERN.finditer(block.content.text, start, end):
        if word.start() <= offset < word.end():
            return Selection(TextPosition(*block.key, word.start()), TextPosition(*block.key, word.end()))
    return None


def copy_selection(builder: BlockBuilder, selection: Selection) -> CopyContent:
    """Return the selected source text, without wrapping or labels. It can read many messages."""
    block_ranges: list[tuple[Block, int, int]] = []
    last_index = min(selection.end.message_index, len(builder.reader) - 1)
    for message_index in range(selection.start.message_index, last_index + 1):
        for block in builder.build_blocks(message_index):
            span = selection.get_block_span(block)
            if not span or block.kind == "usage" or not (block.shows_text or block.is_copied_whole):
                continue
            start, end = span
            if block.code and selection.start < block.first_position:  # Fences have no line of their own.
                start, end = block.code.fence_start, block.code.fence_end if end == block.end else end
            if block_ranges and block_ranges[-1][0].key == block.key:
                start = block_ranges.pop()[1]
            block_ranges.append((block, start, end))
    texts = []
    for index, (block, start, end) in enumerate(block_ranges):
        if index:
            texts.append("\n" if block_ranges[index - 1][0].key[0] == block.key[0] else "\n\n")
        texts.append(block.content.text[start:end] if block.shows_text or not block.part else block.part.text)
    return CopyContent(
        "".join(texts),
        any(block.content.is_sanitized for block, _, _ in block_ranges),
        any(map(_is_command, (block for block, _, _ in block_ranges))),
    )


def copy_block(block: Block) -> CopyContent:
    content = block.content
    text = content.text if content.copy_text is None else content.copy_text
    warning = ""
    if block.code:
        text = extract_code(text, block.code)
        if omitted_count := count_output_lines(block.code):
            warning = f"{format_plural(omitted_count, 'line')} of sample output omitted; Y copies all."
    elif (block.start, block.end) != (0, len(content.text)):
        text = _OUTER_FENCE_PATTERN.sub("", text[block.start : block.end]).strip("\n")
    return CopyContent(text, content.is_sanitized, _is_command(block), warning)


def copy_message(message: Message, *, includes_thinking: bool, is_stored: bool) -> CopyContent:
    excluded_kinds = {"image", "attachment"}
    if not is_stored:
        excluded_kinds |= {"metadata"} if includes_thinking else {"metadata", "thinking"}
    parts = [part for part in message.parts if part.kind not in excluded_kinds]
    texts = [part.text for part in parts]
    if is_stored and message.raw_text:
        texts = [message.raw_text, *(part.text for part in parts if part.call_id)]
    is_command = any(part.kind == "command" for part in parts)
    return CopyContent("\n\n".join(texts), any(part.is_sanitized for part in parts), is_command)


def _is_command(block: Block) -> bool:
    return block.kind == "command" or bool(block.code and block.code.shell)
