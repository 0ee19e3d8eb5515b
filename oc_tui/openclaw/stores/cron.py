"""Cron jobs and their runs, from the shared database or from the files of releases before 2026.7."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from oc_tui.models import ReadError
from oc_tui.openclaw.discovery import SHARED_DATABASE_PATH
from oc_tui.openclaw.json_values import JsonObject, as_count, as_name, as_object, as_timestamp
from oc_tui.openclaw.models import (
    CronJob,
    CronRecords,
    CronRun,
    MetadataRank,
    SessionMetadata,
    SourceRank,
    Store,
    StoreListing,
    StoreRecord,
    TranscriptSource,
    find_changed_items,
)
from oc_tui.openclaw.session_metadata import get_key_agent, parse_run_status
from oc_tui.openclaw.stores.jsonl_decoder import DecodeErrorLog, decode_entries, read_lines
from oc_tui.openclaw.stores.sqlite_connection import Database, build_read_error, decode_column
from oc_tui.text.sanitize import strip_control_characters

DERIVED_ID_PREFIX = "run-"
MISSING_ERROR_TEXT = "The run failed, and OpenClaw recorded no error message."

# For each table of runs: its column of JSON, a condition, and the columns that repeat fields of that JSON.
_RUN_TABLES = {
    "cron_run_receipts": (
        "no_json",
        "finished_at_ms IS NOT NULL",
        {"job_id": "jobId", "agent_id": "agentId", "status": "status", "error_text": "error"}
        | {"started_at_ms": "runAtMs", "finished_at_ms": "ts"},
    ),
    "cron_run_logs": (
        "entry_json",
        "1",
        {"job_id": "jobId", "status": "status", "error": "error", "summary": "summary", "ts": "ts"}
        | {"session_id": "sessionId", "session_key": "sessionKey"}
        | {"run_at_ms": "runAtMs", "duration_ms": "durationMs"},
    ),
    "task_runs": (
        "detail_json",
        "runtime = 'cron'",
        {
            "source_id": "jobId",
            "label": "jobName",
            "agent_id": "agentId",
            "status": "status",
            "error": "error",
        }
        | {"child_session_key": "sessionKey", "started_at": "runAtMs", "ended_at": "ts"},
    ),
}


def read_cron_store(store: Store) -> CronRecords:
    """Return the jobs and the finished runs, oldest first. The database overrides the files."""
    reader = _CronReader()
    # A file that a migration renamed is older than one with the original name.
    for name in sorted(
        store.files, key=lambda name: (not name.endswith(".migrated"), "-state" in name, name)
    ):
        if name != SHARED_DATABASE_PATH:
            reader.read_file(os.path.join(store.path, name))
    if SHARED_DATABASE_PATH in store.files:
        reader.read_database(os.path.join(os.path.dirname(store.path), SHARED_DATABASE_PATH))
    return reader.build_records()


def list_cron_store(store: Store, previous_state: Any) -> StoreListing:
    """List the status of each run, and a source for each failed run in case it has no transcript."""
    _, runs, errors = read_cron_store(store)
    runs_by_session = {run.session_id: run for run in runs if run.status != "skipped"}
    signatures = {
        session_id: (run.job_id, run.job_name, run.agent, run.started_at, run.status, run.error)
        for session_id, run in runs_by_session.items()
    }
    items = {
        session_id: _build_run_records(store, runs_by_session[session_id]) if session_id in signatures else []
        for session_id in find_changed_items(signatures, previous_state or {})
    }
    return StoreListing(items, signatures, errors)


def _build_run_records(store: Store, run: CronRun) -> list[StoreRecord]:
    key = f"agent:{run.agent}:cron:{run.job_id}"
    metadata = SessionMetadata(MetadataRank.RUN_LOG, key, "cron", name=run.job_name, run_status=run.status)
    records = [StoreRecord(run.agent, run.session_id, metadata)]
    if run.status == "error":
        error = run.error or MISSING_ERROR_TEXT
        source = TranscriptSource(SourceRank.RUN_LOG, run.session_id, store.path, (), 0, run.started_at)
        records.append(StoreRecord(run.agent, run.session_id, source._replace(error=error)))
    return records


class _CronReader:
    """Collects jobs and runs as JSON objects, with the field names of the oldest layout."""

    def __init__(self) -> None:
        self._jobs: dict[str, JsonObject] = {}
        self._runs: dict[tuple[str, int], JsonObject] = {}
        self._deleted_job_ids: set[str] = set()
        self._errors: list[ReadError] = []

    def read_file(self, path: str) -> None:
        try:
            if ".jsonl" in os.path.basename(path):
                self._read_run_file(path)
            else:
                self._read_job_file(path)
        except FileNotFoundError:
            pass  # It was renamed after discovery, which causes another refresh.
        except OSError as error:
            self._errors.append(ReadError(path, error.strerror or str(error)))
        except (ValueError, RecursionError) as error:
            self._errors.append(ReadError(path, f"cannot read the cron jobs as UTF-8 JSON: {error}"))

    def read_database(self, path: str) -> None:
        with closing(Database(path)) as database:
            try:
                self._read_job_table(database, path)
                for table, (json_column, condition, fields) in _RUN_TABLES.items():
                    if database.get_column_names(table):
                        sql = f"{database.build_select(table, *fields, json_column)} WHERE {condition}"
                        for run in self._decode_rows(
                            path, table, database.fetch_rows(sql), [*fields.values()]
                        ):
                            self._add_run(run)
            except sqlite3.Error as error:
                self._errors.append(build_read_error(path, "the cron tables", error))

    def build_records(self) -> CronRecords:
        jobs = {job_id: _parse_job(job_id, job) for job_id, job in self._jobs.items()}
        runs = [
            _parse_run(job_id, started_at, run, jobs.get(job_id))
            for (job_id, started_at), run in self._runs.items()
        ]
        return CronRecords(
            [job for job in jobs.values() if job.id not in self._deleted_job_ids],
            sorted((run for run in runs if run.status), key=lambda run: (run.started_at, run.job_id)),
            self._errors,
        )

    def _read_job_file(self, path: str) -> None:
        with open(path, encoding="utf-8-sig") as file:
            jobs = as_object(json.load(file)).get("jobs")
        if isinstance(jobs, list):
            definitions = {as_name(job.get("id")): job for job in map(as_object, jobs) if job.get("id")}
            self._deleted_job_ids = self._jobs.keys() - definitions.keys()
            self._jobs |= definitions
        for job_id, runtime in as_object(jobs).items():  # jobs-state.json
            if job_id in self._jobs:
                self._jobs[job_id]["state"] = as_object(runtime).get("state")

    def _read_run_file(self, path: str) -> None:
        error_log = DecodeErrorLog()
        with open(path, "rb") as file:
            for line_number, line in enumerate(read_lines(file), 1):
                for run in decode_entries(line, error_log, line_number):
                    if run.get("action", "finished") == "finished":
                        self._add_run(run)
        self._errors += error_log.list_errors(path)

    def _read_job_table(self, database: Database, path: str) -> None:
        if not database.get_column_names("cron_jobs"):
            return
        fields = {"job_id": "id", "name": "name", "enabled": "enabled", "agent_id": "agentId"}
        fields |= {"declaration_key": "declarationKey", "state_json": "stateJson"}
        rows = database.fetch_columns("cron_jobs", *fields, "job_json")
        jobs = {}
        for job in self._decode_rows(path, "cron_jobs", rows, [*fields.values()]):
            states = decode_entries(str(job.get("stateJson", "")).encode(), DecodeErrorLog())
            jobs[as_name(job.get("id"))] = job | {"state": states[0] if states else job.get("state")}
        if jobs:
            self._deleted_job_ids = self._jobs.keys() - jobs.keys()
            self._jobs |= jobs

    def _decode_rows(self, path: str, table: str, rows: list[Any], fields: list[str]) -> Iterator[JsonObject]:
        """Yield each row's last column, a JSON object, completed from the other columns."""
        error_log = DecodeErrorLog()
        for *values, raw_json in rows:
            row = {
                field: decode_column(value) if isinstance(value, bytes) else value
                for field, value in zip(fields, values, strict=True)
                if value is not None
            }
            for document in decode_entries(raw_json, error_log) if isinstance(raw_json, bytes) else ():
                row |= {field: value for field, value in document.items() if value is not None}
            yield row
        self._errors += error_log.list_errors(f"{path}#{table}")

    def _add_run(self, run: JsonObject) -> None:
        key = as_name(run.get("jobId")), as_timestamp(run.get("runAtMs")) or as_timestamp(run.get("ts"))
        if all(key):
            self._runs[key] = self._runs.get(key, {}) | run


def _get_text(value: object) -> str:
    return strip_control_characters(value) if isinstance(value, str) else ""


def _parse_job(job_id: str, job: JsonObject) -> CronJob:
    state = as_object(job.get("state"))
    return CronJob(
        id=job_id,
        name=as_name(job.get("name")) or job_id,
        agent=as_name(job.get("agentId")) or "main",
        is_enabled=bool(job.get("enabled", True)),
        is_builtin=bool(job.get("declarationKey")),
        schedule=_format_schedule(as_object(job.get("schedule"))),
        last_status=parse_run_status(state.get("lastRunStatus") or state.get("lastStatus")),
        consecutive_failure_count=as_count(state.get("consecutiveErrors")),
        last_error=_get_text(state.get("lastError")),
        last_run_at=as_timestamp(state.get("lastRunAtMs")),
        next_run_at=as_timestamp(state.get("nextRunAtMs")),
    )


def _format_schedule(schedule: JsonObject) -> str:
    if expression := as_name(schedule.get("expr")):
        return f"{expression} {as_name(schedule.get('tz'))}".strip()
    if interval_ms := as_count(schedule.get("everyMs")):
        units = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
        return next(f"every {interval_ms // ms}{unit}" for unit, ms in units.items() if interval_ms % ms == 0)
    return f"{as_name(schedule.get('kind'))} {as_name(schedule.get('at'))}".strip()


def _parse_run(job_id: str, started_at: int, run: JsonObject, job: CronJob | None) -> CronRun:
    session_key, ended_at = as_name(run.get("sessionKey")), as_timestamp(run.get("ts"))
    if "durationMs" in run:
        duration_ms: int | None = as_count(run["durationMs"])
    else:
        duration_ms = ended_at - started_at if ended_at > started_at else None
    return CronRun(
        job_id=job_id,
        job_name=job.name if job else as_name(run.get("jobName")),
        agent=get_key_agent(session_key) or as_name(run.get("agentId")) or (job.agent if job else "main"),
        session_id=as_name(run.get("sessionId"))
        or session_key.partition(":run:")[2]
        or f"{DERIVED_ID_PREFIX}{started_at}-{job_id}",
        started_at=started_at,
        duration_ms=duration_ms,
        status=parse_run_status(run.get("status")),
        error=_get_text(run.get("error")),
        summary=_get_text(run.get("summary")),
        model=as_name(run.get("model")),
    )
