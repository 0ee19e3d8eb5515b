"""The sessions of a snapshot with the user's marks applied. Every kind of query starts from here."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from tantivy import Query

from oc_tui.errors import CorruptIndexError
from oc_tui.index import command_records
from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.message_content import MessageFacets
from oc_tui.index.snapshot import Snapshot
from oc_tui.index.text_schema import (
    FACETS_FIELD,
    SESSION_SET_FIELD,
    build_term_set_query,
)
from oc_tui.models import Message, Session
from oc_tui.repository.stars import StarLookup
from oc_tui.repository.transcripts import Transcript
from oc_tui.text.sanitize import collapse_whitespace
from oc_tui.user_data.inheritance import SessionLineage
from oc_tui.user_data.store import UserData

MessageLocation = tuple[Session, int]
"""A session and a message index in it."""

MIN_NEGATED_SET_COUNT = 1000
"""From this many session sets, and more than half of all, a query excludes the others instead."""


class SessionRepository:
    def __init__(self, snapshot: Snapshot, stored_user_data: UserData) -> None:
        self.snapshot, self.stored_user_data = snapshot, stored_user_data
        self.stars = StarLookup(snapshot, stored_user_data)
        self._sessions_by_rowid: dict[int, Session] = {}
        self._sessions_by_title: dict[str, list[tuple[int, int, int]]] = {}

    @cached_property
    def lineage(self) -> SessionLineage:
        rows = self.snapshot.fetch_rows("SELECT agent, id, previous_id FROM sessions WHERE previous_id != ''")
        return SessionLineage(
            {(agent, session_id): (agent, previous_id) for agent, session_id, previous_id in rows}
        )

    @cached_property
    def user_data(self) -> UserData:
        """The marks as they are shown, including inherited pins and titles."""
        stored_user_data = self.stored_user_data
        return (
            self.lineage.move_inherited_pins(stored_user_data)
            if stored_user_data.pins or stored_user_data.titles
            else stored_user_data
        )

    def select_sessions(self, condition: str, *values: object) -> list[Session]:
        sessions = self.snapshot.select_sessions(condition, *values)
        if self.user_data.pins or self.user_data.titles:
            sessions = list(map(self._apply_marks, sessions))
        if self._reporting_parents:
            sessions = list(map(self._apply_reporting_parent, sessions))
        self._sessions_by_rowid.update({session.rowid: session for session in sessions})
        return sessions

    def get_session(self, agent: str, session_id: str) -> Session | None:
        return next(iter(self.select_sessions("id = ? AND agent = ?", session_id, agent)), None)

    @cached_property
    def sessions(self) -> list[Session]:
        return self.select_sessions("1")

    @cached_property
    def session_count(self) -> int:
        """The number of sessions, not counting cron runs without a transcript."""
        sql = "SELECT (SELECT count(*) FROM sessions) - count(*) FROM sessions WHERE source_kind = 'run_log'"
        return int(self.snapshot.fetch_rows(sql)[0][0])

    @cached_property
    def pinned_rowids(self) -> set[int]:
        """The user's own pins override those of OpenClaw."""
        marked_sessions = filter(None, (self.get_session(*identity) for identity in self.user_data.pins))
        return {
            session.rowid for session in (*self.select_sessions("pinned"), *marked_sessions) if session.pinned
        }

    def get_sessions(self, rowids: Iterable[int]) -> list[Session]:
        rowids, loaded_sessions = list(rowids), self._sessions_by_rowid
        if missing_rowids := [rowid for rowid in rowids if rowid not in loaded_sessions]:
            self.select_sessions("rowid IN (SELECT value FROM json_each(?))", missing_rowids)
        return [loaded_sessions[rowid] for rowid in rowids if rowid in loaded_sessions]

    def open_transcript(self, session: Session) -> Transcript:
        return Transcript(self.snapshot, session)

    @cached_property
    def facets_by_term(self) -> dict[str, MessageFacets]:
        return {term: MessageFacets.decode(term) for term in self.snapshot.list_terms(FACETS_FIELD)}

    @property
    def message_count(self) -> int:
        terms = [term for term, facets in self.facets_by_term.items() if facets.is_message]
        return self.snapshot.count_matches(build_term_set_query(FACETS_FIELD, terms))

    @cached_property
    def explicit_titles(self) -> set[str]:
        """The titles that were not derived from a first prompt."""
        rows = self.snapshot.fetch_rows("SELECT DISTINCT title FROM sessions WHERE has_explicit_title")
        return {title for (title,) in rows} | {session.title for session in self._renamed_sessions}

    @property
    def custom_titles_by_rowid(self) -> dict[int, str]:
        return {session.rowid: session.title for session in self._renamed_sessions}

    def find_sessions_by_title(self, title: str) -> list[tuple[int, int, int]]:
        """Return `updated_at`, `started_at` and rowid of the nonempty sessions with `title`, newest first."""
        if title not in self._sessions_by_title:
            sql = """
                SELECT updated_at, started_at, rowid FROM sessions
                WHERE has_explicit_title AND title = ? AND entry_count"""
            renamed_rowids = self.custom_titles_by_rowid
            rows = [row for row in self.snapshot.fetch_rows(sql, title) if row[-1] not in renamed_rowids]
            rows += [
                (session.updated_at, session.started_at, session.rowid)
                for session in self._renamed_sessions
                if session.title == title and session.entry_count
            ]
            self._sessions_by_title[title] = sorted(rows, reverse=True)
        return self._sessions_by_title[title]

    def build_session_query(self, rowids: set[int]) -> Query:
        """Match the messages of the sessions, including those that they share with others."""
        return self.build_session_set_query(self.get_session_set_ids(rowids))

    def get_session_set_ids(self, rowids: set[int]) -> set[int]:
        session_sets = self.snapshot.session_sets
        return rowids | {set_id for set_id, members in session_sets.items() if not rowids.isdisjoint(members)}

    def build_session_set_query(self, set_ids: set[int]) -> Query:
        last_id = self.snapshot.meta["last_id"]
        if len(set_ids) > max(last_id // 2, MIN_NEGATED_SET_COUNT):
            excluded_ids = set(range(last_id + 1)) - set_ids
            return build_conjunction([], [build_term_set_query(SESSION_SET_FIELD, excluded_ids)])
        return build_term_set_query(SESSION_SET_FIELD, set_ids)

    def get_session_set_members(self, set_id: int) -> list[int]:
        return self.snapshot.session_sets.get(set_id) or [set_id]

    def find_matching_rowids(self, query: Query) -> set[int]:
        set_ids = self.snapshot.count_by_session_set(query)
        return {rowid for set_id in set_ids for rowid in self.get_session_set_members(set_id)}

    def locate_messages(self, uids: list[int], session_rowids: set[int] | None) -> list[MessageLocation]:
        """Return each uid's location within `session_rowids`: the active session, or else the oldest."""
        return self.locate_messages_in([(uid, session_rowids) for uid in uids])

    def locate_messages_in(self, requests: Sequence[tuple[int, set[int] | None]]) -> list[MessageLocation]:
        """Like `locate_messages`, with separate session rowids for each uid."""
        occurrences = self.snapshot.find_occurrences([uid for uid, _ in requests])
        self.get_sessions({rowid for pairs in occurrences.values() for rowid, _ in pairs})
        locations = []
        for uid, session_rowids in requests:
            candidates = [
                (self._sessions_by_rowid[rowid], message_index)
                for rowid, message_index in occurrences.get(uid, ())
                if session_rowids is None or rowid in session_rowids
            ]
            if not candidates:
                raise CorruptIndexError(f"message {uid} is in the text index but not in the catalog")
            if len(candidates) > 1:
                candidates.sort(key=lambda location: get_preference_key(location[0]))
            locations.append(candidates[0])
        return locations

    def load_message(self, uid: int) -> Message:
        return self.snapshot.load_message(*self.snapshot.find_occurrences([uid])[uid][0])

    def list_command_uids(self, digest: str) -> list[int]:
        """Return the uids of the messages that contain the command with `digest`, oldest first."""
        sql = "SELECT DISTINCT uid FROM commands WHERE digest = ? ORDER BY time"
        return [uid for (uid,) in self.snapshot.fetch_rows(sql, command_records.get_command_key(digest))]

    @cached_property
    def _renamed_sessions(self) -> list[Session]:
        return [session for identity in self.user_data.titles if (session := self.get_session(*identity))]

    @cached_property
    def _reporting_parents(self) -> dict[str, tuple[str, str]]:
        """For a subagent's key or id, the key and id of the oldest session with its report; forks copy it."""
        sql = "SELECT reported_children, key, id, started_at FROM sessions WHERE reported_children != ''"
        rows = sorted(self.snapshot.fetch_rows(sql), key=lambda row: (row[-1], row[-2]), reverse=True)
        return {
            child: (key, session_id)
            for children, key, session_id, _ in rows
            for child in children.split("\n")
        }

    def _apply_reporting_parent(self, session: Session) -> Session:
        parent = self._reporting_parents.get(session.id) or self._reporting_parents.get(session.key)
        if not parent or session.parent_id or session.parent_key or parent[1] == session.id:
            return session
        return session._replace(parent_key=parent[0], parent_id=parent[1])

    def _apply_marks(self, session: Session) -> Session:
        identity = session.agent, session.id
        if identity in self.user_data.pins:
            session = session._replace(pinned=self.user_data.pins[identity])
        if identity in self.user_data.titles:
            title = collapse_whitespace(self.user_data.titles[identity])
            session = session._replace(title=title, has_explicit_title=True)
        return session


def get_preference_key(session: Session) -> tuple[object, ...]:
    """Sort first the session that a key, or a message in several sessions, most likely refers to."""
    state = not session.is_active, not session.is_current, bool(session.end_reason)
    return *state, session.started_at, session.updated_at, session.id
