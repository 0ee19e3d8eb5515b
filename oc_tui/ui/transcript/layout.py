"""Lays out a block one chunk at a time, so that a 10 MB output costs no more than a short one."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from oc_tui.masking import mask_secrets
from oc_tui.ui.transcript.deferred import DeferredValues
from oc_tui.ui.transcript.fragments import layout_plain_line, measure_fragments
from oc_tui.ui.transcript.headers import layout_header
from oc_tui.ui.transcript.markdown import layout_markdown_line, parse_structure
from oc_tui.ui.transcript.models import (
    GAP_SUBROW,
    HEADER_SUBROW,
    Block,
    Fragment,
    HighlightFunction,
    TextPosition,
    TextRow,
)
from oc_tui.ui.transcript.rows import Row, StyleSpan, apply_spans
from oc_tui.ui.transcript.syntax import highlight_syntax, is_lexer_loaded
from oc_tui.ui.transcript.tables import layout_table

CHUNK_LENGTH = 1024
"""The approximate number of characters that are wrapped and styled together."""
MARKDOWN_CHUNK_LENGTH = 2048
"""A line longer than a chunk can be split, and a paragraph is one line."""

_MATCH_CONTEXT_LENGTH = 100
"""A search match can extend this far into an adjacent chunk."""
_MAX_IMMEDIATE_LEXING_LENGTH = 400
_MAX_WHOLE_LEXING_LENGTH = 60_000
"""Longer code is lexed by chunk, so a string or comment that spans two chunks can get the wrong color."""
_MIN_TABLE_WIDTH = 16

_BASE_STYLES = {
    "thinking": "muted italic",
    "error": "bad",
    "note": "muted",
    "metadata": "muted",
    "usage": "muted",
}


class RenderOptions(NamedTuple):
    """Everything except the block that determines its rows."""

    width: int
    deferred_values: DeferredValues
    reveal: bool = False
    highlighter: HighlightFunction | None = None
    renders_markdown: bool = True


class Line(NamedTuple):
    """One screen row. Unless it is a gap or a header, it displays `position.offset` to `end`."""

    position: TextPosition
    end: int
    fragments: list[Fragment]
    chunk: "LayoutChunk"

    @property
    def block(self) -> Block:
        return self.chunk.block

    @property
    def is_text(self) -> bool:
        return self.position.subrow >= 0

    @property
    def is_gap(self) -> bool:
        return self.position.subrow == GAP_SUBROW

    def render_row(self, overlay_spans: Sequence[StyleSpan] = ()) -> Row:
        """Return the styled row, with `overlay_spans` (in offsets of the block's text) on top."""
        return self.chunk.render_row(self, overlay_spans)


def _get_chunk_length(block: Block) -> int:
    return MARKDOWN_CHUNK_LENGTH if block.content.syntax == "markdown" else CHUNK_LENGTH


def count_chunks(block: Block) -> int:
    return max(1, (block.end - block.start) // _get_chunk_length(block)) if block.shows_text else 1


def find_chunk_index(block: Block, offset: int) -> int:
    index = max(0, min((offset - block.start) // _get_chunk_length(block), count_chunks(block) - 1))
    return index - 1 if index and offset < _find_chunk_start(block, index) else index


def _find_chunk_start(block: Block, index: int) -> int:
    """Return the offset after a nearby newline, or else space, without reading the earlier chunks."""
    chunk_length = _get_chunk_length(block)
    offset = block.start + index * chunk_length
    for separator in "\n " if index else "":
        if (separator_offset := block.content.text.find(separator, offset, offset + chunk_length - 1)) >= 0:
            return separator_offset + 1
    return offset


def iter_block_lines(block: Block, options: RenderOptions) -> Iterator[Line]:
    for index in range(count_chunks(block)):
        yield from LayoutChunk(block, index, options).build_lines()


class LayoutChunk:
    def __init__(self, block: Block, index: int, options: RenderOptions) -> None:
        self.block, self._index, self._options = block, index, options
        self._rendered_rows: dict[TextPosition, Row] = {}
        self._base_style = _BASE_STYLES.get(block.kind, "muted" if block.is_faded else "")
        self._start, self._end, self._text = block.start, block.end, ""
        if block.shows_text:
            self._start = _find_chunk_start(block, index)
            is_last = index + 1 == count_chunks(block)
            if not is_last:
                self._end = _find_chunk_start(block, index + 1)
            if not is_last or (block.kind not in ("prose", "code")):
                self._end -= block.content.text.endswith("\n", self._start, self._end)
            self._text = self._get_displayed_text(self._start, self._end)

    def build_lines(self) -> list[Line]:
        """The chunk does not keep them: the reference cycle would keep a large message in memory."""
        block, options, rows = self.block, self._options, []
        if self._index == 0:
            if block.has_gap:
                rows.append(TextRow(block.start, block.start, [], GAP_SUBROW))
            header_rows = layout_header(block, options.width, options.reveal, options.highlighter)
            rows += (
                TextRow(block.start, block.start, [Fragment(*segment) for segment in row], subrow)
                for subrow, row in enumerate(header_rows, HEADER_SUBROW)
            )
        if block.shows_text:
            rows += self._layout_text()
        return [
            Line(TextPosition(*block.key, offset, subrow), end, fragments, self)
            for offset, end, fragments, subrow in rows or [TextRow(block.start, block.start, [])]
        ]

    def render_row(self, line: Line, overlay_spans: Sequence[StyleSpan]) -> Row:
        if not overlay_spans and line.position in self._rendered_rows:
            return self._rendered_rows[line.position]
        start, end = line.position.offset, line.end
        spans = [span for span in self._spans if span[0] < end and span[1] > start] if start < end else []
        spans += overlay_spans
        row: Row = []
        for text, style, offset in line.fragments:
            if offset is None:
                row.append((text, style))
            else:
                row += apply_spans(text, spans, f"{self._base_style} {style}", offset)
        if not overlay_spans:
            self._rendered_rows[line.position] = row
        return row

    def _layout_text(self) -> Iterator[TextRow]:
        content, offset = self.block.content, self._start
        margin, hidden_prefix = self._get_margin()
        line_number = content.first_line_number
        number_width = 0
        if line_number is not None:
            number_width = len(str(line_number + content.text.count("\n", 0, len(content.text) - 1)))
            line_number += content.text.count("\n", 0, offset)
        labels = content.line_labels or {}
        label_width = measure_fragments([Fragment(*segment) for segment in labels.get(0, [])])
        blank_label = Fragment(" " * (number_width + 1 if number_width else label_width))
        width = max(2, self._options.width - measure_fragments([margin, blank_label]))
        prefix = [fragment for fragment in (margin, blank_label) if fragment.text]
        continuation_prefix = prefix
        if self.block.kind in ("code", "command"):  # A line break would change the meaning of the code.
            continuation_prefix = [Fragment(f"{margin.text[:-2]}↳ " if margin.text else "", "muted")]
        for text in self._text.split("\n"):
            row_prefix = prefix
            if offset in labels:
                row_prefix = [margin, *(Fragment(*segment) for segment in labels[offset])]
            elif line_number is not None:
                if offset == 0 or content.text[offset - 1] == "\n":
                    row_prefix = [margin, Fragment(f"{line_number:>{number_width}} ", "muted")]
                line_number += 1
            if content.syntax == "markdown":
                rows = self._layout_markdown_line(text, offset, width)
            else:
                skipped_length = hidden_prefix and min(hidden_prefix, len(text) - len(text.lstrip(" >")))
                rows = layout_plain_line(text[skipped_length:], offset + skipped_length, width)
            for index, (start, end, fragments, subrow) in enumerate(rows):
                yield TextRow(start if index else offset, end, row_prefix + fragments, subrow)
                row_prefix = continuation_prefix
            offset += len(text) + 1

    def _get_margin(self) -> tuple[Fragment, int]:
        """Return the left margin, and the length of the list or quote indent that it replaces."""
        block, content = self.block, self.block.content
        if block.code and block.header:
            fence_line = content.text[block.code.fence_start : block.start]
            prefix = re.split("```|~~~", fence_line)[0][: self._options.width // 3]
            return Fragment(re.sub("[^>\t]", " ", prefix).replace(">", "▎") + "│ ", "muted"), len(prefix)
        if block.kind == "usage":
            return Fragment("┊ ", "muted"), 0
        indent = "  " if block.key[2] else ""
        if block.kind == "output" and content.first_line_number is None:
            return Fragment(f"{indent}│ ", "muted"), 0
        return Fragment("" if block.is_expanded is None else "  "), 0

    def _layout_markdown_line(self, text: str, offset: int, width: int) -> list[TextRow]:
        is_rendered = self._options.renders_markdown
        structure = parse_structure(self.block.content.text)
        kind = structure.line_kinds.get(offset, "")
        if kind == "table" and is_rendered and width >= _MIN_TABLE_WIDTH:
            if offset not in self._table_rows:
                start, end = next(table for table in structure.tables if table[0] <= offset <= table[1])
                self._table_rows.update(layout_table(self._get_displayed_text(start, end), start, width))
            return self._table_rows[offset]
        # Prompts often hold pasted scripts and diffs, in which `#`, `-` and `>` are not markup.
        is_prompt = self.block.part is not None and self.block.part.kind == "user"
        return layout_markdown_line(
            text, offset, kind, width, hides_markers=is_rendered, keeps_line_markers=is_prompt
        )

    @cached_property
    def _table_rows(self) -> dict[int, list[TextRow]]:
        return {}

    def _get_displayed_text(self, start: int, end: int) -> str:
        content = self.block.content
        if self._options.reveal:
            return content.text[start:end]
        if content.get_masked_text:
            return content.get_masked_text()[start:end]
        return mask_secrets(content.text, start, end)

    @cached_property
    def _spans(self) -> list[StyleSpan]:
        spans = [
            span for span in self.block.content.style_spans if span[0] < self._end and span[1] > self._start
        ]
        return spans + self._get_syntax_spans() + self._find_match_spans()

    def _get_syntax_spans(self) -> list[StyleSpan]:
        """Lexing takes up to 2 ms per kB, so all but short code is plain until a worker has lexed it."""
        block, language = self.block, self.block.content.language
        if block.content.syntax != "code" or not language or block.is_faded:
            return []
        is_whole = block.end - block.start <= _MAX_WHOLE_LEXING_LENGTH
        start, end = (block.start, block.end) if is_whole else (self._start, self._end)
        if end - start <= _MAX_IMMEDIATE_LEXING_LENGTH and is_lexer_loaded(language):
            spans = highlight_syntax(self._get_displayed_text(start, end), language)
        else:
            key = (block.content.text[start:end], language, self._options.reveal)
            spans = (
                self._options.deferred_values.get_value(
                    key, lambda: highlight_syntax(self._get_displayed_text(start, end), language)
                )
                or []
            )
        first = bisect_left(spans, self._start - start, key=itemgetter(1))
        last = bisect_left(spans, self._end - start, key=itemgetter(0))
        return [(left + start, right + start, style) for left, right, style in spans[first:last]]

    def _find_match_spans(self) -> list[StyleSpan]:
        """Matches are found in the masked text, so that a highlight reveals nothing of a secret."""
        if self._options.highlighter is None:
            return []
        start = max(self.block.start, self._start - _MATCH_CONTEXT_LENGTH)
        end = min(self.block.end, self._end + _MATCH_CONTEXT_LENGTH)
        before, after = self._get_displayed_text(start, self._start), self._get_displayed_text(self._end, end)
        matches = self._options.highlighter(before + self._text + after)
        return [(start + left, start + right, "hit") for left, right in matches]
