"""The entry points through which the index writer keeps the derived tables current."""

import sqlite3

from oc_tui.index.derived.copies import update_message_copies
from oc_tui.index.derived.file_operations import update_file_summaries
from oc_tui.index.derived.job_runs import replace_jobs, update_job_runs
from oc_tui.index.derived.usage import mark_stale_on_time_zone_change, update_usage_rollups
from oc_tui.index.fingerprint import compute_checksum
from oc_tui.openclaw.models import Store
from oc_tui.openclaw.stores.cron import read_cron_store


def update_derived_tables(database: sqlite3.Connection) -> None:
    """Call this in the writer's transaction before each commit."""
    mark_stale_on_time_zone_change(database)
    if database.execute("SELECT 1 FROM stale_sessions").fetchone():
        update_message_copies(database)
        update_usage_rollups(database)
        update_file_summaries(database)
        update_job_runs(database)
        database.execute("DELETE FROM stale_sessions")


def replace_cron_records(database: sqlite3.Connection, stores: list[Store]) -> None:
    """Read the cron stores among `stores` if they changed. Their listings report any read errors."""
    cron_stores = [store for store in stores if store.kind == "cron"]
    checksum = compute_checksum([tuple(store) for store in cron_stores])
    if database.execute("SELECT checksum FROM cron_store_checksum").fetchall() == [(checksum,)]:
        return
    records = list(map(read_cron_store, cron_stores))
    if not any(error.is_transient for record in records for error in record.errors):
        jobs = [job for record in records for job in record.jobs]
        replace_jobs(database, jobs, [run for record in records for run in record.runs])
        database.execute("REPLACE INTO cron_store_checksum (rowid, checksum) VALUES (1, ?)", (checksum,))
