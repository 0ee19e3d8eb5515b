"""Unified diffs: parsing, computing, formatting and applying them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

CONTEXT_LINE_COUNT = 3
MAX_COMPARISON_COUNT = 4_000_000
"""`difflib` is quadratic at worst. Above this product of line counts, a region is shown as replaced."""

_NO_NEWLINE_NOTICE = "\\ No newline at end of file"
_HUNK_HEADER = r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@"


class DiffLine(NamedTuple):
    """`marker` is `+`, `-` or a space. `text` ends in its newline, unless the file has none there."""

    marker: str
    text: str


class Hunk(NamedTuple):
    """`old_index` and `new_index` count the lines before the hunk, and are None if they are unknown."""

    lines: tuple[DiffLine, ...]
    old_index: int | None = None
    new_index: int | None = None

    @property
    def old_lines(self) -> list[str]:
        return [line.text for line in self.lines if line.marker != "+"]

    @property
    def new_lines(self) -> list[str]:
        return [line.text for line in self.lines if line.marker != "-"]


def split_lines(text: str) -> list[str]:
    """Split after each line feed and nowhere else, unlike `str.splitlines`."""
    *lines, last_line = text.split("\n")
    return [line + "\n" for line in lines] + ([last_line] if last_line else [])


def count_changed_lines(hunks: Iterable[Hunk]) -> tuple[int, int]:
    """Return the numbers of added and removed lines."""
    markers = [line.marker for hunk in hunks for line in hunk.lines]
    return markers.count("+"), markers.count("-")


def parse_unified_diff(diff: str) -> list[Hunk] | None:
    """Return the hunks of one file, or None if there are none or their line counts are wrong."""
    sections: list[tuple[re.Match[str], list[DiffLine]]] = []
    for line in diff.removesuffix("\n").split("\n"):
        if line.startswith("@@") and (header := re.match(_HUNK_HEADER, line)):
            sections.append((header, []))
        elif sections:
            lines = sections[-1][1]
            if line.startswith("\\") and lines:
                lines[-1] = lines[-1]._replace(text=lines[-1].text.removesuffix("\n"))
            elif line[:1] in "+- ":
                lines.append(DiffLine(line[:1] or " ", line[1:] + "\n"))
            else:
                return None
    hunks = []
    for header, lines in sections:
        old_start, old_count, new_start, new_count = (int(number or 1) for number in header.groups())
        hunk = Hunk(tuple(lines), old_start - bool(old_count), new_start - bool(new_count))
        if (len(hunk.old_lines), len(hunk.new_lines)) != (old_count, new_count):
            return None
        hunks.append(hunk)
    return hunks or None


def compute_hunks(old_text: str, new_text: str) -> list[Hunk]:
    lines = _compare_lines(split_lines(old_text), split_lines(new_text))
    ranges: list[list[int]] = []
    for index, line in enumerate(lines):
        if line.marker != " ":
            if not ranges or index - CONTEXT_LINE_COUNT > ranges[-1][1]:
                ranges.append([max(0, index - CONTEXT_LINE_COUNT), 0])
            ranges[-1][1] = index + 1 + CONTEXT_LINE_COUNT
    hunks, added_count, removed_count = [], 0, 0
    for start, end in ranges:
        hunks.append(Hunk(tuple(lines[start:end]), start - added_count, start - removed_count))
        added, removed = count_changed_lines(hunks[-1:])
        added_count, removed_count = added_count + added, removed_count + removed
    return hunks


def format_hunk_header(hunk: Hunk) -> str:
    if hunk.old_index is None or hunk.new_index is None:
        return "@@"
    old_count, new_count = len(hunk.old_lines), len(hunk.new_lines)
    old_start, new_start = hunk.old_index + bool(old_count), hunk.new_index + bool(new_count)
    return f"@@ -{old_start},{old_count} +{new_start},{new_count} @@"


def format_hunks(hunks: Iterable[Hunk]) -> str:
    """Return the body of a unified diff, without its two file headers."""
    output_lines = []
    for hunk in hunks:
        output_lines.append(format_hunk_header(hunk) + "\n")
        for marker, text in hunk.lines:
            output_lines.append(marker + (text if text.endswith("\n") else f"{text}\n{_NO_NEWLINE_NOTICE}\n"))
    return "".join(output_lines)


def apply_hunks(text: str, hunks: Iterable[Hunk]) -> str | None:
    """Return None unless every hunk matches `text` exactly, at its own line number."""
    lines, result, next_index = split_lines(text), [], 0
    for hunk in hunks:
        start, old_lines = hunk.old_index, hunk.old_lines
        if start is None or not next_index <= start <= len(lines):
            return None
        if lines[start : start + len(old_lines)] != old_lines:
            return None
        result += lines[next_index:start] + hunk.new_lines
        next_index = start + len(old_lines)
    return "".join(result + lines[next_index:])


def reverse_hunks(hunks: Iterable[Hunk]) -> list[Hunk]:
    inverse_markers = {"+": "-", "-": "+", " ": " "}
    return [
        Hunk(tuple(DiffLine(inverse_markers[marker], text) for marker, text in lines), new_index, old_index)
        for lines, old_index, new_index in hunks
    ]


def _compare_lines(old_lines: Sequence[str], new_lines: Sequence[str]) -> list[DiffLine]:
    """Return every line of both texts with its marker."""
    prefix_count = _count_common_lines(old_lines, new_lines)
    suffix_count = _count_common_lines(old_lines[prefix_count:][::-1], new_lines[prefix_count:][::-1])
    old_middle = old_lines[prefix_count : len(old_lines) - suffix_count]
    new_middle = new_lines[prefix_count : len(new_lines) - suffix_count]
    opcodes: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(old_middle), 0, len(new_middle))]
    if 1 < len(old_middle) * len(new_middle) <= MAX_COMPARISON_COUNT:
        from difflib import SequenceMatcher

        opcodes = SequenceMatcher(None, old_middle, new_middle).get_opcodes()
    lines = [DiffLine(" ", text) for text in old_lines[:prefix_count]]
    for tag, old_start, old_end, new_start, new_end in opcodes:
        lines += [DiffLine(" " if tag == "equal" else "-", text) for text in old_middle[old_start:old_end]]
        if tag != "equal":
            lines += [DiffLine("+", text) for text in new_middle[new_start:new_end]]
    return lines + [DiffLine(" ", text) for text in old_lines[len(old_lines) - suffix_count :]]


def _count_common_lines(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))
