"""Context managers that add data to a history and remove it on exit."""

import os
import shutil
import sqlite3
from contextlib import closing, contextmanager

import orjson

from benchmarks.histories import JSONL, call_generator
from benchmarks.sqlite_layout import insert_event
from oc_tui.compat import zstd
from tests.builder import StateBuilder

ARCHIVED_TEXT, LARGE_OUTPUT_TEXT = "the quollarchive tapes are offsite", "fatal: dugongstream lost its place"

_AGENT_NAME = "large"


def generate_large_outputs(seed):
    """Tool outputs for `add_large_sessions`: 10 MB for each of the two."""
    return call_generator("generate_outputs", seed + 1, 20 * 10**6)


@contextmanager
def add_large_sessions(history, outputs):
    """A compressed archive and a single 10 MB output, each with a known line in its middle."""
    agent_directory, half_count = history.root / "agents" / _AGENT_NAME, len(outputs) // 2
    shutil.rmtree(agent_directory, ignore_errors=True)
    try:
        store = StateBuilder(history.root).get_store(history.layout.lower(), _AGENT_NAME)
        with store.create_chat().batch() as archive:
            for turn, output in enumerate(outputs[:half_count]):
                archive.add_user_message(ARCHIVED_TEXT if turn == half_count // 2 else f"look at part {turn}")
                archive.add_command(f"cat part-{turn}.log", output)
                archive.add_reply(f"Part {turn} is in order.")
        archive.delete(compressed=True)
        with store.create_chat().batch() as chat:
            middle = half_count + half_count // 2
            chat.add_user_message("print the whole log")
            chat.add_command(
                "cat whole.log",
                "\n".join([*outputs[half_count:middle], LARGE_OUTPUT_TEXT, *outputs[middle:]]),
            )
            chat.add_reply("That is all of it.")
        yield
    finally:
        shutil.rmtree(agent_directory, ignore_errors=True)


@contextmanager
def open_appender(history, session):
    """Yield a function that adds one user message to a session of the agent `main`."""
    agent = history.root / "agents" / "main"
    with (_open_file_appender if history.layout == JSONL else _open_database_appender)(agent, session) as (
        last,
        write,
    ):
        entries = [orjson.loads(last)]

        def append(text):
            before = entries[-1]
            message = {"role": "user", "content": text, "timestamp": before["message"]["timestamp"] + 1}
            entries.append(
                before | {"id": f"{len(entries):08x}", "parentId": before["id"], "message": message}
            )
            write(orjson.dumps(entries[-1]))

        yield append


@contextmanager
def _open_file_appender(agent, session):
    path = agent / "sessions" / f"{session}.jsonl"
    before = path.stat()

    def write(line):
        with path.open("ab") as file:
            file.write(line + b"\n")

    try:
        yield path.read_bytes().rsplit(b"\n", 2)[1], write
    finally:
        os.truncate(path, before.st_size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@contextmanager
def _open_database_appender(agent, session):
    events = "transcript_events WHERE session_id = ?"
    update_session_sql = (
        "UPDATE session_windows SET transcript_updated_at = transcript_updated_at + ? WHERE session_id = ?"
    )
    # Kept open, as a gateway does, so that the new rows stay in the write-ahead log.
    with closing(sqlite3.connect(agent / "agent" / "openclaw-agent.sqlite")) as database:
        required = _relax_table_constraints(database)
        last_row = f"SELECT seq, event_json, event_zstd FROM {events} ORDER BY seq DESC LIMIT 1"
        [(last, plain, packed)] = database.execute(last_row, (session,))
        added = 0

        def write(line):
            nonlocal added
            with database:
                insert_event(database, session, last + added + 1, line, **required)
                database.execute(update_session_sql, (1, session))
            added += 1

        try:
            yield plain or zstd.decompress(packed), write
        finally:
            with database:
                database.execute(f"DELETE FROM {events} AND seq > ?", (session, last))
                database.execute(update_session_sql, (-added, session))


def _relax_table_constraints(database):
    """Accept rows in OpenClaw's own, stricter table. Return the additional columns that it requires."""
    database.create_function("octet_length", 1, len, deterministic=True)  # Not in SQLite before 3.43.
    database.execute("PRAGMA ignore_check_constraints = ON")
    columns = [column[1] for column in database.execute("PRAGMA table_info(transcript_events)")]
    return {"created_at": 0} if "created_at" in columns else {}
