"""The dialog with everything that is known about one session."""

from textual import getters

from oc_tui import formatting
from oc_tui.history import History
from oc_tui.history.reports import get_session_usage
from oc_tui.models import Session
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.labels import format_estimated_cost, list_usage_breakdowns
from oc_tui.ui.screens.dialogs import TextScreen
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.widgets.text_pane import build_definition_rows


class DetailsScreen(TextScreen):
    app = getters.app(HistoryApp)

    def __init__(self, details: list[tuple[str, str]]) -> None:
        super().__init__("Session details", self._build_rows)
        self._details = details

    def on_mount(self) -> None:
        self.app.history_signal.subscribe(self, lambda _: self.text_pane.reload_rows(), immediate=True)

    def _build_rows(self, width: int) -> list[Row]:
        reveal = self.app.reveal
        details = [
            (name, formatting.mask_unless_revealed(value, reveal)) for name, value in self._details if value
        ]
        return build_definition_rows(details, width, "muted")


def list_session_details(history: History, session: Session) -> list[tuple[str, str]]:
    """Return unmasked (name, value) pairs. A value is empty if it does not apply."""
    report = history.build_usage_report(history.format_session_filter(session))
    usage = get_session_usage(history, session)
    breakdowns = {
        name: ", ".join(f"{amount} {kind}" for kind, amount in amounts)
        for name, amounts in list_usage_breakdowns(usage)
    }
    estimate = format_estimated_cost(usage)
    roles = ", ".join(f"{count:,} {role}" for role, count in report.roles.items() if count)
    unpriced_note = (
        f" ({usage.unpriced_count:,} of the replies have no price)" if usage.unpriced_count else ""
    )
    tools = (
        f"{tool.name} ×{tool.call_count:,}"
        + (f" ({tool.failure_count:,} failed)" if tool.failure_count else "")
        for tool in report.tools
    )
    states = (
        "pinned" * session.pinned,
        "current" * session.is_current,
        "saved" * (session.is_saved and session.source_kind != "saved"),
        formatting.format_session_state(session),
    )
    return [
        ("title", session.title),
        ("key", session.key),
        ("session id", session.id),
        ("agent", session.agent),
        ("kind", " · ".join(filter(None, (session.kind, session.subkind, *states)))),
        ("channel", session.channel),
        ("group", session.group),
        ("project", session.project),
        ("workspace", session.workspace),
        ("owner", session.owner),
        ("creator", session.creator),
        ("job", session.job),
        ("parent", session.parent_key or session.parent_id),
        ("source", session.source_path),
        ("size", formatting.format_size(session.size_bytes)),
        ("first", formatting.format_datetime(report.first_timestamp or session.started_at)),
        ("last", formatting.format_datetime(report.last_timestamp or session.updated_at)),
        ("messages", f"{session.message_count:,}" + (f": {roles}" if roles else "")),
        ("models", ", ".join(model.name for model in report.models) or session.model),
        ("tokens", f"{usage.tokens:,}"),
        ("", breakdowns.get("tokens", "")),
        ("cost", formatting.format_total_cost(usage) + unpriced_note),
        ("", breakdowns.get("cost", "")),
        (
            "estimated",
            estimate and f"{estimate} at list prices, for {usage.estimated_count:,} unpriced replies",
        ),
        ("", breakdowns.get("estimate", "")),
        ("tools", ", ".join(tools)),
    ]
