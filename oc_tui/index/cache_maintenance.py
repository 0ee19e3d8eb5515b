"""Creates, replaces, lists and removes caches and their generations."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from oc_tui.errors import IndexWriteError
from oc_tui.index import catalog, text_schema
from oc_tui.index.cache_directory import CURRENT_LINK_NAME, CacheDirectory, measure_directory_size
from oc_tui.index.write_lock import LOCK_FILE_NAME, acquire_write_lock, read_lock_owner
from oc_tui.paths import get_cache_root
from oc_tui.user_data.private_files import try_lock


class CacheSummary(NamedTuple):
    """`state_directory` is empty if the cache does not record it, as in earlier releases."""

    path: str
    state_directory: str
    size_bytes: int
    is_orphaned: bool


def create_generation(cache: CacheDirectory) -> str:
    """Create an empty generation that is not yet current, and return its directory."""
    directory = os.path.join(cache.path, os.urandom(6).hex())
    try:
        os.mkdir(directory)
        catalog.create_catalog(directory)
        text_schema.create_index(directory)
    except OSError as error:
        raise IndexWriteError(error.strerror or str(error), cache.path) from None
    return directory


def activate_generation(cache: CacheDirectory, directory: str) -> None:
    """Make `directory` the current generation and delete all others. Requires the write lock."""
    name, link_path = os.path.basename(directory), f"{directory}.link"
    try:
        os.symlink(name, link_path)
        os.replace(link_path, os.path.join(cache.path, CURRENT_LINK_NAME))
    except OSError as error:
        raise IndexWriteError(error.strerror or str(error), cache.path) from None
    _delete_entries(cache.path, kept_names=(CURRENT_LINK_NAME, LOCK_FILE_NAME, name))


def reset_cache(cache: CacheDirectory) -> None:
    """Replace all generations with an empty one. Requires the write lock."""
    _delete_entries(cache.path, kept_names=(LOCK_FILE_NAME,))
    activate_generation(cache, create_generation(cache))


def remove_cache(cache: CacheDirectory) -> None:
    with acquire_write_lock(cache):
        _delete_cache_directory(cache.path)


def list_caches() -> list[CacheSummary]:
    return [
        CacheSummary(
            path, read_lock_owner(path).state_directory, measure_directory_size(path), _is_orphaned(path)
        )
        for path in _list_cache_paths()
    ]


def remove_orphaned_caches() -> None:
    """Remove each unlocked cache whose state directory is unknown or no longer exists."""
    for path in filter(_is_orphaned, _list_cache_paths()):
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if try_lock(descriptor) and _is_orphaned(path):
                    _delete_cache_directory(path)
            finally:
                os.close(descriptor)


def _list_cache_paths() -> list[str]:
    try:
        names = sorted(os.listdir(get_cache_root()))
    except OSError:
        return []
    return [os.path.join(get_cache_root(), name) for name in names if re.fullmatch("[0-9a-f]{16}", name)]


def _is_orphaned(cache_path: str) -> bool:
    try:
        os.stat(read_lock_owner(cache_path).state_directory)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _delete_cache_directory(path: str) -> None:
    _delete_entries(path, kept_names=())
    with suppress(OSError):
        os.rmdir(path)


def _delete_entries(path: str, kept_names: tuple[str, ...]) -> None:
    import shutil

    # The link goes first, so that no reader opens a partly deleted generation.
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name != CURRENT_LINK_NAME):
        if entry.name in kept_names:
            continue
        if entry.is_dir(follow_symlinks=False):
            # Readers create and delete SQLite's side files at any time.
            shutil.rmtree(entry.path, ignore_errors=True)
        else:
            os.unlink(entry.path)
