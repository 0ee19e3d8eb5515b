"""Queries are kept across runs, except those that may hold a secret."""

from pathlib import Path

import pytest

from oc_tui.user_data import query_history
from oc_tui.user_data.locations import get_query_history_path
from oc_tui.user_data.query_history import read_queries, record_query
from tests.engine.support import load_history


@pytest.fixture
def path(state):
    return get_query_history_path(str(state.root))


def test_queries_are_listed_newest_first_and_once(state, path):
    for query in ("nginx", '反代 "a\nb"', " ", "nginx "):
        load_history(state).record_query(query)
    assert load_history(state).list_recent_queries() == ["nginx", '反代 "a\nb"']
    assert Path(path).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("query", "is_recorded"),
    [
        ("sk-" + "a1B2" * 8, False),
        ("DB_PASSWORD=hunter2", False),
        ("wifi password hunter2!", False),
        ("postgres://app:hunter2@db/app", False),
        ("9f8e7d6c5b4a39281706f5e4", False),
        ("reset password after:7d", True),
        ("password after:30d", True),
        ("token budget", True),
        ("session:619a18b7-fc7c-4a71-a0d7-38989863792e internationalization", True),
        ("/etc/nginx/sites-available/default 10.0.0.17:443", True),
    ],
)
def test_query_that_may_hold_a_secret_is_not_recorded(path, query, is_recorded):
    record_query(path, query)
    assert read_queries(path) == ([query] if is_recorded else [])


def test_oldest_queries_and_corrupt_lines_are_dropped(path, monkeypatch):
    monkeypatch.setattr(query_history, "MAX_QUERY_COUNT", 2)
    record_query(path, "one")
    with open(path, "ab") as file:
        file.write(b'\xff\n7\n"two"\r\n"thr')
    record_query(path, "four")
    assert read_queries(path) == ["four", "two"]


def test_unwritable_history_is_not_an_error(tmp_path):
    (tmp_path / "file").touch()
    path = str(tmp_path / "file" / "queries.jsonl")
    record_query(path, "nginx")
    assert read_queries(path) == []
