"""What discovery needs from `state/openclaw.sqlite`."""

import sqlite3
import zlib
from contextlib import closing

from oc_tui.openclaw.file_signatures import FileSignature, get_file_signature
from oc_tui.openclaw.stores.sqlite_connection import Database, decode_column

# The gateway writes other tables of this database all the time, so the file's signature would cause a
# refresh before nearly every command. These summaries change only with a job or a finished run.
_CRON_SUMMARY_QUERIES = {
    "cron_jobs": "SELECT * FROM cron_jobs",
    "task_runs": "SELECT count(ended_at), total(ended_at) FROM task_runs WHERE runtime = 'cron'",
    "cron_run_logs": "SELECT count(*), max(ts) FROM cron_run_logs",
    "cron_run_receipts": "SELECT count(finished_at_ms), max(finished_at_ms) FROM cron_run_receipts",
}


def summarize_shared_database(path: str) -> tuple[list[tuple[str, str]], FileSignature]:
    """Return the agent id and path of each agent database, and a signature of the cron tables.

    The signature is empty if there are no cron tables. Errors are reported when the tables are read.
    """
    agent_databases = []
    try:
        with closing(Database(path)) as database:
            for agent, database_path in database.fetch_columns("agent_databases", "agent_id", "path"):
                if agent and database_path:
                    agent_databases.append((decode_column(agent), decode_column(database_path)))
            return agent_databases, tuple(
                zlib.crc32(repr(database.fetch_rows(sql)).encode())
                for table, sql in _CRON_SUMMARY_QUERIES.items()
                if database.get_column_names(table)
            )
    except sqlite3.Error:
        return agent_databases, get_file_signature(path) + get_file_signature(f"{path}-wal")[:2]
