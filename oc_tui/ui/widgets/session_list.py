"""The list of sessions in the sidebar."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from textual import getters
from textual.binding import Binding, BindingType

from oc_tui import formatting
from oc_tui.models import Session
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.labels import format_list_time, format_session_title
from oc_tui.ui.session_entries import EntryKind, JobKey, SessionEntry, get_job_key
from oc_tui.ui.transcript.rows import Row, join_segments, justify_row
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import run_in_thread

EntryBuilder = Callable[[frozenset[JobKey]], list[SessionEntry]]
"""Returns the entries, given the jobs whose runs are listed."""

_MIN_WIDTH_FOR_FULL_DATE = 40


class SessionList(VirtualList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", "select", "open", tooltip="Open the session, or list a job's runs", id="open_session"
        ),
        Binding("right,l", "expand(True)", show=False, tooltip="List a job's runs", id="expand_row"),
        Binding("left,h", "expand(False)", show=False, tooltip="Collapse a job's runs", id="collapse_row"),
        Binding("space", "expand(None)", show=False),
    ]

    app = getters.app(HistoryApp)

    def __init__(self) -> None:
        super().__init__(id="sessions")
        self.entries: Sequence[SessionEntry] = []
        self.expanded_jobs: frozenset[JobKey] = frozenset()
        self._build_entries: EntryBuilder = lambda _: []
        self._usage_labels: Mapping[int, str] = {}

    @property
    def row_count(self) -> int:
        return len(self.entries)

    @property
    def current_entry(self) -> SessionEntry | None:
        return self.entries[self.cursor_index] if self.cursor_index < len(self.entries) else None

    def set_entries(
        self,
        entries: Sequence[SessionEntry],
        build_entries: EntryBuilder,
        cursor_entry: SessionEntry | None,
        usage_labels: Mapping[int, str] | None = None,
    ) -> None:
        """Keep the cursor on `cursor_entry`, in the same screen row if possible.

        `usage_labels`, by session rowid, replace the message counts.
        """
        self.entries, self._build_entries, self._usage_labels = entries, build_entries, usage_labels or {}
        index = self._find_entry(cursor_entry) if cursor_entry else None
        self.top_index = 0 if index is None else self.top_index and self.top_index + index - self.cursor_index
        self.set_cursor(index or 0)
        self.reload_rows()

    def set_cursor_session(self, session: Session | None) -> None:
        """Put the cursor on `session` if it is listed. None selects the first row."""
        index = self._find_entry(SessionEntry(EntryKind.SESSION, session)) if session else 0
        if index is not None and index != self.cursor_index:
            self.set_cursor(index)

    def is_selectable(self, index: int) -> bool:
        return self.entries[index].kind not in (EntryKind.HEADING, EntryKind.DETAIL)

    def is_under_cursor(self, index: int) -> bool:
        is_detail = index == self.cursor_index + 1 and self.entries[index].kind is EntryKind.DETAIL
        return index == self.cursor_index or is_detail

    def get_title(self) -> Row:
        return [("Sessions", "")]

    def build_row(self, index: int, width: int) -> Row:
        entry = self.entries[index]
        session = entry.session
        if session is None:
            return (
                [("All sessions", "")] if entry.kind is EntryKind.ALL_SESSIONS else [(entry.label, "heading")]
            )
        if entry.kind is EntryKind.DETAIL:
            return [("  ", ""), *join_segments((text, "muted") for text in self._list_details(session))]
        title = format_session_title(session, self.app.reveal)
        failure_mark = ("✗ " if session.run_status == "error" else "", "bad")
        left = [
            ("★ " if session.pinned else "", "star"),
            failure_mark,
            (title, "muted" if session.archived else ""),
        ]
        right = [(_format_session_time(session, entry.label, width), "muted")]
        if entry.kind is EntryKind.JOB:
            left = [("▾ " if get_job_key(session) in self.expanded_jobs else "▸ ", "muted"), (title, "")]
            right = [
                (f"✗{entry.failure_count:,} " if entry.failure_count else "", "bad"),
                (f"×{entry.run_count:,}", "muted"),
            ]
        elif entry.is_nested and session.job:
            start_time = formatting.format_datetime(session.started_at or session.updated_at)
            left = [(failure_mark[0] or "  ", "bad"), (start_time, "")]
            right = [(formatting.format_size(session.size_bytes), "muted")]
        elif entry.is_nested:
            left.insert(0, ("  ↳ ", "muted"))
        if session.is_saved and entry.kind is not EntryKind.JOB:
            right.insert(0, ("◆ ", "accent"))
        if entry.hit_count:
            right.append((f" {formatting.format_count(entry.hit_count):>4}", "key"))
        return justify_row(left, right, width - 1)

    def action_select(self) -> None:
        if self.current_entry and self.current_entry.kind is EntryKind.JOB:
            self.action_expand(None)
        else:
            self.post_message(self.Selected(self))

    def action_expand(self, is_expanded: bool | None) -> None:
        """None toggles."""
        session = self.current_entry.session if self.current_entry else None
        if not (session and session.job):
            return
        job_key = get_job_key(session)
        if is_expanded is None:
            is_expanded = job_key not in self.expanded_jobs
        self.expanded_jobs = self.expanded_jobs | {job_key} if is_expanded else self.expanded_jobs - {job_key}
        build_entries, expanded_jobs = self._build_entries, self.expanded_jobs
        job_entry = SessionEntry(EntryKind.JOB, session, run_count=1)

        def show_entries(entries: list[SessionEntry]) -> None:
            if build_entries is self._build_entries:  # Otherwise a query has replaced the list.
                is_grouped = any(entry.identity == job_entry.identity for entry in entries)
                cursor_entry = job_entry if is_grouped else self.current_entry
                self.set_entries(entries, build_entries, cursor_entry, self._usage_labels)

        run_in_thread(
            self, lambda _: build_entries(expanded_jobs), show_entries, group="expand", blocks_keys=True
        )

    def handle_row_click(self, index: int) -> None:
        kind = self.entries[index].kind
        if kind is not EntryKind.HEADING:
            super().handle_row_click(index)
        if kind is EntryKind.JOB:
            self.action_expand(None)

    def handle_double_click(self, x: int, y: int) -> None:
        if self.current_entry and self.current_entry.kind is not EntryKind.JOB:
            super().handle_double_click(x, y)

    def _find_entry(self, entry: SessionEntry) -> int | None:
        identity = entry.identity
        return next((index for index, other in enumerate(self.entries) if other.identity == identity), None)

    def _list_details(self, session: Session) -> list[str]:
        count = session.message_count
        amount = (
            self._usage_labels.get(session.rowid)
            or f"{formatting.format_count(count)} msg{'s' * (count != 1)}"
        )
        kind = formatting.format_session_state(session) or session.subkind or session.kind
        return [kind, amount, formatting.format_size(session.size_bytes)]


def _format_session_time(session: Session, heading: str, row_width: int) -> str:
    """Omit a year that `heading` shows. Otherwise a narrow list shows only the year, to keep the title."""
    text = format_list_time(session.updated_at)
    day, _, year = text.rpartition(" ")
    if not year.isdigit():
        return text
    if heading.endswith(year):
        return day
    return year if row_width < _MIN_WIDTH_FOR_FULL_DATE else text
