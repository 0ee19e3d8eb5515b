"""How sessions and periods are arranged, as tables."""

from datetime import date

import pytest

from oc_tui.history.collapsed_sessions import CollapsedSessions
from oc_tui.models import Session, UsageTotals
from oc_tui.ui.browser_query import mark_failed_runs
from oc_tui.ui.session_entries import (
    EntryKind,
    SessionEntry,
    build_entries_by_date,
    build_entries_by_hits,
    format_period_heading,
)
from oc_tui.ui.widgets.bar_chart import build_bar, fill_period_gaps
from tests.builder import parse_timestamp
from tests.engine.support import get_session, load_history

THURSDAY = date(2026, 3, 12)
_EMPTY_SESSION = Session(*(kind() for kind in Session.__annotations__.values()))


def create_session(rowid: int, day: str = "2026-03-12", **fields: object) -> Session:
    defaults = {
        "id": f"s{rowid}",
        "key": f"key{rowid}",
        "updated_at": parse_timestamp(f"{day}T12:00"),
        "is_current": True,
    }
    return _EMPTY_SESSION._replace(rowid=rowid, **defaults | fields)


def format_entries(entries: list[SessionEntry]) -> list[str]:
    return [
        "  " * entry.is_nested
        + (
            f"{entry.run_count} runs"
            if entry.run_count
            else entry.session.id
            if entry.session
            else entry.label
        )
        for entry in entries
        if entry.kind is not EntryKind.DETAIL
    ]


@pytest.mark.parametrize(
    ("day", "heading"),
    [
        ("2026-03-13", "Today"),
        ("2026-03-11", "Yesterday"),
        ("2026-03-09", "This week"),
        ("2026-03-08", "Last week"),
        ("2026-03-01", "March 2026"),
        ("2025-12-31", "December 2025"),
    ],
)
def test_format_period_heading(day: str, heading: str) -> None:
    assert format_period_heading(parse_timestamp(f"{day}T12:00"), THURSDAY) == heading


@pytest.mark.parametrize("time", [0, 10**20])
def test_a_time_that_is_unknown_or_absurd_is_undated(time: int) -> None:
    assert format_period_heading(time, THURSDAY) == "Undated"


def test_pinned_first_then_days_with_runs_collapsed_and_earlier_transcripts_nested() -> None:
    sessions = [
        create_session(1, "2026-01-01", pinned=True),
        create_session(2, job="backup"),
        create_session(3, key="chat"),
        create_session(4, "2026-03-11", job="backup"),
        create_session(5, "2026-03-11"),
        create_session(6, "2026-02-01", key="chat", is_current=False),
    ]
    assert format_entries(build_entries_by_date(sessions, THURSDAY, ())) == [
        "Pinned",
        "s1",
        "Today",
        "2 runs",
        "s3",
        "  s6",
        "Yesterday",
        "s5",
    ]
    assert format_entries(build_entries_by_date(sessions, THURSDAY, [("", "backup")]))[3:6] == [
        "2 runs",
        "  s2",
        "  s4",
    ]


def test_the_hits_of_a_jobs_runs_are_added_up() -> None:
    entries = build_entries_by_hits(
        [(create_session(1), 5), (create_session(2, job="j"), 2), (create_session(3, job="j"), 1)], ()
    )
    assert [(entry.kind.name, entry.hit_count) for entry in entries] == [
        ("ALL_SESSIONS", 0),
        ("SESSION", 5),
        ("JOB", 3),
    ]


@pytest.mark.parametrize(
    ("unit", "names", "expected_names"),
    [
        ("day", ["2026-02-27", "2026-03-01"], ["2026-02-27", "2026-02-28", "2026-03-01"]),
        ("week", ["2026-03-02", "2026-03-16"], ["2026-03-02", "2026-03-09", "2026-03-16"]),
        ("month", ["2025-12", "2026-03"], ["2025-12", "2026-01", "2026-02", "2026-03"]),
    ],
)
def test_the_chart_includes_empty_periods(unit: str, names: list[str], expected_names: list[str]) -> None:
    assert [
        period.name for period in fill_period_gaps([UsageTotals(name) for name in names], unit)
    ] == expected_names


@pytest.mark.parametrize(("value", "column"), [(0, "  "), (0.001, " ▁"), (5, " █"), (7.5, "▄█"), (10, "██")])
def test_build_bar(value: float, column: str) -> None:
    assert build_bar(value, 10, 2) == column


@pytest.mark.parametrize("query", ["", "kind:cron", "!is:pinned"])
@pytest.mark.parametrize("expanded_jobs", [set(), {("main", "digest")}], ids=["collapsed", "expanded"])
def test_collapsed_sessions_give_the_entries_of_all_sessions(state, query, expanded_jobs) -> None:
    state.jsonl.create_chat_with_turns("question", "answer")
    runs = [
        state.jsonl.create_chat_with_turns("run", "done", key=f"cron:{job}:run:{index}")
        for index, job in enumerate(["digest"] * 4 + ["backup"])
    ]
    runs[1].add_failed_reply("rate limit")
    history = load_history(state)
    history = history.set_pinned(get_session(history, runs[2]), True)
    collapsed = CollapsedSessions(history, query)
    sessions = mark_failed_runs(history, history.list_sessions(query))
    loaded_sessions = collapsed.load_sessions(expanded_jobs)
    assert collapsed.counts_by_job == {("main", "digest"): (3, 1), ("main", "backup"): (1, 0)}
    assert collapsed.session_count == len(sessions) == len(loaded_sessions) + (0 if expanded_jobs else 2)
    entries = build_entries_by_date(loaded_sessions, THURSDAY, expanded_jobs, collapsed.counts_by_job)
    assert entries == build_entries_by_date(sessions, THURSDAY, expanded_jobs)
