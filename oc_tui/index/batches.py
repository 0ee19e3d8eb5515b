"""Prepares consecutive messages of a session for the writer. It has no access to the index."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from oc_tui.index.catalog import ChunkCodec
from oc_tui.index.documents import DocumentBuilder
from oc_tui.index.record_extractors import EXTRACTORS
from oc_tui.models import PositionedMessage


class PreparedBatch(NamedTuple):
    first_index: int
    uids: list[int]
    chunk: bytes
    documents: list[bytes]
    """JSON objects, which tantivy reads in half the time that it takes to build a `Document`."""
    statements: list[tuple[str, list[Any]]]


class BatchPreparer:
    """`state` is an earlier result of `export_state`."""

    def __init__(self, session_rowid: int, codec: ChunkCodec, state: dict[str, Any] | None = None) -> None:
        state = state or {}
        self._codec = codec
        self._documents = DocumentBuilder(session_rowid, state.get("documents"))
        self._extractors = {
            name: extractor_class(session_rowid, state.get(name))
            for name, extractor_class in EXTRACTORS.items()
        }

    def export_state(self) -> dict[str, Any]:
        state = {name: extractor.export_state() for name, extractor in self._extractors.items()}
        return state | {"documents": self._documents.export_state()}

    def prepare_batch(self, batch: Sequence[PositionedMessage]) -> PreparedBatch:
        messages = [positioned_message.message for positioned_message in batch]
        return PreparedBatch(
            first_index=batch[0].message_index,
            uids=[message.uid for message in messages],
            chunk=self._codec.pack_messages(messages),
            documents=list(map(orjson.dumps, self._documents.build_documents(batch))),
            statements=[
                (statement, rows)
                for extractor in self._extractors.values()
                for statement, rows in extractor.extract_records(batch)
                if rows
            ],
        )
