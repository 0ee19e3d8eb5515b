"""Arbitrary entries and queries cause no crash. For a long run: `pytest --hypothesis-profile fuzz`."""

import contextlib
import json
import re
import tempfile
from copy import deepcopy
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.demo.chat_builder import build_text_block, encode_jsonl
from oc_tui.errors import HistoryError
from oc_tui.history import narrows_messages
from oc_tui.query.editing import get_filter_value, get_flag, set_filter, set_flag
from tests.builder import START, CommandChatBuilder, StateBuilder
from tests.engine.support import collect_observable_state, load_history, search_all, search_ids

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

TOKENS = [
    *(
        "message",
        "session",
        "leaf",
        "reset",
        "user",
        "assistant",
        "toolCall",
        "exec",
        "error",
        "side",
        "image",
    ),
    *(
        "[cron:",
        "] ",
        "[",
        "```",
        "```sh\n",
        "$ ",
        "\n",
        "\x1b[",
        "\x1b]",
        "\x00",
        "\ud83d",
        "\x1e",
        "\u0301",
        "ﷺ",
    ),
    *(
        "⟦openclaw:ctx⟧",
        "Sender (untrusted metadata):\n```json\n",
        "[Subagent Context]",
        "NO_REPLY",
        "HEARTBEAT_OK",
    ),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "agent:", "cron:", ":", "/", '"', ",", " "),
]
STRINGS = st.lists(st.sampled_from(TOKENS) | st.text(max_size=3), max_size=4).map("".join)
NUMBERS = st.sampled_from([0, -1, 1, 2**31, 2**42 - 1, 2**63, 10**30, 1e308, 0.5, float("nan"), float("inf")])
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=4,
)


def build_sample_chat() -> CommandChatBuilder:
    """Return a transcript with every shape of entry."""
    chat = CommandChatBuilder("fuzzed", START, parentSession="parent.jsonl")
    chat.add_user_message(
        [build_text_block("hi"), {"type": "image", "mimeType": "image/png"}], sender="someone"
    )
    chat.add_user_message("look", __openclaw={"media": [{"url": "media://a"}]})
    chat.add_command("ls", exit_code=1, cwd="/srv", thinking="hm")
    chat.add_reply("```sh\nls\n```", chat.build_tool_call("message", action="send", message="sent"))
    chat.add_reply("", chat.build_tool_call("nodes", action="run", command=["ls"]))
    chat.add_failed_reply("broken")
    chat.add_reply(
        "<think>a</think>b", {"type": "tool_use", "id": "u", "name": "Bash", "input": {"command": "ls"}}
    )
    chat.add_user_message(
        [{"type": "tool_result", "tool_use_id": "u", "content": [build_text_block("x")], "is_error": False}]
    )
    chat.add_reply(
        "",
        chat.build_tool_call("tool_call", id="read", args={"path": "a"}),
        usage={"cost": {"total": 1, "input": 1}},
    )
    running_details = {"status": "running", "sessionId": "p", "content": "x"}
    chat.add_message("toolResult", toolCallId="r", toolName="exec", content="x", details=running_details)
    chat.add_user_message(
        "a", provenance={"kind": "inter_session", "sourceTool": "x"}, MediaPaths=["a"], MediaTypes=["b"]
    )
    details = {"toolName": "exec", "toolCallId": "n", "input": {"command": "ls"}, "result": {"content": "x"}}
    chat.add_message("custom", customType="openclaw.nested-tool.v1", details=details)
    chat.add_message("bashExecution", command="ls", output="x", exitCode=0)
    chat.add_entry("custom_message", content="note", display=True)
    chat.add_entry("reset", reason="new")
    chat.add_entry("leaf", targetId=chat.add_compaction("summary"), appendParentId="x", appendMode="side")
    return chat


SESSION_ROW = {
    "sessionId": "fuzzed",
    **dict.fromkeys(
        ("label", "displayName", "subject", "category", "sessionFile", "chatType", "channel"), "x"
    ),
    **dict.fromkeys(("spawnedBy", "parentSessionKey", "projectId", "spawnedCwd", "groupChannel"), "x"),
    **dict.fromkeys(("updatedAt", "pinnedAt", "archivedAt"), START),
    "usageFamilySessionIds": ["x"],
    "createdActor": {"type": "agent", "id": "x"},
    "delivery": {"route": {"channel": "x"}},
}


def list_value_locations(value: Any) -> list[tuple[Any, Any]]:
    """Return the container and key of every value nested in `value`."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [location for key in keys for location in [(value, key), *list_value_locations(value[key])]]


def collect_strings(value: Any) -> list[str]:
    if isinstance(value, dict | list | tuple):
        return [
            text
            for item in (value.values() if isinstance(value, dict) else value)
            for text in collect_strings(item)
        ]
    return [value] if isinstance(value, str) else []


def assert_readable(transcript: bytes, index: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        state = StateBuilder(Path(directory))
        valid_chat = state.jsonl.create_chat_with_turns("walnut", id="valid")
        state.jsonl.index.write_text(json.dumps(index))
        (state.jsonl.sessions / "fuzzed.jsonl").write_bytes(transcript)
        history = load_history(state)
    assert search_ids(history, "walnut") == [valid_chat.leaf_id]
    assert not CONTROL_CHARACTERS.search(
        " ".join(collect_strings(collect_observable_state(history, "ls", "in:user", "is:error")))
    )
    for session in history.list_sessions():
        history.find_related_sessions(session), history.build_resume_command(session)
        transcript = history.open_transcript(session)
        transcript.get_preview()
        for message_index, message in enumerate(transcript):
            transcript.find_call(message_index)
            assert history.resolve_address(history.format_address(session, message))[0] == session


@given(st.data())
def test_arbitrary_field_values_are_readable(data: st.DataObject) -> None:
    entries, row = build_sample_chat().entries, deepcopy(SESSION_ROW)
    locations = list_value_locations([entries, row])
    locations = [(container, key) for container, key in locations if container is not locations[0][0]]
    for location_index in data.draw(st.lists(st.integers(0, len(locations) - 1), min_size=5, max_size=40)):
        container, key = locations[location_index]
        container[key] = data.draw(VALUES)
    assert_readable(encode_jsonl(entries), {data.draw(STRINGS): row})


@given(st.lists(st.tuples(st.integers(0, 6000), st.integers(0, 200), st.binary(max_size=4)), max_size=12))
def test_arbitrary_byte_edits_are_readable(edits: list[tuple[int, int, bytes]]) -> None:
    transcript = bytearray(encode_jsonl(build_sample_chat().entries))
    for start, length, replacement in edits:
        transcript[start : start + length] = replacement
    assert_readable(bytes(transcript), {})


QUERY_FRAGMENTS = [
    *(
        f"{name}:"
        for name in ("in", "kind", "is", "on", "after", "before", "not", "agent", "session", "title")
    ),
    *(f"{name}:" for name in ("model", "tool", "job", "group", "workspace")),
    *(
        "user",
        "command",
        "cron",
        "error",
        "starred",
        "heartbeat",
        "today",
        "7d",
        "9" * 30,
        "y",
        "min",
        "exec",
    ),
    *(
        "2026",
        "0000",
        "9999",
        "-12",
        "-31",
        "-02-30",
        "..",
        ",",
        "!",
        '"',
        " ",
        " ",
        " ",
        "\\",
        "*",
        "(",
        "[",
        "%",
    ),
    *(
        "walnut",
        "wlanut",
        "ls",
        "a",
        "ue",
        "ü",
        "ß",
        "反",
        "\u0301",
        "\u200b",
        "\udc80",
        "\x00",
        "\x1b",
        "ﷺ",
        "²",
        "٣",
    ),
]
QUERIES = st.lists(st.sampled_from(QUERY_FRAGMENTS) | st.text(max_size=2), max_size=9).map("".join)


@pytest.fixture
def history(state):
    chat = state.jsonl.create_chat_with_turns("walnut Größe 反代", label="Walnut")
    chat.inherit_entries(build_sample_chat())
    return load_history(state)


def run_query_apis(history, query: str, is_typing: bool) -> None:
    results = history.search(query, is_typing=is_typing)
    for hit in search_all(history, query, is_typing=is_typing, deduplicate=is_typing):
        snippet, spans = results.build_snippet(hit, 30, False)
        assert all(0 <= start < end <= len(snippet) for start, end in spans)
        results.get_message_indexes(hit.session)
    results.count_by_session(5)
    history.list_sessions(query, is_typing=is_typing)
    history.search_commands(query, is_typing=is_typing).get_page(0, 5)
    history.build_usage_report(query, is_typing=is_typing).list_periods("week")
    assert not CONTROL_CHARACTERS.search(" ".join(results.warnings))


@given(query=QUERIES)
def test_arbitrary_query_succeeds_or_raises_a_single_line_error(history, query: str) -> None:
    run_query_apis(history, query, is_typing=True)
    try:
        run_query_apis(history, query, is_typing=False)
    except HistoryError as error:
        assert str(error).isprintable()
    history.complete_query(query), narrows_messages(query)
    with contextlib.suppress(HistoryError):
        history.resolve_address(query)
    assert get_filter_value(set_filter(query, "kind", "cron"), "kind") == "cron"
    assert get_flag(set_flag(query, "pinned", False), "pinned") is False


@pytest.mark.parametrize(
    "unit", ["a ", "a", "ue", "ü", "a-", "反", "反a", '"a" ', "!a ", "w{} ", "walnu{} ", "on:2026-01 ", "ß"]
)
def test_query_of_maximum_length_succeeds(history, unit: str) -> None:
    run_query_apis(history, "".join(unit.format(n) for n in range(4096))[:4096], is_typing=True)
