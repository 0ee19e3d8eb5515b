"""The query language: invalid values, unfinished filters, dates, completion and editing."""

import time

import pytest

from oc_tui.errors import HistoryError
from oc_tui.query.editing import get_filter_value, get_flag, set_filter, set_flag
from oc_tui.query.parser import join_arguments, narrows_messages
from tests.builder import DAY, HOUR
from tests.engine.support import load_history, search_ids, search_texts


@pytest.fixture
def history(state):
    state.jsonl.create_chat_with_turns("hi", "walnut tree", at="2026-01-06 23:59", category="Night shift")
    state.get_store("jsonl", "ops").create_chat_with_turns("hi", "tree walnut", at="2026-01-09 00:00")
    return load_history(state)


@pytest.mark.parametrize(
    ("query", "hint"),
    [("kind:crom", "cron"), ("is:pined", "pinned"), ("in:usr", "user"), ("on:2026-13", "2026-")],
)
def test_an_invalid_value_lists_the_valid_ones(history, query: str, hint: str) -> None:
    with pytest.raises(HistoryError, match=hint):
        history.search(f"walnut {query}")
    results = history.search(f"walnut {query}", is_typing=True)
    assert results.total == 2 and hint in " ".join(results.warnings)


@pytest.mark.parametrize(
    "ending", ["kind:other,cron", "on:2026-01", "!is:deleted", "agent:ops", 'group:"Night shift"']
)
def test_an_unfinished_filter_keeps_the_hits(history, ending: str) -> None:
    for length in range(ending.index(":") + 1, len(ending) + 1):
        assert history.search(f"walnut {ending[:length]}", is_typing=True).get_page(0, 1), ending[:length]


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ("on:2026-01-06", ["walnut tree"]),
        ("on:2026-01-07..2026-01-09", ["tree walnut"]),
        ("on:2026-01", ["tree walnut", "walnut tree"]),
        ("on:2026-01-06,2026-01-08", ["walnut tree"]),
        ("after:2026-01-07", ["tree walnut"]),
        ("before:2026-01-09", ["walnut tree"]),
        ("after:2026-01-07 before:2026-01-08", []),
    ],
)
def test_dates(history, dates: str, expected: list[str]) -> None:
    assert search_texts(history, f"walnut {dates}") == expected


def test_a_query_over_the_limit_is_refused(history) -> None:
    assert search_ids(history, "x" * 4096) == []
    with pytest.raises(HistoryError, match=r"4,?096"):
        history.search("x" * 4097)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("walnut ki", "walnut kind:"),
        ("kind:cr", "kind:cron"),
        ("kind:cron,ho", "kind:cron,hook"),
        ("!is:arch", "!is:archived"),
        ("agent:o", "agent:ops"),
        ("group:Ni", 'group:"Night shift"'),
    ],
)
def test_completion(history, typed: str, expected: str) -> None:
    assert history.complete_query(typed)[0].rstrip() == expected


def test_editing_a_filter_keeps_the_rest_as_typed(history) -> None:
    query = set_filter('"kind:x  y" kind:cron walnut', "kind", "main,hook")
    assert get_filter_value(query, "kind") == "main,hook"
    assert set_filter(query, "kind", None).strip() == '"kind:x  y" walnut'
    assert search_texts(history, set_filter("walnut", "group", "Night shift")) == ["walnut tree"]
    for value in (True, False, None):
        assert get_flag(set_flag("walnut !is:archived is:pinned", "archived", value), "archived") is value


def test_shell_arguments_become_one_query(history) -> None:
    assert search_texts(history, join_arguments(["walnut", "group:Night shift"])) == ["walnut tree"]
    assert len(search_ids(history, join_arguments(["walnut tree"]))) == 2


def test_which_queries_are_about_messages() -> None:
    assert all(map(narrows_messages, ["walnut", "in:user", "tool:exec", "is:starred", "is:err"]))
    assert not any(map(narrows_messages, ["", "kind:cron", "on:today is:pinned"]))


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ("on:7d..3d", ["5"]),
        ("on:3d..7d", ["5"]),
        ("on:3d", ["0"]),
        ("on:3d..", ["0"]),
        ("on:..3d", ["5", "9"]),
    ],
)
def test_an_age_in_a_range_is_an_instant(state, dates, expected):
    for age in (0, 5, 9):
        state.jsonl.create_chat_with_turns(str(age), at=int(time.time() * 1000) - age * DAY - HOUR)
    assert search_texts(load_history(state), dates) == expected


@pytest.mark.parametrize("filters", ["not:in:user in:chat", "in:chat not:in:user"])
def test_the_order_of_filters_does_not_matter(state, filters):
    state.jsonl.create_chat_with_turns("walnut asked", "walnut answered").add_command("cat walnut", "walnut")
    assert search_texts(load_history(state), f"walnut {filters}") == ["walnut answered"]


def test_messages_are_filtered_by_sender(state):
    chat = state.jsonl.create_chat(label="-")
    for sender in ("Ada Byron", "Grace"):
        chat.add_user_message(f"walnut for {sender}", sender)
    history = load_history(state)
    assert history.list_filter_values("sender") == ["Ada Byron", "Grace"]
    assert search_texts(history, "walnut sender:ada") == ["walnut for Ada Byron"]
    assert search_texts(history, "walnut not:sender:ada") == ["walnut for Grace"]
