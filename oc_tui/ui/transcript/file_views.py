"""The content of a file or of a diff, for tool views and for any screen that displays files."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise, takewhile
from operator import eq
from typing import NamedTuple

from oc_tui.masking import mask_secrets
from oc_tui.text.sanitize import collapse_whitespace, strip_control_characters
from oc_tui.tools.diffs import Hunk, format_hunks
from oc_tui.ui.transcript.models import Content
from oc_tui.ui.transcript.rows import Row, StyleSpan

_MARKER_STYLES = {"+": "added", "-": "removed", " ": "", "file": "strong", "gap": "muted"}


class FileDiff(NamedTuple):
    """The changes to one file. `title` is displayed above them unless it is empty."""

    path: str
    hunks: Sequence[Hunk]
    title: str = ""


class _DisplayLine(NamedTuple):
    """`marker` is a key of `_MARKER_STYLES`."""

    marker: str
    text: str
    line_number: int | None = None


def create_file_content(path: str, raw_text: str, first_line_number: int | None = 1) -> Content:
    """Return `raw_text` sanitized, with line numbers and the syntax highlighting that `path` implies."""
    text = strip_control_characters(raw_text)
    file_name = path.rpartition("/")[2]
    return Content(
        text, "code", file_name, is_sanitized=text != raw_text, first_line_number=first_line_number
    )


def create_patch_content(diffs: Sequence[FileDiff]) -> Content:
    """Return content that displays nothing, and whose copy is the unified diff."""
    raw_diff = "".join(f"--- {diff.path}\n+++ {diff.path}\n{format_hunks(diff.hunks)}" for diff in diffs)
    copy_text = strip_control_characters(raw_diff)
    return Content("", copy_text=copy_text, is_sanitized=copy_text != raw_diff)


def create_diff_content(diffs: Sequence[FileDiff]) -> Content:
    """Return colored lines with their markers and numbers as labels. A copy gives the unified diff."""
    lines = [line for diff in diffs for line in _list_display_lines(diff)]
    number_width = max((len(str(line.line_number)) + 1 for line in lines if line.line_number), default=0)
    labels: dict[int, Row] = {}
    spans: list[StyleSpan] = []
    offset = 0
    for marker, text, line_number in lines:
        style = _MARKER_STYLES[marker]
        number = f"{line_number} " if line_number else ""
        sign = marker if marker in ("+", "-") else " "
        labels[offset] = [(number.rjust(number_width), "muted"), (f"{sign} ", style)]
        if marker == "file":
            labels[offset] = [("─" * (number_width + 1) + " ", "muted")]
        if style:
            spans.append((offset, offset + len(text), style))
        offset += len(text) + 1
    return create_patch_content(diffs)._replace(
        text="\n".join(line.text for line in lines) + "\n" * bool(lines),
        style_spans=spans + _find_changed_spans(lines, list(labels)),
        line_labels=labels,
        get_masked_text=cache(lambda: _mask_diff(lines)),
    )


def _list_display_lines(diff: FileDiff) -> list[_DisplayLine]:
    lines = [_DisplayLine("file", collapse_whitespace(diff.title))] if diff.title else []
    for hunk_index, hunk in enumerate(diff.hunks):
        if hunk_index:
            lines.append(_DisplayLine("gap", "⋯"))
        old_number, new_number = hunk.old_index or 0, hunk.new_index or 0
        for marker, raw_text in hunk.lines:
            old_number, new_number = old_number + (marker != "+"), new_number + (marker != "-")
            number = old_number if marker == "-" else new_number
            text = strip_control_characters(raw_text).replace("\n", "")
            lines.append(_DisplayLine(marker, text, None if hunk.old_index is None else number))
    return lines


def _find_changed_spans(lines: list[_DisplayLine], offsets: list[int]) -> list[StyleSpan]:
    """Return the differing middle of each line that was replaced by a similar one."""
    runs = [list(run) for _, run in groupby(range(len(lines)), lambda index: lines[index].marker)]
    spans = []
    for removed_run, added_run in pairwise(runs):
        if (lines[removed_run[0]].marker, lines[added_run[0]].marker) != ("-", "+") or len(
            removed_run
        ) != len(added_run):
            continue
        for pair in zip(removed_run, added_run, strict=True):
            texts = [lines[index].text for index in pair]
            prefix_length = _measure_common_prefix(*texts)
            suffix_length = _measure_common_prefix(*(text[prefix_length:][::-1] for text in texts))
            if 2 * (prefix_length + suffix_length) >= max(map(len, texts)):
                spans += [
                    (offsets[index] + prefix_length, offsets[index] + len(text) - suffix_length, "changed")
                    for index, text in zip(pair, texts, strict=True)
                ]
    return spans


def _measure_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def _mask_diff(lines: list[_DisplayLine]) -> str:
    """Mask the old and the new version separately, since a secret is recognized by the lines before it."""
    masked_lines = [line.text for line in lines]
    for excluded_marker in "+-":
        indexes = [index for index, line in enumerate(lines) if line.marker != excluded_marker]
        masked_version = mask_secrets("\n".join(lines[index].text for index in indexes)).split("\n")
        for index, masked_line in zip(indexes, masked_version, strict=False):
            if masked_line != lines[index].text:
                masked_lines[index] = masked_line
    return "\n".join(masked_lines) + "\n"
