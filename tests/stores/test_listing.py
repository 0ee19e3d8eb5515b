"""A listing contains only the items that changed since the previous one."""

import pytest

from oc_tui.openclaw.discovery import discover_stores, refresh_store_files
from oc_tui.openclaw.listing import list_store, split_store
from oc_tui.openclaw.stores import sqlite


@pytest.fixture(autouse=True, params=[0, 3000], ids=["many sessions", "few sessions"])
def rowid_tracking_threshold(request, monkeypatch):
    monkeypatch.setattr(sqlite, "MIN_ROWID_TRACKING_SESSION_COUNT", request.param)


def list_changed_ids(state, listing_states):
    """List all stores, update `listing_states`, and return the session ids in the changed items."""
    session_ids = set()
    for store in discover_stores(str(state.root)):
        for name, part in split_store(store):
            listing = list_store(part, listing_states.get(name))
            listing_states[name] = listing.state
            session_ids |= {record.session_id for records in listing.items.values() for record in records}
    return session_ids


def test_only_the_changed_session_is_listed_again(state, store):
    chats, listing_states = [store.create_chat_with_turns("hi") for _ in range(3)], {}
    assert list_changed_ids(state, listing_states) == {chat.id for chat in chats}
    assert list_changed_ids(state, listing_states) == set()
    chats[0].add_reply("appended")
    assert list_changed_ids(state, listing_states) == {chats[0].id}
    chats[1].update(category="moved without a new updatedAt")
    assert list_changed_ids(state, listing_states) == {chats[1].id}
    added_chat = store.create_chat_with_turns("hi")
    assert list_changed_ids(state, listing_states) == {added_chat.id}


def test_earlier_transcripts_of_a_key_are_listed_again_only_if_affected(state):
    runs, listing_states = (
        [state.sqlite.create_chat_with_turns("report", key="cron:j1") for _ in range(3)],
        {},
    )
    list_changed_ids(state, listing_states)
    runs[-1].update(updatedAt=runs[-1].clock_ms + 1)
    assert list_changed_ids(state, listing_states) == {runs[-1].id}
    runs[-1].update(label="Renamed")
    assert list_changed_ids(state, listing_states) == {run.id for run in runs}


def test_refreshing_named_files_equals_a_new_discovery(state):
    changed_chat, removed_chat = (
        state.jsonl.create_chat_with_turns("one"),
        state.jsonl.create_chat_with_turns("two"),
    )
    store = discover_stores(str(state.root))[0]
    (state.jsonl.sessions / "new.jsonl.lock").touch()
    assert refresh_store_files(store, ["new.jsonl.lock", changed_chat.path.name]) is store
    changed_chat.add_reply("appended")
    removed_chat.purge()
    names = [
        changed_chat.path.name,
        removed_chat.path.name,
        state.jsonl.create_chat_with_turns("three").path.name,
        "sessions.json",
    ]
    assert refresh_store_files(store, names) == discover_stores(str(state.root))[0]


def test_changes_to_events_are_found_without_a_change_to_the_window(state):
    chats, listing_states = [state.sqlite.create_chat_with_turns("one", "two") for _ in range(3)], {}
    list_changed_ids(state, listing_states)
    chats[2].rewrite("one", "changed")
    assert list_changed_ids(state, listing_states) == {chats[2].id}
    state.sqlite.execute_sql("INSERT INTO transcript_events VALUES (?, 3, '{}', NULL, 2)", chats[0].id)
    assert list_changed_ids(state, listing_states) == {chats[0].id}
    state.sqlite.execute_sql("DELETE FROM transcript_events WHERE session_id = ? AND seq = 2", chats[1].id)
    assert list_changed_ids(state, listing_states) == {chats[1].id}
