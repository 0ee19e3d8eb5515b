"""Records which sessions have changed since the derived tables were last updated."""

from oc_tui.index.derived.message_keys import MAX_MESSAGE_INDEX, build_key_range_sql

_KEEP_LOWEST_INDEX = (
    "ON CONFLICT (session_rowid) DO UPDATE SET first_index = min(first_index, excluded.first_index)"
)

MARK_STALE_SQL = f"INSERT INTO stale_sessions VALUES (:session_rowid, :message_index) {_KEEP_LOWEST_INDEX}"

IS_STALE_MESSAGE_SQL = build_key_range_sql("stale_sessions.session_rowid", "first_index")
"""Joins `stale_sessions` to a table with a `message_key` column."""

# Derived rows copy some session columns, so a change in one of them makes every message stale.
STALE_SESSIONS_SCHEMA = f"""
    CREATE TABLE stale_sessions (session_rowid INTEGER PRIMARY KEY, first_index);
    CREATE TRIGGER mark_replaced_session BEFORE INSERT ON sessions BEGIN
        INSERT INTO stale_sessions VALUES (NEW.rowid, {MAX_MESSAGE_INDEX} * EXISTS (
            SELECT 1 FROM sessions WHERE rowid = NEW.rowid
            AND (agent, kind, job, cwd) = (NEW.agent, NEW.kind, NEW.job, NEW.cwd)
        )) {_KEEP_LOWEST_INDEX};
    END;
    CREATE TRIGGER mark_deleted_session AFTER DELETE ON sessions BEGIN
        INSERT INTO stale_sessions VALUES (OLD.rowid, 0) {_KEEP_LOWEST_INDEX};
    END;
"""
