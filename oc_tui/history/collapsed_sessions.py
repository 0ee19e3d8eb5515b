"""The session list in which one run stands for all runs of a job, so that the others need not be loaded."""

import json
from collections.abc import Collection
from typing import NamedTuple

from oc_tui.history.history import History
from oc_tui.history.session_listing import list_session_rowids
from oc_tui.models import Session

JobKey = tuple[str, str]
"""Agent and job name."""


class RunCounts(NamedTuple):
    run_count: int
    failure_count: int


class CollapsedSessions:
    """The sessions of a query that is being typed, in the order `recent`. A pinned run is never collapsed."""

    def __init__(self, history: History, query: str) -> None:
        from oc_tui.reports.jobs import find_all_failed_runs  # A launch with a query lists no sessions.

        self._repository = repository = history.repository
        self._rowids = list_session_rowids(repository, query, "recent", is_typing=True)
        self._failed_rowids = find_all_failed_runs(repository)
        self._runs_by_job: dict[JobKey, set[int]] = {}
        unpinned_rowids = set(self._rowids) - repository.pinned_rowids
        sql = """SELECT agent, job, json_group_array(rowid) FROM sessions WHERE job != ''
            GROUP BY agent, kind, job"""  # In the order of the index `sessions_by_kind`.
        for agent, job, rowids in repository.snapshot.fetch_rows(sql):
            if runs := unpinned_rowids.intersection(json.loads(rowids)):
                self._runs_by_job.setdefault((agent, job), set()).update(runs)
        self.session_count = len(self._rowids)
        self.counts_by_job = {
            job_key: RunCounts(len(runs), len(runs & self._failed_rowids))
            for job_key, runs in self._runs_by_job.items()
        }

    def load_sessions(self, expanded_jobs: Collection[JobKey]) -> list[Session]:
        """Of a job that is not in `expanded_jobs`, return only the newest run. Failed runs are marked."""
        indexes = {rowid: index for index, rowid in enumerate(self._rowids)}
        hidden_rowids: set[int] = set()
        for job_key, runs in self._runs_by_job.items():
            if job_key not in expanded_jobs:
                hidden_rowids |= runs - {min(runs, key=indexes.__getitem__)}
        sessions = self._repository.get_sessions(
            rowid for rowid in self._rowids if rowid not in hidden_rowids
        )
        return apply_failed_status(sessions, self._failed_rowids)


def apply_failed_status(sessions: list[Session], failed_rowids: set[int]) -> list[Session]:
    return [
        session._replace(run_status="error") if session.rowid in failed_rowids else session
        for session in sessions
    ]
