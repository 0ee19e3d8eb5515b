"""Translates the exceptions of tantivy and SQLite at the call that raises them."""

import errno
import os
import sqlite3
from types import TracebackType

from oc_tui.errors import CorruptIndexError, IndexWriteError

_SQLITE_WRITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_SQLITE_CORRUPTION_CODES = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_PROTOCOL,
)
_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def translate_sqlite_error(error: sqlite3.Error) -> Exception:
    """Return the exception to raise for `error`, which is `error` itself if the statement is at fault."""
    extended_code = getattr(error, "sqlite_errorcode", None)
    if extended_code is None:
        # The sqlite3 module raises OperationalError by itself for stored text that is not UTF-8.
        is_corrupt = isinstance(error, sqlite3.OperationalError)
        return CorruptIndexError("the catalog holds invalid text") if is_corrupt else error
    if extended_code & 0xFF in _SQLITE_WRITE_CODES:
        return IndexWriteError(str(error))
    if extended_code & 0xFF in _SQLITE_CORRUPTION_CODES:
        return CorruptIndexError(f"cannot read the catalog: {error}")
    return error


def _translate_tantivy_error(error: BaseException) -> Exception:
    # tantivy raises ValueError for every failure, so the errno is only available as text.
    for description in map(os.strerror, _WRITE_ERRNOS):
        if description in str(error):
            return IndexWriteError(description)
    return CorruptIndexError(f"cannot use the text index: {error}")


class _ErrorTranslator:
    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        if isinstance(error, sqlite3.Error):
            if (translated_error := translate_sqlite_error(error)) is not error:
                raise translated_error from error
        elif error and (type(error) is ValueError or isinstance(error, OSError) or _is_panic(error)):
            raise _translate_tantivy_error(error) from error


def _is_panic(error: BaseException) -> bool:
    """No module exports the class of Rust's panics."""
    return type(error).__name__ == "PanicException"


def translate_library_errors() -> _ErrorTranslator:
    """Return a context manager that raises CorruptIndexError or IndexWriteError for storage failures.

    Enclose only calls to tantivy or SQLite: a ValueError from other code would be reported as corruption.
    """
    return _ErrorTranslator()
