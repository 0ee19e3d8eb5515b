"""Token and cost breakdowns, estimates, and the agreement of the rollups with the messages."""

import random
import sqlite3
import sys
from contextlib import closing

import pytest

from oc_tui.history import reports
from oc_tui.index import catalog
from oc_tui.index.derived.usage import update_usage_rollups
from oc_tui.reports import pricing, usage, usage_sources
from tests.builder import DAY, HOUR, START
from tests.engine.support import get_session, load_history
from tests.test_config import write_config

TOKENS = {"input": 1000, "output": 100, "cacheRead": 10_000, "cacheWrite": 2000}


def add_unpriced_reply(chat, model, **tokens):
    chat.model = model
    chat.add_reply("answer", usage=TOKENS | tokens | {"cost": {"total": 0}})


def test_tokens_and_cost_are_split_by_kind(state, store):
    chat = store.create_chat_with_turns("first")
    costs = {"input": 0.1, "output": 0.2, "cacheRead": 0.3, "cacheWrite": 0.4, "total": 1.0}
    chat.add_reply("answer", usage=TOKENS | {"cost": costs})
    chat.add_user_message("second")
    chat.add_command("ls", usage=TOKENS | {"cost": costs})
    chat.add_reply("answer", usage=TOKENS | {"cost": costs})
    chat.fork()
    history = load_history(state)
    total = history.build_usage_report().total
    assert (total.token_breakdown, total.cost_breakdown) == ((3000, 300, 30_000, 6000), (0.3, 0.6, 0.9, 1.2))
    session = get_session(history, chat)
    assert [reports.get_turn_usage(history, session, index).cost for index in range(6)] == [1, 1, 2, 2, 2, 2]


def test_turn_counts_for_the_sender_of_its_prompt(state, store):
    chat = store.create_chat()
    for sender, cost in (("Ada", 0.5), ("Grace", 0.25), ("Ada", 0.5), ("", 0.125)):
        chat.add_user_message("question", sender)
        chat.add_reply("answer", cost=cost)
    rows = load_history(state).build_usage_report().senders
    assert [(row.name, row.message_count, row.cost) for row in rows] == [
        ("Ada", 4, 1),
        ("Grace", 2, 0.25),
        ("(no sender)", 2, 0.125),
    ]


@pytest.mark.parametrize("input_count", [1000, 300_000], ids=["base price", "long context price"])
@pytest.mark.parametrize("provider", ["anthropic", "unknown-proxy"])
def test_estimate_equals_the_price_table_and_stays_apart(state, provider, input_count):
    from genai_prices import Usage, calc_price

    chat = state.jsonl.create_chat_with_turns("question", "priced answer")
    add_unpriced_reply(chat, f"{provider}/claude-sonnet-4-5", input=input_count)
    add_unpriced_reply(chat, "acme/unknown")
    tokens = Usage(
        input_tokens=input_count + 12_000,
        output_tokens=100,
        cache_read_tokens=10_000,
        cache_write_tokens=2000,
    )
    total = load_history(state).build_usage_report().total
    assert total.estimated_cost == pytest.approx(float(calc_price(tokens, "claude-sonnet-4-5").total_price))
    assert (total.cost, total.unpriced_count, total.estimated_count) == (0.01, 2, 1)


def test_configured_price_overrides_the_table_but_not_a_recorded_cost(state):
    write_config('[prices."acme/large"]\ninput = 2\noutput = 10\n[prices.gpt-5]\ninput = 0\noutput = 1000\n')
    chat = state.jsonl.create_chat_with_turns("question", "priced answer")
    add_unpriced_reply(chat, "acme/large")
    add_unpriced_reply(chat, "openai/gpt-5")
    rows = load_history(state).build_usage_report().models
    assert [(row.name, row.cost, row.estimated_cost) for row in rows] == [
        ("gpt-5", 0, 0.1),
        ("large", 0.01, 0.027),
    ]


def test_price_table_is_imported_only_for_a_new_model(state, monkeypatch):
    add_unpriced_reply(state.jsonl.create_chat(), "openai/gpt-5")
    expected = load_history(state).build_usage_report().total
    monkeypatch.setitem(sys.modules, "genai_prices.types", None)
    assert load_history(state).build_usage_report().total == expected
    monkeypatch.setattr(pricing, "_get_package_signature", lambda: "another version")
    with pytest.raises(ImportError):
        _ = load_history(state).build_usage_report().total


def test_sessions_are_ranked_by_recorded_plus_estimated_cost(state):
    write_config("[prices.small]\ninput = 100\noutput = 100\n")
    priced_chat, unpriced_chat = (
        state.jsonl.create_chat_with_turns("question", "answer"),
        state.jsonl.create_chat(),
    )
    add_unpriced_reply(unpriced_chat, "acme/small")
    ranking = load_history(state).build_usage_report().list_top_sessions(2)
    assert [session.id for session, _ in ranking] == [unpriced_chat.id, priced_chat.id]


@pytest.mark.parametrize("index_zone", ["Asia/Kathmandu", "America/Los_Angeles"])
def test_rollups_agree_with_the_messages_for_any_period(state, timezone, monkeypatch, index_zone):
    """One session has several segments, and the index may have been built in another time zone."""
    rng, replies = random.Random(1), []
    for reply_count in (1100, 40):
        with state.jsonl.create_chat(at=START).batch() as chat:
            for _ in range(reply_count):
                chat.clock_ms += rng.randrange(20 * DAY // reply_count)
                chat.model, token_count = rng.choice(["acme/large", "acme/small"]), rng.randrange(1000)
                chat.add_reply("answer", tokens=(token_count, 1, 0))
                replies.append((chat.clock_ms, chat.model, token_count + 1))
    timezone(index_zone)
    load_history(state)
    timezone("Asia/Kathmandu")
    history, now = load_history(state), START + 10 * DAY
    monkeypatch.setattr("time.time", lambda: now / 1000)
    for start_hours, end_hours in ((200, 0), (100, 95), (77, 3), (500, 220)):
        start, end = now - start_hours * HOUR, now - end_hours * HOUR
        for model in ("", "small"):
            query = f"after:{start_hours}h before:{end_hours}h" + f" model:{model}" * bool(model)
            report = history.build_usage_report(query)
            expected = sum(
                count for time, name, count in replies if start <= time < end and name.endswith(model)
            )
            assert report.total.tokens == sum(day.tokens for day in report.list_periods("day")) == expected
    for day in history.build_usage_report().list_periods("day"):
        assert history.build_usage_report(f"{day.query} in:assistant").total.tokens == day.tokens


def test_fork_counts_inherited_messages_but_not_their_cost(state, store):
    parent = store.create_chat_with_turns("question", "answer")
    child = parent.fork()
    child.add_reply("more", cost=0.5)
    total = load_history(state).build_usage_report(f"session:{child.id}").total
    assert (total.message_count, total.cost) == (3, 0.5)
    parent.purge()
    assert load_history(state).build_usage_report().total.cost == 0.51


def test_price_that_changes_within_a_month_applies_from_its_day(state, monkeypatch):
    periods = [
        pricing.PricePeriod(day, [[rate, 0, 0, 0]] * 8) for day, rate in (("", 1000), ("2026-03-10", 2000))
    ]
    monkeypatch.setattr(pricing, "_look_up_periods", lambda provider, model: periods)
    for day in ("2026-02-01", "2026-03-09", "2026-03-10", "2026-04-30"):
        add_unpriced_reply(state.jsonl.create_chat(at=day), "acme/large")
    report = load_history(state).build_usage_report()
    assert [row.estimated_cost for row in report.list_periods("day")] == [1, 1, 2, 2]
    assert report.total.estimated_cost == 6


@pytest.mark.parametrize(
    ("query", "expected"), [("agent:ops", 0.8125), ("kind:cron", 0.5), ("title:walnut", 0.25)]
)
def test_large_session_set_gives_the_same_sums(state, monkeypatch, query, expected):
    monkeypatch.setattr(usage_sources, "LARGE_SESSION_COUNT_THRESHOLD", 1)
    state.jsonl.create_chat_with_turns("other", "answer")
    for key, title, cost in ((None, "walnut", 0.25), (None, "hazel", 0.0625), ("cron:j1", "run", 0.5)):
        state.get_store("jsonl", "ops").create_chat_with_turns(title, key=key).add_reply("answer", cost=cost)
    report = load_history(state).build_usage_report(query)
    assert report.total.cost == report.list_periods("month")[0].cost == expected


def summarize_report(report):
    sessions = [(session.id, totals) for session, totals in report.list_top_sessions(10)]
    return (
        report.total,
        report.models,
        report.list_periods("day"),
        sessions,
        report.count_sessions_with_usage(),
    )


@pytest.mark.parametrize(
    "query",
    [
        "tool:exec",
        "tool:exec,read",
        "tool:exec tool:read",
        "tool:exec !tool:read",
        "!tool:exec",
        "tool:it's",
        "tool:read model:small",
        "tool:exec title:fork",
        "tool:exec after:30h",
        "tool:unknown",
    ],
)
def test_tool_rollup_agrees_with_the_messages(state, monkeypatch, query):
    write_config("[prices.small]\ninput = 100\noutput = 100\n")
    chat = state.jsonl.create_chat_with_turns("question", "answer", at=START)
    for turn_index, tools in enumerate([["exec"], ["read"], ["read", "exec"], ["it's"], ["exec", "exec"]]):
        chat.clock_ms += 10 * HOUR
        chat.model, is_priced = ("acme/small", False) if turn_index % 2 else ("acme/large", True)
        calls = [chat.build_tool_call(tool, command="ls") for tool in tools]
        chat.add_reply("", *calls, usage=TOKENS | {"cost": {"total": is_priced * 2**turn_index}})
        for call in calls:
            chat.add_tool_result(call, "done")
        load_history(state)  # Each turn updates the rollups of the previous ones.
    chat.fork(label="fork").add_command("pwd")
    history = load_history(state)
    monkeypatch.setattr("time.time", lambda: chat.clock_ms / 1000)
    from_rollups = summarize_report(history.build_usage_report(query))
    assert bool(from_rollups[0].message_count) == (query != "tool:unknown")
    monkeypatch.setattr(usage, "_has_rollup", lambda term: False)
    assert from_rollups == summarize_report(history.build_usage_report(query))


def test_rollup_update_builds_no_automatic_index():
    """SQLite would scan such an index once for each stale session."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(catalog.SCHEMA)
        statements = []
        database.set_trace_callback(statements.append)
        update_usage_rollups(database)
        database.set_trace_callback(None)
        steps = [row[-1] for sql in statements for row in database.execute(f"EXPLAIN QUERY PLAN {sql}")]
    assert steps and not [step for step in steps if "AUTOMATIC" in step]


def test_price_table_is_needed_until_the_prices_are_cached(state, monkeypatch):
    monkeypatch.delitem(sys.modules, "genai_prices", raising=False)
    monkeypatch.setattr(pricing, "_look_up_periods", lambda provider, model: [])
    chat = state.jsonl.create_chat_with_turns("question", "priced answer")
    assert not reports.needs_price_table(load_history(state))
    add_unpriced_reply(chat, "acme/large")
    history = load_history(state)
    assert reports.needs_price_table(history)
    reports.cache_prices(history)
    assert not reports.needs_price_table(history)
