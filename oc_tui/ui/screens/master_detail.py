"""The base class of screens in which the selected row of one list fills a second list."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from textual.binding import Binding, BindingType

from oc_tui.models import Session
from oc_tui.ui.navigation import TargetSelected
from oc_tui.ui.screens.search import VIEWER_GROUP, SearchScreen
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.transcript.targets import create_message_target
from oc_tui.ui.widgets.report_list import ReportList
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import run_in_thread

ResultT = TypeVar("ResultT")


class MasterDetailScreen(SearchScreen):
    """Enter moves from `master_list` to `detail_list`, and from there to the message of the selected row."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter",
            "select",
            "open",
            tooltip="Go to the second list; from there, to the message",
            id="open_row",
        ),
        Binding("y,ctrl+y", "copy", "copy", id="copy"),
        Binding("b,f5", "show_bare_text", show=False, id="bare_text"),
        Binding(
            "escape,q,ctrl+g", "close", "back", tooltip="Back to the first list, or leave", id="close_screen"
        ),
    ]

    master_list: ReportList[Any]
    detail_list: ReportList[Any]

    @property
    def main_list(self) -> ReportList[Any]:
        return self.master_list

    @property
    def has_detail_focus(self) -> bool:
        return self.focused not in (None, self.search_input, self.master_list)

    def handle_master_highlight(self) -> None:
        raise NotImplementedError

    def handle_detail_highlight(self) -> None:
        raise NotImplementedError

    def open_detail_item(self) -> None:
        """Call `jump_to_message` for the row under the cursor of `detail_list`."""
        raise NotImplementedError

    def get_copy_content(self) -> CopyContent:
        raise NotImplementedError

    def load_details(self, function: Callable[[], ResultT], on_result: Callable[[ResultT], object]) -> None:
        """Call `function` in a worker. Keys wait for `on_result`."""
        run_in_thread(self, lambda _: function(), on_result, group=VIEWER_GROUP, blocks_keys=True)

    def jump_to_message(self, session: Session, message_index: int, part_index: int = 0) -> None:
        history = self.app.history
        self.search_input.record_query()
        self.load_details(
            lambda: create_message_target(history.open_transcript(session), message_index, part_index),
            lambda target: self.post_message(TargetSelected(target)),
        )

    def on_descendant_focus(self) -> None:
        self.set_class(self.has_detail_focus, "-in-details")

    def on_virtual_list_highlighted(self, message: VirtualList.Highlighted) -> None:
        if message.virtual_list is self.master_list:
            self.handle_master_highlight()
        else:
            self.handle_detail_highlight()

    def on_virtual_list_selected(self) -> None:
        self.action_select()

    def action_select(self) -> None:
        if self.has_detail_focus:
            self.open_detail_item()
        elif self.detail_list.row_count:
            self.focus_pane(self.detail_list)

    def action_copy(self) -> None:
        self.app.copy_content(self.get_copy_content())

    def action_show_bare_text(self) -> None:
        content = self.get_copy_content()
        self.app.show_bare_text(content._replace(text=content.text.replace("\r", "")))

    def action_close(self) -> None:
        if self.has_detail_focus and self.maximized is None:
            self.focus_pane(self.master_list)
        else:
            super().action_close()
