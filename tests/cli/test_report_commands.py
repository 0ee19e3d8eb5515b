"""The activity, files, file and jobs subcommands."""

import json
import signal
import stat
import subprocess
import time

import pytest

from tests.builder import HOUR, START
from tests.cli.support import SECRET, run_cli, run_cli_error, run_cli_fields, run_cli_json, run_on_terminal
from tests.conftest import OC_TUI
from tests.reports.support import WORKSPACE, edit_file, patch_files, read_file, start_chat, write_file

FILE_CONTENT = f"\ufeffname = walnut\r\n\x1b]0;title\x07key = {SECRET}\r\nend"


@pytest.fixture
def chat(state):
    chat = start_chat(state.jsonl, at=START)
    chat.add_user_message("Create the settings")
    write_file(chat, "app.ini", FILE_CONTENT)
    edit_file(chat, "app.ini", "walnut", "hazel")
    patch_files(chat, "*** Delete File: app.ini")
    return chat


def test_file_lists_versions_with_masked_text(chat):
    ((_, _, change_count, read_count, file_state, path),) = run_cli_fields("files")
    assert (change_count, read_count, file_state, path) == ("3", "0", "deleted", f"{WORKSPACE}/app.ini")
    versions = run_cli_json("file", "app.ini", "--reveal")["versions"]
    assert [version["content"] for version in versions] == [
        FILE_CONTENT,
        FILE_CONTENT.replace("walnut", "hazel"),
        None,
    ]
    assert [version["contentStatus"] for version in versions] == ["exact", "replayed", "deleted"]
    assert "Create the settings" in run_cli("show", versions[1]["address"])
    assert SECRET not in run_cli("file", "app.ini", "--json")
    for arguments in ((), ("--at", "1")):
        terminal_output = run_on_terminal("file", "app.ini", *arguments)
        assert "walnut" in terminal_output
        assert SECRET not in terminal_output
        assert "\x1b]0" not in terminal_output


def test_file_saves_exact_bytes_privately_and_never_overwrites_unasked(chat, tmp_path):
    output_path = tmp_path / "restored"
    run_cli("index")
    assert "nearest known content is --at 2" in run_cli_error("file", "app.ini", "-o", output_path)
    run_cli("file", "app.ini", "--at", "1", "-o", output_path)
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o600
    assert "add --force" in run_cli_error("file", "app.ini", "--at", "2", "-o", output_path)
    assert output_path.read_bytes() == FILE_CONTENT.encode()
    run_cli("file", "app.ini", "--at", "2", "-o", output_path, "--force")
    assert b"hazel" in output_path.read_bytes()
    assert (
        subprocess.check_output([OC_TUI, "file", "app.ini", "--at", "1", "--reveal"]) == FILE_CONTENT.encode()
    )


def test_unverified_content_must_be_requested(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", "one\n")
    edit_file(chat, "a", "one", "two")
    read_file(chat, "a", "three\n")
    run_cli("index")
    assert "add --unverified" in run_cli_error("file", "a", "--at", "2")
    assert run_cli("file", "a", "--at", "2", "--unverified") == "two\n"
    assert "no file's path ends in 'b'" in run_cli_error("file", "b")


def test_activity_names_the_last_active_day_and_lists_its_events(chat):
    chat.add_command(f"deploy --token {SECRET}", exit_code=1)
    assert "on:2026-03-02" in run_cli_json("activity", status=1)["notes"][0]
    page = run_cli_json("activity", "on:2026-03-02")
    assert [event["type"] for event in page["events"]] == ["prompt", "file", "file", "file", "command"]
    assert (page["totals"]["files"], page["totals"]["failures"], page["totals"]["cost"]) == (3, 1, 0.04)
    assert SECRET not in json.dumps(page) + run_on_terminal("activity", "on:2026-03-02")


def test_activity_follow_prints_each_new_event_once(state, store):
    chat = store.create_chat_with_turns("first", at=int(time.time() * 1000) - HOUR)
    with subprocess.Popen(
        [OC_TUI, "activity", "--follow", "--json"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            summaries = []
            for text in ("second", "third", "unread"):
                summaries.append(json.loads(process.stdout.readline())["summary"])
                chat.add_user_message(text)
        finally:
            process.send_signal(signal.SIGINT)
    assert summaries == ["first", "second", "third"]
    assert process.returncode in (130, -signal.SIGINT)


def test_jobs_reports_the_error_of_a_run_without_a_transcript(state):
    cron = state.create_cron_builder("tasks")
    cron.add_job("j1", "digest")
    cron.add_run("j1", at=START, status="error", error=f"bad key {SECRET}", session_id="absent")
    (job,) = run_cli_json("jobs", "--runs", "5")["jobs"]
    assert (job["runs"], job["lastStatus"], job["consecutiveFailures"], job["lastSuccessAt"]) == (
        1,
        "error",
        1,
        None,
    )
    assert "bad key" in run_cli("show", job["recentRuns"][0]["address"])
    assert SECRET not in json.dumps(job) + run_cli("jobs", "--runs", "1") + run_on_terminal(
        "jobs", "--runs", "1"
    )
