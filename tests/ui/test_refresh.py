"""Keys and marks that race with the arrival of a newer history."""

import pytest

from oc_tui.ui.base_app import IndexChanged
from oc_tui.ui.key_buffer import SEARCH_GROUP
from oc_tui.ui.workers import list_active_workers
from tests.builder import HOUR, START
from tests.engine.support import load_history
from tests.reports.support import start_chat, write_file
from tests.ui.support import run_browser

SCREENS = {
    "hits": (list("walnut"), "down", "oc_tui.history.History.search"),
    "commands": (["ctrl+r"], "down", "oc_tui.history.History.search_commands"),
    "activity": (["f6"], "up", "oc_tui.history.reports.build_activity_report"),
    "files": (["f7"], "down", "oc_tui.history.reports.build_file_report"),
    "jobs": (["f8"], "down", "oc_tui.history.reports.build_job_report"),
}
"""The keys that open a list, a key that moves its cursor, and the function that its search calls."""


@pytest.fixture(autouse=True)
def create_rows(state):
    chat, cron = start_chat(state.jsonl, at=START), state.create_cron_builder("tasks")
    for index in range(4):
        chat.add_user_message(f"walnut {index}")
        chat.add_command(f"deploy --stage {index}", "done")
        write_file(chat, f"file{index}.txt", f"content {index}\n")
        cron.add_job(f"j{index}", f"job {index}")
        cron.add_run(f"j{index}", at=START + index * HOUR)


@pytest.mark.parametrize("screen_name", SCREENS)
async def test_refresh_keeps_a_cursor_that_moved_during_its_search(state, block_calls, screen_name):
    opening_keys, movement_key, search_function_name = SCREENS[screen_name]
    async with run_browser(state) as driver:
        await driver.press(*opening_keys, movement_key)
        main_list = driver.search_screen.main_list
        previous_index = main_list.cursor_index
        barrier = block_calls(search_function_name)
        driver.app.history_signal.publish(None)
        await driver.wait_until(lambda: barrier.call_count)
        driver.post_keys(movement_key)
        await driver.wait_until(lambda: main_list.cursor_index != previous_index)
        expected_index = main_list.cursor_index
        barrier.release()
        await driver.wait_until_idle()
        assert main_list.cursor_index == expected_index


async def test_refresh_does_not_cancel_the_preview_of_the_cursor_row(state, block_calls):
    async with run_browser(state) as driver:
        await driver.press("ctrl+r")
        barrier = block_calls("oc_tui.ui.screens.commands.create_command_target")
        driver.post_keys("down")
        await driver.wait_until(lambda: barrier.call_count)
        driver.app.history_signal.publish(None)
        barrier.release()
        await driver.wait_until_idle()
        assert driver.search_screen.main_list.current_item.text in driver.cursor_text


async def test_refresh_between_a_key_and_its_preview_in_an_expanded_row(state):
    for run_index in range(12):
        state.jsonl.create_chat_with_turns(f"night {run_index}", "Backup finished")
    async with run_browser(state, "backup finished") as driver:
        await driver.press("ctrl+x", "tab", "right", *["down"] * 11)
        driver.browser.hit_list.action_move_cursor(-1)
        driver.browser.hit_list.set_result(driver.browser.hits_result, keep_position=True)
        await driver.wait_until_idle()
        assert "night 1 " in driver.viewer_text


async def test_viewer_is_filled_if_its_session_is_removed_after_the_search(state, block_calls):
    session_count = len(load_history(state).list_sessions())
    chat = state.jsonl.create_chat_with_turns("leaving", at=START + 100 * HOUR)
    async with run_browser(state) as driver:
        barrier = block_calls("oc_tui.history.History.get_session")
        chat.purge()
        await driver.wait_until(lambda: driver.browser.state.result.session_count == session_count)
        await driver.wait_until(lambda: driver.app.history.repository.snapshot.meta["fingerprint"])
        await driver.wait_until(lambda: not list_active_workers(driver.browser, SEARCH_GROUP))
        barrier.release()
        await driver.wait_until("no longer in the history")
        await driver.wait_until(lambda: driver.viewer.session)


async def test_a_snapshot_that_was_loaded_before_a_pin_does_not_revert_it(state):
    async with run_browser(state) as driver:
        unpinned_history = driver.app.history
        await driver.press("enter", "p")
        driver.app.on_index_changed(IndexChanged(unpinned_history, True))
        assert len(driver.app.history.list_sessions("is:pinned")) == 1


async def test_a_slow_pin_does_not_restore_an_older_snapshot(state, block_calls):
    async with run_browser(state) as driver:
        barrier, hit_counts = block_calls("oc_tui.history.History.set_pinned"), []
        driver.post_keys("enter", "p")
        await driver.wait_until(lambda: barrier.call_count)
        state.jsonl.create_chat_with_turns("pecan")
        await driver.wait_until(lambda: driver.app.history.search("pecan").total)
        driver.app.history_signal.subscribe(
            driver.browser,
            lambda _: hit_counts.append(driver.app.history.search("pecan").total),
            immediate=True,
        )
        barrier.release()
        await driver.wait_until(lambda: driver.app.history.list_sessions("is:pinned"))
        assert set(hit_counts) == {1}
