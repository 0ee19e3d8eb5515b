"""Finding the stores of a state directory without changing it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from oc_tui.errors import HistoryError
from oc_tui.history import resolve_state_directory, run_with_current_history
from tests.builder import StateBuilder
from tests.engine.mounts import in_namespace, needs_mounts
from tests.engine.support import (
    collect_observable_state,
    list_titles,
    load_history,
    read_process_output,
    start_python,
)


def list_titles_at(*arguments: str | None) -> list[str]:
    return run_with_current_history(resolve_state_directory(*arguments), list_titles)


def test_state_directory_resolves_as_in_openclaw(home, monkeypatch) -> None:
    def create_state(name: str) -> None:
        StateBuilder(home / name).jsonl.create_chat_with_turns(name)

    create_state(".clawdbot")
    assert list_titles_at() == [".clawdbot"]
    create_state(".openclaw")
    create_state(".openclaw-work")
    assert list_titles_at() == list_titles_at(None, "default") == [".openclaw"]
    assert list_titles_at(None, "work") == [".openclaw-work"]
    create_state("moved/.openclaw")
    monkeypatch.setenv("OPENCLAW_HOME", str(home / "moved"))
    assert list_titles_at() == ["moved/.openclaw"]
    create_state("moved/named")
    monkeypatch.setenv("OPENCLAW_STATE_DIR", "~/named")
    assert list_titles_at() == list_titles_at(None, "work") == ["moved/named"]
    assert list_titles_at(str(home / ".clawdbot")) == [".clawdbot"]


@pytest.mark.parametrize(
    ("inherited_profile", "variable", "profile", "expected"),
    [
        ("", "~/.openclaw", "work", ".openclaw-work"),
        ("work", "~/.openclaw-work", "play", ".openclaw-play"),
        ("work", "~/.openclaw-work", "Default", ".openclaw"),
        ("work", "~/.openclaw-work", None, ".openclaw-work"),
        ("work", "~/custom", "play", "custom"),
        ("work", "", None, ".openclaw"),
    ],
)
def test_profile_overrides_only_the_inherited_profile_directory(
    home, monkeypatch, inherited_profile, variable, profile, expected
) -> None:
    monkeypatch.setenv("OPENCLAW_PROFILE", inherited_profile)
    monkeypatch.setenv("OPENCLAW_STATE_DIR", variable)
    assert resolve_state_directory(None, profile).path == str(home / expected)


def test_missing_history_is_empty_and_lists_the_searched_paths(home) -> None:
    history = run_with_current_history(resolve_state_directory(), lambda history: history)
    assert (history.has_data, history.list_sessions(), history.search("walnut").total) == (False, [], 0)
    assert history.build_usage_report().total.message_count == history.search_commands().total == 0
    assert history.summarize_index().searched_paths == [str(home / ".openclaw"), str(home / ".clawdbot")]


def test_backup_archive_and_invalid_profile_are_refused_with_a_hint(home) -> None:
    (home / "backup.tar.gz").touch()
    with pytest.raises(HistoryError, match="unpack"):
        resolve_state_directory(str(home / "backup.tar.gz"))
    with pytest.raises(HistoryError, match="--state-dir"):
        resolve_state_directory(None, "../elsewhere")


def test_all_agents_and_both_stores_are_read_side_by_side(state) -> None:
    for agent in ("main", "ops"):
        for kind in ("jsonl", "sqlite"):
            state.get_store(kind, agent).create_chat_with_turns(f"{agent} {kind}", id=f"same-id-{kind}")
    history = load_history(state)
    assert list_titles(history) == ["main jsonl", "main sqlite", "ops jsonl", "ops sqlite"]
    assert list_titles(history, "agent:ops") == ["ops jsonl", "ops sqlite"]
    assert [transcripts for _, _, transcripts in history.list_stores()] == [1] * 4


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("agents", ["file", "other", "row"]),
        ("agents/ops", ["file", "other", "row"]),
        ("agents/ops/sessions", ["file", "other"]),
        ("agents/ops/sessions/s1.jsonl", ["file"]),
        ("agents/ops/agent/openclaw-agent.sqlite", ["row"]),
    ],
)
def test_part_of_a_state_directory_can_be_given(state, path: str, expected: list[str]) -> None:
    state.get_store("jsonl", "ops").create_chat_with_turns("file", id="s1")
    state.get_store("jsonl", "ops").create_chat_with_turns("other")
    state.get_store("sqlite", "ops").create_chat_with_turns("row")
    assert list_titles(load_history(state.root / path), "agent:ops") == expected


def test_state_directory_is_found_inside_an_unpacked_backup(tmp_path) -> None:
    StateBuilder(tmp_path / "backup/payload/posix/home/me/.openclaw").sqlite.create_chat_with_turns("walnut")
    assert list_titles(load_history(tmp_path / "backup")) == ["walnut"]


def test_path_may_hold_any_character(tmp_path) -> None:
    state = StateBuilder(tmp_path / "a b?c#d%20 [größe]")
    state.sqlite.create_chat_with_turns("walnut")
    assert list_titles(load_history(state)) == ["walnut"]


@pytest.mark.parametrize(
    "path",
    [
        ".",
        "agents/main",
        "agents/main/sessions",
        "agents/main/sessions/s1.jsonl",
        "agents/main/agent/openclaw-agent.sqlite",
    ],
)
def test_symlinks_are_followed_and_watched(state, tmp_path, path: str) -> None:
    file, row = state.jsonl.create_chat(id="s1"), state.sqlite.create_chat()
    link = state.root / path
    link.rename(tmp_path / "elsewhere")
    link.symlink_to(tmp_path / "elsewhere")
    load_history(state)
    with state.sqlite.hold_open():
        file.add_user_message("file")
        row.add_user_message("row")
        assert list_titles(load_history(state)) == ["file", "row"]


def test_symlink_cycle_terminates(tmp_path) -> None:
    (tmp_path / "loop").symlink_to(tmp_path)
    assert not load_history(tmp_path).has_data


def test_database_that_the_config_moved_is_found(state) -> None:
    destination_store = state.get_store("sqlite", "ops")
    destination_store.create_chat_with_turns("walnut")
    destination_store.path.rename(state.root / "elsewhere.sqlite")
    destination_store.path = state.root / "state" / "openclaw.sqlite"
    destination_store.path.parent.mkdir()
    destination_store.execute_sql(
        "CREATE TABLE agent_databases AS SELECT 'ops' AS agent_id, 'elsewhere.sqlite' AS path"
    )
    assert list_titles(load_history(state), "agent:ops") == ["walnut"]


def read_files(root: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_reading_changes_and_adds_no_file(state) -> None:
    state.jsonl.create_chat_with_turns("file")
    state.sqlite.create_chat_with_turns("row").delete()
    state.sqlite.move_to_cold_storage(state.sqlite.create_chat_with_turns("cold"))
    before = read_files(state.root)
    assert len(collect_observable_state(load_history(state), "row")["sessions"]) == 3
    assert read_files(state.root) == before


def create_backup(state: StateBuilder, target: Path, sidecar_suffixes: tuple[str, ...]) -> Path:
    """Copy a state directory in which `late` is still in the write-ahead log."""
    state.sqlite.create_chat_with_turns("early")
    with state.sqlite.hold_open():
        state.sqlite.create_chat_with_turns("late")
        # Another process copies, since closing the database's file here would drop the gateway's locks.
        subprocess.run(["cp", "-R", state.root, target], check=True)
    for name in {"-wal", "-shm"}.difference(sidecar_suffixes):
        next(target.rglob(f"*{name}")).unlink()
    return target


def test_backup_with_a_log_is_read_completely_and_not_modified(state, tmp_path) -> None:
    backup = create_backup(state, tmp_path / "backup", ("-wal",))
    shutil.rmtree(state.root)
    before = read_files(backup)
    assert list_titles(load_history(backup)) == ["early", "late"]
    assert read_files(backup) == before


@needs_mounts
@pytest.mark.parametrize("sidecar_suffixes", [(), ("-wal",), ("-wal", "-shm")], ids=str)
def test_read_only_mount_is_read(state, tmp_path, sidecar_suffixes: tuple[str, ...]) -> None:
    backup = create_backup(state, tmp_path / "backup", sidecar_suffixes)
    mount = in_namespace(f"mount --bind -o ro '{backup}' '{backup}'")
    script = (
        "assert not os.access(sys.argv[1], os.W_OK); print(*list_titles(load_history(Path(sys.argv[1]))))"
    )
    assert read_process_output(start_python(script, backup, prefix=mount)) == (
        "early late" if sidecar_suffixes else "early"
    )


@needs_mounts
def test_files_without_permission_are_reported_and_read_once_they_have_it(state) -> None:
    state.jsonl.create_chat_with_turns("open")
    unreadable_paths = [
        state.jsonl.create_chat_with_turns("file").path,
        state.sqlite.create_chat_with_turns("row").store.path,
    ]
    unreadable_paths.append(
        state.get_store("jsonl", "ops").create_chat_with_turns("directory").store.sessions
    )
    script = "history = load_history(Path(sys.argv[1]))\n"
    script += "print(*list_titles(history), '|', format_read_errors(history))"
    # In a user namespace that maps no user, even root is subject to permissions.
    for path in unreadable_paths:
        path.chmod(0)
    titles, errors = read_process_output(
        start_python(script, state.root, prefix=("unshare", "--user"))
    ).split("|")
    for path in unreadable_paths:
        path.chmod(0o700)
    assert "open" in titles.split() and not {"file", "row", "directory"} & set(titles.split())
    assert all(str(path) in errors for path in unreadable_paths)
    assert list_titles(load_history(state)) == ["directory", "file", "open", "row"]
