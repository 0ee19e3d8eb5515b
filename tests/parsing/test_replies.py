"""Reasoning tags, directives and copies of assistant messages."""

import pytest

from oc_tui.demo.chat_builder import build_text_block
from oc_tui.openclaw.parsing.replies import parse_reply
from tests.engine.support import (
    format_read_errors,
    list_commands,
    list_messages,
    load_history,
    search_ids,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>a</think><final>b</final>", [("thinking", "a"), ("assistant", "b")]),
        ("<thinking>\na\n</thinking>\n\nb", [("thinking", "a"), ("assistant", "b")]),
        ("a\n</think>\nb", [("thinking", "a"), ("assistant", "b")]),
        ("<thought>a", [("thinking", "a")]),
        ("<think>a.<final>b</final>", [("thinking", "a."), ("assistant", "b")]),
        ("<think>no `</think>` yet</think>b", [("thinking", "no `</think>` yet"), ("assistant", "b")]),
        ("[[reply_to_current]] <final>b</final>", [("assistant", "b")]),
        ("[[tts:voice=low]]b\nMEDIA:/tmp/c.png", [("assistant", "b"), ("attachment", "/tmp/c.png")]),
    ],
)
def test_parse_reply_separates_markup(text, expected):
    assert [(part.kind, part.text) for part in parse_reply(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "Wrap it in <think> and </think> tags.",
        "Use `<final>` and `[[reply_to_current]]`.",
        "```xml\n<think>\na\n</think>\n```",
        "Run:\n```sh\necho [[audio_as_voice]]\nMEDIA:x\n```",
    ],
)
def test_parse_reply_keeps_quoted_markup(text):
    assert [(part.kind, part.text) for part in parse_reply(text)] == [("assistant", text)]


def test_a_command_before_a_closing_tag_is_exact(state, store):
    text = "<think>quince\n```sh\nrm walnut\n```\n</think><final>Run:\n```sh\nls walnut\n```</final>"
    chat = store.create_chat_with_turns("question", text)
    history = load_history(state)
    assert [command.text for command in list_commands(history)] == ["ls walnut"]
    assert (search_ids(history, "in:thinking quince"), search_ids(history, "in:assistant quince")) == (
        [chat.leaf_id],
        [],
    )
    assert list_messages(history, chat)[1].raw_text == text


def test_a_cli_reply_is_dropped_only_if_it_repeats_the_previous_reply(state, store):
    chat = store.create_chat_with_turns("question")
    original = chat.add_reply("walnut")
    chat.add_reply("walnut", api="cli", cost=0)
    chat.add_user_message("again")
    repeated_reply = chat.add_reply("walnut", api="cli", cost=0)
    assert sorted(search_ids(load_history(state), "walnut")) == sorted([original, repeated_reply])


def test_an_acp_reply_is_not_a_notice(state, store):
    chat = store.create_chat_with_turns("question")
    chat.model = "openclaw/acp-runtime"
    chat.add_reply("walnut")
    message = list_messages(load_history(state), chat)[1]
    assert (message.label, message.model, message.provider) == ("", "acp-runtime", "openclaw")


def test_an_aborted_reply_is_an_error_only_with_an_error_message(state, store):
    chat = store.create_chat_with_turns("question")
    timed_out = chat.add_reply("", stopReason="aborted", errorMessage="idle timeout")
    chat.add_reply("partial", stopReason="aborted")
    assert search_ids(load_history(state), "is:error") == [timed_out]


def test_usage_has_the_cost_of_each_token_kind_and_a_billed_zero(state, store):
    chat = store.create_chat()
    costs = {"input": 1, "output": 2, "cacheRead": 3, "cacheWrite": 4, "total": 10}
    for cost in (costs, {"total": 0, "totalOrigin": "provider-billed"}, {"total": 0}):
        chat.add_reply("text", usage={"input": 5, "cost": cost})
    priced_usage, billed_usage, unpriced_usage = (
        message.usage for message in list_messages(load_history(state), chat)
    )
    assert (
        priced_usage.input_cost,
        priced_usage.output_cost,
        priced_usage.cache_read_cost,
        priced_usage.cache_write_cost,
    ) == (
        1,
        2,
        3,
        4,
    )
    assert (priced_usage.cost, billed_usage.cost, unpriced_usage.cost) == (10, 0, None)


@pytest.mark.parametrize("wrapper", ["tool_call", "exec"])
def test_a_reply_sent_by_a_nested_call_is_one_hit(state, store, wrapper):
    chat = store.create_chat_with_turns("question")
    arguments = {"action": "send", "message": "The walnut is ripe"}
    wrapper_arguments = (
        {"id": "openclaw:core:message", "args": arguments} if wrapper == "tool_call" else {"code": "x"}
    )
    call = chat.build_tool_call(wrapper, **wrapper_arguments)
    chat.add_reply("", call)
    chat.add_reply("The walnut is ripe", provider="openclaw", model="delivery-mirror")
    details = {"parentToolCallId": call["id"], "toolCallId": "n1", "toolName": "message", "input": arguments}
    chat.add_message(
        "custom", customType="openclaw.nested-tool.v1", details=details | {"result": {"content": "quince"}}
    )
    chat.add_tool_result(call, '{"result": "quince"}' if wrapper == "tool_call" else "")
    history = load_history(state)
    assert len(search_ids(history, "walnut")) == len(search_ids(history, "quince")) == 1
    parts = [part for message in list_messages(history, chat) for part in message.parts]
    assert [part.kind for part in parts if part.tool == "message"] == ["call", "output"]
    assert "tool_call" not in [part.tool for part in parts]


def test_an_indirect_call_without_a_nested_entry_keeps_its_result(state, store):
    chat = store.create_chat()
    call = chat.build_tool_call("tool_call", id="web_search", args={"query": "walnut"})
    chat.add_reply("", call)
    chat.add_tool_result(call, "unknown tool")
    parts = [part for message in list_messages(load_history(state), chat) for part in message.parts]
    assert [(part.tool, part.text) for part in parts] == [
        ("web_search", "query: walnut"),
        ("web_search", "unknown tool"),
    ]


def test_an_unknown_block_type_is_shown_and_reported(state, store):
    chat = store.create_chat()
    chat.add_reply(content=[{"type": "hologram", "scene": "walnut"}, build_text_block("quince")])
    chat.add_user_message([{"type": "hologram"}])
    history = load_history(state)
    assert "scene: walnut" in list_messages(history, chat)[0].parts[0].text
    assert "'hologram'" in format_read_errors(history)
    assert [error.item_count for error in history.read_errors] == [2]
