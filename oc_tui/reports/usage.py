"""Statistics for a query. Its words select whole sessions; its filters also select messages."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from tantivy import Query

from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.derived.usage import encode_tools
from oc_tui.index.message_content import MessageFacets
from oc_tui.index.snapshot import MAX_BUCKET_COUNT
from oc_tui.index.text_schema import FACETS_FIELD, UID_FIELD, build_term_set_query
from oc_tui.models import Session, UsageTotals
from oc_tui.query.parser import Term, is_content_filter, parse_query, quote_value
from oc_tui.reports.jobs import find_job_names
from oc_tui.reports.scope import ReportScope, find_message_keys
from oc_tui.reports.usage_queries import UsageCalculator, UsageClass, build_totals
from oc_tui.repository.addresses import format_address
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.filters import SearchFilters
from oc_tui.search.results import SearchResults

NO_SENDER_NAME = "(no sender)"


class _UsageGroup(NamedTuple):
    usage_class: UsageClass
    agent: str
    kind: str
    job: str
    first_timestamp: int | None
    last_timestamp: int
    sums: Sequence[float]


class UsageReport:
    """Messages and tool calls are those that the sessions contain. Tokens and cost are those they own."""

    def __init__(
        self, repository: SessionRepository, text: str, is_typing: bool, *, estimate: bool = True
    ) -> None:
        self._repository, query = repository, parse_query(text)
        self._filters = SearchFilters(repository, query, is_typing)
        self.warnings = self._filters.warnings
        self._session_rowids = self._filters.session_rowids
        if query.words:
            results = SearchResults(repository, text, by_time=False, deduplicate=False, is_typing=is_typing)
            self._session_rowids = results.get_session_rowids()
            self.warnings = results.warnings + results.fallback_warnings
        self._message_conditions = self._filters.build_message_conditions()
        self._calculator = UsageCalculator(repository, estimate=estimate)

    @cached_property
    def total(self) -> UsageTotals:
        return self._add_call_counts(build_totals("total", "", [group.sums for group in self._groups]))

    @cached_property
    def heartbeats(self) -> UsageTotals:
        sums = [group.sums for group in self._groups if group.usage_class.is_heartbeat]
        return build_totals("heartbeats", "is:heartbeat", sums)

    @cached_property
    def session_count(self) -> int:
        rowids = self._session_rowids
        if self._message_conditions:
            matching_rowids = self._repository.find_matching_rowids(self._message_query)
            return len(matching_rowids if rowids is None else matching_rowids & rowids)
        run_log_rows = self._repository.snapshot.fetch_rows(
            "SELECT rowid FROM sessions WHERE source_kind = 'run_log'"
        )
        if rowids is None:
            return int(self._repository.snapshot.fetch_rows("SELECT count(*) FROM sessions")[0][0]) - len(
                run_log_rows
            )
        return len(rowids - {rowid for (rowid,) in run_log_rows})

    @property
    def first_timestamp(self) -> int:
        return min((group.first_timestamp for group in self._groups if group.first_timestamp), default=0)

    @property
    def last_timestamp(self) -> int:
        return max((group.last_timestamp for group in self._groups), default=0)

    @cached_property
    def roles(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for facets, message_count in self._counts_by_facets.items():
            counts[facets.role] += message_count
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    @cached_property
    def tools(self) -> list[UsageTotals]:
        calls: Counter[str] = Counter()
        failures: Counter[str] = Counter()
        for facets, message_count in self._counts_by_facets.items():
            for tool in facets.called_tools:
                calls[tool] += message_count
            if "failed" in facets.flags:
                failures[facets.result_tool] += message_count
        return [
            UsageTotals(
                name, f"tool:{quote_value(name)}", call_count=calls[name], failure_count=failures[name]
            )
            for name in sorted(calls | failures, key=lambda name: (-calls[name], name))
        ]

    @cached_property
    def models(self) -> list[UsageTotals]:
        return self._sum_by("model", lambda group: group.usage_class.model)

    @cached_property
    def agents(self) -> list[UsageTotals]:
        return self._sum_by("agent", lambda group: group.agent)

    @cached_property
    def kinds(self) -> list[UsageTotals]:
        return self._sum_by("kind", lambda group: group.kind)

    @cached_property
    def senders(self) -> list[UsageTotals]:
        """Each turn counts for the sender of its prompt."""
        rows = self._sum_by("sender", lambda group: group.usage_class.sender or NO_SENDER_NAME)
        return [row._replace(query="") if row.name == NO_SENDER_NAME else row for row in rows]

    @cached_property
    def jobs(self) -> list[UsageTotals]:
        rows = self._sum_by("job", lambda group: group.job)
        names = find_job_names(self._repository, [row.name for row in rows])
        return [row._replace(name=names[row.name]) for row in rows]

    def count_sessions_with_usage(self) -> int:
        """Return the number of rows that `list_top_sessions` has without a limit."""
        return self._calculator.count_sessions(self._scope)

    def list_top_sessions(self, limit: int) -> list[tuple[Session, UsageTotals]]:
        return self.summarize_sessions(self.rank_sessions(limit))

    def rank_sessions(self, limit: int) -> list[int]:
        """Return the rowids of the most expensive sessions, for `summarize_sessions`."""
        return self._calculator.rank_sessions(self._scope, limit)

    def summarize_sessions(self, rowids: list[int]) -> list[tuple[Session, UsageTotals]]:
        usage = self._calculator.sum_by_session(self._scope._replace(session_rowids=set(rowids)))
        return [
            (
                session,
                usage[session.rowid]._replace(
                    name=session.title, query=f"session:{format_address(self._repository, session)}"
                ),
            )
            for session in self._repository.get_sessions(rowids)
        ]

    def list_periods(self, unit: str) -> list[UsageTotals]:
        """Return a row for each `day`, `week` or `month` that has messages, oldest first."""
        sums_by_period: dict[tuple[str, str], list[Sequence[float]]] = {}
        for day, sums in self._sums_by_day:
            name = value = day[: 7 if unit == "month" else 10]
            if unit == "week":
                week_start = (parsed_day := date.fromisoformat(day)) - timedelta(parsed_day.weekday())
                name, value = str(week_start), f"{week_start}..{week_start + timedelta(6)}"
            sums_by_period.setdefault((name, f"on:{value}"), []).append(sums)
        return [build_totals(name, query, sums) for (name, query), sums in sums_by_period.items()]

    @cached_property
    def _message_query(self) -> Query:
        excluded = [self._filters.build_facet_query(_is_uncounted)]
        if self._session_rowids is not None:
            sessions = self._repository.build_session_query(self._session_rowids)
            return build_conjunction([*self._message_conditions, sessions], excluded)
        rows = self._repository.snapshot.fetch_rows(
            "SELECT variant_uid FROM message_copies WHERE variant_uid"
        )
        excluded.append(build_term_set_query(UID_FIELD, [uid for (uid,) in rows]))
        return build_conjunction(self._message_conditions, excluded)

    @cached_property
    def _counts_by_facets(self) -> dict[MessageFacets, int]:
        request = {
            "terms": {"field": FACETS_FIELD, "size": MAX_BUCKET_COUNT, "segment_size": MAX_BUCKET_COUNT}
        }
        buckets = self._repository.snapshot.aggregate(self._message_query, {"facets": request})["facets"][
            "buckets"
        ]
        return {self._repository.facets_by_term[bucket["key"]]: bucket["doc_count"] for bucket in buckets}

    @cached_property
    def _scope(self) -> ReportScope:
        scope = ReportScope(self._session_rowids, self._filters.time_ranges)
        if not (content_filters := list(filter(is_content_filter, self._filters.applied_terms))):
            return scope
        if any(term.name == "tool" for term in content_filters):
            scope = scope._replace(tools=set(map(encode_tools, self._counts_by_facets)))
        # `tool_usage` lacks the messages without a tool, which a negated filter selects.
        if not all(map(_has_rollup, content_filters)) or "" in (scope.tools or ()):
            uids = self._repository.snapshot.list_matching_uids(self._message_query)
            return scope._replace(message_keys=find_message_keys(self._repository, uids), tools=None)
        selected = {(facets.model, "heartbeat" in facets.flags) for facets in self._counts_by_facets}
        classes = self._calculator.classes.items()
        return scope._replace(
            class_ids={
                class_id for class_id, other in classes if (other.model, other.is_heartbeat) in selected
            }
        )

    @cached_property
    def _groups(self) -> list[_UsageGroup]:
        rows = self._calculator.sum_groups(
            self._scope, "class_id", "agent", "kind", "job", with_inherited=True
        )
        return [_UsageGroup(self._calculator.classes[class_id], *fields) for class_id, *fields in rows]

    @cached_property
    def _sums_by_day(self) -> list[tuple[str, Sequence[float]]]:
        return sorted(
            (day, sums)
            for day, _, _, sums in self._calculator.sum_groups(self._scope, "day", with_inherited=True)
            if day
        )

    def _add_call_counts(self, totals: UsageTotals) -> UsageTotals:
        return totals._replace(
            call_count=sum(row.call_count for row in self.tools),
            failure_count=sum(row.failure_count for row in self.tools),
        )

    def _sum_by(self, filter_name: str, get_value: Callable[[_UsageGroup], str]) -> list[UsageTotals]:
        sums_by_value: dict[str, list[Sequence[float]]] = {}
        for group in self._groups:
            if value := get_value(group):
                sums_by_value.setdefault(value, []).append(group.sums)
        return _sort_by_cost(
            build_totals(value, f"{filter_name}:{quote_value(value)}", sums)
            for value, sums in sums_by_value.items()
        )


def _is_uncounted(facets: MessageFacets) -> bool:
    """An error without a model is the entry that stands for a cron run without a transcript."""
    return not facets.is_message or ("error" in facets.flags and not facets.model)


def _has_rollup(term: Term) -> bool:
    """Return whether the rollups can answer a filter, so that its messages need not be listed."""
    return term.name in ("model", "tool") or (term.name, term.values) == ("is", ("heartbeat",))


def _sort_by_cost(rows: Iterable[UsageTotals]) -> list[UsageTotals]:
    return sorted(
        rows, key=lambda row: (-row.cost - row.estimated_cost, -row.tokens, -row.message_count, row.name)
    )
