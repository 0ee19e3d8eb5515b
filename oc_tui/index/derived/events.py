"""The prompts, commands, errors and subagent reports of the activity timeline."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, ClassVar

from oc_tui.index.derived.message_keys import REMOVED_MESSAGE_KEY, build_message_key
from oc_tui.index.message_content import find_shell_commands
from oc_tui.models import PENDING_LABELS, Message, PositionedMessage

MAX_OPEN_COMMAND_COUNT = 256


class StoredEventType(IntEnum):
    PROMPT = 0
    COMMAND = 1
    ERROR = 2
    REPORT = 3


class EventExtractor:
    DELETE_STATEMENTS: ClassVar[Sequence[str]] = (
        f"DELETE FROM events WHERE message_key = {REMOVED_MESSAGE_KEY}",
    )

    def __init__(self, session_rowid: int, state: Any = None) -> None:
        self._session_rowid = session_rowid
        self._open_command_ids: list[str] = state or []

    def export_state(self) -> Any:
        return self._open_command_ids

    def extract_records(self, batch: Sequence[PositionedMessage]) -> list[tuple[str, list[Any]]]:
        rows = [
            (
                build_message_key(self._session_rowid, message_index),
                part_index,
                message.timestamp,
                int(kind),
                index,
            )
            for message_index, message, _ in batch
            if message.role != "system" and message.label not in PENDING_LABELS
            for part_index, kind, index in self._find_events(message)
        ]
        del self._open_command_ids[:-MAX_OPEN_COMMAND_COUNT]
        return [("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?)", rows)]

    def _find_events(self, message: Message) -> list[tuple[int, StoredEventType, int | None]]:
        """Return the part index, type and command index of each event."""
        events: list[tuple[int, StoredEventType, int | None]] = []
        has_prompt = has_command = False
        for part_index, part in enumerate(message.parts):
            if part.kind == "command":
                has_command = True
                self._open_command_ids.append(part.call_id)
            elif part.kind == "output":
                # A failed command is one event, at its call, also if it failed in the background.
                if part.call_id in self._open_command_ids:
                    self._open_command_ids.remove(part.call_id)
                elif part.failed and not part.process_id:
                    events.append((part_index, StoredEventType.ERROR, None))
            elif part.kind == "error":
                events.append((part_index, StoredEventType.ERROR, None))
            elif part.kind == "report":
                events.append((part_index, StoredEventType.REPORT, None))
            elif part.kind in ("user", "image", "attachment") and message.role == "user" and not has_prompt:
                has_prompt = True
                events.append((part_index, StoredEventType.PROMPT, None))
        for command_index, command in enumerate(find_shell_commands(message) if has_command else ()):
            if command.was_executed:
                events.append((command.source.part_index, StoredEventType.COMMAND, command_index))
        return events
