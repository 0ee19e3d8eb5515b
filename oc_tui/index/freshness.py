"""Decides from a catalog's `meta` table whether a cache needs an update or a purge."""

from oc_tui.errors import CorruptIndexError
from oc_tui.index import catalog, text_schema
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.fingerprint import get_time_ms

PURGE_INTERVAL_MS = 20 * 3600 * 1000
"""The age from which a generation with deleted text is rebuilt. It leaves a margin within one day."""


def is_intact(generation_directory: str, meta: dict[str, int]) -> bool:
    """Return whether the last update finished and the text index's files are unchanged since."""
    return bool(meta["fingerprint"]) and meta["index_checksum"] == text_schema.compute_index_checksum(
        generation_directory
    )


def read_intact_meta(cache: CacheDirectory) -> dict[str, int] | None:
    """Return the `meta` table of the current generation, or None unless that is intact."""
    try:
        directory = cache.get_generation_directory()
        connection, meta = catalog.begin_read(directory)
    except CorruptIndexError:
        return None
    connection.close()
    return meta if is_intact(directory, meta) else None


def is_purge_due(meta: dict[str, int]) -> bool:
    return bool(meta["has_deleted_text"]) and abs(get_time_ms() - meta["created_at"]) >= PURGE_INTERVAL_MS
