"""`list`, `search` and `commands`."""

import time
from typing import Any

import pytest

from tests.builder import DAY, START, StateBuilder, StoreBuilder
from tests.cli.support import SECRET, run_cli, run_cli_fields, run_cli_json, run_on_terminal, strip_colors
from tests.conftest import run_oc_tui


def get_session_ids(response: Any) -> list[str]:
    return [row["sessionId"] for row in response["sessions"]]


def test_list_record_fields(store: StoreBuilder) -> None:
    chat = store.create_chat_with_turns(
        "Set up nginx", "It is\nup.", key="main", label="Proxy", pinnedAt=1, channel="telegram"
    )
    (row,) = run_cli_json("list")["sessions"]
    expected = {
        "key": "agent:main:main",
        "sessionId": chat.id,
        "agentId": "main",
        "kind": "main",
        "title": "Proxy",
        "channel": "telegram",
        "pinned": True,
        "archived": False,
        "updatedAt": chat.clock_ms,
        "messages": 2,
        "tokens": 100,
        "cost": 0.01,
        "lastMessagePreview": "It is up.",
    }
    assert {name: row[name] for name in expected} == expected
    assert row["bytes"] > 0 and START <= row["startedAt"] < chat.clock_ms
    assert run_cli_json("show", row["address"])["session"]["sessionId"] == chat.id


def test_unknown_cost_is_not_zero(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello").add_reply("hi", cost=None)
    (row,) = run_cli_json("list")["sessions"]
    assert (row["cost"], row["unpriced"]) == (None, 1)
    assert run_cli_fields("list")[0][7] == "unpriced"
    assert run_cli_json("stats")["cost"] is None


def test_list_sort_keys(state: StateBuilder) -> None:
    pinned = state.jsonl.create_chat_with_turns("b", "x", pinnedAt=1)
    large_chat = state.jsonl.create_chat_with_turns("c " * 5000, "x", "y", "z")
    newest_chat = state.jsonl.create_chat_with_turns("a")
    assert get_session_ids(run_cli_json("list")) == [pinned.id, newest_chat.id, large_chat.id]
    assert get_session_ids(run_cli_json("list", "--sort", "updated")) == [
        newest_chat.id,
        large_chat.id,
        pinned.id,
    ]
    assert get_session_ids(run_cli_json("list", "--sort", "title")) == [
        newest_chat.id,
        pinned.id,
        large_chat.id,
    ]
    for sort_key in ("size", "messages", "cost", "tokens"):
        assert get_session_ids(run_cli_json("list", "--sort", sort_key, "--reverse")) == [
            newest_chat.id,
            pinned.id,
            large_chat.id,
        ]


@pytest.mark.parametrize(
    ("query", "key", "row"),
    [
        ("kind:cron,hook", "hook:ci", {}),
        ("kind:subagent", "subagent:1", {}),
        ("group:Databases", None, {"category": "Databases"}),
        ("is:pinned", None, {"pinnedAt": 1}),
        ("is:archived", None, {"archivedAt": 1}),
        ("workspace:/srv/pg", None, {"spawnedCwd": "/srv/pg"}),
        ("project:blog", None, {"projectId": "blog"}),
        ("owner:ada", None, {"owner": {"actor": {"type": "human", "id": "ada"}}}),
        ("creator:5550101", None, {"createdActor": {"type": "human", "id": "5550101"}}),
        ("redis", None, {"label": "Redis memory"}),
    ],
)
def test_list_session_filters(state: StateBuilder, query: str, key: str | None, row: Any) -> None:
    state.sqlite.create_chat_with_turns("some other chat")
    expected_chat = state.sqlite.create_chat_with_turns("hello", key=key, **row)
    assert get_session_ids(run_cli_json("list", query)) == [expected_chat.id]


def test_list_filters_by_agent_and_age(state: StateBuilder) -> None:
    old = state.get_store("jsonl", "ops").create_chat_with_turns("old", at=int(time.time() * 1000) - DAY)
    new = state.jsonl.create_chat_with_turns("new", at=int(time.time() * 1000) - 60_000)
    assert get_session_ids(run_cli_json("list", "agent:ops")) == [old.id]
    assert get_session_ids(run_cli_json("list", "after:60min")) == [new.id]


def test_list_last_previews_messages(state: StateBuilder) -> None:
    chat = state.jsonl.create_chat_with_turns("one", "two", "x" * 190 + f" {SECRET}" + " tail" * 200)
    chat.add_command("ls")
    chat.add_heartbeat()
    chat.add_reply("four")
    long_message, last = run_cli_json("list", "--last", "2")["sessions"][0]["lastMessages"]
    assert long_message["text"].endswith("•…") and len(long_message["text"]) == 200
    assert (last["role"], last["text"]) == ("assistant", "four")
    assert run_cli_fields("list", "--last", "1")[1][3:] == ["assistant", "four"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("list",), "sessions"),
        (("search", "in:user", "ping"), "results"),
        (("search", "--sessions", "ping"), "sessions"),
        (("commands",), "commands"),
        (("stats", "--by", "day"), "days"),
    ],
)
def test_pages_concatenate_to_full_result(state: StateBuilder, command: tuple[str], name: str) -> None:
    for number in range(5):
        state.jsonl.create_chat_with_turns(f"ping {number}", at=START + number * DAY).add_command(
            f"ping host{number}"
        )
    first = run_cli_json(*command, "--limit", 3)
    second = run_cli_json(*command, "--limit", 3, "--offset", first["nextOffset"])
    assert (first["total"], first["hasMore"]) == (5, True)
    assert (second["total"], second["hasMore"], second["nextOffset"]) == (5, False, None)
    assert first[name] + second[name] == run_cli_json(*command)[name]
    assert run_cli_json(*command, "--offset", 9)[name] == []
    assert "--offset 3" in run_oc_tui(*command, "--limit", 3).stderr


def test_search_record_fields_and_address(store: StoreBuilder) -> None:
    chat = store.create_chat("main")
    question_id = chat.add_user_message("帮我配 nginx 反代，监听 443")
    question_timestamp = chat.clock_ms
    chat.add_reply("好的")
    (hit,) = run_cli_json("search", "--exact", "nginx 反代 443")["results"]
    expected = {
        "sessionKey": "agent:main:main",
        "sessionId": chat.id,
        "messageId": question_id,
        "role": "user",
        "where": "user",
        "timestamp": question_timestamp,
        "snippet": "帮我配 nginx 反代，监听 443",
    }
    assert {name: hit[name] for name in expected} == expected
    assert isinstance(hit["score"], float)
    assert run_cli_fields("search", "nginx")[0][0] == hit["address"]
    assert [message["id"] for message in run_cli_json("show", hit["address"], "--limit", 1)["messages"]] == [
        question_id
    ]


def test_search_in_one_session_and_by_time(state: StateBuilder) -> None:
    old = state.jsonl.create_chat_with_turns("certbot")
    new = state.jsonl.create_chat_with_turns("a longer line that mentions certbots in passing")
    by_time = run_cli_json("search", "certbot", "--sort", "time")["results"]
    assert [hit["sessionId"] for hit in by_time] == [new.id, old.id]
    assert run_cli_json("search", "certbot", f"session:{old.id[:8]}")["total"] == 1


def test_correction_is_reported_and_highlighted(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello", "renew the certificate today")
    response = run_cli_json("search", "certifciate")
    assert response["corrections"] == {"certifciate": ["certificate"]}
    assert response["results"][0]["match"] == "corrected"
    assert "certificate" in run_oc_tui("search", "certifciate").stderr
    assert "\x1b[1;33mcertificate\x1b[0m" in run_on_terminal("search", "certifciate")


def test_no_match_names_unmatched_word(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("nginx")
    assert "qqqxyzzy" in run_oc_tui("search", "nginx", "qqqxyzzy").stderr


def test_commands_are_distinct_and_exact(store: StoreBuilder) -> None:
    script = "cat <<'EOF' > a\\b\n\tone\nEOF"
    chat = store.create_chat_with_turns("go", "Try:\n```sh\nuptime\n```")
    chat.add_command(script)
    latest_id = chat.add_command(script, exit_code=1, cwd="/srv")
    rows = {row["command"]: row for row in run_cli_json("commands")["commands"]}
    assert rows.keys() == {script, "uptime"}
    expected = {"sessionId": chat.id, "messageId": latest_id, "runs": 2, "failed": True, "cwd": "/srv"}
    assert {name: rows[script][name] for name in expected} == expected
    assert sorted(row[2:] for row in run_cli_fields("commands")) == [
        ["0", "suggested", "uptime"],
        ["2", "failed", r"cat <<'EOF' > a\\b\n\tone\nEOF"],
    ]
    assert f"\n{script}\n" in strip_colors(run_on_terminal("commands"))
    assert script in run_cli("show", rows[script]["address"])


def test_stored_redaction_is_flagged(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("go").add_command("export OPENAI_API_KEY=sk-ABC…1234")
    assert run_cli_json("commands")["commands"][0]["storedMasked"]
    assert "will not run" in run_on_terminal("commands")
