"""The interface of both front ends to a history at one moment."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from oc_tui.errors import CorruptIndexError, HistoryError
from oc_tui.history import marks, session_listing
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import CancellationCheck, Message, ReadError, Session, UsageTotals, is_never_cancelled
from oc_tui.openclaw.discovery import discover_stores
from oc_tui.openclaw.state_directory import StateDirectory
from oc_tui.query.completion import complete_query
from oc_tui.query.parser import narrows_messages
from oc_tui.repository import addresses
from oc_tui.repository.sessions import SessionRepository
from oc_tui.repository.transcripts import Transcript
from oc_tui.search.filters import list_filter_values
from oc_tui.search.results import SearchResults
from oc_tui.user_data.locations import get_marks_path, get_query_history_path
from oc_tui.user_data.store import EMPTY_USER_DATA, MarkTransaction, SessionIdentity, UserDataStore

if TYPE_CHECKING:
    from oc_tui.history.diagnostics import IndexSummary
    from oc_tui.history.related_sessions import RelatedSessions
    from oc_tui.history.saved_sessions import SavedSessions, SavedSummary
    from oc_tui.reports.usage import UsageReport
    from oc_tui.search.commands import CommandResults

Arguments = ParamSpec("Arguments")


class History:
    """A snapshot of the index and the user's marks. It is immutable, so any thread may use it.

    A method that changes marks returns a new History. If the mark was stored but its session could not be
    saved, that History has a `save_error`.

    Each `query` is in the query language. With `is_typing`, an invalid or unfinished filter is ignored and
    reported in the result's warnings; without it, it raises HistoryError, except for a value that this
    history merely lacks.
    """

    def __init__(self, state_directory: StateDirectory, snapshot: Snapshot) -> None:
        self.state_directory, self._snapshot = state_directory, snapshot
        self.user_data_path = get_marks_path(state_directory.path)
        self.save_error = ""
        self.created_at = time.monotonic()
        """The user data includes every change that ended before this time."""
        self._user_data_store = UserDataStore(self.user_data_path)
        self._user_data_errors: list[ReadError] = []
        try:
            user_data = self._user_data_store.read_user_data()
        except HistoryError as error:
            user_data = EMPTY_USER_DATA
            self._user_data_errors.append(ReadError(self.user_data_path, str(error)))
        self.repository = SessionRepository(snapshot, user_data)
        self.settings = user_data.settings

    def reload_user_data(self) -> "History":
        return History(self.state_directory, self._snapshot)

    # Status

    @cached_property
    def has_data(self) -> bool:
        """Whether there is a session, a read error or a store that is not indexed yet."""
        if self._snapshot.fetch_rows("SELECT 1 FROM sessions LIMIT 1") or self._snapshot.list_read_errors():
            return True
        return not self._snapshot.meta["fingerprint"] and bool(discover_stores(self.state_directory.path))

    @cached_property
    def read_errors(self) -> list[ReadError]:
        return self._snapshot.list_read_errors() + self._user_data_errors

    @property
    def skipped_count(self) -> int:
        return sum(error.item_count for error in self.read_errors)

    @property
    def fatal_read_error(self) -> str:
        """The first read error if no session could be read; otherwise empty."""
        errors = [] if self.repository.session_count else self._snapshot.list_read_errors()
        return f"{errors[0].path}: {errors[0].cause}; `oc-tui doctor` lists all causes" if errors else ""

    def verify_index(self) -> None:
        """Read the whole catalog, and raise CorruptIndexError if it fails SQLite's integrity check."""
        if (rows := self._snapshot.fetch_rows("PRAGMA integrity_check(1)")) != [("ok",)]:
            raise CorruptIndexError(
                f"integrity check failed in {self._snapshot.generation_directory}: {rows}"
            )

    def list_stores(self) -> list[tuple[str, str, int]]:
        from oc_tui.history.diagnostics import list_stores

        return list_stores(self.state_directory, self.repository)

    def summarize_index(self) -> "IndexSummary":
        from oc_tui.history.diagnostics import summarize_index

        return summarize_index(self.state_directory, self.repository)

    # Sessions

    def list_sessions(
        self, query: str = "", *, sort: str = "recent", is_typing: bool = False
    ) -> list[Session]:
        """Words match titles, keys and ids. A message filter selects the sessions with such a message."""
        return self.repository.get_sessions(
            session_listing.list_session_rowids(self.repository, query, sort, is_typing)
        )

    def list_session_page(
        self, query: str, page: slice, *, sort: str = "recent", reverse: bool = False, is_typing: bool = False
    ) -> tuple[list[Session], int]:
        """Return one slice of `list_sessions` and the total count, without loading the other sessions."""
        rowids = session_listing.list_session_rowids(self.repository, query, sort, is_typing)
        return self.repository.get_sessions((rowids[::-1] if reverse else rowids)[page]), len(rowids)

    def find_matching_sessions(self, query: str, *, is_typing: bool = False) -> list[Session]:
        """Return the sessions with a hit for `query`, newest first."""
        if not narrows_messages(query):
            return self.list_sessions(query, sort="updated", is_typing=is_typing)
        rowids = self.search(query, is_typing=is_typing).get_session_rowids()
        return session_listing.sort_newest_first(self.repository.get_sessions(rowids))

    def get_session(self, agent: str, session_id: str) -> Session | None:
        return self.repository.get_session(agent, session_id)

    def resolve_address(self, name: str, message: str | None = None) -> tuple[Session, int | None]:
        """Find a session by key, id, id prefix or address, and the index of a message in it."""
        return addresses.resolve_address(self.repository, name, message)

    def format_address(self, session: Session, message: Message | None = None) -> str:
        return addresses.format_address(self.repository, self._get_current_session(session), message)

    def format_session_filter(self, session: Session) -> str:
        return f"session:{self.format_address(session)}"

    def open_transcript(self, session: Session) -> Transcript:
        return self.repository.open_transcript(self._get_current_session(session))

    def find_related_sessions(self, session: Session) -> "RelatedSessions":
        from oc_tui.history.related_sessions import find_related_sessions

        return find_related_sessions(self.repository, self._get_current_session(session))

    def build_resume_command(self, session: Session) -> str | None:
        from oc_tui.history.resume import build_resume_command

        return build_resume_command(self.state_directory, session)

    def get_resume_warning(self, session: Session) -> str:
        """Return what to tell the user along with the resume command; empty if nothing."""
        if not session.archived:
            return ""
        return "this session is archived: restore it in OpenClaw before sending a message"

    # Queries

    def search(
        self,
        query: str,
        *,
        by_time: bool = False,
        deduplicate: bool = False,
        exact: bool = False,
        is_typing: bool = False,
        may_be_partial: bool = False,
        is_cancelled: CancellationCheck = is_never_cancelled,
    ) -> SearchResults:
        """Once `is_cancelled` returns True, the search and its results raise SearchCancelledError."""
        return SearchResults(
            self.repository,
            query,
            by_time,
            deduplicate,
            is_typing,
            is_cancelled,
            exact=exact,
            may_be_partial=may_be_partial,
        )

    def search_commands(
        self, query: str = "", *, is_typing: bool = False, exact: bool = False
    ) -> "CommandResults":
        from oc_tui.search.commands import CommandResults

        return CommandResults(self.repository, query, is_typing, exact=exact)

    def build_usage_report(
        self, query: str = "", *, is_typing: bool = False, estimate: bool = True
    ) -> "UsageReport":
        from oc_tui.reports.usage import UsageReport

        return UsageReport(self.repository, query, is_typing, estimate=estimate)

    def get_usage_by_session(self, sessions: list[Session]) -> dict[int, UsageTotals]:
        """Return the usage attributed to each session, by rowid."""
        from oc_tui.reports.usage_queries import get_usage_by_session

        return get_usage_by_session(self.repository, sessions)

    def complete_query(self, text: str) -> list[str]:
        return complete_query(text, self.list_filter_values)

    def predict_next_queries(self, text: str) -> list[str]:
        """Return the queries that one more key is likely to make of `text`."""
        from oc_tui.search.prediction import predict_next_queries

        return predict_next_queries(self._snapshot, text)

    def list_filter_values(self, name: str) -> list[str]:
        return list_filter_values(self.repository, name)

    def list_recent_queries(self) -> list[str]:
        """Return the recorded queries, newest first."""
        from oc_tui.user_data.query_history import read_queries

        return read_queries(get_query_history_path(self.state_directory.path))

    def record_query(self, query: str) -> None:
        from oc_tui.user_data.query_history import record_query

        record_query(get_query_history_path(self.state_directory.path), query)

    # Marks

    def is_starred(self, session: Session, message_index: int) -> bool:
        if not self.repository.stored_user_data.starred_messages:
            return False
        session = self._get_current_session(session)
        return message_index < session.entry_count and bool(
            self.repository.stars.find_keys(session, message_index)
        )

    def set_pinned(self, session: Session, is_pinned: bool) -> "History":
        return self._change_marks(marks.set_pinned, session, is_pinned)

    def set_title(self, session: Session, title: str | None) -> "History":
        return self._change_marks(marks.set_title, session, (title or "").strip())

    def set_starred(self, session: Session, message_index: int, is_starred: bool) -> "History":
        session = self._get_current_session(session)
        if message_index >= session.entry_count:
            raise HistoryError(f"message {message_index + 1} of session {session.id} no longer exists")
        return self._change_marks(marks.set_message_starred, session, message_index, is_starred)

    def set_command_starred(self, text: str, is_starred: bool, session: Session | None = None) -> "History":
        """`session` is the one to save; by default, the most recent one with the command."""
        return self._change_marks(marks.set_command_starred, text, is_starred, session)

    def save_setting(self, name: str, value: str) -> "History":
        with self._user_data_store.begin_write() as transaction:
            transaction.save_setting(name, value)
        return self.reload_user_data()

    # Saved copies

    def save_sessions(self, sessions: list[Session]) -> dict[SessionIdentity, str]:
        """Save copies that are kept until they are forgotten. Return an error message for each failure."""
        identities = [(session.agent, session.id) for session in sessions]
        return self._saved_sessions.save_copies(identities, is_permanent=True)

    def save_marked_sessions(self) -> bool:
        """Save the marked sessions that have no copy yet, and return whether any file was written."""
        try:
            has_completed_stars = marks.complete_stars(self.repository, self._user_data_store)
        except HistoryError:  # The marks file is read-only or busy. The next refresh tries again.
            has_completed_stars = False
        history = self.reload_user_data() if has_completed_stars else self
        return history._save_unsaved_sessions() or has_completed_stars

    def forget_identity(self, identity: SessionIdentity) -> "History":
        """Delete a session's marks and its saved copy, even if that is the only one."""
        history = self.reload_user_data()
        if identity in history.marked_sessions or identity in history.repository.stored_user_data.pins:
            with self._user_data_store.begin_write() as transaction:
                marks.remove_session_marks(history.repository, transaction, identity)
        self._saved_sessions.delete_copy(identity)
        return self.reload_user_data()

    def get_saved_path(self, session: Session) -> str:
        return self._saved_sessions.get_path((session.agent, session.id))

    def is_only_copy(self, session: Session) -> bool:
        """Return whether the saved copy has entries that OpenClaw no longer has."""
        return self._saved_sessions.may_be_only_copy((session.agent, session.id))

    def summarize_saved_sessions(self) -> "SavedSummary":
        return self._saved_sessions.build_summary(self.marked_sessions)

    @cached_property
    def marked_sessions(self) -> set[SessionIdentity]:
        """The sessions with a mark of their own or an inherited one, whether or not they still exist."""
        return self.repository.lineage.inherit_marks(self.repository.stored_user_data).list_marked_sessions()

    @cached_property
    def _saved_sessions(self) -> "SavedSessions":
        from oc_tui.history.saved_sessions import SavedSessions

        return SavedSessions(self.state_directory.path, self.repository)

    def _change_marks(
        self,
        change: Callable[Concatenate[SessionRepository, MarkTransaction, Arguments], None],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> "History":
        before = self.reload_user_data()  # Another process may have changed marks.
        with self._user_data_store.begin_write() as transaction:
            change(before.repository, transaction, *arguments, **options)
        after = self.reload_user_data()
        if not after._user_data_errors:
            after._save_unsaved_sessions()
            after._saved_sessions.delete_redundant_copies(before.marked_sessions - after.marked_sessions)
        return after

    def _save_unsaved_sessions(self) -> bool:
        unsaved_sessions = self._saved_sessions.list_unsaved_sessions(self.marked_sessions)
        errors = self._saved_sessions.save_copies(unsaved_sessions, is_permanent=False)
        self.save_error = next(iter(errors.values()), "")
        return len(self._saved_sessions.list_unsaved_sessions(unsaved_sessions)) < len(unsaved_sessions)

    def _get_current_session(self, session: Session) -> Session:
        """Return `session`, which may be from an older snapshot, as this one has it; empty if it is gone."""
        for current in self.repository.get_sessions([session.rowid]):
            if (current.agent, current.id) == (session.agent, session.id):
                return current
        return self.get_session(session.agent, session.id) or session._replace(rowid=0, entry_count=0)
