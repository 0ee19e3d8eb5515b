"""Writes cron jobs and their runs for tests."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

CRON_LAYOUTS = ("tasks", "logs", "files")
"""The layouts of releases from 2026.8, of 2026.7, and of earlier ones."""

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS cron_jobs (job_id PRIMARY KEY, name, enabled, agent_id, job_json, state_json);
"""
_RUN_SCHEMAS = {
    "tasks": """
        CREATE TABLE IF NOT EXISTS task_runs
            (runtime, source_id, label, agent_id, status, started_at, ended_at, error, detail_json);
        CREATE TABLE IF NOT EXISTS cron_run_receipts
            (job_id, status, started_at_ms, finished_at_ms, error_text);""",
    "logs": "CREATE TABLE IF NOT EXISTS cron_run_logs (job_id, ts, status, error, entry_json);",
}


class CronBuilder:
    def __init__(self, state_path: Path, layout: str) -> None:
        self.layout = layout
        self.directory, self.database_path = state_path / "cron", state_path / "state" / "openclaw.sqlite"
        self._jobs: dict[str, dict[str, Any]] = {}
        if layout == "files":
            (self.directory / "runs").mkdir(parents=True, exist_ok=True)
        else:
            self.database_path.parent.mkdir(exist_ok=True)
            with closing(sqlite3.connect(self.database_path)) as database:
                database.executescript(_SCHEMA + _RUN_SCHEMAS[layout])

    def execute(self, statement: str, *values: Any) -> None:
        with closing(sqlite3.connect(self.database_path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(statement, values)

    def add_job(self, job_id: str, name: str, agent: str = "main", **state: Any) -> None:
        """Add or replace a job. `state` has OpenClaw's field names, such as `consecutiveErrors`."""
        schedule = {"kind": "cron", "expr": "0 7 * * *"}
        job = {"id": job_id, "name": name, "agentId": agent, "enabled": True, "schedule": schedule}
        self._jobs[job_id] = job | {"state": state}
        if self.layout == "files":
            (self.directory / "jobs.json").write_text(json.dumps({"jobs": list(self._jobs.values())}))
        else:
            self._insert_row("cron_jobs", job_id, name, 1, agent, json.dumps(job), json.dumps(state))

    def add_run(
        self,
        job_id: str,
        *,
        at: int,
        status: str = "ok",
        error: str | None = None,
        session_id: str | None = None,
        duration_ms: int = 1000,
    ) -> None:
        job, ended_at = self._jobs[job_id], at + duration_ms
        run = {"status": status, "error": error, "sessionId": session_id}
        run |= {"runAtMs": at, "durationMs": duration_ms}
        log_entry = json.dumps({"ts": ended_at, "jobId": job_id, "action": "finished", **run})
        if self.layout == "files":
            with (self.directory / "runs" / f"{job_id}.jsonl").open("a") as file:
                print(log_entry, file=file)
        elif self.layout == "logs":
            self._insert_row("cron_run_logs", job_id, ended_at, status, error, log_entry)
        else:
            task = ("cron", job_id, job["name"], job["agentId"], "failed" if error else "succeeded")
            self._insert_row("task_runs", *task, at, ended_at, error, json.dumps(run))
            self._insert_row("cron_run_receipts", job_id, status, at, ended_at, error)

    def _insert_row(self, table: str, *values: Any) -> None:
        self.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", *values)
