"""The timeline of all sessions."""

import time

import pytest

from oc_tui.history import reports
from tests.builder import DAY, HOUR, START
from tests.engine.support import load_history
from tests.reports.support import edit_file, list_events, start_chat, write_file


@pytest.fixture
def history(state, store):
    chat = start_chat(store, at=START)
    chat.add_user_message("Deploy the walnut service", sender="Ada")
    chat.add_command("make deploy", "no space left", exit_code=2)
    write_file(chat, "deploy.sh", "one\ntwo\n")
    edit_file(
        chat, "deploy.sh", "x", "y", text='{"status": "error", "error": "text not found"}', is_error=True
    )
    chat.add_failed_reply("529 overloaded")
    chat.fork()
    subagent = store.create_chat("subagent:s1", at=START + HOUR)
    subagent.add_subagent_prompt("Check the logs")
    for hour in (2, 3, 4):
        run = store.create_chat("cron:j1", at=START + hour * HOUR)
        run.add_cron_prompt("j1", "backup", "Back up")
        run.add_command("restic backup")
        run.add_failed_reply("quota exceeded") if hour == 3 else run.add_reply("Done")
    return load_history(state)


def test_events_of_all_sessions_are_in_order_and_copies_appear_once(history):
    events = list_events(history)
    assert [(event.type, event.text.partition("\n")[0], event.failed) for event in events[:8]] == [
        ("prompt", "Deploy the walnut service", False),
        ("command", "make deploy", True),
        ("file", "deploy.sh", False),
        ("error", "text not found", True),
        ("error", "529 overloaded", True),
        ("subagent", "Check the logs", False),
        ("job", "backup", False),
        ("command", "restic backup", False),
    ]
    assert [event.detail for event in events[:3]] == ["Ada", "✗ exit 2", "write +2 -0"]
    totals = reports.build_activity_report(history, "on:2026-03-02").totals
    assert totals.counts_by_type == {
        "prompt": 1,
        "command": 4,
        "file": 1,
        "error": 3,
        "job": 3,
        "subagent": 1,
    }
    assert (totals.failure_count, totals.usage.cost) == (5, history.build_usage_report().total.cost)


def test_successful_runs_collapse_and_failures_remain(history):
    events = list_events(history, "kind:cron", collapsed=True)
    assert [(event.type, event.text, event.repeat_count) for event in events] == [
        ("job", "backup: quota exceeded", 1),
        ("error", "quota exceeded", 1),
        ("job", "backup", 2),
    ]


def test_query_selects_events(history):
    def list_types(query):
        return [event.type for event in list_events(history, query)]

    assert list_types("walnut") == ["prompt"]
    assert list_types("quota") == ["job", "error"]
    assert list_types("tool:write") == ["file"]
    assert list_types("is:error") == ["command", "error", "error", "job", "error"]
    assert list_types("is:error deploy") == ["command"]
    assert list_types("on:2026-03-03") == []


def test_default_period_is_the_last_24_hours(state):
    now = int(time.time() * 1000)
    state.jsonl.create_chat_with_turns("old", at=now - DAY - HOUR)
    state.jsonl.create_chat_with_turns("recent", at=now - HOUR)
    report = reports.build_activity_report(load_history(state))
    assert [event.text for event in report.load_events(report.rows)] == ["recent"]


def test_heartbeat_commands_collapse(state):
    chat = state.jsonl.create_chat()
    for _ in range(3):
        chat.add_user_message("[OpenClaw heartbeat poll]", provenance={"kind": "internal_system"})
        chat.add_command("check-mail")
        chat.add_reply("HEARTBEAT_OK")
    (event,) = list_events(load_history(state), collapsed=True)
    assert (event.text, event.repeat_count) == ("check-mail", 3)
