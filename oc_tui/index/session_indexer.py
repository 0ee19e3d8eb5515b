"""Reads one session and yields the changes to apply to the index. It has no access to the index."""

from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from oc_tui.index import catalog
from oc_tui.index.batches import BatchPreparer, PreparedBatch
from oc_tui.index.fingerprint import compute_checksum
from oc_tui.models import PositionedMessage, ReadError, Session
from oc_tui.openclaw.json_values import JsonObject
from oc_tui.openclaw.models import SourceChangedError
from oc_tui.openclaw.parsing.transcript_builder import MessageSequenceBuilder, TranscriptSummary
from oc_tui.openclaw.sessions import SessionSources
from oc_tui.openclaw.stores.merge import merge_sources
from oc_tui.openclaw.stores.reader import ReadCheckpoint, TranscriptReader
from oc_tui.openclaw.stores.sqlite_connection import DatabasePool

CHUNK_CHARACTERS = 40_000
MESSAGE_OVERHEAD_CHARACTERS = 100
MIN_CHECKPOINT_BYTES = 200_000
"""A smaller transcript gets a checkpoint only once it has changed, because most never do."""


class IndexTask(NamedTuple):
    """A session to read. `is_new` is False if the index has an earlier state of it."""

    rowid: int
    session_sources: SessionSources
    is_new: bool
    checkpoint: bytes | None = None


class SessionState(NamedTuple):
    """A session as far as it was read. `session` is None if it has neither a header nor a message."""

    session: Session | None
    summary: bytes | None = None
    branches: bytes | None = None
    errors: tuple[ReadError, ...] = ()
    checkpoint: bytes | None = None
    sources_checksum: int = 0
    """0 if the session is incomplete and must be read again."""
    metadata_checksum: int = 0
    indexed_rows: tuple[int, int] | None = None
    """If the primary source is event rows, the next `seq` and a checksum of the rows before it."""


class SessionStarted(NamedTuple):
    """`task` is without its checkpoint."""

    task: IndexTask


class MessagesRemoved(NamedTuple):
    rowid: int
    first_index: int


class MessagesAdded(NamedTuple):
    """`state` is None near the end of the session, where `SessionFinished` follows at once."""

    rowid: int
    batch: PreparedBatch
    bytes_read: int
    state: SessionState | None


class SessionFinished(NamedTuple):
    """`has_source_changed` is True if a source was moved or rewritten after it was listed."""

    rowid: int
    state: SessionState
    has_source_changed: bool


IndexEvent = SessionStarted | MessagesRemoved | MessagesAdded | SessionFinished


class _OutOfOrderError(Exception):
    """An appended entry precedes entries that came from another source."""


def compute_content_checksum(session_sources: SessionSources) -> int:
    """Return a checksum of all that determines the session's messages."""
    return compute_checksum([session_sources.metadata.pending_inputs, *map(tuple, session_sources.sources)])


def compute_metadata_checksum(session_sources: SessionSources) -> int:
    return compute_checksum(tuple(session_sources.metadata))


def index_sessions(tasks: Iterable[IndexTask], databases: DatabasePool) -> Iterator[IndexEvent]:
    codec = catalog.ChunkCodec()
    for task in tasks:
        yield SessionStarted(task._replace(checkpoint=None))
        yield from _SessionIndexer(task, databases, codec).generate_events()


class _SessionIndexer:
    """The first source of a session is its primary source; only that one is resumed after an append."""

    def __init__(self, task: IndexTask, databases: DatabasePool, codec: catalog.ChunkCodec) -> None:
        self._task, self._databases, self._codec = task, databases, codec
        self._session_sources = task.session_sources
        self._primary_source, *self._secondary_sources = task.session_sources.sources
        self._reset_state()

    def generate_events(self) -> Iterator[IndexEvent]:
        rowid = self._task.rowid
        try:
            if not (
                self._task.checkpoint and (yield from self._resume_from_checkpoint(self._task.checkpoint))
            ):
                if not self._task.is_new:
                    self._reset_state()
                    yield MessagesRemoved(rowid, 0)
                yield from self._index_entries(merge_sources(self._readers, self._databases))
        except SourceChangedError:
            yield SessionFinished(rowid, self._build_partial_state(), has_source_changed=True)
            return
        # Pending inputs get chunks of their own, so that a later update can remove them.
        for message in self._builder.build_pending_messages(self._session_sources.metadata):
            yield self._prepare_batch([message])
        yield SessionFinished(rowid, self._build_final_state(), has_source_changed=False)

    def _reset_state(self) -> None:
        self._readers = [
            TranscriptReader(source, self._databases) for source in self._session_sources.sources
        ]
        self._builder = MessageSequenceBuilder(self._session_sources.agent, self._session_sources.id)
        self._preparer = BatchPreparer(self._task.rowid, self._codec)
        self._entry_count = 0
        self._restored_secondary_bytes = 0
        self._restored_secondary_errors: list[ReadError] = []

    def _resume_from_checkpoint(self, packed_checkpoint: bytes) -> Generator[IndexEvent, None, bool]:
        """Index what was appended since the checkpoint. Return False if the session must be read again."""
        checkpoint = catalog.unpack(packed_checkpoint)
        if checkpoint["secondary_checksum"] != self._compute_secondary_checksum():
            return False
        reader = TranscriptReader(
            self._primary_source, self._databases, ReadCheckpoint(**checkpoint["reader"])
        )
        is_unchanged = checkpoint["primary_checksum"] == compute_checksum(tuple(self._primary_source))
        if not (is_unchanged or reader.can_resume()):
            return False
        self._readers = [reader]
        self._builder.restore_state(checkpoint["builder"])
        self._preparer = BatchPreparer(self._task.rowid, self._codec, checkpoint["preparer"])
        self._entry_count = self._builder.entry_count
        self._restored_secondary_bytes = checkpoint["secondary_bytes"]
        self._restored_secondary_errors = list(map(ReadError._make, checkpoint["secondary_errors"]))
        yield MessagesRemoved(self._task.rowid, self._entry_count)
        try:
            yield from self._index_entries(self._read_appended_entries(reader))
        except _OutOfOrderError:
            return False
        return True

    def _read_appended_entries(self, reader: TranscriptReader) -> Iterator[tuple[JsonObject, bool]]:
        for entry in reader:
            if not self._builder.is_in_order(entry):
                raise _OutOfOrderError
            yield entry, True

    def _index_entries(self, entries: Iterable[tuple[JsonObject, bool]]) -> Iterator[MessagesAdded]:
        batch: list[PositionedMessage] = []
        character_count = 0
        for entry, is_primary in entries:
            if positioned_message := self._builder.add_entry(entry, is_primary):
                batch.append(positioned_message)
                character_count += MESSAGE_OVERHEAD_CHARACTERS
                for part in positioned_message.message.parts:
                    character_count += len(part.text)
                if character_count >= CHUNK_CHARACTERS:
                    yield self._prepare_batch(batch)._replace(state=self._build_partial_state())
                    batch, character_count = [], 0
        if batch:
            yield self._prepare_batch(batch)

    def _prepare_batch(self, batch: list[PositionedMessage]) -> MessagesAdded:
        self._entry_count += len(batch)
        prepared = self._preparer.prepare_batch(batch)
        return MessagesAdded(self._task.rowid, prepared, self._readers[0].bytes_read, None)

    def _build_session(self, summary: TranscriptSummary) -> Session | None:
        if not (summary.has_header or self._entry_count):
            return None
        size_bytes = self._readers[0].bytes_read + self._count_secondary_bytes()
        return self._session_sources.build_session(self._task.rowid, summary, self._entry_count, size_bytes)

    def _build_partial_state(self) -> SessionState:
        return SessionState(self._build_session(self._builder.get_summary()))

    def _build_final_state(self) -> SessionState:
        branches = self._builder.tree.resolve_branches()
        errors = (
            *self._readers[0].get_errors(),
            *self._list_secondary_errors(),
            *self._builder.list_read_errors(self._primary_source.path),
        )
        summary = self._builder.get_summary()
        state = SessionState(
            session=self._build_session(summary),
            summary=self._codec.pack(tuple(summary)),
            branches=self._codec.pack(branches) if any(branches) else None,
            errors=errors,
        )
        if any(error.is_transient for error in errors):
            return state
        if (checkpoint := self._readers[0].checkpoint) and checkpoint.generation is not None:
            state = state._replace(indexed_rows=(checkpoint.line_count, checkpoint.rows_checksum))
        return state._replace(
            checkpoint=self._build_checkpoint(),
            sources_checksum=compute_content_checksum(self._session_sources),
            metadata_checksum=compute_metadata_checksum(self._session_sources),
        )

    def _build_checkpoint(self) -> bytes | None:
        reader = self._readers[0]
        needs_checkpoint = not self._task.is_new or reader.bytes_read > MIN_CHECKPOINT_BYTES
        if not (needs_checkpoint and reader.checkpoint and self._builder.entry_count):
            return None
        return self._codec.pack(
            {
                "builder": self._builder.export_state(),
                "preparer": self._preparer.export_state(),
                "reader": reader.checkpoint._asdict(),
                "primary_checksum": compute_checksum(tuple(self._primary_source)),
                "secondary_checksum": self._compute_secondary_checksum(),
                "secondary_bytes": self._count_secondary_bytes(),
                "secondary_errors": list(map(tuple, self._list_secondary_errors())),
            }
        )

    def _compute_secondary_checksum(self) -> int:
        return compute_checksum(list(map(tuple, self._secondary_sources)))

    def _count_secondary_bytes(self) -> int:
        """Sources of the primary source's rank are parts of the transcript; the others are copies."""
        return self._restored_secondary_bytes + sum(
            reader.bytes_read
            for reader in self._readers[1:]
            if reader.source.rank == self._primary_source.rank
        )

    def _list_secondary_errors(self) -> list[ReadError]:
        errors = [error for reader in self._readers[1:] for error in reader.get_errors()]
        return self._restored_secondary_errors + errors
