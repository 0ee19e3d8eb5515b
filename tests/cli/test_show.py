"""`show`, and the message rendering that it shares with `export`."""

import json
import re
from typing import Any

import pytest

from tests.builder import StateBuilder, StoreBuilder, StoredChat
from tests.cli.support import SECRET, run_cli, run_cli_json
from tests.conftest import run_oc_tui

SESSION_KEY = "agent:main:main"


def get_texts(response: Any) -> list[str]:
    return [message["text"] for message in response["messages"]]


@pytest.fixture
def message_ids(state: StateBuilder) -> list[str]:
    """Ten messages whose text is their index, with tool calls between them."""
    message_ids = []
    with state.jsonl.create_chat("main").batch() as chat:
        for index in range(10):
            message_ids.append((chat.add_reply if index % 2 else chat.add_user_message)(str(index)))
            chat.add_command(f"echo {index}")
    return message_ids


@pytest.fixture
def chat(state: StateBuilder) -> StoredChat:
    return state.jsonl.create_chat_with_turns("hello", key="main")


def test_show_accepts_key_id_or_prefix(store: StoreBuilder) -> None:
    chat = store.create_chat_with_turns("one", "two", key="main")
    assert run_cli("show", SESSION_KEY) == run_cli("show", chat.id) == run_cli("show", chat.id[:6])


def test_offset_pages_backwards(message_ids: list[str]) -> None:
    pages, offset = [], 0
    while offset is not None:
        response = run_cli_json("show", SESSION_KEY, "--limit", 4, "--offset", offset)
        pages.append(("".join(get_texts(response)), response["hasMore"], response["truncated"]))
        offset = response["nextOffset"]
    assert pages == [("6789", True, True), ("2345", True, True), ("01", False, True)]
    assert not run_cli_json("show", SESSION_KEY, "--limit", 10)["truncated"]
    assert "--offset 4" in run_oc_tui("show", SESSION_KEY, "--limit", 4).stderr


@pytest.mark.parametrize(
    ("center_index", "limit", "expected"),
    [(5, 3, "456"), (5, 1, "5"), (5, 4, "4567"), (0, 3, "012"), (9, 3, "789"), (8, 50, "0123456789")],
)
def test_window_is_centered_on_message(
    message_ids: list[str], center_index: int, limit: int, expected: str
) -> None:
    response = run_cli_json("show", SESSION_KEY, "--message", message_ids[center_index], "--limit", limit)
    assert "".join(get_texts(response)) == expected
    first, last = int(expected[0]), int(expected[-1])
    assert response["earlierMessageId"] == (message_ids[first - 1] if first else None)
    assert response["laterMessageId"] == (message_ids[last + 1] if last < 9 else None)


def test_omitted_parts_are_reported_and_shown_by_flags(chat: StoredChat) -> None:
    chat.add_command("false", "nope", exit_code=1, thinking="pondering")
    chat.add_heartbeat()
    default_response = run_cli_json("show", SESSION_KEY)
    assert (get_texts(default_response), default_response["omitted"]) == (
        ["hello"],
        ["heartbeats", "thinking", "tools"],
    )
    assert "--tools" in run_oc_tui("show", SESSION_KEY).stderr
    full_response = run_cli_json("show", SESSION_KEY, "--tools", "--thinking", "--heartbeats")
    _, call, result, _, heartbeat = full_response["messages"]
    assert (call["thinking"], call["toolCalls"][0]["command"]) == ("pondering", "false")
    assert (result["toolCallId"], result["exitCode"], result["failed"]) == (
        call["toolCalls"][0]["id"],
        1,
        True,
    )
    assert heartbeat["heartbeat"] and not full_response["omitted"]


def test_role_filters_messages(message_ids: list[str]) -> None:
    assert "".join(get_texts(run_cli_json("show", SESSION_KEY, "--role", "user", "--limit", 3))) == "468"
    assert get_texts(run_cli_json("show", SESSION_KEY, "--role", "tool")) == ["ok"] * 10
    assert get_texts(run_cli_json("show", SESSION_KEY, "--role", "system", status=1)) == []


def test_target_message_ignores_filters(chat: StoredChat) -> None:
    call = chat.add_command("cat big", "x " * 5000 + "end", thinking="pondering")
    output, heartbeat = chat.leaf_id, chat.add_heartbeat()
    for target_id, text in (
        (call, "pondering"),
        (call, "cat big"),
        (output, "x end"),
        (heartbeat, "HEARTBEAT_OK"),
    ):
        assert text in run_cli("show", SESSION_KEY, "--message", target_id, "--role", "user")


def test_truncation_is_reported(chat: StoredChat) -> None:
    chat.add_command("cat big", "x" * 5000)
    chat.add_reply("y" * 5000)
    response = run_cli_json("show", SESSION_KEY, "--tools")
    assert get_texts(response)[-2:] == ["x" * 4000 + "… [1,000 more characters]", "y" * 5000]
    assert response["contentTruncated"] and response["truncated"]
    assert (
        get_texts(run_cli_json("show", SESSION_KEY, "--max-chars", 10))[-1]
        == "y" * 10 + "… [4,990 more characters]"
    )
    for options in (("--all",), ("--max-chars", 0)):
        assert not run_cli_json("show", SESSION_KEY, "--tools", *options)["contentTruncated"]


def test_redaction_is_reported_and_precedes_truncation(chat: StoredChat) -> None:
    assert not run_cli_json("show", SESSION_KEY)["contentRedacted"]
    chat.add_user_message(f"key {SECRET}")
    response = run_cli_json("show", SESSION_KEY, "--max-chars", 14)
    assert response["contentRedacted"] and SECRET[3:8] not in get_texts(response)[-1]
    assert not run_cli_json("show", SESSION_KEY, "--reveal")["contentRedacted"]
    chat.add_user_message("OPENAI_API_KEY=***")
    assert run_cli_json("show", SESSION_KEY, "--reveal")["contentRedacted"]


def test_bytes_is_the_size_of_the_messages(chat: StoredChat) -> None:
    chat.add_reply("好的")
    response = run_cli_json("show", SESSION_KEY)
    assert response["bytes"] == len(
        json.dumps(response["messages"], ensure_ascii=False, separators=(",", ":")).encode()
    )


def test_pending_inputs_are_listed_separately_with_state(state: StateBuilder) -> None:
    chat = state.sqlite.create_chat_with_turns("hello", "hi", key="main")
    state.sqlite.add_pending_input(chat, "never mind", "cancelled")
    state.sqlite.add_pending_input(chat, "and dovecot", "interrupted")
    response = run_cli_json("show", SESSION_KEY)
    items = response["pendingInputs"]["items"]
    assert get_texts(response) == ["hello", "hi"]
    assert [(item["state"], item["message"]["content"]) for item in items] == [
        ("cancelled", "never mind"),
        ("interrupted", "and dovecot"),
    ]
    assert "and dovecot" in get_texts(run_cli_json("show", SESSION_KEY, "--message", items[1]["id"]))
    assert "cancelled" in run_cli("show", SESSION_KEY)


def test_resets_compactions_errors_and_branches_are_marked(state: StateBuilder) -> None:
    chat = state.sqlite.create_chat("main")
    fork_point = chat.add_user_message("before")
    chat.add_reply("a wrong turn")
    chat.branch_from(fork_point)
    chat.add_failed_reply("rate limit")
    chat.add_compaction("the gist")
    chat.reset().add_user_message("after")
    text = run_cli("show", SESSION_KEY, "--all")
    expected_labels = ["before", "abandoned branch", "rate limit", "compaction", "the gist", "reset", "after"]
    assert sorted(expected_labels, key=text.index) == expected_labels


WRAPPED_TURN = (
    'Conversation info (untrusted metadata):\n```json\n{"message_id": "4711", "token": "' + SECRET + '"}\n```'
    "\n\nrestart nginx"
)


@pytest.mark.parametrize("command", [("show",), ("export",), ("export", "--format", "text")], ids=" ".join)
def test_metadata_is_collapsed_unless_raw(store: StoreBuilder, command: tuple[str]) -> None:
    store.create_chat_with_turns(WRAPPED_TURN, "<think>pondering</think><final>done</final>", key="main")
    collapsed = run_cli(*command, SESSION_KEY)
    assert "restart nginx" in collapsed and "see --raw" in collapsed
    assert "4711" not in collapsed and "<final>" not in collapsed
    raw = run_cli(*command, SESSION_KEY, "--raw")
    assert "4711" in raw and "<final>done</final>" in raw and SECRET[8:16] not in raw
    assert WRAPPED_TURN in run_cli(*command, SESSION_KEY, "--raw", "--reveal")


def test_json_separates_metadata_from_text(chat: StoredChat) -> None:
    chat.add_user_message(WRAPPED_TURN)
    message = run_cli_json("show", SESSION_KEY)["messages"][-1]
    assert message["text"] == "restart nginx"
    assert "4711" in message["metadata"] and SECRET[8:16] not in message["metadata"]
    assert get_texts(run_cli_json("show", SESSION_KEY, "--raw", "--reveal"))[-1] == WRAPPED_TURN


def test_gateway_prompt_is_not_attributed_to_user(chat: StoredChat) -> None:
    chat.add_user_message("[System] Resume after the restart.", provenance={"kind": "internal_system"})
    assert re.search(r"── gateway .*\n\[System\] Resume", run_cli("show", SESSION_KEY))
    assert [part["kind"] for part in run_cli_json("show", SESSION_KEY)["messages"][-1]["parts"]] == ["note"]


def add_process_result(chat: StoredChat, call: Any, **details: object) -> str:
    chat.add_reply("", call)
    content = [{"type": "text", "text": "output"}]
    return chat.add_message(
        "toolResult", toolCallId=call["id"], toolName=call["name"], content=content, details=details
    )


def test_background_command_shows_final_outcome(store: StoreBuilder) -> None:
    chat = store.create_chat_with_turns("build it", key="main")
    failed_id = add_process_result(
        chat, chat.build_tool_call("exec", command="make"), status="running", sessionId="red-fox"
    )
    for details in ({"status": "running"}, {"status": "completed", "exitCode": 7}):
        poll = chat.build_tool_call("process", action="poll", sessionId="red-fox")
        add_process_result(chat, poll, sessionId="red-fox", **details)
    add_process_result(
        chat, chat.build_tool_call("exec", command="sleep 99"), status="running", sessionId="old-owl"
    )
    for subcommand in ("show", "export"):
        outcomes = re.findall(
            r"background process \S+ · ([^]*]+)", run_cli(subcommand, SESSION_KEY, "--tools")
        )
        assert outcomes == ["✗ exit 7", "still running", "✗ exit 7", "? outcome unknown"]
    (result,) = run_cli_json("show", SESSION_KEY, "--message", failed_id, "--limit", 1)["messages"]
    assert (result["exitCode"], result["running"], result["processId"]) == (7, False, "red-fox")
    assert run_cli_json("show", SESSION_KEY, "--tools")["messages"][-1]["running"]


@pytest.mark.parametrize("options", [(), ("--lines",), ("--max-chars", 30), ("--reveal",)])
def test_chunk_length_does_not_change_the_output(
    chat: StoredChat, monkeypatch: pytest.MonkeyPatch, options: tuple[object, ...]
) -> None:
    chat.add_command("env", f"first\n\n\nAPI_KEY={SECRET}\nlast\n\n")
    expected = run_cli("show", SESSION_KEY, "--tools", *options)
    assert (SECRET[8:14] in expected) == ("--reveal" in options)
    for chunk_length in (1, 7):
        monkeypatch.setattr("oc_tui.cli.commands.show._CHUNK_LENGTH", chunk_length)
        assert run_cli("show", SESSION_KEY, "--tools", *options) == expected
