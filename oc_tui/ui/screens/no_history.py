"""The screen for a state directory without any history."""

from typing import ClassVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from oc_tui.history import StateDirectory
from oc_tui.history.live import LiveHistory
from oc_tui.models import CancellationCheck
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.text_pane import TextPane, build_definition_rows
from oc_tui.ui.workers import run_in_thread

_SUGGESTIONS = [
    ("d", "try oc-tui on a built-in demo history"),
    ("--state-dir DIR", "read another directory, a backup or a single transcript"),
    ("--profile NAME", "read one of OpenClaw's profiles"),
    ("oc-tui doctor", "report what was found, and what could not be read"),
]


class NoHistoryScreen(Screen[None], inherit_bindings=False):
    """Closes when a history appears."""

    DEFAULT_CSS = "NoHistoryScreen > TextPane { height: 1fr; margin-bottom: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d,enter", "open_demo", "demo"),
        Binding("q,escape", "app.quit", "quit"),
    ]
    AUTO_FOCUS = "TextPane"

    app = getters.app(HistoryApp)

    def compose(self) -> ComposeResult:
        yield TextPane("oc-tui", self._build_rows)
        yield KeyFooter()

    def on_mount(self) -> None:
        self.app.history_signal.subscribe(self, lambda _: self._close_if_history_exists(), immediate=True)

    def on_screen_resume(self) -> None:
        self._close_if_history_exists()

    def action_open_demo(self) -> None:
        def open_demo(_: CancellationCheck) -> LiveHistory:
            from oc_tui.demo import create_demo_state

            return LiveHistory(StateDirectory(create_demo_state(), is_demo=True))

        self.notify("Opening the demo…")
        run_in_thread(self, open_demo, self.app.switch_history, group="demo", blocks_keys=True)

    def _close_if_history_exists(self) -> None:
        history = self.app.history
        if self.is_active and (history.has_data or history.state_directory.is_demo):
            self.notify("")
            self.dismiss()

    def _build_rows(self, width: int) -> list[Row]:
        history = self.app.history
        rows: list[Row] = [[], [("No OpenClaw history was found.", "heading")], [], [("Looked in:", "")]]
        for path in history.state_directory.searched_paths or (history.state_directory.path,):
            rows += wrap_paragraph(f"  {path}", width, "accent")
        for error in history.read_errors[:5]:
            rows += wrap_paragraph(f"  {error.path}: {error.cause}", width, "bad")
        return [*rows, [], *build_definition_rows(_SUGGESTIONS, width)]
