"""The one-line query input, with its prompt, completion and status."""

import re
from typing import ClassVar

from textual import events, getters
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widgets import Input
from textual.widgets.input import Selection

from oc_tui import formatting
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.transcript.rows import (
    Row,
    apply_spans,
    count_fitting_characters,
    fit_row,
    join_segments,
    justify_row,
    measure_row,
    measure_width,
    strip_unprintable,
)
from oc_tui.ui.widgets.row_styles import get_palette

_MIN_TEXT_WIDTH = 28
_PROGRESS_BAR_WIDTH = 10
_MIN_PROGRESS_BAR_BYTES = 1_000_000
_MAX_LISTED_COMPLETION_COUNT = 8


class LineInput(Input, inherit_bindings=False):
    """An `Input` with a prompt, shell-like editing keys, and no layout pass or idle output."""

    DEFAULT_CSS = "LineInput, LineInput:focus { height: 1; padding: 0; border: none; }"

    # Without the inherited scrolling keys and `cut` and `copy`, whose keys the screens use.
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            binding
            for binding in Input.BINDINGS
            if isinstance(binding, Binding) and binding.action not in ("cut", "copy", "submit")
        ),
    ]

    virtual_size = Reactive(Size(0, 0), layout=False)

    def __init__(self, prompt: str, value: str = "", placeholder: str = "") -> None:
        super().__init__(placeholder=placeholder, select_on_focus=False)
        # Without watchers, which fail before the app has its first screen.
        self.set_reactive(Input.value, _to_single_line(value))
        self.set_reactive(Input.selection, Selection.cursor(len(self.value)))
        self.prompt = prompt
        self.cursor_blink = False
        self.auto_links = False

    @property
    def cursor_screen_offset(self) -> Offset:
        """The terminal's cursor goes here, so input methods compose at the caret."""
        text = self.value[self._get_first_visible_index() : self.cursor_position]
        return self.region.offset + Offset(measure_width(self.prompt + text), 0)

    def get_status(self) -> Row:
        """Return the label at the right end."""
        return []

    def get_hint(self) -> str:
        """Return the dim text after the value."""
        return "" if self.value else f" {self.placeholder}"

    def render_lines(self, crop: Region) -> list[Strip]:
        width, start = self.outer_size.width, self._get_first_visible_index()
        text = self.value[start : start + 3 * width]
        spans = [(len(self.value), start + len(text) + 3 * width, "muted")]
        if self.cursor_at_end:
            text += self.get_hint() or " "
        if self.has_focus:
            low, high = sorted(self.selection)
            spans.append((low, max(high, low + 1), "cursor"))
        row = [(self.prompt, "key" if self.has_focus else "muted"), *apply_spans(text, spans, "", start)]
        strip = get_palette(self.app).create_strip(justify_row(row, self._fit_status(), width), width)
        return [strip.crop(crop.x, crop.right)] * crop.height

    def check_consume_key(self, key: str, character: str | None) -> bool:
        # Textual drops the bindings of consumed keys before it applies the keymap, so an action that the
        # user moved from a letter to a Ctrl key would not work here. Printable keys never bubble anyway.
        return False

    def watch_has_focus(self, _has_focus: bool) -> None:
        # Replaces Textual's stylesheet update: `render_lines` shows the focus.
        self.refresh()

    def on_paste(self, event: events.Paste) -> None:
        """Paste all lines, where `Input` keeps only the first."""
        event.prevent_default().stop()
        self.replace(_to_single_line(event.text), *self.selection)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        event.prevent_default()
        start = self._get_first_visible_index()
        x = max(0, event.x - measure_width(self.prompt))
        self.cursor_position = start + count_fitting_characters(self.value[start:], x)

    def action_delete_left_word(self) -> None:
        """Delete to the previous space, as a shell does."""
        start = self.value[: self.cursor_position].rstrip(" ").rfind(" ") + 1
        self.delete(start, self.cursor_position)

    def _fit_status(self) -> Row:
        status, max_width = self.get_status(), max(0, self.outer_size.width - _MIN_TEXT_WIDTH)
        return fit_row(status, max_width) if measure_row(status) > max_width else status

    def _get_first_visible_index(self) -> int:
        width, cursor = self.outer_size.width, self.cursor_position
        available_width = width - measure_row(self._fit_status()) - measure_width(self.prompt) - 4
        reversed_text = self.value[max(0, cursor - 3 * width) : cursor][::-1]
        return cursor - count_fitting_characters(reversed_text, max(0, available_width))


class SearchInput(LineInput):
    """The input of a search screen, which sets its summary and `completions`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "complete", show=False, tooltip="Accept the completion", id="complete"),
        Binding("tab", "complete_filter", show=False),
        Binding("ctrl+p,ctrl+up", "recall(-1)", show=False, tooltip="An earlier query", id="previous_query"),
        Binding("ctrl+n,ctrl+down", "recall(1)", show=False, tooltip="A later query", id="next_query"),
        Binding("ctrl+w", "delete_left_word", show=False, tooltip="Delete a word", id="delete_word"),
        Binding("ctrl+u", "delete_left_all", show=False, tooltip="Delete to the start", id="delete_to_start"),
        Binding("ctrl+k", "delete_right_all", show=False, tooltip="Delete to the end", id="delete_to_end"),
    ]

    app = getters.app(HistoryApp)

    def __init__(self, prompt: str, value: str = "", placeholder: str = "") -> None:
        self.completions: list[str] = []
        self._summary: Row = []
        self._status: Row = []
        self._recalled_query = ""
        super().__init__(prompt, value, placeholder)

    def on_mount(self) -> None:
        self.app.status_signal.subscribe(self, lambda _: self._update_status(), immediate=True)
        self.app.history_signal.subscribe(self, lambda _: self._update_status(), immediate=True)
        self._update_status()

    def on_blur(self) -> None:
        self.record_query()

    def set_summary(self, summary: Row) -> None:
        """Show the segments of `summary`, such as the hit count, in the status."""
        self._summary = summary
        self._update_status()

    def set_completions(self, completions: list[str]) -> None:
        if completions != self.completions:
            self.completions = completions
            self.refresh()

    def set_query(self, query: str) -> None:
        """Replace the value, which stays reachable as an earlier query."""
        self.record_query()
        self.replace(_to_single_line(query), 0, len(self.value))

    def record_query(self) -> None:
        if self.value.strip() != self._recalled_query:
            self.app.record_query(self.value)

    def get_status(self) -> Row:
        return self._status

    def get_hint(self) -> str:
        completions = self._list_matching_completions()
        if not completions:
            return super().get_hint()
        value_start = max(map(self.value.rfind, " :,")) + 1
        alternatives = "  ".join(text[value_start:] for text in completions[1:_MAX_LISTED_COMPLETION_COUNT])
        hint = f"{completions[0][len(self.value) :]}   {alternatives}"
        return formatting.mask_unless_revealed(hint, self.app.reveal)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "complete_filter":  # Otherwise Tab moves the focus.
            return ":" in self.value.rpartition(" ")[2] and bool(self._list_matching_completions())
        return True

    def action_complete(self) -> None:
        if completions := self._list_matching_completions():
            self.replace(completions[0], 0, len(self.value))
        else:
            self.action_cursor_right()

    def action_complete_filter(self) -> None:
        self.action_complete()

    def action_recall(self, direction: int) -> None:
        self.record_query()
        queries = [*self.app.recent_queries, ""]
        query = self.value.strip()
        index = queries.index(query) if query in queries else len(queries) - 1
        self._recalled_query = queries[max(0, min(index + direction, len(queries) - 1))]
        self.replace(self._recalled_query, 0, len(self.value))

    def action_delete_left_all(self) -> None:
        self.record_query()
        super().action_delete_left_all()

    def _list_matching_completions(self) -> list[str]:
        if not (self.cursor_at_end and self.value.strip()):
            return []
        return [text for text in self.completions if text.startswith(self.value) and text != self.value]

    def _update_status(self) -> None:
        skipped_count = self.app.history.skipped_count
        status = join_segments(
            [
                ("secrets shown" if self.app.reveal else "", "bad"),
                *self._summary,
                (f"{skipped_count:,} skipped" if skipped_count else "", "bad"),
            ]
        )
        status = [*self._build_progress_bar(), *status, (" ", "")]
        if status != self._status:
            self._status = status
            self.refresh()

    def _build_progress_bar(self) -> Row:
        progress = self.app.live_history.progress
        if not progress or not (progress.total_bytes > _MIN_PROGRESS_BAR_BYTES or progress.is_waiting):
            return []
        fraction = min(1, progress.indexed_bytes / progress.total_bytes) if progress.total_bytes else 0
        filled_width = round(fraction * _PROGRESS_BAR_WIDTH)
        return [
            ("indexing ", "muted"),
            ("█" * filled_width, "accent"),
            (f"{'░' * (_PROGRESS_BAR_WIDTH - filled_width)} {fraction:.0%}  ", "muted"),
        ]


def _to_single_line(text: str) -> str:
    return strip_unprintable(re.sub(r"[\t\r\n]+", " ", text))
