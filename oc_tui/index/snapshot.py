"""A read-only view of the catalog and the text index as one commit left them."""

import marshal
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from mmap import mmap
from threading import Lock
from typing import Any, NamedTuple, Self, TypeVar

from tantivy import DocAddress, Index, Order, Query, Searcher

from oc_tui.errors import CorruptIndexError
from oc_tui.index import catalog, text_schema
from oc_tui.index.boolean_queries import MATCH_ALL
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.library_errors import translate_library_errors
from oc_tui.index.vocabulary import Block, Vocabulary, map_vocabulary_file
from oc_tui.models import Message, ReadError, Session

T = TypeVar("T")

MAX_CACHED_CHUNK_BYTES = 8 * 2**20
MAX_MEMOIZED_COUNT = 160
MAX_BUCKET_COUNT = 50_000
"""tantivy refuses an aggregation of more than 65,000 buckets."""


class ScoredMatches(NamedTuple):
    """The best matches of a query: their scores, and a column of values for each requested field."""

    scores: list[float]
    columns: list[list[Any]]
    match_count: int


class Snapshot:
    """Holds a read transaction on the catalog for as long as it lives. It is thread-safe."""

    def __init__(
        self,
        generation_directory: str,
        connection: sqlite3.Connection,
        searcher: Searcher,
        vocabulary_content: mmap | bytes = b"",
    ) -> None:
        self.generation_directory = generation_directory
        self.meta = catalog.read_meta(connection)
        self._connection, self._searcher = connection, searcher
        self._lock = Lock()
        self._chunks: dict[int, tuple[list[Any], int]] = {}
        self._chunk_bytes = 0
        self._memoized_values: dict[Hashable, Any] = {}
        self._vocabulary_content = vocabulary_content
        self._branches: dict[int, tuple[set[int], dict[int, Any]]] = {}

    def __del__(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()

    @classmethod
    def open(cls, cache: CacheDirectory) -> Self:
        """Raises CorruptIndexError also between a writer's commits of the text index and the catalog."""
        directory = cache.get_generation_directory()
        connection, meta = catalog.begin_read(directory)
        try:
            index = text_schema.open_index(directory)
            with translate_library_errors():
                searcher = index.searcher()
                ((expected_bytes,),) = connection.execute("SELECT ifnull(max(end_offset), 0) FROM vocabulary")
            vocabulary_content = map_vocabulary_file(directory)  # A new file follows a new opstamp.
            if meta["vocabulary"] and len(vocabulary_content) < expected_bytes:
                raise CorruptIndexError(
                    f"the vocabulary in {directory} is shorter than {expected_bytes} bytes"
                )
            if (opstamp := text_schema.read_opstamp(directory)) != meta["opstamp"]:
                raise CorruptIndexError(
                    f"opstamp mismatch in {directory}: catalog={meta['opstamp']}, index={opstamp}"
                )
        except BaseException:
            connection.close()
            raise
        return cls(directory, connection, searcher, vocabulary_content)

    @classmethod
    def empty(cls) -> Self:
        connection = sqlite3.connect(":memory:", check_same_thread=False)
        connection.executescript(catalog.SCHEMA)
        return cls("", connection, Index(text_schema.get_schema()).searcher())

    def is_latest(self, cache: CacheDirectory) -> bool:
        """If so, also restart the read transaction: an old one keeps the catalog's log from being reset."""
        if cache.get_generation_directory() != self.generation_directory:
            return False
        connection, meta = catalog.begin_read(self.generation_directory)
        if is_latest := meta["revision"] == self.meta["revision"]:
            with self._lock:
                connection, self._connection = self._connection, connection
        connection.close()
        return is_latest

    def memoize(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached under `key` for later keystrokes. It must not refer to the snapshot."""
        with self._lock:
            is_cached, value = key in self._memoized_values, self._memoized_values.get(key)
        if not is_cached:
            value = compute()
        with self._lock:
            self._memoized_values.pop(key, None)
            self._memoized_values[key] = value
            if len(self._memoized_values) > MAX_MEMOIZED_COUNT:
                del self._memoized_values[next(iter(self._memoized_values))]
        return value  # type: ignore[return-value]

    def get_memoized(self, key: Hashable) -> Any:
        return self._memoized_values.get(key)

    def fetch_rows(self, sql: str, *values: object) -> list[Any]:
        """Run SQL on the catalog. A list of integers is bound as JSON, for `json_each`."""
        parameters = [str(value) if isinstance(value, list) else value for value in values]
        with self._lock, translate_library_errors():
            return self._connection.execute(sql, parameters).fetchall()

    def select_sessions(self, condition: str = "1", *values: object) -> list[Session]:
        sql = f"SELECT {catalog.SESSION_COLUMNS} FROM sessions WHERE {condition}"
        return list(map(catalog.decode_session, self.fetch_rows(sql, *values)))

    def list_read_errors(self) -> list[ReadError]:
        sql = "SELECT path, cause, item_count FROM read_errors ORDER BY path, cause"
        return [ReadError(*row) for row in self.fetch_rows(sql)]

    def load_chunk(self, session_rowid: int, message_index: int) -> tuple[int, list[Any]]:
        """Return the index of the first message in the chunk that holds one, and its encoded messages."""
        first_key, _ = catalog.get_chunk_key_range(session_rowid)
        sql = "SELECT max(chunk_key) FROM message_chunks WHERE chunk_key BETWEEN ? AND ?"
        ((chunk_key,),) = self.fetch_rows(sql, first_key, first_key | message_index)
        if chunk_key is None:
            raise CorruptIndexError(
                f"no chunk for session_rowid={session_rowid}, message_index={message_index}"
            )
        chunk = self._chunks.get(chunk_key)
        if chunk is None:
            ((compressed,),) = self.fetch_rows(
                "SELECT messages FROM message_chunks WHERE chunk_key = ?", chunk_key
            )
            serialized = catalog.decompress(compressed)
            chunk = marshal.loads(serialized), len(serialized)
            with self._lock:
                while self._chunks and self._chunk_bytes + len(serialized) > MAX_CACHED_CHUNK_BYTES:
                    self._chunk_bytes -= self._chunks.pop(next(iter(self._chunks)))[1]
                if self._chunks.setdefault(chunk_key, chunk) is chunk:
                    self._chunk_bytes += len(serialized)
        return chunk_key - first_key, chunk[0]

    def load_message(self, session_rowid: int, message_index: int) -> Message:
        first_index, encoded_messages = self.load_chunk(session_rowid, message_index)
        return catalog.decode_message(encoded_messages[message_index - first_index])

    def scan_chunks(self, needle: bytes, session_rowid: int) -> Iterator[tuple[int, list[Any]]]:
        """Yield the first message index and the encoded messages of each chunk that contains `needle`."""
        first_key, last_key = catalog.get_chunk_key_range(session_rowid)
        sql = "SELECT chunk_key, messages FROM message_chunks WHERE chunk_key BETWEEN ? AND ? LIMIT 32"
        while rows := self.fetch_rows(sql, first_key, last_key):
            for chunk_key, compressed in rows:
                if needle in (serialized := catalog.decompress(compressed)):
                    yield catalog.get_first_index(chunk_key), marshal.loads(serialized)
            first_key = rows[-1][0] + 1

    def load_branches(self, session_rowid: int) -> tuple[set[int], dict[int, Any]]:
        """Return the stored result of `BranchTree.resolve_branches` for a session."""
        if session_rowid not in self._branches:
            rows = self.fetch_rows("SELECT branches FROM session_states WHERE rowid = ?", session_rowid)
            self._branches[session_rowid] = catalog.unpack(rows[0][0]) if rows and rows[0][0] else (set(), {})
        return self._branches[session_rowid]

    def find_occurrences(self, uids: list[int]) -> dict[int, list[tuple[int, int]]]:
        """Return the session rowid and message index of every copy of each message."""
        occurrences: dict[int, list[tuple[int, int]]] = {}
        sql = (
            "SELECT uid, session_rowid, message_index FROM json_each(?) CROSS JOIN occurrences ON uid = value"
        )
        for uid, session_rowid, message_index in self.fetch_rows(sql, uids):
            occurrences.setdefault(uid, []).append((session_rowid, message_index))
        return occurrences

    @cached_property
    def session_sets(self) -> dict[int, list[int]]:
        """The session rowids of each set whose id is not itself a session rowid."""
        members: dict[int, list[int]] = {}
        for set_id, session_rowid in self.fetch_rows(
            "SELECT session_set_id, session_rowid FROM session_sets"
        ):
            members.setdefault(set_id, []).append(session_rowid)
        return members

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        """None while it is incomplete."""
        if not self.meta["vocabulary"]:
            return None
        blocks = list(map(Block._make, self.fetch_rows("SELECT * FROM vocabulary")))
        return Vocabulary(self._vocabulary_content, blocks)

    def list_terms(self, field: str, prefix: str = "", limit: int | None = None) -> list[str]:
        return [term for term, _ in self.list_term_frequencies(field, prefix, limit)]

    def list_term_frequencies(self, field: str, prefix: str, limit: int | None) -> list[tuple[str, int]]:
        """Return the terms that start with `prefix` and their document counts, the most frequent first."""
        with translate_library_errors():
            return self._searcher.terms_with_prefix(field, prefix, limit=limit)

    def get_document_frequency(self, field: str, value: object) -> int:
        """Return the number of documents with a term, including deleted ones."""
        with translate_library_errors():
            return self._searcher.doc_freq(field, value)

    def count_matches(self, query: Query) -> int:
        return self._searcher.num_docs if query is MATCH_ALL else self._search_index(query, 1, count=True)[1]

    def list_matching_uids(self, query: Query) -> list[int]:
        """Return the uids of all matches, in no particular order."""
        return self.select_all(query, [text_schema.UID_FIELD]).columns[0]

    def select_all(self, query: Query, fields: Iterable[str]) -> ScoredMatches:
        matches = self.select_top_matches(query, 1000, fields)
        return (
            matches
            if matches.match_count <= 1000
            else self.select_top_matches(query, matches.match_count, fields)
        )

    def select_top_matches(
        self,
        query: Query,
        limit: int,
        fields: Iterable[str],
        weight_field: str | None = None,
        max_complete_count: int = 0,
    ) -> ScoredMatches:
        """With `weight_field`, each score is multiplied by log2(2 + the field's value).

        If there are at most `max_complete_count` matches, all are returned regardless of `limit`.
        """
        hits, match_count = self._search_index(
            query, max(limit, max_complete_count), count=True, weight_by_field=weight_field
        )
        if match_count > max_complete_count:
            del hits[limit:]
        return ScoredMatches([score for score, _ in hits], self._read_columns(hits, fields), match_count)

    def select_top(self, query: Query, order_field: str, limit: int, *fields: str) -> list[tuple[int, ...]]:
        """Return `fields` of the matches with the highest value of `order_field`."""
        hits, _ = self._search_index(query, limit, count=False, order_by_field=order_field, order=Order.Desc)
        return list(zip(*self._read_columns(hits, fields), strict=True))

    def aggregate(self, query: Query, request: dict[str, Any]) -> dict[str, Any]:
        with translate_library_errors():
            return self._searcher.aggregate(query, request)

    def count_largest_session_sets(self, query: Query, limit: int) -> tuple[dict[int, int], int]:
        """Return lower bounds of the match counts of the `limit` largest session sets, and the total."""
        result = self.aggregate(query, _build_session_set_request(limit, 2 * limit))["sets"]
        counts = _extract_counts(result["buckets"])
        return counts, sum(counts.values()) + result["sum_other_doc_count"]

    def count_by_session_set(self, query: Query) -> dict[int, int]:
        return _extract_counts(self.aggregate_by_session_set(query))

    def aggregate_by_session_set(self, query: Query, sums: dict[str, Any] | None = None) -> list[Any]:
        """Return a bucket for each session set that has a match."""
        field, last_id = text_schema.SESSION_SET_FIELD, self.meta["last_id"]
        request = _build_session_set_request(MAX_BUCKET_COUNT, MAX_BUCKET_COUNT, sums)
        if last_id < MAX_BUCKET_COUNT:
            return list(self.aggregate(query, request)["sets"]["buckets"])
        buckets = []
        for first_id in range(0, last_id + 1, MAX_BUCKET_COUNT):
            id_range = text_schema.build_range_query(field, first_id, first_id + MAX_BUCKET_COUNT)
            buckets += self.aggregate(query.and_must_match(id_range), request)["sets"]["buckets"]
        return buckets

    def _search_index(
        self, query: Query, limit: int, **options: Any
    ) -> tuple[list[tuple[Any, DocAddress]], int]:
        with translate_library_errors():
            result: Any = self._searcher.search(query, limit, **options)
        return result.hits, result.count

    def _read_columns(self, hits: list[tuple[Any, DocAddress]], fields: Iterable[str]) -> list[list[Any]]:
        addresses = [address for _, address in hits]
        with translate_library_errors():
            return [self._searcher.fast_field_values(field, addresses) for field in fields]


def _build_session_set_request(
    size: int, segment_size: int, sums: dict[str, Any] | None = None
) -> dict[str, Any]:
    terms = {"field": text_schema.SESSION_SET_FIELD, "size": size, "segment_size": segment_size}
    return {"sets": {"terms": terms, "aggs": sums or {}}}


def _extract_counts(buckets: list[Any]) -> dict[int, int]:
    return {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}
