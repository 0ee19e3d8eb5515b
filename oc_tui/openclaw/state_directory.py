"""Resolving the state directory by OpenClaw's rules."""

import os
from typing import NamedTuple

from oc_tui.errors import HistoryError

_ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".zip")


class StateDirectory(NamedTuple):
    """`path` is the directory or file to read; `searched_paths` are all the candidates for it."""

    path: str
    searched_paths: tuple[str, ...] = ()
    profile: str = ""
    is_demo: bool = False


def resolve_state_directory(state_dir: str | None = None, profile: str | None = None) -> StateDirectory:
    """Resolve the options `--state-dir` and `--profile` together with the environment."""
    profile = (profile or "").strip()
    if profile and not profile.replace("-", "").replace("_", "").isalnum():
        raise HistoryError(
            f"invalid profile name {profile!r}: use letters, digits, - and _; for a path use --state-dir"
        )
    candidates = [os.path.expanduser(state_dir)] if state_dir else _list_candidates(profile)
    path = next(filter(os.path.exists, candidates), candidates[0])
    if path.endswith(_ARCHIVE_SUFFIXES) and os.path.isfile(path):
        raise HistoryError(f"{path} is a backup archive; unpack it and pass the directory as --state-dir")
    return StateDirectory(
        os.path.realpath(path),
        tuple(map(os.path.abspath, candidates)),
        "" if profile.lower() == "default" else profile,
    )


def list_default_directories() -> list[str]:
    return [get_profile_directory(""), os.path.join(_get_openclaw_home(), ".clawdbot")]


def get_profile_directory(profile: str) -> str:
    suffix = "" if profile.lower() in ("", "default") else f"-{profile}"
    return os.path.join(_get_openclaw_home(), f".openclaw{suffix}")


def get_path_variable(name: str) -> str:
    """Return the path in an environment variable, in which `~` means OpenClaw's home; empty if unset."""
    path = os.environ.get(name, "").strip()
    return _get_openclaw_home() + path[1:] if path == "~" or path.startswith("~/") else path


def _get_openclaw_home() -> str:
    return os.path.expanduser(os.environ.get("OPENCLAW_HOME", "").strip() or "~")


def _list_candidates(profile: str) -> list[str]:
    configured_path = get_path_variable("OPENCLAW_STATE_DIR")
    inherited_path = get_profile_directory(os.environ.get("OPENCLAW_PROFILE", "").strip())
    # A gateway exports its own profile's directory to its child processes, and `--profile` overrides that.
    if profile and (
        not configured_path or os.path.abspath(configured_path) == os.path.abspath(inherited_path)
    ):
        return [get_profile_directory(profile)]
    return [configured_path] if configured_path else list_default_directories()
