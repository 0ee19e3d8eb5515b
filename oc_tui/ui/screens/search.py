"""Base classes of the screens that have a query input."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import ClassVar, TypeVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input
from textual.worker import WorkType

from oc_tui import formatting
from oc_tui.models import CancellationCheck
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.key_buffer import SEARCH_GROUP
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.transcript.targets import ScrollTarget
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.row_styles import Palette, get_palette
from oc_tui.ui.widgets.search_input import SearchInput
from oc_tui.ui.widgets.text_pane import TextLines
from oc_tui.ui.widgets.transcript_view import TranscriptView
from oc_tui.ui.widgets.virtual_list import PagedList, VirtualList
from oc_tui.ui.workers import (
    list_active_workers,
    list_key_blocking_workers,
    report_engine_errors,
    run_in_thread,
    wait_for_workers,
)

ResultT = TypeVar("ResultT")

VIEWER_GROUP = "viewer"
"""The worker group that loads what the row under a cursor shows. A change of the query cancels it."""

COUNT_GROUP = "count"
"""The worker group that counts the results after their first page has been fetched."""

# Counts that arrive within this time are painted in one frame with the results.
_MAX_COUNT_DELAY_SECONDS = 0.012
_MAX_FIRST_LAYOUT_DELAY_SECONDS = 0.25
"""A screen waits this long for its first result, so that it is laid out and painted once."""
_MAX_WARNING_ROW_COUNT = 3


class SearchScreen(Screen[None], inherit_bindings=False):
    """Calls `search` when the query or the history changes.

    A subclass sets `PROMPT` and `PLACEHOLDER`, and implements `compose_panes`, `search` and `main_list`.
    """

    DEFAULT_CSS = """
    SearchScreen > SearchInput { dock: top; }
    /* Their children cover these containers, so the compositor need not render their backgrounds. */
    SearchScreen #panes, SearchScreen #panes > Sidebar { visibility: hidden; }
    SearchScreen #panes > * { visibility: visible; }
    SearchScreen #panes { height: 1fr; margin-bottom: 1; }
    SearchScreen #panes .-maximized { height: 1fr !important; margin-bottom: 1; }
    SearchScreen #viewer { height: 1fr; }
    SearchScreen #hits { height: auto; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "cycle_focus(1)", show=False, tooltip="Next pane", id="next_pane"),
        Binding("shift+tab", "cycle_focus(-1)", show=False, tooltip="Previous pane", id="previous_pane"),
        Binding(
            "down",
            "move_cursor(1)",
            show=False,
            tooltip="Next row of the results, also while typing",
            id="next_result",
        ),
        Binding(
            "up", "move_cursor(-1)", show=False, tooltip="Previous row of the results", id="previous_result"
        ),
        Binding("pagedown", "move_page(1)", show=False),
        Binding("pageup", "move_page(-1)", show=False),
        Binding("slash", "focus_search", "search", tooltip="Go to the search box", id="focus_search"),
        Binding("z,f9", "toggle_zoom", show=False, tooltip="Zoom the focused pane, or restore it", id="zoom"),
    ]
    AUTO_FOCUS = "SearchInput"
    ALLOW_IN_MAXIMIZED_VIEW = "SearchInput, KeyFooter"
    ESCAPE_TO_MINIMIZE = False
    PROMPT: ClassVar[str] = " > "
    PLACEHOLDER: ClassVar[str] = ""

    app = getters.app(HistoryApp)

    def __init__(self, query: str = "") -> None:
        super().__init__()
        self.search_input = SearchInput(self.PROMPT, query, self.PLACEHOLDER)
        self.is_query_pending = True
        """Whether the running search is for a change by the user, and not for a newer history."""
        self._searched_query = self.search_input.value
        self._warning_lines = TextLines(id="warnings")
        self._warnings: list[str] = []
        self._shown_warnings: tuple[str, list[str], bool] = ("", [], self.app.reveal)
        self._has_stale_history = False
        self._was_index_complete = False

    @property
    def query_text(self) -> str:
        return self.search_input.value

    @property
    def main_list(self) -> VirtualList:
        """The list that the arrow keys move in while the input has the focus."""
        raise NotImplementedError

    def compose_panes(self) -> ComposeResult:
        raise NotImplementedError

    def search(self) -> None:
        """Call `run_search` for `query_text`."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.search_input
        yield self._warning_lines
        yield Vertical(*self.compose_panes(), id="panes")
        yield KeyFooter()

    def render_lines(self, crop: Region) -> list[Strip]:
        # The compositor renders the background under every repainted row, although panes cover it.
        return [_get_blank_strip(crop.width, get_palette(self.app))] * crop.height

    async def on_mount(self) -> None:
        self._was_index_complete = self.app.is_index_complete
        self.app.history_signal.subscribe(self, lambda _: self._receive_history(), immediate=True)
        self.app.status_signal.subscribe(self, lambda _: self._receive_status(), immediate=True)
        self.handle_history_change()
        await wait_for_workers(list_active_workers(self, SEARCH_GROUP), _MAX_FIRST_LAYOUT_DELAY_SECONDS)

    def on_screen_resume(self) -> None:
        if self._has_stale_history:
            self._receive_history()

    def on_input_changed(self, message: Input.Changed) -> None:
        message.stop()
        self._search_edited_query()

    def handle_history_change(self) -> None:
        """Called on mount, and when `app.history` or `app.reveal` changes."""
        self.refresh_results()

    def refresh_results(self) -> None:
        self.search()

    def get_cursor_state(self) -> object:
        """Return a value that changes with every move that the result of an earlier search would undo."""
        return [(pane.cursor_index, pane.current_item) for pane in self.walk_children(PagedList)]

    def handle_index_completion(self) -> None:
        """Called when the index proves complete, so that "nothing so far" can become "nothing"."""
        if not self.main_list.row_count:
            self.handle_history_change()

    def handle_query_change(self) -> None:
        self.is_query_pending = True
        self.search()

    def set_query(self, query: str) -> None:
        """Replace the query. A trailing space lets the user type another word."""
        self.search_input.set_query(f"{query.strip()} " if query.strip() else "")
        self._search_edited_query()

    def set_warnings(self, warnings: list[str]) -> None:
        """Show `warnings` under the input, after an error of the indexer if there is one."""
        self._warnings = warnings
        if self._shown_warnings != (
            shown_warnings := (self.app.live_history.error, warnings, self.app.reveal)
        ):
            self._shown_warnings = shown_warnings
            self._warning_lines.set_content(partial(_build_warning_rows, *shown_warnings))

    def run_search(
        self,
        function: Callable[[CancellationCheck], ResultT],
        on_result: Callable[[ResultT], None],
        known_result: ResultT | None = None,
        *,
        blocks_keys: bool = False,
    ) -> None:
        """Replace the running search. Keys wait for `on_result` if the query changed, or with `blocks_keys`.

        With `known_result`, `function` is not called.
        """

        def show_result(result: ResultT) -> None:
            on_result(result)
            self.is_query_pending = False
            self.app.resume_painting(
                _MAX_COUNT_DELAY_SECONDS if list_active_workers(self, COUNT_GROUP) else 0
            )

        if self.is_query_pending:
            self.workers.cancel_group(self, VIEWER_GROUP)
            self.app.defer_painting()
        if known_result is not None:
            self.workers.cancel_group(self, SEARCH_GROUP)
            with report_engine_errors(self):
                show_result(known_result)
        elif blocks_keys or self.is_query_pending:
            run_in_thread(self, function, show_result, group=SEARCH_GROUP, blocks_keys=True)
        else:
            self._run_refresh(function, show_result)

    def _run_refresh(
        self, function: Callable[[CancellationCheck], ResultT], on_result: Callable[[ResultT], None]
    ) -> None:
        """Search without blocking keys. Repeat if one intervenes, because the result would undo it."""
        cursor_state = self.get_cursor_state()

        def show_result_if_current(result: ResultT) -> None:
            key_blocking_workers = list_key_blocking_workers(self)

            async def repeat_search() -> None:
                await wait_for_workers(key_blocking_workers)
                self.search()

            if key_blocking_workers or cursor_state != self.get_cursor_state():
                work: WorkType[None] = repeat_search
                self.run_worker(work, group=SEARCH_GROUP, exclusive=True)
            else:
                on_result(result)

        run_in_thread(self, function, show_result_if_current, group=SEARCH_GROUP)

    def focus_pane(self, pane: Widget) -> None:
        """Focus `pane` at once. While a pane is zoomed, the zoom follows the focus."""
        self.set_focus(pane, scroll_visible=False)
        if self.maximized is not None:
            if pane is self.search_input:
                self.minimize()
            else:
                self.maximized = pane

    def get_zoom_target(self) -> Widget:
        return self.main_list if self.focused is None or self.focused is self.search_input else self.focused

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "focus_search" or self.focused is not self.search_input

    def action_cycle_focus(self, direction: int) -> None:
        panes = [
            widget
            for widget in self.walk_children(Widget)
            if widget.can_focus and all(node.display for node in widget.ancestors_with_self)
        ]
        index = panes.index(self.focused) if self.focused in panes else 0
        self.focus_pane(panes[(index + direction) % len(panes)])

    def action_move_cursor(self, row_count: int) -> None:
        self.main_list.action_move_cursor(row_count)

    def action_move_page(self, direction: int) -> None:
        self.main_list.action_move_page(direction)

    def action_focus_search(self) -> None:
        self.focus_pane(self.search_input)

    def action_toggle_zoom(self) -> None:
        if self.maximized is not None:
            self.minimize()
        else:
            self.maximized = self.get_zoom_target()
            self.notify("Zoomed; the same key or Esc restores the panes")

    def action_close(self) -> None:
        """Restore a zoomed pane, or else leave the screen."""
        if self.maximized is not None:
            self.minimize()
        elif len(self.app.screen_stack) > 1:
            self.dismiss()
        else:
            self.app.exit()

    def _search_edited_query(self) -> None:
        if self.query_text != self._searched_query:
            self._searched_query = self.query_text
            self.handle_query_change()

    def _receive_history(self) -> None:
        self._has_stale_history = not self.is_current
        if self.is_current:
            self.handle_history_change()

    def _receive_status(self) -> None:
        self.set_warnings(self._warnings)
        was_index_complete, self._was_index_complete = self._was_index_complete, self.app.is_index_complete
        if self.app.is_index_complete and not was_index_complete:
            self.handle_index_completion()


class ViewerScreen(SearchScreen):
    """A search screen with a `TranscriptView`, which the subclass yields from `compose_panes`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,ctrl+y", "copy", "copy", tooltip="Copy the selection, block or command", id="copy"),
        Binding(
            "b,f5",
            "show_bare_text",
            show=False,
            tooltip="Show what would be copied, or just was, as bare text",
            id="bare_text",
        ),
        Binding(
            "t,ctrl+t",
            "cycle_tools",
            show=False,
            tooltip="Tool calls: one line, in full, hidden",
            id="cycle_tools",
        ),
    ]

    def __init__(self, query: str = "") -> None:
        super().__init__(query)
        config = self.app.config
        self.viewer = TranscriptView(tools=config.viewer_tools, markdown=config.viewer_markdown, id="viewer")

    def handle_history_change(self) -> None:
        self.viewer.reveal = self.app.reveal
        self.viewer.set_history(self.app.history, self.app.is_index_complete)
        super().handle_history_change()

    def load_target(
        self, create_target: Callable[[], ScrollTarget], on_loaded: Callable[[ScrollTarget], object]
    ) -> None:
        """Call `create_target` in a worker. Keys wait for `on_loaded`."""

        def show_target(target: ScrollTarget) -> None:
            on_loaded(target)
            self.app.resume_painting()

        self.app.defer_painting()
        run_in_thread(self, lambda _: create_target(), show_target, group=VIEWER_GROUP, blocks_keys=True)

    def request_copy_content(self, callback: Callable[[CopyContent], None]) -> None:
        self.viewer.request_copy_content(callback)

    def on_transcript_pane_session_removed(self) -> None:
        self.notify("The session you were reading is no longer in the history")
        self.refresh_results()  # An earlier result may have kept the viewer, which is now empty.

    def action_copy(self) -> None:
        self.request_copy_content(self.app.copy_content)

    def action_show_bare_text(self) -> None:
        if text := self.app.get_just_copied_text():
            self.app.show_bare_text(CopyContent(text))
        else:
            self.request_copy_content(self.app.show_bare_text)

    def action_cycle_tools(self) -> None:
        self.viewer.action_cycle_tools()


@lru_cache(16)
def _get_blank_strip(width: int, palette: Palette) -> Strip:
    return palette.create_strip([(" " * width, "")], width)


def _build_warning_rows(indexer_error: str, warnings: list[str], reveal: bool, width: int) -> list[Row]:
    texts = {
        "bad": indexer_error and f"Results may be partial. {indexer_error}",
        "star": " · ".join(warnings),
    }
    rows = [
        [("   ", ""), *row]
        for style, text in texts.items()
        if text
        for row in wrap_paragraph(formatting.mask_unless_revealed(text, reveal), max(1, width - 4), style)
    ]
    return rows[:_MAX_WARNING_ROW_COUNT]
