"""The exceptions that cross package boundaries."""

from oc_tui.models import Session


class HistoryError(Exception):
    """An error that the user can correct. The message is one line with the cause and a hint."""

    def __init__(self, message: str, candidates: tuple[Session, ...] = ()) -> None:
        super().__init__(message)
        self.candidates = candidates


class CorruptIndexError(Exception):
    """The index is missing, has another format version or is corrupt, and must be rebuilt."""


class SearchCancelledError(Exception):
    """The caller's `is_cancelled` returned True, so nobody waits for the result."""


class IndexWriteError(HistoryError):
    """The file system refused a write to the cache, for example because the disk is full."""

    def __init__(self, cause: str, path: str = "the cache directory") -> None:
        super().__init__(
            f"cannot write the index in {path} ({cause}); free some space, or point XDG_CACHE_HOME elsewhere"
        )
        self.cause = cause
