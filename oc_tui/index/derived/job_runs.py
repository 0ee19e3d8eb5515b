"""Cron jobs and their runs. OpenClaw prunes its run log, so a cron session that it lacks is a run too."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from oc_tui.index.derived.message_keys import MAX_MESSAGE_INDEX
from oc_tui.index.derived.schema import JOB_COLUMNS, LOGGED_RUN_COLUMNS, LoggedRun
from oc_tui.index.derived.stale_sessions import MARK_STALE_SQL
from oc_tui.models import Message, PositionedMessage

if TYPE_CHECKING:
    from oc_tui.openclaw.models import CronJob, CronRun

MAX_ERROR_LENGTH = 4096

_CLOCK_TOLERANCE_MS = 1000
_MAX_START_DELAY_MS = 600_000
"""How long after a run has started its transcript can begin."""


class OutcomeExtractor:
    """Records how a session's last reply ended, which is the outcome of a run that is not logged."""

    DELETE_STATEMENTS: ClassVar[Sequence[str]] = (
        "DELETE FROM session_outcomes WHERE session_rowid = :session_rowid AND :message_index = 0",
        "DELETE FROM webhook_sessions WHERE session_rowid = :session_rowid AND :message_index = 0",
    )

    def __init__(self, session_rowid: int, state: Any = None) -> None:
        self._session_rowid = session_rowid

    def export_state(self) -> Any:
        return None

    def extract_records(self, batch: Sequence[PositionedMessage]) -> list[tuple[str, list[Any]]]:
        statements: list[tuple[str, list[Any]]] = []
        if batch[0].message_index == 0 and _is_webhook_prompt(batch[0].message):
            statements.append(("REPLACE INTO webhook_sessions VALUES (?)", [(self._session_rowid,)]))
        for _, message, _ in reversed(batch):
            if message.role == "assistant" and (message.usage or message.label == "error"):
                row = self._session_rowid, *_get_outcome(message)
                return [*statements, ("REPLACE INTO session_outcomes VALUES (?, ?, ?)", [row])]
        return statements


def _is_webhook_prompt(message: Message) -> bool:
    return any(
        part.kind == "metadata" and "Job ID: " in part.text and " | Received:" in part.text
        for part in message.parts
    )


def _get_outcome(reply: Message) -> tuple[str, str]:
    """Return the status and the error of a run whose last reply is `reply`."""
    if reply.label in ("error", "aborted"):
        error = next((part.text for part in reply.parts if part.kind == "error"), reply.label)
        return "error", error[:MAX_ERROR_LENGTH]
    return "unknown" if any(part.tool for part in reply.parts) else "ok", ""


def replace_jobs(database: sqlite3.Connection, jobs: Iterable["CronJob"], runs: Iterable["CronRun"]) -> None:
    """Replace the rows that came from cron stores, and mark the sessions of changed runs as stale."""
    database.execute("DELETE FROM jobs")
    database.executemany(
        f"REPLACE INTO jobs VALUES ({_format_parameters(JOB_COLUMNS.replace('job_id', 'id'))})",
        [job._asdict() for job in jobs],
    )
    sql = f"SELECT rowid, {LOGGED_RUN_COLUMNS} FROM job_runs WHERE session_id IS NOT NULL"
    old_rowids = {LoggedRun(*run): rowid for rowid, *run in database.execute(sql)}
    new_runs = {
        LoggedRun(
            run.job_id,
            run.started_at,
            run.duration_ms,
            run.status,
            run.error,
            run.agent,
            run.session_id,
            run.job_name,
        )
        for run in runs
    }
    removed_runs, added_runs = old_rowids.keys() - new_runs, new_runs - old_rowids.keys()
    affected_sessions_sql = f"""
        SELECT rowid FROM sessions WHERE id = :session_id
        UNION SELECT session_rowid FROM job_runs WHERE job_id = :job_id AND session_rowid IS NOT NULL
        AND started_at BETWEEN :started_at - {_CLOCK_TOLERANCE_MS}
        AND :started_at + ifnull(:duration_ms, 0)"""
    stale_rowids = {
        rowid
        for run in removed_runs | added_runs
        for (rowid,) in database.execute(affected_sessions_sql, run._asdict())
    }
    database.executemany(
        MARK_STALE_SQL,
        [{"session_rowid": rowid, "message_index": MAX_MESSAGE_INDEX} for rowid in stale_rowids],
    )
    database.executemany("DELETE FROM job_runs WHERE rowid = ?", [(old_rowids[run],) for run in removed_runs])
    database.executemany("INSERT INTO job_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", added_runs)


def _format_parameters(columns: str) -> str:
    return ", ".join(f":{column.strip()}" for column in columns.split(","))


def update_job_runs(database: sqlite3.Connection) -> None:
    """Link logged runs to stale sessions, and derive a run from each other stale cron transcript."""
    from oc_tui.openclaw.stores.cron import DERIVED_ID_PREFIX

    is_stale = "session_rowid IN (SELECT session_rowid FROM stale_sessions)"
    stale_sessions = (
        "FROM stale_sessions CROSS JOIN sessions ON sessions.rowid = stale_sessions.session_rowid"
    )
    database.execute(f"DELETE FROM job_runs WHERE {is_stale} AND session_id IS NULL")
    database.execute(f"""
        UPDATE job_runs SET session_rowid = ifnull(
            (SELECT rowid FROM sessions WHERE id = session_id AND sessions.agent = job_runs.agent),
            (SELECT rowid FROM sessions WHERE id = session_id))
        WHERE {is_stale} OR (session_id IN (SELECT id {stale_sessions}) AND +session_rowid IS NULL)""")
    is_unlinked_transcript = """job != '' AND entry_count AND source_kind != 'run_log'
        AND sessions.rowid NOT IN (SELECT session_rowid FROM webhook_sessions)
        AND NOT EXISTS (SELECT 1 FROM job_runs WHERE job_runs.session_rowid = sessions.rowid)"""
    # Some logged runs do not name their session. It is the one that started while the job was running.
    unnamed_runs = database.execute(f"""
        SELECT sessions.rowid, run.rowid {stale_sessions}
        CROSS JOIN job_runs AS run ON run.rowid = (
            SELECT rowid FROM job_runs WHERE job_id = job AND session_id IS NOT NULL
            AND job_runs.started_at BETWEEN sessions.started_at - {_MAX_START_DELAY_MS}
                AND sessions.started_at + {_CLOCK_TOLERANCE_MS}
            ORDER BY job_runs.started_at DESC)
        WHERE {is_unlinked_transcript} AND session_id LIKE '{DERIVED_ID_PREFIX}%'
        AND sessions.started_at <= run.started_at + ifnull(duration_ms, 0)""")
    database.executemany("UPDATE job_runs SET session_rowid = ? WHERE rowid = ?", unnamed_runs.fetchall())
    database.execute(f"""
        INSERT INTO job_runs
        SELECT job, started_at, max(0, updated_at - started_at),
            coalesce(nullif(run_status, ''), status, 'unknown'),
            CASE WHEN run_status = 'ok' THEN '' ELSE ifnull(error, '') END,
            agent, NULL, title, sessions.rowid
        {stale_sessions} LEFT JOIN session_outcomes USING (session_rowid)
        WHERE {is_unlinked_transcript}""")
