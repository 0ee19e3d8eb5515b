"""Decoding lines of JSON into entries, including lines that a crash or an editor has corrupted."""

import json
import re
from collections.abc import Iterator
from typing import IO

import orjson

from oc_tui.models import ReadError
from oc_tui.openclaw.json_values import JsonObject

MAX_LINE_BYTES = 32 * 2**20
MAX_RECOVERY_ATTEMPT_COUNT = 200
LINE_TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES >> 20} MB"
INVALID_UTF8 = "not UTF-8; save it as UTF-8"
INVALID_JSON = "truncated or invalid JSON"

_PADDING = "[], \t\r\n\x00\x1a\ufeff"
_ENTRY_START_PATTERN = re.compile(r'\{\s*"(?:type|id|parentId|timestamp|message|kind)"\s*:')
_DECODER = json.JSONDecoder(strict=False)

ErrorCounts = dict[str, tuple[int, int]]
"""For each cause, the number of occurrences and the line number of the first."""


class DecodeErrorLog:
    """The lines of one source that were skipped."""

    def __init__(self, counts: ErrorCounts | None = None) -> None:
        self.counts = dict(counts or {})

    def add_error(self, cause: str, line_number: int = 0) -> None:
        count, first_line_number = self.counts.get(cause, (0, line_number))
        self.counts[cause] = (count + 1, first_line_number)

    def list_errors(self, path: str) -> list[ReadError]:
        errors = []
        for cause, (count, line_number) in self.counts.items():
            location = f"line {line_number}" if count == 1 else f"{count} lines from line {line_number} on"
            errors.append(ReadError(path, f"{location}: {cause}" if line_number else cause, count))
        return errors


def read_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield each line. A line longer than MAX_LINE_BYTES is truncated to one byte more than that."""
    readline = stream.readline
    while line := readline(MAX_LINE_BYTES + 1):
        if len(line) < 12 and line.strip(b"\xef\xbb\xbf \t\r\n") == b"{":
            line = _read_indented_entry(line, stream)
        yield line
        if len(line) > MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = readline(2**20)


def _read_indented_entry(first_line: bytes, stream: IO[bytes]) -> bytes:
    """Read an entry that was pretty-printed, up to the first line that is not indented further."""
    indent = first_line[: first_line.index(b"{")].removeprefix(b"\xef\xbb\xbf")
    entry = bytearray(first_line)
    while line := stream.readline(MAX_LINE_BYTES + 1 - len(entry)):
        entry += line
        if not line.startswith((indent + b" ", indent + b"\t")):
            break
    return bytes(entry)


def decode_entries(line: bytes, error_log: DecodeErrorLog, line_number: int = 0) -> list[JsonObject]:
    """Return the complete entries in `line`, and record anything else in `error_log`."""
    if len(line) > MAX_LINE_BYTES:
        error_log.add_error(LINE_TOO_LONG, line_number)
        return []
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        try:
            entries, cause = _recover_entries(line.decode())
        except UnicodeDecodeError:  # A write cut inside a character can be followed by a complete entry.
            entries, cause = _recover_entries(line.decode(errors="replace"))[0], INVALID_UTF8
    else:
        if type(value) is dict:
            return [value]
        entries = (
            [item for item in value if type(item) is dict and "type" in item] if type(value) is list else []
        )
        cause = "" if entries else "not a transcript entry"
    if cause:
        error_log.add_error(cause, line_number)
    return entries


def _recover_entries(text: str) -> tuple[list[JsonObject], str]:
    """Return the entries in a line with concatenated entries, padding, lone surrogates or fragments.

    The second result is the cause if anything but padding was skipped.
    """
    entries: list[JsonObject] = []
    cause, decoded_end, failure_count = "", 0, 0
    text = text.strip(_PADDING)
    start = 0 if text.startswith("{") else _find_entry_start(text, 0)
    while start >= 0 and failure_count < MAX_RECOVERY_ATTEMPT_COUNT:
        try:
            value, end = _DECODER.raw_decode(text, start)
        except RecursionError:
            value, end, cause = None, start + 1, "nested deeper than the limit of about 1,000 levels"
        except ValueError:
            value, end = None, start + 1
        follows_entry = not text[decoded_end : min(start, decoded_end + 2**16)].strip(_PADDING)
        if value is None:
            failure_count += 1
        elif follows_entry or ("type" in value and ("timestamp" in value or "parentId" in value)):
            # The content blocks in a fragment are complete objects too, but have neither of these fields.
            entries.append(value)
            if not follows_entry:
                cause = cause or INVALID_JSON
            decoded_end = end
        start = _find_entry_start(text, end)
    return entries, cause or (INVALID_JSON if decoded_end < len(text) else "")


def _find_entry_start(text: str, offset: int) -> int:
    match = _ENTRY_START_PATTERN.search(text, offset)
    return match.start() if match else -1
