"""The shell command that continues a session in OpenClaw."""

import os
import re
from pathlib import Path

from oc_tui.models import Session
from oc_tui.openclaw.state_directory import (
    StateDirectory,
    get_path_variable,
    get_profile_directory,
    list_default_directories,
)


def build_resume_command(state_directory: StateDirectory, session: Session) -> str | None:
    """Return None unless the session's key refers to it, because OpenClaw attaches to a key."""
    if not (session.key and session.is_current):
        return None
    key_arguments = [f"--session={session.key}"] if session.key[0] == "-" else ["--session", session.key]
    return " ".join(map(quote_word, [*_build_program_words(state_directory, session), "tui", *key_arguments]))


def quote_word(word: str) -> str:
    """Quote for bash, zsh and fish alike. Unlike the others, fish has escapes inside single quotes."""
    if re.fullmatch(r"[\w./:@+,-][\w./:@+,=-]*", word, re.ASCII):
        return word
    segments = re.findall(r"['\\]|[^'\\]+", word) or [""]
    return "".join(f"\\{segment}" if segment in ("'", "\\") else f"'{segment}'" for segment in segments)


def _build_program_words(state_directory: StateDirectory, session: Session) -> list[str]:
    """Return the words that start OpenClaw on the session's state directory."""
    if state_directory.is_demo:
        return ["openclaw"]
    # `--state-dir` also accepts a part of a state directory, or a backup that contains one.
    candidates = [Path(state_directory.path), *Path(session.source_path).parents]
    path = str(
        next((candidate for candidate in candidates if (candidate / "agents").is_dir()), candidates[0])
    )
    profile = state_directory.profile
    if profile and path == os.path.realpath(get_profile_directory(profile)):
        return ["openclaw", "--profile", profile]
    default_path = next(filter(os.path.exists, list_default_directories()), "")
    if (
        default_path
        and path == os.path.realpath(default_path)
        and not get_path_variable("OPENCLAW_STATE_DIR")
    ):
        return ["openclaw"]
    return ["env", f"OPENCLAW_STATE_DIR={path}", "openclaw"]
