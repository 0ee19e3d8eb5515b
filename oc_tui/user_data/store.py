"""The marks file: the user's pins, titles, stars and settings.

Marks cannot be rebuilt, so a file that is corrupt or has a later format is reported and left unchanged. It
identifies sessions and messages by OpenClaw's ids and by digests, and holds no history text.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from oc_tui.errors import HistoryError
from oc_tui.user_data.migrations import APPLICATION_ID, FORMAT, migrate_schema

BUSY_TIMEOUT_SECONDS = 10

SessionIdentity = tuple[str, str]
"""An agent and a session id."""

StarKey = tuple[str, int, str]
"""The agent, timestamp and id of a message, which its copies in forks share."""


class MessageStar(NamedTuple):
    """The session in which a message was starred, and a digest of its content. Empty in format 1."""

    session_id: str = ""
    digest: str = ""


class UserData(NamedTuple):
    """All marks at one moment.

    A pin of False overrides OpenClaw's. `starred_commands` maps a command's digest to the session in which
    it was starred, which is a pair of empty strings in format 1.
    """

    pins: dict[SessionIdentity, bool]
    titles: dict[SessionIdentity, str]
    starred_messages: dict[StarKey, MessageStar]
    starred_commands: dict[str, SessionIdentity]
    settings: dict[str, str]

    def list_marked_sessions(self) -> set[SessionIdentity]:
        starred_session_keys = [
            (agent, star.session_id) for (agent, _, _), star in self.starred_messages.items()
        ]
        pinned = [identity for identity, is_pinned in self.pins.items() if is_pinned]
        identities = (*pinned, *self.titles, *starred_session_keys, *self.starred_commands.values())
        return {(agent, session_id) for agent, session_id in identities if session_id}


EMPTY_USER_DATA = UserData({}, {}, {}, {}, {})


def compute_persistent_digest(text: str) -> str:
    """Return what identifies a starred command or message without revealing its text."""
    import hashlib  # Loads OpenSSL, which most commands do not need.

    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class MarkTransaction:
    """The changes that can be made within `UserDataStore.begin_write`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._execute = database.execute

    def set_pinned(self, identity: SessionIdentity, is_pinned: bool | None) -> None:
        """With None, OpenClaw's own pin applies again."""
        if is_pinned is None:
            self._execute("DELETE FROM pins WHERE agent = ? AND session_id = ?", identity)
        else:
            self._execute("REPLACE INTO pins VALUES (?, ?, ?)", (*identity, is_pinned))

    def set_title(self, identity: SessionIdentity, title: str | None) -> None:
        """With None or an empty title, the derived title applies again."""
        if title:
            self._execute("REPLACE INTO titles VALUES (?, ?, ?)", (*identity, title))
        else:
            self._execute("DELETE FROM titles WHERE agent = ? AND session_id = ?", identity)

    def add_message_star(self, key: StarKey, star: MessageStar) -> None:
        self._execute("REPLACE INTO messages VALUES (?, ?, ?, ?, ?)", (*key, *star))

    def remove_message_stars(self, keys: Iterable[StarKey]) -> None:
        for key in keys:
            self._execute("DELETE FROM messages WHERE agent = ? AND timestamp = ? AND message_id = ?", key)

    def add_command_star(self, digest: str, identity: SessionIdentity) -> None:
        self._execute("REPLACE INTO commands VALUES (?, ?, ?)", (digest, *identity))

    def remove_command_star(self, digest: str) -> None:
        self._execute("DELETE FROM commands WHERE digest = ?", (digest,))

    def complete_message_star(self, key: StarKey, star: MessageStar) -> None:
        """Add the fields that format 1 lacks, unless the star has been removed meanwhile."""
        condition = "agent = ? AND timestamp = ? AND message_id = ?"
        self._execute(f"UPDATE messages SET session_id = ?, digest = ? WHERE {condition}", (*star, *key))

    def complete_command_star(self, digest: str, identity: SessionIdentity) -> None:
        self._execute("UPDATE commands SET agent = ?, session_id = ? WHERE digest = ?", (*identity, digest))

    def remove_session_marks(self, identity: SessionIdentity) -> None:
        for table in ("pins", "titles", "messages", "commands"):
            self._execute(f"DELETE FROM {table} WHERE agent = ? AND session_id = ?", identity)

    def save_setting(self, name: str, value: str) -> None:
        self._execute("REPLACE INTO settings VALUES (?, ?)", (name, value))


class UserDataStore:
    """The marks file at `path`. Each transaction has its own connection, so any thread may use it."""

    def __init__(self, path: str) -> None:
        self.path = path

    def read_user_data(self) -> UserData:
        """Read a file of any known format without changing it."""
        if not os.path.exists(self.path):
            return EMPTY_USER_DATA
        with self._begin_transaction(is_write=False) as database:
            if not (file_format := self._read_format(database)):
                return EMPTY_USER_DATA
            execute, added_columns = database.execute, ", '', ''" if file_format == 1 else ""
            return UserData(
                pins={
                    (agent, session_id): bool(pin) for agent, session_id, pin in execute("SELECT * FROM pins")
                },
                titles={
                    (agent, session_id): title for agent, session_id, title in execute("SELECT * FROM titles")
                },
                starred_messages={
                    (agent, timestamp, message_id): MessageStar(*star)
                    for agent, timestamp, message_id, *star in execute(
                        f"SELECT *{added_columns} FROM messages"
                    )
                },
                starred_commands={
                    digest: (agent, session_id)
                    for digest, agent, session_id in execute(f"SELECT *{added_columns} FROM commands")
                },
                settings=dict(execute("SELECT * FROM settings")),
            )

    @contextmanager
    def begin_write(self) -> Iterator[MarkTransaction]:
        """Start a transaction, which also creates the file or migrates it to the current format."""
        with self._begin_transaction(is_write=True) as database:
            migrate_schema(database, self._read_format(database))
            yield MarkTransaction(database)

    def _read_format(self, database: sqlite3.Connection) -> int:
        """Return the file's format, or 0 for a new file. Raise an error for any other file."""
        application_id, file_format, table_count = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application_id == APPLICATION_ID and file_format > FORMAT:
            raise HistoryError(f"{self.path} has format {file_format}, later than {FORMAT}; upgrade oc-tui")
        if application_id == APPLICATION_ID and file_format > 0:
            return int(file_format)
        # SQLite treats a file of one byte as an empty database.
        if application_id or file_format or table_count or os.path.getsize(self.path) == 1:
            raise sqlite3.DatabaseError("not a marks file")
        return 0

    @contextmanager
    def _begin_transaction(self, *, is_write: bool) -> Iterator[sqlite3.Connection]:
        # Unlike WAL, the default rollback journal leaves no side files and works on a network file system.
        # Every commit changes the file itself, which is how other processes detect it.
        try:
            if is_write:
                self._create_file()
            connection = sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
            with closing(connection) as database:
                database.execute("PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE" if is_write else "BEGIN")
                yield database
                database.execute("COMMIT")
        except (OSError, UnicodeError, sqlite3.Error) as error:
            raise HistoryError(self._format_error(error, is_write)) from None

    def _create_file(self) -> None:
        from oc_tui.user_data.private_files import create_private_directory

        # Closing any descriptor of an existing file would release the lock of another thread.
        if not os.path.exists(self.path):
            create_private_directory(os.path.dirname(self.path))
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))

    def _format_error(self, error: Exception, is_write: bool) -> str:
        # The statements are constant, so the generic SQLITE_ERROR means a missing table or column.
        if type(error) is sqlite3.DatabaseError or getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR":
            return f"the marks file {self.path} is corrupt ({error}); restore it or move it away"
        cause = error.strerror if isinstance(error, OSError) else error
        action = "save" if is_write else "read"
        return f"cannot {action} marks in {self.path} ({cause}); check its permissions and the free space"
