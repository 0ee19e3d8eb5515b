"""Cron jobs, from the run log and from transcripts."""

import pytest

from oc_tui.history import reports
from tests.builder import DAY, HOUR, START
from tests.engine.support import load_history, search_texts
from tests.reports.support import list_events


def add_transcript(store, day, error="", job_id="j1", name="digest"):
    chat = store.create_chat(f"cron:{job_id}", at=START + day * DAY + 500)
    chat.add_cron_prompt(job_id, name, "Send the digest")
    chat.add_failed_reply(error, cost=0.0, tokens=(0, 0, 0)) if error else chat.add_reply("Sent", cost=0.25)
    return chat


def summarize_jobs(state, query=""):
    return [
        (
            job.name,
            job.run_count,
            job.failure_count,
            job.last_status,
            job.consecutive_failure_count,
            job.last_error,
        )
        for job in reports.build_job_report(load_history(state), query).jobs
    ]


@pytest.mark.parametrize("layout", ["tasks", "logs", "files"])
def test_runs_with_and_without_a_transcript(state, store, layout):
    cron = state.create_cron_builder(layout)
    cron.add_job("j1", "digest")
    add_transcript(store, 0)  # The run log has lost this run.
    cron.add_run("j1", at=START + DAY, session_id=add_transcript(store, 1).id, duration_ms=4000)
    failed_chat = add_transcript(store, 2, "400 bad schema")
    cron.add_run("j1", at=START + 2 * DAY, status="error", error="request failed", session_id=failed_chat.id)
    cron.add_run("j1", at=START + 3 * DAY, status="error", error="model is retired", session_id="absent")
    assert summarize_jobs(state) == [("digest", 4, 2, "error", 2, "model is retired")]

    history = load_history(state)
    report = reports.build_job_report(history)
    (job,), runs = report.jobs, report.list_runs("j1", 0, 10)
    assert job.recent_statuses == ("ok", "ok", "error", "error")
    assert (job.last_success_at, job.last_run_at, job.usage.cost) == (START + DAY, START + 3 * DAY, 0.5)
    assert [(run.provider_error, run.usage.cost) for run in runs] == [
        ("", 0),
        ("400 bad schema", 0),
        ("", 0.25),
        ("", 0.25),
    ]
    assert runs[2].duration_ms == 4000
    assert search_texts(history, "retired") == ["model is retired"]
    sessions = [run.session for run in runs]
    assert reports.find_failed_runs(history, sessions) == {session.rowid for session in sessions[:2]}
    usage_report = history.build_usage_report()
    assert (
        usage_report.session_count,
        usage_report.total.message_count,
        sum(usage_report.roles.values()),
    ) == (3, 6, 6)


def test_outcome_comes_from_the_transcript_without_a_run_log(state, store):
    add_transcript(store, 0)
    chat = add_transcript(store, 1, "529 overloaded")
    assert summarize_jobs(state) == [("digest", 2, 1, "error", 1, "529 overloaded")]
    chat.add_command("retry")
    assert reports.build_job_report(load_history(state)).jobs[0].recent_statuses == ("ok", "unknown")
    chat.add_reply("Sent after a retry")
    assert summarize_jobs(state) == [("digest", 2, 0, "ok", 0, "")]


@pytest.mark.parametrize("status", ["ok", "error"])
@pytest.mark.parametrize("names_session", [True, False])
def test_run_that_is_logged_after_its_transcript_counts_once(state, names_session, status):
    cron = state.create_cron_builder("files")
    cron.add_job("j1", "digest")
    chat = add_transcript(state.jsonl, 0)
    assert summarize_jobs(state)[0][1] == 1
    cron.add_run(
        "j1", at=START, status=status, session_id=chat.id if names_session else None, duration_ms=5000
    )
    (run,) = reports.build_job_report(load_history(state)).list_runs("j1", 0, 10)
    assert (run.status, run.session.id) == (status, chat.id)
    chat.purge()
    assert summarize_jobs(state)[0][1:4] == (1, status == "error", status)


def test_runs_that_share_a_session_have_their_own_cost(state):
    cron = state.create_cron_builder("files")
    cron.add_job("j1", "digest")
    chat = add_transcript(state.jsonl, 0)
    chat.clock_ms = START + HOUR
    chat.add_cron_prompt("j1", "digest", "Again")
    chat.add_reply("Sent", cost=0.5)
    for started_at in (START, START + HOUR):
        cron.add_run("j1", at=started_at, session_id=chat.id)
    runs = reports.build_job_report(load_history(state)).list_runs("j1", 0, 10)
    assert [(run.usage.cost, run.message_index) for run in runs] == [(0.5, 3), (0.25, 1)]


def test_runs_keep_their_job_after_a_migration(state):
    for day in range(3):
        chat = state.sqlite.create_chat(f"recovered:{day}", at=START + day * DAY)
        chat.add_cron_prompt("j1", "digest", "Send the digest")
        chat.add_reply("Sent", cost=0.25)
    (job,) = reports.build_job_report(load_history(state), "").jobs
    assert (job.run_count, job.usage.cost) == (3, 0.75)


def test_stored_state_outlives_the_run_log(state):
    cron = state.create_cron_builder("tasks")
    cron.add_job(
        "j1", "digest", lastStatus="error", consecutiveErrors=40, lastError="no route", lastRunAtMs=START
    )
    cron.add_job("j2", "new job")
    assert summarize_jobs(state) == [("digest", 0, 0, "error", 40, "no route"), ("new job", 0, 0, "", 0, "")]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [("backup", 1), ("digest", 3)]),
        ("DIG", [("digest", 3)]),
        ("disk", [("backup", 1)]),
        ("is:error", [("backup", 1)]),
        ("!is:error", [("digest", 3)]),
        ("after:2026-03-03", [("digest", 2)]),
        ("agent:ops", [("backup", 1)]),
    ],
)
def test_words_select_jobs_and_filters_select_runs(state, query, expected):
    for day in range(3):
        add_transcript(state.jsonl, day)
    add_transcript(state.get_store("sqlite", "ops"), 0, "disk full", "j2", "backup")
    assert [row[:2] for row in summarize_jobs(state, query)] == expected


def test_webhook_under_a_cron_key_is_a_prompt_and_no_job(state):
    chat = state.jsonl.create_chat("cron:1f0c")
    chat.add_hook_prompt("Monitor", "The site is down")
    chat.add_reply("Restarted it")
    assert summarize_jobs(state) == []
    assert [(event.type, event.text) for event in list_events(load_history(state))] == [
        ("prompt", "The site is down")
    ]
