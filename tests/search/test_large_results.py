"""Queries with more matches than are scored, and the prediction of the next key."""

import pytest

from oc_tui.index.text_schema import CHAT_FIELD, TIME_FIELD, build_term_query
from oc_tui.search import match_set, retrieval, sampling, term_expansion
from tests.builder import DAY, START
from tests.engine.support import load_history, search_with_related


@pytest.fixture
def large_history(state, monkeypatch):
    """Each of 4 weeks has a session with 100 replies and 20 outputs."""
    monkeypatch.setattr(sampling, "MAX_SCORED_COUNT", 150)
    monkeypatch.setattr(retrieval, "MAX_EAGER_COUNT", 150)
    monkeypatch.setattr(match_set, "MAX_PARTIAL_SET_COUNT", 2)
    monkeypatch.setattr(match_set, "MAX_INITIAL_EXPANSION_SIZE", 10)
    monkeypatch.setattr(term_expansion, "MAX_INITIAL_EXPANSION_SIZE", 10)
    for week in range(4):
        with state.jsonl.create_chat(label="-").batch() as chat:
            chat.clock_ms = START + week * 7 * DAY
            for index in range(100):
                chat.add_reply(f"walnut {'tree' if index else 'oil tree'} {week} {index}")
            for index in range(20):
                chat.add_command(f"echo {week} {index}", f"black{week}x{index}walnut")
    return load_history(state)


def test_the_first_page_is_from_chat_and_every_hit_follows(large_history):
    hits = search_with_related(large_history, "walnut")
    assert {hit.part_kind for hit in hits[: match_set.FIRST_PAGE_SIZE]} == {"assistant"}
    assert len({hit.message.id for hit in hits}) == len(hits) == 480


def test_the_sample_is_the_fewest_recent_weeks_that_reach_the_limit(large_history):
    snapshot = large_history.repository.snapshot
    query = sampling.restrict_to_newest(snapshot, build_term_query(CHAT_FIELD, "walnut"))
    [timestamps] = snapshot.select_all(query, [TIME_FIELD]).columns
    assert len(timestamps) == 200
    assert min(timestamps) >= START + 14 * DAY


def test_counts_are_lower_bounds_until_they_are_finished(large_history):
    results = large_history.search("walnut", is_typing=True)
    assert (results.total, results.is_complete, results.should_finish_counting) == (400, False, False)
    assert [count for _, count in results.count_by_session(10)[0]] == [100, 100]
    results.finish_counting()
    assert (results.total, results.is_complete) == (480, True)
    assert [count for _, count in results.count_by_session(10)[0]] == [120] * 4


def test_a_quoted_phrase_is_verified_in_the_sample(large_history):
    hits = search_with_related(large_history, '"walnut tree"')
    assert len(hits) == 396
    assert all("walnut tree" in hit.message.parts[0].text for hit in hits)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("set up doc", ["set up dock", "set up doct", "set up doc "]),
        ("Docker", ["Docker "]),
        ("a-doct", []),
        ("docker ", ["docker d"]),
        ("in:doc", []),
        ("doc2", []),
        ("反", []),
        ("zebra", []),
    ],
)
def test_the_next_key_is_predicted_from_the_words_in_chat(state, query, expected):
    chat = state.jsonl.create_chat(label="-")
    for index, text in enumerate(["docker"] * 3 + ["doctor"] * 2 + ["doc"]):
        chat.add_user_message(f"{text} {index}")
    chat.add_tool_result(chat.build_tool_call("exec"), "document")
    assert load_history(state).predict_next_queries(query) == expected


@pytest.mark.parametrize("text", ["BEFÖRE", "x" * 99_996 + "before" + " x" * 70_000], ids=["umlaut", "long"])
def test_a_stop_word_matches_inside_words_in_every_spelling_and_window(state, text):
    chat = state.jsonl.create_chat_with_turns("unrelated", label="-")
    chat.add_command("ls", text)
    history = load_history(state)
    assert [history.search(query, exact=True).total for query in ("for", "ls not:for", "was")] == [1, 1, 0]
