"""Describes the tokens and cost of a session or a turn. These functions call the engine."""

from collections.abc import Callable

from oc_tui.formatting import format_cost, format_count, format_total_cost
from oc_tui.history import History
from oc_tui.models import Session, UsageBreakdown

_TOKEN_KIND_LABELS = ("in", "out", "cache read", "cache write")
_LABEL_WIDTH = 10


def describe_session_usage(history: History, session: Session) -> str:
    """Return the recorded cost of `session`, or its token count if no reply has a price."""
    totals = history.get_usage_by_session([session]).get(session.rowid)
    if totals is None or not (totals.cost or totals.tokens):
        return ""
    return format_total_cost(totals) if totals.cost else f"{format_count(totals.tokens)} tokens"


def describe_turn_usage(history: History, session: Session, message_index: int) -> str:
    """Return one line each for the tokens, the recorded cost and the estimate of a turn, if it has them."""
    from oc_tui.history.reports import get_turn_usage

    totals = get_turn_usage(history, session, message_index)
    if not totals.tokens and not totals.cost:
        return ""
    lines = {
        "tokens": _format_breakdown(
            totals.tokens, totals.token_breakdown, lambda count: format_count(int(count))
        )
    }
    if totals.cost or not totals.unpriced_count:
        lines["cost"] = _format_breakdown(totals.cost, totals.cost_breakdown, format_cost)
    if totals.estimated_count:
        lines["estimated"] = "~" + _format_breakdown(
            totals.estimated_cost, totals.estimated_breakdown, format_cost
        )
    if unpriced_count := totals.unpriced_count - totals.estimated_count:
        lines["unpriced"] = f"{unpriced_count:,} {'reply' if unpriced_count == 1 else 'replies'}"
    return "\n".join(f"{label:{_LABEL_WIDTH}}{text}" for label, text in lines.items())


def _format_breakdown(total: float, breakdown: UsageBreakdown, format_value: Callable[[float], str]) -> str:
    terms = [
        f"{label} {format_value(value)}"
        for label, value in zip(_TOKEN_KIND_LABELS, breakdown, strict=True)
        if value
    ]
    return f"{format_value(total)}: {', '.join(terms)}" if terms else format_value(total)
