"""The user's marks, as a history shows them."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from oc_tui.errors import HistoryError
from oc_tui.history import clear_cache, resolve_state_directory
from oc_tui.user_data.locations import get_marks_path
from tests.engine.support import (
    format_read_errors,
    get_session,
    list_commands,
    list_messages,
    list_session_ids,
    list_titles,
    load_history,
    search_all,
    search_ids,
)


@pytest.mark.parametrize("event", ["clear", "reset", "delete", "migrate", "trim"])
def test_marks_survive(state, store, event: str) -> None:
    chat = store.create_chat_with_turns("hi", "walnut", key="main")
    starred = chat.leaf_id
    chat.add_command("df -h")
    chat.add_command("ls")
    history = load_history(state)
    marked_session = get_session(history, chat)
    history.set_pinned(marked_session, True).set_title(marked_session, "Orchard").set_starred(
        marked_session, 1, True
    ).set_command_starred("df -h", True)
    if event == "clear":
        clear_cache(resolve_state_directory())
    elif event == "trim":
        del chat.entries[1]
        chat.save()
    else:
        getattr(state if event == "migrate" else chat, event)()
    history = load_history(state)
    assert list_titles(history, "is:pinned") == ["Orchard"]
    assert search_ids(history, "walnut is:starred") == [starred]
    assert [(row.text, row.starred) for row in list_commands(history, "is:starred")] == [("df -h", True)]


def test_user_pin_overrides_openclaw_pin(state) -> None:
    pinned_by_openclaw, pinned_by_user = (
        state.jsonl.create_chat_with_turns("one", pinnedAt=1),
        state.jsonl.create_chat_with_turns("two"),
    )
    before = load_history(state)
    after = before.set_pinned(get_session(before, pinned_by_openclaw), False).set_pinned(
        get_session(before, pinned_by_user), True
    )
    assert (list_session_ids(before, "is:pinned"), list_session_ids(after, "is:pinned")) == (
        [pinned_by_openclaw.id],
        [pinned_by_user.id],
    )
    assert search_ids(after, "two is:pinned") == [pinned_by_user.leaf_id]


def test_custom_title_is_searchable_and_removable(state) -> None:
    chat = state.jsonl.create_chat_with_turns("hi", label="Theirs")
    history = load_history(state)
    history = history.set_title(get_session(history, chat), "Green\x1b[2Jhouse\n")
    assert [hit.session.title for hit in search_all(history, "greenhouse")] == ["Greenhouse"]
    assert list_titles(history.set_title(get_session(history, chat), None)) == ["Theirs"]


def test_star_shows_on_the_copy_in_a_fork_and_can_be_removed_there(state) -> None:
    parent = state.jsonl.create_chat_with_turns("hi", "walnut")
    child = parent.fork()
    history = load_history(state)
    history, fork = history.set_starred(get_session(history, parent), 1, True), get_session(history, child)
    assert [history.is_starred(fork, message_index) for message_index in (0, 1)] == [False, True]
    assert search_ids(history.set_starred(fork, 1, False), "is:starred") == []


def test_two_browsers_keep_each_others_marks(state) -> None:
    chat = state.jsonl.create_chat_with_turns("hi")
    first_history, other = load_history(state), load_history(state)
    first_history.set_pinned(get_session(first_history, chat), True)
    other.save_setting("theme", "nord")
    history = load_history(state)
    assert (list_session_ids(history, "is:pinned"), history.settings) == ([chat.id], {"theme": "nord"})


def test_corrupt_marks_file_is_reported_and_does_not_block_search(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut")
    path = Path(get_marks_path(str(state.root)))
    path.parent.mkdir(parents=True)
    path.write_bytes(b"junk" * 100)
    history = load_history(state)
    assert search_ids(history, "walnut") == [chat.leaf_id] and str(path) in format_read_errors(history)
    with pytest.raises(HistoryError, match="corrupt"):
        history.set_pinned(get_session(history, chat), True)


def test_star_of_a_message_shows_on_its_command_and_can_be_removed_there(state) -> None:
    chat = state.jsonl.create_chat_with_turns("hi")
    chat.add_command("df -h")
    chat.add_command("ls")
    history = load_history(state)
    history = history.set_starred(get_session(history, chat), 1, True)
    assert [(row.text, row.starred) for row in list_commands(history, "is:starred")] == [("df -h", True)]
    assert search_ids(history.set_command_starred("df -h", False), "is:starred") == []


def test_pin_and_title_follow_rewinds(state, store) -> None:
    first = store.create_chat_with_turns("hi", "walnut", key="main")
    history = load_history(state)
    history.set_pinned(get_session(history, first), True).set_title(get_session(history, first), "Orchard")
    second = first.fork(first.key)
    live, fork = second.fork(first.key), first.fork()
    history = load_history(state)
    assert [(session.id, session.title) for session in history.list_sessions("is:pinned")] == [
        (live.id, "Orchard")
    ]
    assert set(list_session_ids(history, "is:saved")) == {first.id, second.id, live.id}
    assert get_session(history, fork).title == "hi"

    session = get_session(history, live)
    history.set_pinned(session, False).set_title(session, None)
    history = load_history(state)
    assert list_session_ids(history, "is:pinned") == list_session_ids(history, "is:saved") == []
    assert set(list_titles(history)) == {"hi"}


def test_inherited_marks_survive_pruning_without_a_parent_in_the_header(state) -> None:
    first = state.sqlite.create_chat_with_turns("hi", key="main")
    history = load_history(state)
    history.set_pinned(get_session(history, first), True).set_title(get_session(history, first), "Orchard")
    live = state.sqlite.create_chat_with_turns("after the rewind", key="main")
    load_history(state)
    for remove_sessions in (live.delete, lambda: (first.purge(), live.purge())):
        remove_sessions()
        pinned = load_history(state).list_sessions("is:pinned")
        assert [(session.id, session.title) for session in pinned] == [(live.id, "Orchard")]


def test_pinning_an_earlier_transcript_does_not_pin_the_live_one(state, store) -> None:
    previous_chat = store.create_chat_with_turns("hi", key="main")
    previous_chat.fork(previous_chat.key)
    history = load_history(state)
    assert list_session_ids(history.set_pinned(get_session(history, previous_chat), True), "is:pinned") == [
        previous_chat.id
    ]


@pytest.mark.parametrize("forgotten_transcript", ["earlier", "live"])
def test_forget_removes_marks_from_one_transcript_of_a_rewound_chat(
    state, store, forgotten_transcript
) -> None:
    previous_chat = store.create_chat_with_turns("hi", key="main")
    history = load_history(state)
    history.set_pinned(get_session(history, previous_chat), True)
    live = previous_chat.fork(previous_chat.key)
    history = load_history(state)
    history.forget_identity(("main", (previous_chat if forgotten_transcript == "earlier" else live).id))
    history = load_history(state)
    assert list_session_ids(history, "is:pinned") == ([live.id] if forgotten_transcript == "earlier" else [])
    assert list_session_ids(history, "is:saved") == [
        live.id if forgotten_transcript == "earlier" else previous_chat.id
    ]


@pytest.mark.parametrize("has_copy", [True, False])
def test_star_survives_reappending_and_trimming(state, store, has_copy) -> None:
    chat = store.create_chat_with_turns("hi", "walnut")
    history = load_history(state)
    history.set_starred(get_session(history, chat), 1, True)
    if not has_copy:
        os.unlink(history.get_saved_path(get_session(history, chat)))
    chat.entries[2] = chat.entries[2] | {"id": "new-id"}
    chat.save()
    history = load_history(state)
    [hit] = search_all(history, "is:starred")
    assert hit.message.parts[0].text == "walnut" and history.is_starred(hit.session, hit.message_index)
    assert search_ids(history.set_starred(hit.session, hit.message_index, False), "is:starred") == []


def test_sessions_marked_in_format_1_are_saved_by_the_next_refresh(state, store) -> None:
    pinned, starred, with_command = (
        store.create_chat_with_turns("one", id="s-1"),
        store.create_chat_with_turns("two"),
        store.create_chat_with_turns("three"),
    )
    with_command.add_command("df -h")
    store.create_chat_with_turns("unmarked")
    [message] = list_messages(load_history(state), starred)
    path = Path(get_marks_path(str(state.root)))
    path.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "marks-format-1.sqlite", path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO messages VALUES ('main', ?, ?)", (message.timestamp, message.id))
    assert set(list_session_ids(load_history(state), "is:saved")) == {pinned.id, starred.id, with_command.id}
