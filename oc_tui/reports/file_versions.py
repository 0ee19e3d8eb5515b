"""Rebuilds the versions of a file from the tool calls of all sessions.

A content is either recorded (by a write, a complete read, or the diff of a write that replaced it), or
replayed (an edit applied to the content before it). Anything that casts doubt on a content, such as a later
read that differs from a replayed one, moves it to `unverified_content`.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from oc_tui.errors import HistoryError
from oc_tui.formatting import format_datetime
from oc_tui.index.derived.copies import IS_ORIGINAL_SQL
from oc_tui.index.derived.message_keys import split_message_key
from oc_tui.masking import has_stored_redaction
from oc_tui.models import MessagePart, Session
from oc_tui.query.date_ranges import ALL_TIME, parse_interval
from oc_tui.repository.sessions import SessionRepository
from oc_tui.repository.transcripts import Transcript
from oc_tui.tools.diffs import Hunk, apply_hunks, compute_hunks, reverse_hunks
from oc_tui.tools.file_calls import FileOperation, build_operation_hunks, decode_file_call
from oc_tui.tools.replay import apply_replacements, covers_whole_file, replay_operation

NO_BASE_WARNING = "the content before this change is not in the history"
MISMATCH_WARNING = (
    "this change does not apply to the previous version, so the file was changed by other means"
)
CONTRADICTED_WARNING = (
    "the file was later found to differ, and may have been changed by other means before this edit"
)
UNCERTAIN_CALL_WARNING = "an earlier call has no result or failed halfway, and may have changed the file"
SHELL_COMMAND_WARNING = "an earlier shell command may have changed the file"
INEXACT_WARNING = "whitespace or line endings may differ from the file's"
REDACTED_WARNING = "OpenClaw redacted a secret in this text before storing it"
UNDECODABLE_WARNING = "the file may not have been valid UTF-8"
INCOMPLETE_WARNING = "the call does not hold the whole content"


class FileVersion(NamedTuple):
    """`content` is exact, or None with the reason in `warning`. Neither content is sanitized or masked.

    `action` is `write`, `edit`, `patch`, `delete`, `move` (away) or `receive` (moved here); or, for a content
    that the agent did not make and that has no `tool`, `read` or `overwritten`. `is_replayed` says that
    nothing recorded confirms the content, which assumes that only file tools changed the file.
    """

    number: int
    timestamp: int
    action: str
    tool: str
    call_id: str
    session: Session
    message_index: int
    part_index: int
    operation: FileOperation
    previous_content: str | None = None
    content: str | None = None
    unverified_content: str | None = None
    warning: str = ""
    is_replayed: bool = False

    @property
    def is_deleted(self) -> bool:
        return self.action in ("delete", "move")

    @property
    def available_content(self) -> str | None:
        return self.unverified_content if self.content is None else self.content

    def build_hunks(self) -> list[Hunk]:
        content = "" if self.is_deleted else self.available_content
        is_recorded = self.tool and self.operation.recorded_hunks and not self.is_deleted
        if not is_recorded and self.previous_content is not None and content is not None:
            return compute_hunks(self.previous_content, content)
        return build_operation_hunks(self.operation) if self.tool and not self.is_deleted else []


class _OperationRow(NamedTuple):
    timestamp: int
    message_key: int
    part_index: int
    operation_index: int
    action: str
    path: str
    status: str = "ok"
    result_message_index: int | None = None
    result_part_index: int | None = None
    content_checksum: bytes | None = None


class _FileState:
    """The versions of one path so far, and what the file is believed to contain after them."""

    def __init__(self) -> None:
        self.versions: list[FileVersion] = []
        self.content: str | None = None
        self.uncertainty = ""
        """Why `content` may be wrong. It passes on to every content that is replayed from it."""
        self.read_checksum: bytes | None = None
        self._replayed_count = 0

    def add_version(
        self, version: FileVersion, content: str | None, uncertainty: str = "", is_replayed: bool = False
    ) -> None:
        version = version._replace(number=len(self.versions) + 1, previous_content=self.content)
        self.versions.append(_set_content(version, content, uncertainty, is_replayed))
        self.content, self.uncertainty, self.read_checksum = content, uncertainty, None
        self._replayed_count = self._replayed_count + 1 if is_replayed else 0

    def observe_content(self, version: FileVersion, content: str) -> None:
        """Confirm the current version if it has `content`. Otherwise add one that has."""
        if content == self.content:
            self.confirm_content()
            return
        self.reject_replayed_versions()
        self.add_version(version._replace(tool=""), content)

    def confirm_content(self) -> None:
        if self._replayed_count:
            self.versions[-1] = _set_content(self.versions[-1], self.content, "", False)
        self.uncertainty, self._replayed_count = "", 0

    def reject_replayed_versions(self) -> None:
        """The file was changed by other means, possibly before any of the edits that were replayed last."""
        for index in range(len(self.versions) - self._replayed_count, len(self.versions)):
            version = self.versions[index]
            if version.content is not None:
                self.versions[index] = _set_content(version, version.content, CONTRADICTED_WARNING, True)
        self._replayed_count = 0

    def forget_content(self) -> None:
        self.reject_replayed_versions()
        self.content, self.read_checksum = None, None

    def replay_change(self, operation: FileOperation) -> tuple[str | None, str, bool]:
        """Return the content after an edit or patch, its uncertainty, and whether it is only replayed."""
        # The diff of a patch is from Codex, which records too little context to show where the file ends.
        is_whole = operation.action == "edit" and covers_whole_file(operation.recorded_hunks)
        result = None if self.content is None else replay_operation(self.content, operation)
        new_text = "".join(operation.recorded_hunks[0].new_lines) if is_whole else None
        if result and new_text is not None and result.content.count("\n") != new_text.count("\n"):
            result = None  # The diff ends where the file did, so the believed content has extra lines.
        if result:
            is_confirmed = is_whole and self.uncertainty != INEXACT_WARNING and result.is_exact
            if is_confirmed:
                self.confirm_content()
            return (
                result.content,
                self.uncertainty or ("" if result.is_exact else INEXACT_WARNING),
                not is_confirmed,
            )
        uncertainty = NO_BASE_WARNING if self.content is None else MISMATCH_WARNING
        self.reject_replayed_versions()
        return new_text, INEXACT_WARNING if is_whole else uncertainty, True


def _set_content(
    version: FileVersion, content: str | None, uncertainty: str, is_replayed: bool
) -> FileVersion:
    if content is not None and not content.isascii():
        # Like OpenClaw when it writes a file, replace each unpaired surrogate with U+FFFD.
        content = content.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if content is not None and has_stored_redaction(content):
        uncertainty = REDACTED_WARNING
    elif content is not None and "\ufffd" in content and version.action != "write":
        uncertainty = UNDECODABLE_WARNING
    return version._replace(
        content=None if uncertainty else content,
        unverified_content=content if uncertainty else None,
        warning=uncertainty,
        is_replayed=is_replayed and content is not None,
    )


class _VersionBuilder:
    def __init__(self, repository: SessionRepository) -> None:
        self._repository = repository
        self._transcript: Transcript | None = None
        self._moved_content: tuple[str | None, str, bool] = None, NO_BASE_WARNING, False
        self.states: dict[str, _FileState] = {}

    def apply_row(self, row: _OperationRow) -> None:
        state = self.states.setdefault(row.path, _FileState())
        if row.action == "shell":
            state.uncertainty, state.read_checksum = state.uncertainty or SHELL_COMMAND_WARNING, None
            return
        if row.action == "read" and (row.status != "ok" or not _is_informative_read(state, row)):
            return
        version, result, is_last_in_call = self._load_version(row)
        operation = version.operation
        if row.status == "unknown" or (row.status == "failed" and not is_last_in_call):
            state.uncertainty, state.read_checksum = state.uncertainty or UNCERTAIN_CALL_WARNING, None
        elif row.status == "failed":
            is_not_found = result is not None and "Could not find" in result.text
            if is_not_found and apply_replacements(state.content or "", operation.replacements) is not None:
                state.forget_content()
        elif (
            operation.is_complete
            and operation.content is not None
            and (row.action == "read" or row.status != "ok")
        ):
            state.observe_content(version._replace(action="read"), operation.content)
            state.read_checksum = row.content_checksum
        elif row.action == "read":
            if operation.content and state.content is not None and operation.content not in state.content:
                state.forget_content()
        elif row.status == "ok":
            self._apply_change(state, version)

    def _apply_change(self, state: _FileState, version: FileVersion) -> None:
        operation = version.operation
        if version.action == "write":
            content = operation.content if operation.is_complete else None
            if content is not None and operation.recorded_hunks and not operation.is_created:
                overwritten_content = apply_hunks(content, reverse_hunks(operation.recorded_hunks))
                if overwritten_content is not None:
                    state.observe_content(version._replace(action="overwritten"), overwritten_content)
            state.add_version(version, content, INCOMPLETE_WARNING if content is None else "")
        elif version.action == "receive":
            state.add_version(version, *self._moved_content)
        elif version.is_deleted:
            if version.action == "move":
                self._moved_content = state.replay_change(operation)
            state.add_version(version, None)
        else:
            state.add_version(version, *state.replay_change(operation))

    def _load_version(self, row: _OperationRow) -> tuple[FileVersion, MessagePart | None, bool]:
        """Return a version without content, the result, and whether it is the call's last operation."""
        session_rowid, message_index = split_message_key(row.message_key)
        if self._transcript is None or self._transcript.session.rowid != session_rowid:
            self._transcript = self._repository.open_transcript(
                self._repository.get_sessions([session_rowid])[0]
            )
        transcript, result = self._transcript, None
        call = transcript[message_index].parts[row.part_index]
        if row.result_message_index is not None and row.result_part_index is not None:
            result = transcript[row.result_message_index].parts[row.result_part_index]
        operations = decode_file_call(call, result)
        call_location = _find_outer_call(transcript, message_index, call) or (message_index, row.part_index)
        call_id, location = transcript.get_part(call_location).call_id, (transcript.session, *call_location)
        version = FileVersion(
            0, row.timestamp, row.action, call.tool, call_id, *location, operations[row.operation_index]
        )
        return version, result, row.operation_index == len(operations) - 1


def _find_outer_call(transcript: Transcript, message_index: int, call: MessagePart) -> tuple[int, int] | None:
    """In Code Mode a script makes the call, under an id that contains the id of the model's own call."""
    if transcript[message_index].role != "tool":
        return None
    index = next(
        (index for index in range(message_index, -1, -1) if transcript[index].role == "assistant"), 0
    )
    for part_index, part in enumerate(transcript[index].parts):
        if part.call_id and f":{part.call_id}:" in call.call_id:
            return index, part_index
    return None


def _is_informative_read(state: _FileState, row: _OperationRow) -> bool:
    """A repeated complete read adds nothing, and a partial read can only contradict a known content."""
    if row.content_checksum is None:
        return state.content is not None
    return row.content_checksum != state.read_checksum


def _find_shell_rows(
    repository: SessionRepository, path: str, tool_rows: list[_OperationRow]
) -> Iterator[_OperationRow]:
    """Yield the shell commands that write `path`.

    The calls of one reply can run in any order, so a command is repeated after the reply's file tool calls.
    """
    last_rows = {row.message_key: row for row in sorted(tool_rows, key=lambda row: row[:5])}
    sql = "SELECT timestamp, message_key, path FROM shell_writes WHERE name = ?"
    for timestamp, message_key, typed_path in repository.snapshot.fetch_rows(sql, path.rpartition("/")[2]):
        if typed_path == path or path.endswith(f"/{typed_path}"):
            yield _OperationRow(timestamp, message_key, -1, 0, "shell", path)
            if last_row := last_rows.get(message_key):
                yield _OperationRow(
                    last_row.timestamp, message_key, last_row.part_index + 1, -1, "shell", path
                )


def _find_operation_rows(repository: SessionRepository, path: str) -> Iterator[_OperationRow]:
    """Yield the operations on `path` and on every path that was moved to it, directly or not."""
    sql = f"""SELECT {", ".join(_OperationRow._fields)} FROM file_operations
        WHERE path = ? AND {IS_ORIGINAL_SQL}"""
    source_sql = """SELECT path FROM file_operations
        WHERE (message_key, part_index, operation_index, action) = (?, ?, ?, 'move')"""
    paths = [path]
    for current_path in paths:
        rows = list(map(_OperationRow._make, repository.snapshot.fetch_rows(sql, current_path)))
        yield from _find_shell_rows(repository, current_path, rows)
        for row in rows:
            yield row
            if row.action == "receive":
                key = row.message_key, row.part_index, row.operation_index
                paths += [
                    source
                    for (source,) in repository.snapshot.fetch_rows(source_sql, *key)
                    if source not in paths
                ]


def build_file_versions(repository: SessionRepository, path: str) -> list[FileVersion]:
    """Return the versions of the file at the resolved `path`, oldest first."""
    builder = _VersionBuilder(repository)
    for row in sorted(_find_operation_rows(repository, path), key=lambda row: row[:5]):
        builder.apply_row(row)
    return builder.states[path].versions if path in builder.states else []


def select_version(versions: Sequence[FileVersion], selector: str | None) -> FileVersion:
    """Return the version with the number `selector`, the one current at that date, or for None the last."""
    if not versions:
        raise HistoryError("the file was only read in part, so no version of it is known")
    if selector is None:
        return versions[-1]
    if selector.isdecimal() and len(selector) < 10:
        if not 1 <= int(selector) <= len(versions):
            raise HistoryError(f"there is no version {selector}; the numbers are 1 to {len(versions)}")
        return versions[int(selector) - 1]
    end_timestamp = _parse_end_timestamp(selector)
    if not (earlier_versions := [version for version in versions if version.timestamp < end_timestamp]):
        first_time = format_datetime(versions[0].timestamp)
        raise HistoryError(f"there is no version at {selector}; the first is from {first_time}")
    return earlier_versions[-1]


def _parse_end_timestamp(text: str) -> int:
    """Return the end of a day, month or minute, or the start of an age such as `3h`."""
    if ".." not in text and (interval := parse_interval("on", text)):
        return interval[0] if interval[1] == ALL_TIME[1] else interval[1]
    try:
        parsed_time = datetime.fromisoformat(text)
        return int(parsed_time.timestamp() * 1000) + (1000 if parsed_time.second else 60_000)
    except (ValueError, OverflowError):
        raise HistoryError(
            f"expected a version number, a date (2026-01-06, 2026-01-06T14:00) or an age (3h), got {text!r}"
        ) from None
