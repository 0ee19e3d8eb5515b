"""What `doctor` and `index` report about a snapshot."""

import os
from collections import Counter
from typing import NamedTuple

from oc_tui.index.cache_directory import CacheDirectory, measure_directory_size
from oc_tui.openclaw.discovery import discover_stores
from oc_tui.openclaw.state_directory import StateDirectory
from oc_tui.repository.sessions import SessionRepository
from oc_tui.user_data.locations import get_marks_path


class IndexSummary(NamedTuple):
    state_directory: str
    searched_paths: list[str]
    cache_directory: str
    cache_bytes: int
    indexed_at: int
    session_count: int
    message_count: int
    user_data_path: str


def summarize_index(state_directory: StateDirectory, repository: SessionRepository) -> IndexSummary:
    cache_path = CacheDirectory(state_directory.path).path
    return IndexSummary(
        state_directory=state_directory.path,
        searched_paths=list(state_directory.searched_paths),
        cache_directory=cache_path,
        cache_bytes=measure_directory_size(cache_path),
        indexed_at=repository.snapshot.meta["indexed_at"],
        session_count=repository.session_count,
        message_count=repository.message_count,
        user_data_path=get_marks_path(state_directory.path),
    )


def list_stores(state_directory: StateDirectory, repository: SessionRepository) -> list[tuple[str, str, int]]:
    """Return the path and kind of each of OpenClaw's transcript stores, and how many sessions it provides."""
    session_counts = Counter(session.source_path for session in repository.sessions)
    for source_path, count in list(session_counts.items()):
        session_counts[os.path.dirname(source_path)] += count
    return [
        (store.path, store.kind, session_counts[store.path])
        for store in discover_stores(state_directory.path)
        if store.kind in ("jsonl", "sqlite")
    ]
