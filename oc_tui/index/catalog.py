"""The catalog: the SQLite half of the index. Defines its tables and the encoding of its values."""

import marshal
import os
import sqlite3
import time
import unicodedata
import zlib
from typing import Any

from oc_tui.compat import zstd
from oc_tui.errors import CorruptIndexError
from oc_tui.index.command_records import COMMANDS_SCHEMA
from oc_tui.index.common_substrings import COMMON_SUBSTRINGS
from oc_tui.index.derived.schema import COPIES_SCHEMA, REPORT_SCHEMA
from oc_tui.index.derived.stale_sessions import STALE_SESSIONS_SCHEMA
from oc_tui.index.library_errors import translate_library_errors
from oc_tui.index.store_records import STORE_SCHEMA
from oc_tui.index.vocabulary import VOCABULARY_SCHEMA
from oc_tui.models import MESSAGE_INDEX_BITS, Message, MessagePart, Session, Usage

FORMAT = 13
"""Increment it with any change to what is stored or how it is derived, so that caches are rebuilt."""


SESSION_COLUMNS = ", ".join(f'"{field}"' for field in Session._fields)

_TABLES = f"""
    CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    INSERT INTO meta VALUES
        ('revision', 0),          -- the number of commits
        ('opstamp', 0),           -- identifies the matching commit of the text index
        ('index_checksum', 0),    -- of the text index's files; 0 during an update
        ('fingerprint', 0),       -- of the state directory; 0 unless all of it is indexed
        ('vocabulary', 1),        -- whether the vocabulary holds every term
        ('last_id', 0),           -- the largest session rowid or session set id
        ('has_deleted_text', 0),  -- whether the files may hold text that the state directory has lost
        ('created_at', 0),
        ('indexed_at', 0);        -- 0 until the first update has finished

    CREATE TABLE sessions ("rowid" INTEGER PRIMARY KEY, {SESSION_COLUMNS.partition(", ")[2]});
    CREATE INDEX sessions_by_id ON sessions (id);
    CREATE INDEX successors ON sessions (previous_id) WHERE previous_id != '';
    CREATE INDEX report_recipients ON sessions (id) WHERE reported_children != '';
    CREATE INDEX run_log_sessions ON sessions (source_kind) WHERE source_kind = 'run_log';
    CREATE INDEX sessions_by_title
        ON sessions (title, has_explicit_title, updated_at, started_at, entry_count) WHERE has_explicit_title;

    -- The inputs from which each session was indexed. It has a row for sessions without messages too.
    CREATE TABLE session_states (
        rowid INTEGER PRIMARY KEY, agent, id, sources_checksum, metadata_checksum, summary, branches);
    CREATE INDEX session_states_by_id ON session_states (id);
    -- The state from which indexing resumes after an append.
    CREATE TABLE checkpoints (rowid INTEGER PRIMARY KEY, state);
    -- For a session in a database, a checksum of the event rows before `next_seq` as they were indexed.
    CREATE TABLE row_checksums (rowid INTEGER PRIMARY KEY, path, session_id, next_seq, checksum);
    {STORE_SCHEMA}
    -- session_rowid is 0 for an error in a store.
    CREATE TABLE read_errors (session_rowid INTEGER, path, cause, item_count);
    CREATE INDEX read_errors_by_session ON read_errors (session_rowid);

    -- Compressed consecutive messages. The key is the session's rowid, then the first message's index.
    CREATE TABLE message_chunks (chunk_key INTEGER PRIMARY KEY, messages);
    CREATE TABLE occurrences (
        uid INTEGER, session_rowid INTEGER, message_index, PRIMARY KEY (uid, session_rowid)) WITHOUT ROWID;

    -- A message is indexed once, under the id of the set of sessions that contain it.
    -- The id of a set with one session is that session's rowid, and has no row here.
    CREATE TABLE session_sets (
        session_set_id INTEGER, session_rowid INTEGER, PRIMARY KEY (session_set_id, session_rowid))
        WITHOUT ROWID;
    CREATE INDEX session_sets_by_session ON session_sets (session_rowid);

    {VOCABULARY_SCHEMA}
    {STALE_SESSIONS_SCHEMA}{COPIES_SCHEMA}{COMMANDS_SCHEMA}{REPORT_SCHEMA}
"""

# The cache is also invalid after a change to a table, an indexed list, the fields of a record, or the
# Unicode version, which decides what is a symbol and how text is normalized.
_RECORD_FIELDS = (Message._fields, MessagePart._fields, Usage._fields)
_FORMAT_ID = FORMAT << 32 | zlib.crc32(
    repr((_TABLES, sorted(COMMON_SUBSTRINGS), _RECORD_FIELDS, unicodedata.unidata_version)).encode()
)
SCHEMA = f"{_TABLES} INSERT INTO meta VALUES ('format', {_FORMAT_ID});"


def get_catalog_path(generation_directory: str) -> str:
    return os.path.join(generation_directory, "catalog.sqlite")


def create_catalog(generation_directory: str) -> None:
    with translate_library_errors():
        connection = sqlite3.connect(get_catalog_path(generation_directory))
        try:
            connection.executescript(f"""
                PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
                BEGIN; {SCHEMA}
                UPDATE meta SET value = {int(time.time() * 1000)} WHERE name = 'created_at';
                COMMIT""")
        finally:
            connection.close()


def connect(generation_directory: str) -> sqlite3.Connection:
    path = get_catalog_path(generation_directory)
    if not os.path.isfile(path):
        raise CorruptIndexError(f"{path} is missing")
    with translate_library_errors():
        return sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)


def begin_read(generation_directory: str) -> tuple[sqlite3.Connection, dict[str, int]]:
    """Return a connection in a new read transaction, and the `meta` table as of that transaction."""
    connection = connect(generation_directory)
    try:
        connection.execute("BEGIN")
        return connection, read_meta(connection)
    except BaseException:
        connection.close()
        raise


def read_meta(connection: sqlite3.Connection) -> dict[str, int]:
    try:
        meta = dict(connection.execute("SELECT name, value FROM meta"))
    except sqlite3.DatabaseError as error:
        raise CorruptIndexError(f"cannot read the catalog's meta table: {error}") from error
    if meta.get("format") != _FORMAT_ID:
        raise CorruptIndexError(f"catalog format mismatch: found={meta.get('format')}, expected={_FORMAT_ID}")
    return meta


class ChunkCodec:
    """Serializes and compresses built-in values. marshal needs no import and is as fast as orjson."""

    def __init__(self) -> None:
        parameter = zstd.CompressionParameter
        self._compressor = zstd.ZstdCompressor(
            options={parameter.compression_level: 2, parameter.checksum_flag: 1}
        )

    def pack(self, value: Any) -> bytes:
        return self._compressor.compress(marshal.dumps(value), zstd.ZstdCompressor.FLUSH_FRAME)

    def pack_messages(self, messages: list[Message]) -> bytes:
        """Each message is serialized separately, so that a reader decodes only those that it needs."""
        return self.pack(list(map(encode_message, messages)))


def decompress(packed: bytes) -> bytes:
    try:
        return zstd.decompress(packed)
    except (zstd.ZstdError, TypeError) as error:
        raise CorruptIndexError(f"cannot decompress a value of the catalog: {error}") from error


def unpack(packed: bytes) -> Any:
    return marshal.loads(decompress(packed))


def unpack_messages(chunk: bytes) -> list[Message]:
    return list(map(decode_message, unpack(chunk)))


_PARTS_INDEX, _USAGE_INDEX = Message._fields.index("parts"), Message._fields.index("usage")


def encode_message(message: Message) -> bytes:
    """marshal rejects named tuples, so they are stored as plain tuples in field order."""
    fields: list[Any] = list(message)
    fields[_PARTS_INDEX] = tuple(map(tuple, message.parts))
    fields[_USAGE_INDEX] = message.usage and tuple(message.usage)
    return marshal.dumps(fields)


def decode_message(encoded: bytes) -> Message:
    """Decode one item of an unpacked chunk."""
    fields = marshal.loads(encoded)
    fields[_PARTS_INDEX] = tuple(map(MessagePart._make, fields[_PARTS_INDEX]))
    fields[_USAGE_INDEX] = fields[_USAGE_INDEX] and Usage._make(fields[_USAGE_INDEX])
    return Message._make(fields)


_BOOLEAN_COLUMNS = [index for index, kind in enumerate(Session.__annotations__.values()) if kind is bool]


def decode_session(row: Any) -> Session:
    """Convert a row of SESSION_COLUMNS. SQLite returns booleans as integers."""
    values = list(row)
    for index in _BOOLEAN_COLUMNS:
        values[index] = bool(values[index])
    return Session._make(values)


def get_chunk_key_range(session_rowid: int, first_index: int = 0) -> tuple[int, int]:
    """Return the inclusive range of keys of a session's chunks that start at `first_index` or later."""
    return session_rowid << MESSAGE_INDEX_BITS | first_index, (session_rowid + 1 << MESSAGE_INDEX_BITS) - 1


def get_first_index(chunk_key: int) -> int:
    """Return the index, in its session, of the first message of a chunk."""
    return chunk_key & ((1 << MESSAGE_INDEX_BITS) - 1)
