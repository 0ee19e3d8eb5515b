"""The built-in history, written to the cache as an ordinary state directory."""

import fcntl
import os
import zlib
from datetime import datetime

from oc_tui import __version__
from oc_tui.errors import HistoryError
from oc_tui.paths import get_cache_root
from oc_tui.user_data.private_files import create_private_directory, open_private_file


def create_demo_state(now: datetime | None = None) -> str:
    """Return the demo's state directory. It is regenerated daily, so that its timestamps end at `now`."""
    now = now or datetime.now()
    demo_directory = os.path.join(get_cache_root(), "demo")
    state_directory = os.path.join(demo_directory, "state")
    with open(os.path.join(os.path.dirname(__file__), "history.toml"), "rb") as file:
        script = file.read()
    version = f"{__version__} {zlib.crc32(script)} {now.astimezone():%F %z}"
    try:
        create_private_directory(demo_directory)
        # The version file is also the lock. It is filled only after all other files are written.
        version_path = os.path.join(demo_directory, "version")
        with open(version_path, "a+", errors="replace", opener=open_private_file) as version_file:
            fcntl.flock(version_file, fcntl.LOCK_EX)
            version_file.seek(0)
            if version_file.read() != f"{version} {len(_list_files(state_directory))}":
                from oc_tui.demo.state_files import build_state_files

                version_file.truncate(0)
                files = build_state_files(script.decode(), now)
                _replace_files(state_directory, files)
                version_file.write(f"{version} {len(files)}")
    except OSError as error:
        raise HistoryError(
            f"cannot write the demo to {demo_directory} ({error.strerror}); "
            "set XDG_CACHE_HOME to a writable directory"
        ) from None
    return state_directory


def _replace_files(state_directory: str, files: dict[str, bytes]) -> None:
    """Replace each file atomically, since a running browser may be reading it."""
    temporary_path = f"{state_directory}.tmp"
    stale_paths = _list_files(state_directory)
    for relative_path, content in files.items():
        path = os.path.join(state_directory, relative_path)
        create_private_directory(os.path.dirname(path))
        with open(temporary_path, "wb", opener=open_private_file) as file:
            file.write(content)
        os.replace(temporary_path, path)
        stale_paths.discard(path)
    for path in stale_paths:
        os.remove(path)


def _list_files(root: str) -> set[str]:
    return {os.path.join(directory, name) for directory, _, names in os.walk(root) for name in names}
