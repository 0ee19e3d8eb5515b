"""Writes OpenClaw state directories for tests, and changes them as OpenClaw does.

    chat = state.jsonl.create_chat(label="Proxy")      # or state.sqlite; the `store` fixture is each in turn
    question = chat.add_user_message("set up nginx")        # on disk at once; returns the message id
    chat.add_command("nginx -t", "syntax is ok")
    chat.add_reply("Done.", cost=0.02)
    chat.update(pinnedAt=chat.clock_ms)

`oc_tui.demo.chat_builder.ChatBuilder` has the methods that add entries, `StoredChat` those that change a
session.
"""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any

from oc_tui.compat import zstd
from oc_tui.demo.chat_builder import (
    ChatBuilder,
    JsonObject,
    encode_jsonl,
    format_archive_suffix,
    generate_stable_id,
)
from tests.cron_builder import CronBuilder

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
CREDENTIAL = "credentialcanary"
"""A word that only the credentials table holds."""


def parse_timestamp(iso_time: str) -> int:
    """Return epoch milliseconds for an ISO time, which is UTC unless it names an offset."""
    parsed = datetime.fromisoformat(iso_time)
    return int((parsed if parsed.tzinfo else datetime.fromisoformat(f"{parsed}Z")).timestamp() * 1000)


START = parse_timestamp("2026-03-02 09:00")


def compress(data: bytes) -> bytes:
    """Return a zstd frame that, like OpenClaw's archives, does not state its size."""
    compressor = zstd.ZstdCompressor()
    return compressor.compress(data) + compressor.flush()


class StateBuilder:
    """A state directory. `jsonl` and `sqlite` are the stores of the agent `main`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.sequence_numbers = count()
        self._stores: dict[tuple[str, str], StoreBuilder] = {}

    def get_store(self, kind: str, agent: str = "main") -> Any:
        if (kind, agent) not in self._stores:
            self._stores[kind, agent] = {"jsonl": JsonlStore, "sqlite": SqliteStore}[kind](self, agent)
        return self._stores[kind, agent]

    @property
    def jsonl(self) -> "JsonlStore":
        return self.get_store("jsonl")

    @property
    def sqlite(self) -> "SqliteStore":
        return self.get_store("sqlite")

    def create_cron_builder(self, layout: str = "tasks") -> "CronBuilder":
        return CronBuilder(self.root, layout)

    def migrate(self, agent: str = "main") -> None:
        """Import plain transcripts into the database, and move them to the import archive."""
        source, target = self.get_store("jsonl", agent), self.get_store("sqlite", agent)
        import_directory = source.sessions.parent / "session-sqlite-import-archive"
        import_directory.mkdir(parents=True, exist_ok=True)
        import_timestamp = START + next(self.sequence_numbers)
        for chat in [chat for chat in source.chats if not chat.end_reason]:
            if chat.key not in source.rows:
                chat.key = f"agent:{agent}:recovered:{chat.id}"
                source.rows[chat.key] = {
                    "sessionId": chat.id,
                    "updatedAt": chat.clock_ms,
                    "archivedAt": chat.clock_ms,
                }
            target.add(chat)
            target.set_row(chat.key, source.rows[chat.key])
            chat.path.rename(
                import_directory
                / f"{chat.key.replace(':', '_')}.{chat.path.name}.imported-{import_timestamp}"
            )
            source.chats.remove(chat)
        source.rows.clear()
        if source.index.exists():
            source.index.rename(import_directory / f"legacy-store.sessions.json.imported-{import_timestamp}")


class CommandChatBuilder(ChatBuilder):
    def add_command(
        self, command: str, output: str = "ok", exit_code: int = 0, cwd: str = "", **reply: Any
    ) -> str:
        """Add a shell call and its result, and return the id of the call's message."""
        call = self.build_tool_call("exec", command=command, **({"workdir": cwd} if cwd else {}))
        message_id = self.add_reply("", call, **reply)
        self.add_tool_result(call, output, exit_code)
        return message_id


class StoredChat(CommandChatBuilder):
    """A chat that is written to its store as it grows. `path` is its file in the JSONL store."""

    def __init__(self, store: "StoreBuilder", key: str, session_id: str, now: int, **header: Any) -> None:
        super().__init__(session_id, now, **header)
        self.store, self.key = store, key
        self.path = store.sessions / f"{session_id}.jsonl"
        self.end_reason = ""
        self._batching = False

    def extend(self, entries: list[JsonObject]) -> None:
        super().extend(entries)
        if not self._batching:
            self.store.append(self, len(self.entries) - len(entries))

    @contextmanager
    def batch(self) -> Iterator["StoredChat"]:
        """Write many entries in one operation."""
        first, self._batching = len(self.entries), True
        yield self
        self._batching = False
        self.store.append(self, first)

    def update(self, **fields: Any) -> None:
        """Change the key's row: `label`, `pinnedAt`, `archivedAt`, `category`... None removes a field."""
        row = self.store.rows[self.key] | fields
        self.store.set_row(self.key, {name: value for name, value in row.items() if value is not None})

    def save(self) -> None:
        """Write `entries` again, in place."""
        self.store.rewrite(self)

    def rewrite(self, old: str, new: str) -> None:
        """Replace text in messages and commands, keeping ids and timestamps."""

        def replace_text(value: Any, name: str = "") -> Any:
            if isinstance(value, dict):
                return {key: replace_text(inner, key) for key, inner in value.items()}
            if isinstance(value, list):
                return [replace_text(inner) for inner in value]
            return value.replace(old, new) if name in ("content", "text", "command", "aggregated") else value

        self.entries = replace_text(self.entries)
        self.save()

    def truncate(self, keep: int) -> None:
        """Keep the header and the first `keep` entries."""
        del self.entries[keep + 1 :]
        last = self.entries[-1]
        self.leaf_id = last.get("targetId", last["id"]) if len(self.entries) > 1 else None
        self.save()

    def reset(self) -> "StoredChat":
        """Reset the session and return the chat that continues it: a new one in JSONL, this one in SQLite."""
        return self.store.reset(self)

    def delete(self, *, compressed: bool = False) -> None:
        """Archive the session. In SQLite that archives every transcript of its key, always compressed."""
        self.store.delete(self, compressed)

    def purge(self) -> None:
        """Remove every file and row, as pruning does."""
        self.store.purge(self)
        self.store.chats.remove(self)
        row = self.store.rows.get(self.key, {})
        if row.get("sessionId") == self.id:
            self.store.set_row(self.key, None)

    def fork(self, key: str | None = None, **row: Any) -> "StoredChat":
        """Return a later session that begins with a copy of this one. Under the same key it is a rewind."""
        if key != self.key:
            row |= {"parentSessionKey": self.key, "forkedFromParent": True}
        child = self.store.create_chat(key, at=self.clock_ms + MINUTE, parent=self, **row)
        child.inherit_entries(self)
        return child


class StoreBuilder(ABC):
    def __init__(self, state: StateBuilder, agent: str) -> None:
        self.state, self.agent = state, agent
        self.sessions = state.root / "agents" / agent / "sessions"
        self.rows: dict[str, JsonObject] = {}
        self.chats: list[StoredChat] = []

    def create_chat(
        self,
        key: str | None = None,
        *,
        at: int | str | None = None,
        id: str | None = None,
        parent: StoredChat | None = None,
        **row: Any,
    ) -> StoredChat:
        """Start a session, by default an hour after the one before, under a dashboard key of its own.

        `key` may leave out `agent:<id>:`. If it is in use, it now points at the new session. `row` holds
        fields of the session's row, under OpenClaw's names.
        """
        sequence_number = next(self.state.sequence_numbers)
        session_id = id or generate_stable_id(f"test/{sequence_number}")
        key = key or f"dashboard:{session_id}"
        if not key.startswith("agent:") and key not in ("global", "unknown"):
            key = f"agent:{self.agent}:{key}"
        now = (
            START + sequence_number * HOUR
            if at is None
            else parse_timestamp(at)
            if isinstance(at, str)
            else at
        )
        header = {"parentSession": str(parent.path)} if parent else {}
        chat = StoredChat(self, key, session_id, now, **header)
        previous_row = self.rows.get(key, {})
        family_session_ids = [*previous_row.get("usageFamilySessionIds", []), session_id]
        self.add(chat)
        if parent and parent.key != key:
            row["forkSource"] = {"sessionKey": parent.key, "sessionId": parent.id}
        self.set_row(
            key,
            previous_row
            | {"sessionId": session_id, "updatedAt": now, "usageFamilySessionIds": family_session_ids}
            | row,
        )
        return chat

    def create_chat_with_turns(self, *texts: str, key: str | None = None, **options: Any) -> StoredChat:
        """Start a session in which the user and the assistant take turns to say `texts`."""
        with self.create_chat(key, **options).batch() as chat:
            for turn, text in enumerate(texts):
                (chat.add_reply if turn % 2 else chat.add_user_message)(text)
        return chat

    def add(self, chat: StoredChat) -> None:
        chat.store = self
        self.chats.append(chat)
        self.rewrite(chat)

    def set_row(self, key: str, row: JsonObject | None) -> None:
        if row is None:
            self.rows.pop(key, None)
        else:
            self.rows[key] = row
        self._save_row(key)

    @abstractmethod
    def _save_row(self, key: str) -> None: ...

    @abstractmethod
    def append(self, chat: StoredChat, first: int) -> None: ...

    @abstractmethod
    def rewrite(self, chat: StoredChat) -> None: ...

    @abstractmethod
    def reset(self, chat: StoredChat) -> StoredChat: ...

    @abstractmethod
    def delete(self, chat: StoredChat, compressed: bool) -> None: ...

    @abstractmethod
    def purge(self, chat: StoredChat) -> None: ...


class JsonlStore(StoreBuilder):
    kind = "jsonl"

    @property
    def index(self) -> Path:
        return self.sessions / "sessions.json"

    def append(self, chat: StoredChat, first: int) -> None:
        with chat.path.open("ab") as file:
            file.write(encode_jsonl(chat.entries[first:]))

    def rewrite(self, chat: StoredChat) -> None:
        self.sessions.mkdir(parents=True, exist_ok=True)
        chat.path.write_bytes(encode_jsonl(chat.entries))

    def reset(self, chat: StoredChat) -> StoredChat:
        self.archive(chat, "reset")
        return self.create_chat(chat.key, at=chat.clock_ms + MINUTE)

    def delete(self, chat: StoredChat, compressed: bool) -> None:
        self.archive(chat, "deleted", compressed)
        if self.rows.get(chat.key, {}).get("sessionId") == chat.id:
            self.set_row(chat.key, None)

    def archive(self, chat: StoredChat, reason: str, compressed: bool = False) -> None:
        chat.end_reason = reason
        chat.path = chat.path.rename(f"{chat.path}{format_archive_suffix(reason, chat.clock_ms)}")
        if compressed:
            plain, chat.path = chat.path, Path(f"{chat.path}.{'0a' * 16}.zst")
            chat.path.write_bytes(compress(plain.read_bytes()))
            plain.unlink()

    def purge(self, chat: StoredChat) -> None:
        chat.path.unlink()

    def _save_row(self, key: str) -> None:
        temporary_path = self.sessions / "sessions.json.1.tmp"
        temporary_path.write_text(json.dumps(self.rows, indent=2))
        temporary_path.replace(self.index)


_NODE_FIELDS = {
    "current_session_id": "sessionId",
    "updated_at": "updatedAt",
    "label": "label",
    "display_name": "displayName",
    "category": "category",
    "pinned_at": "pinnedAt",
    "archived_at": "archivedAt",
    "project_id": "projectId",
    "status": "status",
    "last_interaction_at": "lastInteractionAt",
    "last_activity_at": "lastActivityAt",
    "parent_session_key": "parentSessionKey",
    "spawned_by": "spawnedBy",
    "fork_source_session_id": "forkSource.sessionId",
    "created_actor_id": "createdActor.id",
    "owner_actor_type": "owner.actor.type",
    "owner_actor_id": "owner.actor.id",
}
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA user_version = 23;
CREATE TABLE session_nodes (session_key PRIMARY KEY, entry_json, entry_valid, {", ".join(_NODE_FIELDS)});
CREATE TABLE session_windows (
    session_id PRIMARY KEY, session_key, previous_session_id, created_at, transcript_updated_at,
    model, channel);
CREATE TABLE transcript_events
    (session_id, seq, event_json, event_zstd, event_utf8_bytes, PRIMARY KEY (session_id, seq));
CREATE TABLE transcript_rewrite_watermarks (session_id PRIMARY KEY, generation);
CREATE TABLE session_transcript_archives
    (session_id, generation, session_key, reason, encoding, archive_blob, archive_name, created_at);
CREATE TABLE session_transcript_cold_archives
    (session_id PRIMARY KEY, generation, archive_name, last_seq, storage, archive_blob);
CREATE TABLE session_pending_inputs (session_id, state, message_json, accepted_at, consumed_event_id);
CREATE TABLE auth_profile_store (secret);
INSERT INTO auth_profile_store VALUES ('{CREDENTIAL}');
"""
_LIVE_TABLES = (
    "session_windows",
    "transcript_events",
    "transcript_rewrite_watermarks",
    "session_transcript_cold_archives",
    "session_pending_inputs",
)


class SqliteStore(StoreBuilder):
    kind = "sqlite"

    def __init__(self, state: StateBuilder, agent: str) -> None:
        super().__init__(state, agent)
        self.path = self.sessions.parent / "agent" / "openclaw-agent.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.cold_storage_chat_ids: set[str] = set()
        self._generations: dict[str, str] = {}
        with self.connect() as database:
            database.executescript(_SCHEMA)

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """Open the database for one transaction."""
        with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            yield database

    @contextmanager
    def hold_open(self) -> Iterator[sqlite3.Connection]:
        """Keep the database open, so that changes stay in its write-ahead log."""
        with self.connect() as database:
            database.execute("SELECT count(*) FROM session_nodes").fetchall()
            yield database

    def execute_sql(self, statement: str, *values: Any) -> list[Any]:
        with self.connect() as database:
            return database.execute(statement, values).fetchall()

    def add(self, chat: StoredChat) -> None:
        before = [other.id for other in self.chats if other.key == chat.key and not other.end_reason]
        previous = before[-1] if before and ":cron:" not in chat.key else None
        window = (chat.id, chat.key, previous, chat.clock_ms, chat.clock_ms)
        self.execute_sql("INSERT INTO session_windows VALUES (?, ?, ?, ?, ?, NULL, NULL)", *window)
        super().add(chat)

    def append(self, chat: StoredChat, first: int) -> None:
        with self.connect() as database:
            self._insert_events(database, chat, first)

    def rewrite(self, chat: StoredChat) -> None:
        generation = self._generations[chat.id] = chat.generate_id() * 4
        with self.connect() as database:
            database.execute("DELETE FROM transcript_events WHERE session_id = ?", (chat.id,))
            database.execute(
                "REPLACE INTO transcript_rewrite_watermarks VALUES (?, ?)", (chat.id, generation)
            )
            self._insert_events(database, chat, 0)

    def reset(self, chat: StoredChat) -> StoredChat:
        chat.add_entry("reset", reason="new")
        return chat

    def delete(self, chat: StoredChat, compressed: bool) -> None:
        self.sessions.mkdir(exist_ok=True)
        for window in [other for other in self.chats if other.key == chat.key and not other.end_reason]:
            window.end_reason, generation = "deleted", self._generations[window.id]
            suffix = format_archive_suffix("deleted", window.clock_ms)
            window.path = self.sessions / f"{window.id}.jsonl{suffix}.{generation}.zst"
            blob = compress(encode_jsonl(window.entries))
            with self.connect() as database:
                database.execute(
                    "INSERT INTO session_transcript_archives VALUES (?, ?, ?, 'deleted', 'zstd', ?, ?, ?)",
                    (window.id, generation, window.key, blob, window.path.name, window.clock_ms),
                )
                self._delete_rows(database, window, *_LIVE_TABLES)
            window.path.write_bytes(blob)
        self.set_row(chat.key, None)

    def purge(self, chat: StoredChat) -> None:
        with self.connect() as database:
            self._delete_rows(database, chat, *_LIVE_TABLES, "session_transcript_archives")
        chat.path.unlink(missing_ok=True)
        for original in self.sessions.parent.glob(f"session-sqlite-import-archive/*{chat.id}.jsonl*"):
            original.unlink()

    def move_to_cold_storage(self, chat: StoredChat, storage: str = "file") -> Path:
        """Move the events to cold storage. The next write to the chat brings them back."""
        generation = self._generations[chat.id]
        rows = [
            {"seq": seq, "event_json": encode_jsonl([e]).decode().rstrip()}
            for seq, e in enumerate(chat.entries)
        ]
        header = {"kind": "header", "version": 1, "sessionId": chat.id, "generation": generation}
        extra = {"kind": "fts", "row": {"text": "derived"}}
        blob = compress(encode_jsonl([header, *({"kind": "event", "row": row} for row in rows), extra]))
        path = self.sessions / "cold" / f"{chat.generate_id() * 8}.jsonl.zst"
        if storage == "file":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(blob)
        with self.connect() as database:
            database.execute(
                "REPLACE INTO session_transcript_cold_archives VALUES (?, ?, ?, ?, ?, ?)",
                (chat.id, generation, path.name, len(rows) - 1, storage, None if storage == "file" else blob),
            )
            self._delete_rows(database, chat, "transcript_events")
        self.cold_storage_chat_ids.add(chat.id)
        return path

    def restore_from_cold_storage(self, chat: StoredChat) -> None:
        self.append(chat, len(chat.entries))

    def add_pending_input(
        self, chat: StoredChat, text: str, state: str = "queued", consumed: str | None = None
    ) -> None:
        """Record input that has not reached the transcript."""
        chat.clock_ms += chat.interval_ms
        message = json.dumps({"role": "user", "content": text, "timestamp": chat.clock_ms})
        row = (chat.id, state, message, chat.clock_ms, consumed)
        self.execute_sql("INSERT INTO session_pending_inputs VALUES (?, ?, ?, ?, ?)", *row)

    def _insert_events(self, database: sqlite3.Connection, chat: StoredChat, first: int) -> None:
        if chat.id in self.cold_storage_chat_ids:
            self.cold_storage_chat_ids.remove(chat.id)
            self._delete_rows(database, chat, "session_transcript_cold_archives")
            first = 0
        for seq, entry in enumerate(chat.entries[first:], first):
            line = encode_jsonl([entry]).rstrip()
            event = (None, zstd.compress(line)) if len(line) >= 1024 else (line.decode(), None)
            row = (chat.id, seq, *event, len(line))
            database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?, ?)", row)
        update_window_sql = "UPDATE session_windows SET transcript_updated_at = ? WHERE session_id = ?"
        database.execute(update_window_sql, (chat.clock_ms, chat.id))

    def _delete_rows(self, database: sqlite3.Connection, chat: StoredChat, *tables: str) -> None:
        for table in tables:
            database.execute(f"DELETE FROM {table} WHERE session_id = ?", (chat.id,))

    def _save_row(self, key: str) -> None:
        if key not in self.rows:
            self.execute_sql("DELETE FROM session_nodes WHERE session_key = ?", key)
            return
        row = self.rows[key]
        values = [key, json.dumps(row), 1]
        for field in _NODE_FIELDS.values():
            values.append(reduce(lambda parent, name: parent and parent.get(name), field.split("."), row))
        self.execute_sql(f"REPLACE INTO session_nodes VALUES ({', '.join('?' * len(values))})", *values)
        if channel := row.get("channel"):
            self.execute_sql(
                "UPDATE session_windows SET channel = ? WHERE session_id = ?", channel, row["sessionId"]
            )
