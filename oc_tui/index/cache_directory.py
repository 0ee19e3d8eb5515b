"""The layout of a state directory's cache."""

import os
import zlib
from contextlib import suppress

from oc_tui.errors import CorruptIndexError
from oc_tui.paths import get_cache_root

CURRENT_LINK_NAME = "current"


class CacheDirectory:
    """Each build of the index has a generation directory, and a symbolic link names the current one.

    Readers take no lock. They keep the files of a generation open, so its removal does not disturb them.
    """

    def __init__(self, state_directory: str) -> None:
        self.state_directory = state_directory
        encoded = os.fsencode(state_directory)
        self.path = os.path.join(get_cache_root(), f"{zlib.crc32(encoded):08x}{zlib.adler32(encoded):08x}")

    def get_generation_directory(self) -> str:
        link_path = os.path.join(self.path, CURRENT_LINK_NAME)
        try:
            return os.path.join(self.path, os.readlink(link_path))
        except OSError as error:
            raise CorruptIndexError(f"cannot read {link_path}: {error.strerror}") from error


def measure_directory_size(path: str) -> int:
    size_bytes = 0
    for directory, _, file_names in os.walk(path):
        for file_name in file_names:
            with suppress(OSError):  # A segment merge can delete the file meanwhile.
                size_bytes += os.path.getsize(os.path.join(directory, file_name))
    return size_bytes
