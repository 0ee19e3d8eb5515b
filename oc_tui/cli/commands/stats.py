"""`oc-tui stats`: totals, and the same by period, session, job, model, agent, kind, sender and tool."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, get_page_slice, run_listing
from oc_tui.cli.parser import MAX_LIMIT, SubcommandParser
from oc_tui.cli.report_records import BREAKDOWN_KEYS, build_usage_fields
from oc_tui.cli.table import Column
from oc_tui.models import Session, UsageTotals

if TYPE_CHECKING:
    from oc_tui.history import History
    from oc_tui.history.reports import UsageReport

OPERANDS = "[QUERY]"
EPILOG = """\
Words select sessions; dates, model: and tool: also narrow their messages. Days
are local. A message that forks share is counted once. A cost followed by + has
unpriced replies on top, and a cost after ~ is an estimate for those at list
prices. In a pipe the fields of --by are: name, messages, tokens, cost,
unpriced; for tools: name, calls, failures.

examples:
  oc-tui stats
  oc-tui stats session:agent:main:main
  oc-tui stats after:30d --by day
  oc-tui stats --by sender
  oc-tui stats --by tool --json
"""

_PERIODS = ("day", "week", "month")
_ROWS_BY_DIMENSION: dict[str, Callable[["UsageReport"], list[UsageTotals]]] = {
    "job": lambda report: report.jobs,
    "model": lambda report: report.models,
    "agent": lambda report: report.agents,
    "kind": lambda report: report.kinds,
    "sender": lambda report: report.senders,
    "tool": lambda report: report.tools,
}
_DIMENSIONS = (*_PERIODS, "session", *_ROWS_BY_DIMENSION)
_OVERVIEW_DIMENSIONS = ("day", "model", "agent", "kind", "job", "tool", "session")
_OVERVIEW_ROW_COUNT = 10
_BAR_WIDTH = 24
_NAME_WIDTH = 36


class _Row(NamedTuple):
    """`totals.name` is masked. For a session it is the address."""

    totals: UsageTotals
    session: Session | None = None


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_argument(
        "--by", choices=_DIMENSIONS, metavar="WHAT", help=f"one table: {', '.join(_DIMENSIONS)}"
    )
    parser.add_paging_options(None, "print at most N rows of --by (default: all)")


def run(context: Context) -> int:
    options = context.options
    if not options.by and (options.limit or options.offset):
        context.parser.error("--limit and --offset page one table; choose it with --by")
    options.limit = options.limit or MAX_LIMIT
    if options.by:
        return run_listing(context, _build_table_page)
    overview = context.run_with_history(partial(_build_overview, context))
    warnings = [formatting.mask_unless_revealed(warning, context.reveal) for warning in overview.warnings]
    if options.json:
        context.print_json({**(overview.extra_fields or {}), "notes": warnings})
    else:
        output.write_lines(overview.lines)
        for warning in warnings:
            output.write_warning(warning)
    return 0 if overview.total else 1


def _build_table_page(context: Context, history: "History") -> ResultPage:
    options, report = context.options, history.build_usage_report(context.query)
    dimension, page_slice = options.by, get_page_slice(options)
    rows = _list_rows(history, report, dimension, page_slice.stop, context.reveal)
    row_count = report.count_sessions_with_usage() if dimension == "session" else len(rows)
    if options.json:
        records = _build_records(dimension, rows[page_slice], context.reveal)
        return ResultPage(
            _get_json_key(dimension),
            row_count,
            records,
            (),
            report.warnings,
            extra_fields=_build_totals_record(report),
        )
    lines = list(_render_rows(dimension, rows[page_slice], context.reveal))
    return ResultPage(dimension, row_count, (), lines, report.warnings)


def _build_overview(context: Context, history: "History") -> ResultPage:
    report, reveal = history.build_usage_report(context.query), context.reveal
    page = ResultPage("", report.session_count, (), (), report.warnings)
    tables = {
        dimension: _list_rows(history, report, dimension, _OVERVIEW_ROW_COUNT, reveal)
        for dimension in _OVERVIEW_DIMENSIONS
    }
    if context.options.json:
        records = {_get_json_key(name): _build_records(name, rows, reveal) for name, rows in tables.items()}
        return page._replace(extra_fields=_build_totals_record(report) | records)
    if not output.is_terminal():
        lines = [table.format_tsv_row(pair) for pair in _list_total_fields(report)]
        lines += [
            f"{name}\t{line}" for name, rows in tables.items() for line in _render_rows(name, rows, reveal)
        ]
        return page._replace(lines=lines)
    lines = [*_format_summary(report), *_render_breakdown(report.total)]
    for dimension, rows in tables.items():
        row_count = report.session_count if dimension == "session" else len(rows)
        shown_rows = rows[-_OVERVIEW_ROW_COUNT:] if dimension == "day" else rows[:_OVERVIEW_ROW_COUNT]
        lines += ["", *_render_rows(dimension, shown_rows, reveal)] if shown_rows else []
        if row_count > len(shown_rows) == _OVERVIEW_ROW_COUNT:
            lines.append(
                output.apply_style(f"{row_count - len(shown_rows):,} more with --by {dimension}", "dim")
            )
    return page._replace(lines=lines)


def _list_rows(
    history: "History", report: "UsageReport", dimension: str, max_session_count: int, reveal: bool
) -> list[_Row]:
    if dimension == "session":
        return [
            _Row(totals._replace(name=history.format_address(session)), session)
            for session, totals in report.list_top_sessions(max_session_count)
        ]
    if dimension in _PERIODS:
        return [_Row(totals) for totals in report.list_periods(dimension)]
    return [
        _Row(totals._replace(name=formatting.mask_unless_revealed(totals.name, reveal)))
        for totals in _ROWS_BY_DIMENSION[dimension](report)
    ]


def _get_json_key(dimension: str) -> str:
    return "topSessions" if dimension == "session" else f"{dimension}s"  # `sessions` holds the count.


def _build_amount_fields(totals: UsageTotals) -> dict[str, object]:
    return {"messages": totals.message_count, **build_usage_fields(totals)}


def _build_totals_record(report: "UsageReport") -> dict[str, object]:
    return {
        "sessions": report.session_count,
        **_build_amount_fields(report.total),
        "firstAt": report.first_timestamp or None,
        "lastAt": report.last_timestamp or None,
        "roles": report.roles,
        "heartbeats": _build_amount_fields(report.heartbeats),
    }


def _build_records(dimension: str, rows: Sequence[_Row], reveal: bool) -> list[dict[str, object]]:
    records = []
    for totals, session in rows:
        record: dict[str, object] = {dimension if dimension in _PERIODS else "name": totals.name}
        if session:
            record = {
                "address": totals.name,
                "sessionId": session.id,
                "title": formatting.format_title(session, reveal),
            }
        call_counts = {"calls": totals.call_count, "failures": totals.failure_count}
        records.append(record | (call_counts if dimension == "tool" else _build_amount_fields(totals)))
    return records


def _list_total_fields(report: "UsageReport") -> Iterator[tuple[str, object]]:
    total = report.total
    yield "sessions", report.session_count
    yield "messages", total.message_count
    yield "tokens", total.tokens
    yield "cost", table.COST_COLUMN.format_pipe(total)
    yield "unpriced", total.unpriced_count
    yield from report.roles.items()
    yield "heartbeats", table.COST_COLUMN.format_pipe(report.heartbeats)
    yield "first", formatting.format_iso_time(report.first_timestamp)
    yield "last", formatting.format_iso_time(report.last_timestamp)
    for name, tokens, cost in zip(BREAKDOWN_KEYS, total.token_breakdown, total.cost_breakdown, strict=True):
        yield f"{name}Tokens", tokens
        yield f"{name}Cost", f"{cost:.6f}"
    if total.estimated_count:
        yield "estimatedCost", f"{total.estimated_cost:.6f}"


def _format_summary(report: "UsageReport") -> Iterator[str]:
    from oc_tui.history.report_formatting import format_cost_with_estimate, format_estimate

    total, heartbeats = report.total, report.heartbeats
    roles = ", ".join(f"{count:,} {role}" for role, count in report.roles.items() if count)
    unpriced_note = (
        f" ({total.unpriced_count:,} of the replies recorded no price)" if total.unpriced_count else ""
    )
    summary_fields = {
        "sessions": f"{report.session_count:,}",
        "messages": f"{total.message_count:,}" + (f" ({roles})" if roles else ""),
        "tokens": f"{total.tokens:,}",
        "cost": formatting.format_total_cost(total) + unpriced_note,
        "estimate": f"{format_estimate(total)} more for {total.estimated_count:,} of those, at list prices"
        if total.estimated_count
        else "",
        "heartbeats": f"{format_cost_with_estimate(heartbeats)} and {heartbeats.tokens:,} tokens of that"
        if heartbeats.message_count
        else "",
        "first": formatting.format_datetime(report.first_timestamp),
        "last": formatting.format_datetime(report.last_timestamp),
    }
    return (
        output.apply_style(f"{name:<12}", "bold") + field_text
        for name, field_text in summary_fields.items()
        if field_text
    )


def _render_breakdown(total: UsageTotals) -> list[str]:
    from oc_tui.history.report_formatting import list_breakdown_rows

    rows = list_breakdown_rows(total) if total.tokens else []
    columns = [
        Column(name, str if any(row[index] for row in rows) else None, align_right=index > 0)
        for index, name in enumerate(("token kind", "tokens", "cost", "estimate"))
    ]
    return ["", *table.render_table(columns, rows)] if rows else []


def _render_rows(dimension: str, rows: Sequence[_Row], reveal: bool) -> Iterator[str]:
    from oc_tui.history.report_formatting import format_estimate

    name_column = Column(
        dimension,
        partial(formatting.truncate_to_width, width=_NAME_WIDTH),
        style="address" if dimension == "session" else "",
    )
    all_totals = [row.totals for row in rows]
    if dimension == "tool":
        return table.render_table(
            [name_column, table.build_count_column("calls"), table.build_count_column("failures")],
            [(totals.name, totals.call_count, totals.failure_count) for totals in all_totals],
        )
    values_by_column: dict[Column, Sequence[object]] = {
        name_column: [totals.name for totals in all_totals],
        table.build_count_column("messages", 1): [totals.message_count for totals in all_totals],
        table.TOKENS_COLUMN: [totals.tokens for totals in all_totals],
        table.COST_COLUMN: all_totals,
        Column("unpriced", None): [totals.unpriced_count for totals in all_totals],
    }
    if output.is_terminal() and any(totals.estimated_count for totals in all_totals):
        values_by_column[Column("estimate", format_estimate, align_right=True)] = all_totals
    if dimension == "session":
        values_by_column[Column("title")] = [
            formatting.format_title(session, reveal) for _, session in rows if session
        ]
    elif dimension in _PERIODS and output.is_terminal():
        values_by_column[Column("", style="address")] = _render_bars(all_totals)
    return table.render_table(list(values_by_column), zip(*values_by_column.values(), strict=True))


def _render_bars(all_totals: Sequence[UsageTotals]) -> list[str]:
    """Bars show the recorded plus the estimated cost, or tokens if no row has either."""
    amounts = [totals.cost + totals.estimated_cost for totals in all_totals]
    if not any(amounts):
        amounts = [totals.tokens for totals in all_totals]
    max_amount = max(amounts, default=0)
    return ["▇" * max(1, round(_BAR_WIDTH * amount / max_amount)) if amount else "" for amount in amounts]
