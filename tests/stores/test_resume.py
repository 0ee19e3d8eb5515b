"""The command that resumes a session."""

import os
import shutil
import subprocess

import pytest

from oc_tui.history import resolve_state_directory, run_with_current_history
from tests.builder import StateBuilder
from tests.engine.support import get_session, load_history


def build_command(chat, state_dir=None, profile=None):
    return run_with_current_history(
        resolve_state_directory(state_dir and str(state_dir), profile),
        lambda history: history.build_resume_command(get_session(history, chat)),
    )


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_every_shell_passes_key_and_directory_unchanged(tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    state = StateBuilder(tmp_path / "it's a \\ $dir")
    chat = state.sqlite.create_chat_with_turns(
        "walnut", key="hook:\\'; echo injected; \\\\'' $(id) `id` (id) {a,b} * !! %self \\"
    )
    program = tmp_path / "openclaw"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$OPENCLAW_STATE_DIR" "$@"\n')
    program.chmod(0o700)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    process_output = subprocess.check_output(
        [shell, "-c", build_command(chat, state.root)], env=environment, text=True
    )
    assert process_output.splitlines() == [str(state.root), "tui", "--session", chat.key]


def test_command_names_the_state_directory_unless_it_is_the_default(home, state, monkeypatch):
    profile_state = StateBuilder(home / ".openclaw-work")
    chat, work_chat = (
        state.jsonl.create_chat_with_turns("one", key="main"),
        profile_state.jsonl.create_chat_with_turns("two", key="main"),
    )
    suffix = "tui --session agent:main:main"
    assert build_command(chat) == build_command(chat, state.root) == f"openclaw {suffix}"
    assert build_command(work_chat, profile="work") == f"openclaw --profile work {suffix}"
    assert (
        build_command(work_chat, profile_state.jsonl.sessions)
        == f"env OPENCLAW_STATE_DIR={profile_state.root} openclaw {suffix}"
    )
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(profile_state.root))
    assert build_command(chat, state.root) == f"env OPENCLAW_STATE_DIR={state.root} openclaw {suffix}"


def test_archived_session_needs_restoring(state, store):
    archived, active = store.create_chat_with_turns("one", archivedAt=1), store.create_chat_with_turns("two")
    history = load_history(state)
    assert "restore" in history.get_resume_warning(get_session(history, archived))
    assert history.get_resume_warning(get_session(history, active)) == ""
