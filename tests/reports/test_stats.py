"""The totals and tables of the usage report."""

import pytest

from tests.builder import DAY
from tests.engine.support import get_session, get_total_cost, list_session_ids, load_history


@pytest.fixture
def history(state):
    chat = state.jsonl.create_chat_with_turns(
        "walnut", "answer", key="main", at="2026-03-29 10:00", id="chat"
    )
    chat.add_heartbeat(cost=0.001)
    chat.clock_ms += 3 * DAY
    chat.model = "acme/small"
    chat.add_command("false", exit_code=1, cost=None)
    for number in range(2):
        run = state.get_store("sqlite", "ops").create_chat(
            "cron:j1", at="2026-03-31 03:00", id=f"run{number}"
        )
        run.add_cron_prompt("j1", "Orchard", f"report {number}")
        run.add_command("true", cost=0.2)
    return load_history(state)


def list_costs(rows):
    return [(row.name, round(row.cost, 6)) for row in rows]


def test_totals_and_tables(history):
    report = history.build_usage_report()
    total = report.total
    assert (total.message_count, total.tokens, total.unpriced_count, report.session_count) == (12, 500, 1, 3)
    assert (total.cost, report.heartbeats.cost) == pytest.approx((0.411, 0.001))
    assert report.roles == {"user": 4, "assistant": 5, "toolResult": 3}
    assert list_costs(report.list_periods("day")) == [
        ("2026-03-29", 0.011),
        ("2026-03-31", 0.4),
        ("2026-04-01", 0),
    ]
    assert list_costs(report.list_periods("week")) == [("2026-03-23", 0.011), ("2026-03-30", 0.4)]
    assert list_costs(report.list_periods("month")) == [("2026-03", 0.411), ("2026-04", 0)]
    assert list_costs(report.agents) == [("ops", 0.4), ("main", 0.011)]
    assert list_costs(report.kinds) == [("cron", 0.4), ("main", 0.011)]
    assert list_costs(report.models) == [("large", 0.411), ("small", 0)]
    assert list_costs(report.jobs) == [("Orchard", 0.4)]
    assert [(row.name, row.call_count, row.failure_count) for row in report.tools] == [("exec", 3, 1)]
    assert [session.id for session, _ in report.list_top_sessions(3)][-1] == "chat"


def test_query_of_each_row_selects_that_row(history):
    report = history.build_usage_report()
    periods = [row for unit in ("day", "week", "month") for row in report.list_periods(unit)]
    for row in (*periods, *report.agents, *report.kinds, *report.models, *report.jobs, report.heartbeats):
        assert get_total_cost(history, row.query) == round(row.cost, 6), row
        assert list_session_ids(history, row.query), row


def test_words_select_whole_sessions_and_dates_narrow_messages(history):
    assert (history.build_usage_report("walnut").session_count, get_total_cost(history, "walnut")) == (
        1,
        0.011,
    )
    assert history.build_usage_report("session:chat on:2026-04").total.message_count == 2


def test_reply_copied_with_another_text_counts_once(state, store):
    parent = store.create_chat_with_turns("hi", "the whole answer")
    child = parent.fork()
    child.rewrite("whole", "shortened")
    history = load_history(state)
    sessions = [get_session(history, chat) for chat in (parent, child)]
    assert (
        get_total_cost(history)
        == round(sum(row.cost for row in history.get_usage_by_session(sessions).values()), 6)
        == 0.01
    )
