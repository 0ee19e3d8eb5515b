"""`oc-tui doctor` reports saved sessions and marks whose session is gone."""

import os

from tests.cli.support import run_cli, run_cli_json
from tests.engine.support import get_session, load_history


def test_doctor_reports_saved_sessions_and_orphaned_marks(state, store) -> None:
    chats = [
        store.create_chat_with_turns("walnut"),
        store.create_chat_with_turns("quince"),
        store.create_chat_with_turns("medlar"),
    ]
    history = load_history(state)
    for chat in chats:
        history.set_pinned(get_session(history, chat), True)
    os.unlink(history.get_saved_path(get_session(history, chats[2])))
    chats[1].purge()
    chats[2].purge()
    saved = run_cli_json("doctor")["saved"]
    assert (saved["sessions"], saved["onlyCopies"], saved["orphanedSessionIds"]) == (2, 1, [chats[2].id])
    assert saved["bytes"] > 0
    report = run_cli("doctor")
    assert "1 that OpenClaw no longer has" in report
    assert f"session {chats[2].id}" in report
