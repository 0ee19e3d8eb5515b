"""Creating, updating and deleting the saved copy of a session.

A copy holds every entry that the original has ever had, each in its latest version. It is appended to while
the original only grows, and otherwise replaced by the merge of the original and itself.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from oc_tui.errors import HistoryError
from oc_tui.openclaw.json_values import JsonObject
from oc_tui.openclaw.models import SourceChangedError, SourceRank, TranscriptSource
from oc_tui.openclaw.sessions import SessionSources, compute_sources_checksum, insert_saved_copy
from oc_tui.openclaw.stores.merge import merge_entries
from oc_tui.openclaw.stores.reader import ReadCheckpoint, TranscriptReader
from oc_tui.openclaw.stores.saved import encode_metadata
from oc_tui.openclaw.stores.sqlite_connection import DatabasePool
from oc_tui.user_data.locations import get_saved_directory, get_saved_file_name
from oc_tui.user_data.private_files import lock_directory, remove_file
from oc_tui.user_data.saved_file import (
    CommitRecord,
    SavedFileError,
    append_entries,
    encode_line,
    read_last_commit,
    replace_entries,
)
from oc_tui.user_data.store import SessionIdentity

_CHECKPOINT_FIELD_BY_KEY = {
    "generation": "generation",
    "bytes": "size_bytes",
    "lines": "line_count",
    "checksum": "checksum",
}
"""The `ReadCheckpoint` fields that a copy stores. The keys are part of its file format."""


class SaveError(HistoryError):
    """A saved copy could not be written or deleted, and is as it was before."""

    def __init__(self, message: str, affects_all_sessions: bool = False) -> None:
        super().__init__(message)
        self.affects_all_sessions = affects_all_sessions


class SaveResult(NamedTuple):
    """The ids of the sessions whose copy changed, and a message for each session that could not be saved."""

    changed_ids: set[str]
    errors: dict[SessionIdentity, str]


def save_sessions(
    state_path: str,
    sessions: Sequence[SessionSources],
    *,
    create: bool,
    is_permanent: bool,
    verify_event_rows: bool = False,
) -> SaveResult:
    """With `verify_event_rows`, also detect rows that were edited by hand, which changes no signature."""
    result = SaveResult(set(), {})
    with closing(SessionSaver(state_path)) as saver:
        for index, session in enumerate(sessions):
            try:
                if saver.save_session(
                    session, create=create, is_permanent=is_permanent, verify_event_rows=verify_event_rows
                ):
                    result.changed_ids.add(session.id)
            except SaveError as error:
                failed_sessions = sessions[index:] if error.affects_all_sessions else [session]
                result.errors.update({(failed.agent, failed.id): str(error) for failed in failed_sessions})
                if error.affects_all_sessions:
                    break
    return result


class SessionSaver:
    """The saved copies of one state directory. Any number of processes can use them at once."""

    def __init__(self, state_path: str) -> None:
        self._directory = get_saved_directory(state_path)
        self._databases = DatabasePool()

    def close(self) -> None:
        self._databases.close()

    def _get_path(self, agent: str, session_id: str) -> str:
        return os.path.join(self._directory, get_saved_file_name(agent, session_id))

    def save_session(
        self, session: SessionSources, *, create: bool, is_permanent: bool, verify_event_rows: bool
    ) -> bool:
        """Bring the copy up to date, and return whether it changed. Without `create`, it must exist."""
        with self._lock_copy(session.agent, session.id) as path:
            if os.path.lexists(path):
                return self._update_copy(path, session, is_permanent, verify_event_rows)
            if not (create and session.original_sources):
                return False
            record = CommitRecord(
                session.agent, session.id, encode_metadata(session.metadata), is_permanent, False, {}
            )
            self._replace_copy(path, session.original_sources, record, has_copy=False)
            return True

    def delete_redundant_copy(self, session: SessionSources) -> bool:
        """Delete a copy that is not permanent, if the original has all its entries right now."""
        with self._lock_copy(session.agent, session.id) as path:
            if not os.path.lexists(path) or (record := read_last_commit(path)[0]).is_permanent:
                return False
            copy_source = _build_copy_source(path, session.id)
            sources = insert_saved_copy(session.original_sources, copy_source, _get_best_rank(record))
            readers, copy_index = self._create_readers(sources), sources.index(copy_source)
            try:
                is_redundant = all(
                    index != copy_index for _, index in merge_entries(readers, self._databases)
                )
            except SourceChangedError:
                return False
            if not is_redundant or readers[copy_index].get_errors():
                return False
            remove_file(path)
            return True

    def delete_copy(self, agent: str, session_id: str) -> None:
        if os.path.lexists(self._directory):
            with self._lock_copy(agent, session_id) as path:
                remove_file(path)

    @contextmanager
    def _lock_copy(self, agent: str, session_id: str) -> Iterator[str]:
        path = self._get_path(agent, session_id)
        try:
            with lock_directory(self._directory):
                yield path
        except OSError as error:
            message = f"cannot update the saved copy {path} ({error.strerror or error})"
            raise SaveError(message, affects_all_sessions=isinstance(error, TimeoutError)) from None
        except (SavedFileError, RecursionError) as error:
            raise SaveError(f"cannot update the saved copy {path}: {error}") from None
        except SourceChangedError as error:
            raise SaveError(f"cannot save session {session_id}: {error} changed while it was read") from None

    def _update_copy(
        self, path: str, session: SessionSources, is_permanent: bool, verify_event_rows: bool
    ) -> bool:
        previous, committed_size = read_last_commit(path)
        sources = session.original_sources
        record = previous._replace(
            metadata=encode_metadata(session.metadata) if sources else previous.metadata,
            is_permanent=is_permanent or previous.is_permanent,
        )
        if verify_event_rows and sources and sources[0].table and self._has_unsaved_entry(path, sources[0]):
            self._replace_copy(path, sources, record, has_copy=True)
            return True
        if not sources or previous.sync_state.get("checksum") == compute_sources_checksum(sources):
            if record != previous:
                append_entries(path, committed_size, (), lambda: record)
            return record != previous
        if reader := self._resume_reading(sources, previous.sync_state):
            append_entries(
                path,
                committed_size,
                reader,
                lambda: _complete_record(record, sources, [reader], previous.sync_state.get("generation")),
            )
        else:
            self._replace_copy(path, sources, record, has_copy=True)
        return True

    def _has_unsaved_entry(self, path: str, source: TranscriptSource) -> bool:
        original, copy = self._create_readers([source, _build_copy_source(path, source.session_id)])
        saved_hashes = {hash(encode_line(entry)) for entry in copy}
        return any(hash(encode_line(entry)) not in saved_hashes for entry in original)

    def _resume_reading(
        self, sources: list[TranscriptSource], state: dict[str, Any]
    ) -> TranscriptReader | None:
        """Return a reader of the entries appended to the best source, if nothing else has changed."""
        if not state.get("checkpoint") or state.get("otherSources") != compute_sources_checksum(sources[1:]):
            return None
        reader = TranscriptReader(sources[0], self._databases, _decode_checkpoint(state["checkpoint"]))
        return reader if reader.can_resume() else None

    def _replace_copy(
        self, path: str, sources: list[TranscriptSource], record: CommitRecord, has_copy: bool
    ) -> None:
        copy_source = _build_copy_source(path, record.session_id)
        ordered_sources = (
            insert_saved_copy(sources, copy_source, _get_best_rank(record)) if has_copy else sources
        )
        readers = self._create_readers(ordered_sources)
        copy_index = ordered_sources.index(copy_source) if has_copy else -1
        contributing_indexes = set()

        def iterate_entries() -> Iterator[JsonObject]:
            for entry, reader_index in merge_entries(readers, self._databases):
                contributing_indexes.add(reader_index)
                yield entry

        def build_record() -> CommitRecord:
            if has_copy and (errors := readers[copy_index].get_errors()):
                raise SavedFileError(f"{errors[0].cause}; move the file away to start a new copy")
            if not contributing_indexes:
                raise SavedFileError(f"{sources[0].path} has no readable entry")
            merged_record = record._replace(has_lost_entries=copy_index in contributing_indexes)
            return _complete_record(merged_record, sources, readers, generation=os.urandom(8).hex())

        replace_entries(path, iterate_entries(), build_record)

    def _create_readers(self, sources: list[TranscriptSource]) -> list[TranscriptReader]:
        return [TranscriptReader(source, self._databases) for source in sources]


def _build_copy_source(path: str, session_id: str) -> TranscriptSource:
    return TranscriptSource(SourceRank.SAVED_COPY, session_id, path, signature=(), size_bytes=0, timestamp=0)


def _get_best_rank(record: CommitRecord) -> int:
    """Return the best `SourceRank` that a copy was ever updated from."""
    return int(record.sync_state.get("bestRank", SourceRank.SAVED_COPY))


def _encode_checkpoint(checkpoint: ReadCheckpoint) -> JsonObject:
    return {key: getattr(checkpoint, field) for key, field in _CHECKPOINT_FIELD_BY_KEY.items()}


def _decode_checkpoint(encoded: JsonObject) -> ReadCheckpoint:
    return ReadCheckpoint(**{field: encoded[key] for key, field in _CHECKPOINT_FIELD_BY_KEY.items()})


def _complete_record(
    record: CommitRecord, sources: list[TranscriptSource], readers: list[TranscriptReader], generation: object
) -> CommitRecord:
    """Record which state of `sources` was copied. `generation` changes when the copy is replaced."""
    for reader in readers:
        for error in reader.get_errors():
            if error.is_transient:
                raise SavedFileError(f"{error.path}: {error.cause}")
    state = {
        "generation": generation,
        "checksum": compute_sources_checksum(sources),
        "otherSources": compute_sources_checksum(sources[1:]),
        "bestRank": min(sources[0].rank, _get_best_rank(record)),
    }
    if readers[0].source == sources[0] and (checkpoint := readers[0].checkpoint):
        state["checkpoint"] = _encode_checkpoint(checkpoint)
    return record._replace(sync_state=state)
