"""A browser gets the newest sessions, or new messages in a database, before the stores are scanned."""

from contextlib import contextmanager

import pytest

from oc_tui.history import History, resolve_state_directory
from oc_tui.index import preview
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.snapshot import Snapshot
from oc_tui.index.updater import IndexUpdater
from oc_tui.index.write_lock import acquire_write_lock
from tests.engine.support import (
    collect_observable_state,
    collect_rebuilt_state,
    list_titles,
    load_history,
    search_ids,
)


@pytest.fixture(autouse=True)
def enable_preview(monkeypatch) -> None:
    monkeypatch.setattr(preview, "MIN_HISTORY_BYTES", 0)
    monkeypatch.setattr(preview, "MAX_SESSION_COUNT", 2)


def run_live_update(after_commit=lambda: None) -> list[History]:
    """Return the history after each commit."""
    state_directory = resolve_state_directory()
    cache, histories = CacheDirectory(state_directory.path), []

    @contextmanager
    def record_commit():
        yield
        histories.append(History(state_directory, Snapshot.open(cache)))
        after_commit()

    with acquire_write_lock(cache):
        IndexUpdater(cache, commit_guard=record_commit).update_cache()
    return histories


def test_first_commit_has_the_newest_sessions_with_their_metadata(state, store) -> None:
    chats = [store.create_chat_with_turns(text, "walnut") for text in ("one", "two", "three", "four")]
    chats[3].update(label="Renamed")
    histories = run_live_update()
    assert list_titles(histories[0]) == ["Renamed", "three"]
    assert collect_observable_state(histories[-1], "walnut") == collect_rebuilt_state(state, "walnut")
    assert not Snapshot.open(CacheDirectory(str(state.root))).meta["has_deleted_text"]


def test_large_session_is_left_to_the_scan(state, store, monkeypatch) -> None:
    monkeypatch.setattr(preview, "MAX_TOTAL_BYTES", 10_000)
    store.create_chat_with_turns("small")
    store.create_chat_with_turns("large", *(f"{index} {'walnut ' * 200}" for index in range(20)))
    histories = run_live_update()
    assert (list_titles(histories[0]), list_titles(histories[-1])) == (["small"], ["large", "small"])


def test_scan_adds_a_source_that_the_preview_missed(state) -> None:
    chat = state.jsonl.create_chat_with_turns("one", "walnut", "quince")
    chat.path.with_name("renamed.jsonl.bak-1").write_bytes(chat.path.read_bytes())
    chat.truncate(1)
    histories = run_live_update()
    assert collect_observable_state(histories[0], "quince") != collect_rebuilt_state(state, "quince")
    assert collect_observable_state(histories[-1], "quince") == collect_rebuilt_state(state, "quince")


def test_update_of_an_existing_index_hides_no_session(state, store) -> None:
    chats = [store.create_chat_with_turns(text) for text in ("one", "two", "three")]
    load_history(state)
    chats[2].add_reply("walnut")
    assert list_titles(run_live_update()[0]) == ["one", "three", "two"]


def test_appended_event_is_committed_before_the_database_is_listed(state) -> None:
    chat, other_chat = (state.sqlite.create_chat_with_turns(text) for text in ("one", "two"))
    load_history(state)
    other_chat.update(label="Renamed")
    chat.add_reply("walnut")
    first_history, last_history = run_live_update()
    assert (search_ids(first_history, "walnut"), list_titles(first_history)) == (
        [chat.leaf_id],
        ["one", "two"],
    )
    assert collect_observable_state(last_history, "walnut") == collect_rebuilt_state(state, "walnut")


def test_scan_removes_a_previewed_event_that_no_listing_saw(state) -> None:
    chat = state.sqlite.create_chat_with_turns("one")
    load_history(state)
    ((updated_at,),) = state.sqlite.execute_sql("SELECT transcript_updated_at FROM session_windows")
    chat.add_reply("walnut")

    def revert_append():
        state.sqlite.execute_sql("DELETE FROM transcript_events WHERE event_json LIKE '%walnut%'")
        state.sqlite.execute_sql("UPDATE session_windows SET transcript_updated_at = ?", updated_at)

    assert [search_ids(history, "walnut") for history in run_live_update(revert_append)] == [
        [chat.leaf_id],
        [],
    ]


def test_session_with_a_pending_input_is_left_to_the_scan(state) -> None:
    chat = state.sqlite.create_chat_with_turns("one", "two")
    state.sqlite.add_pending_input(chat, "walnut")
    load_history(state)
    state.sqlite.execute_sql("DELETE FROM session_pending_inputs")
    chat.add_user_message("walnut")
    assert [search_ids(history, "walnut") for history in run_live_update()] == [[chat.leaf_id]]
