"""A filterable outline of one session, from which the viewer jumps to a message."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from oc_tui import formatting
from oc_tui.history import Transcript
from oc_tui.ui.screens.dialogs import DialogScreen
from oc_tui.ui.transcript.outline import OutlineEntry, build_outline, create_entry_target, filter_outline
from oc_tui.ui.transcript.rows import Row, apply_spans, fit_row, join_segments, justify_row, measure_width
from oc_tui.ui.transcript.targets import ScrollTarget
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.search_input import LineInput
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import run_in_thread

_MAX_KEY_BLOCKING_MESSAGE_COUNT = 10_000
"""Keys typed ahead wait for the outline, unless reading the session could delay Escape for seconds."""
_MAX_LABEL_WIDTH = 12
_LABEL_STYLES = {"prompt": "user", "failure": "bad", "reset": "heading", "compaction": "heading"}


class OutlineList(VirtualList, can_focus=False):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.entries: list[OutlineEntry] = []
        self._title, self._label_width = title, 0
        self._words: list[str] = []
        self._count_labels: list[str] = []
        self.placeholder = "Reading the session…"

    @property
    def row_count(self) -> int:
        return len(self.entries)

    def set_entries(self, entries: list[OutlineEntry], query: str, message_index: int) -> None:
        """Display `entries` with the cursor on the last one at or before `message_index`."""
        self.entries, self._words = entries, query.lower().split()
        labels = {entry.label for entry in entries if entry.kind != "day"}
        self._label_width = min(_MAX_LABEL_WIDTH, max(map(measure_width, labels), default=0))
        counts = Counter(entry.kind for entry in entries)
        self._count_labels = [
            formatting.format_plural(counts[kind], kind) for kind in ("prompt", "failure") if counts[kind]
        ]
        self.placeholder = "No entry matches." if query else "This session has no prompts."
        self.top_index = 0
        self.set_cursor(bisect_right(entries, message_index, key=attrgetter("message_index")) - 1)
        self.scroll_to_index(self.cursor_index - self.visible_row_count // 2)
        self.reload_rows()

    def get_title(self) -> Row:
        return [(f"Outline: {self._title}", "")]

    def get_subtitle(self) -> Row:
        if not self.entries:
            return []
        day = formatting.format_datetime(self.entries[self.cursor_index].timestamp)[:10]
        return join_segments([(day, "heading"), *((label, "muted") for label in self._count_labels)])

    def shows_cursor(self) -> bool:
        return True

    def build_row(self, index: int, width: int) -> Row:
        entry = self.entries[index]
        if entry.kind == "day":
            return [(entry.label, "heading")]
        text, lowercase_text = entry.text, entry.text.lower()
        matches = [
            (start, start + len(word), "hit")
            for word in self._words
            if (start := lowercase_text.find(word)) >= 0
        ]
        row = [
            (f"  {formatting.format_datetime(entry.timestamp)[-5:]:5}  ", "muted"),
            *fit_row([(entry.label, _LABEL_STYLES[entry.kind])], self._label_width),
            ("  ", ""),
            *apply_spans(text, matches, "" if entry.kind == "prompt" else "muted"),
        ]
        return justify_row(row, [(f"{entry.message_index + 1:,} ", "muted")], width)


class OutlineScreen(DialogScreen):
    """Opens with the cursor at `message_index`. `on_jump` runs after the screen has closed."""

    DEFAULT_CSS = """
    OutlineScreen, OutlineScreen:ansi { align: left top; background: $background; }
    OutlineScreen OutlineList { height: 1fr; margin-bottom: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "jump", "jump"),
        Binding("down,ctrl+n", "move_cursor(1)", show=False),
        Binding("up,ctrl+p", "move_cursor(-1)", show=False),
        Binding("pagedown", "move_page(1)", show=False),
        Binding("pageup", "move_page(-1)", show=False),
    ]

    def __init__(
        self,
        transcript: Transcript,
        message_index: int,
        reveal: bool,
        on_jump: Callable[[ScrollTarget], object],
    ) -> None:
        super().__init__()
        self._transcript, self._message_index, self._reveal = transcript, message_index, reveal
        self._jump_callback = on_jump
        self._entries: list[OutlineEntry] = []
        self._input = LineInput(" outline > ", placeholder="words, a date, or prompt, failure, reset, day")
        self._outline_list = OutlineList(formatting.format_title(transcript.session, reveal))

    def compose(self) -> ComposeResult:
        yield self._input
        yield self._outline_list
        yield KeyFooter()

    def on_mount(self) -> None:
        def show_entries(entries: list[OutlineEntry]) -> None:
            self._entries = entries
            self._apply_filter()

        blocks_keys = len(self._transcript) <= _MAX_KEY_BLOCKING_MESSAGE_COUNT
        build = partial(build_outline, self._transcript, self._reveal)
        run_in_thread(self, build, show_entries, group="outline", blocks_keys=blocks_keys)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._apply_filter()

    def on_virtual_list_selected(self) -> None:
        self.action_jump()

    def action_move_cursor(self, row_count: int) -> None:
        self._outline_list.action_move_cursor(row_count)

    def action_move_page(self, direction: int) -> None:
        self._outline_list.action_move_page(direction)

    def action_jump(self) -> None:
        def close_and_jump(target: ScrollTarget) -> None:
            self.dismiss()
            self._jump_callback(target)

        if self._outline_list.entries:
            entry = self._outline_list.entries[self._outline_list.cursor_index]
            create_target = partial(create_entry_target, self._transcript, entry)
            run_in_thread(self, lambda _: create_target(), close_and_jump, group="jump", blocks_keys=True)

    def _apply_filter(self) -> None:
        query = self._input.value.strip()
        entries = filter_outline(self._entries, query)
        first_match = next((entry for entry in entries if entry.kind != "day"), None) if query else None
        self._outline_list.set_entries(
            entries, query, first_match.message_index if first_match else self._message_index
        )
