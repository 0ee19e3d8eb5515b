"""The transcript viewer: the keys and mouse actions of a transcript pane."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from oc_tui import formatting
from oc_tui.models import CALL_KINDS
from oc_tui.ui.transcript.blocks import BlockBuilder
from oc_tui.ui.transcript.hints import Hint, find_hints
from oc_tui.ui.transcript.layout import Line
from oc_tui.ui.transcript.models import HEADER_INDEX, HEADER_SUBROW, BlockKey, TextPosition
from oc_tui.ui.transcript.rows import Row, count_fitting_characters, get_row_text, overlay_row
from oc_tui.ui.transcript.selection import (
    CopyContent,
    Selection,
    copy_block,
    copy_message,
    copy_selection,
    find_adjacent_source_line,
    select_character,
    select_source_line,
    select_word,
)
from oc_tui.ui.transcript.targets import ScrollTarget, find_adjacent_turn
from oc_tui.ui.transcript.viewport import Viewport
from oc_tui.ui.widgets.transcript_finder import TranscriptFinder
from oc_tui.ui.widgets.transcript_pane import GUTTER_WIDTH, TranscriptPane
from oc_tui.ui.workers import run_in_thread

_NEXT_TOOL_MODE = {"line": "full", "full": "hidden", "hidden": "line"}
_TOOL_MODE_LABELS = {"line": "one line", "full": "in full", "hidden": "hidden"}


def _create_binding(keys: str, action: str, binding_id: str, tooltip: str, footer_label: str = "") -> Binding:
    return Binding(keys, action, footer_label, show=bool(footer_label), tooltip=tooltip, id=binding_id)


class TranscriptView(TranscriptPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        _create_binding("down,j", "step_block(1)", "next_block", "Next block, or select one more line"),
        _create_binding(
            "up,k", "step_block(-1)", "previous_block", "Previous block, or select one more line"
        ),
        _create_binding("J", "step_turn(1)", "next_turn", "Next turn"),
        _create_binding("K", "step_turn(-1)", "previous_turn", "Previous turn"),
        _create_binding("pagedown,space", "scroll_page(1)", "page_down", "One page down"),
        _create_binding("pageup", "scroll_page(-1)", "page_up", "One page up"),
        _create_binding("ctrl+down,ctrl+e", "scroll_rows(1)", "row_down", "One row down"),
        _create_binding("ctrl+up", "scroll_rows(-1)", "row_up", "One row up"),
        _create_binding("g,home", "go_to_start", "session_start", "The start of the session"),
        _create_binding(
            "G,end", "go_to_end", "session_end", "The end of the session, following new messages"
        ),
        _create_binding(
            "y", "copy", "copy", "Copy the selection or the block: a command, code, a file or a diff", "copy"
        ),
        _create_binding("escape,ctrl+g", "cancel_selection", "cancel_selection", "Stop selecting", "cancel"),
        _create_binding("enter,o", "toggle_block", "toggle_block", "Expand or collapse the block", "expand"),
        _create_binding("v", "toggle_selection", "select_lines", "Select lines", "select"),
        _create_binding(
            "c", "copy_hint", "copy_hint", "Label the URLs, paths and code on the screen to copy one", "pick"
        ),
        _create_binding("f,ctrl+f", "find", "find", "Find in this session", "find"),
        _create_binding(
            "O", "show_outline", "outline", "The outline: prompts, days, resets and failures", "outline"
        ),
        _create_binding("t", "cycle_tools", "cycle_tools", "Tool calls: one line, in full, hidden", "tools"),
        _create_binding("Y", "copy_message", "copy_message", "Copy the whole message"),
        _create_binding("vertical_line", "open_pager", "open_pager", "Open the message in $PAGER"),
        _create_binding("T", "toggle_thinking", "toggle_thinking", "Show or hide thinking"),
        _create_binding("H", "toggle_heartbeats", "toggle_heartbeats", "Expand or collapse heartbeats"),
        _create_binding("m", "toggle_markdown", "toggle_markdown", "Markdown: rendered or source"),
        _create_binding("M", "toggle_stored", "toggle_stored", "Show the message as stored"),
        _create_binding(
            "dollar_sign", "toggle_usage", "toggle_usage", "Show or hide the tokens and cost of each turn"
        ),
    ]

    @dataclass
    class CopyRequested(Message):
        content: CopyContent

    @dataclass
    class PagerRequested(Message):
        """`text` is masked unless `reveal` is set."""

        text: str

    def __init__(
        self,
        *,
        tools: str = "line",
        markdown: str = "rendered",
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(tools=tools, markdown=markdown, id=id, classes=classes)
        self._finder = TranscriptFinder(self)
        self._first_selected_line: Selection | None = None
        self._drag_origin: Selection | None = None
        self._hints: list[tuple[str, Hint]] = []
        self._hinted_lines: list[Line] = []

    @property
    def is_selecting_lines(self) -> bool:
        return self._first_selected_line is not None and self.selection is not None

    @property
    def selected_message_range(self) -> range | None:
        if not self.selection or not self.viewport:
            return None
        last_line = self.viewport.document.find_line(self.selection.end)
        last_index = max(self.selection.end.message_index, last_line.block.message_index if last_line else 0)
        return range(self.selection.start.message_index, last_index + 1)

    def show(self, target: ScrollTarget | None, row: int | None = None) -> None:
        self.action_cancel_selection()
        super().show(target, row)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "cancel_selection" or self.is_selecting_lines

    # Movement

    def move_viewport(self, move: Callable[[Viewport], object], center_index: int | None = None) -> None:
        def move_and_extend_selection(viewport: Viewport) -> None:
            move(viewport)
            if self.selection and self._first_selected_line and (line := viewport.get_cursor_line()):
                self.selection = self._first_selected_line.merge(select_source_line(line))

        super().move_viewport(move_and_extend_selection, center_index)

    def action_step_block(self, direction: int) -> None:
        def step_source_line(viewport: Viewport) -> None:
            line = viewport.get_cursor_line()
            if line and (target := find_adjacent_source_line(viewport.document, line, direction)):
                viewport.move_cursor(target.position)

        if self.is_selecting_lines:
            self.move_viewport(step_source_line)
        else:
            self.selection = None
            self.move_viewport(lambda viewport: viewport.step_block(direction))

    def action_step_turn(self, direction: int) -> None:
        viewport, transcript = self.viewport, self.transcript
        if not viewport or not transcript:
            return
        origin_index = min(viewport.cursor.message_index, len(transcript))
        find_turn = partial(
            find_adjacent_turn, transcript, origin_index, direction, self.options.shows_heartbeats
        )

        def go_to_turn(message_index: int) -> None:
            if self.viewport is viewport and message_index != origin_index:
                self._go_to_message(message_index)

        run_in_thread(self, lambda _: find_turn(), go_to_turn, group="turn", blocks_keys=True)

    def action_scroll_page(self, direction: int) -> None:
        self.scroll_rows(direction * max(1, self.content_height - 1))

    def action_scroll_rows(self, row_count: int) -> None:
        self.scroll_rows(row_count)

    def action_go_to_start(self) -> None:
        self._go_to_message(0)

    def action_go_to_end(self) -> None:
        self.scroll_to_fraction(1)

    def _go_to_message(self, message_index: int) -> None:
        self.move_viewport(lambda viewport: viewport.jump_to_message(message_index), message_index)

    def action_show_outline(self) -> None:
        from oc_tui.ui.screens.outline import OutlineScreen

        def jump_to_entry(target: ScrollTarget) -> None:
            self.post_message(self.Navigated(self.create_bookmark()))
            self.show(target)
            self.screen.set_focus(self)

        if self.transcript is not None:
            self.app.push_screen(
                OutlineScreen(self.transcript, self.message_index or 0, self.reveal, jump_to_entry)
            )

    # Search within the session

    @property
    def is_finding(self) -> bool:
        return bool(self._finder.query)

    def action_find(self) -> None:
        from oc_tui.ui.screens.find import FindScreen

        if self.viewport:
            self._finder.start()
            self.app.push_screen(FindScreen(self._finder, on_accept=partial(self.screen.set_focus, self)))

    def step_find(self, direction: int) -> None:
        self._finder.step_match(direction, lambda status: self._show_notice(status.capitalize()))

    def stop_find(self) -> None:
        self._finder.stop()

    # What is displayed

    def action_toggle_block(self) -> None:
        viewport, block = self.viewport, self.cursor_block
        if not viewport or not block:
            return
        if block.is_expanded is None:
            self._toggle_metadata(block.key[0])
            return
        viewport.move_cursor(TextPosition(*block.key, block.start, HEADER_SUBROW))
        expanded = dict(self.options.expanded)
        if block.kind in CALL_KINDS:  # Its outputs return to their default state.
            expanded = {key: value for key, value in expanded.items() if key[:2] != block.key[:2]}
            if block.is_expanded and self.options.tools == "hidden":
                self._show_notice("Tool calls are hidden; t shows them")
        self.action_cancel_selection()
        self._change_options(expanded=expanded | {block.key: not block.is_expanded})
        viewport.scroll_part_into_view()

    def _toggle_metadata(self, message_index: int) -> None:
        parts = self.viewport.document.reader.get_message(message_index).parts if self.viewport else ()
        keys = [(message_index, index, 0) for index, part in enumerate(parts) if part.kind == "metadata"]
        if keys:
            is_expanded = any(map(self.options.expanded.get, keys))
            self._change_options(expanded={**self.options.expanded, **dict.fromkeys(keys, not is_expanded)})

    def action_cycle_tools(self) -> None:
        tools = _NEXT_TOOL_MODE[self.options.tools]
        cursor_index = self.viewport.cursor.message_index if self.viewport else -1
        # The message under the cursor stays expanded, so that the cursor keeps its text.
        expanded = {
            key: True
            for key, is_expanded in self.options.expanded.items()
            if is_expanded and (key[0] == cursor_index or key[1] < 0)
        }
        self._change_options(tools=tools, expanded=expanded)
        self._show_notice(f"Tool calls: {_TOOL_MODE_LABELS[tools]}")

    def action_toggle_thinking(self) -> None:
        self._change_options(shows_thinking=not self.options.shows_thinking)
        self._show_notice(f"Thinking: {'shown' if self.options.shows_thinking else 'hidden'}")

    def action_toggle_heartbeats(self) -> None:
        self._change_options(shows_heartbeats=not self.options.shows_heartbeats)
        self._show_notice(f"Heartbeats: {'shown' if self.options.shows_heartbeats else 'collapsed'}")

    def action_toggle_markdown(self) -> None:
        self._change_options(renders_markdown=not self.options.renders_markdown)
        self._show_notice(f"Markdown: {'rendered' if self.options.renders_markdown else 'source'}")

    def action_toggle_usage(self) -> None:
        self._change_options(shows_usage=not self.options.shows_usage)
        self._show_notice(
            f"Tokens and cost of each turn: {'shown' if self.options.shows_usage else 'hidden'}"
        )

    def action_toggle_stored(self) -> None:
        viewport, block = self.viewport, self.cursor_block
        if not viewport or not block:
            return
        message_index, stored_keys = block.key[0], self.options.stored_keys
        own_keys = {key for key in stored_keys if key[0] == message_index}
        header_key: BlockKey = (message_index, HEADER_INDEX, 0)
        self.action_cancel_selection()
        self._change_options(stored_keys=stored_keys - own_keys if own_keys else stored_keys | {header_key})
        if block.part is None or not block.part.tool:
            viewport.jump_to_message(message_index)

    def _change_options(self, **changes: Any) -> None:
        self.set_options(self.options._replace(**changes))

    def _show_notice(self, text: str) -> None:
        self.notify(text, markup=False)

    # Selection and copying

    def request_copy_content(self, on_content: Callable[[CopyContent], object]) -> None:
        """Pass the selection, or else the block under the cursor, to `on_content`."""
        selection, block = self.selection, self.cursor_block
        if self.viewport and selection:
            builder = BlockBuilder(self.viewport.document.reader, self.options)
            run_in_thread(
                self, lambda _: copy_selection(builder, selection), on_content, group="copy", blocks_keys=True
            )
        else:
            on_content(copy_block(block) if block else CopyContent(""))

    def action_copy(self) -> None:
        self.request_copy_content(self._post_copy_request)
        self.action_cancel_selection()

    def action_copy_message(self) -> None:
        self._post_copy_request(self._get_message_content())

    def action_open_pager(self) -> None:
        text = self._get_message_content().text
        self.post_message(self.PagerRequested(formatting.mask_unless_revealed(text, self.reveal)))

    def _get_message_content(self) -> CopyContent:
        message, block = self.message, self.cursor_block
        if not message or not block:
            return CopyContent("")
        return copy_message(
            message,
            includes_thinking=self.options.shows_thinking or block.kind == "thinking",
            is_stored=(block.key[0], HEADER_INDEX, 0) in self.options.stored_keys,
        )

    def _post_copy_request(self, content: CopyContent) -> None:
        self.post_message(self.CopyRequested(content))

    def action_toggle_selection(self) -> None:
        viewport, block = self.viewport, self.cursor_block
        if self.is_selecting_lines or not viewport or not block:
            self.action_cancel_selection()
            return
        if viewport.cursor.subrow < 0 and block.shows_text:
            viewport.move_cursor(TextPosition(*block.key, block.start))
        if line := viewport.get_cursor_line():
            self.selection = self._first_selected_line = select_source_line(line)
        self.refresh_bindings()
        self.update_rows()

    def action_cancel_selection(self) -> None:
        if self._first_selected_line:
            self.refresh_bindings()
        self.selection = self._first_selected_line = None
        self.update_rows()

    # Hints

    def action_copy_hint(self) -> None:
        self._hinted_lines = self.viewport.get_lines() if self.viewport else []
        self._hints = find_hints(self._hinted_lines, self.reveal)
        if self._hints:
            self.screen.set_focus(self)
            self._show_notice("Press a label to copy its text; any other key cancels")
        else:
            self._show_notice("No URL, path, inline code, address or hash is on the screen")
        self.update_rows()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return bool(self._hints) and not key.startswith("ctrl+")

    def on_key(self, event: events.Key) -> None:
        if self._hints:
            event.prevent_default().stop()
            if hint := dict(self._hints).get(event.character or ""):
                self._post_copy_request(hint.content)
            self._clear_hints()

    def on_blur(self) -> None:
        self._clear_hints()

    def _clear_hints(self) -> None:
        self._hints, self._hinted_lines = [], []
        self.update_rows()

    def build_rows(self) -> list[Row]:
        rows = super().build_rows()
        if self._hints and self.viewport:
            lines = self.viewport.get_lines()
            if [line.position for line in lines] != [line.position for line in self._hinted_lines]:
                self._hints, self._hinted_lines = find_hints(lines, self.reveal), lines
            for label, (x, y, _) in self._hints:
                rows[y] = overlay_row(rows[y], _find_label_cell(rows[y], x + GUTTER_WIDTH), [(label, "hint")])
        return rows

    # Mouse

    def handle_mouse_down(self, x: int, y: int) -> None:
        self._clear_hints()
        self.action_cancel_selection()
        line = self._find_line_at(y)
        self._drag_origin = select_character(line, x - GUTTER_WIDTH) if line else None
        if self.viewport and line and line.block.is_selectable and not line.is_gap:
            self.viewport.move_cursor(line.position)
        self.post_message(self.Navigated())

    def handle_mouse_move(self, x: int, y: int) -> None:
        if not 0 <= y < self.content_height:
            self.scroll_rows(-1 if y < 0 else 1)
        if self._drag_origin and (line := self._find_line_at(y)):
            character = select_character(line, x - GUTTER_WIDTH)
            if character != self._drag_origin or self.selection:
                self.selection = self._drag_origin.merge(character)
                self.update_rows()

    def handle_mouse_up(self, x: int, y: int) -> None:
        line, was_pressed = self._find_line_at(y), self._drag_origin is not None
        self._drag_origin = None
        if not was_pressed or not self.viewport or not line:
            return
        if self.selection:
            self.request_copy_content(self._post_copy_request)
        elif not line.is_text and not line.is_gap and y < len(self.viewport.get_lines()):
            if line.block.is_expanded is None:
                self._toggle_metadata(line.block.key[0])
            else:
                self.action_toggle_block()

    def handle_double_click(self, x: int, y: int) -> None:
        line = self._find_line_at(y)
        if line and (word := select_word(line, x - GUTTER_WIDTH)):
            self.selection = word
            self.request_copy_content(self._post_copy_request)
            self.update_rows()

    def _find_line_at(self, y: int) -> Line | None:
        """Return the line in row `y`, or the nearest visible one."""
        lines = self.viewport.get_lines() if self.viewport else []
        return lines[max(0, min(y, len(lines) - 1))] if lines else None


def _find_label_cell(row: Row, x: int) -> int:
    """Return the cell before `x` if it is blank, so that the label hides no character; otherwise `x`."""
    text = get_row_text(row)
    prefix = text[: count_fitting_characters(text, x)]
    return x - 1 if x == GUTTER_WIDTH or prefix.endswith((" ", "\t", "(", '"', "'")) else x
