"""Applying OpenClaw's `tools.sessions.visibility` setting when an agent runs oc-tui through `exec`."""

import os
from collections.abc import Iterator
from pathlib import Path

from oc_tui.openclaw.state_directory import StateDirectory, get_path_variable, resolve_state_directory

SETTING_KEYS = ("tools", "sessions", "visibility")
MAX_INCLUDE_DEPTH = 10

_SETTING_NAME = ".".join(SETTING_KEYS)
_INVALID_CONFIG = "invalid JSON5 or $include"
_CONFIG_NAMES = ("openclaw.json", "clawdbot.json")


def find_visibility_restriction(state_directory: StateDirectory) -> str | None:
    """Return why the calling agent may not read `state_directory`, or None if it may or there is no agent.

    A configuration that cannot be read counts as a restriction.
    """
    if os.environ.get("OPENCLAW_SHELL") != "exec" or state_directory.is_demo:
        return None
    for config_path in dict.fromkeys(_find_config_paths(state_directory)):
        try:
            visibility = _find_setting(_read_config(config_path), SETTING_KEYS, config_path, depth=0)
        except (OSError, ValueError, RecursionError) as error:
            # A parser's message can quote the file, which holds secrets.
            cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else _INVALID_CONFIG
            return (
                f"an agent may not read the history: cannot read {_SETTING_NAME} in {config_path} ({cause})"
            )
        if visibility is not None and visibility != "all":
            return (
                f"an agent may not read the history: {_SETTING_NAME} is {visibility!r} in {config_path};"
                " only the owner can set it to 'all'"
            )
    return None


def _find_config_paths(state_directory: StateDirectory) -> Iterator[Path]:
    """Yield the configuration of the agent's own gateway, then that of the history it asks for.

    The second can be in any parent directory, because `--state-dir` accepts a part of a state directory.
    """
    if configured_path := get_path_variable("OPENCLAW_CONFIG_PATH"):
        yield from filter(os.path.lexists, [Path(configured_path)])
    gateway_directory = Path(resolve_state_directory().path)
    directories = [gateway_directory]
    for path in map(Path, (state_directory.path, *state_directory.searched_paths[:1])):
        directories += [path, *(parent for parent in path.parents if (parent / "agents").is_dir())]
    for directory in directories:
        yield from [directory / name for name in _CONFIG_NAMES if os.path.lexists(directory / name)][:1]


def _read_config(path: Path) -> object:
    import json5

    return json5.loads(path.read_text(encoding="utf-8-sig"))


def _find_setting(value: object, keys: tuple[str, ...], path: Path, depth: int) -> object:
    """Return the value at `keys` in `value`, which was read from `path`; None if it is not set.

    Any object can have an `$include` of one or more files. Later files override earlier ones, and the
    object's own keys override them all.
    """
    if not isinstance(value, dict):
        return None if keys else value
    if keys and (setting := _find_setting(value.get(keys[0]), keys[1:], path, depth)) is not None:
        return setting
    includes = value.get("$include", [])
    for include in reversed(includes if isinstance(includes, list) else [includes]):
        if not isinstance(include, str) or depth >= MAX_INCLUDE_DEPTH:
            raise ValueError(f"invalid $include in {path}")
        included_path = path.parent / include
        if (
            setting := _find_setting(_read_config(included_path), keys, included_path, depth + 1)
        ) is not None:
            return setting
    return None
