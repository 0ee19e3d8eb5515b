"""The browser while the engine fails or is still indexing."""

import gc
import weakref
from pathlib import Path

import pytest

from oc_tui.errors import CorruptIndexError
from oc_tui.history import IndexProgress, SearchResults
from oc_tui.history.live import LiveHistory
from tests.builder import StateBuilder
from tests.engine.support import load_history
from tests.ui.support import WIDE_SIZE, run_browser


async def test_progress_and_an_indexers_error_are_shown(
    state: StateBuilder, monkeypatch: pytest.MonkeyPatch
) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state) as driver:
        monkeypatch.setattr(LiveHistory, "progress", IndexProgress(40_000_000, 100_000_000, False))
        monkeypatch.setattr(LiveHistory, "error", "the disk is full")
        await driver.type_text("hello")
        assert "████░░░░░░ 40%" in driver.get_lines()[0]
        assert "1 hit" in driver.get_lines()[0]
        assert "may be partial" in driver.get_lines()[1]
        assert "the disk is full" in driver.get_lines()[1]


@pytest.mark.parametrize("method_name", ["get_page", "build_snippet"])
async def test_a_corrupt_index_is_rebuilt(
    state: StateBuilder, monkeypatch: pytest.MonkeyPatch, method_name: str
) -> None:
    def raise_corruption(*_: object) -> None:
        raise CorruptIndexError("bad block")

    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state) as driver:
        before = driver.app.history
        with monkeypatch.context() as patch:
            patch.setattr(SearchResults, method_name, raise_corruption)
            await driver.type_text("hello")
            assert "being rebuilt" in driver.screen_text
        await driver.wait_until(lambda: driver.app.history is not before and "1 hit" in driver.screen_text)
        await driver.wait_until(lambda: "being rebuilt" not in driver.screen_text)


async def test_a_mark_that_cannot_be_stored_says_why(state: StateBuilder, home: Path) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    (home / ".local").write_text("in the way")
    async with run_browser(state) as driver:
        await driver.press("enter", "p")
        assert "marks" in driver.screen_text
        assert "Pinned" not in driver.screen_text


async def test_a_mark_made_just_before_quitting_is_kept(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state) as driver:
        await driver.press("enter", "p", "q")
    async with run_browser(state) as driver:
        assert driver.viewer.session.pinned


async def test_old_snapshots_are_released_without_garbage_collection(state: StateBuilder) -> None:
    chat = state.jsonl.create_chat_with_turns("wombat 0")
    snapshot_refs = []
    gc.disable()
    try:
        async with run_browser(state, "wombat", WIDE_SIZE) as driver:
            for number in range(2, 6):
                snapshot_refs.append(weakref.ref(driver.app.history._snapshot))
                chat.add_user_message(f"wombat {number}")
                await driver.wait_until(f"{number} hits in")
                await driver.wait_until_idle()
            await driver.wait_until(lambda: [snapshot() for snapshot in snapshot_refs] == [None] * 4)
    finally:
        gc.enable()


async def test_a_history_of_which_nothing_can_be_read_says_why(state: StateBuilder) -> None:
    state.jsonl.sessions.mkdir(parents=True, exist_ok=True)
    (state.jsonl.sessions / "a.jsonl.deleted.2026-01-01T00-00-00Z.zst").write_bytes(b"not zstd")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.wait_until("Nothing could be read")
        assert "No sessions" not in driver.viewer_text and "doctor" in driver.viewer_text


async def test_a_query_given_at_launch_reports_no_hits_once_the_index_is_complete(
    state: StateBuilder,
) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    load_history(state)
    async with run_browser(state, "zzzqq") as driver:
        await driver.wait_until("No hits.")


async def test_a_rebuild_keeps_the_open_session(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("an older session")
    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state) as driver:
        notices = []
        driver.app.status_signal.subscribe(driver.browser, lambda _: notices.append(driver.app.notice.text))
        previous_history = driver.app.history
        driver.app.live_history.request_rebuild()
        await driver.wait_until(
            lambda: driver.app.history is not previous_history and driver.app.is_index_complete
        )
        await driver.wait_until_idle()
        assert "hello there" in driver.viewer_text
        assert not any(notices)
