"""The session list under its filter controls. Each filter edits the query, the only filter state."""

import re
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from oc_tui import formatting
from oc_tui.models import SORT_KEYS
from oc_tui.query.editing import get_filter_value, get_flag, set_filter, set_flag
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.menus import MenuItem, show_menu, show_prompt
from oc_tui.ui.widgets.filter_bar import (
    ARCHIVED_FLAG_VALUES,
    DATE_FILTER_NAMES,
    DEFAULT_SORT_KEY,
    FilterBar,
    list_filter_controls,
)
from oc_tui.ui.widgets.session_list import SessionList
from oc_tui.ui.workers import run_in_thread

_DATE_PRESETS = {
    "today": ("on", "today"),
    "yesterday": ("on", "yesterday"),
    "last 7 days": ("after", "7d"),
    "last 30 days": ("after", "30d"),
    "last year": ("after", "1y"),
}
_DATE_PROMPT = "Day, month or range, such as 2026-01-06, 2026-01 or 2026-01-06..2026-01-09"


class Sidebar(Widget):
    DEFAULT_CSS = """
    Sidebar { dock: left; width: 28%; min-width: 32; max-width: 50; height: 100%; }
    Sidebar > * { visibility: visible; }
    Sidebar > FilterBar { height: 3; }
    Sidebar > #sessions { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "show_filters", "filters", tooltip="A menu of all filters", id="filters"),
        Binding("c", "edit_filter('kind')", "kind", tooltip="Filter by kind", id="filter_kind"),
        Binding("a", "edit_filter('agent')", "agent", tooltip="Filter by agent", id="filter_agent"),
        Binding("d", "edit_filter('date')", "date", tooltip="Filter by date", id="filter_date"),
        Binding(
            "P",
            "edit_filter('pinned')",
            show=False,
            tooltip="Only pinned sessions, or all",
            id="filter_pinned",
        ),
        Binding(
            "A",
            "edit_filter('archived')",
            show=False,
            tooltip="Archived sessions: shown, hidden or only those",
            id="filter_archived",
        ),
        Binding("S", "edit_filter('sort')", show=False, tooltip="Sort the sessions", id="sort_sessions"),
        Binding("x", "clear_filters", show=False, tooltip="Clear the filters", id="clear_filters"),
    ]
    ALLOW_MAXIMIZE = True

    app = getters.app(HistoryApp)

    @dataclass
    class QueryEdited(Message):
        query: str

    @dataclass
    class SortKeySelected(Message):
        sort_key: str

    def __init__(self) -> None:
        super().__init__()
        self.session_list = SessionList()
        self._filter_bar = FilterBar()
        self._query, self._sort_key = "", DEFAULT_SORT_KEY

    def compose(self) -> ComposeResult:
        yield self._filter_bar
        yield self.session_list

    def set_filters(self, query: str, sort_key: str) -> None:
        self._query, self._sort_key = query, sort_key
        self._filter_bar.set_filters(query, sort_key)

    def on_filter_bar_clicked(self, message: FilterBar.Clicked) -> None:
        self.action_edit_filter(message.control_name)

    def action_show_filters(self) -> None:
        items = [
            MenuItem(control.name, partial(self.action_edit_filter, control.name), control.value)
            for control in list_filter_controls(self._query, self._sort_key)
        ]
        show_menu(self.app, "Filters", [*items, MenuItem("clear all", self.action_clear_filters)])

    def action_edit_filter(self, name: str) -> None:
        query, history = self._query, self.app.history
        if name == "date":
            self._show_date_menu()
        elif name == "pinned":
            self._post_query(set_flag(query, "pinned", None if get_flag(query, "pinned") else True))
        elif name == "archived":
            queries = {label: set_flag(query, name, value) for label, value in ARCHIVED_FLAG_VALUES.items()}
            show_menu(self.app, "Archived", [self._create_item(*pair) for pair in queries.items()])
        elif name == "sort":
            items = [
                MenuItem(key, partial(self.post_message, self.SortKeySelected(key))) for key in SORT_KEYS
            ]
            show_menu(self.app, "Sort sessions", items, self._sort_key)
        else:
            show_values = partial(self._show_value_menu, name)
            run_in_thread(
                self, lambda _: history.list_filter_values(name), show_values, group="menu", blocks_keys=True
            )

    def action_clear_filters(self) -> None:
        query = _remove_filters(self._query, ("kind", "agent", "session", *DATE_FILTER_NAMES))
        self._post_query(set_flag(set_flag(query, "pinned", None), "archived", None))

    def _show_value_menu(self, name: str, values: list[str]) -> None:
        items = [
            self._create_item(
                formatting.mask_unless_revealed(value or "all", self.app.reveal),
                set_filter(self._query, name, value),
            )
            for value in (None, *values)
        ]
        show_menu(self.app, name.capitalize(), items, get_filter_value(self._query, name) or "")

    def _show_date_menu(self) -> None:
        query = _remove_filters(self._query, DATE_FILTER_NAMES)

        def apply_dates(text: str) -> None:
            dates = re.sub(r"\s*\.\.\s*|\s+(?:to\s+|-\s+)?", "..", text.strip())
            self._post_query(set_filter(query, "on", dates or None))

        def prompt_for_dates() -> None:
            show_prompt(self.app, _DATE_PROMPT, get_filter_value(self._query, "on") or "", apply_dates)

        presets = [
            self._create_item(label, set_filter(query, *pair)) for label, pair in _DATE_PRESETS.items()
        ]
        show_menu(
            self.app,
            "Date",
            [self._create_item("any", query), *presets, MenuItem("a day or range…", prompt_for_dates)],
        )

    def _create_item(self, label: str, query: str) -> MenuItem:
        return MenuItem(label, partial(self._post_query, query))

    def _post_query(self, query: str) -> None:
        self.post_message(self.QueryEdited(query))


def _remove_filters(query: str, names: tuple[str, ...]) -> str:
    for name in names:
        query = set_filter(query, name, None)
    return query
