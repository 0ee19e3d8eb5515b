"""The activity, files and jobs screens, at 80x24."""

import stat

import pytest

from tests.builder import DAY, HOUR, START
from tests.reports.support import edit_file, start_chat, write_file
from tests.ui.support import SECRET, run_browser

FIRST_CONTENT = f"name = walnut\r\nkey = {SECRET}\r\n"


@pytest.fixture
def chat(state):
    chat = start_chat(state.jsonl, at=START, label="Orchard")
    chat.add_user_message("Create the settings")
    write_file(chat, "app.ini", FIRST_CONTENT)
    write_file(chat, "other.txt", "".join(f"row {number}\n" for number in range(100)))
    chat.clock_ms += 2 * DAY
    chat.add_user_message("Rename the tree")
    edit_file(chat, "app.ini", "walnut", "hazel")
    chat.add_command(f"deploy --token {SECRET}", "no space left", exit_code=2)
    chat.add_reply("The deployment failed.")
    return chat


@pytest.fixture
def cron(state):
    cron = state.create_cron_builder("tasks")
    cron.add_job("j1", "digest")
    cron.add_job("j2", "backup")
    for hour, job_id in enumerate(["j1", "j2", "j2", "j2"], 1):
        run = state.sqlite.create_chat(f"cron:{job_id}", at=START + hour * HOUR)
        run.add_cron_prompt(job_id, "job", "Do the work")
        run.add_reply(f"Finished in hour {hour}", cost=0.25)
        cron.add_run(job_id, at=START + hour * HOUR, session_id=run.id)
    cron.add_run("j1", at=START + 6 * HOUR, status="error", error="model is retired", session_id="absent")
    return cron


def get_list_text(driver, pane=None):
    return "\n".join(driver.get_content_lines(pane or driver.search_screen.main_list))


async def test_activity_moves_between_days_and_opens_an_event(state, chat):
    async with run_browser(state) as driver:
        await driver.press("f6")
        assert "Wed 2026-03-04, the last active day" in driver.screen_text
        assert "1 failure" in driver.screen_text
        assert "no space left" in driver.viewer_text
        assert SECRET not in driver.screen_text
        await driver.press("y")
        assert driver.clipboard == f"deploy --token {SECRET}"
        await driver.press("left")
        assert driver.query == "on:2026-03-02"
        await driver.press("left")
        assert "There is no earlier activity" in driver.screen_text
        await driver.press("g", "enter")
        assert driver.search_screen is driver.browser
        assert "Create the settings" in driver.cursor_text


async def test_activity_collapses_routine_runs_and_filters_failures(state, cron):
    async with run_browser(state) as driver:
        await driver.press("f6")
        assert get_list_text(driver).count("backup") == 1
        assert "3 runs" in get_list_text(driver)
        await driver.press("+")
        assert get_list_text(driver).count("backup") == 3
        await driver.press("!")
        assert "backup" not in get_list_text(driver)
        assert "digest: model is retired" in get_list_text(driver)


async def test_activity_follows_new_events(state, chat):
    async with run_browser(state) as driver:
        await driver.press("f6")
        chat.add_user_message("Try once more")
        await driver.wait_until(lambda: "Try once more" in get_list_text(driver))
        assert driver.search_screen.event_list.current_item.text == "Try once more"


async def test_files_shows_the_diff_and_content_of_each_version(state, chat):
    async with run_browser(state) as driver:
        await driver.press("f7")
        pane = driver.search_screen.file_pane
        for text in ("› Rename the tree", "- name = walnut", "+ name = hazel"):
            assert text in get_list_text(driver, pane)
        await driver.press("enter", "j", "c")
        assert "Content of version 1" in driver.screen_text
        assert SECRET not in driver.screen_text
        await driver.press("y", "R")
        assert driver.clipboard == FIRST_CONTENT
        assert SECRET in get_list_text(driver, pane)
        await driver.press("escape", "/", *"other", "enter", "tab", "G")
        assert "row 99" in get_list_text(driver, pane)
        await driver.press("enter")
        assert driver.search_screen is driver.browser
        assert "other.txt" in driver.viewer_text


async def test_files_saves_a_version_and_asks_before_overwriting(state, chat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_path = tmp_path / "app.v1.ini"
    async with run_browser(state) as driver:
        await driver.press("f7", "enter", "j", "s", "enter")
        assert output_path.read_bytes() == FIRST_CONTENT.encode()
        assert stat.S_IMODE(output_path.stat().st_mode) == 0o600
        output_path.write_text("mine")
        await driver.press("s", "enter")
        assert "app.v1.ini exists" in driver.screen_text
        assert output_path.read_text() == "mine"
        await driver.press("j", "enter")
        assert output_path.read_bytes() == FIRST_CONTENT.encode()


async def test_files_refuses_to_copy_an_unknown_content(state):
    edit_file(start_chat(state.jsonl), "a.txt", "one", "two")
    async with run_browser(state) as driver:
        await driver.press("f7", "y")
        assert "Version 1 has no known content" in driver.screen_text
        assert "+ two" in driver.screen_text
        assert not driver.clipboard


async def test_jobs_lists_the_failing_job_first_and_opens_a_run(state, cron):
    async with run_browser(state) as driver:
        await driver.press("f8")
        first_row, second_row = get_list_text(driver).splitlines()[:2]
        assert (first_row.split()[:3], second_row.split()[:4]) == (
            ["▌digest", "failed", "✓✗"],
            ["backup", "ok", "×3", "✓✓✓"],
        )
        assert "last success 2026-03-02 10:00" in driver.screen_text
        await driver.press("y")
        assert driver.clipboard == "model is retired"
        await driver.press("j", "enter", "j")
        assert get_list_text(driver, driver.search_screen.detail_list).count("$0.25") == 3
        await driver.press("enter")
        assert "Finished in hour 3" in driver.cursor_text


@pytest.mark.parametrize(
    ("key", "placeholder"), [("f6", "No activity."), ("f7", "No files."), ("f8", "No cron jobs.")]
)
async def test_every_key_works_without_rows(state, key, placeholder):
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state, "absent") as driver:
        await driver.press(key, "enter", "j", "G", "y", "s", "c", "tab", "tab", "z", "z")
        assert placeholder in driver.screen_text
