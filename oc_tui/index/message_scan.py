"""Reads many messages from the catalog in storage order, in batches that threads can read concurrently."""

from collections import defaultdict
from collections.abc import Iterator

from oc_tui.index import catalog
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import MESSAGE_INDEX_BITS

MAX_LOCATED_MESSAGE_COUNT = 40_000
"""Locating more messages than this takes longer than reading the chunks that have none of them."""

_BATCH_CHUNK_COUNT = 64

ChunkBatch = dict[int, list[int] | None]
"""By chunk key, the offsets of the messages to read, or None for all."""


def list_chunk_batches(snapshot: Snapshot, uids: list[int]) -> list[ChunkBatch]:
    """Return batches that have the messages with `uids` and, if those are many, all others."""
    chunks: list[tuple[int, list[int] | None]]
    if len(uids) > MAX_LOCATED_MESSAGE_COUNT:
        chunks = snapshot.fetch_rows("SELECT chunk_key, NULL FROM message_chunks")
    else:
        chunks = sorted(_locate_messages(snapshot, uids).items())
    starts = range(0, len(chunks), _BATCH_CHUNK_COUNT)
    return [dict(chunks[start : start + _BATCH_CHUNK_COUNT]) for start in starts]


def read_batch(snapshot: Snapshot, batch: ChunkBatch) -> Iterator[list[bytes]]:
    """Yield the encoded messages of each chunk."""
    sql = "SELECT chunk_key, messages FROM message_chunks WHERE chunk_key IN (SELECT value FROM json_each(?))"
    for chunk_key, compressed in snapshot.fetch_rows(sql, list(batch)):
        encoded_messages, offsets = catalog.unpack(compressed), batch[chunk_key]
        yield encoded_messages if offsets is None else [encoded_messages[offset] for offset in offsets]


def _locate_messages(snapshot: Snapshot, uids: list[int]) -> dict[int, list[int]]:
    """Return by chunk key the offsets of one copy of each message."""
    sql = f"""
        SELECT message_key, (SELECT max(chunk_key) FROM message_chunks WHERE chunk_key <= message_key)
        FROM (
            SELECT min(session_rowid << {MESSAGE_INDEX_BITS} | message_index) AS message_key
            FROM json_each(?) CROSS JOIN occurrences ON uid = value GROUP BY uid ORDER BY 1)"""
    offsets = defaultdict(list)
    for message_key, chunk_key in snapshot.fetch_rows(sql, uids):
        offsets[chunk_key].append(message_key - chunk_key)
    return offsets
