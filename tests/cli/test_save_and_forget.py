"""`oc-tui save` and `oc-tui forget`."""

import json
import os
import pty
import subprocess

import pytest

from tests.conftest import OC_TUI, run_oc_tui
from tests.engine.support import get_session, list_session_ids, load_history


def test_saved_session_is_found_after_pruning_until_it_is_forgotten(state):
    chat, other = state.sqlite.create_chat_with_turns("walnut"), state.sqlite.create_chat_with_turns("quince")
    [record] = json.loads(run_oc_tui("save", "walnut", "--json").stdout)["sessions"]
    assert (record["sessionId"], record["saved"], os.path.isfile(record["savedPath"])) == (
        chat.id,
        True,
        True,
    )
    chat.purge()
    other.purge()
    rejected_process = run_oc_tui("forget", chat.id, stdin="y\n")
    assert (
        rejected_process.returncode == 2
        and "--force" in rejected_process.stderr
        and "ONLY copy" in rejected_process.stderr
    )
    assert list_session_ids(load_history(state), "is:saved") == [chat.id]
    [record] = json.loads(run_oc_tui("forget", chat.id, "--force", "--json").stdout)["sessions"]
    assert (record["sessionId"], list_session_ids(load_history(state))) == (chat.id, [])


def test_save_needs_a_query_with_a_match(state):
    state.jsonl.create_chat_with_turns("walnut")
    assert (run_oc_tui("save").returncode, run_oc_tui("save", "quince").returncode) == (2, 1)
    assert list_session_ids(load_history(state), "is:saved") == []


@pytest.mark.parametrize(("answer", "is_deleted"), [(b"y\n", True), (b"\n", False)])
def test_forget_prompts_on_a_terminal(state, answer, is_deleted):
    chat = state.jsonl.create_chat_with_turns("walnut")
    history = load_history(state)
    history.set_pinned(get_session(history, chat), True)
    controller, terminal = pty.openpty()
    os.write(controller, answer)
    result = subprocess.run([OC_TUI, "forget", chat.id], stdin=terminal, capture_output=True, text=True)
    os.close(controller)
    os.close(terminal)
    assert "[y/N]" in result.stderr
    assert list_session_ids(load_history(state), "is:saved is:pinned") == ([] if is_deleted else [chat.id])


def test_forget_deletes_the_marks_of_a_session_that_is_gone(state):
    chat = state.jsonl.create_chat_with_turns("walnut")
    history = load_history(state)
    history.set_title(get_session(history, chat), "Orchard")
    os.unlink(history.get_saved_path(get_session(history, chat)))
    chat.purge()
    assert run_oc_tui("forget", chat.id, "--force").returncode == 0
    assert load_history(state).marked_sessions == set()
