"""Purges deleted text from a cache in the background, by building a new generation next to the current one.

tantivy only marks a document as deleted, and its Python binding cannot force a segment merge.
The process takes the write lock only to catch up and switch generations, so commands do not wait for it.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from oc_tui.index.cache_directory import CacheDirectory

MARKER_FILE_NAME = "purge-started"
RETRY_INTERVAL_SECONDS = 3600
NICENESS_INCREMENT = 10


def start_purge_process(cache: CacheDirectory) -> None:
    """Start a detached process, unless one was started in the last `RETRY_INTERVAL_SECONDS`."""
    marker = Path(cache.path, MARKER_FILE_NAME)
    with suppress(OSError):
        if marker.exists() and abs(time.time() - marker.stat().st_mtime) < RETRY_INTERVAL_SECONDS:
            return
        marker.touch(0o600)
        os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-m", "oc_tui.index.purge_process", cache.state_directory],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)],
            setsid=True,
        )


def main(state_directory: str) -> None:
    import shutil

    from oc_tui.index.cache_maintenance import activate_generation, create_generation
    from oc_tui.index.updater import IndexUpdater
    from oc_tui.index.write_lock import acquire_write_lock

    os.nice(NICENESS_INCREMENT)
    os.umask(0o077)
    cache = CacheDirectory(state_directory)
    updater, directory = IndexUpdater(cache), create_generation(cache)
    try:
        updater.update_generation(directory)
        with acquire_write_lock(cache):
            updater.update_generation(directory)
            activate_generation(cache, directory)
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise


if __name__ == "__main__":
    main(sys.argv[1])
