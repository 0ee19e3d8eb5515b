"""Copies a JSONL history into the SQLite layout, on the tables of the test builder.

As after a migration, live transcripts are in the database and archives stay files. So does the cron state.
"""

import json
import shutil

from oc_tui.compat import zstd
from tests.builder import StateBuilder

_COMPRESSED_SIZES = range(1 << 10, 4 << 20)
# Real rows carry a report of about this size, which a reader has to get past.
_PROMPT_REPORT = {"entries": [{"name": f"tool_{n}", "summaryChars": n} for n in range(300)]}


def copy_history(source, target):
    state = StateBuilder(target)
    for agent in sorted((source / "agents").iterdir()):
        _copy_agent(agent / "sessions", state.get_store("sqlite", agent.name))
    shutil.copytree(source / "cron", target / "cron")
    shutil.copy(source / "truth.json", target)


def insert_event(database, session, seq, line, **columns):
    packed = len(line) in _COMPRESSED_SIZES
    columns |= {"event_zstd": zstd.compress(line, 1)} if packed else {"event_json": line.decode()}
    _insert_row(
        database, "transcript_events", session_id=session, seq=seq, event_utf8_bytes=len(line), **columns
    )


def _insert_row(database, table, **row):
    placeholders = ", ".join("?" * len(row))
    database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({placeholders})", tuple(row.values()))


def _copy_agent(sessions, store):
    shutil.copytree(sessions, store.sessions, ignore=shutil.ignore_patterns("*.jsonl", "sessions.json"))
    with store.connect() as database:
        database.execute("PRAGMA journal_mode = OFF")
        for key, entry in json.loads((sessions / "sessions.json").read_text()).items():
            session, updated_at = entry["sessionId"], entry["updatedAt"]
            _insert_row(
                database, "session_nodes", session_key=key, current_session_id=session, entry_valid=1,
                entry_json=json.dumps({**entry, "systemPromptReport": _PROMPT_REPORT}), updated_at=updated_at,
                pinned_at=entry.get("pinnedAt"), display_name=entry.get("displayName"),
            )  # fmt: skip
            _insert_row(
                database, "session_windows", session_id=session, session_key=key, created_at=updated_at,
                transcript_updated_at=updated_at,
            )  # fmt: skip
            _insert_row(database, "transcript_rewrite_watermarks", session_id=session, generation="1")
            for seq, line in enumerate((sessions / f"{session}.jsonl").read_bytes().splitlines()):
                insert_event(database, session, seq, line)
    store.execute_sql("PRAGMA journal_mode = WAL")
