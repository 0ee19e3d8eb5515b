"""Combining the records of all stores into sessions."""

import os
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from oc_tui.models import Session
from oc_tui.openclaw.models import MetadataRank, SessionMetadata, SourceRank, StoreRecord, TranscriptSource
from oc_tui.openclaw.parsing.transcript_builder import TranscriptSummary
from oc_tui.openclaw.session_metadata import get_job_id, get_metadata_precedence
from oc_tui.openclaw.stores.jsonl import parse_session_id
from oc_tui.text.sanitize import strip_control_characters
from oc_tui.user_data.store import SessionIdentity

_SOURCE_KINDS = {SourceRank.SAVED_COPY: "saved", SourceRank.RUN_LOG: "run_log"}
_BACKUP_RANKS = (SourceRank.BACKUP_FILE, SourceRank.IMPORTED_FILE)
_NO_METADATA = SessionMetadata(MetadataRank.KEY_ONLY, "")


class SessionSources(NamedTuple):
    """A session's metadata and the sources to read for it, best first."""

    agent: str
    id: str
    sources: list[TranscriptSource]
    metadata: SessionMetadata

    @property
    def recency(self) -> int:
        return max(self.metadata.modified_at, self.sources[0].timestamp)

    @property
    def primary_size_bytes(self) -> int:
        return self.sources[0].size_bytes

    @property
    def original_sources(self) -> list[TranscriptSource]:
        return [source for source in self.sources if source.rank != SourceRank.SAVED_COPY]

    def build_session(
        self, rowid: int, summary: TranscriptSummary, entry_count: int, size_bytes: int
    ) -> Session:
        metadata, best_source = self.metadata, self.sources[0]
        source_kind = _SOURCE_KINDS.get(best_source.rank, "transcript")
        end_reason = best_source.end_reason or (
            "deleted" if metadata.deleted or source_kind == "saved" else ""
        )
        key = metadata.key or (f"agent:{self.agent}:cron:{summary.job_id}" if summary.job_id else "")
        kind = "cron" if summary.job_id and not metadata.key else metadata.kind
        # A migration gives each earlier cron run a key that does not name its job.
        is_cron_run = kind == "cron" or key.startswith(f"agent:{self.agent}:recovered:")
        explicit_title = metadata.name or summary.task_name
        is_live = best_source.rank <= SourceRank.LIVE_FILE and not end_reason
        updated_at = summary.updated_at or summary.started_at
        header_parent_id = parse_session_id(summary.parent_path) if summary.parent_path else ""
        # In JSONL, a key also moves to a new transcript on a reset, which starts another chat.
        is_continuation = metadata.continues_previous or header_parent_id == metadata.previous_id
        run_status = metadata.run_status or ("error" if summary.has_last_reply_failed else "")
        return Session(
            rowid=rowid,
            agent=self.agent,
            id=self.id,
            key=key,
            kind=kind,
            subkind=metadata.subkind,
            title=explicit_title or summary.first_prompt or key or summary.first_reply or self.id,
            has_explicit_title=bool(explicit_title),
            pinned=metadata.pinned and is_live,
            archived=metadata.archived or bool(end_reason),
            end_reason=end_reason,
            is_current=metadata.is_current and is_live,
            started_at=summary.started_at,
            updated_at=updated_at,
            modified_at=max(metadata.modified_at, updated_at),
            message_count=summary.message_count,
            entry_count=entry_count,
            size_bytes=size_bytes,
            model=summary.model,
            channel=metadata.channel,
            group=metadata.group,
            project=metadata.project,
            workspace=metadata.workspace,
            owner=metadata.owner,
            creator=metadata.creator,
            job=get_job_id(key) or (summary.job_id if is_cron_run else ""),
            parent_key=metadata.parent_key,
            parent_id=metadata.parent_id or header_parent_id,
            source_path=strip_control_characters(best_source.path),
            is_saved=metadata.is_saved,
            run_status=run_status if kind == "cron" and run_status != "skipped" else "",
            source_kind=source_kind,
            previous_id=metadata.previous_id if is_continuation else "",
            cwd=summary.cwd or metadata.workspace,
            reported_children="\n".join((*summary.child_keys, *summary.child_ids)),
        )


def compute_sources_checksum(sources: list[TranscriptSource]) -> int:
    """Return a checksum that changes whenever the entries of `sources` may have. It is never 0."""
    signatures = [(os.fsencode(source.path), source.generation, source.signature) for source in sources]
    return zlib.crc32(repr(signatures).encode()) + 1


def group_sources_by_session(records: Iterable[StoreRecord]) -> dict[SessionIdentity, SessionSources]:
    """Return the sessions that have a source. `records` must include those of each `linked_id`."""
    sources: dict[SessionIdentity, list[TranscriptSource]] = {}
    metadata: dict[SessionIdentity, list[SessionMetadata]] = {}
    for agent, session_id, value in records:
        if isinstance(value, TranscriptSource):
            sources.setdefault((agent, session_id), []).append(value)
        elif isinstance(value, SessionMetadata):
            metadata.setdefault((agent, session_id), []).append(value)
    sessions = {}
    for identity, candidates in sources.items():
        if candidates[0].rank != SourceRank.CLAUDE_CLI_FILE:
            best_metadata = _select_metadata(metadata.get(identity, []))
            if any(source.rank == SourceRank.SAVED_COPY for source in candidates):
                best_metadata = best_metadata._replace(is_saved=True)
            selected = _select_sources(candidates, sources.get(("", best_metadata.linked_id), []))
            sessions[identity] = SessionSources(*identity, selected, best_metadata)
    return sessions


def insert_saved_copy(
    originals: list[TranscriptSource], copy: TranscriptSource, best_copied_rank: int
) -> list[TranscriptSource]:
    """Return the sources in the order in which the saver prefers their versions of an entry.

    A copy of a better source than a backup precedes the backups, which can have text that was removed since.
    """
    sources = [*originals, copy]
    if best_copied_rank < SourceRank.BACKUP_FILE:
        sources.sort(key=lambda source: source.rank in _BACKUP_RANKS)
    return sources


def _select_metadata(candidates: list[SessionMetadata]) -> SessionMetadata:
    if len(candidates) < 2:
        return candidates[0] if candidates else _NO_METADATA
    sorted_candidates = sorted(candidates, key=get_metadata_precedence)
    if sorted_candidates[-1].rank == MetadataRank.RUN_LOG:
        return sorted_candidates[0]._replace(run_status=sorted_candidates[-1].run_status)
    return sorted_candidates[0]


def _select_sources(
    candidates: list[TranscriptSource], linked_sources: list[TranscriptSource]
) -> list[TranscriptSource]:
    """Order the sources, and leave out those that can add no entry."""
    if len(candidates) == 1 and not linked_sources:
        return candidates
    # Of two archives or backups, the one with the later name has the later state.
    sorted_candidates = sorted(
        candidates + linked_sources,
        key=lambda source: (-source.rank, source.timestamp, source.path, source.generation),
        reverse=True,
    )
    originals = [source for source in sorted_candidates if source.rank < SourceRank.SAVED_COPY]
    copies = [source for source in sorted_candidates if source.rank == SourceRank.SAVED_COPY]
    if not originals or originals[0].rank == SourceRank.CLAUDE_CLI_FILE:
        return copies or sorted_candidates[-1:]
    checksum = compute_sources_checksum(originals)
    for copy in copies:
        if copy.original_checksum != checksum:
            originals.append(copy)
        elif copy.has_lost_entries:
            # Appending to an up-to-date copy does not change what it adds, so indexing can still resume.
            originals.append(copy._replace(signature=(), size_bytes=0, original_checksum=0))
    return originals
