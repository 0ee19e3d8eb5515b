"""Reading beside a real writer process never modifies a database, its log or its journal."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from oc_tui.openclaw.stores import sqlite_connection
from oc_tui.openclaw.stores.sqlite_connection import Database
from oc_tui.paths import get_cache_root
from tests.engine.support import format_read_errors, list_titles, load_history

WRITER_SCRIPT = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    for statement in line.split(";"):
        connection.execute(statement).fetchall()
    print("done", flush=True)
connection.close()
"""
SPILLING_DELETE = (
    "PRAGMA cache_size = 1; BEGIN; DELETE FROM transcript_events; CREATE TABLE padding AS"
    " WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) SELECT zeroblob(4000) FROM n"
)


class WriterProcess:
    def __init__(self, path):
        command = [sys.executable, "-c", WRITER_SCRIPT, path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def execute(self, statements):
        print(statements, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "done\n"

    def close(self):
        if self._process.returncode is None:
            self._process.communicate()

    def kill(self):
        self._process.kill()
        self.close()


@pytest.fixture
def start_writer():
    writers = []

    def start(path):
        writers.append(WriterProcess(path))
        return writers[-1]

    yield start
    for writer in writers:
        writer.kill()


@pytest.fixture(params=["agents/main/agent/openclaw-agent.sqlite", "state/openclaw.sqlite"])
def database_path(request, state):
    state.sqlite.create_chat_with_turns("walnut")
    path = state.root / request.param
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
    return path


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def read_notes(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT text FROM notes").fetchall()


@pytest.mark.parametrize("log_content", [b"", b"not a log" * 100], ids=["empty", "no valid frame"])
@pytest.mark.parametrize("has_wal_index", [False, True])
def test_log_without_commits_is_kept(state, database_path, log_content, has_wal_index):
    Path(f"{database_path}-wal").write_bytes(log_content)
    expected = read_files(database_path.parent)
    if has_wal_index:
        Path(f"{database_path}-shm").touch()
    assert list_titles(load_history(state)) == ["walnut"]
    if has_wal_index:
        Path(f"{database_path}-shm").unlink()
    assert read_files(database_path.parent) == expected


def test_log_of_empty_database_is_kept(state, database_path, start_writer):
    writer = start_writer(database_path)
    writer.execute("INSERT INTO notes VALUES ('committed')")
    writer.kill()
    os.truncate(database_path, 0)
    expected = read_files(database_path.parent)
    load_history(state)
    assert read_files(database_path.parent) == expected


@pytest.mark.parametrize("sidecar_suffixes", [(), ("-wal",), ("-wal", "-shm")], ids=str)
def test_commit_made_during_a_read_is_seen_and_survives_a_kill(database_path, start_writer, sidecar_suffixes):
    for suffix in sidecar_suffixes:
        Path(f"{database_path}{suffix}").touch()
    with closing(Database(str(database_path))) as database:
        assert database.fetch_rows("SELECT text FROM notes") == []
        writer = start_writer(database_path)
        writer.execute("INSERT INTO notes VALUES ('committed')")
        assert database.fetch_rows("SELECT text FROM notes") == [(b"committed",)]
        writer.kill()
        expected_log = Path(f"{database_path}-wal").read_bytes()
    assert Path(f"{database_path}-wal").read_bytes() == expected_log
    assert read_notes(database_path) == [("committed",)]


@pytest.mark.parametrize("event", ["writer starts", "writer exits"])
def test_sidecar_files_change_between_check_and_open(database_path, start_writer, monkeypatch, event):
    writer, open_database = start_writer(database_path), sqlite_connection._open_database
    if event == "writer exits":
        writer.execute("INSERT INTO notes VALUES ('committed')")

    def open_after_event(*arguments):
        monkeypatch.setattr(sqlite_connection, "_open_database", open_database)
        if event == "writer exits":
            writer.close()
        else:
            writer.execute("INSERT INTO notes VALUES ('committed')")
        return open_database(*arguments)

    monkeypatch.setattr(sqlite_connection, "_open_database", open_after_event)
    with closing(Database(str(database_path))) as database:
        assert database.fetch_rows("SELECT text FROM notes") == [(b"committed",)]
    writer.kill()
    assert read_notes(database_path) == [("committed",)]


def test_log_without_index_is_read_and_no_copy_remains(database_path, start_writer):
    writer = start_writer(database_path)
    writer.execute("INSERT INTO notes VALUES ('committed')")
    writer.kill()
    Path(f"{database_path}-shm").unlink()
    expected = read_files(database_path.parent)
    with closing(Database(str(database_path))) as database:
        assert database.fetch_rows("SELECT text FROM notes") == [(b"committed",)]
        assert os.listdir(f"{get_cache_root()}/recovery") == []
    assert read_files(database_path.parent) == expected


@pytest.fixture
def expected_titles(state):
    """Ten sessions, in a database that uses a rollback journal."""
    titles = [f"session {index}" for index in range(10)]
    for title in titles:
        state.sqlite.create_chat_with_turns(title, "padding " * 100)
    state.sqlite.execute_sql("PRAGMA journal_mode = DELETE")
    return titles


def test_hot_journal_is_honored_and_kept(state, expected_titles, start_writer):
    committed_content = state.sqlite.path.read_bytes()
    writer = start_writer(state.sqlite.path)
    writer.execute(SPILLING_DELETE)
    writer.kill()
    expected_files = read_files(state.sqlite.path.parent)
    assert len(expected_files) == 2 and expected_files[state.sqlite.path.name] != committed_content
    history = load_history(state)
    assert (list_titles(history), history.read_errors) == (expected_titles, [])
    assert read_files(state.sqlite.path.parent) == expected_files


def test_uncommitted_changes_in_rollback_mode_are_not_read(state, expected_titles, start_writer, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "BUSY_TIMEOUT_SECONDS", 0.01)
    load_history(state)
    writer = start_writer(state.sqlite.path)
    writer.execute(SPILLING_DELETE)
    assert "locked" in format_read_errors(load_history(state))
    writer.execute("ROLLBACK")
    history = load_history(state)
    assert (list_titles(history), history.read_errors) == (expected_titles, [])
