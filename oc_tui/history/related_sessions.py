"""Finds the sessions before and after one, and its parent and children."""

from typing import NamedTuple

from oc_tui.models import Session
from oc_tui.repository.sessions import SessionRepository, get_preference_key


class RelatedSessions(NamedTuple):
    """The adjacent transcripts of the same key or job, and the sessions linked by a fork or a subagent."""

    previous: Session | None
    next: Session | None
    parent: Session | None
    children: list[Session]


def find_related_sessions(repository: SessionRepository, session: Session) -> RelatedSessions:
    if not session.rowid:
        return RelatedSessions(None, None, None, [])
    if session.job:
        series = repository.select_sessions("job = ? AND agent = ?", session.job, session.agent)
    elif session.key:
        series = repository.select_sessions("key = ? AND agent = ?", session.key, session.agent)
    else:
        series = [session]
    series.sort(
        key=lambda other: (other.is_current and not other.job, other.updated_at, other.started_at, other.id)
    )
    index = [other.rowid for other in series].index(session.rowid)
    return RelatedSessions(
        previous=series[index - 1] if index else None,
        next=series[index + 1] if index + 1 < len(series) else None,
        parent=_find_parent(repository, session),
        children=_find_children(repository, session),
    )


def _find_parent(repository: SessionRepository, session: Session) -> Session | None:
    candidates = repository.select_sessions("id = ? AND agent = ?", session.parent_id, session.agent)
    if not candidates and session.parent_key:
        with_key = repository.select_sessions("key = ?", session.parent_key)
        concurrent_sessions = [
            other for other in with_key if other.started_at <= session.started_at <= other.updated_at
        ]
        candidates = concurrent_sessions or with_key
    return min(
        (other for other in candidates if other.rowid != session.rowid), key=get_preference_key, default=None
    )


def _find_children(repository: SessionRepository, session: Session) -> list[Session]:
    children = repository.select_sessions(
        "rowid != ?1 AND (parent_id = ?2 OR (parent_id = '' AND ?3 != '' AND parent_key = ?3"
        " AND (?4 OR started_at BETWEEN ?5 AND ?6) AND started_at >= ?5))",
        *(session.rowid, session.id, session.key, session.is_current, session.started_at, session.updated_at),
    )
    for name in filter(None, session.reported_children.split("\n")):
        candidates = repository.select_sessions("id = ?1 OR key = ?1", name)
        children += [child for child in candidates if child.parent_id == session.id]
    return sorted(set(children), key=lambda child: (child.started_at, child.id))
