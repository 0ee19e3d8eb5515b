"""JSON fields that several report subcommands share."""

from typing import TYPE_CHECKING

from oc_tui.formatting import get_known_cost
from oc_tui.models import Session, UsageBreakdown, UsageTotals

if TYPE_CHECKING:
    from oc_tui.history import History

BREAKDOWN_KEYS = ("input", "output", "cacheRead", "cacheWrite")


def build_location_fields(
    history: "History", session: Session | None, message_index: int
) -> dict[str, object]:
    message = history.open_transcript(session)[message_index] if session and session.entry_count else None
    return {
        "address": session and history.format_address(session, message),
        "sessionId": session and session.id,
        "messageId": message and message.id,
    }


def build_usage_fields(totals: UsageTotals) -> dict[str, object]:
    return {
        "tokens": totals.tokens,
        "cost": get_known_cost(totals),
        "unpriced": totals.unpriced_count,
        "estimatedCost": round(totals.estimated_cost, 8) if totals.estimated_count else None,
        "estimated": totals.estimated_count,
        "tokenBreakdown": _convert_breakdown(totals.token_breakdown),
        "costBreakdown": _convert_breakdown(totals.cost_breakdown),
        "estimatedCostBreakdown": _convert_breakdown(totals.estimated_breakdown)
        if totals.estimated_count
        else None,
    }


def _convert_breakdown(breakdown: UsageBreakdown) -> dict[str, float]:
    return {key: round(value, 8) for key, value in zip(BREAKDOWN_KEYS, breakdown, strict=True)}
