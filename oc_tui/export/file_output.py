"""Writes an output file with mode 0600, completely or not at all."""

import os
from collections.abc import Iterable


def write_file(path: str, chunks: Iterable[str], *, overwrite: bool = False) -> None:
    """Raise FileExistsError if `path` exists, unless `overwrite` is set; then replace it atomically."""
    if not (overwrite and os.path.exists(path)):
        _create_file(path, chunks)
    elif os.path.isfile(path):
        target_path = os.path.realpath(path)
        temporary_path = os.path.join(os.path.dirname(target_path), f".oc-tui-{os.urandom(6).hex()}.tmp")
        _create_file(temporary_path, chunks)
        os.replace(temporary_path, target_path)
    else:
        # A device or a named pipe is written to, never replaced.
        _write_chunks(path, chunks)


def _create_file(path: str, chunks: Iterable[str]) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        _write_chunks(descriptor, chunks)
    except BaseException:
        os.unlink(path)
        raise


def _write_chunks(file: int | str, chunks: Iterable[str]) -> None:
    with open(file, "w", encoding="utf-8", errors="replace", newline="") as stream:
        stream.writelines(chunks)
