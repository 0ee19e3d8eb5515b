"""Sums tokens and cost from the rollup tables. A reply counts once, for the oldest session that has it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from oc_tui.index.derived.message_keys import build_message_key
from oc_tui.index.derived.schema import AMOUNT_COLUMNS, TOKEN_COLUMNS
from oc_tui.index.derived.usage import (
    NANODOLLARS_PER_DOLLAR,
    NOT_ESTIMATED,
)
from oc_tui.models import Session, UsageBreakdown, UsageTotals
from oc_tui.reports.scope import ReportScope
from oc_tui.reports.usage_sources import UsageSource, UsageSources
from oc_tui.repository.sessions import SessionRepository


class UsageClass(NamedTuple):
    model: str
    provider: str
    sender: str
    is_heartbeat: bool
    context_tier: int


class UsageCalculator:
    """Without `estimate`, no price is looked up and every estimate is 0."""

    def __init__(self, repository: SessionRepository, *, estimate: bool = True) -> None:
        self._snapshot, self._estimate = repository.snapshot, estimate
        self._sources = UsageSources(repository.snapshot)

    @cached_property
    def classes(self) -> dict[int, UsageClass]:
        rows = self._snapshot.fetch_rows("SELECT * FROM usage_classes")
        return {class_id: UsageClass(*fields) for class_id, *fields in rows}

    def sum_groups(
        self, scope: ReportScope, *group_columns: str, with_inherited: bool = False
    ) -> list[tuple[Any, ...]]:
        """Return each group's columns, first and last timestamps, and row for `build_totals`.

        `with_inherited` adds the messages that forks copied from sessions outside `scope`, without usage.
        """
        source = self._sources.select_source(
            scope, set(group_columns), self._list_price_change_months(), with_inherited
        )
        return self._sum_source(source, *group_columns)

    def _sum_source(self, source: UsageSource, *group_columns: str) -> list[tuple[Any, ...]]:
        unpriced_ids = [
            class_id
            for class_id, usage_class in self.classes.items()
            if usage_class.context_tier != NOT_ESTIMATED
        ]
        # An inherited reply has no tokens here, and is neither unpriced nor estimated.
        reply_count = f"message_count * ({' OR '.join(TOKEN_COLUMNS)})"
        unpriced_count = f"CASE WHEN class_id IN ({str(unpriced_ids)[1:-1]}) THEN {reply_count} END"
        sums = ["message_count", unpriced_count, *AMOUNT_COLUMNS]
        estimates = [
            f"CASE WHEN rate_class_id THEN {reply_count} END",
            *map(_build_estimate_sql, TOKEN_COLUMNS),
        ]
        aggregates = [f"total({expression})" for expression in sums]
        aggregates += [f"total({expression})" if self._rates_join else "0" for expression in estimates]
        groups = ", ".join(group_columns)
        rows = source.fetch_rows(f"""
            SELECT {groups}, min(first_timestamp), max(last_timestamp), {", ".join(aggregates)}
            FROM ({source.sql}) {self._rates_join} GROUP BY {groups}""")
        key_length = len(group_columns) + 2
        return [(*row[:key_length], row[key_length:]) for row in rows]

    def rank_sessions(self, scope: ReportScope, limit: int) -> list[int]:
        """Return the rowids of the sessions with the highest recorded plus estimated cost."""
        source = self._select_session_totals(scope)
        rows = source.fetch_rows(f"""
            SELECT session_rowid FROM ({source.sql})
            ORDER BY cost DESC, tokens DESC, last_timestamp DESC, session_rowid LIMIT {min(limit, 2**62)}""")
        return [rowid for (rowid,) in rows]

    def count_sessions(self, scope: ReportScope) -> int:
        source = self._select_session_totals(scope)
        return int(source.fetch_rows(f"SELECT count(*) FROM ({source.sql})")[0][0])

    def _select_session_totals(self, scope: ReportScope) -> UsageSource:
        """Return a source with one row for each session, whose `cost` includes the estimate."""
        cost, source = "total(cost)", self._sources.select_source(scope, {"session_rowid"})
        if self._rates_join:
            cost += f" + round(total({' + '.join(map(_build_estimate_sql, TOKEN_COLUMNS))}))"
        sums = f"""
            SELECT session_rowid, {cost} AS cost, total({" + ".join(TOKEN_COLUMNS)}) AS tokens,
                max(last_timestamp) AS last_timestamp
            FROM ({source.sql}) {self._rates_join}"""
        if not (scope.has_whole_sessions and self._sources.has_local_days):
            return source._replace(sql=f"{sums} GROUP BY session_rowid")
        sql = f"""
            SELECT session_rowid, cost, tokens, last_timestamp FROM session_totals
            WHERE NOT has_unpriced AND {scope.build_session_sql("session_rowid")}
            UNION ALL {sums}
            WHERE session_rowid IN (SELECT session_rowid FROM session_totals WHERE has_unpriced)
            GROUP BY session_rowid"""
        return source._replace(sql=sql)

    def sum_by_session(self, scope: ReportScope) -> dict[int, UsageTotals]:
        groups = self.sum_groups(scope, "session_rowid")
        return {rowid: build_totals("", "", [sums]) for rowid, _, _, sums in groups}

    def sum_messages(self, session_rowid: int, first_index: int, last_index: int) -> UsageTotals:
        """Return the usage of a range of messages, including those that count for another session."""
        first_key, last_key = (build_message_key(session_rowid, index) for index in (first_index, last_index))
        # With parameters, SQLite compiles the statement once for all runs of a job.
        source = UsageSource(
            "SELECT * FROM message_usage_rows WHERE message_key BETWEEN ? AND ?",
            lambda sql: self._snapshot.fetch_rows(sql, first_key, last_key),
        )
        return build_totals("", "", [group[-1] for group in self._sum_source(source, "session_rowid")])

    def _list_price_change_months(self) -> set[str]:
        return {f"{first_day[:7]}-01" for _, first_day, *_ in self._rate_rows if first_day}

    @cached_property
    def _unpriced_classes(self) -> dict[int, UsageClass]:
        return {
            class_id: usage_class
            for class_id, usage_class in self.classes.items()
            if usage_class.model and usage_class.context_tier != NOT_ESTIMATED
        }

    def list_unpriced_models(self) -> set[tuple[str, str]]:
        """Return the provider and model of the replies that need an estimate."""
        return {(usage_class.provider, usage_class.model) for usage_class in self._unpriced_classes.values()}

    @cached_property
    def _rate_rows(self) -> list[tuple[Any, ...]]:
        """A class id, a first and an end day, and the nanodollars per token of each kind."""
        if not (self._estimate and (models := self.list_unpriced_models())):
            return []
        from oc_tui.reports.pricing import find_prices

        prices, rows = find_prices(models, self._snapshot.generation_directory), []
        for class_id, usage_class in self._unpriced_classes.items():
            end_day = "9999"
            for first_day, rates_by_tier in reversed(prices[usage_class.provider, usage_class.model]):
                rates = [
                    rate * NANODOLLARS_PER_DOLLAR / 1e6 for rate in rates_by_tier[usage_class.context_tier]
                ]
                rows.append((class_id, first_day, end_day, *rates))
                end_day = first_day
        return rows

    @cached_property
    def _rates_join(self) -> str:
        """An SQL join that adds the prices of each row. It is empty if there are none."""
        if not (rows := list(map(repr, self._rate_rows))):
            return ""
        rate_columns = ", ".join(f"{column}_rate" for column in TOKEN_COLUMNS)
        return f"""LEFT JOIN (
            WITH rates (rate_class_id, first_day, end_day, {rate_columns}) AS (VALUES {", ".join(rows)})
            SELECT * FROM rates
        ) ON rate_class_id = class_id AND day >= first_day AND day < end_day"""


def build_totals(name: str, query: str, rows: Iterable[Sequence[float]]) -> UsageTotals:
    """Add up rows from `UsageCalculator.sum_groups`."""
    if not (sums := [sum(column) for column in zip(*rows, strict=True)]):
        return UsageTotals(name, query)
    message_count, unpriced_count, *amounts = sums
    tokens, costs, (cost, estimated_count), estimates = amounts[:4], amounts[4:8], amounts[8:10], amounts[10:]
    return UsageTotals(
        name,
        query,
        message_count=int(message_count),
        tokens=int(sum(tokens)),
        cost=cost / NANODOLLARS_PER_DOLLAR,
        unpriced_count=int(unpriced_count),
        estimated_count=int(estimated_count),
        token_breakdown=UsageBreakdown(*map(int, tokens)),
        cost_breakdown=UsageBreakdown(*[value / NANODOLLARS_PER_DOLLAR for value in costs]),
        estimated_breakdown=UsageBreakdown(*[round(value) / NANODOLLARS_PER_DOLLAR for value in estimates]),
    )


def get_usage_by_session(
    repository: SessionRepository, sessions: Iterable[Session], *, estimate: bool = False
) -> dict[int, UsageTotals]:
    rowids = {session.rowid for session in sessions}
    usage = UsageCalculator(repository, estimate=estimate).sum_by_session(ReportScope(rowids))
    return dict.fromkeys(rowids, UsageTotals("")) | usage


def get_usage_sort_values(repository: SessionRepository, sort: str) -> dict[int, float]:
    """Return the recorded `cost` or the `tokens` of each session that has messages, by rowid."""
    column = {"cost": "cost", "tokens": "tokens"}[sort]
    return dict(repository.snapshot.fetch_rows(f"SELECT session_rowid, {column} FROM session_totals"))


def _build_estimate_sql(token_column: str) -> str:
    return f"{token_column} * {token_column}_rate"
