"""Cron jobs with a strip of their latest outcomes, above the runs of the selected job."""

from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult

from oc_tui import formatting
from oc_tui.history import report_formatting, reports
from oc_tui.models import CancellationCheck
from oc_tui.reports.models import JobRun, JobSummary
from oc_tui.ui.labels import format_list_time
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.screens.master_detail import MasterDetailScreen
from oc_tui.ui.transcript.rows import Row, fit_row, join_segments, justify_row
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.report_list import ReportList, load_sequence, wrap_items
from oc_tui.ui.widgets.text_pane import TextLines

_STYLE_BY_STATUS = {"ok": "good", "error": "bad"}
_STATE_WIDTH = 11
_TIME_WIDTH = 11
_MAX_NAME_WIDTH = 40
_ERROR_ROW_COUNT = 3


class _JobsResult(NamedTuple):
    report: reports.JobReport
    job_index: int
    runs: PagedSequence[JobRun] | None
    run_index: int
    completions: list[str]


class JobsScreen(MasterDetailScreen):
    DEFAULT_CSS = """
    JobsScreen #jobs { height: 35%; min-height: 3; }
    JobsScreen #runs { height: 1fr; }
    """
    AUTO_FOCUS = "#jobs"
    PROMPT = " jobs > "
    PLACEHOLDER = "name or error, is:error, agent:, after:7d"

    def __init__(self, query: str = "") -> None:
        super().__init__(query)
        self.master_list: ReportList[JobSummary] = ReportList(self._build_job_row, id="jobs")
        self.detail_list: ReportList[JobRun] = ReportList(self._build_run_row, id="runs")
        self.master_list.title_row = [("Jobs", "")]
        self._detail_lines = TextLines()
        self._report: reports.JobReport | None = None

    def compose_panes(self) -> ComposeResult:
        yield self.master_list
        yield self._detail_lines
        yield self.detail_list

    def search(self) -> None:
        history, query, page_size = self.app.history, self.query_text, self.app.size.height // 2
        anchor = None if self.is_query_pending else self.master_list.current_item
        previous_run_index = self.detail_list.cursor_index

        def build_result(_: CancellationCheck) -> _JobsResult:
            report = reports.build_job_report(history, query, is_typing=True)
            job_index = next(
                (index for index, job in enumerate(report.jobs) if anchor and job.id == anchor.id), None
            )
            run_index = 0 if job_index is None else previous_run_index
            runs = (
                _load_runs(report, report.jobs[job_index or 0], page_size, run_index) if report.jobs else None
            )
            return _JobsResult(
                report, job_index or 0, runs, run_index, history.complete_query(query) if query else []
            )

        self.run_search(build_result, self._show_result)

    def _show_result(self, result: _JobsResult) -> None:
        self._report, jobs = result.report, result.report.jobs
        failing_count = sum(job.last_status == "error" for job in jobs)
        self.master_list.placeholder = (
            "No cron jobs." if self.app.is_index_complete else "No cron jobs so far."
        )
        self.master_list.set_items(wrap_items(jobs), result.job_index)
        self._show_runs(result.runs, result.run_index)
        self.search_input.set_completions(result.completions)
        failing_label = f"{failing_count:,} failing" if failing_count else ""
        self.search_input.set_summary(
            [(formatting.format_plural(len(jobs), "job"), ""), (failing_label, "bad")]
        )
        self.set_warnings(result.report.warnings)

    def _show_runs(self, runs: PagedSequence[JobRun] | None, run_index: int = 0) -> None:
        job = self.master_list.current_item
        name = report_formatting.format_one_line(job.name, self.app.reveal) if job else ""
        self.detail_list.title_row = [(f"Runs of {name}" if job else "Runs", "")]
        self.detail_list.placeholder = "No runs on record." if job else ""
        self.detail_list.set_items(runs, run_index)
        self.handle_detail_highlight()

    def handle_master_highlight(self) -> None:
        if self._report and (job := self.master_list.current_item):
            self.load_details(
                partial(_load_runs, self._report, job, self.app.size.height // 2), self._show_runs
            )

    def handle_detail_highlight(self) -> None:
        job = self.master_list.current_item
        job_details = report_formatting.list_job_details(job) if job else []
        errors = [report_formatting.format_one_line(error, self.app.reveal) for error in self._list_errors()]
        self._detail_lines.set_content(partial(_build_detail_rows, job_details, errors))

    def open_detail_item(self) -> None:
        if (job_run := self.detail_list.current_item) and job_run.session:
            self.jump_to_message(job_run.session, job_run.message_index)
        else:
            self.notify("This run has no transcript")

    def get_copy_content(self) -> CopyContent:
        return CopyContent("\n".join(self._list_errors()))

    def _list_errors(self) -> list[str]:
        """Return the errors of the selected run. The newest run falls back on the job's last error."""
        job, job_run = self.master_list.current_item, self.detail_list.current_item
        errors = list(filter(None, (job_run.error, job_run.provider_error))) if job_run else []
        is_newest = self.detail_list.cursor_index == 0
        return errors or ([job.last_error] if job and job.last_error and is_newest else [])

    def _build_job_row(self, job: JobSummary, width: int) -> Row:
        name_width = min(_MAX_NAME_WIDTH, width // 3)
        strip_length = max(1, width - name_width - _STATE_WIDTH - _TIME_WIDTH - 4)
        style = _STYLE_BY_STATUS.get(job.last_status, "muted")
        name = report_formatting.format_one_line(job.name, self.app.reveal)
        left = [
            *fit_row([(name, "muted" if job.is_enabled is False else "")], name_width),
            (f" {report_formatting.format_job_state(job):<{_STATE_WIDTH}} ", style),
            *map(_format_status, job.recent_statuses[-strip_length:]),
        ]
        return justify_row(left, [(f"{format_list_time(job.last_run_at)} ", "muted")], width)

    def _build_run_row(self, job_run: JobRun, width: int) -> Row:
        duration = "" if job_run.duration_ms is None else formatting.format_duration(job_run.duration_ms)
        cost = report_formatting.format_cost_with_estimate(job_run.usage) if job_run.usage.tokens else ""
        status_text = job_run.error or {"skipped": "skipped", "unknown": "outcome unknown"}.get(
            job_run.status, ""
        )
        return [
            _format_status(job_run.status),
            (f" {formatting.format_datetime(job_run.started_at)} ", ""),
            (f"{duration:>11} {cost:>13}  ", "muted"),
            (
                report_formatting.format_one_line(status_text, self.app.reveal),
                _STYLE_BY_STATUS.get(job_run.status, "muted"),
            ),
        ]


def _load_runs(
    report: reports.JobReport, job: JobSummary, page_size: int, index: int = 0
) -> PagedSequence[JobRun]:
    return load_sequence(partial(report.list_runs, job.id), report.count_runs(job.id), page_size, index)


def _format_status(status: str) -> tuple[str, str]:
    return report_formatting.SYMBOL_BY_RUN_STATUS[status], _STYLE_BY_STATUS.get(status, "muted")


def _build_detail_rows(job_details: list[str], errors: list[str], width: int) -> list[Row]:
    """The number of rows is constant, so that the list of runs does not move with the cursor."""
    error_rows = [row for error in errors for row in wrap_paragraph(error, max(1, width - 4), "bad")]
    rows = [
        join_segments((job_detail, "") for job_detail in job_details),
        *error_rows,
        *[[]] * _ERROR_ROW_COUNT,
    ]
    return [[("  ", ""), *row] for row in rows[: 1 + _ERROR_ROW_COUNT]]
