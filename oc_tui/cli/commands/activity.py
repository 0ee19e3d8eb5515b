"""`oc-tui activity`: a timeline of what the agent did in all sessions."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, get_page_slice, run_listing
from oc_tui.cli.parser import SubcommandParser
from oc_tui.cli.report_records import build_location_fields, build_usage_fields
from oc_tui.errors import CorruptIndexError, HistoryError

if TYPE_CHECKING:
    from oc_tui.history import History
    from oc_tui.reports.models import ActivityEvent, ActivityTotals

OPERANDS = "[QUERY]"
EPILOG = """\
Prompts, commands, file changes, errors, cron runs and subagents, oldest first.
Without a date in QUERY it covers the last 24 hours. On a terminal, routine
cron runs and heartbeats are collapsed. In a pipe the fields are: address,
time, type, status (ok, failed or unknown), summary, detail. With --follow,
--json prints one object per line, and a command that fails later is printed
a second time.

examples:
  oc-tui activity
  oc-tui activity after:7d is:error
  oc-tui activity after:30d kind:cron --json
"""

_TYPE_WIDTH = 8
_MIN_DETAIL_WIDTH = 60
"""In fewer cells, a successful command is printed without its duration."""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_flag("--expand", help="on a terminal, print routine events one by one")
    parser.add_flag("--follow", help="keep running, and print new events as they happen")
    parser.add_paging_options(200)


def run(context: Context) -> int:
    if context.options.follow:
        return _follow_events(context)
    return run_listing(context, _build_page)


def _build_page(context: Context, history: "History") -> ResultPage:
    from oc_tui.history import reports

    options, report = context.options, reports.build_activity_report(history, context.query)
    is_readable = output.is_terminal() and not options.json
    rows = report.collapsed_rows if is_readable and not options.expand else report.rows
    events, warnings = report.load_events(rows[get_page_slice(options)]), list(report.warnings)
    if not rows and not report.has_date_filter and history.has_data:
        last_timestamp = reports.find_last_event_time(history)
        last_day = formatting.format_datetime(last_timestamp or 0)[:10]
        hint = f"; the latest activity is on:{last_day}" if last_day else ""
        warnings.append(f"no match in the last 24 hours{hint}")
    if options.json:
        records = [_build_record(history, event, context.reveal) for event in events]
        totals = _build_totals_record(report.totals)
        return ResultPage("events", len(rows), records, (), warnings, extra_fields={"totals": totals})
    lines = list(_format_events(history, events, context.reveal))
    if is_readable and rows:
        lines[:0] = _format_totals(report.totals)
    return ResultPage("events", len(rows), (), lines, warnings)


def _follow_events(context: Context) -> int:
    """Print the last `--limit` events, and then each new one until interrupted."""
    from oc_tui.history.live import LiveHistory

    if context.options.offset:
        context.parser.error("--follow and --offset are mutually exclusive")
    printer = _NewEventPrinter(context)
    context.run_with_history(printer.print_new_events)
    live_history = LiveHistory(context.state_directory)
    try:
        while True:
            live_history.wait_for_change()
            if live_history.error:
                raise HistoryError(live_history.error)
            try:
                printer.print_new_events(live_history.history)
            except CorruptIndexError:
                live_history.request_rebuild()
    finally:
        live_history.close()


class _NewEventPrinter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._seen_identities: set[Hashable] | None = None
        self._last_day = ""

    def print_new_events(self, history: "History") -> None:
        from oc_tui.history import reports

        context, report = self._context, reports.build_activity_report(history, self._context.query)
        if self._seen_identities is None:
            rows = report.rows[-context.options.limit :]
            for warning in report.warnings:
                output.write_warning(formatting.mask_unless_revealed(warning, context.reveal))
        else:
            rows = [row for row in report.rows if row.identity not in self._seen_identities]
        events = report.load_events(rows)
        if context.options.json:
            import json

            lines = [
                json.dumps(_build_record(history, event, context.reveal), ensure_ascii=False)
                for event in events
            ]
        else:
            lines = list(_format_events(history, events, context.reveal, self._last_day))
        output.write_lines(lines)
        self._last_day = _get_day(events[-1]) if events else self._last_day
        self._seen_identities = self._seen_identities or set()
        self._seen_identities.update(row.identity for row in report.rows)


def _build_record(history: "History", event: "ActivityEvent", reveal: bool) -> dict[str, object]:
    from oc_tui.history.report_formatting import format_event_summary

    summary, detail = format_event_summary(event, reveal)
    return {
        "timestamp": event.timestamp or None,
        "type": event.type,
        "summary": summary,
        "detail": detail or None,
        "failed": event.failed,
        **build_location_fields(history, event.session, event.message_index),
        "title": event.session and formatting.format_title(event.session, reveal),
    }


def _build_totals_record(totals: "ActivityTotals") -> dict[str, object]:
    return {
        **{f"{event_type}s": count for event_type, count in totals.counts_by_type.items()},
        "failures": totals.failure_count,
        "sessions": totals.session_count,
        **build_usage_fields(totals.usage),
    }


def _format_totals(totals: "ActivityTotals") -> list[str]:
    from oc_tui.history.report_formatting import format_usage_summary, list_activity_counts

    failures = formatting.format_plural(totals.failure_count, "failure")
    summary_fields = (
        output.apply_style(failures, "error" if totals.failure_count else ""),
        formatting.format_plural(totals.session_count, "session"),
        format_usage_summary(totals.usage),
    )
    return list(filter(None, [" · ".join(list_activity_counts(totals)), " · ".join(summary_fields)]))


def _get_day(event: "ActivityEvent") -> str:
    return formatting.format_datetime(event.timestamp)[:10]


def _format_events(
    history: "History", events: Sequence["ActivityEvent"], reveal: bool, last_day: str = ""
) -> Iterator[str]:
    """On a terminal, a heading precedes each day other than `last_day`."""
    from oc_tui.history.report_formatting import format_event_summary

    for day, day_events in groupby(events, _get_day):
        if output.is_terminal() and day != last_day:
            yield from ("", output.apply_style(day, "bold"))
        for event in day_events:
            address = str(build_location_fields(history, event.session, event.message_index)["address"] or "")
            summary, detail = format_event_summary(event, reveal)
            if output.is_terminal():
                yield _format_terminal_line(event, address, summary, detail)
            else:
                time = formatting.format_iso_time(event.timestamp)
                status = "failed" if event.failed else "unknown" if event.is_outcome_unknown else "ok"
                yield table.format_tsv_row((address, time, event.type, status, summary, detail))


def _format_terminal_line(event: "ActivityEvent", address: str, summary: str, detail: str) -> str:

    time, style = formatting.format_datetime(event.timestamp)[11:], "error" if event.failed else ""
    label = f"{'✗' if event.failed else ' '} {event.type:<{_TYPE_WIDTH}}"
    available_width = max(20, output.get_terminal_width() - len(f"{time} {label} {address}") - 2)
    is_dispensable = (
        event.type == "command" and detail.startswith("✓") and available_width < _MIN_DETAIL_WIDTH
    )
    detail = "" if is_dispensable else formatting.truncate_to_width(detail, available_width * 2 // 5)
    truncate = formatting.truncate_path if event.type == "file" else formatting.truncate_to_width
    summary = truncate(summary, available_width - formatting.measure_cell_width(detail) - 2)
    padding = " " * (available_width - formatting.measure_cell_width(f"{summary}  {detail}"))
    return (
        f"{output.apply_style(time, 'dim')} {output.apply_style(label, style or 'dim')} "
        f"{output.apply_style(summary, style or ('user' if event.type == 'prompt' else ''))}  "
        f"{output.apply_style(detail, 'dim')}{padding} {output.apply_style(address, 'address')}"
    ).rstrip()
