"""Finds the URLs, paths, inline code, addresses and hashes on the screen, and labels each with one key."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from oc_tui.masking import mask_secrets
from oc_tui.models import Span
from oc_tui.ui.transcript.fragments import find_cell_at_offset
from oc_tui.ui.transcript.layout import Line
from oc_tui.ui.transcript.markdown import CODE_SPAN_PATTERN, URL_PATTERN
from oc_tui.ui.transcript.rows import measure_width
from oc_tui.ui.transcript.selection import CopyContent

HINT_LABELS = "asdfjklghwertuiopzxcvbnmyqASDFJKLGHWERTUIOPZXCVBNMYQ1234567890"

_MAX_TOKEN_LENGTH = 2000
_TOKEN_PATTERN = "|".join(
    [
        URL_PATTERN,
        r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+(?::[\w./~-]+)?(?<!\.)",  # Email or SSH address
        r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?::\d{1,5}|/\d{1,2})?(?![\w])",  # IPv4 address
        r"(?<![\w:])(?:(?:[0-9a-fA-F]{1,4}:){5,7}|(?:[0-9a-fA-F]{1,4}:){1,6}:(?:[0-9a-fA-F]{1,4}:)*)"
        r"[0-9a-fA-F]{1,4}(?![\w:])",  # IPv6 or MAC address
        r"(?<![\w./~@+<-])(?:~|\.{1,2})?/[\w.@+-]*\w[\w./@+-]*(?<!\.)",  # Absolute or dotted path
        r"(?<![\w./@+-])(?=[\w.@+-]*[A-Za-z])[\w.@+-]+(?:/[\w.@+-]+){2,}(?<!\.)",  # Relative path
        r"(?<![\w./@+-])[\w./-]*\w{2}\.[a-z][a-z0-9]{1,5}(?::\d{2,5})?(?![\w(])",  # File or host name
        r"(?<![\w-])localhost:\d+",
        # Hash or UUID
        r"(?<![\w-])(?=[a-f-]*\d)(?=[\d-]*[a-f])[0-9a-f]{7,128}(?:-[0-9a-f]{4,12}){0,4}(?![\w-])",
    ]
)


class Hint(NamedTuple):
    """`x` and `y` are the cell of the first visible character of the text to copy.

    The text is usually pasted into a shell, so it is copied as a command.
    """

    x: int
    y: int
    content: CopyContent


def find_hints(lines: Sequence[Line], reveal: bool) -> list[tuple[str, Hint]]:
    """Return the hints of the visible `lines` with their labels. Equal texts share a label."""
    hints: list[Hint] = []
    for (is_text, _), group in groupby(enumerate(lines), lambda item: (item[1].is_text, item[1].block)):
        rows = list(group)
        hints += _find_text_hints(rows) if is_text else _find_header_hints(rows, reveal)
    labels = dict(zip(dict.fromkeys(hint.content.text for hint in hints), HINT_LABELS, strict=False))
    return [(labels[hint.content.text], hint) for hint in hints if hint.content.text in labels]


def _find_text_hints(rows: list[tuple[int, Line]]) -> Iterator[Hint]:
    block = rows[0][1].block
    # A token can continue above or below the screen.
    start = max(block.start, rows[0][1].position.offset - _MAX_TOKEN_LENGTH)
    end = min(block.end, rows[-1][1].end + _MAX_TOKEN_LENGTH)
    is_markdown = block.content.syntax == "markdown"
    pattern = re.compile(f"{CODE_SPAN_PATTERN}|{_TOKEN_PATTERN}" if is_markdown else _TOKEN_PATTERN)
    for match in pattern.finditer(block.content.text, start, end):
        group = "code" if match.groupdict().get("code") else 0
        content = CopyContent(match[group].strip(), is_command=True)
        for y, line in rows:
            if line.position.offset < match.end(group) and match.start(group) < line.end:
                x = find_cell_at_offset(line.fragments, max(match.start(group), line.position.offset))
                if x is not None and content.text:
                    yield Hint(x, y, content)
                    break


def _find_header_hints(rows: list[tuple[int, Line]], reveal: bool) -> Iterator[Hint]:
    summary = rows[0][1].block.summary
    displayed_text = summary if reveal else mask_secrets(summary, 0, _MAX_TOKEN_LENGTH)
    for y, line in rows:
        row_text, search_start = "".join(fragment.text for fragment in line.fragments), 0
        for match in re.compile(_TOKEN_PATTERN).finditer(summary, 0, _MAX_TOKEN_LENGTH):
            if span := _locate_token(displayed_text[match.start() : match.end()], row_text, search_start):
                yield Hint(measure_width(row_text[: span[0]]), y, CopyContent(match[0], is_command=True))
                search_start = span[1]


def _locate_token(token: str, row_text: str, start: int) -> Span | None:
    """Return the first span after `start` that displays `token` whole, or truncated by an ellipsis."""
    index = row_text.find(token, start)
    spans = [(index, index + len(token))] if index >= 0 else []
    for match in re.compile(r"…([^\s;]{3,})|([^\s\"'=]{3,})…").finditer(row_text, start):
        if token.endswith(match[1]) if match[1] else token.startswith(match[2]):
            spans.append(match.span())
    return min(spans, default=None)
