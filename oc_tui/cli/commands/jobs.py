"""`oc-tui jobs`: cron jobs with their state, or with their runs."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, get_page_slice, run_listing
from oc_tui.cli.parser import MAX_LIMIT, SubcommandParser, parse_integer
from oc_tui.cli.report_records import build_location_fields, build_usage_fields

if TYPE_CHECKING:
    from oc_tui.history import History
    from oc_tui.reports.models import JobRun, JobSummary

OPERANDS = "[QUERY]"
EPILOG = """\
Failing jobs come first. Words match a job's name, id or last error, and
is:error keeps the jobs with a failed run; other filters select runs. In a pipe
the fields are: id, name, last status, consecutive failures, runs, failures,
last run, last success, cost, last error. With --runs, each job is followed by
lines of: "run", address, time, status, milliseconds, cost, error.

examples:
  oc-tui jobs
  oc-tui jobs digest --runs 10
  oc-tui jobs is:error after:30d --json
"""

_STRIP_LENGTH = 20
_STYLE_BY_STATUS = {"ok": "success", "error": "error"}


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_argument(
        "--runs",
        type=partial(parse_integer, maximum=MAX_LIMIT),
        default=0,
        metavar="N",
        help="also print the last N runs of each job",
    )
    parser.add_paging_options(50)


def run(context: Context) -> int:
    return run_listing(context, _build_page)


def _build_page(context: Context, history: "History") -> ResultPage:
    from oc_tui.history import reports

    options, report = context.options, reports.build_job_report(history, context.query)
    records = []
    lines: list[str] = []
    for job in report.jobs[get_page_slice(options)]:
        runs = report.list_runs(job.id, 0, max(1, options.runs))
        run_records = [_build_run_record(history, job_run, context.reveal) for job_run in runs]
        address, provider_error = (run_records[0]["address"], runs[0].provider_error) if runs else (None, "")
        runs, run_records = runs[: options.runs], run_records[: options.runs]
        if options.json:
            record = _build_job_record(job, context.reveal) | {"address": address}
            records.append(record | {"recentRuns": run_records} if options.runs else record)
        elif output.is_terminal():
            lines += [
                *[""] * bool(lines),
                *_format_job(job, str(address or ""), provider_error, context.reveal),
            ]
            lines += _format_runs(runs, run_records)
        else:
            lines += [_format_job_fields(job, context.reveal), *_format_runs(runs, run_records)]
    return ResultPage("jobs", len(report.jobs), records, lines, report.warnings)


def _build_job_record(job: "JobSummary", reveal: bool) -> dict[str, object]:
    mask = partial(formatting.mask_unless_revealed, reveal=reveal)
    return {
        "id": job.id,
        "name": mask(job.name),
        "agent": job.agent or None,
        "schedule": job.schedule or None,
        "enabled": job.is_enabled,
        "runs": job.run_count,
        "failures": job.failure_count,
        "lastStatus": job.last_status or None,
        "consecutiveFailures": job.consecutive_failure_count,
        "lastError": mask(job.last_error) or None,
        "lastRunAt": job.last_run_at or None,
        "lastSuccessAt": job.last_success_at or None,
        "nextRunAt": job.next_run_at or None,
        **build_usage_fields(job.usage),
    }


def _build_run_record(history: "History", job_run: "JobRun", reveal: bool) -> dict[str, object]:
    return {
        "timestamp": job_run.started_at or None,
        "status": job_run.status,
        "durationMs": job_run.duration_ms,
        "error": formatting.mask_unless_revealed(job_run.error, reveal) or None,
        "providerError": formatting.mask_unless_revealed(job_run.provider_error, reveal) or None,
        **build_location_fields(history, job_run.session, job_run.message_index),
        **build_usage_fields(job_run.usage),
    }


def _format_job_fields(job: "JobSummary", reveal: bool) -> str:
    return table.format_tsv_row(
        (
            job.id,
            formatting.mask_unless_revealed(job.name, reveal),
            job.last_status,
            job.consecutive_failure_count,
            job.run_count,
            job.failure_count,
            formatting.format_iso_time(job.last_run_at),
            formatting.format_iso_time(job.last_success_at),
            table.COST_COLUMN.format_pipe(job.usage),
            formatting.mask_unless_revealed(job.last_error, reveal),
        )
    )


def _format_job(job: "JobSummary", address: str, provider_error: str, reveal: bool) -> Iterator[str]:
    from oc_tui.history import report_formatting

    strip = "".join(
        output.apply_style(
            report_formatting.SYMBOL_BY_RUN_STATUS[status], _STYLE_BY_STATUS.get(status, "dim")
        )
        for status in job.recent_statuses[-_STRIP_LENGTH:]
    )
    name = output.apply_style(report_formatting.format_one_line(job.name, reveal), "bold")
    state = output.apply_style(
        report_formatting.format_job_state(job), _STYLE_BY_STATUS.get(job.last_status, "dim")
    )
    yield "  ".join(filter(None, (name, strip, state, output.apply_style(address, "address"))))
    yield "  " + output.apply_style(" · ".join(report_formatting.list_job_details(job)), "dim")
    for error in filter(None, (job.last_error, provider_error)):
        yield "  " + output.apply_style(report_formatting.format_one_line(error, reveal), "error")


def _format_runs(runs: Sequence["JobRun"], records: Sequence[dict[str, object]]) -> Iterator[str]:
    from oc_tui.history.report_formatting import format_cost_with_estimate

    columns = (
        table.Column("", None),
        table.ADDRESS_COLUMN._replace(drop_priority=1),
        table.Column("started", formatting.format_datetime, formatting.format_iso_time),
        table.Column("status"),
        table.Column("took", lambda ms: "" if ms == "" else formatting.format_duration(ms), align_right=True),
        table.COST_COLUMN._replace(format_terminal=format_cost_with_estimate),
        table.Column("error", style="error"),
    )
    rows = [
        (
            "run",
            record["address"] or "",
            started_at,
            status,
            "" if ms is None else ms,
            usage,
            record["error"] or "",
        )
        for (_, started_at, ms, status, _, _, usage, _, _), record in zip(runs, records, strict=True)
    ]
    return table.render_table(columns, rows)
