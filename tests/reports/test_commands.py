"""The list of distinct shell commands."""

import pytest

from tests.engine.support import list_commands, load_history


def test_a_command_is_one_row_with_its_runs_and_its_latest_outcome(state, store):
    first, second = store.create_chat(), store.create_chat()
    first.add_command("make test", "broken", exit_code=2)
    first.add_command("ls")
    second.add_reply("Try:\n\n```bash\nmake test\n```")
    latest_command = second.add_command("make test", "passed", cwd="/srv/app")
    history = load_history(state)
    row, other = list_commands(history)
    assert (row.text, row.run_count, row.failure_count, row.suggestion_count, row.failed) == (
        "make test",
        2,
        1,
        1,
        False,
    )
    assert (row.message_id, row.cwd, other.text) == (latest_command, "/srv/app", "ls")
    assert row.first_timestamp < other.timestamp < row.timestamp
    transcript = history.open_transcript(row.session)
    message_index, part_index = transcript.find_result(
        row.message_index, transcript[row.message_index].parts[row.part_index].call_id
    )
    assert transcript[message_index].parts[part_index].text == "passed"


def test_only_shell_blocks_in_replies_are_suggestions(state):
    chat = state.jsonl.create_chat_with_turns("```sh\nfrom the user\n```")
    chat.add_reply("```python\nprint()\n```\n1. Then:\n   ```console\n   $ git status\n   clean\n   ```")
    assert [
        (row.text, row.run_count, row.suggestion_count) for row in list_commands(load_history(state))
    ] == [("git status", 0, 1)]


def test_other_shapes_of_a_shell_call_are_commands(state):
    chat = state.jsonl.create_chat()
    chat.add_reply(
        "",
        chat.build_tool_call("bash", command="one"),
        chat.build_tool_call("nodes", action="run", command=["two", "a b"]),
    )
    chat.add_reply("", chat.build_tool_call("process", command="no shell"))
    chat.add_message("bashExecution", command="three", output="", exitCode=1)
    assert {row.text: row.failed for row in list_commands(load_history(state))} == {
        "one": False,
        "two 'a b'": False,
        "three": True,
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("docker", ["docker ps", "docker compose up"]),
        ("dokcer compose", ["docker compose up"]),
        ("docker !compose", ["docker ps"]),
        ("is:error", ["docker ps"]),
        ("kind:cron", ["df -h", "docker ps"]),
        ("walnut", []),
        ("df docker", []),
    ],
)
def test_query_filters_commands(state, query, expected):
    state.jsonl.create_chat().add_command("docker compose up", "walnut")
    chat = state.sqlite.create_chat("cron:j1")
    calls = chat.build_tool_call("exec", command="docker ps"), chat.build_tool_call("exec", command="df -h")
    chat.add_reply("walnut", *calls)
    chat.add_tool_result(calls[0], "no daemon", 1)
    assert sorted(row.text for row in list_commands(load_history(state), query)) == sorted(expected)


def test_shell_prompts_mark_commands_and_script_comments_are_kept(state):
    blocks = ["console\n# whoami\nroot", "\n$ uptime\nup 3 days", "sh\n# list\nls", "\nplain text"]
    state.jsonl.create_chat_with_turns("how", "\n".join(f"```{block}\n```" for block in blocks))
    assert {row.text for row in list_commands(load_history(state))} == {"whoami", "uptime", "# list\nls"}
