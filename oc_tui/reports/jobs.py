"""Cron jobs with their runs. A query's words select jobs by name, id or error; its filters select runs."""

from collections.abc import Iterable
from functools import cached_property

from oc_tui.index.derived.message_keys import MAX_MESSAGE_INDEX, build_key_range_sql, split_message_key
from oc_tui.models import Session, UsageTotals
from oc_tui.query.parser import parse_query
from oc_tui.reports.models import JobRun, JobSummary
from oc_tui.reports.scope import ReportScope, build_message_scope, build_time_sql, matches_words
from oc_tui.reports.usage_queries import UsageCalculator, build_totals
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.filters import SearchFilters

RECENT_RUN_COUNT = 60
_START_TIME_TOLERANCE_MS = 1000


class JobReport:
    def __init__(self, repository: SessionRepository, text: str, is_typing: bool) -> None:
        self._repository, self._fetch_rows = repository, repository.snapshot.fetch_rows
        query = parse_query(text)
        filters = SearchFilters(repository, query, is_typing)
        self.warnings, self._words = filters.warnings, query.words
        self._has_failures = filters.flags.get("error")
        self._scope = build_message_scope(repository, filters, flags=False)
        if (message_keys := self._scope.message_keys) is not None:
            rowids = filters.restrict_rowids({split_message_key(key)[0] for key in message_keys})
            self._scope = ReportScope(rowids, filters.time_ranges)
        self._in_scope = build_run_sql(self._scope)
        self._calculator = UsageCalculator(repository)

    @cached_property
    def jobs(self) -> list[JobSummary]:
        """The jobs whose last run failed come first, then the others, each by their last run."""
        run_counts = self._fetch_rows(f"""
            SELECT job_id, sum(status != 'skipped'), sum(status = 'error'), max(started_at * (status = 'ok')),
                max(started_at * (status = 'error'))
            FROM job_runs WHERE {self._in_scope} GROUP BY job_id""")
        counts_by_id = {job_id: counts for job_id, *counts in run_counts}
        if self._scope.is_unrestricted:
            for (job_id,) in self._fetch_rows("SELECT job_id FROM jobs WHERE NOT is_builtin OR last_run_at"):
                counts_by_id.setdefault(job_id, [0, 0, 0, 0])
        names = find_job_names(self._repository, counts_by_id)
        groups = self._calculator.sum_groups(self._scope, "job")
        usage = {job_id: build_totals("", "", [sums]) for job_id, _, _, sums in groups}
        jobs = [
            self._summarize_job(job_id, names[job_id], usage.get(job_id, UsageTotals("")), *counts)
            for job_id, counts in counts_by_id.items()
        ]
        return sorted(
            filter(self._matches_query, jobs),
            key=lambda job: (job.last_status != "error", -job.last_run_at, job.id),
        )

    def count_runs(self, job_id: str) -> int:
        """Return the number of rows that `list_runs` has for a job. It includes skipped runs."""
        sql = f"SELECT count(*) FROM job_runs WHERE job_id = ? AND {self._in_scope}"
        return int(self._fetch_rows(sql, job_id)[0][0])

    def list_runs(self, job_id: str, offset: int, limit: int) -> list[JobRun]:
        """Return a page of a job's runs, newest first."""
        sql = f"""
            SELECT started_at, duration_ms, status, error, session_rowid FROM job_runs
            WHERE job_id = ? AND {self._in_scope} ORDER BY started_at DESC LIMIT ? OFFSET ?"""
        runs = []
        for started_at, duration_ms, status, error, rowid in self._fetch_rows(sql, job_id, limit, offset):
            session, first_index, last_index = locate_run(self._repository, rowid, started_at)
            usage = (
                self._calculator.sum_messages(rowid, first_index, last_index) if session else UsageTotals("")
            )
            provider_error = self._find_provider_error(session, last_index) if status == "error" else ""
            runs.append(
                JobRun(
                    job_id,
                    started_at,
                    duration_ms,
                    status,
                    error,
                    provider_error * (provider_error != error),
                    usage,
                    session,
                    max(0, last_index),
                )
            )
        return runs

    def _find_provider_error(self, session: Session | None, message_index: int) -> str:
        if session is None or message_index < 0:
            return ""
        message = self._repository.open_transcript(session)[message_index]
        return next((part.text for part in message.parts if part.kind == "error" and message.model), "")

    def _matches_query(self, job: JobSummary) -> bool:
        has_failures = bool(job.failure_count) or job.last_status == "error"
        return self._has_failures in (None, has_failures) and matches_words(
            f"{job.name}\n{job.id}\n{job.last_error}", self._words
        )

    def _summarize_job(
        self,
        job_id: str,
        name: str,
        usage: UsageTotals,
        run_count: int,
        failure_count: int,
        last_success_at: int,
        last_failure_at: int,
    ) -> JobSummary:
        runs = f"FROM job_runs WHERE job_id = ? AND {self._in_scope}"
        recent_runs = self._fetch_rows(
            f"SELECT status, started_at, agent {runs} ORDER BY started_at DESC LIMIT {RECENT_RUN_COUNT}",
            job_id,
        )
        last_status = "error" if last_failure_at > last_success_at else "ok" if last_success_at else ""
        streak_sql = f"SELECT count(*) {runs} AND status = ? AND started_at > ?"
        streak_start = min(last_success_at, last_failure_at)
        error_sql = f"SELECT error {runs} AND started_at = ? AND status = 'error'"
        errors = self._fetch_rows(error_sql, job_id, last_failure_at) if last_status == "error" else []
        job = JobSummary(
            id=job_id,
            name=name,
            agent=recent_runs[0][2] if recent_runs else "",
            schedule="",
            is_enabled=None,
            run_count=run_count,
            failure_count=failure_count,
            last_status=last_status,
            streak_length=self._fetch_rows(streak_sql, job_id, last_status, streak_start)[0][0],
            last_error=errors[0][0] if errors else "",
            last_run_at=recent_runs[0][1] if recent_runs else 0,
            last_success_at=last_success_at,
            next_run_at=0,
            recent_statuses=tuple(status for status, _, _ in reversed(recent_runs)),
            usage=usage,
        )
        return self._apply_stored_state(job, max(last_success_at, last_failure_at))

    def _apply_stored_state(self, job: JobSummary, last_outcome_at: int) -> JobSummary:
        """The scheduler's own record of the last run outlives the run log, so it wins unless it is older."""
        sql = """SELECT agent, is_enabled, schedule, next_run_at,
            last_status, consecutive_failure_count, last_error, last_run_at FROM jobs WHERE job_id = ?"""
        if not (rows := self._fetch_rows(sql, job.id)):
            return job
        agent, is_enabled, schedule, next_run_at, status, failure_streak, error, run_at = rows[0]
        job = job._replace(
            agent=agent or job.agent, is_enabled=bool(is_enabled), schedule=schedule, next_run_at=next_run_at
        )
        is_current = run_at + _START_TIME_TOLERANCE_MS >= last_outcome_at
        if not (self._scope.is_unrestricted and is_current and status in ("ok", "error")):
            return job
        streak_length = job.streak_length if status == job.last_status else 1
        job = job._replace(last_status=status, last_run_at=max(job.last_run_at, run_at))
        if status == "ok":
            return job._replace(
                streak_length=streak_length, last_error="", last_success_at=run_at or job.last_success_at
            )
        return job._replace(streak_length=failure_streak or streak_length, last_error=error or job.last_error)


def build_run_sql(scope: ReportScope) -> str:
    """Return the condition on `job_runs` for the sessions and times of `scope`."""
    return (
        f"{build_time_sql('started_at', scope.time_ranges)} AND {scope.build_session_sql('+session_rowid')}"
    )


def find_job_names(repository: SessionRepository, job_ids: Iterable[str]) -> dict[str, str]:
    """Return each job's current name, else that of its last named run, else its id."""
    sql = """SELECT coalesce(
        (SELECT nullif(name, '') FROM jobs WHERE job_id = ?1),
        (SELECT job_name FROM job_runs WHERE job_id = ?1 AND job_name != '' ORDER BY started_at DESC), ?1)"""
    return {job_id: repository.snapshot.fetch_rows(sql, job_id)[0][0] for job_id in job_ids}


def locate_run(
    repository: SessionRepository, session_rowid: int | None, started_at: int
) -> tuple[Session | None, int, int]:
    """Return a run's session and its first and last message indexes. Several runs can share a session."""
    if not (sessions := repository.get_sessions([session_rowid] if session_rowid else [])):
        return None, 0, -1
    fetch_rows = repository.snapshot.fetch_rows
    sql = "SELECT min(started_at) FROM job_runs WHERE session_rowid = ? AND started_at > ?"
    is_shared = len(fetch_rows("SELECT 1 FROM job_runs WHERE session_rowid = ? LIMIT 2", session_rowid)) > 1
    if not is_shared:
        return sessions[0], 0, sessions[0].entry_count - 1
    next_run_at = fetch_rows(sql, session_rowid, started_at)[0][0] or 2**62
    sql = f"""SELECT min(message_key), max(message_key) FROM message_usage
        WHERE {build_key_range_sql("?1")} AND timestamp >= ?2 AND timestamp < ?3"""
    first_key, last_key = fetch_rows(sql, session_rowid, started_at, next_run_at)[0]
    if first_key is None:
        return sessions[0], 0, -1
    return sessions[0], first_key & MAX_MESSAGE_INDEX, last_key & MAX_MESSAGE_INDEX


def find_failed_runs(repository: SessionRepository, sessions: Iterable[Session]) -> set[int]:
    """Return the rowids of those cron sessions whose last run failed."""
    return _select_failed_runs(repository, [session.rowid for session in sessions if session.job])


def find_all_failed_runs(repository: SessionRepository) -> set[int]:
    """Return the rowids of all cron sessions whose last run failed, or whose `run_status` says so."""
    return repository.snapshot.memoize("failed runs", lambda: _select_all_failed_runs(repository))


def _select_all_failed_runs(repository: SessionRepository) -> set[int]:
    fetch_rows = repository.snapshot.fetch_rows
    candidates = fetch_rows("""
        SELECT sessions.rowid FROM job_runs CROSS JOIN sessions ON sessions.rowid = session_rowid
        WHERE status = 'error' AND job != ''
    """)
    marked_rows = fetch_rows("SELECT rowid FROM sessions WHERE run_status = 'error'")
    failed_rowids = _select_failed_runs(repository, [rowid for (rowid,) in candidates])
    return failed_rowids | {rowid for (rowid,) in marked_rows}


def _select_failed_runs(repository: SessionRepository, rowids: list[int]) -> set[int]:
    sql = """SELECT value FROM json_each(?) WHERE 'error' = (
        SELECT status FROM job_runs WHERE session_rowid = value ORDER BY +started_at DESC)"""
    return {rowid for (rowid,) in repository.snapshot.fetch_rows(sql, rowids)} if rowids else set()
