"""Saving and deleting copies of the sessions of a snapshot. The indexer keeps existing copies up to date."""

import os
from collections.abc import Collection
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

from oc_tui.index import store_records
from oc_tui.index.cache_directory import measure_directory_size
from oc_tui.repository.sessions import SessionRepository
from oc_tui.user_data.locations import get_saved_directory, get_saved_file_name
from oc_tui.user_data.store import SessionIdentity

if TYPE_CHECKING:
    from oc_tui.openclaw.session_saver import SessionSaver
    from oc_tui.openclaw.sessions import SessionSources


class SavedSummary(NamedTuple):
    """The saved copies of one state directory.

    `only_copy_count` counts those whose original is gone. `unsaved_mark_count` counts the marked sessions
    that have no copy. `orphaned_mark_count` counts the marked sessions, and the stars without a session, that
    are not in this history; `orphaned_session_ids` are those with an id. `other_directories` hold the copies
    of other state directories.
    """

    directory: str
    session_count: int
    only_copy_count: int
    size_bytes: int
    unsaved_mark_count: int
    orphaned_mark_count: int
    other_directories: list[str]
    orphaned_session_ids: list[str]


class SavedSessions:
    def __init__(self, state_path: str, repository: SessionRepository) -> None:
        self._state_path, self._repository = state_path, repository
        self.directory = get_saved_directory(state_path)

    def get_path(self, identity: SessionIdentity) -> str:
        return os.path.join(self.directory, get_saved_file_name(*identity))

    def list_unsaved_sessions(self, identities: Collection[SessionIdentity]) -> list[SessionIdentity]:
        """Return those of `identities` that are in the snapshot and have no copy now."""
        return [
            identity
            for identity in identities
            if not os.path.lexists(self.get_path(identity)) and self._repository.get_session(*identity)
        ]

    def save_copies(
        self, identities: Collection[SessionIdentity], *, is_permanent: bool
    ) -> dict[SessionIdentity, str]:
        """Save each session, and return an error message for each that could not be saved."""
        if not identities:
            return {}
        from oc_tui.openclaw.session_saver import save_sessions

        sessions = self._load_sources(identities)
        return save_sessions(self._state_path, sessions, create=True, is_permanent=is_permanent).errors

    def delete_redundant_copies(self, identities: Collection[SessionIdentity]) -> None:
        """Delete each copy that exists only because of marks, if its original is complete."""
        if identities := [identity for identity in identities if os.path.lexists(self.get_path(identity))]:
            from oc_tui.openclaw.session_saver import SaveError

            with self._open_saver() as saver:
                for session in self._load_sources(identities):
                    with suppress(SaveError):  # Keeping a copy is safe, and `doctor` reports a corrupt one.
                        saver.delete_redundant_copy(session)

    def delete_copy(self, identity: SessionIdentity) -> None:
        with self._open_saver() as saver:
            saver.delete_copy(*identity)

    def may_be_only_copy(self, identity: SessionIdentity) -> bool:
        """Return whether the copy may have entries that no original had at the last refresh."""
        return any(session.original_sources != session.sources for session in self._load_sources([identity]))

    def build_summary(self, marked_sessions: set[SessionIdentity]) -> SavedSummary:
        repository, user_data = self._repository, self._repository.stored_user_data
        sql = "SELECT count(*), total(source_kind = 'saved') FROM sessions WHERE is_saved"
        ((session_count, only_copy_count),) = repository.snapshot.fetch_rows(sql)
        orphaned_ids = sorted(
            identity[1] for identity in marked_sessions if not repository.get_session(*identity)
        )
        star_session_ids = [star.session_id for star in user_data.starred_messages.values()]
        star_session_ids += [session_id for _, session_id in user_data.starred_commands.values()]
        directories = []
        with suppress(OSError), os.scandir(os.path.dirname(self.directory)) as entries:
            directories = [entry.path for entry in entries if entry.is_dir() and os.listdir(entry.path)]
        return SavedSummary(
            directory=self.directory,
            session_count=session_count,
            only_copy_count=int(only_copy_count),
            size_bytes=measure_directory_size(self.directory),
            unsaved_mark_count=len(self.list_unsaved_sessions(marked_sessions)),
            orphaned_mark_count=len(orphaned_ids) + star_session_ids.count(""),
            other_directories=sorted(set(directories) - {self.directory}),
            orphaned_session_ids=orphaned_ids,
        )

    # The readers are imported on demand: most commands never use them.

    def _open_saver(self) -> "closing[SessionSaver]":
        from oc_tui.openclaw.session_saver import SessionSaver

        return closing(SessionSaver(self._state_path))

    def _load_sources(self, identities: Collection[SessionIdentity]) -> "list[SessionSources]":
        from oc_tui.openclaw.sessions import group_sources_by_session

        session_ids = {session_id for _, session_id in identities}
        sessions = group_sources_by_session(
            store_records.load_records(self._repository.snapshot.fetch_rows, session_ids)
        )
        return [sessions[identity] for identity in identities if identity in sessions]
