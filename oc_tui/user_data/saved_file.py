"""The file format of a saved session, which docs/data.md specifies.

A file is a sequence of commits. Each is a zstd frame of transcript entries, a frame with one commit record,
and a skippable frame with the length of that record. Readers ignore whatever follows the last complete
commit, so an interrupted append loses nothing.
"""

import json
import os
import struct
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, NamedTuple

import orjson

from oc_tui.compat import zstd
from oc_tui.user_data.private_files import replace_file, sync_file

FORMAT = 1
RECORD_TYPE = "oc-tui.saved-session"

_TRAILER_PREFIX = struct.pack("<II4s", 0x184D2A50, 8, b"OCTU")
_RECORD_LENGTH = struct.Struct("<I")
_TRAILER_LENGTH = len(_TRAILER_PREFIX) + _RECORD_LENGTH.size
_TAIL_LENGTH = 2**14


class SavedFileError(Exception):
    """A saved file is corrupt or has a later format. It must not be overwritten."""


class CommitRecord(NamedTuple):
    """The state of a saved session.

    `is_permanent` is set for a copy that exists independently of marks. `has_lost_entries` is set if the
    copy has entries that the original no longer has. `sync_state` belongs to the code that updates the copy.
    """

    agent: str
    session_id: str
    metadata: dict[str, Any]
    is_permanent: bool
    has_lost_entries: bool
    sync_state: dict[str, Any]


_RECORD_FIELDS = {
    "agent": ("agent", str),
    "session_id": ("sessionId", str),
    "metadata": ("metadata", dict),
    "is_permanent": ("permanent", bool),
    "has_lost_entries": ("hasLostEntries", bool),
    "sync_state": ("sync", dict),
}


def read_last_commit(path: str) -> tuple[CommitRecord, int]:
    """Return the last complete commit's record and the offset of its end."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        for start in (max(size - _TAIL_LENGTH, 0), 0):
            file.seek(start)
            if commit := _find_last_commit(file.read()):
                return _parse_record(commit[0]), start + commit[1]
    raise SavedFileError("the saved copy is truncated or corrupt: it has no commit record")


def read_committed_frames(path: str) -> bytes:
    """Return the file up to the end of its last complete commit; all of it if there is none."""
    with open(path, "rb") as file:
        content = file.read()
    commit = _find_last_commit(content)
    return content[: commit[1]] if commit else content


def replace_entries(path: str, entries: Iterable[object], build_record: Callable[[], CommitRecord]) -> None:
    """Atomically replace `path` with one commit. `build_record` is called once `entries` is exhausted."""
    with replace_file(path) as file:
        _write_entries(file, entries)
        _write_record(file, build_record())


def append_entries(
    path: str, committed_size: int, entries: Iterable[object], build_record: Callable[[], CommitRecord]
) -> None:
    """Add one commit at `committed_size`, or leave the earlier commits as they are."""
    try:
        with open(path, "r+b") as file:
            file.truncate(file.seek(committed_size))
            _write_entries(file, entries)
            sync_file(file)  # After a power failure, a record must not exist without its entries.
            _write_record(file, build_record())
            sync_file(file)
    except BaseException:
        os.truncate(path, committed_size)
        raise


def _create_compressor() -> zstd.ZstdCompressor:
    return zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})


def encode_line(value: object) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # orjson rejects lone surrogates and more than 254 levels of nesting.
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return f"{text}\n".encode(errors="backslashreplace")


def _write_entries(file: BinaryIO, entries: Iterable[object]) -> None:
    compressor = _create_compressor()
    for entry in entries:
        file.write(compressor.compress(encode_line(entry)))
    file.write(compressor.flush())


def _write_record(file: BinaryIO, record: CommitRecord) -> None:
    fields = {_RECORD_FIELDS[name][0]: value for name, value in record._asdict().items()}
    line = encode_line({"type": RECORD_TYPE, "format": FORMAT, **fields})
    frame = _create_compressor().compress(line, zstd.ZstdCompressor.FLUSH_FRAME)
    file.write(frame + _TRAILER_PREFIX + _RECORD_LENGTH.pack(len(frame)))


def _find_last_commit(content: bytes) -> tuple[dict[str, Any], int] | None:
    """Return the fields and the end offset of the last commit record that lies entirely in `content`."""
    search_end = max(len(content) - _RECORD_LENGTH.size, 0)
    while (trailer_start := content.rfind(_TRAILER_PREFIX, 0, search_end)) >= 0:
        search_end = trailer_start
        (record_length,) = _RECORD_LENGTH.unpack_from(content, trailer_start + len(_TRAILER_PREFIX))
        try:
            fields = json.loads(
                zstd.decompress(content[max(trailer_start - record_length, 0) : trailer_start])
            )
        except (zstd.ZstdError, ValueError):
            continue
        if isinstance(fields, dict) and fields.get("type") == RECORD_TYPE:
            return fields, trailer_start + _TRAILER_LENGTH
    return None


def _parse_record(fields: dict[str, Any]) -> CommitRecord:
    if fields.get("format") != FORMAT:
        raise SavedFileError(
            f"the saved copy has format {fields.get('format')}, not {FORMAT}; upgrade oc-tui"
        )
    for key, expected_type in _RECORD_FIELDS.values():
        if not isinstance(fields.get(key), expected_type):
            raise SavedFileError(f"the saved copy is corrupt: its commit record has no valid {key!r}")
    return CommitRecord(**{name: fields[key] for name, (key, _) in _RECORD_FIELDS.items()})
