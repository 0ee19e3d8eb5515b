"""Listing a directory of JSONL transcripts."""

import os
import re
from typing import Any

from oc_tui.openclaw.discovery import is_trajectory
from oc_tui.openclaw.json_values import as_name, as_timestamp
from oc_tui.openclaw.models import (
    MetadataRank,
    SourceRank,
    Store,
    StoreListing,
    StoreRecord,
    TranscriptSource,
    find_changed_items,
)
from oc_tui.openclaw.session_metadata import parse_metadata
from oc_tui.openclaw.stores.reader import read_header

TRAJECTORY_PREFIX_LENGTH = 4096


def list_transcript_directory(store: Store, previous_state: Any) -> StoreListing:
    """List the transcripts and trajectories. `sessions.json` is listed separately."""
    items: dict[str, list[StoreRecord]] = {}
    state: dict[str, object] = dict(store.files)
    agent = as_name(store.agent)
    for name in find_changed_items(store.files, previous_state or {}):
        path, signature = f"{store.path}/{name}", store.files.get(name)
        items[name] = []
        if signature is None:
            continue
        if is_trajectory(name):
            items[name] = _read_trajectory(agent, path)
            if not items[name]:  # It has no signature, and its first line may not be written yet.
                state[name] = None
        elif not signature:
            if os.path.lexists(path):
                items[name] = [StoreRecord.from_error(path, "not a regular file, or a broken symlink")]
        else:
            source = _build_source(path, signature)
            items[name] = [StoreRecord(agent, source.session_id, source)]
    return StoreListing(items, state, [])


def parse_session_id(path: str) -> str:
    """Return the session id in a transcript's file name. The id in its header takes precedence."""
    stem = os.path.basename(path).split(".jsonl")[0].split(".checkpoint.")[0]
    stem = stem.rpartition(".")[2] if ".imported-" in path else stem
    return as_name(re.sub(r"^\d{4}-\d\d-\d\dT[\d-]+Z_|-topic-.*$", "", stem)) or "unnamed"


def _build_source(path: str, signature: tuple[int, ...]) -> TranscriptSource:
    stem, _, suffix = os.path.basename(path).partition(".jsonl")
    end_reason = "deleted" if ".deleted." in suffix else "reset" if ".reset." in suffix else ""
    if ".imported-" in suffix:
        rank = SourceRank.IMPORTED_FILE
    elif ".checkpoint." in stem or not (end_reason or suffix in ("", ".zst")):
        rank = SourceRank.BACKUP_FILE
    else:
        rank = SourceRank.ARCHIVE_FILE if end_reason else SourceRank.LIVE_FILE
    header = read_header(path)
    session_id = as_name(header.get("id")) or parse_session_id(path)
    started_at = as_timestamp(header.get("timestamp"))
    return TranscriptSource(rank, session_id, path, signature, signature[0], started_at, end_reason)


def _read_trajectory(agent: str, path: str) -> list[StoreRecord]:
    """A trajectory outlives a reset or deletion, and its first line has the session's id and key."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), encoding="utf-8", errors="replace") as file:
            line = file.readline(TRAJECTORY_PREFIX_LENGTH)
    except OSError:
        return []
    session_id, key = (re.search(rf'"{field}": ?"([^"\\]+)"', line) for field in ("sessionId", "sessionKey"))
    if not (session_id and key):
        return []
    return [
        StoreRecord(agent, as_name(session_id[1]), parse_metadata(MetadataRank.KEY_ONLY, as_name(key[1]), {}))
    ]
