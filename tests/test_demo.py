import os
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from oc_tui.demo import create_demo_state
from oc_tui.errors import HistoryError
from oc_tui.masking import mask_secrets
from tests.engine.support import (
    list_commands,
    list_session_ids,
    load_history,
    read_process_output,
    search_all,
    start_python,
)


def test_demo_matches_documented_queries() -> None:
    history = load_history(Path(create_demo_state()))
    assert history.read_errors == []
    assert search_all(history, "nginx 反代 443")[0].session.title in (
        "Proxy for the blog",
        "Try Caddy instead",
    )
    assert history.search("ngnix").corrections == {"ngnix": ["nginx"]}
    for query in ("certbot", "docker", "backup", "Zertifikat", "is:error", "is:heartbeat", "in:thinking"):
        assert len(search_all(history, query)) > 2, query
    for query in (
        "is:pinned",
        "is:reset",
        "is:deleted",
        "kind:group",
        "kind:hook",
        "kind:subagent",
        "agent:ops",
    ):
        assert list_session_ids(history, query), query
    assert max(hit.duplicate_count for hit in search_all(history, "backup", deduplicate=True)) > 50
    assert any(mask_secrets(command.text) != command.text for command in list_commands(history))
    assert history.build_usage_report().total.cost > 1 and history.build_usage_report().total.unpriced_count


def test_demo_covers_file_tools_background_commands_and_senders() -> None:
    history = load_history(Path(create_demo_state()))
    messages = [
        message for session in history.list_sessions() for message in history.open_transcript(session)
    ]
    parts = [part for message in messages for part in message.parts]
    assert {"read", "write", "edit", "apply_patch", "process", "web_fetch"} <= {part.tool for part in parts}
    assert any(part.tool == "edit" and part.failed for part in parts)
    assert any(part.tool == "process" and part.exit_code for part in parts)
    assert len({message.sender for message in messages if message.sender}) >= 3


@pytest.mark.parametrize("time_of_day", ["00:30", "09:06", "23:50"])
def test_demo_has_no_future_timestamps(time_of_day: str) -> None:
    now = datetime.fromisoformat(f"2026-05-20 {time_of_day}")
    last_timestamp = load_history(Path(create_demo_state(now))).build_usage_report().last_timestamp / 1000
    assert last_timestamp <= now.timestamp() and time.localtime(last_timestamp).tm_mday == 20


def test_demo_is_regenerated_daily_with_stable_ids() -> None:
    now = datetime(2026, 5, 20, 12)
    state_directory = Path(create_demo_state(now))
    inodes = {path: path.stat().st_ino for path in state_directory.rglob("*")}
    start_times = {
        session.id: session.started_at for session in load_history(state_directory).list_sessions()
    }
    create_demo_state(now + timedelta(hours=1))
    assert {path: path.stat().st_ino for path in state_directory.rglob("*")} == inodes
    create_demo_state(now + timedelta(days=1))
    assert {
        session.id: session.started_at - 86_400_000
        for session in load_history(state_directory).list_sessions()
    } == start_times
    assert len(list(state_directory.rglob("*"))) == len(inodes)


def test_demo_is_private_and_restores_deleted_files() -> None:
    state_directory = Path(create_demo_state())
    deleted_path = next(state_directory.rglob("*.jsonl"))
    deleted_path.unlink()
    assert create_demo_state() == str(state_directory) and deleted_path.exists()
    assert not any(path.stat().st_mode & 0o077 for path in state_directory.parents[2].rglob("*"))


def test_concurrent_first_runs_see_complete_demo() -> None:
    script = "from oc_tui.demo import *; print(len(list(Path(create_demo_state()).rglob('*.json*'))))"
    counts = {read_process_output(process) for process in [start_python(script) for _ in range(3)]}
    assert counts == {read_process_output(start_python(script))}


def test_unwritable_cache_error_names_variable() -> None:
    Path(os.environ["XDG_CACHE_HOME"]).touch()
    with pytest.raises(HistoryError, match="XDG_CACHE_HOME"):
        create_demo_state()
