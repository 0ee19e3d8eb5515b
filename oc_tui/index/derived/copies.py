"""Assigns each message that several sessions contain to the oldest of them, so that it counts once."""

import sqlite3

from oc_tui.index.derived.message_keys import build_key_range_sql, build_message_key, split_message_key
from oc_tui.index.derived.stale_sessions import IS_STALE_MESSAGE_SQL, MARK_STALE_SQL
from oc_tui.models import MESSAGE_INDEX_BITS, VARIANT_BITS

_VARIANT_MASK = 2**VARIANT_BITS - 1

IS_ORIGINAL_SQL = "message_key NOT IN (SELECT message_key FROM message_copies)"


_SELECT_AFFECTED_IDENTITIES = f"""
    SELECT message_usage.uid >> {VARIANT_BITS} FROM stale_sessions
    CROSS JOIN message_usage ON {IS_STALE_MESSAGE_SQL}
    CROSS JOIN occurrences
    ON occurrences.uid BETWEEN message_usage.uid & ~{_VARIANT_MASK} AND message_usage.uid | {_VARIANT_MASK}
    WHERE (occurrences.session_rowid << {MESSAGE_INDEX_BITS} | message_index) != message_key
    UNION SELECT identity FROM stale_sessions
    CROSS JOIN message_copies ON {build_key_range_sql("session_rowid")}
    UNION SELECT identity FROM stale_sessions CROSS JOIN message_copies ON owner_rowid = session_rowid"""

# Within the oldest session the last variant counts, since it is the longest.
_SELECT_OCCURRENCES = f"""
    SELECT value, session_rowid, message_index, uid FROM json_each(?)
    CROSS JOIN occurrences
    ON uid BETWEEN value << {VARIANT_BITS} AND value << {VARIANT_BITS} | {_VARIANT_MASK}
    LEFT JOIN sessions ON sessions.rowid = session_rowid
    ORDER BY sessions.id IS NULL, started_at, updated_at, sessions.id, message_index DESC"""


def update_message_copies(database: sqlite3.Connection) -> None:
    """Reassign the shared messages of stale sessions, and mark the sessions that this affects as stale."""
    identities = str([identity for (identity,) in database.execute(_SELECT_AFFECTED_IDENTITIES)])
    owners: dict[int, tuple[int, int]] = {}
    new_rows = set()
    for identity, session_rowid, message_index, uid in database.execute(_SELECT_OCCURRENCES, (identities,)):
        if identity in owners:
            owner_rowid, owner_uid = owners[identity]
            message_key = build_message_key(session_rowid, message_index)
            new_rows.add((message_key, identity, owner_rowid, None if uid == owner_uid else uid))
        else:
            owners[identity] = session_rowid, uid
    sql = "SELECT message_copies.* FROM json_each(?) CROSS JOIN message_copies ON identity = value"
    old_rows = set(database.execute(sql, (identities,)))
    database.executemany(
        "DELETE FROM message_copies WHERE message_key = ?", [row[:1] for row in old_rows - new_rows]
    )
    database.executemany("INSERT INTO message_copies VALUES (?, ?, ?, ?)", new_rows - old_rows)
    locations = [split_message_key(row[0]) for row in old_rows ^ new_rows]
    database.executemany(
        MARK_STALE_SQL, [{"session_rowid": rowid, "message_index": index} for rowid, index in locations]
    )
