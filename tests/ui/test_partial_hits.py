"""A phrase of common words shows its first hits while the other candidates are read."""

import pytest

from oc_tui.search import match_set, verification
from oc_tui.ui.key_buffer import SEARCH_GROUP
from oc_tui.ui.workers import list_active_workers
from tests.engine.support import load_history
from tests.ui.support import SECRET, WIDE_SIZE, run_browser

SCAN_FUNCTION_NAME = "oc_tui.search.verification.Verifier.scan_messages"


@pytest.fixture(autouse=True)
def create_false_positive_candidates(state, monkeypatch):
    """`not found` is in a prompt and a long output, and `so far` only in that output."""
    monkeypatch.setattr(match_set, "MAX_PRIORITY_REJECTION_COUNT", 3)
    monkeypatch.setattr(match_set, "MAX_REJECTION_COUNT", 5)
    monkeypatch.setattr(verification, "MIN_LARGE_SCAN_COUNT", 10)
    with state.jsonl.create_chat(label="Log").batch() as chat:
        chat.add_user_message("why is it not found")
        chat.add_command("cat log", f"so far not found {'filler ' * 500}")
        for index in range(40):
            chat.add_command("ls", f"found {index} not, far so")


async def test_first_hits_can_be_read_during_the_scan(state, block_calls):
    async with run_browser(state) as driver:
        barrier = block_calls(SCAN_FUNCTION_NAME)
        driver.browser.set_query('"not found"')
        await driver.wait_until("1+ hits")
        driver.post_keys("enter")
        await driver.wait_until(lambda: driver.viewer.has_focus)
        barrier.release()
        await driver.wait_until_idle()
        assert "2 hits" in driver.get_lines()[0]
        assert "why is it" in driver.cursor_text


async def test_keys_that_were_typed_ahead_wait_for_the_scan(state):
    async with run_browser(state) as driver:
        await driver.type_text('"not found"', "down")
        assert driver.browser.hit_list.cursor_index == 1


async def test_no_hits_so_far_is_replaced_by_the_hits_of_the_scan(state, block_calls):
    load_history(state)
    barrier = block_calls(SCAN_FUNCTION_NAME)

    async def release_after_partial_result(driver):
        await driver.wait_until("No hits so far")
        barrier.release()

    async with run_browser(state, '"so far"', on_start=release_after_partial_result) as driver:
        assert "1 hit " in driver.get_lines()[0]
        assert "so far not found" in driver.viewer_text


async def test_a_changing_history_does_not_restart_the_scan(state, block_calls):
    async with run_browser(state) as driver:
        barrier = block_calls(SCAN_FUNCTION_NAME)
        driver.browser.set_query('"so far"')
        await driver.wait_until(lambda: barrier.call_count)
        (worker,) = list_active_workers(driver.browser, SEARCH_GROUP)
        state.jsonl.create_chat_with_turns("so far so good", label="New")
        await driver.wait_until(lambda: len(driver.app.history.list_sessions()) == 2)
        assert not worker.is_cancelled
        barrier.release()
        await driver.wait_until("2 hits")


async def test_secrets_that_are_revealed_and_hidden_again_during_the_scan_stay_masked(state, block_calls):
    state.jsonl.create_chat_with_turns(f"not found {SECRET}")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        barrier = block_calls(SCAN_FUNCTION_NAME)
        driver.browser.set_query('"not found"')
        await driver.wait_until(lambda: barrier.call_count)
        driver.app.action_toggle_reveal()
        driver.app.action_toggle_reveal()
        barrier.release()
        await driver.wait_until("3 hits")
        assert SECRET[-12:-4] not in driver.screen_text
        assert not driver.browser.hits_result.request.reveal


async def test_sidebar_has_all_sessions_if_one_is_selected_during_the_scan(state, block_calls):
    state.jsonl.create_chat(label="Other").add_command("cat log", f"not found {'filler ' * 900}")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        barrier = block_calls(SCAN_FUNCTION_NAME)
        driver.browser.set_query('"not found"')
        await driver.wait_until(lambda: barrier.call_count)
        assert "Other" not in driver.sidebar_text
        driver.post_keys("ctrl+s", "j")
        await driver.wait_until(lambda: "session:" in driver.query)
        barrier.release()
        await driver.wait_until_idle()
        assert "Other" in driver.sidebar_text


def test_a_repeated_search_reads_only_the_hits_again(state, monkeypatch):
    history, read_uids = load_history(state), []
    assert history.search('"not found"').total == 2
    load_message = history.repository.load_message
    monkeypatch.setattr(
        history.repository, "load_message", lambda uid: read_uids.append(uid) or load_message(uid)
    )
    results = history.search('"not found"', may_be_partial=True)
    assert (results.total, results.is_partial) == (2, False)
    assert set(read_uids) <= set(results.list_matching_uids())
    assert history.search('"not found" in:user').total == 1
    assert history.search('"not, far"').total == 40
