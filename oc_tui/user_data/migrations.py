"""The schema of the marks file, as the steps from an empty database to each format."""

import sqlite3

APPLICATION_ID = 0x4F435455  # "OCTU"

_MIGRATIONS = (
    # Format 1
    (
        "CREATE TABLE pins (agent TEXT, session_id TEXT, pinned INTEGER NOT NULL,"
        " PRIMARY KEY (agent, session_id)) WITHOUT ROWID",
        "CREATE TABLE titles (agent TEXT, session_id TEXT, title TEXT NOT NULL,"
        " PRIMARY KEY (agent, session_id)) WITHOUT ROWID",
        "CREATE TABLE messages (agent TEXT, timestamp INTEGER, message_id TEXT,"
        " PRIMARY KEY (agent, timestamp, message_id)) WITHOUT ROWID",
        "CREATE TABLE commands (digest TEXT PRIMARY KEY) WITHOUT ROWID",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    # Format 2: a star names the session to save, and can find its message under a new id.
    (
        "ALTER TABLE messages ADD COLUMN session_id TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE messages ADD COLUMN digest TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE commands ADD COLUMN agent TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE commands ADD COLUMN session_id TEXT NOT NULL DEFAULT ''",
    ),
)

FORMAT = len(_MIGRATIONS)


def migrate_schema(database: sqlite3.Connection, current_format: int) -> None:
    """Upgrade from `current_format`, which is 0 for a new file, within the caller's transaction."""
    for statements in _MIGRATIONS[current_format:]:
        for statement in statements:
            database.execute(statement)
    if current_format < FORMAT:
        database.execute(f"PRAGMA user_version = {FORMAT}")
