"""The marks file: its formats, and its behavior under failures."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from oc_tui.errors import HistoryError
from oc_tui.user_data.locations import get_marks_path
from oc_tui.user_data.migrations import FORMAT
from oc_tui.user_data.store import (
    EMPTY_USER_DATA,
    MessageStar,
    UserData,
    UserDataStore,
    compute_persistent_digest,
)

SESSION = ("main", "s")
FORMAT_1_DATA = UserData(
    {("main", "s-1"): True, ("ops", "s-2"): False},
    {("main", "s-1"): "Größe 反代"},
    {("main", 1767225600000, "0a1b2c3d"): MessageStar()},
    {compute_persistent_digest("df -h"): ("", "")},
    {"theme": "nord"},
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "oc-tui" / "marks.sqlite"


@pytest.fixture
def marks(path):
    return UserDataStore(str(path))


def install_fixture(path, file_format):
    path.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures" / f"marks-format-{file_format}.sqlite", path)


def start_script(script, *arguments):
    prelude = "import os, sys, sqlite3; from oc_tui.user_data import store\n"
    prelude += "marks = store.UserDataStore(sys.argv[1])\n"
    return subprocess.Popen([sys.executable, "-c", prelude + script, *map(str, arguments)])


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def pin_session(marks):
    with marks.begin_write() as transaction:
        transaction.set_pinned(SESSION, True)


def test_reading_creates_nothing(marks, path):
    assert marks.read_user_data() == EMPTY_USER_DATA
    assert not path.parent.exists()


def test_each_mark_can_be_set_changed_and_removed(marks):
    star_key, star, digest = ("main", 5, "m"), MessageStar("s", "0a"), compute_persistent_digest("ls")
    pin_session(marks)
    with marks.begin_write() as transaction:
        transaction.set_pinned(SESSION, False)
        transaction.set_title(SESSION, "First")
        transaction.set_title(SESSION, "Second")
        transaction.add_message_star(star_key, star)
        transaction.add_command_star(digest, SESSION)
    assert marks.read_user_data() == UserData(
        {SESSION: False}, {SESSION: "Second"}, {star_key: star}, {digest: SESSION}, {}
    )
    with marks.begin_write() as transaction:
        transaction.set_pinned(SESSION, None)
        transaction.set_title(SESSION, None)
        transaction.remove_message_stars([star_key])
        transaction.remove_command_star(digest)
    assert marks.read_user_data() == EMPTY_USER_DATA


def test_format_1_is_read_unchanged_and_migrated_by_the_first_write(marks, path):
    install_fixture(path, 1)
    content = path.read_bytes()
    assert (marks.read_user_data(), path.read_bytes()) == (FORMAT_1_DATA, content)
    pin_session(marks)
    assert marks.read_user_data() == FORMAT_1_DATA._replace(pins=FORMAT_1_DATA.pins | {SESSION: True})
    assert run_sql(path, "PRAGMA user_version") == [(FORMAT,)]


def test_format_2_is_read(marks, path):
    install_fixture(path, 2)
    assert marks.read_user_data() == FORMAT_1_DATA._replace(
        starred_messages=dict.fromkeys(FORMAT_1_DATA.starred_messages, MessageStar("s-1", "0a1b")),
        starred_commands=dict.fromkeys(FORMAT_1_DATA.starred_commands, ("main", "s-1")),
    )


@pytest.mark.parametrize("last_statement", ["commands ADD COLUMN agent", "PRAGMA user_version =", "COMMIT"])
def test_kill_during_the_migration_leaves_format_1(marks, path, last_statement):
    install_fixture(path, 1)
    script = """
connect = sqlite3.connect
def connect_with_kill(*arguments, **options):
    database = connect(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")
    database.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), 9))
    return database
sqlite3.connect = connect_with_kill
with marks.begin_write() as transaction:
    transaction.save_setting("theme", "x" * 500_000)
"""
    assert start_script(script, path, last_statement).wait() == -signal.SIGKILL
    assert (marks.read_user_data(), run_sql(path, "PRAGMA user_version")) == (FORMAT_1_DATA, [(1,)])
    pin_session(marks)
    assert marks.read_user_data().starred_messages == FORMAT_1_DATA.starred_messages


def test_file_is_private_and_contains_no_command_text(marks, path):
    with marks.begin_write() as transaction:
        transaction.add_command_star(compute_persistent_digest("deploy --password hunter2"), SESSION)
    assert path.stat().st_mode & 0o777 == 0o600
    assert path.parent.stat().st_mode & 0o777 == 0o700
    assert b"hunter2" not in path.read_bytes()


@pytest.mark.parametrize(
    ("corrupt_file", "expected_message"),
    [
        pytest.param(
            lambda path: run_sql(path, f"PRAGMA user_version = {FORMAT + 1}"), "upgrade", id="later"
        ),
        pytest.param(lambda path: run_sql(path, "PRAGMA application_id = 7"), "corrupt", id="other program"),
        pytest.param(lambda path: run_sql(path, "DROP TABLE pins"), "corrupt", id="table missing"),
        pytest.param(lambda path: path.write_bytes(b"junk" * 500), "corrupt", id="not a database"),
        pytest.param(lambda path: os.truncate(path, 5000), "corrupt", id="truncated"),
    ],
)
def test_unusable_file_is_refused_and_left_unchanged(marks, path, corrupt_file, expected_message):
    pin_session(marks)
    corrupt_file(path)
    content = path.read_bytes()
    for action in (marks.read_user_data, lambda: pin_session(marks)):
        with pytest.raises(HistoryError, match=expected_message) as exception_info:
            action()
        assert str(path) in str(exception_info.value)
    assert path.read_bytes() == content


def test_unwritable_path_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(HistoryError, match=r"cannot save marks in .*file/marks"):
        pin_session(UserDataStore(str(tmp_path / "file" / "marks.sqlite")))


def test_concurrent_writers_lose_nothing(marks, path):
    script = """
for index in range(20):
    with marks.begin_write() as transaction:
        transaction.set_pinned((sys.argv[2], str(index)), True)
"""
    writers = [start_script(script, path, agent) for agent in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(marks.read_user_data().pins) == 60


def test_killed_writer_leaves_the_earlier_marks(marks, path):
    with marks.begin_write() as transaction:
        transaction.set_title(SESSION, "Kept")
    script = """
database = sqlite3.connect(marks.path)
database.execute("PRAGMA cache_size = 1")
database.execute("DELETE FROM titles")
database.executemany("INSERT INTO titles VALUES ('x', ?, ?)", [(n, "t" * 900) for n in range(500)])
os.kill(os.getpid(), 9)
"""
    assert start_script(script, path).wait() == -signal.SIGKILL
    assert Path(f"{path}-journal").exists()
    assert marks.read_user_data().titles == {SESSION: "Kept"}


@pytest.mark.parametrize(
    ("data_home", "expected"), [("/data", "/data"), ("relative", "/home/u/.local/share")]
)
def test_default_path(monkeypatch, data_home, expected):
    monkeypatch.setenv("HOME", "/home/u")
    monkeypatch.setenv("XDG_DATA_HOME", data_home)
    assert get_marks_path("/home/u/.openclaw") == f"{expected}/oc-tui/marks.sqlite"
