"""The derived tables and their columns, apart from the extractors, which a reader need not import."""

from typing import NamedTuple

from oc_tui.models import MESSAGE_INDEX_BITS

TOKEN_COLUMNS = ("input", "output", "cache_read", "cache_write")
AMOUNT_COLUMNS = (*TOKEN_COLUMNS, *(f"{column}_cost" for column in TOKEN_COLUMNS), "cost")
DIMENSION_COLUMNS = "day, class_id, agent, kind, job"
USAGE_COLUMNS = (
    f"{DIMENSION_COLUMNS}, message_count, first_timestamp, last_timestamp, {', '.join(AMOUNT_COLUMNS)}"
)
CLASS_COLUMNS = "model, provider, sender, is_heartbeat, context_tier"
JOB_COLUMNS = """job_id, name, agent, is_enabled, is_builtin, schedule, last_status,
    consecutive_failure_count, last_error, last_run_at, next_run_at"""


class LoggedRun(NamedTuple):
    job_id: str
    started_at: int
    duration_ms: int | None
    status: str
    error: str
    agent: str
    session_id: str
    job_name: str


LOGGED_RUN_COLUMNS = ", ".join(LoggedRun._fields)

COPIES_SCHEMA = """
    -- Every occurrence of a message except the one that counts, which is in the session `owner_rowid`.
    -- `variant_uid` is set if its text differs from the owner's.
    CREATE TABLE message_copies (
        message_key INTEGER PRIMARY KEY, identity INTEGER, owner_rowid INTEGER, variant_uid INTEGER);
    CREATE INDEX message_copies_by_identity ON message_copies (identity);
    CREATE INDEX message_copies_by_owner ON message_copies (owner_rowid);
"""

_USAGE_SCHEMA = f"""
    CREATE TABLE usage_classes (class_id INTEGER PRIMARY KEY, {CLASS_COLUMNS}, UNIQUE ({CLASS_COLUMNS}));
    CREATE TABLE message_usage (
        message_key INTEGER PRIMARY KEY, uid, timestamp, class_id, tools, {", ".join(AMOUNT_COLUMNS)});
    CREATE VIEW message_usage_rows AS SELECT
        message_key, uid, timestamp, tools, message_key >> {MESSAGE_INDEX_BITS} AS session_rowid,
        CASE WHEN timestamp THEN date(timestamp / 1000, 'unixepoch', 'localtime') ELSE '' END AS day,
        class_id, ifnull(agent, '') AS agent, ifnull(kind, '') AS kind, ifnull(job, '') AS job,
        1 AS message_count, nullif(timestamp, 0) AS first_timestamp, timestamp AS last_timestamp,
        {", ".join(AMOUNT_COLUMNS)}
        FROM message_usage LEFT JOIN sessions ON sessions.rowid = message_key >> {MESSAGE_INDEX_BITS};
    -- The messages that call a tool or are its result. `tools` is from `encode_tools`.
    CREATE TABLE tool_usage (
        session_rowid INTEGER, segment INTEGER, tools, {USAGE_COLUMNS},
        PRIMARY KEY (session_rowid, segment, tools, day, class_id)) WITHOUT ROWID;
    CREATE TABLE session_usage (
        session_rowid INTEGER, segment INTEGER, {USAGE_COLUMNS},
        PRIMARY KEY (session_rowid, segment, day, class_id)) WITHOUT ROWID;
    CREATE INDEX session_usage_by_day ON session_usage (day);
    CREATE TABLE session_totals (
        session_rowid INTEGER PRIMARY KEY, cost, tokens, last_timestamp, has_unpriced);
    CREATE TABLE daily_usage ({USAGE_COLUMNS}, PRIMARY KEY ({DIMENSION_COLUMNS})) WITHOUT ROWID;
    -- `day` is the first of the month.
    CREATE TABLE monthly_usage ({USAGE_COLUMNS}, PRIMARY KEY ({DIMENSION_COLUMNS})) WITHOUT ROWID;
    -- `agent`, `kind` and `job` are empty.
    CREATE TABLE daily_class_usage ({USAGE_COLUMNS}, PRIMARY KEY (day, class_id)) WITHOUT ROWID;
    CREATE TABLE usage_time_zone (signature);
    """

_FILES_SCHEMA = """
    -- `message_key` and `part_index` locate the call. A move has a second row, with the action `receive`,
    -- for its destination. `path` is `argument_path` resolved against the session's working directory.
    -- `content_checksum` is set for a complete read, so that a repeated one need not be loaded.
    CREATE TABLE file_operations (
        message_key INTEGER, part_index, operation_index, action, argument_path, path, timestamp, status,
        result_message_index, result_part_index, content_checksum,
        PRIMARY KEY (message_key, part_index, operation_index, action)) WITHOUT ROWID;
    CREATE INDEX file_operations_by_path ON file_operations (path, timestamp, status);
    CREATE INDEX file_changes_by_time ON file_operations (timestamp) WHERE status = 'ok' AND action != 'read';
    CREATE TABLE files (path PRIMARY KEY, change_count, read_count, last_changed_at, last_used_at)
        WITHOUT ROWID;
    CREATE INDEX files_by_change ON files (last_changed_at DESC, last_used_at DESC);
    CREATE TABLE stale_files (path);
    -- The paths that shell commands changed, as typed. `name` is the last component.
    CREATE TABLE shell_writes (message_key INTEGER, path, name, timestamp, PRIMARY KEY (message_key, path))
        WITHOUT ROWID;
    CREATE INDEX shell_writes_by_name ON shell_writes (name);
    """

_EVENTS_SCHEMA = """
    -- The outcome of a command is in `commands`, under its message's uid and `command_index`.
    CREATE TABLE events (
        message_key INTEGER, part_index, timestamp, type, command_index,
        PRIMARY KEY (message_key, part_index)) WITHOUT ROWID;
    CREATE INDEX events_by_time ON events (timestamp);
    """

_JOBS_SCHEMA = f"""
    CREATE TABLE session_outcomes (session_rowid INTEGER PRIMARY KEY, status, error);
    -- OpenClaw files a webhook call under a cron key of its own, but it is no job.
    CREATE TABLE webhook_sessions (session_rowid INTEGER PRIMARY KEY);
    CREATE TABLE jobs ({JOB_COLUMNS}, PRIMARY KEY (job_id)) WITHOUT ROWID;
    CREATE TABLE cron_store_checksum (checksum);
    -- `session_id` is set only for a run from the run log, and `session_rowid` only if it is indexed.
    CREATE TABLE job_runs ({LOGGED_RUN_COLUMNS}, session_rowid INTEGER);
    CREATE INDEX job_runs_by_job ON job_runs (job_id, started_at, status);
    CREATE INDEX job_runs_by_time ON job_runs (started_at);
    CREATE INDEX job_runs_by_session_rowid ON job_runs (session_rowid);
    CREATE INDEX job_runs_by_session_id ON job_runs (session_id) WHERE session_id IS NOT NULL;
    """

# A row of `sessions` has 400 bytes, so a scan of one of these indexes is several times as fast.
_SESSION_INDEXES = """
    CREATE INDEX sessions_by_time ON sessions (updated_at DESC, id, agent, source_kind);
    CREATE INDEX sessions_by_kind ON sessions (agent, kind, job, subkind, source_kind, run_status);
    CREATE INDEX pinned_sessions ON sessions (pinned) WHERE pinned;
    """

REPORT_SCHEMA = _SESSION_INDEXES + _USAGE_SCHEMA + _FILES_SCHEMA + _EVENTS_SCHEMA + _JOBS_SCHEMA
