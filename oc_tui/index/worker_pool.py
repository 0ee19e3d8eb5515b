"""Runs indexing tasks in worker processes and merges their events."""

import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Pipe, wait
from typing import Self

from oc_tui.errors import HistoryError
from oc_tui.index.session_indexer import IndexEvent, IndexTask, SessionFinished


class _Worker:
    def __init__(self) -> None:
        self.connection, child_connection = Pipe()
        with child_connection:
            descriptor = child_connection.fileno()
            # A new interpreter inherits no threads, locks or SQLite connections, as a fork would.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "oc_tui.index.worker_process", str(descriptor)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[descriptor],
            )
        self.pending_task_count = 0

    def send_tasks(self, task_count: int, pickled_tasks: bytes) -> None:
        """Call it only while the worker is idle: otherwise both processes could block in a write."""
        self.pending_task_count = task_count
        try:
            self.connection.send_bytes(pickled_tasks)
        except OSError:
            raise self._build_exit_error() from None

    def receive_events(self) -> list[IndexEvent]:
        try:
            events: list[IndexEvent] | Exception = self.connection.recv()
        except (EOFError, OSError):
            raise self._build_exit_error() from None
        if isinstance(events, Exception):
            raise events
        self.pending_task_count -= sum(isinstance(event, SessionFinished) for event in events)
        return events

    def close(self) -> None:
        with self.connection, self._process:
            self._process.kill()

    def _build_exit_error(self) -> HistoryError:
        return HistoryError(
            f"an indexing worker (pid {self._process.pid}) exited with status {self._process.wait()}; "
            "check the free memory and run the command again"
        )


class WorkerPool:
    """A worker blocks while its events are unread, which bounds the memory for a session of any size."""

    def __init__(self, task_groups: Iterable[list[IndexTask]]) -> None:
        self._task_groups = deque((len(tasks), pickle.dumps(tasks)) for tasks in task_groups)
        self._workers: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()

    def start_workers(self, worker_count: int) -> None:
        for _ in range(min(worker_count, len(self._task_groups))):
            self._workers.append(_Worker())
        for worker in self._workers:
            self._assign_tasks(worker)

    def generate_events(self) -> Iterator[IndexEvent]:
        """Yield the events of all tasks. Those of one session are in order; sessions are interleaved."""
        while busy_workers := [worker for worker in self._workers if worker.pending_task_count]:
            ready_connections = wait([worker.connection for worker in busy_workers])
            for worker in (worker for worker in busy_workers if worker.connection in ready_connections):
                events = worker.receive_events()
                self._assign_tasks(worker)
                yield from events

    def _assign_tasks(self, worker: _Worker) -> None:
        if self._task_groups and not worker.pending_task_count:
            worker.send_tasks(*self._task_groups.popleft())
