"""Saved copies outlive their originals, stay current, and are never lost to a failure."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oc_tui.compat import zstd
from oc_tui.history import clear_cache, resolve_state_directory
from oc_tui.user_data import private_files
from oc_tui.user_data.locations import get_marks_path, get_saved_directory, get_saved_file_name
from oc_tui.user_data.saved_file import RECORD_TYPE, read_last_commit
from tests.builder import StateBuilder
from tests.engine.mounts import in_namespace, needs_mounts
from tests.engine.support import (
    format_read_errors,
    get_session,
    get_total_cost,
    list_part_texts,
    list_session_ids,
    list_titles,
    load_history,
    read_process_output,
    search_all,
    search_ids,
    start_python,
)
from tests.test_config import write_config

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"


def get_copy_path(chat):
    directory = get_saved_directory(str(chat.store.state.root))
    return Path(directory, get_saved_file_name(chat.store.agent, chat.id))


def read_copy_entries(chat):
    """Read the copy as any zstd program does."""
    lines = map(json.loads, zstd.decompress(get_copy_path(chat).read_bytes()).splitlines())
    return [line for line in lines if line["type"] != RECORD_TYPE]


def pin_chat(chat, is_pinned=True):
    history = load_history(chat.store.state)
    return history.set_pinned(get_session(history, chat), is_pinned)


@pytest.mark.parametrize("mark", ["pin", "title", "message star", "command star", "save"])
def test_marked_session_survives_pruning(state, store, mark):
    chat, unmarked_chat = (
        store.create_chat_with_turns("walnut", "answer", label="Orchard"),
        store.create_chat_with_turns("quince"),
    )
    chat.add_command("df -h")
    history = load_history(state)
    session, expected_texts = get_session(history, chat), list_part_texts(history, chat)
    {
        "pin": lambda: history.set_pinned(session, True),
        "title": lambda: history.set_title(session, "Orchard"),
        "message star": lambda: history.set_starred(session, 0, True),
        "command star": lambda: history.set_command_starred("df -h", True),
        "save": lambda: history.save_sessions([session]),
    }[mark]()
    expected_cost = get_total_cost(history, f"session:{chat.id}")
    chat.purge()
    unmarked_chat.purge()
    history = load_history(state)
    [hit] = search_all(history, "walnut is:saved")
    assert (hit.session.source_kind, hit.session.title, hit.session.key) == ("saved", "Orchard", chat.key)
    assert (list_session_ids(history), list_part_texts(history, chat)) == ([chat.id], expected_texts)
    assert (get_total_cost(history), history.read_errors) == (expected_cost, [])


def test_copy_survives_rebuild_clear_and_loss_of_the_state_directory(state, store):
    chat = store.create_chat_with_turns("walnut")
    pin_chat(chat)
    shutil.rmtree(state.root)
    assert list_titles(load_history(state, rebuild=True), "is:saved is:pinned") == ["walnut"]
    clear_cache(resolve_state_directory())
    assert list_titles(load_history(state), "is:saved") == ["walnut"]


def test_copy_is_private_and_holds_the_original_entries(state, store):
    chat = store.create_chat_with_turns("walnut 漢字", "\x1b[31manswer")
    pin_chat(chat)
    path = get_copy_path(chat)
    assert read_copy_entries(chat) == chat.entries
    assert [item.stat().st_mode & 0o777 for item in (path, *path.parents[:3])] == [0o600, *[0o700] * 3]


def test_refresh_appends_only_the_new_entries(state, store):
    chat = store.create_chat_with_turns(os.urandom(20_000).hex())
    pin_chat(chat)
    path = get_copy_path(chat)
    content, inode = path.read_bytes(), path.stat().st_ino
    chat.add_reply("walnut")
    history = load_history(state)
    assert path.read_bytes().startswith(content) and path.stat().st_ino == inode
    assert path.stat().st_size - len(content) < 1000
    assert read_copy_entries(chat) == chat.entries
    assert load_history(state).summarize_index().indexed_at == history.summarize_index().indexed_at


@pytest.mark.parametrize("has_ids", [True, False])
def test_copy_keeps_lost_entries_and_follows_rewritten_ones(state, store, has_ids):
    chat = store.create_chat_with_turns("one", "two", "the code is hunter2", "four")
    if not has_ids:
        chat.entries[1:] = [{key: entry[key] for key in entry if key != "id"} for entry in chat.entries[1:]]
        chat.save()
    pin_chat(chat)
    del chat.entries[1:3]
    chat.rewrite("hunter2", "removed")
    expected = ["one", "two", "the code is removed", "four"]
    assert list_part_texts(load_history(state), chat) == expected
    chat.add_user_message("five")
    assert list_part_texts(load_history(state), chat) == [*expected, "five"]
    assert b"hunter2" not in zstd.decompress(get_copy_path(chat).read_bytes())
    chat.purge()
    assert list_part_texts(load_history(state), chat) == [*expected, "five"]


def test_older_backup_does_not_restore_removed_text_in_copy(state):
    chat = state.jsonl.create_chat_with_turns("one", "the code is hunter2")
    backup_path = chat.path.with_name(f"{chat.path.name}.bak-1")
    backup_path.write_bytes(chat.path.read_bytes())
    pin_chat(chat)
    chat.rewrite("hunter2", "removed")
    load_history(state)
    chat.purge()
    load_history(state)
    backup_path.unlink()
    assert list_part_texts(load_history(state), chat) == ["one", "the code is removed"]
    assert b"hunter2" not in zstd.decompress(get_copy_path(chat).read_bytes())


@pytest.mark.parametrize("kind", ["jsonl", "sqlite"])
@settings(max_examples=5)
@given(steps=st.lists(st.sampled_from(["append", "trim", "truncate", "rewrite"]), min_size=3, max_size=6))
def test_copy_has_the_latest_version_of_every_entry_ever_seen(tmp_path, kind, steps):
    state = StateBuilder(Path(tempfile.mkdtemp(dir=tmp_path)))
    chat = state.get_store(kind).create_chat_with_turns("one", "two", "three")
    pin_chat(chat)
    expected = {entry["id"]: entry for entry in chat.entries}
    for step in steps:
        if step == "append":
            chat.add_user_message("one more")
        elif step == "rewrite":
            chat.rewrite("o", "oo")
        else:
            chat.entries[1:] = chat.entries[2:] if step == "trim" else chat.entries[1:-1]
            chat.save()
        load_history(state)
        expected |= {entry["id"]: entry for entry in chat.entries}
        assert read_copy_entries(chat) == list(expected.values())


def test_deleted_session_keeps_its_label(state, store):
    chat = store.create_chat_with_turns("walnut", label="Orchard")
    pin_chat(chat)
    chat.delete(compressed=True)
    assert list_titles(load_history(state), "is:deleted is:saved") == ["Orchard"]


def test_removing_the_last_mark_deletes_a_redundant_copy(state, store):
    chat = store.create_chat_with_turns("walnut")
    history = pin_chat(chat)
    session = get_session(history, chat)
    history = history.set_starred(session, 0, True).set_pinned(session, False)
    assert get_copy_path(chat).exists()
    history.set_starred(session, 0, False)
    assert (get_copy_path(chat).exists(), list_session_ids(load_history(state), "is:saved")) == (False, [])


def test_removing_the_last_mark_keeps_a_copy_that_is_newer_than_a_backup(state):
    chat = state.jsonl.create_chat_with_turns("one", "first version")
    backup_path = chat.path.with_name(f"{chat.path.name}.bak-1")
    backup_path.write_bytes(chat.path.read_bytes())
    chat.rewrite("first", "second")
    pin_chat(chat)
    chat.purge()
    history = load_history(state)
    history.set_pinned(get_session(history, chat), False)
    backup_path.unlink()
    assert list_part_texts(load_history(state), chat) == ["one", "second version"]


@pytest.mark.parametrize("reason", ["pruned", "pruned after the refresh", "trimmed", "saved explicitly"])
def test_removing_the_last_mark_keeps_a_copy_that_is_needed(state, store, reason):
    chat = store.create_chat_with_turns("walnut", "answer")
    pin_chat(chat)
    if reason == "pruned":
        chat.purge()
    history = load_history(state)
    if reason == "pruned after the refresh":
        chat.purge()
    elif reason == "trimmed":
        chat.truncate(1)
    elif reason == "saved explicitly":
        history.save_sessions([get_session(history, chat)])
    history.set_pinned(get_session(history, chat), False)
    history = load_history(state)
    assert (list_session_ids(history, "is:saved"), list_part_texts(history, chat)) == (
        [chat.id],
        ["walnut", "answer"],
    )


def test_losing_the_marks_file_deletes_no_copy(state):
    chat = state.jsonl.create_chat_with_turns("walnut")
    pin_chat(chat)
    os.unlink(get_marks_path(str(state.root)))
    assert list_session_ids(load_history(state), "is:saved") == [chat.id]


def test_forget_deletes_the_copy_and_the_marks(state, store):
    chat, other = store.create_chat_with_turns("walnut"), store.create_chat_with_turns("quince")
    pin_chat(other)
    history = pin_chat(chat)
    history.set_starred(get_session(history, chat), 0, True)
    chat.purge()
    history = load_history(state)
    assert history.is_only_copy(get_session(history, chat)) and not history.is_only_copy(
        get_session(history, other)
    )
    history.forget_identity(("main", chat.id))
    history = load_history(state)
    assert (list_session_ids(history), history.marked_sessions) == ([other.id], {("main", other.id)})


def test_save_all_saves_existing_and_new_sessions(state, store):
    chats = [store.create_chat_with_turns("walnut")]
    load_history(state)
    write_config("save_all = true")
    assert list_titles(load_history(state), "is:saved") == ["walnut"]
    chats.append(store.create_chat_with_turns("quince"))
    load_history(state)
    for chat in chats:
        chat.purge()
    write_config("save_all = false")
    assert list_titles(load_history(state), "is:saved") == ["quince", "walnut"]


def test_copies_belong_to_one_state_directory(state, tmp_path):
    pin_chat(state.jsonl.create_chat_with_turns("walnut"))
    other = StateBuilder(tmp_path / "other")
    other.jsonl.create_chat_with_turns("quince", id="other")
    history = load_history(other)
    assert list_titles(history) == ["quince"]
    assert history.summarize_saved_sessions().other_directories == [get_saved_directory(str(state.root))]


def test_summary_counts_copies_and_marks_without_a_session(state):
    chats = [state.jsonl.create_chat_with_turns(word) for word in ("kept", "pruned", "lost")]
    for chat in chats:
        pin_chat(chat)
    get_copy_path(chats[2]).unlink()
    chats[1].purge()
    chats[2].purge()
    summary = load_history(state).summarize_saved_sessions()
    assert (summary.session_count, summary.only_copy_count, summary.unsaved_mark_count) == (2, 1, 0)
    assert (summary.orphaned_mark_count, summary.orphaned_session_ids) == (1, [chats[2].id])
    assert summary.size_bytes == sum(get_copy_path(chat).stat().st_size for chat in chats[:2])


def test_session_id_cannot_name_a_path_outside_the_directory(state):
    chat = state.sqlite.create_chat_with_turns("walnut", id="../../Escape/漢字")
    pin_chat(chat)
    assert os.listdir(get_saved_directory(str(state.root))) == [get_copy_path(chat).name]
    chat.purge()
    assert list_session_ids(load_history(state)) == [chat.id]


def test_append_cut_at_any_byte_leaves_the_previous_commit(state):
    chat = state.jsonl.create_chat_with_turns("one")
    pin_chat(chat)
    path = get_copy_path(chat)
    expected = read_last_commit(str(path))
    chat.add_reply("two")
    load_history(state)
    for size in reversed(range(expected[1], path.stat().st_size)):
        os.truncate(path, size)
        assert read_last_commit(str(path)) == expected


KILL_SCRIPT = """
sync, remaining_count = os.fsync, int(sys.argv[2])
def sync_or_kill(descriptor):
    global remaining_count
    if not remaining_count:
        os.kill(os.getpid(), 9)
    remaining_count -= 1
    sync(descriptor)
os.fsync = sync_or_kill
load_history(Path(sys.argv[1]))
"""


@pytest.mark.parametrize(("change", "sync_count"), [("append", 0), ("trim", 0), ("trim", 1)])
@pytest.mark.parametrize("is_pruned_next", [False, True])
def test_kill_during_a_save_loses_nothing(state, change, sync_count, is_pruned_next):
    chat = state.jsonl.create_chat_with_turns("one", "two")
    pin_chat(chat)
    if change == "trim":
        del chat.entries[1]
        chat.save()
    chat.add_user_message("three")
    process = start_python(KILL_SCRIPT, state.root, sync_count)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    if is_pruned_next:
        chat.purge()
    history = load_history(state)
    is_committed = sync_count > 0 or not is_pruned_next
    assert list_part_texts(history, chat) == ["one", "two", "three"][: 2 + is_committed]
    assert history.read_errors == []
    assert is_pruned_next or os.listdir(get_copy_path(chat).parent) == [get_copy_path(chat).name]


FULL_DISK_SCRIPT = """
from tests.builder import StateBuilder
state, filler = StateBuilder(Path(sys.argv[1])), Path(sys.argv[2], "filler")
chat, other = state.jsonl.create_chat_with_turns("one", "two"), state.jsonl.create_chat_with_turns("other")
history = load_history(state)
history.set_pinned(get_session(history, chat), True)
os.system(f"cat /dev/zero > {filler} 2> /dev/null")
assert "No space" in history.set_pinned(get_session(history, other), True).save_error
if sys.argv[3] == "trim":
    del chat.entries[1]
    chat.save()
chat.add_user_message(os.urandom(20_000).hex())
history = load_history(state)
assert "No space" in format_read_errors(history) and len(list_part_texts(history, chat)) == 3
assert history.summarize_saved_sessions().unsaved_mark_count == 1
filler.unlink()
other.add_reply("any change starts a refresh")
load_history(state)
chat.purge(), other.purge()
history = load_history(state)
print(len(list_part_texts(history, chat)), len(list_part_texts(history, other)), history.read_errors)
"""


@needs_mounts
@pytest.mark.parametrize("change", ["append", "trim"])
def test_full_disk_is_reported_and_the_save_is_retried(state, change):
    directory = Path(get_saved_directory(str(state.root))).parent
    directory.mkdir(parents=True)
    prefix = in_namespace(f"mount -t tmpfs -o size=256k none '{directory}'")
    assert (
        read_process_output(start_python(FULL_DISK_SCRIPT, state.root, directory, change, prefix=prefix))
        == "3 2 []"
    )


def test_concurrent_processes_keep_all_marks_and_copies(state, store):
    chats = [store.create_chat_with_turns(f"chat {index}") for index in range(6)]
    load_history(state)
    script = """
history = load_history(Path(sys.argv[1]))
for session in history.list_sessions():
    if sys.argv[2] == "pin":
        history = history.set_pinned(session, True)
    else:
        history = history.set_starred(session, 0, True)
    assert not history.save_error
"""
    processes = [start_python(script, state.root, mark) for mark in ("pin", "star")]
    for process in processes:
        read_process_output(process)
    assert [read_copy_entries(chat) for chat in chats] == [chat.entries for chat in chats]
    assert len(search_ids(load_history(state), "is:pinned is:starred is:saved")) == len(chats)


def test_lock_held_by_another_process_is_reported(state, monkeypatch):
    monkeypatch.setattr(private_files, "LOCK_TIMEOUT_SECONDS", 0.05)
    chat = state.jsonl.create_chat_with_turns("walnut")
    history = load_history(state)
    with private_files.lock_directory(get_saved_directory(str(state.root))):
        assert "locked" in history.set_pinned(get_session(history, chat), True).save_error
    assert list_titles(load_history(state), "is:saved") == ["walnut"]


@pytest.mark.parametrize("corruption", ["truncated", "bit flip", "later format"])
def test_unusable_copy_is_reported_and_never_overwritten(state, monkeypatch, corruption):
    chat = state.jsonl.create_chat_with_turns("one", "two")
    with monkeypatch.context() as patch:
        if corruption == "later format":
            patch.setattr("oc_tui.user_data.saved_file.FORMAT", 2)
        pin_chat(chat)
    path = get_copy_path(chat)
    content = bytearray(path.read_bytes())
    if corruption == "truncated":
        del content[-20:]
    elif corruption == "bit flip":
        content[100] ^= 1
    path.write_bytes(content)
    chat.truncate(1)
    history = load_history(state)
    history.set_pinned(get_session(history, chat), False)
    assert path.read_bytes() == content and str(path) in format_read_errors(history)
    assert list_part_texts(history, chat) == (["one"] if corruption == "bit flip" else ["one", "two"])


def test_saved_format_1_is_read(state):
    directory = Path(get_saved_directory(str(state.root)))
    directory.mkdir(parents=True)
    shutil.copy(FIXTURE_DIRECTORY / "saved-format-1.jsonl.zst", directory / "main.s-1.jsonl.zst")
    history = load_history(state)
    [session] = history.list_sessions("is:saved")
    assert (session.id, session.key, session.title, session.group) == (
        "s-1",
        "agent:main:main",
        "Größe 反代",
        "home",
    )
    texts = [part.text for message in history.open_transcript(session) for part in message.parts]
    assert (texts, history.read_errors) == (["How full is the disk?", "It is at 91%.", "Thanks"], [])


def test_rebuild_copies_a_row_that_was_edited_by_hand(state):
    chat = state.sqlite.create_chat_with_turns("the code is hunter2", "noted")
    pin_chat(chat)
    content = get_copy_path(chat).read_bytes()
    load_history(state, rebuild=True)
    assert get_copy_path(chat).read_bytes() == content
    state.sqlite.execute_sql(
        "UPDATE transcript_events SET event_json = replace(event_json, 'hunter2', 'removed')"
    )
    load_history(state, rebuild=True)
    assert b"hunter2" not in zstd.decompress(get_copy_path(chat).read_bytes())


def test_copy_includes_pending_inputs(state):
    chat = state.sqlite.create_chat_with_turns("question")
    state.sqlite.add_pending_input(chat, "never delivered", "interrupted")
    pin_chat(chat)
    chat.purge()
    assert list_part_texts(load_history(state), chat) == ["question", "never delivered"]
