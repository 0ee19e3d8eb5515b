"""Sessions that run on the `claude` program get their tool calls from its files."""

from datetime import UTC, datetime

from oc_tui.demo.chat_builder import encode_jsonl
from tests.engine.support import (
    get_session,
    get_total_cost,
    list_commands,
    list_part_texts,
    list_session_ids,
    load_history,
    search_ids,
)

BINDINGS = {"claude-cli": {"sessionId": "bound"}}


def append_turn(home, file_id, timestamp, command, is_error=False):
    """Append what `claude` records for a prompt that it answers with one command."""
    call = {"type": "tool_use", "id": f"call-{timestamp}", "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "output", "is_error": is_error}
    reply = {"type": "text", "text": "repeated reply"}
    contents = [
        ("user", "repeated prompt"),
        ("assistant", [call]),
        ("user", [result]),
        ("assistant", [reply]),
    ]
    lines = [
        {
            "type": role,
            "uuid": f"line-{timestamp + offset}",
            "timestamp": datetime.fromtimestamp((timestamp + offset) / 1000, UTC).isoformat(),
            "message": {"role": role, "content": content},
        }
        for offset, (role, content) in enumerate(contents)
    ]
    path = home / ".claude" / "projects" / "-workspace" / f"{file_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(encode_jsonl(lines))
    return path


def test_tool_calls_are_merged_between_prompt_and_reply(home, state, store):
    chat = store.create_chat_with_turns("how full?", cliSessionBindings=BINDINGS)
    append_turn(home, "bound", chat.clock_ms + 1, "df -h")
    append_turn(home, "unrelated", chat.clock_ms + 1, "walnut")
    chat.add_reply("91%")
    history = load_history(state)
    assert list_part_texts(history, chat) == ["how full?", "df -h", "output", "91%"]
    assert (list_session_ids(history), search_ids(history, "walnut")) == ([chat.id], [])
    assert (get_total_cost(history), history.build_usage_report().total.unpriced_count) == (0.01, 0)


def test_change_to_the_bound_file_alone_is_noticed(home, state, store):
    chat = store.create_chat_with_turns("how full?", cliSessionBindings=BINDINGS)
    load_history(state)
    path = append_turn(home, "bound", chat.clock_ms + 1, "df -h")
    load_history(state)
    append_turn(home, "bound", chat.clock_ms + 10, "du /missing", is_error=True)
    commands = list_commands(load_history(state))
    assert {command.text: command.status for command in commands} == {"df -h": "ok", "du /missing": "failed"}
    path.unlink()
    assert list_commands(load_history(state)) == []


def test_saved_copy_includes_the_tool_calls(home, state, store):
    chat = store.create_chat_with_turns("how full?", cliSessionBindings=BINDINGS)
    path = append_turn(home, "bound", chat.clock_ms + 1, "df -h")
    history = load_history(state)
    history.set_pinned(get_session(history, chat), True)
    path.unlink()
    assert list_part_texts(load_history(state), chat) == ["how full?", "df -h", "output"]
