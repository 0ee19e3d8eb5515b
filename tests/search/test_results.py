"""The order of hits, deduplication, paging and warnings."""

import pytest

from tests.engine.support import get_session, load_history, search_all, search_ids, search_texts


def test_exact_comes_before_prefix_inside_and_corrected(state) -> None:
    state.jsonl.create_chat_with_turns("hi", "a stone", "a stonewall", "a milestone", "a stove")
    assert [hit.match_kind for hit in search_all(load_history(state), "stone")] == [
        "exact",
        "prefix",
        "inside",
        "corrected",
    ]


def test_words_close_together_come_first(state) -> None:
    adjacent_words_text, distant_words_text = (
        "the walnut tree" + " filler" * 40,
        "the walnut" + " filler" * 40 + " tree",
    )
    state.jsonl.create_chat_with_turns("hi", adjacent_words_text, distant_words_text)
    assert search_texts(load_history(state), "walnut tree") == [adjacent_words_text, distant_words_text]


def test_chat_and_commands_come_before_output(state) -> None:
    chat = state.jsonl.create_chat_with_turns("hi", "the walnut")
    chat.add_command("cat walnut", "walnut " * 50)
    assert [hit.part_kind for hit in search_all(load_history(state), "walnut")][-1] == "output"


def test_recent_comes_first_on_a_tie_and_time_order_ignores_quality(state) -> None:
    for text in ("walnut one", "walnut two", "blackwalnut"):
        state.jsonl.create_chat_with_turns("hi", text)
    history = load_history(state)
    assert search_texts(history, "walnut") == ["walnut two", "walnut one", "blackwalnut"]
    assert search_texts(history, "walnut", by_time=True) == ["blackwalnut", "walnut two", "walnut one"]


def test_identical_texts_are_deduplicated_into_one_row(state) -> None:
    runs = [state.jsonl.create_chat_with_turns("report", "backup is fine", key="cron:j1") for _ in range(12)]
    state.jsonl.create_chat_with_turns("hi", "backup failed")
    history = load_history(state)
    rows = search_all(history, "backup", deduplicate=True)
    assert sorted(row.duplicate_count for row in rows) == [1, 12]
    row, results = max(rows, key=lambda row: row.duplicate_count), history.search("backup", deduplicate=True)
    duplicates = results.get_duplicates(row, 0, 5) + results.get_duplicates(row, 5, 50)
    assert [hit.session.id for hit in duplicates] == [run.id for run in reversed(runs)]


@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize("query", ["walnut", '"walnut 1"', "al", "in:assistant"])
def test_pages_reach_every_hit_once(state, query: str, by_time: bool) -> None:
    with state.jsonl.create_chat(label="-").batch() as chat:
        chat.interval_ms = 0
        expected = [chat.add_reply(f"{('', 'black')[n % 2]}walnut 1{n}{' x' * (n % 7)}") for n in range(700)]
    history = load_history(state)
    results = history.search(query, by_time=by_time)
    results.finish_counting()
    paged_ids = [hit.message.id for offset in range(0, 750, 75) for hit in results.get_page(offset, 75)]
    assert (sorted(paged_ids), results.total) == (sorted(expected), 700)
    repeated_results = history.search(query, by_time=by_time)
    repeated_results.finish_counting()
    assert [hit.message.id for hit in repeated_results.get_page(600, 20)] == paged_ids[600:620]


def test_hits_are_counted_and_located_by_session(state) -> None:
    one_hit_chat, two_hit_chat = (
        state.jsonl.create_chat_with_turns("hi", "walnut"),
        state.jsonl.create_chat_with_turns("hi", "walnut a", "no", "walnut b"),
    )
    state.jsonl.create_chat_with_turns("nothing")
    history = load_history(state)
    results, first = history.search("walnut"), get_session(history, two_hit_chat)
    assert results.count_by_session(5) == ([(first, 2), (get_session(history, one_hit_chat), 1)], False)
    assert results.count_by_session(1) == ([(first, 2)], True)
    assert results.get_message_indexes(first) == [1, 3]
    assert results.get_hit_at(first, 3).span == (0, 6)


def test_filters_alone_list_messages_newest_first(state) -> None:
    state.jsonl.create_chat_with_turns("one", "a", "two", "b")
    assert search_texts(load_history(state), "in:user") == ["two", "one"]


@pytest.mark.parametrize(
    ("query", "expected_text", "unexpected_text"),
    [
        ("walnut xylophone", "xylophone", "walnut"),
        ("walnut kind:cron", "kind:cron", None),
        ("walnut on:2020-01 in:user", "on:2020-01", "in:user"),
        ("walnut !tree", "tree", None),
    ],
)
def test_an_empty_result_names_its_cause(
    state, query: str, expected_text: str, unexpected_text: str | None
) -> None:
    state.jsonl.create_chat_with_turns("walnut tree", label="-")
    results = load_history(state).search(query)
    results.finish_counting()
    warnings = " ".join(results.warnings)
    assert (
        results.total == 0
        and expected_text in warnings
        and not (unexpected_text and unexpected_text in warnings)
    )


def test_a_snapshot_does_not_change_under_its_reader(state, store) -> None:
    chat = store.create_chat_with_turns("hi", "walnut")
    before = load_history(state)
    chat.rewrite("walnut", "quince")
    assert search_texts(load_history(state), "quince") == ["quince"]
    load_history(state, rebuild=True)
    assert (search_texts(before, "walnut"), search_ids(before, "quince")) == (["walnut"], [])
