"""Values from `stat` that change whenever a file does."""

import os
import stat

FileSignature = tuple[int, ...]
"""The size, mtime and ctime of a regular file. Empty if there is none, or if only the name matters."""


def get_file_signature(path: str, directory_fd: int | None = None) -> FileSignature:
    """Return the signature of `path`. The ctime detects an edit that restored the previous mtime."""
    try:
        status = os.stat(path, dir_fd=directory_fd)
    except OSError:
        return ()
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else ()


def get_database_signatures(path: str) -> dict[str, FileSignature]:
    """Return the signatures of a SQLite database and its side files, by file name suffix.

    The side files have no ctime: when run as root, SQLite sets their owner each time it opens them.
    """
    return {
        "": get_file_signature(path),
        "-wal": get_file_signature(f"{path}-wal")[:2],
        "-journal": get_file_signature(f"{path}-journal")[:2],
    }
