"""After any change to the state directory, an updated index equals a rebuilt one."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from oc_tui.demo.chat_builder import build_text_block, encode_jsonl
from oc_tui.index import session_indexer
from tests.builder import StateBuilder, StoredChat
from tests.engine.support import (
    collect_observable_state,
    collect_rebuilt_state,
    get_session,
    get_total_cost,
    list_part_texts,
    list_session_ids,
    list_titles,
    load_history,
    search_all,
    search_ids,
)

WORDS = ["walnut", "quince", "medlar", "反代理"]
QUERIES = (
    "walnut",
    "uinc",
    "medlra",
    "反代",
    "walnut quince",
    "in:command walnut",
    "is:error",
    "quince is:active",
)


@pytest.fixture(params=["default", "resumed"])
def indexing_mode(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Run each test with the defaults, and with checkpoints and several chunks as for large transcripts."""
    if request.param == "resumed":
        monkeypatch.setattr(session_indexer, "MIN_CHECKPOINT_BYTES", 0)
        monkeypatch.setattr(session_indexer, "CHUNK_CHARACTERS", 250)


pytestmark = pytest.mark.usefixtures("indexing_mode")

CHAT_INDEX = st.integers(0, 50)
TEXT = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)


class GatewayStateMachine(RuleBasedStateMachine):
    def __init__(self) -> None:
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.state = StateBuilder(Path(self.directory.name))
        self.stores = [self.state.jsonl, self.state.sqlite]

    def teardown(self) -> None:
        with self.directory:
            self.compare_with_rebuild()

    def list_live_chats(self) -> list[StoredChat]:
        return [chat for store in self.stores for chat in store.chats if not chat.end_reason]

    def select_chat(self, chat_index: int) -> StoredChat:
        if not self.list_live_chats():
            self.start_session(chat_index, None, "walnut")
        return self.list_live_chats()[chat_index % len(self.list_live_chats())]

    def is_current(self, chat: StoredChat) -> bool:
        return chat.store.rows.get(chat.key, {}).get("sessionId") == chat.id

    @initialize()
    def create_history(self) -> None:
        for store in self.stores:
            store.create_chat_with_turns("walnut", "quince").add_command("echo walnut", "medlar", exit_code=1)
        load_history(self.state)

    @rule()
    def compare_with_rebuild(self) -> None:
        assert collect_observable_state(load_history(self.state), *QUERIES) == collect_rebuilt_state(
            self.state, *QUERIES
        )

    @rule(chat_index=CHAT_INDEX, key=st.sampled_from([None, "main", "cron:j1"]), text=TEXT)
    def start_session(self, chat_index: int, key: str | None, text: str) -> None:
        self.stores[chat_index % 2].create_chat_with_turns(text, text, key=key)

    @rule(chat_index=CHAT_INDEX, text=TEXT, entry_kind=st.integers(0, 7))
    def append_entry(self, chat_index: int, text: str, entry_kind: int) -> None:
        chat = self.select_chat(chat_index)
        calls = [
            block
            for entry in chat.entries
            for block in _list_content_blocks(entry)
            if block["type"] == "toolCall"
        ]
        [
            lambda: chat.add_user_message(text),
            lambda: chat.add_reply(f"{text} " * 200, cost=None),
            lambda: chat.add_reply(
                f"```sh\necho {text}\n```", chat.build_tool_call("exec", command=f"echo {text}")
            ),
            lambda: calls and chat.add_tool_result(calls[-1], text, exit_code=chat_index % 2),
            lambda: chat.add_heartbeat(),
            lambda: chat.add_compaction(text),
            lambda: chat.branch_from(chat.entries[chat_index % len(chat.entries)]["id"]),
            lambda: chat.add_reply(text, provider="openclaw", model="delivery-mirror"),
        ][entry_kind]()
        load_history(self.state)

    @rule(chat_index=CHAT_INDEX, text=st.none() | TEXT)
    def append_copy(self, chat_index: int, text: str | None) -> None:
        chat = self.select_chat(chat_index)
        if message := chat.entries[chat_index % len(chat.entries)].get("message"):
            chat.add_entry(
                "message", message=message | ({"content": [build_text_block(text)]} if text else {})
            )

    @rule(
        chat_index=CHAT_INDEX,
        old=st.sampled_from(WORDS),
        new=st.sampled_from(WORDS),
        should_append=st.booleans(),
    )
    def rewrite_text(self, chat_index: int, old: str, new: str, should_append: bool) -> None:
        self.select_chat(chat_index).rewrite(old, new)
        if should_append:
            self.select_chat(chat_index).add_reply(new)

    @rule(chat_index=CHAT_INDEX, entry_count=st.integers(0, 4))
    def truncate_transcript(self, chat_index: int, entry_count: int) -> None:
        self.select_chat(chat_index).truncate(entry_count)

    @rule(chat_index=CHAT_INDEX, backup=st.booleans())
    def remove_first_message(self, chat_index: int, backup: bool) -> None:
        chat = self.select_chat(chat_index)
        if backup and chat.store.kind == "jsonl":
            Path(f"{chat.path}.bak-1-{chat.clock_ms}").write_bytes(encode_jsonl(chat.entries))
        del chat.entries[1:2]
        chat.save()

    @rule(chat_index=CHAT_INDEX, byte_count=st.integers(1, 60))
    def append_truncated_line(self, chat_index: int, byte_count: int) -> None:
        chat = self.select_chat(chat_index)
        if chat.store.kind == "jsonl":
            with chat.path.open("ab") as file:
                file.write(encode_jsonl(chat.entries[-1:])[:byte_count])

    @rule(chat_index=CHAT_INDEX, same_key=st.booleans())
    def fork_session(self, chat_index: int, same_key: bool) -> None:
        chat = self.select_chat(chat_index)
        chat.fork(chat.key if same_key else None)
        load_history(self.state)

    @rule(chat_index=CHAT_INDEX)
    def reset_session(self, chat_index: int) -> None:
        self.select_chat(chat_index).reset()

    @rule(chat_index=CHAT_INDEX, compressed=st.booleans())
    def delete_session(self, chat_index: int, compressed: bool) -> None:
        self.select_chat(chat_index).delete(compressed=compressed)

    @rule(chat_index=CHAT_INDEX)
    def purge_session(self, chat_index: int) -> None:
        if chats := [chat for store in self.stores for chat in store.chats]:
            chats[chat_index % len(chats)].purge()

    @rule(
        chat_index=CHAT_INDEX,
        field=st.sampled_from(["pinnedAt", "archivedAt", "label"]),
        is_set=st.booleans(),
    )
    def update_metadata(self, chat_index: int, field: str, is_set: bool) -> None:
        if self.is_current(chat := self.select_chat(chat_index)):
            chat.update(
                **{field: (WORDS[chat_index % 4] if field == "label" else chat.clock_ms) if is_set else None}
            )

    @rule(chat_index=CHAT_INDEX, storage=st.sampled_from(["file", "sqlite", None]))
    def set_cold_storage(self, chat_index: int, storage: str | None) -> None:
        if (chat := self.select_chat(chat_index)).store.kind == "sqlite":
            chat.store.move_to_cold_storage(
                chat, storage
            ) if storage else chat.store.restore_from_cold_storage(chat)

    @rule(chat_index=CHAT_INDEX, text=st.none() | TEXT)
    def set_pending_input(self, chat_index: int, text: str | None) -> None:
        if not text:
            self.state.sqlite.execute_sql("DELETE FROM session_pending_inputs")
        elif (chat := self.select_chat(chat_index)).store.kind == "sqlite":
            chat.store.add_pending_input(chat, text)

    @precondition(lambda self: self.state.jsonl.rows)
    @rule()
    def migrate_to_sqlite(self) -> None:
        self.state.migrate()


def _list_content_blocks(entry: dict) -> list[dict]:
    content = entry.get("message", {}).get("content")
    return content if isinstance(content, list) else []


def test_index_equals_rebuild_after_random_changes() -> None:
    example_count = settings().max_examples // 6
    run_state_machine_as_test(
        GatewayStateMachine, settings=settings(max_examples=example_count, stateful_step_count=30)
    )


def test_update_detects_rewrite_with_same_size_and_mtime(state) -> None:
    chat = state.jsonl.create_chat_with_turns("hi", "walnut", "bye")
    load_history(state)
    before = chat.path.stat()
    chat.rewrite("walnut", "quince")
    os.utime(chat.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list_part_texts(load_history(state), chat) == ["hi", "quince", "bye"]


def test_update_detects_rewrite_combined_with_append(state, store) -> None:
    chat = store.create_chat_with_turns("walnut", "two", "three")
    load_history(state)
    chat.rewrite("walnut", "quince")
    chat.add_reply("four")
    assert list_part_texts(load_history(state), chat) == ["quince", "two", "three", "four"]


def test_update_detects_truncation_followed_by_append(state, store) -> None:
    chat = store.create_chat_with_turns("hi", "walnut")
    load_history(state)
    chat.truncate(1)
    chat.add_reply("quince")
    chat.add_user_message("more")
    history = load_history(state)
    assert (list_part_texts(history, chat), search_ids(history, "walnut"), get_total_cost(history)) == (
        ["hi", "quince", "more"],
        [],
        0.01,
    )


def test_truncated_line_is_indexed_once_complete(state) -> None:
    chat = state.jsonl.create_chat_with_turns("hi", "walnut")
    complete_content = chat.path.read_bytes()
    for content, expected in [
        (complete_content[:-30], ["hi"]),
        (complete_content[:-1], ["hi", "walnut"]),
        (complete_content, ["hi", "walnut"]),
    ]:
        chat.path.write_bytes(content)
        assert list_part_texts(load_history(state), chat) == expected
    assert load_history(state).read_errors == []


def test_fork_inherits_shared_messages_of_deleted_parent(state, store) -> None:
    parent = store.create_chat_with_turns("hi", "walnut")
    child = parent.fork()
    load_history(state)
    parent.purge()
    history = load_history(state)
    assert [hit.session.id for hit in search_all(history, "walnut")] == [child.id]
    fork_session = get_session(history, child)
    assert history.get_usage_by_session([fork_session])[fork_session.rowid].cost == pytest.approx(0.01)


def test_update_applies_metadata_change(state, store) -> None:
    chat = store.create_chat_with_turns("hi")
    load_history(state)
    chat.update(label="Orchard", pinnedAt=chat.clock_ms)
    assert list_titles(load_history(state), "is:pinned") == ["Orchard"]


def test_migration_preserves_sessions_hits_and_cost(state) -> None:
    first = state.jsonl.create_chat_with_turns("walnut", "answer", key="main", label="Orchard")
    first.reset().add_reply("walnut again")
    before = load_history(state)
    state.migrate()
    after = load_history(state)
    assert (list_session_ids(after), search_ids(after, "walnut"), get_total_cost(after)) == (
        list_session_ids(before),
        search_ids(before, "walnut"),
        0.02,
    )
    assert get_session(after, first).end_reason == "reset"
