"""Selects the smallest rollup tables that can answer a usage query."""

import sqlite3
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from oc_tui.index.derived.copies import IS_ORIGINAL_SQL
from oc_tui.index.derived.schema import AMOUNT_COLUMNS, DIMENSION_COLUMNS, USAGE_COLUMNS
from oc_tui.index.derived.usage import (
    AGGREGATES,
    SEGMENT_BITS,
    get_time_zone_signature,
)
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import MESSAGE_INDEX_BITS
from oc_tui.query.date_ranges import ALL_TIME, Interval, get_day_start, get_local_date
from oc_tui.reports.scope import ReportScope, build_time_sql, format_integer_set

LARGE_SESSION_COUNT_THRESHOLD = 500
"""From this size on, a set of sessions is worth replacing by a condition on their agent, kind and job."""


class UsageSource(NamedTuple):
    """A query for usage rows, and the function that runs SQL on the database that has its tables."""

    sql: str
    fetch_rows: Callable[[str], list[Any]]


class UsageSources:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._attribute_conditions: dict[str, str | None] = {}
        self._message_rollups: list[tuple[ReportScope, sqlite3.Connection]] = []

    def __del__(self) -> None:
        for _, connection in self._message_rollups:
            connection.close()

    def select_source(
        self,
        scope: ReportScope,
        group_columns: set[str],
        daily_months: Collection[str] = (),
        with_inherited: bool = False,
    ) -> UsageSource:
        """Return a source of USAGE_COLUMNS whose rows can be grouped by `group_columns`.

        The rows of `daily_months`, each given by its first day, keep their days because a price changes.
        `with_inherited` adds the messages that forks copied from sessions outside `scope`, without usage.
        """
        columns = f"session_rowid, {USAGE_COLUMNS}" if "session_rowid" in group_columns else USAGE_COLUMNS
        if scope.message_keys is not None or not self.has_local_days:
            connection = self._get_message_rollup(scope)
            return UsageSource(
                f"SELECT {columns} FROM usage WHERE is_inherited <= {with_inherited}",
                lambda sql: connection.execute(sql).fetchall(),
            )
        whole_days, partial_days = _split_at_midnights(scope.time_ranges)
        sources = self._list_rollups(scope, group_columns, whole_days, daily_months)
        sources += [_build_partial_day_source(scope, *interval) for interval in partial_days]
        queries = [f"SELECT {columns} FROM {source} AND {_build_class_sql(scope)}" for source in sources]
        if with_inherited and scope.session_rowids is not None:
            queries.append(f"SELECT {columns} FROM ({_build_inherited_source_sql(scope)})")
        return UsageSource(" UNION ALL ".join(queries), self._snapshot.fetch_rows)

    def _get_message_rollup(self, scope: ReportScope) -> sqlite3.Connection:
        """Return an in-memory rollup of the messages in `scope`, so that a report reads them only once."""
        for cached_scope, connection in self._message_rollups:
            if cached_scope == scope:
                return connection
        rows = self._snapshot.fetch_rows(f"""
            SELECT FALSE, session_rowid, {DIMENSION_COLUMNS}, {AGGREGATES} FROM message_usage_rows
            WHERE {scope.build_message_sql()} AND {IS_ORIGINAL_SQL} AND {_build_class_sql(scope)}
            GROUP BY session_rowid, day, class_id""")
        if scope.session_rowids is not None:
            rows += self._snapshot.fetch_rows(f"SELECT TRUE, * FROM ({_build_inherited_source_sql(scope)})")
        columns = f"is_inherited, session_rowid, {USAGE_COLUMNS}"
        placeholders = ", ".join("?" for _ in columns.split(","))
        connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._message_rollups.append((scope, connection))
        connection.execute(f"CREATE TABLE usage ({columns})")
        connection.executemany(f"INSERT INTO usage VALUES ({placeholders})", rows)
        return connection

    @cached_property
    def has_local_days(self) -> bool:
        return self._snapshot.fetch_rows("SELECT * FROM usage_time_zone") == [(get_time_zone_signature(),)]

    def _list_rollups(
        self, scope: ReportScope, group_columns: set[str], in_days: str, daily_months: Collection[str]
    ) -> list[str]:
        if scope.tools is not None:
            return [f"tool_usage WHERE {scope.build_session_sql('session_rowid')} AND {in_days}"]
        in_sessions = None if "session_rowid" in group_columns else self._find_attribute_condition(scope)
        if in_sessions is None:
            return [f"session_usage WHERE {scope.build_session_sql('session_rowid')} AND {in_days}"]
        if scope.session_rowids is None and group_columns <= {"day", "class_id"}:
            return [f"daily_class_usage WHERE {in_days}"]
        if "day" in group_columns or list(scope.time_ranges) != [ALL_TIME]:
            return [f"daily_usage WHERE {in_sessions} AND {in_days}"]
        months = sorted(daily_months)
        return [
            f"monthly_usage WHERE {in_sessions} AND day NOT IN ({str(months)[1:-1]})",
            *(
                f"daily_usage WHERE {in_sessions} AND day BETWEEN '{month}' AND '{month[:7]}-31'"
                for month in months
            ),
        ]

    def _find_attribute_condition(self, scope: ReportScope) -> str | None:
        """Return a condition on agent, kind and job that selects exactly the sessions in scope, or None."""
        if scope.session_rowids is None:
            return "1"
        if len(scope.session_rowids) < LARGE_SESSION_COUNT_THRESHOLD:
            return None
        in_scope = scope.build_session_sql("rowid")
        if in_scope not in self._attribute_conditions:
            # A run without a transcript has no usage, so it does not matter whether it is in scope.
            groups = self._snapshot.fetch_rows(f"""
                SELECT min(rowid), avg({in_scope}) FROM sessions
                WHERE source_kind != 'run_log' GROUP BY agent, kind, job""")
            examples = format_integer_set([rowid for rowid, share in groups if share == 1])
            condition = (
                f"(agent, kind, job) IN (SELECT agent, kind, job FROM sessions WHERE rowid IN {examples})"
            )
            self._attribute_conditions[in_scope] = (
                condition if all(share in (0, 1) for _, share in groups) else None
            )
        return self._attribute_conditions[in_scope]


def _build_inherited_source_sql(scope: ReportScope) -> str:
    return f"""
        SELECT session_rowid, {DIMENSION_COLUMNS}, message_count, first_timestamp, last_timestamp,
            {", ".join(f"0 AS {column}" for column in AMOUNT_COLUMNS)}
        FROM message_usage_rows WHERE message_key IN ({scope.build_inherited_keys_sql()})
        AND {scope._replace(session_rowids=None).build_message_sql()} AND {_build_class_sql(scope)}"""


def _build_class_sql(scope: ReportScope) -> str:
    condition = "1" if scope.class_ids is None else f"class_id IN {format_integer_set(scope.class_ids)}"
    if scope.tools is None:
        return condition
    # Tool names come from the history, so they are written as hexadecimal literals.
    literals = (f"CAST(x'{tools.encode().hex()}' AS TEXT)" for tools in scope.tools)
    return f"+tools IN ({', '.join(literals)}) AND {condition}"


def _build_partial_day_source(scope: ReportScope, start: int, end: int) -> str:
    """The rollup of the day tells which segments to read."""
    return f"""(
            SELECT DISTINCT (session_rowid << {MESSAGE_INDEX_BITS}) + (segment << {SEGMENT_BITS}) AS first_key
            FROM session_usage WHERE {scope.build_session_sql("session_rowid")}
            AND {_build_day_sql(start, end)}
        ) CROSS JOIN message_usage_rows ON message_key BETWEEN first_key AND first_key + {2**SEGMENT_BITS - 1}
        WHERE {build_time_sql("timestamp", [(start, end)])} AND {IS_ORIGINAL_SQL}"""


def _build_day_sql(start: int, end: int) -> str:
    """Messages without a timestamp have the empty day, which sorts first."""
    return f"day BETWEEN '{get_local_date(start) if start else ''}' AND '{get_local_date(end - 1)}'"


def _split_at_midnights(time_ranges: Sequence[Interval]) -> tuple[str, list[Interval]]:
    """Return an SQL condition for the whole days within `time_ranges`, and the intervals that remain."""
    if list(time_ranges) == [ALL_TIME]:
        return "1", []
    conditions, remainders = [], []
    for start, end in time_ranges:
        first_midnight = start and get_day_start(get_local_date(start - 1) + timedelta(1))
        last_midnight = end if end == ALL_TIME[1] else get_day_start(get_local_date(end))
        if first_midnight < last_midnight:
            conditions.append(_build_day_sql(first_midnight, last_midnight))
            remainders += [(start, first_midnight), (last_midnight, end)]
        else:
            remainders.append((start, end))
    return f"({' OR '.join(conditions) or '0'})", [(start, end) for start, end in remainders if start < end]
