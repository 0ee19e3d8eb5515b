"""Read-only access to OpenClaw's databases that never modifies a database, write-ahead log or journal.

SQLite deletes or rewrites these files in some modes even on a read-only connection, so only three are used:

- `mode=ro`, if there is a log with its index or the database uses a rollback journal. A read-only descriptor
  cannot take the exclusive lock that deleting a side file requires.
- `immutable=1`, for a database in WAL mode that has no log. It opens no side file.
- A private copy, if there is a log without its index or a hot journal. Recovery runs on the copy.

The last two take no locks, so every query is followed by a check that the files have not changed.
"""

import os
import sqlite3
from collections.abc import Sequence
from typing import Any

from oc_tui.models import ReadError
from oc_tui.openclaw.file_signatures import get_database_signatures
from oc_tui.paths import get_cache_root

BUSY_TIMEOUT_SECONDS = 5
COPY_LOCK_TIMEOUT_SECONDS = 120
MAX_ATTEMPT_COUNT = 6
MAX_UNLOCKED_ATTEMPT_COUNT = 3
"""If the files change during this many attempts, a writer is active and the next attempt takes locks."""

_WAL_VERSION_OFFSET = 19
_WAL_VERSION = b"\x02"


class DatabaseChangedError(sqlite3.OperationalError):
    """The files of a database changed during every attempt to read it."""


class Database:
    """A lazy connection. Each query is one short transaction, so OpenClaw's checkpoints are not blocked."""

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)
        self._column_names: dict[str, set[str]] = {}
        self._connection: sqlite3.Connection | None = None
        self._file_state: object = None
        self._uses_locks = False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def fetch_rows(self, sql: str, values: Sequence[object] = (), max_bytes: int | None = None) -> list[Any]:
        """Run a query; text is returned as bytes. Stop once the last column adds up to `max_bytes`."""
        has_hot_journal = False
        for attempt in range(MAX_ATTEMPT_COUNT):
            try:
                self._connection = self._connection or self._open_connection(has_hot_journal, attempt)
                rows = _fetch_rows(self._connection, sql, values, max_bytes)
                if self._uses_locks or self._file_state == self._get_file_state():
                    return rows
            except sqlite3.DatabaseError as error:
                has_hot_journal = _get_error_name(error) == "SQLITE_READONLY_ROLLBACK"
                is_unchanged = self._file_state == self._get_file_state()
                if _is_busy(error) or (is_unchanged and not has_hot_journal):
                    raise
            self.close()
        raise DatabaseChangedError(f"the file changed during each of {MAX_ATTEMPT_COUNT} attempts to read it")

    def get_column_names(self, table: str) -> set[str]:
        """Return the columns of `table`; empty if there is no such table."""
        if table not in self._column_names:
            rows = self.fetch_rows("SELECT name FROM pragma_table_info(?)", [table])
            self._column_names[table] = {decode_column(name) for (name,) in rows}
        return self._column_names[table]

    def build_select(self, table: str, *columns: str) -> str:
        """Return a SELECT that yields NULL for each missing column, and no rows if `table` is missing."""
        existing_columns = self.get_column_names(table)
        expressions = ", ".join(name if name in existing_columns else f"NULL AS {name}" for name in columns)
        return f"SELECT {expressions} FROM {table if existing_columns else '(SELECT 1 WHERE 0)'}"

    def fetch_columns(self, table: str, *columns: str) -> list[Any]:
        return self.fetch_rows(self.build_select(table, *columns))

    def _get_file_state(self) -> tuple[dict[str, tuple[int, ...]], bool]:
        return get_database_signatures(self._path), os.path.exists(f"{self._path}-shm")

    def _open_connection(self, has_hot_journal: bool, attempt: int) -> sqlite3.Connection:
        self._file_state = signatures, has_wal_index = self._get_file_state()
        is_nonempty = {suffix: bool(signature and signature[0]) for suffix, signature in signatures.items()}
        self._uses_locks = False
        try:
            if not is_nonempty[""]:  # Any other mode deletes the log of an empty database.
                return _open_database(self._path, "immutable=1")
            if has_hot_journal:
                return _open_private_copy(self._path, "-journal")
            if not (signatures["-wal"] and has_wal_index) and attempt < MAX_UNLOCKED_ATTEMPT_COUNT:
                # Here `mode=ro` would create the missing side files, or fail on a read-only mount.
                if is_nonempty["-wal"]:
                    return _open_private_copy(self._path, "-wal")
                if not is_nonempty["-journal"] and _is_in_wal_mode(self._path):
                    return _open_database(self._path, "immutable=1")
        except OSError as error:
            raise sqlite3.OperationalError(f"{error.strerror}: {error.filename or self._path}") from None
        self._uses_locks = True
        return _open_database(self._path, "mode=ro")


class DatabasePool(dict[str, Database]):
    """Open databases by path."""

    def __missing__(self, path: str) -> Database:
        self[path] = Database(path)
        return self[path]

    def close(self) -> None:
        while self:
            self.popitem()[1].close()


def decode_column(value: object) -> str:
    """Return a column value as a string; empty for NULL."""
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)


def is_transient_error(error: sqlite3.Error) -> bool:
    return isinstance(error, DatabaseChangedError) or _is_busy(error)


def build_read_error(path: str, subject: str, error: sqlite3.Error) -> ReadError:
    return ReadError(path, f"cannot read {subject}: {error}", is_transient=is_transient_error(error))


def _get_error_name(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "")  # Only errors from the library have the attribute.


def _is_busy(error: sqlite3.Error) -> bool:
    return _get_error_name(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL"))


def _fetch_rows(
    connection: sqlite3.Connection, sql: str, values: Sequence[object], max_bytes: int | None
) -> list[Any]:
    cursor = connection.execute(sql, values)
    if max_bytes is None:
        return cursor.fetchall()
    rows, byte_count = [], 0
    for row in cursor:
        rows.append(row)
        byte_count += len(row[-1]) if isinstance(row[-1], bytes) else 1
        if byte_count >= max_bytes:
            break
    cursor.close()
    return rows


def _is_in_wal_mode(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        file.seek(_WAL_VERSION_OFFSET)
        return file.read(1) == _WAL_VERSION


def _open_database(path: str, options: str) -> sqlite3.Connection:
    quoted_path = "".join(f"%{byte:02x}" for byte in os.fsencode(path))
    connection = sqlite3.connect(f"file:{quoted_path}?{options}", uri=True, timeout=BUSY_TIMEOUT_SECONDS)
    connection.text_factory = bytes
    return connection


def _open_private_copy(path: str, side_file_suffix: str) -> sqlite3.Connection:
    """Recover a temporary copy of a database and one side file. The copy is unlinked before this returns."""
    import shutil

    from oc_tui.user_data.private_files import lock_directory

    directory = os.path.join(get_cache_root(), "recovery")
    copy_path = os.path.join(directory, f"{os.urandom(8).hex()}.sqlite")
    with lock_directory(directory, COPY_LOCK_TIMEOUT_SECONDS):
        try:
            _remove_files(directory)  # Left by a process that was killed.
            for suffix in (side_file_suffix, ""):
                shutil.copyfile(path + suffix, copy_path + suffix)
            connection = _open_database(copy_path, "mode=rw")
            try:
                # In exclusive mode SQLite keeps its descriptors, so the files can be unlinked.
                connection.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA schema_version"
                )
            except sqlite3.Error:
                connection.close()
                raise
            return connection
        finally:
            _remove_files(directory)


def _remove_files(directory: str) -> None:
    for name in os.listdir(directory):
        os.unlink(os.path.join(directory, name))
