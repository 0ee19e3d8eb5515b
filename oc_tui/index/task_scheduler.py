"""Decides where indexing tasks run and in which order."""

import os
from collections.abc import Generator
from contextlib import closing, nullcontext

from oc_tui.index.session_indexer import IndexEvent, IndexTask, index_sessions
from oc_tui.openclaw.stores.sqlite_connection import DatabasePool

MIN_PARALLEL_BYTES = 4_000_000
"""Less work than this takes no longer than starting workers."""
TASK_GROUP_BYTES = 1_000_000
SESSION_OVERHEAD_BYTES = 4000
"""The fixed cost of a session, as the size of a transcript that takes as long."""
MAX_WORKER_COUNT = 8
"""The one process that writes the index cannot keep up with more."""


class TaskSchedule:
    """Keeps the tasks for workers serialized: as objects, those of 80,000 sessions take 200 MB."""

    def __init__(self, tasks: list[IndexTask]) -> None:
        self.total_bytes = sum(task.session_sources.primary_size_bytes for task in tasks)
        work_bytes, self._worker_count = sum(map(_estimate_work, tasks)), min(count_cpus(), MAX_WORKER_COUNT)
        self._local_tasks, self._pool = tasks, None
        if work_bytes >= MIN_PARALLEL_BYTES and self._worker_count > 1:
            from oc_tui.index.worker_pool import WorkerPool

            groups = _group_tasks(tasks)
            # This process indexes the first group while the workers import their modules.
            is_first_group_small = sum(map(_estimate_work, groups[0])) <= TASK_GROUP_BYTES
            self._local_tasks = groups.pop(0) if is_first_group_small else []
            self._pool = WorkerPool(_move_large_groups_first(groups, work_bytes, self._worker_count))

    def generate_events(self) -> Generator[IndexEvent, None, None]:
        """Run the tasks, which start roughly in the given order."""
        with closing(DatabasePool()) as databases, self._pool or nullcontext():
            if self._pool:
                self._pool.start_workers(self._worker_count)
            yield from index_sessions(self._local_tasks, databases)
            if self._pool:
                yield from self._pool.generate_events()


def count_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _estimate_work(task: IndexTask) -> int:
    size_bytes = 0 if task.checkpoint else task.session_sources.primary_size_bytes
    return size_bytes + SESSION_OVERHEAD_BYTES


def _group_tasks(tasks: list[IndexTask]) -> list[list[IndexTask]]:
    groups: list[list[IndexTask]] = []
    group_bytes = 0
    for task in tasks:
        group_bytes += (task_bytes := _estimate_work(task))
        if not groups or group_bytes > TASK_GROUP_BYTES:
            groups.append([])
            group_bytes = task_bytes
        groups[-1].append(task)
    return groups


def _move_large_groups_first(
    groups: list[list[IndexTask]], total_bytes: int, worker_count: int
) -> list[list[IndexTask]]:
    """A large session that starts last leaves the other workers idle. One worker keeps the given order."""
    min_bytes = total_bytes / (16 * worker_count)
    sizes = [sum(map(_estimate_work, group)) for group in groups]
    largest_indexes = sorted(range(len(groups)), key=sizes.__getitem__, reverse=True)[: worker_count - 1]
    moved_indexes = [index for index in largest_indexes if sizes[index] > max(min_bytes, TASK_GROUP_BYTES)]
    return [groups[index] for index in moved_indexes] + [
        group for index, group in enumerate(groups) if index not in moved_indexes
    ]
