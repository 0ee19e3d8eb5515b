"""Describes the event rows of a session in an agent's database as a source."""

import sqlite3
from contextlib import closing, suppress
from typing import Any

from oc_tui.openclaw.json_values import as_count, as_name, as_timestamp
from oc_tui.openclaw.models import SourceRank, TranscriptSource
from oc_tui.openclaw.stores.reader import EVENTS_TABLE, WATERMARKS_TABLE
from oc_tui.openclaw.stores.sqlite_connection import Database, decode_column

WINDOWS_TABLE = "session_windows"
ESTIMATED_EVENT_BYTES = 1200
RECENT_EVENT_COUNT = 20


def build_event_source(
    path: str, session_id: str, last_seq: Any, updated_at: Any, generation: Any
) -> TranscriptSource:
    """The last three arguments are column values."""
    return TranscriptSource(
        SourceRank.LIVE_ROWS,
        session_id,
        path,
        signature=(last_seq, updated_at),
        size_bytes=(as_count(last_seq) + 1) * ESTIMATED_EVENT_BYTES,
        timestamp=as_timestamp(updated_at),
        table=EVENTS_TABLE,
        generation=decode_column(generation),
    )


def list_recently_appended_sources(path: str) -> list[TranscriptSource]:
    """Return the sources that have the newest events, without listing the other sessions.

    Return none if the database cannot be read. Its listing reports that.
    """
    sql = f"""
        WITH recent AS (SELECT session_id FROM {EVENTS_TABLE} ORDER BY rowid DESC LIMIT {RECENT_EVENT_COUNT})
        SELECT session_id,
            (SELECT max(seq) FROM {EVENTS_TABLE} WHERE session_id = recent.session_id),
            (SELECT transcript_updated_at FROM {WINDOWS_TABLE} WHERE session_id = recent.session_id),
            (SELECT generation FROM {WATERMARKS_TABLE} WHERE session_id = recent.session_id)
        FROM recent GROUP BY session_id"""
    with closing(Database(path)) as database, suppress(sqlite3.Error):
        return [
            build_event_source(path, as_name(decode_column(session_id)), *columns)
            for session_id, *columns in database.fetch_rows(sql)
        ]
    return []
