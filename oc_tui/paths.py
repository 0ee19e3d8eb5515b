"""The directories that oc-tui uses, following the XDG Base Directory specification. None is created here."""

import os


def get_cache_root() -> str:
    return _resolve_xdg_directory("XDG_CACHE_HOME", "~/.cache")


def get_data_directory() -> str:
    return _resolve_xdg_directory("XDG_DATA_HOME", "~/.local/share")


def get_config_path() -> str:
    return os.path.join(_resolve_xdg_directory("XDG_CONFIG_HOME", "~/.config"), "config.toml")


def _resolve_xdg_directory(variable_name: str, default: str) -> str:
    base_directory = os.environ.get(variable_name, "")
    if not os.path.isabs(base_directory):  # The specification requires relative paths to be ignored.
        base_directory = os.path.expanduser(default)
    return os.path.join(base_directory, "oc-tui")
