"""Behavior that is specific to the SQLite store."""

import os
import sqlite3

import pytest

from oc_tui.index import updater
from oc_tui.openclaw.stores import sqlite_connection
from oc_tui.openclaw.stores.sqlite import LATEST_KNOWN_SCHEMA_VERSION
from tests.builder import CREDENTIAL
from tests.engine.support import (
    collect_observable_state,
    format_read_errors,
    get_session,
    get_total_cost,
    list_messages,
    list_part_texts,
    list_session_ids,
    list_titles,
    load_history,
    read_process_output,
    search_all,
    search_ids,
    start_python,
)


def test_compressed_events_are_read(state) -> None:
    chat = state.sqlite.create_chat_with_turns("short", "filler " * 500 + "walnut")
    assert state.sqlite.execute_sql("SELECT count(event_zstd) FROM transcript_events") == [(1,)]
    assert search_ids(load_history(state), "walnut") == [chat.leaf_id]


def test_reset_adds_an_entry_to_the_same_transcript(state) -> None:
    chat = state.sqlite.create_chat_with_turns("walnut", "answer", key="main")
    chat.reset().add_user_message("quince")
    history = load_history(state)
    assert [(m.label, m.abandoned) for m in list_messages(history, chat)][1:] == [
        ("", False),
        ("reset", False),
        ("", False),
    ]
    assert search_ids(history, "walnut") and list_session_ids(history, "is:active") == [chat.id]


@pytest.mark.parametrize("copy", ["row and file", "row", "file"])
def test_deleted_session_is_read_once(state, copy: str) -> None:
    chat = state.sqlite.create_chat_with_turns("walnut", "answer")
    chat.delete()
    if "file" not in copy:
        chat.path.unlink()
    if "row" not in copy:
        state.sqlite.execute_sql("DELETE FROM session_transcript_archives")
    history = load_history(state)
    assert ([hit.session.end_reason for hit in search_all(history, "walnut")], get_total_cost(history)) == (
        ["deleted"],
        0.01,
    )


@pytest.mark.parametrize("storage", ["file", "sqlite"])
def test_cold_storage_reads_the_same(state, storage: str) -> None:
    chat = state.sqlite.create_chat_with_turns("walnut", "answer", label="Orchard")
    before = list_messages(load_history(state), chat)
    state.sqlite.move_to_cold_storage(chat, storage)
    for history in (load_history(state), load_history(state, rebuild=True)):
        assert (list_messages(history, chat), list_titles(history, "is:active")) == (before, ["Orchard"])
        assert search_ids(history, "derived") == []


def test_cold_file_that_no_row_names_is_ignored(state) -> None:
    chat = state.sqlite.create_chat_with_turns("walnut", "quince")
    state.sqlite.move_to_cold_storage(chat)
    state.sqlite.restore_from_cold_storage(chat)
    chat.truncate(1)
    assert list_part_texts(load_history(state), chat) == ["walnut"]


def test_missing_cold_file_is_reported(state) -> None:
    path = state.sqlite.move_to_cold_storage(state.sqlite.create_chat_with_turns("walnut"))
    path.unlink()
    assert path.name in format_read_errors(load_history(state))


def test_pending_inputs_follow_the_transcript(state) -> None:
    chat = state.sqlite.create_chat_with_turns("question", "answer")
    for label in ("queued", "cancelled", "interrupted"):
        state.sqlite.add_pending_input(chat, f"{label} walnut", label)
    state.sqlite.add_pending_input(chat, "consumed walnut", consumed=chat.leaf_id)
    history = load_history(state)
    assert [message.label for message in list_messages(history, chat)] == [
        "",
        "",
        "queued",
        "cancelled",
        "interrupted",
    ]
    assert (get_session(history, chat).message_count, get_session(history, chat).entry_count) == (2, 5)
    assert len(search_ids(history, "walnut")) == 3

    state.sqlite.execute_sql("UPDATE session_pending_inputs SET consumed_event_id = 'x'")
    message_id = chat.add_user_message("queued walnut")
    assert search_ids(load_history(state), "walnut") == [message_id]


def test_first_sqlite_release_is_read(state) -> None:
    chat = state.sqlite.create_chat_with_turns("walnut", "answer")
    state.sqlite.add_pending_input(chat, "waiting")
    state.sqlite.execute_sql("DROP TABLE session_transcript_cold_archives")
    state.sqlite.execute_sql("ALTER TABLE transcript_events DROP COLUMN event_zstd")
    state.sqlite.execute_sql("ALTER TABLE transcript_events DROP COLUMN event_utf8_bytes")
    state.sqlite.execute_sql("ALTER TABLE session_pending_inputs DROP COLUMN consumed_event_id")
    history = load_history(state)
    assert (list_part_texts(history, chat), history.read_errors) == (["walnut", "answer", "waiting"], [])


@pytest.mark.parametrize(
    "change",
    ["event_json = '{\"type\":'", "event_json = NULL, event_zstd = x'28b52ffd0102'", "event_json = x'fffe'"],
)
def test_corrupt_event_hides_no_other(state, change: str) -> None:
    chat = state.sqlite.create_chat_with_turns("one", "two", "three")
    state.sqlite.execute_sql(f"UPDATE transcript_events SET {change} WHERE seq = 2")
    history = load_history(state)
    assert (list_part_texts(history, chat), history.skipped_count) == (["one", "three"], 1)
    assert state.sqlite.path.name in format_read_errors(history)


def test_node_is_read_again_although_no_column_changed(state) -> None:
    state.sqlite.create_chat_with_turns("one")
    load_history(state)
    state.sqlite.execute_sql(
        "UPDATE session_nodes SET entry_json = json_set(entry_json, '$.label', 'Renamed')"
    )
    assert list_titles(load_history(state)) == ["Renamed"]


def test_corrupt_node_falls_back_to_its_columns(state) -> None:
    state.sqlite.create_chat_with_turns("walnut", label="Orchard", pinnedAt=1)
    state.sqlite.execute_sql("UPDATE session_nodes SET entry_json = '{\"lab'")
    history = load_history(state)
    assert (list_titles(history, "is:pinned"), history.skipped_count) == (["Orchard"], 1)


@pytest.mark.parametrize(
    "corrupt_store",
    [
        pytest.param(lambda store: store.path.write_bytes(b"not a database" * 99), id="junk"),
        pytest.param(lambda store: os.truncate(store.path, 5000), id="truncated"),
        pytest.param(
            lambda store: store.execute_sql("ALTER TABLE transcript_events RENAME TO turns"),
            id="later tables",
        ),
    ],
)
def test_unreadable_database_is_reported_and_hides_no_other_store(state, corrupt_store) -> None:
    state.sqlite.create_chat_with_turns("lost")
    state.jsonl.create_chat_with_turns("walnut")
    state.get_store("sqlite", "ops").create_chat_with_turns("quince")
    corrupt_store(state.sqlite)
    history = load_history(state)
    assert list_titles(history) == ["quince", "walnut"]
    assert str(state.sqlite.path) in format_read_errors(history)


def test_credentials_are_never_read(state, monkeypatch) -> None:
    state.sqlite.create_chat_with_turns("walnut")
    tables, connect = set(), sqlite3.connect

    def connect_with_authorizer(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_authorizer(lambda action, table, *_: tables.add(table) or sqlite3.SQLITE_OK)
        return connection

    monkeypatch.setattr(sqlite_connection.sqlite3, "connect", connect_with_authorizer)
    history = load_history(state)
    assert "session_nodes" in tables and "auth_profile_store" not in tables
    assert search_ids(history, CREDENTIAL) == []


def test_changes_still_in_the_write_ahead_log_are_seen(state) -> None:
    chat = state.sqlite.create_chat_with_turns("one")
    load_history(state)
    with state.sqlite.hold_open():
        before = state.sqlite.path.read_bytes()
        chat.add_reply("two")
        assert state.sqlite.path.read_bytes() == before
        assert list_part_texts(load_history(state), chat) == ["one", "two"]


def test_reading_beside_a_gateway_does_not_look_like_a_change(state) -> None:
    chat = state.sqlite.create_chat_with_turns("one")
    with state.sqlite.hold_open():
        chat.add_reply("two")
        os.utime(f"{state.sqlite.path}-wal", (0, 0))  # A log that was just written is listed twice.
        script = "print(load_history(Path(sys.argv[1])).summarize_index().indexed_at)"
        assert read_process_output(start_python(script, state.root)) == read_process_output(
            start_python(script, state.root)
        )


def test_indexing_does_not_block_checkpoints(state, monkeypatch) -> None:
    monkeypatch.setattr(updater, "PROGRESS_INTERVAL_SECONDS", 0)
    chats = [state.sqlite.create_chat_with_turns("question", "answer") for _ in range(3)]
    outcomes = []
    with state.sqlite.hold_open() as gateway:
        gateway.execute("PRAGMA busy_timeout = 5000")

        def run_checkpoint(*_: object) -> None:
            chats[0].update(updatedAt=len(outcomes) + 1)
            outcomes.append(gateway.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])

        history = load_history(state, progress=run_checkpoint)
        collect_observable_state(history, "answer")
        run_checkpoint()
    assert len(outcomes) > 1 and not any(outcomes)


def test_unknown_schema_version_is_read_and_reported(state) -> None:
    state.sqlite.create_chat_with_turns("walnut")
    state.sqlite.execute_sql(f"PRAGMA user_version = {LATEST_KNOWN_SCHEMA_VERSION + 1}")
    history = load_history(state)
    assert (list_titles(history), history.skipped_count) == (["walnut"], 1)
    assert f"schema version {LATEST_KNOWN_SCHEMA_VERSION + 1}" in format_read_errors(history)


def test_key_names_the_agent_in_a_shared_database(state) -> None:
    state.sqlite.create_chat_with_turns("first", key="main")
    state.sqlite.create_chat_with_turns("earlier", key="agent:ops:main")
    state.sqlite.create_chat_with_turns("current", key="agent:ops:main")
    state.sqlite.create_chat_with_turns("deleted", key="agent:ops:hook:1").delete()
    shared_path = state.sqlite.path.rename(state.root.parent / "shared.sqlite")
    assert list_titles(load_history(shared_path), "agent:ops") == ["current", "deleted", "earlier"]
    assert list_titles(load_history(shared_path), "agent:main") == ["first"]
