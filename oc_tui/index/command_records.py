"""The catalog's table of shell commands and their results."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from oc_tui.index.message_content import find_shell_commands
from oc_tui.models import (
    MAX_PROCESS_DISTANCE,
    MAX_RESULT_DISTANCE,
    PENDING_LABELS,
    MessagePart,
    PositionedMessage,
)
from oc_tui.user_data.store import compute_persistent_digest

SUGGESTED_STATE, UNKNOWN_STATE, SUCCEEDED_STATE, FAILED_STATE = range(4)
"""The values of the `state` column. A fork can lack a result, so the largest value of all copies applies."""

STATUS_BY_STATE = {
    SUGGESTED_STATE: "suggested",
    UNKNOWN_STATE: "unknown",
    SUCCEEDED_STATE: "ok",
    FAILED_STATE: "failed",
}
"""The `Command.status` for each state."""

COMMANDS_SCHEMA = f"""
    CREATE TABLE commands (uid, command_index, session, digest, time, state,
        PRIMARY KEY (uid, command_index, session)) WITHOUT ROWID;
    CREATE INDEX commands_by_digest ON commands (digest, time);
    CREATE INDEX commands_failed ON commands (uid) WHERE state = {FAILED_STATE};
    """


def get_command_key(digest: str) -> int:
    """Return the `digest` column's value for a result of `compute_persistent_digest`."""
    return int(digest[:15], 16)


class _PendingCommand(NamedTuple):
    """A command without a known outcome. A result after `last_message_index` is not paired with it."""

    uid: int
    command_index: int
    last_message_index: int


class CommandExtractor:
    """Pairs commands with their outcomes by the same rules as `Transcript.find_final_result`."""

    DELETE_STATEMENTS: ClassVar[Sequence[str]] = (
        "DELETE FROM commands WHERE uid = :uid AND session = :session_rowid",
    )

    def __init__(self, session_rowid: int, state: Any = None) -> None:
        self._session_rowid = session_rowid
        state = state or {"calls": {}, "processes": {}}
        self._calls = {key: _PendingCommand(**fields) for key, fields in state["calls"].items()}
        self._processes = {key: _PendingCommand(**fields) for key, fields in state["processes"].items()}

    def export_state(self) -> Any:
        return {
            "calls": {key: command._asdict() for key, command in self._calls.items()},
            "processes": {key: command._asdict() for key, command in self._processes.items()},
        }

    def extract_records(self, batch: Sequence[PositionedMessage]) -> list[tuple[str, list[Any]]]:
        rows: dict[tuple[int, int], list[int]] = {}
        updates = []
        batch = [
            positioned_message
            for positioned_message in batch
            if positioned_message.message.label not in PENDING_LABELS
        ]
        if batch:
            self._remove_expired_commands(batch[0].message_index)
        for message_index, message, _ in batch:
            started: dict[int, _PendingCommand] = {}
            for command_index, command in enumerate(find_shell_commands(message)):
                digest = get_command_key(compute_persistent_digest(command.text))
                state = UNKNOWN_STATE if command.was_executed else SUGGESTED_STATE
                row = [message.uid, command_index, self._session_rowid, digest, message.timestamp, state]
                rows.setdefault((message.uid, command_index), row)
                if command.was_executed:
                    last_index = message_index + MAX_RESULT_DISTANCE
                    started[command.source.part_index] = _PendingCommand(
                        message.uid, command_index, last_index
                    )
            for part_index, part in enumerate(message.parts):
                if part.kind != "output":
                    if part.call_id and part_index in started:
                        self._calls[part.call_id] = started[part_index]
                    elif part.call_id:
                        self._calls.pop(part.call_id, None)
                elif finished := self._pair_output(part, message_index):
                    state = FAILED_STATE if part.failed else SUCCEEDED_STATE
                    if finished_row := rows.get((finished.uid, finished.command_index)):
                        finished_row[-1] = state
                    else:
                        updates.append((state, finished.uid, finished.command_index, self._session_rowid))
        return [
            ("INSERT OR IGNORE INTO commands VALUES (?, ?, ?, ?, ?, ?)", list(rows.values())),
            ("UPDATE commands SET state = ? WHERE uid = ? AND command_index = ? AND session = ?", updates),
        ]

    def _pair_output(self, output: MessagePart, message_index: int) -> _PendingCommand | None:
        """Return the command whose outcome `output` has, if any."""
        command = self._calls.pop(output.call_id, None)
        if output.starts_process:
            self._processes.pop(output.process_id, None)
            if command and message_index <= command.last_message_index:
                last_index = message_index + MAX_PROCESS_DISTANCE
                self._processes[output.process_id] = command._replace(last_message_index=last_index)
        if output.is_running:
            return None
        command = command or self._processes.pop(output.process_id, None)
        return command if command and message_index <= command.last_message_index else None

    def _remove_expired_commands(self, message_index: int) -> None:
        for pending in (self._calls, self._processes):
            for key in [
                key for key, command in pending.items() if command.last_message_index < message_index
            ]:
                del pending[key]
