"""Reading the entries of one source, from its start or from a checkpoint."""

import io
import os
import sqlite3
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, NamedTuple, cast

from oc_tui.compat import zstd
from oc_tui.models import ReadError
from oc_tui.openclaw.json_values import JsonObject, as_object
from oc_tui.openclaw.models import SourceChangedError, SourceRank, TranscriptSource
from oc_tui.openclaw.stores.claude_cli import convert_tool_entries
from oc_tui.openclaw.stores.jsonl_decoder import (
    MAX_LINE_BYTES,
    DecodeErrorLog,
    ErrorCounts,
    decode_entries,
    read_lines,
)
from oc_tui.openclaw.stores.sqlite_connection import Database, DatabasePool, build_read_error
from oc_tui.user_data.saved_file import RECORD_TYPE, read_committed_frames

EVENTS_TABLE = "transcript_events"
WATERMARKS_TABLE = "transcript_rewrite_watermarks"
ARCHIVES_TABLE = "session_transcript_archives"
COLD_ARCHIVES_TABLE = "session_transcript_cold_archives"

PAGE_BYTES = 4 * 2**20
BASE_DECOMPRESSED_BYTES = 64 * 2**20
MAX_COMPRESSION_RATIO = 500
"""A compressed source may expand to BASE_DECOMPRESSED_BYTES plus this many times its size."""
MAX_HEADER_LINE_COUNT = 8

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CORRUPT_FRAME = "the compressed data is corrupt or truncated"


class ReadCheckpoint(NamedTuple):
    """How far a source was read.

    For a file, `generation` is None and `checksum` covers all bytes read. For event rows, `line_count` is
    the next `seq`, `checksum` covers the last row and `rows_checksum` all of them.
    """

    generation: str | None = None
    size_bytes: int = 0
    line_count: int = 0
    checksum: int = 0
    error_counts: ErrorCounts | None = None
    rows_checksum: int = 0


class TranscriptReader:
    """An iterable of entries. Afterwards, `checkpoint` is set if reading can resume after an append."""

    def __init__(
        self, source: TranscriptSource, databases: DatabasePool, checkpoint: ReadCheckpoint | None = None
    ) -> None:
        self.source = source
        self.checkpoint: ReadCheckpoint | None = None
        self._databases = databases
        self._start = checkpoint or ReadCheckpoint()
        self.bytes_read = self._start.size_bytes
        self._error_log = DecodeErrorLog(self._start.error_counts)
        self._database_errors: list[ReadError] = []
        self._location = f"{source.path}#{source.session_id}" if source.table else source.path

    def __iter__(self) -> Iterator[JsonObject]:
        try:
            yield from self._select_decoder()
        except FileNotFoundError:
            raise SourceChangedError(self._location) from None
        except OSError as error:
            self._error_log.add_error(error.strerror or str(error))
        except (EOFError, zstd.ZstdError):
            self._error_log.add_error(_CORRUPT_FRAME)
        except sqlite3.Error as error:
            self._database_errors.append(build_read_error(self._location, "all rows", error))

    def get_errors(self) -> list[ReadError]:
        return self._error_log.list_errors(self._location) + self._database_errors

    def can_resume(self) -> bool:
        """Return whether everything before the checkpoint is unchanged."""
        source, start = self.source, self._start
        try:
            if source.table == EVENTS_TABLE:
                database = self._databases[source.path]
                rows = _fetch_event_page(database, source.session_id, start.line_count - 1, row_limit=2)
                has_grown = len(rows) == 2 and rows[0][0] == start.line_count - 1
                is_same_generation = start.generation == source.generation
                return has_grown and is_same_generation and zlib.crc32(rows[0][2]) == start.checksum
            if source.table or start.generation is not None:
                return False
            with open(source.path, "rb") as file:
                checksum, remaining_bytes = 0, start.size_bytes
                while remaining_bytes and (block := file.read(min(remaining_bytes, 2**20))):
                    checksum, remaining_bytes = zlib.crc32(block, checksum), remaining_bytes - len(block)
                return not remaining_bytes and checksum == start.checksum
        except (OSError, sqlite3.Error):
            return False

    def _select_decoder(self) -> Iterator[JsonObject]:
        if self.source.table == EVENTS_TABLE:
            return self._read_event_rows()
        match self.source.rank:
            case SourceRank.COLD_ARCHIVE:
                return self._read_cold_archive()
            case SourceRank.CLAUDE_CLI_FILE:
                return convert_tool_entries(self._read_jsonl())
            case SourceRank.SAVED_COPY:
                return (entry for entry in self._read_jsonl() if entry.get("type") != RECORD_TYPE)
            case SourceRank.RUN_LOG:
                return iter([_build_run_error_entry(self.source)])
        return self._read_jsonl()

    def _read_jsonl(self) -> Iterator[JsonObject]:
        # A saved copy can compress better than the limit for OpenClaw's archives allows.
        is_limited = self.source.rank != SourceRank.SAVED_COPY
        with self._open_source() as raw_stream, _open_decompressed_stream(raw_stream, is_limited) as stream:
            if stream is raw_stream:
                stream.seek(self.bytes_read)
            is_resumable = stream is raw_stream and not self.source.table
            line_count, checksum, error_log = self._start.line_count, self._start.checksum, self._error_log
            for line in read_lines(stream):
                if is_resumable and not line.endswith(b"\n"):
                    if len(line) <= MAX_LINE_BYTES:
                        # OpenClaw may be writing this line, so the next read starts before it.
                        counts = dict(error_log.counts)
                        checkpoint = ReadCheckpoint(None, self.bytes_read, line_count, checksum, counts)
                        entries = decode_entries(line, error_log, line_count + 1)
                        self.bytes_read += len(line)
                        yield from entries
                        self.checkpoint = None if entries else checkpoint
                        return
                    is_resumable = False
                line_count += 1
                self.bytes_read += len(line)
                checksum = zlib.crc32(line, checksum)
                yield from decode_entries(line, error_log, line_count)
            if is_resumable:
                self.checkpoint = ReadCheckpoint(
                    None, self.bytes_read, line_count, checksum, error_log.counts
                )

    def _open_source(self) -> IO[bytes]:
        source = self.source
        if source.rank == SourceRank.SAVED_COPY:
            return io.BytesIO(read_committed_frames(source.path))
        if not source.table:
            return open(source.path, "rb", 2**16)
        sql = f"SELECT archive_blob FROM {source.table} WHERE session_id = ? AND generation = ?"
        rows = self._databases[source.path].fetch_rows(sql, [source.session_id, source.generation])
        if not rows:
            raise SourceChangedError(self._location)
        return io.BytesIO(rows[0][0] if isinstance(rows[0][0], bytes) else b"")

    def _read_cold_archive(self) -> Iterator[JsonObject]:
        """A cold archive holds table rows. Those of kind `event` have an entry as a JSON string."""
        size_bytes = 0
        for line_number, line in enumerate(self._read_jsonl(), 1):
            event_json = as_object(line.get("row")).get("event_json")
            if line.get("kind") == "event" and isinstance(event_json, str):
                event = event_json.encode(errors="replace")
                size_bytes += len(event) + 1
                yield from decode_entries(event, self._error_log, line_number)
        self.bytes_read, self.checkpoint = size_bytes, None

    def _read_event_rows(self) -> Iterator[JsonObject]:
        next_seq, checksum = self._start.line_count, self._start.checksum
        rows_checksum = self._start.rows_checksum
        while rows := _fetch_event_page(self._databases[self.source.path], self.source.session_id, next_seq):
            for seq, is_compressed, content in rows:
                rows_checksum = zlib.crc32(content, rows_checksum)
                event = self._decompress_event(content, seq) if is_compressed else content
                self.bytes_read += len(event) + 1
                yield from decode_entries(event, self._error_log, seq + 1)
            next_seq, checksum = rows[-1][0] + 1, zlib.crc32(rows[-1][2])
        if not next_seq or self._fetch_generation() != self.source.generation.encode():
            raise SourceChangedError(self._location)
        self.checkpoint = ReadCheckpoint(
            self.source.generation, self.bytes_read, next_seq, checksum, self._error_log.counts, rows_checksum
        )

    def _fetch_generation(self) -> object:
        database = self._databases[self.source.path]
        if not database.get_column_names(WATERMARKS_TABLE) >= {"session_id", "generation"}:
            return b""
        sql = f"SELECT CAST(generation AS TEXT) FROM {WATERMARKS_TABLE} WHERE session_id = ?"
        rows = database.fetch_rows(sql, [self.source.session_id])
        return (rows and rows[0][0]) or b""

    def _decompress_event(self, frame: bytes, seq: int) -> bytes:
        try:
            event: bytes = zstd.ZstdDecompressor().decompress(frame, MAX_LINE_BYTES + 1)
        except zstd.ZstdError:
            event = b""
        if not event:
            self._error_log.add_error(_CORRUPT_FRAME, seq + 1)
        return event


def compute_rows_checksum(database: Database, session_id: str, end_seq: int) -> int:
    """Return the `ReadCheckpoint.rows_checksum` of a session's event rows before `end_seq`."""
    next_seq, checksum = 0, 0
    while next_seq < end_seq and (rows := _fetch_event_page(database, session_id, next_seq)):
        for seq, _, content in rows:
            if seq < end_seq:
                checksum = zlib.crc32(content, checksum)
        next_seq = rows[-1][0] + 1
    return checksum


def _fetch_event_page(database: Database, session_id: str, first_seq: int, row_limit: int = -1) -> list[Any]:
    zstd_column = "event_zstd" if "event_zstd" in database.get_column_names(EVENTS_TABLE) else "NULL"
    sql = f"""
        SELECT seq, event_json IS NULL, coalesce(event_json, {zstd_column}, '') FROM {EVENTS_TABLE}
        WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?"""
    return database.fetch_rows(sql, [session_id, first_seq, row_limit], PAGE_BYTES)


def read_header(path: str) -> JsonObject:
    """Return a transcript's header; empty if it has none. Errors are reported when the transcript is read."""
    try:
        with open(path, "rb") as file:
            is_compressed = file.peek(len(_ZSTD_MAGIC)).startswith(_ZSTD_MAGIC)
            stream = cast("IO[bytes]", zstd.ZstdFile(file) if is_compressed else file)
            for line in islice(read_lines(stream), MAX_HEADER_LINE_COUNT):
                for entry in decode_entries(line, DecodeErrorLog()):
                    return entry if entry.get("type") == "session" else {}
    except (OSError, EOFError, zstd.ZstdError):
        pass
    return {}


def _open_decompressed_stream(stream: IO[bytes], is_limited: bool) -> IO[bytes]:
    """Return `stream`, decompressed if it is zstd. If `is_limited`, raise OSError past the size limit."""
    is_compressed = stream.read(len(_ZSTD_MAGIC)) == _ZSTD_MAGIC
    remaining_bytes = BASE_DECOMPRESSED_BYTES + MAX_COMPRESSION_RATIO * stream.seek(0, os.SEEK_END)
    stream.seek(0)
    if not is_compressed:
        return stream
    try:
        with zstd.ZstdFile(stream) as trial_stream:
            while is_limited and (block := trial_stream.read(2**20)):
                remaining_bytes -= len(block)
                if remaining_bytes < 0:
                    raise OSError(f"expands past the limit of {MAX_COMPRESSION_RATIO} times its size")
    except (EOFError, zstd.ZstdError):
        pass  # The entries before the corruption can still be read.
    stream.seek(0)
    return cast("IO[bytes]", zstd.ZstdFile(stream))


def _build_run_error_entry(source: TranscriptSource) -> JsonObject:
    """Represent a cron run that has no transcript as a failed reply from the gateway."""
    message = {
        "role": "assistant",
        "provider": "openclaw",
        "responseId": source.session_id,
        "timestamp": source.timestamp,
        "content": [],
        "stopReason": "error",
        "errorMessage": source.error,
    }
    return {"type": "message", "id": "error", "message": message}
