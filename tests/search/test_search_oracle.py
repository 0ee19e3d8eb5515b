"""On random histories and queries, the full hits are those that a plain scan of the text finds."""

import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from oc_tui.index import message_scan
from oc_tui.search import match_set, retrieval, sampling, term_expansion, verification
from tests.builder import DAY, HOUR, START, StateBuilder
from tests.engine.support import load_history, search_with_related

TEXT_FRAGMENTS = "ab abc Bcd cab an The nginx x 443 4 1.4.4 é ß ss Ａ 反 代 理 の 한".split()  # noqa: SIM905
SEPARATORS = ["", "", " ", " ", "-", "_", ".", ":", "/", "，", "\n", " && "]
NORMALIZATION = str.maketrans({"é": "e", "ß": "ss", "Ａ": "a", "，": ","})
PART_KINDS = ["user", "assistant", "thinking", "command", "call", "output"]
SESSIONS = [("jsonl", "main", "main"), ("sqlite", "main", "cron:j1"), ("sqlite", "ops", "hook:h1")]


class Entry(NamedTuple):
    session_index: int
    day: int
    part_kind: str
    text: str


def format_age(timestamp):
    return f"{int(time.time() * 1000 - timestamp) // HOUR}h"


FILTERS = {
    "": lambda entry: True,
    "kind:main,hook": lambda entry: entry.session_index != 1,
    "!agent:ops": lambda entry: entry.session_index != 2,
    "is:deleted": lambda entry: entry.session_index == 1,
    "on:2026-03-03": lambda entry: entry.day == 1,
    "before:2026-03-04": lambda entry: entry.day < 2,
    f"on:{format_age(START + DAY // 2)}..{format_age(START + 3 * DAY // 2)}": lambda entry: entry.day == 1,
    "tool:exec": lambda entry: entry.part_kind in ("command", "output"),
    "not:in:user": lambda entry: entry.part_kind != "user",
    "not:in:output,call": lambda entry: entry.part_kind not in ("output", "call"),
}
PART_KIND_FILTERS = {
    "": lambda entry: True,
    "in:chat": lambda entry: entry.part_kind in ("user", "assistant"),
    "in:command": lambda entry: entry.part_kind == "command",
    "in:thinking,output": lambda entry: entry.part_kind in ("thinking", "output"),
}

TEXTS = st.lists(
    st.tuples(st.sampled_from(TEXT_FRAGMENTS), st.sampled_from(SEPARATORS)).map("".join),
    min_size=1,
    max_size=8,
).map("".join)
ENTRIES = st.builds(Entry, st.integers(0, 2), st.integers(0, 2), st.sampled_from(PART_KINDS), TEXTS)


def normalize(text):
    return text.translate(NORMALIZATION).lower()


def contains_term(text, term):
    """A quoted term ignores only case. Any other ignores accents and width too."""
    return term[1:-1].lower() in text.lower() if term.startswith('"') else normalize(term) in normalize(text)


def split_at_cjk(terms):
    words = []
    for term in terms:
        runs = [term] if term.startswith('"') else re.split("([反代理の한]+)", normalize(term))
        words += runs if len(runs) == 1 else [run.strip(",.:") for run in runs if any(map(str.isalnum, run))]
    return words


def write_entries(state, entries):
    """Return the entries by message id."""
    chats = [state.get_store(kind, agent).create_chat(key, label="?") for kind, agent, key in SESSIONS]
    entries_by_id = {}
    for index, entry in enumerate(entries):
        chat, text = chats[entry.session_index], entry.text
        chat.clock_ms = START + entry.day * DAY + index * 1000
        match entry.part_kind:
            case "user":
                chat.add_user_message(text)
            case "assistant":
                chat.add_reply(text)
            case "thinking":
                chat.add_reply(thinking=text)
            case "command":
                chat.add_reply("", chat.build_tool_call("exec", command=text))
            case "call":
                chat.add_reply("", chat.build_tool_call("look") | {"arguments": text})
            case "output":
                chat.add_tool_result(chat.build_tool_call("exec"), text)
        entries_by_id[chat.leaf_id] = entry
    chats[1].delete()
    return entries_by_id


@st.composite
def draw_entries(draw):
    """Some texts recur with a digit next to a word, so that a query has many hits and near misses."""
    entries = draw(st.lists(ENTRIES, min_size=1, max_size=20))
    text = entries[0].text
    boundaries = [match.start() for match in re.finditer(r"\b", text)] or [0]
    for entry in draw(st.lists(ENTRIES, max_size=10)):
        offset = draw(st.sampled_from(boundaries))
        entries.append(entry._replace(text=text[:offset] + draw(st.sampled_from(["", "7"])) + text[offset:]))
    return entries


@st.composite
def draw_term(draw, entries):
    """Return a substring of some message, or any word, in query syntax."""
    text = draw(st.sampled_from([entry.text for entry in entries] + TEXT_FRAGMENTS[:3]))
    start = draw(st.integers(0, len(text) - 1))
    substring = text[start : start + draw(st.integers(1, 9))].split("\n")[0].strip() or "x"
    return f'"{substring}"' if " " in substring or draw(st.integers(0, 5)) == 0 else substring


def lower_thresholds(stack):
    """Make a small history take the code paths of a large one: paging, samples, expansion and scans."""
    for module, name, value in [
        (match_set, "FIRST_PAGE_SIZE", 6),
        (retrieval, "FIRST_PAGE_SIZE", 6),
        (match_set, "MAX_PRIORITY_REJECTION_COUNT", 2),
        (match_set, "MAX_REJECTION_COUNT", 2),
        (match_set, "MAX_IMMEDIATE_VERIFICATION_COUNT", 0),
        (match_set, "MAX_INITIAL_EXPANSION_SIZE", 2),
        (match_set, "MAX_EXPANSION_SIZE", 200),
        (match_set, "MAX_PARTIAL_SET_COUNT", 1),
        (verification, "MIN_LARGE_SCAN_COUNT", 2),
        (message_scan, "MAX_LOCATED_MESSAGE_COUNT", 5),
        (retrieval, "MAX_CANDIDATE_READ_COUNT", 1),
        (sampling, "MAX_SCORED_COUNT", 6),
        (sampling, "_BUCKET_MS", DAY),
        (term_expansion, "MAX_INITIAL_EXPANSION_SIZE", 2),
    ]:
        stack.enter_context(mock.patch.object(module, name, value))


def check_random_query(history, entries_by_id, data):
    term_strategy = draw_term(list(entries_by_id.values()))
    required = data.draw(st.lists(term_strategy, min_size=1, max_size=2))
    excluded = data.draw(st.lists(term_strategy, max_size=1))
    filters = [data.draw(st.sampled_from(list(table.items()))) for table in (FILTERS, PART_KIND_FILTERS)]
    filter_texts = data.draw(st.permutations([text for text, _ in filters]))
    query = " ".join([*required, *(f"not:{term}" for term in excluded), *filter_texts])
    words = split_at_cjk(required)
    allowed = {
        message_id
        for message_id, entry in entries_by_id.items()
        if all(predicate(entry) for _, predicate in filters)
        and not any(contains_term(entry.text, term) for term in excluded)
    }
    expected = {key for key in allowed if all(contains_term(entries_by_id[key].text, word) for word in words)}
    options = {"by_time": data.draw(st.booleans()), "exact": data.draw(st.integers(0, 3)) == 3}
    partial_results = history.search(query, may_be_partial=True, **options)
    partial_ids = [hit.message.id for hit in partial_results.get_page(0, 8)]
    first_page = history.search(query, **options).get_page(0, 8)
    hits = search_with_related(history, query, **options)
    assert [hit.message.id for hit in first_page] == [hit.message.id for hit in hits[:8]], query
    if partial_results.is_partial:
        assert set(partial_ids) <= expected and not partial_results.is_complete, query
    else:
        assert partial_ids == [hit.message.id for hit in first_page], query
    typed_hits = [hit for hit in hits if hit.match_kind in ("exact", "prefix", "inside")]
    assert sorted(hit.message.id for hit in typed_hits) == sorted(expected), query
    assert {hit.message.id for hit in hits} <= allowed, query
    assert len({hit.message.id for hit in hits}) == len(hits), query
    assert not options["exact"] or hits == typed_hits, query
    for hit in typed_hits:
        highlighted = hit.message.parts[hit.part_index].text[slice(*hit.span)]
        assert any(contains_term(highlighted, word) for word in words), query
    for hit in filter(lambda hit: hit.match_kind == "related", hits):
        quoted = [word for word in words if word.startswith('"')]
        assert all(contains_term(entries_by_id[hit.message.id].text, word) for word in quoted), query


@given(draw_entries(), st.booleans(), st.data())
def test_the_index_finds_what_a_scan_finds(entries, has_low_thresholds, data):
    with ExitStack() as stack:
        state = StateBuilder(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        entries_by_id = write_entries(state, entries)
        history = load_history(state)
        if has_low_thresholds:
            lower_thresholds(stack)
        for _ in range(8):
            check_random_query(history, entries_by_id, data)
