"""The rows of the activity, file and job reports. Times are epoch milliseconds, and no text is masked."""

from typing import NamedTuple

from oc_tui.models import Session, UsageTotals

EVENT_TYPES = ("prompt", "command", "file", "error", "job", "subagent")


class ActivityEvent(NamedTuple):
    """One row of the timeline. `type` is one of EVENT_TYPES, and `session` is None for a run without one.

    `text` is the prompt, command, path, error or job name in full, and `detail` a short remark on it.
    `repeat_count` is above 1 if the row stands for several routine events.
    """

    timestamp: int
    type: str
    text: str
    detail: str
    failed: bool
    session: Session | None
    message_index: int = 0
    part_index: int = 0
    repeat_count: int = 1
    is_outcome_unknown: bool = False


class ActivityTotals(NamedTuple):
    counts_by_type: dict[str, int]
    failure_count: int
    session_count: int
    usage: UsageTotals


class FileSummary(NamedTuple):
    """`session` and `message_index` locate the last change or, if there is none, the last read."""

    path: str
    change_count: int
    read_count: int
    last_changed_at: int
    last_used_at: int
    is_deleted: bool
    session: Session
    message_index: int
    part_index: int


class JobRun(NamedTuple):
    """`status` is `ok`, `error`, `skipped` or `unknown`. `message_index` locates the run's last message."""

    job_id: str
    started_at: int
    duration_ms: int | None
    status: str
    error: str
    provider_error: str
    """The error in the transcript if it differs from `error`, which is often generic."""
    usage: UsageTotals
    session: Session | None
    message_index: int


class JobSummary(NamedTuple):
    """`last_status` is `ok`, `error`, or empty if no run has an outcome. Skipped runs are not counted.

    `streak_length` is the number of consecutive runs, up to the last, that have `last_status`.
    `recent_statuses` are those of the latest runs, oldest first.
    """

    id: str
    name: str
    agent: str
    schedule: str
    is_enabled: bool | None
    """None if no cron store defines the job."""
    run_count: int
    failure_count: int
    last_status: str
    streak_length: int
    last_error: str
    last_run_at: int
    last_success_at: int
    next_run_at: int
    recent_statuses: tuple[str, ...]
    usage: UsageTotals

    @property
    def consecutive_failure_count(self) -> int:
        return self.streak_length if self.last_status == "error" else 0
