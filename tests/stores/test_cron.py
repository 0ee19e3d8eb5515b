"""Cron jobs and runs, in each of OpenClaw's three layouts."""

import json

import pytest

from oc_tui.index.fingerprint import compute_fingerprint
from oc_tui.openclaw.discovery import discover_stores
from oc_tui.openclaw.stores.cron import read_cron_store
from tests.builder import HOUR, START
from tests.cron_builder import CRON_LAYOUTS
from tests.engine.support import format_read_errors, get_session, list_session_ids, load_history, search_all


@pytest.fixture(params=CRON_LAYOUTS)
def cron(request, state):
    cron = state.create_cron_builder(request.param)
    cron.add_job("j1", "Digest", agent="ops", lastStatus="error", consecutiveErrors=2, lastError="no model")
    return cron


def read_records(state):
    [store] = [store for store in discover_stores(str(state.root)) if store.kind == "cron"]
    return read_cron_store(store)


def test_jobs_and_runs_are_read(state, cron):
    cron.add_run("j1", at=START + HOUR, status="error", error="\x1b[31mno model", duration_ms=80)
    cron.add_run("j1", at=START, session_id="s1")
    [job], runs, errors = read_records(state)
    assert (job.name, job.agent, job.schedule, job.is_enabled) == ("Digest", "ops", "0 7 * * *", True)
    assert (job.last_status, job.consecutive_failure_count, job.last_error) == ("error", 2, "no model")
    assert [(run.agent, run.started_at, run.duration_ms, run.status, run.error) for run in runs] == [
        ("ops", START, 1000, "ok", ""),
        ("ops", START + HOUR, 80, "error", "no model"),
    ]
    assert (runs[0].session_id, errors) == ("s1", [])


@pytest.mark.parametrize("session_id", ["s1", None])
def test_run_without_a_transcript_is_searchable_but_not_listed(state, cron, session_id):
    chat = state.jsonl.create_chat_with_turns("walnut")
    load_history(state)
    cron.add_run("j1", at=START, status="error", error="model override rejected", session_id=session_id)
    history = load_history(state)
    [hit] = search_all(history, "override rejected is:error")
    session = hit.session
    assert (session.title, session.job, session.agent, session.run_status) == ("Digest", "j1", "ops", "error")
    assert (session.source_kind, hit.message.timestamp) == ("run_log", START)
    assert history.resolve_address(history.format_address(session, hit.message)) == (session, 0)
    assert (list_session_ids(history), history.summarize_index().session_count) == ([chat.id], 1)
    assert list_session_ids(history, "is:error") == [session.id]


@pytest.mark.parametrize("kind", ["jsonl", "sqlite"])
def test_run_with_a_transcript_gets_its_status_and_no_second_session(state, cron, kind):
    chats = [
        state.get_store(kind, "ops").create_chat_with_turns("report", "done", key="cron:j1") for _ in range(2)
    ]
    load_history(state)
    cron.add_run("j1", at=START, status="error", error="delivery failed", session_id=chats[0].id)
    cron.add_run("j1", at=START + HOUR, session_id=chats[1].id)
    history = load_history(state)
    sessions = [get_session(history, chat) for chat in chats]
    assert [(session.run_status, session.entry_count) for session in sessions] == [("error", 2), ("ok", 2)]
    assert len(history.repository.sessions) == 2


def test_status_of_the_session_outlives_the_run_log(state, store):
    run, chat = (
        store.create_chat_with_turns("report", key="cron:j1", status="timeout"),
        store.create_chat_with_turns("hi", status="failed"),
    )
    history = load_history(state)
    assert (get_session(history, run).run_status, get_session(history, chat).run_status) == ("error", "")


def test_migrated_files_add_only_what_the_database_lacks(state):
    files, database = state.create_cron_builder("files"), state.create_cron_builder("tasks")
    files.add_job("deleted", "Deleted job")
    files.add_job("j1", "Old name")
    database.add_job("j1", "New name")
    files.add_run("j1", at=START)
    for cron in (files, database):
        cron.add_run("j1", at=START + HOUR)
    for path in list(files.directory.rglob("*.json*")):
        path.rename(f"{path}.migrated")
    jobs, runs, _ = read_records(state)
    assert [job.name for job in jobs] == ["New name"]
    assert [(run.job_name, run.started_at) for run in runs] == [
        ("New name", START),
        ("New name", START + HOUR),
    ]


def test_state_in_a_separate_file_is_read(state):
    cron = state.create_cron_builder("files")
    cron.add_job("j1", "Digest")
    content = json.dumps({"jobs": {"j1": {"state": {"consecutiveErrors": 4}}}}, indent=2)
    (cron.directory / "jobs-state.json").write_text("\ufeff" + content.replace("\n", "\r\n"))
    assert read_records(state).jobs[0].consecutive_failure_count == 4


def test_receipt_outlives_its_task_row(state):
    cron = state.create_cron_builder("tasks")
    cron.add_job("j1", "Digest")
    cron.add_run("j1", at=START, status="error", error="no model")
    cron.execute("DELETE FROM task_runs")
    assert [(run.status, run.error) for run in read_records(state).runs] == [("error", "no model")]


def test_corrupt_files_are_reported_and_hide_no_run(state):
    cron = state.create_cron_builder("files")
    cron.add_job("j1", "Digest")
    (cron.directory / "runs" / "j1.jsonl").write_text('{"ts": 1, "job\n')
    cron.add_run("j1", at=START, status="error", error="walnut")
    (cron.directory / "jobs.json").write_text('{"jobs": [')
    history = load_history(state)
    assert len(search_all(history, "walnut")) == 1
    assert "jobs.json" in format_read_errors(history) and "j1.jsonl: line 1" in format_read_errors(history)


def test_write_to_another_table_of_the_shared_database_causes_no_refresh(state):
    cron = state.create_cron_builder("tasks")
    cron.add_job("j1", "Digest")
    expected = compute_fingerprint(discover_stores(str(state.root)))
    cron.execute("CREATE TABLE leases AS SELECT 1")
    assert compute_fingerprint(discover_stores(str(state.root))) == expected
