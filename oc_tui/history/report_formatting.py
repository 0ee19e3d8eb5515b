"""The text of the reports, shared by their subcommands and their screens."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.masking import mask_secrets
from oc_tui.models import UsageTotals
from oc_tui.reports.models import ActivityEvent, ActivityTotals, JobSummary
from oc_tui.text.sanitize import collapse_whitespace, strip_control_characters

if TYPE_CHECKING:
    from oc_tui.reports.file_versions import FileVersion
    from oc_tui.tools.diffs import Hunk

MAX_SUMMARY_LENGTH = 400
TOKEN_KIND_NAMES = ("input", "output", "cache read", "cache write")
SYMBOL_BY_RUN_STATUS = {"ok": "✓", "error": "✗", "skipped": "-", "unknown": "?"}

_NOUN_BY_EVENT_TYPE = {
    "prompt": "prompt",
    "command": "command",
    "file": "file change",
    "job": "cron run",
    "subagent": "subagent event",
}
_DESCRIPTION_BY_ACTION = {
    "write": "written",
    "edit": "edited",
    "patch": "patched",
    "delete": "deleted",
    "move": "moved away",
    "receive": "moved here",
    "read": "as read",
    "overwritten": "before overwrite",
}


def format_one_line(text: str, reveal: bool, line_break: str = " ") -> str:
    """Return the start of `text` on one line. It is masked first, while its line breaks still exist."""
    end = 4 * MAX_SUMMARY_LENGTH
    masked_text = text[:end] if reveal else mask_secrets(text, 0, end)
    return collapse_whitespace(masked_text.strip().replace("\n", line_break))[:MAX_SUMMARY_LENGTH]


def format_estimate(totals: UsageTotals) -> str:
    return f"~{formatting.format_cost(totals.estimated_cost)}" if totals.estimated_count else ""


def format_cost_with_estimate(totals: UsageTotals) -> str:
    """Return the recorded cost and, apart from it, the estimate. A final `+` means that some is unknown."""
    if not totals.estimated_count:
        return formatting.format_total_cost(totals)
    recorded = f"{formatting.format_cost(totals.cost)} + " if totals.cost else ""
    return f"{recorded}{format_estimate(totals)}{'+' * (totals.unpriced_count > totals.estimated_count)} est."


def list_breakdown_rows(totals: UsageTotals) -> list[tuple[str, str, str, str]]:
    """Return the name, tokens, recorded cost and estimate of each kind of token. Unknown costs are empty."""
    has_costs = any(totals.cost_breakdown)
    rows = [
        (
            name,
            f"{int(tokens):,}",
            formatting.format_cost(cost) if has_costs else "",
            f"~{formatting.format_cost(estimate)}" if totals.estimated_count else "",
        )
        for name, tokens, cost, estimate in zip(
            TOKEN_KIND_NAMES,
            totals.token_breakdown,
            totals.cost_breakdown,
            totals.estimated_breakdown,
            strict=True,
        )
    ]
    if has_costs and (remainder := totals.cost - sum(totals.cost_breakdown)) >= 0.00005:
        rows.append(("not itemized", "", formatting.format_cost(remainder), ""))
    return rows


def list_activity_counts(totals: ActivityTotals) -> list[str]:
    return [
        formatting.format_plural(count, noun)
        for event_type, noun in _NOUN_BY_EVENT_TYPE.items()
        if (count := totals.counts_by_type[event_type])
    ]


def format_usage_summary(usage: UsageTotals) -> str:
    return f"{formatting.format_count(usage.tokens)} tokens · {format_cost_with_estimate(usage)}"


def format_event_summary(event: ActivityEvent, reveal: bool) -> tuple[str, str]:
    """Return the event's text and its detail, each on one line."""
    line_break = " ↵ " if event.type == "command" else " "
    return format_one_line(event.text, reveal, line_break), format_one_line(event.detail, reveal)


def format_job_state(job: JobSummary) -> str:
    if not job.last_status:
        return "no outcome" if job.run_count else "no runs"
    state = "ok" if job.last_status == "ok" else "failed"
    return f"{state} ×{job.streak_length:,}" if job.streak_length > 1 else state


def list_job_details(job: JobSummary) -> list[str]:
    runs = formatting.format_plural(job.run_count, "run") + (
        f", {job.failure_count:,} failed" if job.failure_count else ""
    )
    last_success = formatting.format_datetime(job.last_success_at)
    details = [
        runs,
        f"last success {last_success}" if last_success else "no success on record" * bool(job.run_count),
        format_cost_with_estimate(job.usage) * bool(job.usage.message_count),
        "disabled" if job.is_enabled is False else job.schedule,
    ]
    return list(filter(None, details))


def describe_version(version: "FileVersion") -> str:
    return _DESCRIPTION_BY_ACTION[version.action]


def describe_content_status(version: "FileVersion") -> str:
    """Return `exact`, `replayed`, `unverified`, `unknown` or `deleted`."""
    if version.is_deleted:
        return "deleted"
    if version.content is None:
        return "unknown" if version.unverified_content is None else "unverified"
    return "replayed" if version.is_replayed else "exact"


def format_file_text(text: str, reveal: bool, *, sanitize: bool) -> str:
    """Return a file's text for output. Without `sanitize`, it is unchanged unless it has a secret to mask."""
    sanitized = strip_control_characters(text)
    masked = formatting.mask_unless_revealed(sanitized, reveal)
    return masked if sanitize or masked != sanitized else text


def build_display_hunks(version: "FileVersion", reveal: bool, *, sanitize: bool) -> list["Hunk"]:
    """Return a version's diff. Lines are masked within the whole file, which may identify them as secret."""
    from oc_tui.tools.diffs import DiffLine

    hunks = version.build_hunks()
    if not hunks or (reveal and not sanitize):
        return hunks
    old_file, new_file = (
        _SideFormatter(content, reveal, sanitize)
        for content in (version.previous_content, version.available_content)
    )
    display_hunks = []
    for hunk in hunks:
        old_lines = iter(old_file.format_lines(hunk.old_lines, hunk.old_index))
        new_lines = iter(new_file.format_lines(hunk.new_lines, hunk.new_index))
        lines = []
        for marker, _ in hunk.lines:
            old_text = "" if marker == "+" else next(old_lines)
            lines.append(DiffLine(marker, old_text if marker == "-" else next(new_lines)))
        display_hunks.append(hunk._replace(lines=tuple(lines)))
    return display_hunks


@lru_cache(2)
def _format_file_lines(content: str, reveal: bool, sanitize: bool) -> Sequence[str]:
    """The new side of one version is the old side of the next."""
    return format_file_text(content, reveal, sanitize=sanitize).split("\n")


class _SideFormatter:
    """Formats the old or the new lines of hunks. `content` is the whole file on that side, if known."""

    def __init__(self, content: str | None, reveal: bool, sanitize: bool) -> None:
        self._reveal, self._sanitize = reveal, sanitize
        self._lines = [] if content is None else content.split("\n")
        self._formatted_lines = _format_file_lines(content or "", reveal, sanitize)

    def format_lines(self, lines: Sequence[str], first_index: int | None) -> list[str]:
        texts = [line.removesuffix("\n") for line in lines]
        span = slice(first_index or 0, (first_index or 0) + len(lines))
        if [line.rstrip("\r") for line in self._lines[span]] == [text.rstrip("\r") for text in texts]:
            formatted = self._formatted_lines[span]
        else:
            formatted = format_file_text("\n".join(texts), self._reveal, sanitize=self._sanitize).split("\n")
        return [
            text + line[len(line.removesuffix("\n")) :] for text, line in zip(formatted, lines, strict=False)
        ]
