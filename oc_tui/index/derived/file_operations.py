"""The operations of file tools, and a summary of them per path."""

import posixpath
import re
import sqlite3
from collections.abc import Sequence
from typing import Any, ClassVar

from oc_tui.index.derived.copies import IS_ORIGINAL_SQL
from oc_tui.index.derived.message_keys import REMOVED_MESSAGE_KEY, build_message_key
from oc_tui.index.derived.stale_sessions import IS_STALE_MESSAGE_SQL, MARK_STALE_SQL
from oc_tui.models import MessagePart, PositionedMessage
from oc_tui.text.sanitize import strip_control_characters

MAX_OPEN_CALL_COUNT = 256
MAX_PATH_LENGTH = 4096

IS_CHANGE_SQL = "(status = 'ok' AND action != 'read')"
FILE_SUMMARY_SQL = f"""
    SELECT path, sum({IS_CHANGE_SQL}) AS change_count, sum(action = 'read') AS read_count,
        max(timestamp * {IS_CHANGE_SQL}) AS last_changed_at, max(timestamp) AS last_used_at
    FROM file_operations WHERE status = 'ok' AND {{condition}} GROUP BY path"""


class FileOperationExtractor:
    """Writes a row with the status `unknown` for each call, and replaces it when the result arrives."""

    DELETE_STATEMENTS: ClassVar[Sequence[str]] = (
        f"INSERT INTO stale_files SELECT path FROM file_operations WHERE message_key = {REMOVED_MESSAGE_KEY}",
        f"DELETE FROM file_operations WHERE message_key = {REMOVED_MESSAGE_KEY}",
        f"DELETE FROM shell_writes WHERE message_key = {REMOVED_MESSAGE_KEY}",
    )

    def __init__(self, session_rowid: int, state: Any = None) -> None:
        self._session_rowid = session_rowid
        self._open_calls: dict[str, tuple[int, int, str, dict[str, Any]]] = state or {}

    def export_state(self) -> Any:
        return self._open_calls

    def extract_records(self, batch: Sequence[PositionedMessage]) -> list[tuple[str, list[Any]]]:
        # The search command loads this module for its schema, and must not pay for the decoders.
        from oc_tui.tools.file_calls import FILE_TOOLS

        rows, resumed_indexes, unanswered_calls = [], [], {}
        for message_index, message, _ in batch:
            for part_index, part in enumerate(message.parts):
                if part.kind == "call" and part.tool in FILE_TOOLS and part.arguments:
                    self._open_calls[part.call_id] = message_index, part_index, part.tool, part.arguments
                    unanswered_calls[message_index, part_index] = part, message.timestamp
                elif part.kind == "output" and part.call_id in self._open_calls:
                    call_index, call_part_index, tool, arguments = self._open_calls.pop(part.call_id)
                    if not unanswered_calls.pop((call_index, call_part_index), None):
                        resumed_indexes.append(call_index)
                    call = MessagePart("call", "", tool=tool, arguments=arguments)
                    rows += self._build_rows(
                        call,
                        (call_index, call_part_index),
                        message.timestamp,
                        part,
                        (message_index, part_index),
                    )
        for location, (call, timestamp) in unanswered_calls.items():
            rows += self._build_rows(call, location, timestamp)
        for call_id in list(self._open_calls)[:-MAX_OPEN_CALL_COUNT]:
            del self._open_calls[call_id]
        stale_calls = [{"session_rowid": self._session_rowid, "message_index": i} for i in resumed_indexes]
        return [
            (MARK_STALE_SQL, stale_calls),
            ("INSERT OR IGNORE INTO shell_writes VALUES (?, ?, ?, ?)", self._find_shell_writes(batch)),
            ("REPLACE INTO file_operations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows),
        ]

    def _find_shell_writes(self, batch: Sequence[PositionedMessage]) -> list[tuple[int, str, str, int]]:
        from oc_tui.tools.shell_writes import find_written_paths

        return [
            (build_message_key(self._session_rowid, index), path, posixpath.basename(path), message.timestamp)
            for index, message, _ in batch
            for part in message.parts
            if part.kind == "command"
            for path in find_written_paths(part.text)
        ]

    def _build_rows(
        self,
        call: MessagePart,
        call_location: tuple[int, int],
        timestamp: int,
        result: MessagePart | None = None,
        result_location: tuple[int | None, int | None] = (None, None),
    ) -> list[tuple[Any, ...]]:
        from hashlib import blake2b

        from oc_tui.tools.file_calls import decode_file_call

        message_index, part_index = call_location
        message_key = build_message_key(self._session_rowid, message_index)
        rows = []
        for operation_index, operation in enumerate(decode_file_call(call, result)):
            checksum = None
            if operation.action == "read" and operation.is_complete and operation.content is not None:
                checksum = blake2b(operation.content.encode(errors="surrogatepass"), digest_size=8).digest()
            paths_by_action = {operation.action: operation.path}
            if operation.destination and operation.destination != operation.path:
                paths_by_action = {"move": operation.path, "receive": operation.destination}
            for action, raw_path in paths_by_action.items():
                path = strip_control_characters(raw_path[:MAX_PATH_LENGTH]).replace("\n", " ").strip()
                paths = (None, posixpath.normpath(path)) if path.startswith("/") else (path, None)
                outcome = timestamp, operation.status, *result_location, checksum
                rows.append((message_key, part_index, operation_index, action, *paths, *outcome))
        return rows


def resolve_path(path: str, cwd: str, agent: str) -> str:
    """Return an absolute path, or one below `<agent>` if the session's working directory is unknown."""
    if re.match(r"[A-Za-z]:[\\/]", cwd or path):
        path, cwd = path.replace("\\", "/"), cwd.replace("\\", "/")
        if path[1:3] == ":/":
            return posixpath.normpath(path)
    if path.startswith("~/"):
        home, separator, _ = cwd.partition("/.openclaw")
        return posixpath.normpath(home + path[1:] if separator else path)
    return posixpath.normpath(posixpath.join(cwd or f"<{agent}>", path))


def update_file_summaries(database: sqlite3.Connection) -> None:
    stale_operations = f"FROM stale_sessions CROSS JOIN file_operations ON {IS_STALE_MESSAGE_SQL}"
    database.execute(f"INSERT INTO stale_files SELECT path {stale_operations}")
    relative_operations = database.execute(f"""
        SELECT argument_path, ifnull(cwd, ''), ifnull(agent, ''),
            message_key, part_index, operation_index, action
        {stale_operations} LEFT JOIN sessions ON sessions.rowid = session_rowid
        WHERE argument_path IS NOT NULL""")
    updates = [(resolve_path(path, cwd, agent), *key) for path, cwd, agent, *key in relative_operations]
    database.executemany(
        """UPDATE file_operations SET path = ?
        WHERE (message_key, part_index, operation_index, action) = (?, ?, ?, ?)""",
        updates,
    )
    database.executemany("INSERT INTO stale_files VALUES (?)", {update[:1] for update in updates})
    condition = f"path IN (SELECT path FROM stale_files) AND {IS_ORIGINAL_SQL}"
    database.execute("DELETE FROM files WHERE path IN (SELECT path FROM stale_files)")
    database.execute(f"INSERT INTO files {FILE_SUMMARY_SQL.format(condition=condition)}")
    database.execute("DELETE FROM stale_files")
