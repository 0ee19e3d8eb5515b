"""The catalog of all key bindings, for the help screen and for validating `[keys]` in the settings."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode

from oc_tui.config import build_config_error
from oc_tui.ui.keys import is_valid_key, list_declared_bindings
from oc_tui.ui.screens.activity import ActivityScreen
from oc_tui.ui.screens.browser import BrowserScreen
from oc_tui.ui.screens.commands import CommandsScreen
from oc_tui.ui.screens.files import FilesScreen
from oc_tui.ui.screens.master_detail import MasterDetailScreen
from oc_tui.ui.screens.navigation import NavigationScreen
from oc_tui.ui.screens.search import SearchScreen, ViewerScreen
from oc_tui.ui.screens.session_actions import SessionActionsScreen
from oc_tui.ui.screens.stats import StatsScreen
from oc_tui.ui.widgets.bar_chart import BarChart
from oc_tui.ui.widgets.hit_list import HitList
from oc_tui.ui.widgets.search_input import SearchInput
from oc_tui.ui.widgets.session_list import SessionList
from oc_tui.ui.widgets.sidebar import Sidebar
from oc_tui.ui.widgets.transcript_view import TranscriptView
from oc_tui.ui.widgets.usage_table import UsageTable
from oc_tui.ui.widgets.virtual_list import VirtualList


class BindingSection(NamedTuple):
    """`is_contextual` sections come first in the help while one of their classes has the focus."""

    title: str
    node_classes: tuple[type[DOMNode], ...]
    is_contextual: bool = True

    def list_bindings(self) -> list[Binding]:
        """Return the bindings that have a `tooltip`, which is their help text."""
        declared_bindings = (list_declared_bindings(node_class) for node_class in self.node_classes)
        return [binding for bindings in declared_bindings for binding in bindings if binding.tooltip]


def list_binding_sections(app_class: type[DOMNode]) -> list[BindingSection]:
    return [
        BindingSection("Everywhere", (SearchScreen, ViewerScreen, app_class), is_contextual=False),
        BindingSection("Browser", (BrowserScreen,), is_contextual=False),
        BindingSection("Search box", (SearchInput,), is_contextual=False),
        BindingSection("Lists", (VirtualList,), is_contextual=False),
        BindingSection("Hits", (HitList,)),
        BindingSection("Viewer", (TranscriptView,)),
        BindingSection("Session and message", (SessionActionsScreen, NavigationScreen), is_contextual=False),
        BindingSection("Sidebar", (SessionList, Sidebar)),
        BindingSection("Commands", (CommandsScreen,)),
        BindingSection("Stats", (StatsScreen, BarChart, UsageTable)),
        BindingSection("Activity", (ActivityScreen,)),
        BindingSection("Files and jobs", (MasterDetailScreen, FilesScreen)),
    ]


def validate_keymap(keymap: Mapping[str, str], sections: list[BindingSection]) -> None:
    """Raise HistoryError for an unknown binding id or key name in `keymap`."""
    binding_ids = {binding.id or "" for section in sections for binding in section.list_bindings()}
    for binding_id, keys in keymap.items():
        if binding_id not in binding_ids:
            suggestions = "".join(
                f" did you mean {name}?" for name in get_close_matches(binding_id, binding_ids, 1)
            )
            raise build_config_error(
                ("keys", binding_id), f"unknown binding id;{suggestions} F1 lists the ids"
            )
        for key in keys.split(","):
            if not is_valid_key(key):
                reason = f"unknown key {key!r}; expected a character or a name such as ctrl+y, f6 or comma"
                raise build_config_error(("keys", binding_id), reason)
