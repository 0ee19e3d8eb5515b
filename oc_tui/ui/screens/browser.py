"""The main screen: its keys, and what the cursors of its lists select."""

from functools import partial
from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.widget import Widget

from oc_tui.query.editing import set_filter
from oc_tui.ui.browser_query import create_session_target
from oc_tui.ui.screens.results import MIN_WIDE_LAYOUT_WIDTH, ResultsScreen
from oc_tui.ui.session_entries import EntryKind
from oc_tui.ui.transcript.targets import (
    ScrollTarget,
    create_hit_target,
)
from oc_tui.ui.widgets.sidebar import Sidebar
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import run_in_thread


class BrowserScreen(ResultsScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_viewer", "open", tooltip="Go into the viewer", id="open"),
        Binding(
            "n",
            "step_hit(1)",
            "next hit",
            tooltip="Next hit; after f, the next match in this session",
            id="next_hit",
        ),
        Binding("N", "step_hit(-1)", show=False, tooltip="Previous hit", id="previous_hit"),
        Binding("f,ctrl+f", "find", "find", tooltip="Find in this session", id="find"),
        Binding(
            "escape,ctrl+g",
            "escape",
            show=False,
            tooltip="Back to the search box; there, clear it",
            id="back",
        ),
        Binding(
            "s,ctrl+o",
            "toggle_order",
            show=False,
            tooltip="Sort the hits by time, or by relevance",
            id="sort_hits",
        ),
        Binding(
            "equals_sign,ctrl+x",
            "toggle_exact",
            show=False,
            tooltip="Only exact hits, or also corrected and related ones",
            id="exact_hits",
        ),
        Binding("q", "app.quit", show=False, tooltip="Quit (outside the search box)", id="quit_browser"),
    ]
    PLACEHOLDER = 'words, "exact text", in:command, after:7d'

    # Lists and filters

    @on(VirtualList.Highlighted, "#hits")
    def _preview_hit(self) -> None:
        if row := self.hit_list.current_item:
            self.state.keeps_position = True
            self.load_target(partial(create_hit_target, self.app.history, row.hit), self.preview_target)
            self.request_exact_total()
        else:  # A newer result has replaced the page of the cursor.
            self.hit_list.post_highlighted()

    @on(VirtualList.Highlighted, "#sessions")
    def _preview_session(self) -> None:
        entry, history, sessions = (
            self.session_list.current_entry,
            self.app.history,
            self.state.session_counts,
        )
        session = entry.session if entry else None
        if not self.hits_result:
            if session:
                self.load_target(
                    partial(create_session_target, history, session, self.query_text), self.preview_target
                )
            return
        remaining_count = self.session_list.row_count - self.session_list.cursor_index
        if sessions and sessions.has_more and remaining_count <= self.session_list.visible_row_count:
            # The next count, also one for a changed filter, then lists more sessions.
            self.state.session_counts = sessions._replace(limit=4 * sessions.limit, history=None)
            self.start_counting()
        if entry and entry.kind is not EntryKind.JOB:
            run_in_thread(
                self,
                lambda _: history.format_address(session) if session else None,
                lambda address: self.set_query(set_filter(self.query_text, "session", address)),
                group="session",
                blocks_keys=True,
            )

    @on(VirtualList.Selected)
    def _open_selected_row(self, message: VirtualList.Selected) -> None:
        if message.control is self.session_list and self.hits_result:
            self.focus_pane(self.hit_list)
        else:
            self.action_open_viewer()

    def on_sidebar_query_edited(self, message: Sidebar.QueryEdited) -> None:
        self.set_query(message.query)

    def on_sidebar_sort_key_selected(self, message: Sidebar.SortKeySelected) -> None:
        self.state.session_sort_key = message.sort_key
        self._repeat_search()

    def _repeat_search(self) -> None:
        self.is_query_pending = True
        self.handle_query_change()

    def enter_target(self, target: ScrollTarget) -> None:
        self.show_target(target)
        self.action_open_viewer()
        if not self.hits_result:
            self.session_list.set_cursor_session(target.transcript.session)

    def list_query_sessions(self, query: str) -> None:
        """Replace the query and focus the sidebar."""
        self.state.is_position_visited = True
        self.set_query(query)
        self.focus_sidebar()

    def focus_sidebar(self) -> None:
        self.state.is_sidebar_enabled = self.sidebar.display = True
        self.focus_pane(self.session_list)

    # Actions

    def action_open_viewer(self) -> None:
        self.search_input.record_query()
        if self.viewer.session:
            self.state.is_reading = True
            self.focus_pane(self.viewer)
            self.update_layout()

    def action_step_hit(self, direction: int) -> None:
        hit_list = self.hit_list
        if self.viewer.is_finding:
            self.viewer.step_find(direction)
        elif not hit_list.row_count:
            self.notify("There are no hits; / searches everything, f this session")
        else:
            previous_index = hit_list.cursor_index
            hit_list.action_move_cursor(direction)
            if hit_list.cursor_index == previous_index:
                hit_list.post_highlighted()
                self.notify(f"This is the {'last' if direction > 0 else 'first'} hit")

    def action_find(self) -> None:
        self.viewer.action_find()

    def action_escape(self) -> None:
        if self.viewer.is_finding:
            self.viewer.stop_find()
        elif self.maximized is not None:
            self.minimize()
        elif self.focused is not self.search_input:
            self.action_focus_search()
        else:
            self.set_query("")

    def get_zoom_target(self) -> Widget:
        is_previewing = self.focused is self.search_input and not self.hits_result
        return self.viewer if is_previewing else super().get_zoom_target()

    def toggle_sidebar(self) -> None:
        if self.focused is self.session_list:
            # Where the hits hide the sidebar anyway, it stays enabled for a wider screen.
            is_narrow = self.app.size.width < MIN_WIDE_LAYOUT_WIDTH
            self.state.is_sidebar_enabled = is_narrow and self.hits_result is not None
            self.focus_pane(self.search_input)
        else:
            self.focus_sidebar()

    def action_toggle_order(self) -> None:
        self.state.is_sorted_by_time = not self.state.is_sorted_by_time
        self._repeat_search()

    def action_toggle_exact(self) -> None:
        self.state.is_exact = not self.state.is_exact
        self.state.session_counts = None
        self.notify("Only exact hits" if self.state.is_exact else "Exact, corrected and related hits")
        self._repeat_search()
