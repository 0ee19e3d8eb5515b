"""Rows of styled text, measured in terminal cells.

A style is a space-separated list of the names in `oc_tui.ui.widgets.row_styles`; later names take
precedence. Text is never parsed, so history text cannot act as markup.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from rich.cells import cell_len, get_character_cell_size, split_graphemes

from oc_tui.models import Span

Segment = tuple[str, str]
"""Text and style."""

Row = list[Segment]

StyleSpan = tuple[int, int, str]
"""Start offset, end offset and style."""

TAB = "    "

_UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_measure_non_ascii_width = lru_cache(2048)(cell_len)


def strip_unprintable(text: str) -> str:
    """Expand tabs, and remove newlines, control characters and bidirectional overrides."""
    return text if text.isprintable() else _UNPRINTABLE_PATTERN.sub("", text.replace("\t", TAB))


def measure_width(text: str) -> int:
    """Return the number of cells that `text` occupies after `strip_unprintable`."""
    text = strip_unprintable(text)
    return len(text) if text.isascii() else _measure_non_ascii_width(text)


def measure_row(row: Iterable[Segment]) -> int:
    return sum([measure_width(text) for text, _ in row])


def get_row_text(row: Iterable[Segment]) -> str:
    return "".join([text for text, _ in row])


def count_fitting_characters(text: str, width: int) -> int:
    """Return the length of the longest prefix of `text` that fits in `width` cells and splits no emoji."""
    if text.isascii() and text.isprintable():
        return max(0, min(len(text), width))
    cell_widths: Iterable[tuple[int, int]]
    if "\u200d" in text or "\ufe0f" in text:
        cell_widths = ((start, size) for start, _, size in split_graphemes(text.replace("\t", " "))[0])
    else:
        cell_widths = enumerate(map(get_character_cell_size, text))
    for index, cell_width in cell_widths:
        width -= len(TAB) if text[index] == "\t" else cell_width
        if width < 0:
            return index
    return len(text)


def fit_row(row: Iterable[Segment], width: int, ellipsis: str = "…") -> Row:
    """Return `row` as exactly `width` printable cells: padded, or truncated with `ellipsis`."""
    fitted_row: Row = []
    available_width = width
    for text, style in row:
        if text:
            text = strip_unprintable(text)
            fitted_row.append((text, style))
            available_width -= len(text) if text.isascii() else _measure_non_ascii_width(text)
            if available_width < 0:
                return _truncate_row(fitted_row, width, ellipsis if width > 0 else "")
    if available_width:
        fitted_row.append((" " * available_width, ""))
    return fitted_row


def _truncate_row(row: Row, width: int, ellipsis: str) -> Row:
    truncated_row: Row = []
    available_width = max(0, width - len(ellipsis))
    for text, style in row:
        prefix = text[: count_fitting_characters(text, available_width)]
        available_width -= measure_width(prefix)
        if prefix != text:
            return [*truncated_row, (prefix + ellipsis, style), (" " * available_width, "")]
        truncated_row.append((text, style))
    return truncated_row


def clip_row(row: Row, width: int) -> Row:
    """Return `row` truncated to at most `width` cells, without padding."""
    return fit_row(row, max(0, min(width, measure_row(row))))


def justify_row(left: Row, right: Row, width: int) -> Row:
    """Align `left` and `right` to the two ends of `width` cells. `left` is truncated first."""
    right_width = measure_row(right)
    if not right_width:
        return fit_row(left, width)
    if right_width >= width:
        return fit_row(right, width)
    return [*fit_row(left, width - right_width - 1), (" ", ""), *fit_row(right, right_width)]


def add_style(row: Row, style: str) -> Row:
    return [(text, f"{existing_style} {style}") for text, existing_style in row]


def join_segments(segments: Iterable[Segment], separator: Segment = (" · ", "muted")) -> Row:
    """Join the non-empty `segments` with `separator`."""
    return [item for segment in segments if segment[0] for item in (separator, segment)][1:]


def to_style_spans(spans: Iterable[Span], style: str = "hit") -> list[StyleSpan]:
    return [(start, end, style) for start, end in spans]


def apply_spans(text: str, spans: Sequence[StyleSpan], base_style: str = "", offset: int = 0) -> Row:
    """Style `text`, whose first character is at `offset`, with `spans` layered in order over `base_style`."""
    end = offset + len(text)
    spans = [span for span in spans if span[0] < end and span[1] > offset]
    if not spans:
        return [(text, base_style)]
    boundaries = sorted({offset, end, *(edge for span in spans for edge in span[:2] if offset < edge < end)})
    return [
        (
            text[left - offset : right - offset],
            " ".join([base_style, *[style for start, stop, style in spans if start <= left < stop]]),
        )
        for left, right in pairwise(boundaries)
    ]


def overlay_row(row: Row, x: int, overlay: Row) -> Row:
    """Return `row` with `overlay` drawn over it, starting at cell `x`."""
    suffix: Row = []
    covered_width = x + measure_row(overlay)
    for text, style in row:
        text_width = measure_width(text)
        if covered_width <= 0:
            suffix.append((text, style))
        elif text_width > covered_width:
            remainder = text[count_fitting_characters(text, covered_width) :]
            if measure_width(remainder) > text_width - covered_width:  # Half of a wide character is covered.
                remainder = " " + remainder[count_fitting_characters(remainder, 2) :]
            suffix.append((remainder, style))
        covered_width -= text_width
    return [*fit_row(row, x, ""), *overlay, *suffix]
