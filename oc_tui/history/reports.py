"""The activity, file, job and usage reports of a history.

Each `query` is text in the query language; `is_typing` has the meaning that `History` gives it.
"""

from collections.abc import Iterable

from oc_tui.history.history import History
from oc_tui.models import Session, UsageTotals
from oc_tui.query.date_ranges import ALL_TIME
from oc_tui.reports import activity, file_versions, files, jobs, usage_queries
from oc_tui.reports.activity import DEFAULT_PERIOD, ActivityReport, EventRow
from oc_tui.reports.file_versions import FileVersion, select_version
from oc_tui.reports.files import FileReport, format_workspace_path
from oc_tui.reports.jobs import JobReport
from oc_tui.reports.usage import UsageReport

__all__ = [
    "DEFAULT_PERIOD",
    "ActivityReport",
    "EventRow",
    "FileReport",
    "FileVersion",
    "JobReport",
    "UsageReport",
    "build_activity_report",
    "build_file_report",
    "build_file_versions",
    "build_job_report",
    "cache_prices",
    "find_adjacent_event_time",
    "find_failed_runs",
    "find_last_event_time",
    "find_turn_prompt",
    "format_workspace_path",
    "get_session_usage",
    "get_turn_usage",
    "needs_price_table",
    "resolve_file_path",
    "select_version",
]


def build_activity_report(history: History, query: str = "", *, is_typing: bool = False) -> ActivityReport:
    return ActivityReport(history.repository, query, is_typing)


def find_adjacent_event_time(history: History, timestamp: int, *, is_later: bool) -> int | None:
    return activity.find_adjacent_event_time(history.repository, timestamp, is_later=is_later)


def find_last_event_time(history: History) -> int | None:
    return find_adjacent_event_time(history, ALL_TIME[1], is_later=False)


def build_file_report(history: History, query: str = "", *, is_typing: bool = False) -> FileReport:
    return FileReport(history.repository, query, is_typing)


def resolve_file_path(history: History, name: str) -> str:
    return files.resolve_file_path(history.repository, name)


def build_file_versions(history: History, path: str) -> list[FileVersion]:
    return file_versions.build_file_versions(history.repository, path)


def find_turn_prompt(history: History, version: FileVersion) -> str:
    return activity.find_turn_prompt(history.repository, version.session, version.message_index)


def build_job_report(history: History, query: str = "", *, is_typing: bool = False) -> JobReport:
    return JobReport(history.repository, query, is_typing)


def find_failed_runs(history: History, sessions: Iterable[Session]) -> set[int]:
    """Return the rowids of those of `sessions` that are cron runs which failed."""
    return jobs.find_failed_runs(history.repository, sessions)


def needs_price_table(history: History) -> bool:
    """Return whether the next estimate has to load the price table, which takes about a second."""
    if not (models := usage_queries.UsageCalculator(history.repository).list_unpriced_models()):
        return False
    from oc_tui.reports import pricing

    return pricing.needs_price_table(models, history.repository.snapshot.generation_directory)


def cache_prices(history: History) -> None:
    """Look up the prices of all unpriced replies, so that `needs_price_table` becomes False."""
    if models := usage_queries.UsageCalculator(history.repository).list_unpriced_models():
        from oc_tui.reports import pricing

        pricing.find_prices(models, history.repository.snapshot.generation_directory)


def get_session_usage(history: History, session: Session) -> UsageTotals:
    """Return the usage that a session owns, with estimates for its unpriced replies."""
    current = history.get_session(session.agent, session.id)
    if current is None:
        return UsageTotals("")
    return usage_queries.get_usage_by_session(history.repository, [current], estimate=True)[current.rowid]


def get_turn_usage(history: History, session: Session, message_index: int) -> UsageTotals:
    """Return the usage from the user message at or before `message_index` up to the next one."""
    transcript = history.open_transcript(session)
    if not 0 <= message_index < len(transcript):
        return UsageTotals("")
    earlier_indexes, later_indexes = range(message_index, 0, -1), range(message_index + 1, len(transcript))
    first_index = next((index for index in earlier_indexes if transcript[index].role == "user"), 0)
    end_index = next((index for index in later_indexes if transcript[index].role == "user"), len(transcript))
    calculator = usage_queries.UsageCalculator(history.repository)
    return calculator.sum_messages(transcript.session.rowid, first_index, end_index - 1)
