"""Finds the user's stars among the messages and commands of a snapshot."""

from functools import cached_property

from oc_tui.index.boolean_queries import build_disjunction
from oc_tui.index.command_records import get_command_key
from oc_tui.index.snapshot import Snapshot
from oc_tui.index.text_schema import TIME_FIELD, build_range_query
from oc_tui.models import Message, Session
from oc_tui.repository.transcripts import Transcript
from oc_tui.user_data.store import StarKey, UserData, compute_persistent_digest


class StarLookup:
    def __init__(self, snapshot: Snapshot, user_data: UserData) -> None:
        self._snapshot, self._user_data = snapshot, user_data

    def find_keys(self, session: Session, message_index: int) -> list[StarKey]:
        """Return the stars on a message: those with its timestamp, and one of its ids or its digest."""
        message = self._snapshot.load_message(session.rowid, message_index)
        candidates = self._keys_by_time.get((session.agent, message.timestamp))
        if not candidates:
            return []
        message_ids = Transcript(self._snapshot, session).list_message_ids(message_index)
        stars, digest = self._user_data.starred_messages, compute_message_digest(message)
        return [key for key in candidates if key[-1] in message_ids or stars[key].digest == digest]

    @cached_property
    def locations_by_uid(self) -> dict[int, list[tuple[Session, int]]]:
        """For each starred message, the sessions, without marks, and indexes at which it is starred."""
        snapshot, timestamps = self._snapshot, {timestamp for _, timestamp in self._keys_by_time}
        if not timestamps:
            return {}
        query = build_disjunction([build_range_query(TIME_FIELD, time, time + 1) for time in timestamps])
        locations: dict[int, list[tuple[Session, int]]] = {}
        occurrences = snapshot.find_occurrences(snapshot.list_matching_uids(query))
        rowids = [rowid for pairs in occurrences.values() for rowid, _ in pairs]
        sessions = snapshot.select_sessions("rowid IN (SELECT value FROM json_each(?))", rowids)
        session_by_rowid = {session.rowid: session for session in sessions}
        for uid, pairs in occurrences.items():
            for rowid, message_index in pairs:
                session = session_by_rowid[rowid]
                if self.find_keys(session, message_index):
                    locations.setdefault(uid, []).append((session, message_index))
        return locations

    @cached_property
    def command_keys(self) -> list[int]:
        """The keys of the commands that are starred themselves."""
        return list(map(get_command_key, self._user_data.starred_commands))

    @cached_property
    def all_command_keys(self) -> set[int]:
        """`command_keys`, and the keys of the commands in a starred message."""
        sql = "SELECT digest FROM commands WHERE uid IN (SELECT value FROM json_each(?))"
        rows = self._snapshot.fetch_rows(sql, list(self.locations_by_uid))
        return {*self.command_keys, *(key for (key,) in rows)}

    @cached_property
    def _keys_by_time(self) -> dict[tuple[str, int], list[StarKey]]:
        keys: dict[tuple[str, int], list[StarKey]] = {}
        for key in self._user_data.starred_messages:
            keys.setdefault(key[:2], []).append(key)
        return keys


def compute_message_digest(message: Message) -> str:
    """Return a digest that all copies of a message share, even shortened copies of tool output."""
    contents = [part.call_id or part.text for part in message.parts]
    return compute_persistent_digest("\0".join([message.role, message.sender, *contents]))
