"""Token counts and costs per message, and their rollups per session, local day and month.

All levels have the same columns, so a report runs the same SQL on the coarsest one that its filters
allow. Costs are integer nanodollars, which makes a sum independent of the order of its terms.
"""

import sqlite3
import time
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, ClassVar

from oc_tui.index.derived.copies import IS_ORIGINAL_SQL
from oc_tui.index.derived.message_keys import (
    MAX_MESSAGE_INDEX,
    REMOVED_MESSAGE_KEY,
    build_key_range_sql,
    build_message_key,
)
from oc_tui.index.derived.schema import (
    AMOUNT_COLUMNS,
    CLASS_COLUMNS,
    DIMENSION_COLUMNS,
    TOKEN_COLUMNS,
    USAGE_COLUMNS,
)
from oc_tui.index.derived.stale_sessions import MARK_STALE_SQL
from oc_tui.index.message_content import MessageFacets, build_facets
from oc_tui.models import PENDING_LABELS, Message, PositionedMessage

NANODOLLARS_PER_DOLLAR = 10**9
SEGMENT_BITS = 10
"""A session is rolled up in segments of 1,024 messages, so that an append recomputes only the last one."""

CONTEXT_TIER_LIMITS = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
"""The prompt sizes, in tokens, above which some providers charge a higher price."""
NOT_ESTIMATED = -1
"""The `context_tier` of a message that has a recorded cost or used no tokens."""


AGGREGATES = "sum(message_count), min(first_timestamp), max(last_timestamp), " + ", ".join(
    f"total({column})" for column in AMOUNT_COLUMNS
)
_NO_AMOUNTS = (0,) * len(AMOUNT_COLUMNS)


class UsageExtractor:
    """Attributes each message to the sender of the prompt that started its turn."""

    DELETE_STATEMENTS: ClassVar[Sequence[str]] = (
        f"DELETE FROM message_usage WHERE message_key = {REMOVED_MESSAGE_KEY}",
        MARK_STALE_SQL,
    )

    def __init__(self, session_rowid: int, state: Any = None) -> None:
        self._session_rowid = session_rowid
        self._sender: str = state or ""

    def export_state(self) -> Any:
        return self._sender

    def extract_records(self, batch: Sequence[PositionedMessage]) -> list[tuple[str, list[Any]]]:
        rows, usage_classes = [], set()
        for message_index, message, _ in batch:
            is_run_log_entry = message.label == "error" and not message.model
            if message.role == "system" or message.label in PENDING_LABELS or is_run_log_entry:
                continue
            if message.role == "user":
                self._sender = message.sender
            context_tier, amounts = _extract_amounts(message)
            # sqlite3 binds a bool through its adapter protocol, which is slower than binding an int.
            is_heartbeat = int(message.heartbeat)
            usage_class = (message.model, message.provider, self._sender, is_heartbeat, context_tier)
            usage_classes.add(usage_class)
            message_key = build_message_key(self._session_rowid, message_index)
            tools = encode_tools(build_facets(message, command_count=0))
            rows.append((message_key, message.uid, message.timestamp, *usage_class, tools, *amounts))
        return [
            (
                MARK_STALE_SQL,
                [{"session_rowid": self._session_rowid, "message_index": batch[0].message_index}],
            ),
            ("INSERT OR IGNORE INTO usage_classes VALUES (NULL, ?, ?, ?, ?, ?)", sorted(usage_classes)),
            (
                f"""INSERT INTO message_usage VALUES (?, ?, ?,
                (SELECT class_id FROM usage_classes WHERE ({CLASS_COLUMNS}) = (?, ?, ?, ?, ?)),
                ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                rows,
            ),
        ]


def encode_tools(facets: MessageFacets) -> str:
    """Return the names under which `tool:` selects a message, one on each line."""
    return "\n".join(sorted({*facets.called_tools, facets.result_tool} - {""}))


def _extract_amounts(message: Message) -> tuple[int, tuple[int, ...]]:
    """Return the message's context tier and its values for AMOUNT_COLUMNS."""
    if not (usage := message.usage):
        return NOT_ESTIMATED, _NO_AMOUNTS
    tokens = usage.input, usage.output, usage.cache_read, usage.cache_write
    if usage.cost is None:
        context_tier = bisect_left(CONTEXT_TIER_LIMITS, usage.tokens - usage.output)
        return context_tier if usage.tokens else NOT_ESTIMATED, (*tokens, 0, 0, 0, 0, 0)
    costs = usage.input_cost, usage.output_cost, usage.cache_read_cost, usage.cache_write_cost, usage.cost
    return NOT_ESTIMATED, (*tokens, *[round(cost * NANODOLLARS_PER_DOLLAR) for cost in costs])


def get_time_zone_signature() -> str:
    """Return a text that identifies the local time zone, in which the rollups' days are defined."""
    return repr((time.timezone, time.altzone, time.tzname))


def mark_stale_on_time_zone_change(database: sqlite3.Connection) -> None:
    signature = get_time_zone_signature()
    if database.execute("SELECT signature FROM usage_time_zone").fetchall() != [(signature,)]:
        database.execute("REPLACE INTO usage_time_zone (rowid, signature) VALUES (1, ?)", (signature,))
        database.execute("REPLACE INTO stale_sessions SELECT rowid, 0 FROM sessions")


def update_usage_rollups(database: sqlite3.Connection) -> None:
    select_days = f"SELECT DISTINCT day {_build_stale_rows_sql('session_usage')}"
    stale_days = {day for (day,) in database.execute(select_days)}
    _rebuild_segments(database)
    _rebuild_session_totals(database)
    stale_days |= {day for (day,) in database.execute(select_days)}
    stale_months = {day and f"{day[:7]}-01" for day in stale_days}
    in_month = "day BETWEEN ?1 AND ifnull(date(?1, '+1 month', '-1 day'), '')"
    _rebuild_rows(database, "daily_usage", stale_days, "agent, kind, job", "session_usage WHERE day = ?1")
    _rebuild_rows(database, "daily_class_usage", stale_days, "'', '', ''", "daily_usage WHERE day = ?1")
    _rebuild_rows(
        database, "monthly_usage", stale_months, "agent, kind, job", f"daily_usage WHERE {in_month}"
    )


def _build_stale_rows_sql(table: str) -> str:
    return f"""FROM stale_sessions CROSS JOIN {table} USING (session_rowid)
        WHERE segment >= first_index >> {SEGMENT_BITS}"""


def _rebuild_segments(database: sqlite3.Connection) -> None:
    """A message with tools reaches `session_usage` through `tool_usage`, so that it is read only once."""
    for table in ("tool_usage", "session_usage"):
        database.execute(f"""
            DELETE FROM {table} WHERE (session_rowid, segment) IN (
                SELECT session_rowid, segment {_build_stale_rows_sql(table)})""")
    segment_start = f"(first_index >> {SEGMENT_BITS} << {SEGMENT_BITS})"
    stale_messages = f"""
        SELECT stale_sessions.session_rowid, (message_key & {MAX_MESSAGE_INDEX}) >> {SEGMENT_BITS} AS segment,
            tools, {USAGE_COLUMNS}
        FROM stale_sessions
        CROSS JOIN message_usage_rows ON {build_key_range_sql("stale_sessions.session_rowid", segment_start)}
        WHERE {IS_ORIGINAL_SQL}"""
    database.execute(f"""
        INSERT INTO tool_usage SELECT session_rowid, segment, tools, {DIMENSION_COLUMNS}, {AGGREGATES}
        FROM ({stale_messages} AND tools != '') GROUP BY session_rowid, segment, tools, day, class_id""")
    # Without the `+`, SQLite builds an index on `tools`, and reads every such message for each session.
    database.execute(f"""
        INSERT INTO session_usage SELECT session_rowid, segment, {DIMENSION_COLUMNS}, {AGGREGATES}
        FROM ({stale_messages} AND +tools = ''
            UNION ALL SELECT tool_usage.* {_build_stale_rows_sql("tool_usage")})
        GROUP BY session_rowid, segment, day, class_id""")


def _rebuild_session_totals(database: sqlite3.Connection) -> None:
    is_stale = "session_rowid IN (SELECT session_rowid FROM stale_sessions)"
    database.execute(f"DELETE FROM session_totals WHERE {is_stale}")
    database.execute(f"""
        INSERT INTO session_totals
        SELECT session_rowid, total(cost), total({" + ".join(TOKEN_COLUMNS)}), max(last_timestamp),
            max(context_tier != {NOT_ESTIMATED})
        FROM session_usage CROSS JOIN usage_classes USING (class_id)
        WHERE {is_stale} GROUP BY session_rowid""")


def _rebuild_rows(
    database: sqlite3.Connection, table: str, days: set[str], attributes: str, source: str
) -> None:
    """Replace the rows of `table` for each of `days`, which is the parameter `?1` of `source`."""
    parameters = [(day,) for day in sorted(days)]
    database.executemany(f"DELETE FROM {table} WHERE day = ?", parameters)
    database.executemany(
        f"""INSERT INTO {table} SELECT ?1, class_id, {attributes}, {AGGREGATES}
        FROM {source} GROUP BY 2, 3, 4, 5""",
        parameters,
    )
