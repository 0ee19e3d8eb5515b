"""Short labels that several lists of the browser share."""

import time
from collections.abc import Callable, Iterable
from functools import lru_cache

from oc_tui import formatting
from oc_tui.models import Session, UsageBreakdown, UsageTotals
from oc_tui.ui.transcript.rows import Row, join_segments

_MAX_AGE_WITHOUT_YEAR_MS = 300 * 86_400_000
_MIN_TIME_COLUMN_WIDTH = len("12 Mar")
_TOKEN_KINDS = ("input", "output", "cache read", "cache write")


@lru_cache(2048)
def format_session_title(session: Session, reveal: bool) -> str:
    """Cached, because masking the visible titles takes 1 ms per key."""
    return formatting.format_title(session, reveal, 160)


def format_list_time(timestamp_ms: int) -> str:
    """Like `format_short_time`, but without the year where it is unambiguous."""
    text = formatting.format_short_time(timestamp_ms)
    is_recent = 0 < time.time() * 1000 - timestamp_ms < _MAX_AGE_WITHOUT_YEAR_MS
    return " ".join(text.split()[:2]) if is_recent else text


def measure_time_column(timestamps_ms: Iterable[int]) -> int:
    """Return the width of a column that fits `format_list_time` of all `timestamps_ms`."""
    oldest_timestamp = min(filter(None, timestamps_ms), default=0)
    has_year = len(format_list_time(oldest_timestamp)) > _MIN_TIME_COLUMN_WIDTH
    return len("12 Mar 2024") if has_year else _MIN_TIME_COLUMN_WIDTH


def format_total(total: int, is_exact: bool, noun: str) -> str:
    """Return `3 hits`, or `3+ hits` if `total` is a lower bound."""
    return formatting.format_plural(total, noun) if is_exact else f"{total:,}+ {noun}s"


def format_corrections(title: str, corrections: dict[str, list[str]]) -> Row:
    pairs = ((f"{word} → {', '.join(terms[:3])}", "star") for word, terms in corrections.items())
    return join_segments([(title, ""), *pairs])


def format_missing_words(missing_words: Iterable[str], reveal: bool) -> Row:
    """Return the label of a related row: `≈` and the query words that it lacks."""
    text = formatting.mask_unless_revealed(", ".join(missing_words), reveal)
    return [("≈", "star"), (f" lacks {formatting.truncate_to_width(text, 18)}" if text else "", "muted")]


def format_estimated_cost(usage: UsageTotals) -> str:
    """Return the estimate for the unpriced replies, or an empty string if there is none."""
    return f"~{formatting.format_cost(usage.estimated_cost)}" if usage.estimated_count else ""


def list_usage_breakdowns(usage: UsageTotals) -> list[tuple[str, list[tuple[str, str]]]]:
    """Return the nonzero ones of tokens, cost and estimated cost, each as (token kind, amount) pairs."""
    breakdowns: list[tuple[str, UsageBreakdown, Callable[[float], str]]] = [
        ("tokens", usage.token_breakdown, lambda count: formatting.format_count(int(count))),
        ("cost", usage.cost_breakdown, formatting.format_cost),
        ("estimate", usage.estimated_breakdown, lambda cost: f"~{formatting.format_cost(cost)}"),
    ]
    return [
        (name, list(zip(_TOKEN_KINDS, map(format_amount, breakdown), strict=True)))
        for name, breakdown, format_amount in breakdowns
        if any(breakdown)
    ]
