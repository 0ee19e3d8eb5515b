"""Writes the catalog's per-session rows, and compares them with the stores to find the sessions to read."""

import json
import os
from collections.abc import Iterable

from oc_tui.index import catalog
from oc_tui.index.session_indexer import (
    IndexTask,
    SessionState,
    compute_content_checksum,
    compute_metadata_checksum,
)
from oc_tui.index.writer import Writer
from oc_tui.models import ReadError, Session
from oc_tui.openclaw.parsing.transcript_builder import TranscriptSummary
from oc_tui.openclaw.sessions import SessionSources
from oc_tui.text.sanitize import strip_control_characters

STORE_ERROR_ROWID = 0
"""The `session_rowid` of read errors that belong to no session."""

_REPLACE_SESSION = f"REPLACE INTO sessions VALUES ({', '.join('?' * len(Session._fields))})"


def reconcile_sessions(
    writer: Writer, sessions: dict[tuple[str, str], SessionSources], session_ids: set[str] | None
) -> list[IndexTask]:
    """Delete indexed sessions that are not in `sessions`, update metadata, and return tasks, newest first.

    `session_ids` are the ids of the only sessions that can have changed, or None for all.
    """
    sql = "SELECT rowid, agent, id, sources_checksum, metadata_checksum FROM session_states"
    if session_ids is None:
        rows = writer.database.execute(sql).fetchall()
    else:
        sql += " WHERE id IN (SELECT value FROM json_each(?))"
        rows = writer.database.execute(sql, (json.dumps(list(session_ids)),)).fetchall()
    new_sessions, tasks = dict(sessions), []
    for rowid, agent, session_id, sources_checksum, metadata_checksum in rows:
        sources = new_sessions.pop((agent, session_id), None)
        if sources is None:
            _delete_session(writer, rowid)
        elif compute_content_checksum(sources) != sources_checksum:
            tasks.append(IndexTask(rowid, sources, False, _read_checkpoint(writer, rowid)))
        elif compute_metadata_checksum(sources) != metadata_checksum:
            _update_metadata(writer, rowid, sources)
    tasks += [
        IndexTask(writer.allocate_id(), sources, True)
        for sources in sorted(new_sessions.values(), key=lambda sources: -sources.recency)
    ]
    return sorted(tasks, key=lambda task: -task.session_sources.recency)


def save_session_state(writer: Writer, task: IndexTask, state: SessionState) -> None:
    execute = writer.database.execute
    execute(
        "REPLACE INTO session_states VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            task.rowid,
            task.session_sources.agent,
            task.session_sources.id,
            state.sources_checksum,
            state.metadata_checksum,
            state.summary,
            state.branches,
        ),
    )
    if state.session is None:
        execute("DELETE FROM sessions WHERE rowid = ?", (task.rowid,))
    elif task.is_new:
        execute(_REPLACE_SESSION, state.session)
    else:
        _replace_session(writer, state.session)
    if state.errors or not task.is_new:
        replace_read_errors(writer, task.rowid, state.errors)
    if state.checkpoint:
        execute("REPLACE INTO checkpoints VALUES (?, ?)", (task.rowid, state.checkpoint))
    elif not task.is_new:
        execute("DELETE FROM checkpoints WHERE rowid = ?", (task.rowid,))
    if state.indexed_rows:
        source = task.session_sources.sources[0]
        values = task.rowid, os.fsencode(source.path), source.session_id, *state.indexed_rows
        execute("REPLACE INTO row_checksums VALUES (?, ?, ?, ?, ?)", values)
    elif not task.is_new:
        execute("DELETE FROM row_checksums WHERE rowid = ?", (task.rowid,))


def replace_read_errors(writer: Writer, session_rowid: int, errors: Iterable[ReadError]) -> None:
    writer.database.execute("DELETE FROM read_errors WHERE session_rowid = ?", (session_rowid,))
    for error in errors:
        path, cause = strip_control_characters(error.path), strip_control_characters(error.cause)
        writer.database.execute(
            "INSERT INTO read_errors VALUES (?, ?, ?, ?)", (session_rowid, path, cause, error.item_count)
        )


def _read_checkpoint(writer: Writer, rowid: int) -> bytes | None:
    row = writer.database.execute("SELECT state FROM checkpoints WHERE rowid = ?", (rowid,)).fetchone()
    return row[0] if row else None


def _delete_session(writer: Writer, rowid: int) -> None:
    writer.record_deleted_text()
    writer.remove_messages(rowid)
    for table in ("sessions", "session_states", "checkpoints", "row_checksums"):
        writer.database.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))
    replace_read_errors(writer, rowid, [])


def _update_metadata(writer: Writer, rowid: int, sources: SessionSources) -> None:
    """Apply a change, such as of a pin or a title, that leaves the messages as they are."""
    sql = "UPDATE session_states SET metadata_checksum = ? WHERE rowid = ?"
    writer.database.execute(sql, (compute_metadata_checksum(sources), rowid))
    sql = """
        SELECT summary, entry_count, size_bytes FROM session_states JOIN sessions USING (rowid)
        WHERE rowid = ?"""
    for packed_summary, entry_count, size_bytes in writer.database.execute(sql, (rowid,)).fetchall():
        summary = TranscriptSummary._make(catalog.unpack(packed_summary))
        _replace_session(writer, sources.build_session(rowid, summary, entry_count, size_bytes))


def _replace_session(writer: Writer, session: Session) -> None:
    sql = "SELECT 1 FROM sessions WHERE rowid = ? AND has_explicit_title AND title != ?"
    if writer.database.execute(sql, (session.rowid, session.title)).fetchone():
        writer.record_deleted_text()
    writer.database.execute(_REPLACE_SESSION, session)
