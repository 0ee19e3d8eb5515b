"""Listing an agent's database. Releases differ, so this tests for tables and columns, not for versions."""

import heapq
import marshal
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from oc_tui.models import PENDING_LABELS, ReadError
from oc_tui.openclaw.discovery import list_cold_directories
from oc_tui.openclaw.json_values import as_count, as_name, as_timestamp
from oc_tui.openclaw.models import (
    MetadataRank,
    SessionMetadata,
    SourceRank,
    Store,
    StoreListing,
    StoreRecord,
    TranscriptSource,
    find_changed_items,
)
from oc_tui.openclaw.session_metadata import (
    build_superseded_metadata,
    get_key_agent,
    get_metadata_precedence,
    parse_metadata,
    parse_run_status,
)
from oc_tui.openclaw.stores.jsonl_decoder import DecodeErrorLog, decode_entries
from oc_tui.openclaw.stores.reader import (
    ARCHIVES_TABLE,
    COLD_ARCHIVES_TABLE,
    EVENTS_TABLE,
    PAGE_BYTES,
    WATERMARKS_TABLE,
)
from oc_tui.openclaw.stores.sqlite_connection import (
    Database,
    build_read_error,
    decode_column,
    is_transient_error,
)
from oc_tui.openclaw.stores.sqlite_events import WINDOWS_TABLE, build_event_source

LATEST_KNOWN_SCHEMA_VERSION = 23
ESTIMATED_ARCHIVE_BYTES = 2**14
MIN_ROWID_TRACKING_SESSION_COUNT = 3000
"""With fewer sessions, one seek for each is cheaper than counting all events."""

_EVENT_TOTALS = "event totals"
_NODES_TABLE = "session_nodes"
_PENDING_INPUTS_TABLE = "session_pending_inputs"
# The columns that repeat fields of `entry_json`.
_NODE_COLUMNS = {
    "label": "label",
    "display_name": "displayName",
    "category": "category",
    "pinned_at": "pinnedAt",
    "archived_at": "archivedAt",
    "project_id": "projectId",
    "updated_at": "updatedAt",
    "parent_session_key": "parentSessionKey",
    "spawned_by": "spawnedBy",
}

RowsByTable = dict[str, dict[bytes, Any]]
"""For each table, what it says about each session id. For the nodes, about each session key."""


class _Node(NamedTuple):
    """A row of `session_nodes`. `checksum` is None if the row must be parsed again next time.

    The metadata stays serialized, because a listing loads and stores every node but needs few of them.
    """

    checksum: int | None
    current_id: bytes
    encoded_metadata: bytes

    @property
    def metadata(self) -> SessionMetadata:
        return SessionMetadata._make(marshal.loads(self.encoded_metadata))


def list_database(store: Store, previous_state: Any, max_session_count: int | None = None) -> StoreListing:
    """List the database, or only its `max_session_count` newest sessions. Each session id is an item."""
    with closing(Database(store.path)) as database:
        lister = _DatabaseLister(store, database, previous_state or {})
        try:
            if _has_history(database):
                if max_session_count:
                    lister.select_recent_sessions(max_session_count)
                lister.read_tables()
        except sqlite3.Error as error:
            lister.errors.append(build_read_error(store.path, "the database", error))
    return lister.build_listing()


def _has_history(database: Database) -> bool:
    """Releases before 2026.8 have a database of the same name without session tables."""
    if {"session_id", "seq", "event_json"} <= database.get_column_names(EVENTS_TABLE):
        return True
    rows = database.fetch_rows("SELECT name FROM sqlite_master WHERE type = 'table'")
    tables = [decode_column(name) for (name,) in rows]
    is_older = not tables or any(
        name.startswith(("schema_meta", "auth_profile", "cache_")) for name in tables
    )
    if not is_older or any("transcript" in name or name.startswith("session_") for name in tables):
        raise sqlite3.DatabaseError(
            f"no known OpenClaw release lacks the table {EVENTS_TABLE}; upgrade oc-tui"
        )
    return False


def _decode_name(value: object) -> str:
    return as_name(decode_column(value))


class _DatabaseLister:
    """Reads a few small columns of every session, and builds records only where they changed."""

    def __init__(self, store: Store, database: Database, previous_rows: RowsByTable) -> None:
        self._store, self._database, self._previous_rows = store, database, previous_rows
        self._rows: RowsByTable = {}
        self._changed_ids_by_table: dict[str, set[bytes]] = {}
        self._main_key = "main"
        self._selected_ids_by_key: dict[bytes, bytes] | None = None
        self.errors: list[ReadError] = []

    def select_recent_sessions(self, session_count: int) -> None:
        """Restrict the listing to the newest sessions. Its state is then of no use to a later listing."""
        rows = self._database.fetch_columns(_NODES_TABLE, "session_key", "current_session_id", "updated_at")
        newest_rows = heapq.nlargest(session_count, rows, key=lambda row: as_timestamp(row[2]))
        self._selected_ids_by_key = {key: session_id for key, session_id, _ in newest_rows}

    def read_tables(self) -> None:
        ((version,),) = self._database.fetch_rows("PRAGMA user_version")
        if version > LATEST_KNOWN_SCHEMA_VERSION:
            cause = f"unknown schema version {version} (the latest known is {LATEST_KNOWN_SCHEMA_VERSION})"
            self.errors.append(
                ReadError(self._store.path, f"{cause}, so data may be missing; upgrade oc-tui")
            )
        readers: dict[str, Callable[[], dict[bytes, Any]]] = {
            _NODES_TABLE: self._read_nodes,
            WINDOWS_TABLE: self._read_windows,
            WATERMARKS_TABLE: self._read_generations,
            EVENTS_TABLE: self._read_last_events,
            COLD_ARCHIVES_TABLE: self._read_cold_archives,
            ARCHIVES_TABLE: self._read_archives,
            _PENDING_INPUTS_TABLE: self._read_pending_inputs,
        }
        for table, read_table in readers.items():
            try:
                self._rows[table] = read_table()
            except sqlite3.Error as error:
                self.errors.append(build_read_error(self._store.path, f"the table {table}", error))
                if self.errors[-1].is_transient:
                    return

    def build_listing(self) -> StoreListing:
        nodes, previous_nodes = self._rows.get(_NODES_TABLE, {}), self._previous_rows.get(_NODES_TABLE, {})
        changed_ids = self._find_changed_ids()
        for unreadable_table in self._previous_rows.keys() - {*self._rows, _NODES_TABLE, _EVENT_TOTALS}:
            changed_ids.update(self._previous_rows[unreadable_table])
        # A key can have thousands of earlier transcripts, which most changes to its node do not affect.
        keys_with_changed_history = set()
        for key in find_changed_items(nodes, previous_nodes):
            versions = [_Node(*node) for node in (nodes.get(key), previous_nodes.get(key)) if node]
            changed_ids.update(node.current_id for node in versions)
            if len(versions) == 1 or len({build_superseded_metadata(node.metadata) for node in versions}) > 1:
                keys_with_changed_history.add(key)
        if keys_with_changed_history:
            windows = self._rows.get(WINDOWS_TABLE, {})
            changed_ids.update(name for name, row in windows.items() if row[0] in keys_with_changed_history)
        if self._selected_ids_by_key is not None:
            changed_ids &= set(self._selected_ids_by_key.values())
        current_nodes: dict[bytes, list[_Node]] = {}
        for checksum, current_id, encoded_metadata in nodes.values():
            if current_id in changed_ids:
                current_nodes.setdefault(current_id, []).append(_Node(checksum, current_id, encoded_metadata))
        items = {name: list(self._build_records(name, current_nodes.get(name, []))) for name in changed_ids}
        return StoreListing(items, self._rows, self.errors)

    def _read_nodes(self) -> dict[bytes, Any]:
        if not self._database.get_column_names(_NODES_TABLE) >= {"session_key", "current_session_id"}:
            raise sqlite3.DatabaseError("it is missing, or lacks session_key or current_session_id")
        for (main_key,) in self._database.fetch_columns("session_key_contract", "main_key")[:1]:
            self._main_key = _decode_name(main_key)
        nodes, previous_nodes = {}, self._previous_rows.get(_NODES_TABLE, {})
        for row in self._iterate_node_rows():
            key, current_id, entry_json = row[0], row[1], row[-1]
            # Version 2 of marshal encodes equal values as equal bytes.
            checksum = zlib.crc32(marshal.dumps((self._main_key, row[:-1]), 2))
            checksum = zlib.crc32(entry_json, checksum) if isinstance(entry_json, bytes) else checksum
            node = previous_nodes.get(key)
            if node is None or _Node._make(node).checksum != checksum:
                metadata, is_valid = self._parse_node(row)
                node = (checksum if is_valid else None, current_id, marshal.dumps(tuple(metadata), 2))
            nodes[key] = node
        return nodes

    def _iterate_node_rows(self) -> Iterator[Any]:
        columns = ("session_key", "current_session_id", "entry_valid", "owner_actor_id", *_NODE_COLUMNS)
        select = self._database.build_select(_NODES_TABLE, *columns, "entry_json")
        if self._selected_ids_by_key is not None:
            for key in self._selected_ids_by_key:
                yield from self._database.fetch_rows(f"{select} WHERE session_key = CAST(? AS TEXT)", [key])
            return
        sql, last_key = f"{select} WHERE session_key > ? ORDER BY session_key", ""
        while page := self._database.fetch_rows(sql, [last_key], PAGE_BYTES):
            yield from page
            if decode_column(page[-1][0]) <= last_key:
                break
            last_key = decode_column(page[-1][0])

    def _parse_node(self, row: Any) -> tuple[SessionMetadata, bool]:
        """Return a node's metadata and whether its JSON is valid. If not, the other columns stand in."""
        key, _, entry_valid, owner, *columns, entry_json = row
        error_log = DecodeErrorLog()
        documents = decode_entries(entry_json, error_log) if isinstance(entry_json, bytes) else []
        is_valid = not error_log.counts
        entry = documents[0] if documents and is_valid else {}
        fields = {
            field: decode_column(value) if isinstance(value, bytes) else value
            for field, value in zip(_NODE_COLUMNS.values(), columns, strict=True)
            if value is not None
        }
        metadata = parse_metadata(MetadataRank.NODE, _decode_name(key), fields | entry, self._main_key)
        if not is_valid:
            self.errors.append(ReadError(self._store.path, f"invalid entry_json for the key {metadata.key}"))
        is_deleted = entry_valid == -1 and is_valid and not entry
        return metadata._replace(owner=_decode_name(owner) or metadata.owner, deleted=is_deleted), is_valid

    def _read_windows(self) -> dict[bytes, Any]:
        columns = ("session_key", "transcript_updated_at", "channel", "previous_session_id", "status")
        return {
            row[0]: row[1:] for row in self._database.fetch_columns(WINDOWS_TABLE, "session_id", *columns)
        }

    def _read_generations(self) -> dict[bytes, Any]:
        return dict(self._database.fetch_columns(WATERMARKS_TABLE, "session_id", "generation"))

    def _read_last_events(self) -> dict[bytes, Any]:
        """Return the largest `seq` of each session."""
        last_seq_sql = f"SELECT max(seq) FROM {EVENTS_TABLE} WHERE session_id = "
        if (session_ids := self._find_appended_sessions()) is not None:
            last_seqs = dict(self._previous_rows[EVENTS_TABLE])
            for session_id in session_ids:
                rows = self._database.fetch_rows(f"{last_seq_sql} CAST(? AS TEXT)", [session_id])
                last_seqs[session_id] = rows[0][0]
                if rows[0][0] is None:
                    del last_seqs[session_id]
            return last_seqs
        # Seeking from one session to the next in the primary key reads no event.
        sql = f"""
            WITH RECURSIVE sessions(id) AS (
                SELECT min(session_id) FROM {EVENTS_TABLE}
                UNION ALL SELECT (SELECT min(session_id) FROM {EVENTS_TABLE} WHERE session_id > id)
                FROM sessions WHERE id IS NOT NULL)
            SELECT id, ({last_seq_sql} id) FROM sessions WHERE id IS NOT NULL"""
        return dict(self._database.fetch_rows(sql))

    def _find_appended_sessions(self) -> set[bytes] | None:
        """Return the only sessions that can have new events, or None if all of them must be examined.

        If no event was deleted, the new ones are those with a larger rowid than any before.
        """
        if len(self._rows.get(WINDOWS_TABLE, ())) < MIN_ROWID_TRACKING_SESSION_COUNT:
            return None
        previous_count, previous_rowid = self._previous_rows.get(_EVENT_TOTALS, {}).get(b"", (None, 0))
        sql = f"SELECT (SELECT count(*) FROM {EVENTS_TABLE}), (SELECT max(rowid) FROM {EVENTS_TABLE})"
        try:
            ((event_count, last_rowid),) = self._database.fetch_rows(sql)
        except sqlite3.OperationalError as error:
            if is_transient_error(error):
                raise
            return None  # A release could define the table without a rowid.
        self._rows[_EVENT_TOTALS] = {b"": (event_count, last_rowid)}
        if previous_count is None or EVENTS_TABLE not in self._previous_rows:
            return None
        sql = f"SELECT session_id FROM {EVENTS_TABLE} WHERE rowid > ? AND rowid <= ?"
        new_events = self._database.fetch_rows(sql, [previous_rowid, last_rowid])
        if event_count != previous_count + len(new_events):
            return None
        # A rewrite can reuse the rowids that it deleted.
        return {session_id for (session_id,) in new_events} | self._find_changed_ids()

    def _find_changed_ids(self) -> set[bytes]:
        """Return the session ids that differ in the tables read so far."""
        changed_ids: set[bytes] = set()
        for table in self._rows.keys() - {_NODES_TABLE, _EVENT_TOTALS}:
            if table not in self._changed_ids_by_table:
                previous_rows = self._previous_rows.get(table, {})
                self._changed_ids_by_table[table] = set(find_changed_items(self._rows[table], previous_rows))
            changed_ids |= self._changed_ids_by_table[table]
        return changed_ids

    def _read_cold_archives(self) -> dict[bytes, Any]:
        columns = ("session_id", "archive_name", "generation", "storage", "raw_bytes", "archived_at")
        archives = {}
        for session_id, archive_name, *values in self._database.fetch_columns(COLD_ARCHIVES_TABLE, *columns):
            file_name = os.path.basename(decode_column(archive_name))
            archives[session_id] = (file_name, self._store.files.get(f"cold/{file_name}"), *values)
        return archives

    def _read_archives(self) -> dict[bytes, Any]:
        return self._group_rows(ARCHIVES_TABLE, "generation", "session_key", "reason", "created_at")

    def _read_pending_inputs(self) -> dict[bytes, Any]:
        columns = ("input_id", "state", "accepted_at", "message_json", "consumed_event_id")
        return {
            session_id: sorted(inputs, key=lambda item: item[2])
            for session_id, rows in self._group_rows(_PENDING_INPUTS_TABLE, *columns).items()
            if (
                inputs := [
                    (_decode_name(input_id), _decode_name(state), as_timestamp(accepted_at), message)
                    for input_id, state, accepted_at, message, consumed_event_id in rows
                    if not consumed_event_id
                    and _decode_name(state) in PENDING_LABELS
                    and type(message) is bytes
                ]
            )
        }

    def _group_rows(self, table: str, *columns: str) -> dict[bytes, list[Any]]:
        groups: dict[bytes, list[Any]] = {}
        for row in self._database.fetch_columns(table, "session_id", *columns):
            groups.setdefault(row[0], []).append(row[1:])
        return groups

    def _get_row(self, table: str, name: Any) -> Any:
        return self._rows.get(table, {}).get(name)

    def _build_records(self, raw_id: bytes, current_nodes: list[_Node]) -> Iterator[StoreRecord]:
        metadata = self._build_metadata(raw_id, current_nodes)
        # A `session.store` can hold the sessions of all agents.
        agent = get_key_agent(metadata.key) or as_name(self._store.agent)
        session_id, has_source = _decode_name(raw_id), False
        for value in self._build_sources(raw_id, session_id):
            has_source = True
            yield (
                StoreRecord("", "", value)
                if type(value) is ReadError
                else StoreRecord(agent, session_id, value)
            )
        if has_source or metadata.key:
            yield StoreRecord(agent, session_id, metadata)

    def _build_metadata(self, raw_id: bytes, current_nodes: list[_Node]) -> SessionMetadata:
        key, _, channel, previous_id, status = self._get_row(WINDOWS_TABLE, raw_id) or (None,) * 5
        if current_nodes:
            metadata = min((node.metadata for node in current_nodes), key=get_metadata_precedence)
        elif node := self._get_row(_NODES_TABLE, key):
            metadata = build_superseded_metadata(_Node(*node).metadata)
        else:
            archive_keys = [
                archive_key for _, archive_key, _, _ in self._get_row(ARCHIVES_TABLE, raw_id) or ()
            ]
            key = key or next(iter(archive_keys), None)
            metadata = parse_metadata(MetadataRank.KEY_ONLY, _decode_name(key), {}, self._main_key)
        return metadata._replace(
            channel=metadata.channel or _decode_name(channel),
            previous_id=_decode_name(previous_id),
            continues_previous=bool(previous_id),
            run_status=parse_run_status(decode_column(status)) or metadata.run_status,
            pending_inputs=tuple(self._get_row(_PENDING_INPUTS_TABLE, raw_id) or ()),
        )

    def _build_sources(self, raw_id: bytes, session_id: str) -> Iterator[TranscriptSource | ReadError]:
        path = self._store.path
        if (last_seq := self._get_row(EVENTS_TABLE, raw_id)) is not None:
            generation = self._get_row(WATERMARKS_TABLE, raw_id)
            updated_at = (self._get_row(WINDOWS_TABLE, raw_id) or (None, None))[1]
            yield build_event_source(path, session_id, last_seq, updated_at, generation)
        if cold_archive := self._get_row(COLD_ARCHIVES_TABLE, raw_id):
            yield self._build_cold_source(session_id, cold_archive)
        for generation, _, reason, created_at in self._get_row(ARCHIVES_TABLE, raw_id) or ():
            yield TranscriptSource(
                SourceRank.ARCHIVE_ROW,
                session_id,
                path,
                signature=created_at,
                size_bytes=ESTIMATED_ARCHIVE_BYTES,
                timestamp=as_timestamp(created_at),
                end_reason="reset" if reason == b"reset" else "deleted",
                table=ARCHIVES_TABLE,
                generation=decode_column(generation),
            )

    def _build_cold_source(self, session_id: str, row: Any) -> TranscriptSource | ReadError:
        file_name, file_signature, generation, storage, size_bytes, archived_at = row
        source = TranscriptSource(
            SourceRank.COLD_ARCHIVE,
            session_id,
            self._store.path,
            signature=(generation, file_signature),
            size_bytes=as_count(size_bytes),
            timestamp=as_timestamp(archived_at),
        )
        if storage == b"sqlite":
            return source._replace(table=COLD_ARCHIVES_TABLE, generation=decode_column(generation))
        paths = [os.path.join(directory, file_name) for directory in list_cold_directories(self._store.path)]
        if path := next(filter(os.path.isfile, paths), None):
            return source._replace(path=path)
        return ReadError(paths[0], f"the cold transcript of session {session_id} is missing")
