"""The index recovers without a manual step from kill_count, full disks, corruption and concurrent writers."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from oc_tui.errors import HistoryError
from oc_tui.history import clear_cache, resolve_state_directory, run_with_current_history
from oc_tui.index import session_tables, updater, write_lock
from oc_tui.index.batches import BatchPreparer
from tests.builder import StateBuilder
from tests.engine.mounts import in_namespace, needs_mounts
from tests.engine.support import (
    collect_observable_state,
    collect_rebuilt_state,
    load_history,
    read_process_output,
    search_ids,
    start_python,
)

QUERIES = ("walnut", "uinc", "medlra")


@pytest.fixture
def chats(state):
    chats = [store.create_chat_with_turns("hi", "walnut", "quince") for store in (state.jsonl, state.sqlite)]
    chats[0].add_command("echo medlar")
    return [*chats, chats[0].fork()]


# Counts each line that runs in the modules that write the cache, and kill_count the process at one of them.
KILL_AT_LINE_SCRIPT = """
from oc_tui.index import session_indexer, updater
updater.COMMIT_INTERVALS_SECONDS, session_indexer.CHUNK_CHARACTERS = (0,), 200
line_count, kill_line = 0, int(sys.argv[2])
def trace_line(frame, event, _):
    global line_count
    if event == "call":
        is_traced = frame.f_code.co_name in TRACED_FUNCTIONS and "/index/" in frame.f_code.co_filename
        return trace_line if is_traced else None
    line_count += 1
    if line_count == kill_line:
        os.kill(os.getpid(), 9)
    return trace_line
TRACED_FUNCTIONS = {
    "reset_cache", "create_generation", "activate_generation", "create_catalog", "begin_update", "commit",
    "finish", "finish_update", "_commit_meta", "save_session_state", "_delete_session", "_run_pass",
}
sys.settrace(trace_line)
load_history(Path(sys.argv[1]))
print(line_count)
"""


@pytest.mark.parametrize("stage", ["first index", "refresh"])
def test_cache_recovers_from_kill_at_any_line(state, chats, home, stage: str) -> None:
    cache, cache_backup = home / ".cache", home / "cache_backup"
    cache.mkdir()
    if stage == "refresh":
        load_history(state)
        chats[0].purge()
        chats[1].rewrite("quince", "medlar")
        chats[2].add_reply("walnut again")
    shutil.copytree(cache, cache_backup, symlinks=True)
    expected = collect_rebuilt_state(state, *QUERIES)
    line_count = int(read_process_output(start_python(KILL_AT_LINE_SCRIPT, state.root, 0)))
    kill_count = min(settings().max_examples // 5, line_count)  # At every line under the fuzz profile.
    for kill_line in range(1, line_count, line_count // kill_count):
        shutil.rmtree(cache)
        shutil.copytree(cache_backup, cache, symlinks=True)
        with start_python(KILL_AT_LINE_SCRIPT, state.root, kill_line) as process:
            assert process.wait() == -signal.SIGKILL
        assert collect_observable_state(load_history(state), *QUERIES) == expected, (
            f"killed at line {kill_line}"
        )


FULL_DISK_SCRIPT = """
from oc_tui.errors import HistoryError
root, padding_file = Path(sys.argv[1]), Path(os.environ["XDG_CACHE_HOME"], "padding_file")
error_count = 0
for free_bytes in range(0, 900_000, 60_000):
    shutil.rmtree(padding_file.with_name("oc-tui"), ignore_errors=True)
    file_system = os.statvfs(padding_file.parent)
    padding_file.write_bytes(bytes(file_system.f_bavail * file_system.f_frsize - free_bytes))
    try:
        assert len(search_ids(load_history(root), "walnut")) == 42
    except HistoryError as error:
        assert "free some space" in str(error), error
        error_count += 1
    padding_file.unlink()
    assert len(search_ids(load_history(root), "walnut")) == 42
print(error_count)
"""


@needs_mounts
def test_full_disk_gives_error_or_complete_result(state, chats, home) -> None:
    rng = random.Random(1)
    state.jsonl.create_chat_with_turns(*(f"walnut {rng.randbytes(2000).hex(' ', 4)}" for _ in range(40)))
    (home / ".cache").mkdir()
    mount_prefix = in_namespace(f"mount -t tmpfs -o size=16m none '{home}/.cache'")
    assert (
        int(
            read_process_output(
                start_python("import shutil" + FULL_DISK_SCRIPT, state.root, prefix=mount_prefix)
            )
        )
        > 1
    )


def overwrite_middle(path: Path) -> None:
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size // 4)
        file.write(b"\xa5" * (size // 2))


CORRUPTIONS = {
    "removed": Path.unlink,
    "emptied": lambda path: os.truncate(path, 0),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "overwritten": overwrite_middle,
}


@pytest.mark.parametrize("corrupt_file", CORRUPTIONS.values(), ids=CORRUPTIONS)
@pytest.mark.parametrize("pattern", ["catalog.sqlite", "meta.json", "*.term", "*.idx", "*.fast", "*.*"])
def test_corrupt_cache_is_rebuilt(state, chats, home, corrupt_file, pattern: str) -> None:
    read_process_output(start_python("load_history(Path(sys.argv[1]))", state.root))
    files = [path for path in (home / ".cache").rglob(pattern) if path.is_file()]
    assert files
    for path in files:
        corrupt_file(path)
    assert run_with_current_history(
        resolve_state_directory(), lambda history: collect_observable_state(history, *QUERIES)
    ) == collect_rebuilt_state(state, *QUERIES)


def test_cache_of_another_format_is_rebuilt(state, chats, home) -> None:
    load_history(state)
    with closing(sqlite3.connect(next((home / ".cache").rglob("catalog.sqlite")))) as catalog:
        catalog.executescript("UPDATE meta SET value = 0 WHERE name = 'format'; DELETE FROM sessions")
    assert collect_observable_state(load_history(state), *QUERIES) == collect_rebuilt_state(state, *QUERIES)


def test_concurrent_commands_see_all_earlier_writes(state, chats) -> None:
    script = """
from oc_tui.history import clear_cache
state_directory = resolve_state_directory(sys.argv[1])
for _ in range(8):
    reply_count = len(list(Path(sys.argv[1]).glob("reply-*")))
    if sys.argv[2] == "clear":
        clear_cache(state_directory)
    message_ids = run_with_current_history(
        state_directory, lambda history: search_ids(history, "ripe"), rebuild=sys.argv[2] == "rebuild"
    )
    assert len(message_ids) == len(set(message_ids)) >= reply_count, (message_ids, reply_count)
"""
    readers = [start_python(script, state.root, role) for role in ("search", "search", "rebuild", "clear")]
    reply_count = 0
    with state.sqlite.hold_open():
        while any(reader.poll() is None for reader in readers) and reply_count < 300:
            chats[reply_count % 2].add_reply("ripe")
            (state.root / f"reply-{reply_count}").touch()
            reply_count += 1
            load_history(state)
    assert [read_process_output(reader) for reader in readers] == [""] * 4
    assert len(search_ids(load_history(state), "ripe")) == reply_count


@pytest.mark.parametrize("change", ["reset", "delete", "purge", "migrate"])
def test_session_moved_during_indexing_is_not_lost(state, store, monkeypatch, change: str) -> None:
    oldest_chat = store.create_chat_with_turns("hi", "walnut")
    store.create_chat_with_turns("hi", "quince")
    pending_changes = [getattr(state if change == "migrate" else oldest_chat, change)]
    monkeypatch.setattr(updater, "PROGRESS_INTERVAL_SECONDS", 0)
    history = load_history(state, progress=lambda _: pending_changes and pending_changes.pop()())
    assert not pending_changes
    assert len(search_ids(history, "walnut")) == (change != "purge")
    assert collect_observable_state(load_history(state), *QUERIES) == collect_rebuilt_state(state, *QUERIES)


def test_clear_removes_only_its_own_cache(state, chats, tmp_path) -> None:
    StateBuilder(tmp_path).jsonl.create_chat_with_turns("elsewhere")
    other = load_history(tmp_path).summarize_index().cache_directory
    cache = load_history(state).summarize_index().cache_directory
    assert clear_cache(resolve_state_directory()) == cache != other
    assert not os.path.exists(cache) and os.path.exists(other)
    assert len(search_ids(load_history(state), "walnut")) == 2


def test_job_does_not_run_on_modified_index(state, chats) -> None:
    generation_directory = Path(load_history(state).summarize_index().cache_directory, "current").resolve()
    with next(generation_directory.glob("text/*.fast")).open("r+b") as file:
        file.write(b"\xff" * 6)
    used_directories = []
    run_with_current_history(
        resolve_state_directory(),
        lambda history: used_directories.append(history._snapshot.generation_directory),
    )
    assert len(used_directories) == 1 and Path(used_directories[0]) != generation_directory


@pytest.mark.parametrize("error_type", [ValueError, KeyError, OSError])
def test_programming_error_is_not_treated_as_corruption(state, chats, monkeypatch, error_type) -> None:
    def raise_error(*_):
        raise error_type("a bug")

    current_link = Path(load_history(state).summarize_index().cache_directory, "current")
    generation_directory = current_link.resolve()
    chats[0].add_reply("walnut again")
    monkeypatch.setattr(BatchPreparer, "prepare_batch", raise_error)
    with pytest.raises(error_type, match="a bug"):
        load_history(state)
    assert current_link.resolve() == generation_directory


def test_invalid_sql_is_not_treated_as_corruption(state, chats, monkeypatch) -> None:
    monkeypatch.setattr(session_tables, "_REPLACE_SESSION", "REPLACE INTO missing_table VALUES (1)")
    with pytest.raises(sqlite3.OperationalError, match="missing_table"):
        load_history(state)


HOLD_LOCK_SCRIPT = """
from oc_tui.index import write_lock
from oc_tui.index.cache_directory import CacheDirectory
write_lock.HEARTBEAT_INTERVAL_SECONDS, write_lock.MIN_HEARTBEAT_CPU_SECONDS = 0.01, 0
with write_lock.acquire_write_lock(CacheDirectory(resolve_state_directory().path)):
    print("locked", flush=True)
    sys.stdin.read()
"""


def test_waiting_for_suspended_writer_times_out_with_its_pid(state, chats, monkeypatch) -> None:
    monkeypatch.setattr(write_lock, "STALL_TIMEOUT_SECONDS", 0.2)
    with start_python(HOLD_LOCK_SCRIPT, stdin=subprocess.PIPE) as writer:
        writer.stdout.readline()
        writer.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(HistoryError, match=f"pid {writer.pid}"):
                load_history(state)
        finally:
            writer.kill()
    assert len(search_ids(load_history(state), "walnut")) == 2


def test_waiting_for_active_writer_does_not_time_out(state, chats, monkeypatch) -> None:
    monkeypatch.setattr(write_lock, "STALL_TIMEOUT_SECONDS", 1.5)
    with start_python(HOLD_LOCK_SCRIPT, stdin=subprocess.PIPE) as writer:
        writer.stdout.readline()
        release_timer = threading.Timer(2, writer.stdin.close)
        history = load_history(state, progress=lambda progress: progress.is_waiting and release_timer.start())
    assert len(search_ids(history, "walnut")) == 2
