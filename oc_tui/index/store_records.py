"""The catalog's copy of the store listings, from which the sources of a session are loaded."""

import marshal
import sqlite3
from collections.abc import Callable, Collection
from typing import Any

from oc_tui.models import ReadError
from oc_tui.openclaw.models import SessionMetadata, StoreRecord, TranscriptSource

STORE_SCHEMA = """
    -- `name` identifies a store. `checksum` is that of its file signatures when `state` was produced.
    CREATE TABLE stores (rowid INTEGER PRIMARY KEY, name BLOB UNIQUE, checksum, state);
    -- An item is a file or a row of a store. session_id is empty for an error.
    CREATE TABLE store_records (store_rowid, item, session_id, linked_id, record);
    CREATE INDEX store_records_by_item ON store_records (store_rowid, item);
    CREATE INDEX store_records_by_session ON store_records (session_id);
    CREATE INDEX store_records_by_link ON store_records (linked_id) WHERE linked_id IS NOT NULL;
"""

FetchRows = Callable[..., list[Any]]
"""Runs a query with positional parameters and returns its rows."""

_VALUE_TYPES: tuple[Any, ...] = (TranscriptSource, SessionMetadata, ReadError)


def replace_items(
    database: sqlite3.Connection, store_rowid: int, items: dict[Any, list[StoreRecord]], is_new_store: bool
) -> set[str]:
    """Replace the records of `items`, and return the session ids whose records differ as a result."""
    changed_ids: set[str] = set()
    inserted_rows = []
    condition = "FROM store_records WHERE store_rowid = ? AND item = ?"
    for name, records in items.items():
        key = (store_rowid, name.encode(errors="surrogatepass") if isinstance(name, str) else name)
        rows = set(map(_encode_record, records))
        old_rows = (
            set()
            if is_new_store
            else set(database.execute(f"SELECT session_id, linked_id, record {condition}", key))
        )
        if rows != old_rows:
            changed_ids.update(session_id for session_id, _, _ in rows ^ old_rows)
            if old_rows:
                database.execute(f"DELETE {condition}", key)
            inserted_rows += [key + row for row in rows]
    database.executemany("INSERT INTO store_records VALUES (?, ?, ?, ?, ?)", inserted_rows)
    return changed_ids - {""}


def delete_store(database: sqlite3.Connection, store_rowid: int) -> set[str]:
    """Delete a store with its records, and return their session ids."""
    condition = "FROM store_records WHERE store_rowid = ?"
    session_ids = {
        session_id for (session_id,) in database.execute(f"SELECT session_id {condition}", (store_rowid,))
    }
    database.execute(f"DELETE {condition}", (store_rowid,))
    database.execute("DELETE FROM stores WHERE rowid = ?", (store_rowid,))
    return session_ids - {""}


def find_linking_ids(fetch_rows: FetchRows, linked_ids: Collection[str]) -> set[str]:
    """Return the ids of the sessions whose metadata has one of `linked_ids`."""
    sql = "SELECT session_id FROM store_records WHERE linked_id IN (SELECT value FROM json_each(?))"
    return {session_id for (session_id,) in fetch_rows(sql, _encode_ids(linked_ids))}


def load_records(fetch_rows: FetchRows, session_ids: Collection[str] | None) -> list[StoreRecord]:
    """Return the records of `session_ids` and of the ids that they link to; with None, of all sessions."""
    if session_ids is None:
        rows = fetch_rows("SELECT session_id, record FROM store_records WHERE session_id != ''")
    else:
        sql = """
            WITH ids AS (SELECT value FROM json_each(?))
            SELECT session_id, record FROM store_records WHERE session_id IN (
                SELECT * FROM ids UNION SELECT linked_id FROM store_records WHERE session_id IN ids)"""
        rows = fetch_rows(sql, _encode_ids(session_ids))
    return [_decode_record(session_id, encoded) for session_id, encoded in rows]


def load_errors(fetch_rows: FetchRows) -> list[ReadError]:
    return [record.value for record in load_records(fetch_rows, [""]) if isinstance(record.value, ReadError)]


def _encode_ids(ids: Collection[str]) -> str:
    import json

    return json.dumps(list(ids), ensure_ascii=False)


def _encode_record(record: StoreRecord) -> tuple[str, str | None, bytes]:
    agent, session_id, value = record
    linked_id = value.linked_id if isinstance(value, SessionMetadata) else ""
    fields: Any = tuple(value)
    # Version 2 of marshal encodes equal values as equal bytes.
    return (
        session_id,
        linked_id or None,
        marshal.dumps((agent, _VALUE_TYPES.index(type(value)), fields), 2),
    )


def _decode_record(session_id: str, encoded: bytes) -> StoreRecord:
    agent, type_index, fields = marshal.loads(encoded)
    return StoreRecord(agent, session_id, _VALUE_TYPES[type_index]._make(fields))
