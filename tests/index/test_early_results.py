"""A job without side effects runs during the scan for changes, and its result is used only if current."""

import pytest

from oc_tui.errors import HistoryError
from oc_tui.history import resolve_state_directory, run_with_current_history
from oc_tui.index.fingerprint import FingerprintProcess
from tests.engine.support import load_history


@pytest.fixture
def run_during_scan(state, monkeypatch):
    monkeypatch.setattr(FingerprintProcess, "is_scanning", True)

    def run_job(job, is_pure=True):
        directory = resolve_state_directory(str(state.root))
        return run_with_current_history(
            directory, job, scan_process=FingerprintProcess(directory), is_pure=is_pure
        )

    return run_job


@pytest.mark.parametrize(
    ("has_changed", "is_pure", "expected_totals"),
    [(False, True, [1]), (True, True, [1, 2]), (True, False, [2])],
)
def test_the_job_is_repeated_only_after_a_change(
    state, run_during_scan, has_changed, is_pure, expected_totals
):
    chat, totals = state.jsonl.create_chat_with_turns("walnut", label="-"), []
    load_history(state)
    if has_changed:
        chat.add_reply("walnut cake")

    def count_hits(history):
        totals.append(history.search("walnut").total)
        return totals[-1]

    assert run_during_scan(count_hits, is_pure) == expected_totals[-1]
    assert totals == expected_totals


def test_an_error_is_reported_only_if_the_current_history_has_it(state, run_during_scan):
    state.jsonl.create_chat_with_turns("old")
    load_history(state)
    with pytest.raises(HistoryError):
        run_during_scan(lambda history: history.resolve_address("no-such-session"))
    chat = state.jsonl.create_chat_with_turns("new")
    assert run_during_scan(lambda history: history.resolve_address(chat.id))[0].id == chat.id
