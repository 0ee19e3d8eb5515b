"""The application: its global keys and the switching between screens."""

import gc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType
from textual.screen import Screen

from oc_tui.config import Config
from oc_tui.history.live import LiveHistory
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.menus import MenuItem, show_menu
from oc_tui.ui.navigation import QuerySelected, TargetSelected
from oc_tui.ui.screens.browser import BrowserScreen
from oc_tui.ui.screens.results import NO_HISTORY_SCREEN_ID
from oc_tui.ui.screens.search import SearchScreen
from oc_tui.ui.themes import TERMINAL_THEME, list_theme_names
from oc_tui.ui.widgets.transcript_view import TranscriptView

if TYPE_CHECKING:
    from oc_tui.ui.keymap import BindingSection


class OcTuiApp(HistoryApp):
    """`create_first_screen` returns a `BrowserScreen`, or the `PickScreen`."""

    # Textual parses this twice at launch, so all other styles are in the classes that they apply to.
    CSS = """
    Screen { layers: base footer; overflow: hidden; }
    Screen.-maximized-view { hatch: none; }
    """
    ENABLE_COMMAND_PALETTE = False  # Textual would bind it to ^p; see `action_command_palette`.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "ctrl+s",
            "toggle_sidebar",
            "sessions",
            tooltip="The sidebar and its filters; again, hide it",
            id="sidebar",
        ),
        Binding("ctrl+r", "toggle_screen('commands')", "commands", tooltip="Commands screen", id="commands"),
        Binding("f2", "toggle_screen('stats')", "stats", tooltip="Stats screen", id="stats"),
        Binding(
            "f6",
            "toggle_screen('activity')",
            "activity",
            tooltip="Activity screen: what the agent did",
            id="activity",
        ),
        Binding(
            "f7",
            "toggle_screen('files')",
            "files",
            tooltip="Files screen: what it read and changed",
            id="files",
        ),
        Binding(
            "f8", "toggle_screen('jobs')", "jobs", tooltip="Jobs screen: cron runs and failures", id="jobs"
        ),
        Binding(
            "colon,ctrl+l",
            "command_palette",
            "actions",
            tooltip="Command palette: every action with its key",
            id="palette",
        ),
        Binding("R,f3", "toggle_reveal", show=False, tooltip="Show or mask secrets", id="reveal"),
        Binding("f4", "choose_theme", show=False, tooltip="Choose a theme", id="theme"),
        Binding("question_mark,f1", "show_help", "help", tooltip="Help", id="help"),
        Binding("ctrl+z", "suspend_process", show=False, priority=True, tooltip="Suspend", id="suspend"),
        Binding("ctrl+q,ctrl+c", "quit", show=False, priority=True, tooltip="Quit", id="quit"),
    ]

    def __init__(
        self,
        live_history: LiveHistory,
        config: Config,
        create_first_screen: Callable[[], SearchScreen],
        reveal: bool = False,
    ) -> None:
        super().__init__(live_history, config, reveal)
        self._create_first_screen = create_first_screen
        self.register_theme(TERMINAL_THEME)
        theme = self.history.settings.get("theme")
        self.theme = theme if theme in list_theme_names() and not self.no_color else TERMINAL_THEME.name
        if config.keys:
            from oc_tui.ui.keymap import validate_keymap

            validate_keymap(config.keys, self._list_binding_sections())

    @property
    def browser(self) -> BrowserScreen | None:
        """None in `oc-tui pick`."""
        screen = self.screen_stack[0]
        return screen if isinstance(screen, BrowserScreen) else None

    def get_default_screen(self) -> Screen[None]:
        return self._create_first_screen()

    def on_mount(self) -> None:
        if self.config.keys:
            self.set_keymap(self.config.keys)
        self.call_after_refresh(_enable_garbage_collection)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("toggle_sidebar", "toggle_screen"):
            return self.browser is not None and self.screen.id != NO_HISTORY_SCREEN_ID
        return True

    def on_transcript_view_copy_requested(self, message: TranscriptView.CopyRequested) -> None:
        self.copy_content(message.content)

    def on_transcript_view_pager_requested(self, message: TranscriptView.PagerRequested) -> None:
        self.open_pager(message.text)

    def on_target_selected(self, message: TargetSelected) -> None:
        self._return_to_browser().jump_to_target(message.target)

    def on_query_selected(self, message: QuerySelected) -> None:
        self._return_to_browser().list_query_sessions(message.query)

    def action_toggle_screen(self, name: str) -> None:
        """Open the screen `name` with the browser's query, or close it if it is open.

        It is imported on first use: `stats` is `StatsScreen` in `oc_tui.ui.screens.stats`.
        """
        screen_class = vars(import_module(f"oc_tui.ui.screens.{name}"))[f"{name.capitalize()}Screen"]
        was_open = isinstance(self.screen, screen_class)
        browser = self._return_to_browser()
        if not was_open:
            self.push_screen(screen_class(browser.query_text))

    def action_toggle_sidebar(self) -> None:
        if isinstance(self.screen, BrowserScreen):
            self.screen.toggle_sidebar()
        else:
            self._return_to_browser().focus_sidebar()

    def action_toggle_reveal(self) -> None:
        self.reveal = not self.reveal
        self.history_signal.publish(None)
        self.notify(
            "Secrets are shown" if self.reveal else "Secrets are masked; a copy still gives the real text"
        )

    def action_choose_theme(self) -> None:
        if self.no_color:
            self.notify("NO_COLOR is set, so there are no colors to choose")
            return
        names = list_theme_names()
        items = [MenuItem(name, partial(self._apply_theme, name)) for name in names]
        show_menu(self, "Theme", items, self.theme)

    def action_command_palette(self) -> None:
        from oc_tui.ui.screens.palette import ActionPalette

        self.push_screen(ActionPalette())

    def action_show_help(self) -> None:
        from oc_tui.ui.screens.help import HelpScreen

        self.push_screen(HelpScreen(self._list_binding_sections(), self.focused or self.screen))

    def action_suspend_process(self) -> None:
        if self.browser:
            super().action_suspend_process()
        else:  # A shell that waits in `$(oc-tui pick)` would never get its prompt back.
            self.notify("The picker cannot be suspended; Esc leaves it")

    def _apply_theme(self, name: str) -> None:
        self.theme = name
        self.update_user_data(lambda history: history.save_setting("theme", name))

    def _list_binding_sections(self) -> "list[BindingSection]":
        from oc_tui.ui.keymap import list_binding_sections

        return list_binding_sections(type(self))

    def _return_to_browser(self) -> BrowserScreen:
        while len(self.screen_stack) > 1:
            self.pop_screen()
        assert self.browser is not None
        return self.browser


def _enable_garbage_collection() -> None:
    """End the pause that `launch` began for the imports."""
    if not gc.isenabled():
        gc.freeze()  # A collection over Textual's long-lived objects would delay a key by 20 ms.
        gc.set_threshold(1000, 5, 200)  # Young collections stay short, and full ones are rare.
        gc.enable()
