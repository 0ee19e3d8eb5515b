"""Listing the rows of a `sessions.json`.

The file can exceed 100 MB and is replaced after every message, so it is read as a stream and only the rows
whose checksum changed are parsed. A row is handled as a member of the top-level object without its opening
quote: `key": {...}`.
"""

import heapq
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oc_tui.models import ReadError
from oc_tui.openclaw.json_values import JsonObject, as_name, as_object
from oc_tui.openclaw.models import MetadataRank, Store, StoreListing, StoreRecord
from oc_tui.openclaw.session_metadata import build_superseded_metadata, parse_metadata
from oc_tui.openclaw.stores.jsonl_decoder import INVALID_UTF8, MAX_LINE_BYTES
from oc_tui.openclaw.stores.reader import read_header

BLOCK_SIZE = 2**18

_ROW_SEPARATOR = b'\n  "'
_KEY_PATTERN = re.compile(r'\s*[{,]\s*"((?:[^"\\]|\\.)*+)"\s*:\s*')
_END_PATTERN = re.compile(r"\s*[{,]?\s*\}[\s\x00\x1a]*")
_UPDATED_AT_PATTERN = re.compile(rb'\n    "updatedAt": (\d{1,15})')
_DECODER = json.JSONDecoder(strict=False)
_OVERSIZED_ROW = f"a row is invalid JSON, or longer than the limit of {MAX_LINE_BYTES >> 20} MB"


def list_sessions_json(store: Store, previous_state: Any) -> StoreListing:
    """List the file at `store.path`. After an error, the rows before it are still listed."""
    listing = _list_rows(store, previous_state or {}, _split_indented_rows)
    return _list_rows(store, previous_state or {}, _parse_rows) if listing.errors else listing


def list_recent_rows(store: Store, row_count: int) -> StoreListing:
    """List the `row_count` newest rows; none unless the file is formatted as OpenClaw writes it."""
    return _list_rows(
        store, {}, lambda path: heapq.nlargest(row_count, _split_indented_rows(path), _get_row_time)
    )


def _get_row_time(raw_row: bytes) -> int:
    match = _UPDATED_AT_PATTERN.search(raw_row)
    return int(match[1]) if match else 0


def _list_rows(
    store: Store, previous_checksums: dict[bytes, int], read_rows: Callable[[str], Iterable[bytes]]
) -> StoreListing:
    items: dict[bytes, list[StoreRecord]] = {}
    checksums: dict[bytes, int] = {}
    cause = ""
    try:
        for raw_row in read_rows(store.path):
            name, checksum = raw_row[: raw_row.find(b'":')], zlib.crc32(raw_row)
            if previous_checksums.get(name) != checksum or name in checksums:
                rows = _DECODER.decode('{"' + raw_row.rstrip(b", \r\n").decode() + "}")
                items[name] = [
                    record
                    for key, row in rows.items()
                    for record in _build_records(store, key, as_object(row))
                ]
            checksums[name] = checksum
    except OSError as error:
        cause = error.strerror or str(error)
    except UnicodeDecodeError:
        cause = INVALID_UTF8
    except RecursionError:
        cause = "a row is nested deeper than the limit of about 1,000 levels"
    except ValueError as error:
        cause = str(error)
    items |= {name: [] for name in previous_checksums.keys() - checksums.keys()}
    errors = [ReadError(store.path, f"some titles and pins may be missing: {cause}")] if cause else []
    return StoreListing(items, checksums, errors)


def _split_indented_rows(path: str) -> Iterator[bytes]:
    """Yield the rows of a file formatted as OpenClaw writes it, without parsing them."""
    with open(path, "rb") as file:
        if file.read(1 + len(_ROW_SEPARATOR)) != b"{" + _ROW_SEPARATOR:
            raise ValueError("the rows are not indented by two spaces")
        remainder = b""
        while block := file.read(max(BLOCK_SIZE, len(remainder))):
            *rows, remainder = (remainder + block).split(_ROW_SEPARATOR)
            if max(map(len, [*rows, remainder])) > MAX_LINE_BYTES:
                raise ValueError(_OVERSIZED_ROW)
            yield from rows
    last_row, separator, suffix = remainder.rpartition(b"\n}")
    if not separator or suffix.strip():
        raise ValueError("the file is truncated")
    yield last_row + b","  # Its checksum then stays the same when a row is added after it.


def _parse_rows(path: str) -> Iterator[bytes]:
    """Yield the rows of a file in any formatting, then raise ValueError if it does not end properly."""
    with open(path, encoding="utf-8-sig") as file:
        text, offset = "", 0
        while True:
            try:
                if key := _KEY_PATTERN.match(text, offset):
                    _, offset = _DECODER.raw_decode(text, key.end())
                    yield f'{key[1]}":{text[key.end() : offset]}'.encode()
                    continue
            except json.JSONDecodeError:
                pass  # The row may continue in the next block.
            text, offset = text[offset:], 0
            if len(text) > MAX_LINE_BYTES:
                raise ValueError(_OVERSIZED_ROW)
            block = file.read(max(BLOCK_SIZE, len(text)))
            if not block:
                if _END_PATTERN.fullmatch(text):
                    return
                raise ValueError(
                    "the file is truncated or not a JSON object" if text else "the file is truncated"
                )
            text += block


def _build_records(store: Store, key: str, row: JsonObject) -> Iterator[StoreRecord]:
    agent, session_id = as_name(store.agent), as_name(row.get("sessionId"))
    if not session_id:
        return
    is_live_index = store.path.endswith("/sessions.json")
    metadata = parse_metadata(
        MetadataRank.INDEX_ROW if is_live_index else MetadataRank.KEY_ONLY, as_name(key), row
    )
    family_session_ids = row.get("usageFamilySessionIds")
    family_ids = [as_name(item) for item in family_session_ids] if type(family_session_ids) is list else []
    previous_ids = dict(zip(family_ids[1:], family_ids, strict=False))
    yield StoreRecord(agent, session_id, metadata._replace(previous_id=previous_ids.get(session_id, "")))
    for other_id in family_ids:
        if other_id and other_id != session_id:
            superseded_metadata = build_superseded_metadata(metadata)
            yield StoreRecord(
                agent, other_id, superseded_metadata._replace(previous_id=previous_ids.get(other_id, ""))
            )
    if is_live_index and (header_id := _find_header_id(os.path.dirname(store.path), session_id, row)):
        yield StoreRecord(agent, header_id, metadata._replace(rank=MetadataRank.INDEX_ROW_BY_FILE))


def _find_header_id(directory: str, session_id: str, row: JsonObject) -> str:
    """Return the id in the header of the row's file if it differs from `session_id`; otherwise empty."""
    default_path = f"{directory}/{session_id}.jsonl"
    file_name = re.split(r"[/\\]", as_name(row.get("sessionFile")))[-1]
    path = f"{directory}/{file_name}" if file_name else default_path
    if os.path.dirname(path) != directory or not os.path.isfile(path):
        return ""
    if path != default_path and os.path.isfile(default_path):
        return ""
    header_id = as_name(read_header(path).get("id"))
    return "" if header_id == session_id else header_id
