"""Groups sessions into the rows of the session list."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from oc_tui.history.collapsed_sessions import JobKey as JobKey
from oc_tui.history.collapsed_sessions import RunCounts
from oc_tui.models import Session


class EntryKind(Enum):
    HEADING = auto()
    SESSION = auto()
    DETAIL = auto()
    """The second row of a session."""
    JOB = auto()
    ALL_SESSIONS = auto()


class SessionEntry(NamedTuple):
    """One row. A JOB stands for `run_count` sessions, of which `session` is the first.

    `label` is the text of a HEADING, and of any other row the heading that its date falls under.
    `is_nested` marks an earlier transcript under the current one, or a run under its job.
    """

    kind: EntryKind
    session: Session | None = None
    label: str = ""
    hit_count: int = 0
    run_count: int = 0
    failure_count: int = 0
    is_nested: bool = False

    @property
    def identity(self) -> tuple[object, ...]:
        """A key that is stable across snapshots of the history."""
        if self.session is None:
            return (self.kind, self.label)
        return (self.kind, self.session.agent, self.session.job if self.run_count else self.session.id)


def get_job_key(session: Session) -> JobKey:
    return session.agent, session.job


def format_period_heading(timestamp_ms: int, today: date) -> str:
    try:
        day = datetime.fromtimestamp(timestamp_ms / 1000).date()
    except (OverflowError, OSError, ValueError):
        return "Undated"
    return _format_day_heading(day, today) if timestamp_ms else "Undated"


@lru_cache(1)  # The sessions are sorted by time.
def _format_day_heading(day: date, today: date) -> str:
    week_start = today - timedelta(today.weekday())
    period_starts = {
        "Today": today,
        "Yesterday": today - timedelta(1),
        "This week": week_start,
        "Last week": week_start - timedelta(7),
    }
    return next((name for name, start in period_starts.items() if day >= start), f"{day:%B %Y}")


def build_entries_by_date(
    sessions: Sequence[Session],
    today: date,
    expanded_jobs: Collection[JobKey],
    counts_by_job: Mapping[JobKey, RunCounts] | None = None,
) -> list[SessionEntry]:
    """`sessions` must be ordered pinned first, then newest first.

    Of a collapsed job in `counts_by_job`, only the newest run is needed.
    """
    entries: list[SessionEntry] = []
    previous_heading = ""
    for group in _group_sessions(sessions):
        heading = "Pinned" if group[0].pinned else format_period_heading(group[0].updated_at, today)
        if heading != previous_heading:
            entries.append(SessionEntry(EntryKind.HEADING, label=heading))
            previous_heading = heading
        if not group[0].job:
            group.sort(key=lambda session: not session.is_current)
        counts = counts_by_job.get(get_job_key(group[0])) if counts_by_job and not group[0].pinned else None
        for entry in _build_group_entries(group, expanded_jobs, {}, counts, heading):
            entries.append(entry)
            if entry.kind is EntryKind.SESSION and not entry.is_nested:
                entries.append(SessionEntry(EntryKind.DETAIL, entry.session))
    return entries


def build_ungrouped_entries(sessions: Sequence[Session]) -> list[SessionEntry]:
    """For an order by size or cost, which grouping would break."""
    kinds = (EntryKind.SESSION, EntryKind.DETAIL)
    return [SessionEntry(kind, session) for session in sessions for kind in kinds]


def build_entries_by_hits(
    session_counts: Sequence[tuple[Session, int]], expanded_jobs: Collection[JobKey]
) -> list[SessionEntry]:
    hit_counts = {session.rowid: count for session, count in session_counts}
    job_groups = _group_sessions(session for session, _ in session_counts if session.job)
    groups_by_first_run = {group[0].rowid: group for group in job_groups}
    entries = [SessionEntry(EntryKind.ALL_SESSIONS)] if session_counts else []
    for session, _ in session_counts:
        if not session.job or session.rowid in groups_by_first_run:
            group = groups_by_first_run.get(session.rowid, [session])
            entries += _build_group_entries(group, expanded_jobs, hit_counts)
    return entries


def _group_sessions(sessions: Iterable[Session]) -> list[list[Session]]:
    """Group the runs of each job and the transcripts of each chat, in order of first occurrence."""
    groups: dict[object, list[Session]] = {}
    for session in sessions:
        key: object = session.rowid
        if session.job and not session.pinned:
            key = get_job_key(session)
        elif session.key and not session.job:
            key = (session.agent, session.key, None)
        groups.setdefault(key, []).append(session)
    return list(groups.values())


def _build_group_entries(
    group: list[Session],
    expanded_jobs: Collection[JobKey],
    hit_counts: dict[int, int],
    counts: RunCounts | None = None,
    heading: str = "",
) -> list[SessionEntry]:
    entries = []
    if group[0].job and not counts:
        counts = RunCounts(len(group), sum(session.run_status == "error" for session in group))
    if counts and counts.run_count > 1:
        entries.append(
            SessionEntry(
                EntryKind.JOB,
                group[0],
                heading,
                hit_count=sum(hit_counts.get(session.rowid, 0) for session in group) if hit_counts else 0,
                run_count=counts.run_count,
                failure_count=counts.failure_count,
            )
        )
        if get_job_key(group[0]) not in expanded_jobs:
            return entries
    for session in group:
        hit_count = hit_counts.get(session.rowid, 0)
        label, is_nested = "" if entries else heading, bool(entries)
        entries.append(SessionEntry(EntryKind.SESSION, session, label, hit_count, is_nested=is_nested))
    return entries
