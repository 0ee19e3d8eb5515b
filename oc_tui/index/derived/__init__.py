"""The catalog tables behind the reports: usage, file operations, events and cron runs.

Extractors write one row per message. Whatever depends on several sessions, or on a session's metadata,
is computed from those rows by `update_derived_tables`, for the sessions listed in `stale_sessions`.

A column that is joined to an integer primary key is declared INTEGER: otherwise SQLite ignores its index.
"""
