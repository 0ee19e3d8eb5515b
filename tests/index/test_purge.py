"""Text that has left the state directory leaves the cache's files too."""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from oc_tui.history import loader, resolve_state_directory
from oc_tui.history.live import LiveHistory
from oc_tui.index import catalog, freshness
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.write_lock import acquire_write_lock
from tests.builder import StateBuilder
from tests.conftest import run_oc_tui
from tests.engine.support import load_history, search_ids

DELETED_WORD = "xylophone"
REMOVALS = {
    "purge": lambda chat: chat.purge(),
    "rewrite": lambda chat: chat.rewrite(DELETED_WORD, "flute"),
    "truncate": lambda chat: chat.truncate(1),
}


def get_cache() -> CacheDirectory:
    return CacheDirectory(resolve_state_directory().path)


def list_files_with_word() -> list[Path]:
    paths = filter(Path.is_file, Path(get_cache().path).rglob("*"))
    return [path for path in paths if DELETED_WORD.encode() in path.read_bytes()]


def expire_generation() -> None:
    with closing(catalog.connect(get_cache().get_generation_directory())) as connection:
        sql = "UPDATE meta SET value = value - ? WHERE name = 'created_at'"
        connection.execute(sql, (freshness.PURGE_INTERVAL_MS,))


def wait_for_new_generation(old_directory: str) -> None:
    deadline = time.monotonic() + 60
    while Path(old_directory).exists():
        assert time.monotonic() < deadline, f"{old_directory} was not replaced within 60 s"
        time.sleep(0.05)
    with acquire_write_lock(get_cache()):  # The purge process releases it last.
        pass


@pytest.fixture
def chat(state, store):
    store.create_chat_with_turns("hi", "walnut")
    chat = store.create_chat_with_turns("hi")
    chat.add_command(f"echo {DELETED_WORD}", DELETED_WORD)
    load_history(state)
    assert list_files_with_word()
    return chat


@pytest.mark.parametrize("remove_text", REMOVALS.values(), ids=REMOVALS)
def test_purge_erases_text_that_an_earlier_update_removed(state, chat, remove_text) -> None:
    remove_text(chat)
    open_history = load_history(state)
    assert search_ids(load_history(state, purge=True), "walnut") == search_ids(open_history, "walnut") != []
    assert not list_files_with_word()


@pytest.mark.parametrize("options", [[], ["--rebuild"]], ids=str)
def test_index_command_erases_deleted_text(chat, options) -> None:
    chat.purge()
    assert run_oc_tui("index", *options).returncode == 0
    assert not list_files_with_word()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE transcript_events SET event_json = "
        f"replace(event_json, '{DELETED_WORD}', '{'x' * len(DELETED_WORD)}')",
        f"DELETE FROM transcript_events WHERE event_json LIKE '%{DELETED_WORD}%'",
    ],
    ids=["update", "delete"],
)
def test_purge_erases_text_of_rows_edited_with_sql(state, statement) -> None:
    chat = state.sqlite.create_chat_with_turns(DELETED_WORD, "noted")
    for text in ("indexed with a checkpoint", "indexed from that checkpoint"):
        load_history(state)
        directory = get_cache().get_generation_directory()
        chat.add_user_message(text)
        load_history(state, purge=True)
        assert get_cache().get_generation_directory() == directory
    state.sqlite.execute_sql(statement)
    chat.add_reply("appended after the edit")
    assert not search_ids(load_history(state, purge=True), DELETED_WORD)
    assert not list_files_with_word()


def test_purge_erases_replaced_title(state, store) -> None:
    chat = store.create_chat_with_turns("hi", label=DELETED_WORD)
    open_history = load_history(state)
    chat.update(label="flute")
    load_history(state, purge=True)
    assert not list_files_with_word()
    assert open_history.list_sessions()[0].title == DELETED_WORD


@pytest.mark.parametrize("change", ["append", "reset", "delete", "fork", "migrate"])
def test_purge_does_not_rebuild_if_no_text_was_lost(state, chat, change) -> None:
    directory = get_cache().get_generation_directory()
    {"append": lambda: chat.add_reply("more"), "migrate": state.migrate}.get(
        change, lambda: getattr(chat, change)()
    )()
    load_history(state, purge=True)
    assert get_cache().get_generation_directory() == directory


def test_any_command_purges_small_cache_once_due(state, chat) -> None:
    directory = get_cache().get_generation_directory()
    chat.purge()
    load_history(state)
    assert get_cache().get_generation_directory() == directory
    expire_generation()
    load_history(state)
    assert not list_files_with_word()


def test_any_command_purges_large_cache_in_background(state, chat, monkeypatch) -> None:
    monkeypatch.setattr(loader, "MAX_FOREGROUND_PURGE_BYTES", 0)
    directory = get_cache().get_generation_directory()
    chat.purge()
    expire_generation()
    assert search_ids(load_history(state), "walnut")
    wait_for_new_generation(directory)
    assert not list_files_with_word()
    assert search_ids(load_history(state), "walnut")


def test_open_browser_purges_cache_once_due(chat) -> None:
    directory = get_cache().get_generation_directory()
    chat.purge()
    expire_generation()
    with closing(LiveHistory(resolve_state_directory())):
        wait_for_new_generation(directory)
    assert not list_files_with_word()


def test_doctor_lists_all_caches_and_index_removes_orphans(state, tmp_path) -> None:
    def list_caches() -> dict[str, bool]:
        caches = json.loads(run_oc_tui("doctor", "--json").stdout)["caches"]
        return {Path(cache["stateDir"]).name: cache["orphaned"] for cache in caches}

    for builder in (state, StateBuilder(tmp_path / "kept"), StateBuilder(tmp_path / "removed")):
        builder.jsonl.create_chat_with_turns("hi")
        load_history(builder)
    shutil.rmtree(tmp_path / "removed")
    assert list_caches() == {".openclaw": False, "kept": False, "removed": True}
    assert f"of {tmp_path / 'removed'}; `oc-tui index` removes it" in run_oc_tui("doctor").stdout
    assert run_oc_tui("index").returncode == 0
    assert list_caches() == {".openclaw": False, "kept": False}
