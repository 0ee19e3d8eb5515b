"""Adds documents to the text index and deletes them, and keeps the vocabulary consistent with it."""

import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import orjson
from tantivy import Index, IndexWriter, Searcher

from oc_tui.index import text_schema, vocabulary
from oc_tui.index.library_errors import translate_library_errors
from oc_tui.index.vocabulary_writer import extend_vocabulary, rewrite_vocabulary

MIN_HEAP_BYTES, MAX_HEAP_BYTES = 100_000_000, 270_000_000
BYTES_PER_SESSION = 2000
"""The memory that an update needs for each session. tantivy's heap shrinks by it, to bound the total."""
MAX_THREAD_COUNT = 4
MAX_QUEUED_BYTES = 100_000_000
"""tantivy queues up to _QUEUE_LENGTH documents of any size, and only a commit waits for that queue."""
MAX_INCREMENTAL_BYTES = 600_000
"""The size of new documents up to which the vocabulary is extended rather than rewritten."""

_QUEUE_LENGTH = 10_000


class TextIndexWriter:
    """`database` and `meta` belong to the catalog, which the caller commits after the text index."""

    def __init__(self, generation_directory: str, database: sqlite3.Connection, meta: dict[str, int]) -> None:
        self._generation_directory, self._database, self._meta = generation_directory, database, meta
        self._writer: IndexWriter | None = None
        self._new_documents: list[bytes] = []
        self._new_document_bytes = 0
        self._recent_document_sizes: deque[int] = deque(maxlen=_QUEUE_LENGTH)

    def add_documents(self, documents: list[bytes], shared_set_ids: Mapping[int, int]) -> None:
        """Add `documents`, which are JSON objects.

        `shared_set_ids` maps the uid of each message that is already indexed to its new session set.
        """
        if shared_set_ids:
            self.delete_messages(shared_set_ids)
            documents = [_assign_session_set(document, shared_set_ids) for document in documents]
        if not self._is_bulk_update():
            self._new_documents += documents
        self._new_document_bytes += sum(map(len, documents))
        self._recent_document_sizes.extend(map(len, documents))
        with translate_library_errors():
            writer = self._get_writer()
            for document in documents:
                writer.add_json(document.decode())

    def needs_commit(self) -> bool:
        """Return whether the documents that can still be in tantivy's queue exceed MAX_QUEUED_BYTES."""
        return (
            self._new_document_bytes > MAX_QUEUED_BYTES
            and sum(self._recent_document_sizes) > MAX_QUEUED_BYTES
        )

    def delete_messages(self, uids: Iterable[int]) -> None:
        for uid in uids:
            self._delete_documents(text_schema.UID_FIELD, uid)

    def delete_session_set(self, session_set_id: int) -> None:
        self._delete_documents(text_schema.SESSION_SET_FIELD, session_set_id)

    @contextmanager
    def commit_concurrently(self) -> Iterator[None]:
        """Commit while the block runs or, if few documents were added, after it."""
        if self._writer is None:
            yield
            return
        if self._is_bulk_update():
            from concurrent.futures import ThreadPoolExecutor  # A small update must not pay for the import.

            self._meta["vocabulary"] = 0
            with ThreadPoolExecutor(1) as executor:
                future = executor.submit(self._commit_documents)
                yield
                future.result()
        else:
            yield
            self._extend_vocabulary()
            self._commit_documents()
        self._new_documents, self._new_document_bytes = [], 0
        self._recent_document_sizes.clear()
        self._meta["opstamp"] = text_schema.read_opstamp(self._generation_directory)

    def finish(self) -> None:
        """Complete the vocabulary and the segment merges, after the last commit of an update."""
        if not self._meta["vocabulary"]:
            rewrite_vocabulary(self._database, self._generation_directory, self._open_searcher())
            self._meta["vocabulary"] = 1
        if self._writer:
            with translate_library_errors():
                self._writer.wait_merging_threads()
            self._writer = None

    def close(self) -> None:
        """Discard uncommitted changes."""
        self._writer = None

    @cached_property
    def _index(self) -> Index:
        return text_schema.open_index(self._generation_directory)

    def _get_writer(self) -> IndexWriter:
        if self._writer is None:
            # Each thread writes its own segments, and each segment adds to the time of a query.
            thread_count = min(max((os.cpu_count() or 1) // 2, 1), MAX_THREAD_COUNT)
            heap_bytes = max(MIN_HEAP_BYTES, MAX_HEAP_BYTES - BYTES_PER_SESSION * self._meta["last_id"])
            self._writer = self._index.writer(heap_bytes, thread_count)
        return self._writer

    def _delete_documents(self, field: str, value: int) -> None:
        query = text_schema.build_term_query(field, value)
        with translate_library_errors():
            self._get_writer().delete_documents_by_query(query)

    def _open_searcher(self) -> Searcher:
        with translate_library_errors():
            self._index.reload()
            return self._index.searcher()

    def _is_bulk_update(self) -> bool:
        return self._new_document_bytes > MAX_INCREMENTAL_BYTES

    def _commit_documents(self) -> None:
        with translate_library_errors():
            self._get_writer().commit()

    def _extend_vocabulary(self) -> None:
        if self._meta["vocabulary"]:
            documents = list(map(orjson.loads, self._new_documents))
            texts = {
                name: " ".join(fields.get(name, "") for fields in documents) for name in vocabulary.FIELDS
            }
            extend_vocabulary(self._database, self._generation_directory, self._open_searcher(), texts)


def _assign_session_set(document: bytes, set_id_by_uid: Mapping[int, int]) -> bytes:
    fields = orjson.loads(document)
    if set_id := set_id_by_uid.get(fields[text_schema.UID_FIELD]):
        return orjson.dumps(fields | {text_schema.SESSION_SET_FIELD: set_id})
    return document
