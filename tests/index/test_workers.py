"""Indexing in worker processes gives the same index as indexing in one process."""

import os
import select
import signal

import pytest

from oc_tui.errors import HistoryError
from oc_tui.index import task_scheduler, text_writer, updater, worker_pool
from oc_tui.index.session_indexer import IndexTask
from oc_tui.index.writer import Writer
from oc_tui.openclaw.models import SessionMetadata
from oc_tui.openclaw.sessions import SessionSources
from tests.engine.support import (
    collect_observable_state,
    collect_rebuilt_state,
    load_history,
    search_ids,
    start_python,
)

QUERIES = ("walnut", "uinc", "in:command medlar")


@pytest.fixture
def chats(state):
    chats = []
    for store in (state.jsonl, state.sqlite):
        chat = store.create_chat_with_turns(
            "hi", *(f"walnut {index} {'quince ' * 3000}" for index in range(9))
        )
        chat.add_command("echo medlar", exit_code=1)
        chats += [chat, chat.fork(), store.create_chat_with_turns("walnut")]
    return chats


def enable_workers(monkeypatch) -> list[worker_pool._Worker]:
    """Index every session in a worker, commit after each event, and return the list of started workers."""
    workers = []

    class RecordedWorker(worker_pool._Worker):
        def __init__(self) -> None:
            super().__init__()
            workers.append(self)

    monkeypatch.setattr(worker_pool, "_Worker", RecordedWorker)
    monkeypatch.setattr(task_scheduler, "MIN_PARALLEL_BYTES", 0)
    monkeypatch.setattr(task_scheduler, "TASK_GROUP_BYTES", 0)
    monkeypatch.setattr(task_scheduler, "count_cpus", lambda: 3)
    monkeypatch.setattr(updater, "COMMIT_INTERVALS_SECONDS", (0, 0, 0, 60))
    return workers


def test_workers_build_and_update_the_same_index(state, chats) -> None:
    for _ in range(2):
        with pytest.MonkeyPatch.context() as monkeypatch:
            workers = enable_workers(monkeypatch)
            history = load_history(state)
        assert [worker._process.returncode is not None for worker in workers] == [True] * 3
        assert collect_observable_state(history, *QUERIES) == collect_rebuilt_state(state, *QUERIES)
        chats[0].rewrite("walnut 3", "medlar")
        for chat in chats[1:]:
            chat.add_reply("walnut again")


def test_small_update_starts_no_worker(state, chats, monkeypatch) -> None:
    monkeypatch.delattr(worker_pool, "_Worker")
    assert search_ids(load_history(state), "walnut")


def test_killed_worker_is_reported_and_next_update_recovers(state, chats) -> None:
    with pytest.MonkeyPatch.context() as monkeypatch:
        enable_workers(monkeypatch)
        send_tasks = worker_pool._Worker.send_tasks
        monkeypatch.setattr(
            worker_pool._Worker,
            "send_tasks",
            lambda worker, *tasks: (worker._process.kill(), send_tasks(worker, *tasks)),
        )
        with pytest.raises(HistoryError, match=r"worker \(pid \d+\) exited with status -9"):
            load_history(state)
    assert collect_observable_state(load_history(state), *QUERIES) == collect_rebuilt_state(state, *QUERIES)


def test_exception_in_worker_is_raised_with_its_traceback() -> None:
    task_without_sources = IndexTask(1, SessionSources("main", "id", [], SessionMetadata(0, "")), True)
    with worker_pool.WorkerPool([[task_without_sources]]) as pool:
        pool.start_workers(1)
        with pytest.raises(ValueError, match=r"session_indexer\.py"):
            list(pool.generate_events())


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="needs pidfd_open")
def test_worker_exits_when_parent_is_killed() -> None:
    script = """
import signal
from oc_tui.index.worker_pool import _Worker
worker = _Worker()
print(worker._process.pid, flush=True)
signal.pause()
"""
    with start_python(script) as parent, open(os.pidfd_open(int(parent.stdout.readline()))) as worker:
        parent.send_signal(signal.SIGKILL)
        assert select.select([worker], [], [], 60)[0]


def test_large_documents_are_committed_before_they_fill_the_queue(state, chats) -> None:
    commit_count, commit = 0, Writer.commit

    def count_commit(writer: Writer) -> None:
        nonlocal commit_count
        commit_count += 1
        commit(writer)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Writer, "commit", count_commit)
        monkeypatch.setattr(text_writer, "MAX_QUEUED_BYTES", 100_000)
        monkeypatch.setattr(text_writer, "MAX_INCREMENTAL_BYTES", 0)
        history = load_history(state)
    assert commit_count > 3
    assert collect_observable_state(history, *QUERIES) == collect_rebuilt_state(state, *QUERIES)
