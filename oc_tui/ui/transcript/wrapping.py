"""Line wrapping that keeps every character."""

import re

from oc_tui.models import Span
from oc_tui.ui.transcript.rows import Row, count_fitting_characters, measure_width

_HANGING_PREFIX_PATTERN = re.compile(r"[ \t]*(?:[-*+>] +|\d{1,3}[.)] +)?")
_CLOSING_CJK_PUNCTUATION = "，。、；：！？）」』"


def measure_hanging_indent(line: str, width: int) -> int:
    """Return the indent of continuation rows: that of the text after the indent and bullet of `line`."""
    prefix = _HANGING_PREFIX_PATTERN.match(line)
    return min(measure_width(prefix[0]) if prefix else 0, width // 3)


def wrap_line(line: str, width: int, hanging_indent: int = 0) -> list[Span]:
    """Split `line` into adjacent spans of at most `width` cells, not counting one trailing space.

    Spans after the first are narrower by `hanging_indent`.
    """
    spans = [(0, _find_row_end(line, 0, width))]
    while (start := spans[-1][1]) < len(line):
        spans.append((start, _find_row_end(line, start, width - hanging_indent)))
    return spans


def _find_row_end(line: str, start: int, width: int) -> int:
    # Combining marks have no width, so a row can hold more characters than cells.
    end = start + max(1, count_fitting_characters(line[start : start + 3 * width], width))
    if end >= len(line):
        return len(line)
    if line[end] == " ":
        return end + 1
    if measure_width(line[end]) == 2:  # Chinese and Japanese can break between any two characters.
        return end - (line[end] in _CLOSING_CJK_PUNCTUATION and end - start > 1 and line[end - 1].isalnum())
    word_start = end
    while word_start > start and line[word_start - 1] != " " and measure_width(line[word_start - 1]) != 2:
        word_start -= 1
    if not line[start:word_start].strip():
        return end
    # A word that has to be split anyway starts on this row, unless the row is already half full.
    word = line[word_start : word_start + width + 1].partition(" ")[0]
    return end if word_start <= (start + end) // 2 and len(word) > width else word_start


def wrap_paragraph(text: str, width: int, style: str = "") -> list[Row]:
    """Wrap each line of `text` to rows of at most `width` cells."""
    rows: list[Row] = []
    for line in text.split("\n"):
        indent = measure_hanging_indent(line, width)
        rows += (
            [(" " * (indent if start else 0), ""), (line[start:end].removesuffix(" "), style)]
            for start, end in wrap_line(line, width, indent)
        )
    return rows
