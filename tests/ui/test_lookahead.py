"""A result that was computed before its key is the one that the key would have produced."""

import gc
import math
import re
import weakref
from threading import Event, current_thread

import pytest

from oc_tui.errors import HistoryError
from oc_tui.history import History
from oc_tui.ui.browser_query import QueryRequest
from oc_tui.ui.lookahead import Lookahead
from tests.engine.support import load_history
from tests.ui.support import WIDE_SIZE, run_browser


@pytest.fixture
def searched_queries(monkeypatch):
    queries, search = [], History.search

    def record_search(history, query, **options):
        queries.append(query)
        return search(history, query, **options)

    monkeypatch.setattr(History, "search", record_search)
    return queries


@pytest.fixture
def chat(state, monkeypatch):
    monkeypatch.setattr("oc_tui.ui.screens.results._MAX_LOOKAHEAD_DURATION_SECONDS", math.inf)
    state.jsonl.create_chat_with_turns("the walrus sleeps", label="Zoo")
    return state.jsonl.create_chat_with_turns("a walnut tree", "walnut cake", label="Garden")


def get_screen_without_duration(driver):
    return re.sub(r"\d+ ms", "", driver.screen_text).split()


def wait_for_tasks(lookahead):
    lookahead._executor.shutdown()


async def wait_for_lookahead(driver, query):
    browser = driver.browser
    await driver.wait_until(lambda: browser.lookahead.get_result(browser.build_request(query)))


async def test_a_predicted_key_and_backspace_run_no_search(state, chat, searched_queries):
    async with run_browser(state, "waln", WIDE_SIZE) as driver:
        expected_screen = get_screen_without_duration(driver)
    async with run_browser(state, "wal", WIDE_SIZE) as driver:
        first_screen = get_screen_without_duration(driver)
        await wait_for_lookahead(driver, "waln")
        searched_queries.clear()
        await driver.type_text("n")
        assert get_screen_without_duration(driver) == expected_screen
        assert "waln" not in searched_queries
        await driver.press("backspace")
        assert get_screen_without_duration(driver) == first_screen
        assert "wal" not in searched_queries


async def test_a_change_of_the_history_discards_the_results(state, chat):
    async with run_browser(state, "wal") as driver:
        await wait_for_lookahead(driver, "waln")
        chat.add_user_message("more walnuts")
        await driver.wait_until("4 hits")
        await driver.type_text("n")
        assert "3 hits" in driver.get_lines()[0]


async def test_a_result_in_another_order_is_not_reused(state, chat):
    async with run_browser(state, "wal") as driver:
        await wait_for_lookahead(driver, "waln")
        await driver.press("ctrl+o", "n")
        assert "newest first" in driver.screen_text
        assert "walnut cake" in driver.hit_rows[0]


def test_a_running_search_is_awaited_and_a_queued_or_failed_one_is_not(state, chat, monkeypatch):
    history, lookahead, search = load_history(state), Lookahead(), History.search
    has_started, may_finish, test_thread = Event(), Event(), current_thread()

    def search_after_event(history, query, **options):
        assert current_thread() is not test_thread
        if query == "broken":
            raise HistoryError("broken")
        has_started.set()
        may_finish.wait(30)
        return search(history, query, **options)

    monkeypatch.setattr(History, "search", search_after_event)
    failed, running, queued = map(QueryRequest, ["broken", "walnut", "walrus"])
    lookahead.start_searches(history, [failed, running, queued])
    assert has_started.wait(30)
    assert lookahead.wait_for_result(failed) is lookahead.wait_for_result(queued) is None
    may_finish.set()
    assert lookahead.wait_for_result(running).counts.total == 2


async def test_the_cursor_stays_on_a_tool_call_when_the_history_changes(state, chat):
    chat.add_reply("", chat.build_tool_call("read", path="pecan.md"))
    async with run_browser(state, "pecan") as driver:
        chat.add_user_message("a pecan pie")
        await driver.wait_until("2 hits")
        assert "pecan.md" in driver.cursor_text


def test_a_query_that_selects_only_sessions_is_not_run_as_a_search(state, chat):
    lookahead, requests = Lookahead(), [QueryRequest('title:"my g'), QueryRequest("walnut")]
    lookahead.start_searches(load_history(state), requests)
    wait_for_tasks(lookahead)
    assert [bool(lookahead.get_result(request)) for request in requests] == [False, True]


def test_cleared_results_release_the_snapshot_without_garbage_collection(state, chat):
    history, lookahead = load_history(state), Lookahead()
    snapshot_reference = weakref.ref(history.repository.snapshot)
    gc.collect()
    gc.disable()
    try:
        lookahead.start_searches(history, [QueryRequest("walnut"), QueryRequest("walrus")])
        wait_for_tasks(lookahead)
        lookahead.clear_results()
        del history
        assert snapshot_reference() is None
    finally:
        gc.enable()
