"""The searchable help, generated from the bindings."""

from typing import ClassVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.widgets import Input

from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.keymap import BindingSection
from oc_tui.ui.keys import format_binding_keys
from oc_tui.ui.screens.dialogs import DialogScreen
from oc_tui.ui.transcript.rows import Row, justify_row
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.search_input import LineInput
from oc_tui.ui.widgets.text_pane import TextPane, build_definition_rows

HelpEntry = tuple[str, str, str]
"""Keys or query syntax, description and binding id."""

_QUERY_ENTRIES = [
    (
        "nginx 443",
        "words, also as prefixes or inside others; typos are corrected, and related hits are marked ≈",
    ),
    ('"exact text"', "literally that"),
    ("!word  not:word", "without"),
    ("in:", "user assistant chat thinking command call output"),
    ("kind:", "main group cron hook node other direct dashboard subagent"),
    ("is:  !is:", "pinned saved archived reset deleted active error starred heartbeat"),
    ("on: after: before:", "2026-01-06  2026-01  today  yesterday  7d  90min; on: also takes a range, A..B"),
    (
        "agent: model: tool:",
        "also sender: channel: group: project: workspace: owner: creator: session: title: job:",
    ),
    ("kind:cron,hook", "a comma means or"),
]
_INTRODUCTION = (
    "In the search box letters are text, so use the key with ^ (Ctrl) or F there. "
    "The names at the right are the ids for [keys] in config.toml."
)
_TERM_WIDTH = 21
_ID_WIDTH = 21


class HelpScreen(DialogScreen):
    """The section of `context`, the focused widget, comes first. Typed words filter the entries."""

    DEFAULT_CSS = """
    HelpScreen > .dialog { width: 110; height: 1fr; background: $background; }
    HelpScreen TextPane { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "scroll_lines(1)", "scroll"),
        Binding("up", "scroll_lines(-1)", show=False),
        Binding("pagedown", "scroll_pages(1)", show=False),
        Binding("pageup", "scroll_pages(-1)", show=False),
        Binding("tab,shift+tab,enter", "app.focus_next", show=False),
        Binding("question_mark,f1", "close", show=False, id="help"),
    ]

    app = getters.app(HistoryApp)

    def __init__(self, sections: list[BindingSection], context: DOMNode) -> None:
        super().__init__()
        keymap = self.app.config.keys
        entries_by_title: dict[str, list[HelpEntry]] = {"Queries": [(*entry, "") for entry in _QUERY_ENTRIES]}
        for section in sections:
            entries_by_title[section.title] = [
                (format_binding_keys(binding, keymap), binding.tooltip, binding.id or "")
                for binding in section.list_bindings()
            ]
        first_titles = [
            section.title
            for node in context.ancestors_with_self
            for section in sections
            if section.is_contextual and isinstance(node, section.node_classes)
        ]
        self._entries_by_title = {title: entries_by_title[title] for title in first_titles} | entries_by_title
        self._input = LineInput(" help > ", placeholder="type to filter")
        self._text_pane = TextPane("Help", self._build_rows)

    def compose(self) -> ComposeResult:
        yield Vertical(self._input, self._text_pane, classes="dialog")
        yield KeyFooter()

    def on_input_changed(self, message: Input.Changed) -> None:
        self._text_pane.reload_rows()

    def action_scroll_lines(self, row_count: int) -> None:
        self._text_pane.scroll_rows(row_count)

    def action_scroll_pages(self, direction: int) -> None:
        self._text_pane.action_scroll_pages(direction)

    def _build_rows(self, width: int) -> list[Row]:
        words = self._input.value.casefold().split()
        rows = [] if words else [*wrap_paragraph(_INTRODUCTION, width, "muted"), []]
        for title, entries in self._entries_by_title.items():
            section_rows = [
                row
                for entry in entries
                if all(word in " ".join((title, *entry)).casefold() for word in words)
                for row in _build_entry_rows(entry, width)
            ]
            if section_rows:
                rows += [[(title, "heading")], *section_rows, []]
        return rows[:-1] or [[("No entry has these words.", "muted")]]


def _build_entry_rows(entry: HelpEntry, width: int) -> list[Row]:
    term, description, binding_id = entry
    text_width = max(8, width - _ID_WIDTH) if binding_id else width
    term_width = _TERM_WIDTH if width >= 90 or not binding_id else 14
    first_row, *other_rows = build_definition_rows([(term, description)], text_width, "key", term_width)
    return [justify_row(first_row, [(binding_id, "muted")], width), *other_rows]
