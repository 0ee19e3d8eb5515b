"""Adds messages to the cache and removes them, in the catalog and the text index together."""

from oc_tui.errors import CorruptIndexError
from oc_tui.index import catalog, text_schema
from oc_tui.index.batches import PreparedBatch
from oc_tui.index.derived.update import update_derived_tables
from oc_tui.index.fingerprint import get_time_ms
from oc_tui.index.record_extractors import EXTRACTORS
from oc_tui.index.text_writer import TextIndexWriter
from oc_tui.models import Message


class Writer:
    """The only writer of a generation. The next one detects a crash between the two halves of a commit."""

    def __init__(self, generation_directory: str) -> None:
        self._generation_directory = generation_directory
        self.database = catalog.connect(generation_directory)
        try:
            self.meta = catalog.read_meta(self.database)
            self._verify_text_index()
            self.database.executescript(
                "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -32000;"
                "PRAGMA temp_store = MEMORY; BEGIN"
            )
        except BaseException:
            self.database.close()
            raise
        self._text_writer = TextIndexWriter(generation_directory, self.database, self.meta)
        self._session_set_ids: dict[frozenset[int], int] = {}
        self._removed_content_hashes: set[int] = set()

    def close(self) -> None:
        """Discard uncommitted changes."""
        try:
            self._text_writer.close()
        finally:
            self.database.close()

    def begin_update(self) -> None:
        """Record that the files are about to change, so that a crash is not taken for corruption."""
        self.meta |= {"index_checksum": 0, "fingerprint": 0}
        self._commit_meta()

    def allocate_id(self) -> int:
        """Return an unused session rowid or session set id."""
        self.meta["last_id"] += 1
        return self.meta["last_id"]

    def record_deleted_text(self) -> None:
        self.meta["has_deleted_text"] = 1

    def add_messages(self, session_rowid: int, batch: PreparedBatch) -> None:
        """Store consecutive messages of a session as one chunk, and index them."""
        chunk_key, _ = catalog.get_chunk_key_range(session_rowid, batch.first_index)
        self.database.execute("INSERT INTO message_chunks VALUES (?, ?)", (chunk_key, batch.chunk))
        uids_json = str(batch.uids)
        self.database.execute(
            "INSERT OR IGNORE INTO occurrences SELECT value, ?, ? + key FROM json_each(?)",
            (session_rowid, batch.first_index, uids_json),
        )
        shared_set_ids = {
            uid: self._get_session_set_id(frozenset(rowids))
            for uid, rowids in self._find_shared_messages(session_rowid, uids_json).items()
        }
        self._text_writer.add_documents(batch.documents, shared_set_ids)
        for statement, rows in batch.statements:
            self.database.executemany(statement, rows)
        if self._removed_content_hashes:
            self._removed_content_hashes -= set(map(_hash_content, catalog.unpack_messages(batch.chunk)))

    def remove_messages(self, session_rowid: int, first_index: int = 0) -> None:
        """Remove all messages of a session, or with a nonzero `first_index` its pending inputs."""
        key_range = catalog.get_chunk_key_range(session_rowid, first_index)
        sql = "SELECT chunk_key, messages FROM message_chunks WHERE chunk_key BETWEEN ? AND ?"
        for chunk_key, chunk in self.database.execute(sql, key_range):
            messages = catalog.unpack_messages(chunk)
            self._delete_records(session_rowid, catalog.get_first_index(chunk_key), messages)
            if first_index:
                self._text_writer.delete_messages([message.uid for message in messages])
            if not self.meta["has_deleted_text"]:
                self._removed_content_hashes.update(map(_hash_content, messages))
        sql = "DELETE FROM message_chunks WHERE chunk_key BETWEEN ? AND ?"
        if self.database.execute(sql, key_range).rowcount and not first_index:
            self._remove_from_session_sets(session_rowid)

    def needs_commit(self) -> bool:
        """Return whether uncommitted changes may hold too much memory."""
        return self._text_writer.needs_commit()

    def commit(self) -> None:
        if self._removed_content_hashes:  # These messages were removed and not added again.
            self.record_deleted_text()
            self._removed_content_hashes.clear()
        with self._text_writer.commit_concurrently():
            update_derived_tables(self.database)
        self.meta["revision"] += 1
        self._commit_meta()

    def finish_update(self, fingerprint: int) -> None:
        """After the last commit, record the `fingerprint` of the indexed files, or 0 if some were skipped."""
        self._text_writer.finish()
        self.meta |= {
            "revision": self.meta["revision"] + 1,
            "fingerprint": fingerprint,
            "index_checksum": text_schema.compute_index_checksum(self._generation_directory),
            "indexed_at": get_time_ms(),
        }
        self._commit_meta()

    def truncate_log(self) -> None:
        """Empty the catalog's write-ahead log, unless a reader still needs it."""
        self.database.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")

    def _verify_text_index(self) -> None:
        directory = self._generation_directory
        if self.meta["opstamp"] != (opstamp := text_schema.read_opstamp(directory)):
            raise CorruptIndexError(
                f"opstamp mismatch in {directory}: catalog={self.meta['opstamp']}, index={opstamp}"
            )
        if self.meta["index_checksum"] not in (0, text_schema.compute_index_checksum(directory)):
            raise CorruptIndexError(f"the text index in {directory} was modified after the last update")

    def _commit_meta(self) -> None:
        self.database.executemany("REPLACE INTO meta VALUES (?, ?)", self.meta.items())
        self.database.execute("COMMIT")
        self.database.execute("BEGIN")

    def _delete_records(self, session_rowid: int, first_index: int, messages: list[Message]) -> None:
        rows = [
            {"uid": message.uid, "session_rowid": session_rowid, "message_index": index}
            for index, message in enumerate(messages, first_index)
        ]
        sql = "DELETE FROM occurrences WHERE uid = :uid AND session_rowid = :session_rowid"
        self.database.executemany(sql, rows)
        for extractor in EXTRACTORS.values():
            for statement in extractor.DELETE_STATEMENTS:
                self.database.executemany(statement, rows)

    def _remove_from_session_sets(self, session_rowid: int) -> None:
        """Delete the documents of each set that becomes empty. Those that other sessions share remain."""
        execute = self.database.execute
        sql = "SELECT session_set_id FROM session_sets WHERE session_rowid = ?"
        set_ids = [set_id for (set_id,) in execute(sql, (session_rowid,))]
        execute("DELETE FROM session_sets WHERE session_rowid = ?", (session_rowid,))
        for set_id in (session_rowid, *set_ids):
            if not execute("SELECT 1 FROM session_sets WHERE session_set_id = ?", (set_id,)).fetchone():
                self._text_writer.delete_session_set(set_id)
        self._session_set_ids.clear()

    def _find_shared_messages(self, session_rowid: int, uids_json: str) -> dict[int, set[int]]:
        """Map each uid in `uids_json` that another session contains to the rowids of all its sessions."""
        sql = """
            SELECT uid, session_rowid FROM json_each(?) CROSS JOIN occurrences ON uid = value
            WHERE session_rowid != ?"""
        rowids_by_uid: dict[int, set[int]] = {}
        for uid, other_rowid in self.database.execute(sql, (uids_json, session_rowid)):
            rowids_by_uid.setdefault(uid, {session_rowid}).add(other_rowid)
        return rowids_by_uid

    def _get_session_set_id(self, session_rowids: frozenset[int]) -> int:
        if session_rowids not in self._session_set_ids:
            set_id = self._session_set_ids[session_rowids] = self.allocate_id()
            self.database.executemany(
                "INSERT INTO session_sets VALUES (?, ?)", [(set_id, rowid) for rowid in session_rowids]
            )
        return self._session_set_ids[session_rowids]


def _hash_content(message: Message) -> int:
    return hash((repr(message.parts), message.raw_text, message.sender))
