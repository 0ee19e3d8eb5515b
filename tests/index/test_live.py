"""LiveHistory and its indexer process."""

import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from oc_tui.history import History, clear_cache, resolve_state_directory
from oc_tui.history.live import LiveHistory
from oc_tui.index import directory_watcher, store_monitor
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.cache_maintenance import reset_cache
from oc_tui.index.fingerprint import compute_fingerprint
from oc_tui.index.write_lock import acquire_write_lock
from oc_tui.openclaw.discovery import discover_stores
from tests.engine.support import get_session, list_session_ids, list_titles, load_history, search_ids


@pytest.fixture
def live(state):
    with closing(LiveHistory(resolve_state_directory())) as live:
        yield live


def wait_until(live: LiveHistory, condition: Callable[[History], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition(live.history):
        assert time.monotonic() < deadline, f"the history never changed as expected: {live.error}"
        live.wait_for_change(1)


def test_live_history_follows_additions_and_removals(state, live) -> None:
    wait_until(live, lambda _: live.is_index_complete)
    assert not live.history.has_data
    chats = [state.jsonl.create_chat_with_turns("one"), state.sqlite.create_chat_with_turns("two")]
    wait_until(live, lambda history: history.has_data and list_titles(history) == ["one", "two"])
    with state.sqlite.hold_open():
        chats[1].add_reply("walnut")
        chats[0].purge()
        wait_until(live, lambda history: search_ids(history, "walnut") and list_titles(history) == ["two"])


def test_live_history_loads_marks_of_another_process(state, live) -> None:
    chat = state.jsonl.create_chat_with_turns("one")
    wait_until(live, list_session_ids)
    other = load_history(state)
    other.set_pinned(get_session(other, chat), True)
    wait_until(live, lambda history: list_session_ids(history, "is:pinned"))


def test_live_history_survives_clear_and_rebuild(state, live) -> None:
    chat = state.jsonl.create_chat_with_turns("one")
    wait_until(live, list_session_ids)
    actions = {
        "walnut": lambda: clear_cache(resolve_state_directory()),
        "quince": lambda: load_history(state, rebuild=True),
    }
    for word, action in (actions | {"medlar": live.request_rebuild}).items():
        action()
        chat.add_reply(word)
        wait_until(live, lambda history, word=word: search_ids(history, word))


def test_unwritable_cache_is_reported_as_error(state, home) -> None:
    state.jsonl.create_chat_with_turns("one")
    (home / ".cache").touch()
    with closing(LiveHistory(resolve_state_directory())) as live:
        wait_until(live, lambda _: live.error)
        assert "XDG_CACHE_HOME" in live.error


def test_unfinished_rebuild_does_not_hide_sessions(state, live) -> None:
    chat = state.jsonl.create_chat_with_turns("one")
    wait_until(live, list_session_ids)
    cache = CacheDirectory(resolve_state_directory().path)
    with acquire_write_lock(cache):
        reset_cache(cache)
        live.wait_for_change(0)
        assert list_session_ids(live.history) == [chat.id]
    chat.add_reply("walnut")
    wait_until(live, lambda history: search_ids(history, "walnut"))


def test_close_wakes_a_waiting_thread(state, live) -> None:
    def wait_until_closed() -> None:
        while live.wait_for_change():
            pass

    wait_until(live, lambda _: live.is_index_complete)
    with ThreadPoolExecutor() as executor:
        future = executor.submit(wait_until_closed)
        live.close()
        future.result(timeout=60)
    assert live.is_closed


def test_killed_indexer_is_reported_as_error(state, live) -> None:
    os.kill(live._indexer._pid, signal.SIGKILL)
    wait_until(live, lambda _: live.error)
    assert "has stopped" in live.error


def wait_until_current(monitor: store_monitor.StoreMonitor) -> None:
    deadline = time.monotonic() + 60
    while monitor.discovery.fingerprint != compute_fingerprint(
        discover_stores(resolve_state_directory().path)
    ):
        assert time.monotonic() < deadline, "the monitor did not detect the change within 60 s"
        monitor.wait_for_change(0.1)


def test_monitor_detects_changes_from_notifications_alone(state, store, monkeypatch) -> None:
    monkeypatch.setattr(store_monitor, "MIN_SCAN_INTERVAL_SECONDS", 3600)
    chat = store.create_chat_with_turns("one")
    with closing(store_monitor.StoreMonitor(resolve_state_directory().path)) as monitor:
        changes = [
            lambda: chat.add_reply("two"),
            lambda: chat.add_reply("three"),
            lambda: store.create_chat_with_turns("another session"),
            chat.purge,
            lambda: state.get_store(store.kind, "second").create_chat_with_turns("another agent"),
            lambda: state.get_store(store.kind, "second").create_chat_with_turns("another session"),
        ]
        for apply_change in changes:
            previous_fingerprint = monitor.discovery.fingerprint
            apply_change()
            wait_until_current(monitor)
            assert monitor.discovery.fingerprint != previous_fingerprint


def test_monitor_detects_changes_without_notifications(state, store, monkeypatch) -> None:
    monkeypatch.setattr(store_monitor, "MIN_SCAN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(store_monitor, "SCAN_CPU_SHARE", 1)
    monkeypatch.setattr(directory_watcher.DirectoryWatcher, "set_directories", lambda *_: None)
    chat = store.create_chat_with_turns("one")
    with closing(store_monitor.StoreMonitor(resolve_state_directory().path)) as monitor:
        previous_fingerprint = monitor.discovery.fingerprint
        chat.add_reply("two")
        wait_until_current(monitor)
        assert monitor.discovery.fingerprint != previous_fingerprint
