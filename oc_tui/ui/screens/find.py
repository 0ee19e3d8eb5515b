"""The input of a search within one session. It replaces the search box, so it covers no match."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from oc_tui.ui.screens.dialogs import DialogScreen
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.search_input import LineInput
from oc_tui.ui.widgets.transcript_finder import TranscriptFinder


class FindInput(LineInput):
    def __init__(self) -> None:
        self._status = ""
        super().__init__(" find in this session > ")

    def get_status(self) -> Row:
        return [(f"{self._status} ", "muted")]

    def set_status(self, status: str) -> None:
        self._status = status
        self.refresh()


class FindScreen(DialogScreen):
    DEFAULT_CSS = "FindScreen, FindScreen:ansi { align: left top; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", "accept"),
        Binding("down", "step_match(1)", "next", tooltip="Next match", id="next_match"),
        Binding("up", "step_match(-1)", "previous", tooltip="Previous match", id="previous_match"),
    ]

    def __init__(self, finder: TranscriptFinder, on_accept: Callable[[], object]) -> None:
        super().__init__()
        self._finder, self._accept_callback = finder, on_accept
        self._input = FindInput()

    def compose(self) -> ComposeResult:
        yield self._input
        yield KeyFooter()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._finder.set_query(event.value, self._input.set_status)

    def action_step_match(self, direction: int) -> None:
        self._finder.step_match(direction, self._input.set_status)

    def action_accept(self) -> None:
        self.dismiss()
        self._accept_callback()

    def action_close(self) -> None:
        self._finder.stop()
        super().action_close()
