"""Standard output and standard error: always UTF-8, with color only on a terminal."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from typing import TextIO

from oc_tui.errors import HistoryError
from oc_tui.models import Span

_SGR_CODES = {
    "bold": "1",
    "dim": "2",
    "error": "31",
    "success": "32",
    "match": "1;33",
    "address": "36",
    "user": "1;34",
}


class OutputClosedError(Exception):
    """The reader of standard output, such as `head`, has exited. Other broken pipes are real errors."""


def open_streams() -> None:
    """Replace the standard streams with buffered UTF-8 streams, even if their descriptors are closed."""
    sys.stdout, sys.stderr = _open_stream(1), _open_stream(2, buffering=1)


def _open_stream(descriptor: int, buffering: int = -1) -> TextIO:
    try:
        os.fstat(descriptor)
    except OSError:
        # Otherwise the next file opened, such as the index, would reuse the descriptor and receive output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return open(descriptor, "w", buffering, encoding="utf-8", errors="replace", closefd=False)


@cache
def is_terminal() -> bool:
    return sys.stdout.isatty()


def get_terminal_width() -> int:
    try:
        return os.get_terminal_size(1).columns or 80
    except OSError:
        return 80


def apply_style(text: str, style: str) -> str:
    if (
        not (text and style and is_terminal())
        or os.environ.get("NO_COLOR")
        or os.environ.get("TERM") == "dumb"
    ):
        return text
    return f"\x1b[{_SGR_CODES[style]}m{text}\x1b[0m"


def highlight_spans(text: str, spans: Iterable[Span]) -> str:
    segments, offset = [], 0
    for start, end in sorted(spans):
        if end > offset:
            start = max(start, offset)
            segments += [text[offset:start], apply_style(text[start:end], "match")]
            offset = end
    return "".join(segments) + text[offset:]


def write(text: str, *, flush: bool = False) -> None:
    try:
        sys.stdout.write(text)
        if flush:
            sys.stdout.flush()
    except BrokenPipeError:
        raise OutputClosedError from None
    except OSError as error:
        raise HistoryError(f"cannot write to standard output: {error.strerror}") from None


def flush() -> None:
    write("", flush=True)


def write_lines(lines: Iterable[str]) -> None:
    for line in lines:
        write(line + "\n")
    flush()  # Keeps the lines ahead of any warning on standard error.


def write_json(value: object) -> None:
    import json

    if is_terminal():
        write(json.dumps(value, ensure_ascii=False, indent=2) + "\n")
    else:
        write(json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n")


def write_text(text: str, json_key: str, as_json: bool) -> None:
    """Write `text` unchanged, or with `as_json` as the value of `json_key`."""
    if as_json:
        write_json({json_key: text})
    else:
        write_lines([text.removesuffix("\n")])


def write_stderr(text: str) -> None:
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        pass  # The failure cannot be reported, and standard output may still have a reader.


def write_warning(text: str) -> None:
    """Write one line to standard error, sanitized because it may quote a file name or an argument."""
    from oc_tui.text.sanitize import collapse_whitespace

    write_stderr(f"oc-tui: {collapse_whitespace(text)}\n")
