"""Textual's command palette, filled with every action of the current screen and its keys."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from textual.binding import Binding
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.dom import DOMNode
from textual.widget import Widget
from textual.widgets import Input

from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.keys import format_binding_keys, list_declared_bindings
from oc_tui.ui.screens.search import SearchScreen

_KEY_COLUMN_WIDTH = 14


class ActionPalette(CommandPalette):
    CSS = """
    /* Textual's defaults include fixed colors, which ignore the terminal theme. */
    ActionPalette { color: $foreground; }
    ActionPalette > Vertical { margin-top: 1; background: $background; }
    ActionPalette #--input { border: heavy $border; height: 3; }
    ActionPalette #--input.--list-visible { border-bottom: none; height: 2; }
    ActionPalette SearchIcon { display: none; }
    ActionPalette CommandInput, ActionPalette CommandInput:focus {
        height: 1; padding: 0 1; border: none; color: $foreground;
    }
    ActionPalette CommandList, ActionPalette CommandList:focus {
        border: heavy $border; border-top: none; text-wrap: nowrap; text-overflow: ellipsis;
    }
    """
    BINDINGS = [Binding("ctrl+g", "escape", show=False)]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__(providers=[ActionProvider], placeholder="Search for an action…")

    def on_mount(self) -> None:
        self.query_one(Input).cursor_blink = False


class _Action(NamedTuple):
    node: DOMNode
    binding: Binding


class ActionProvider(Provider):
    async def discover(self) -> Hits:
        for action in self._iterate_actions():
            yield DiscoveryHit(
                self._format_action(action), partial(self._run_action, action), action.binding.tooltip
            )

    async def search(self, query: str) -> Hits:
        """Match whole fragments: a fuzzy match finds a few letters in nearly every sentence."""
        words = query.casefold().split()
        for action in self._iterate_actions():
            text = f"{action.binding.tooltip} {action.binding.id}".casefold()
            if all(word in text for word in words):
                score = 1 / (1 + sum(map(text.index, words)) + len(text) / 1000)
                yield Hit(
                    score,
                    self._format_action(action),
                    partial(self._run_action, action),
                    action.binding.tooltip,
                )

    def _iterate_actions(self) -> Iterator[_Action]:
        """Yield the actions of the focused widget first, and each binding once."""
        screen = self.screen
        visible_widgets = (
            widget
            for widget in screen.walk_children(Widget)
            if all(node.display for node in widget.ancestors_with_self)
        )
        focused_nodes = (
            [] if isinstance(self.focused, Input) else (self.focused or screen).ancestors_with_self
        )
        seen_keys: set[object] = {"palette"}
        for node in (*focused_nodes, screen, self.app, *visible_widgets):
            for node_class in type(node).__mro__:
                for binding in list_declared_bindings(node_class) if issubclass(node_class, DOMNode) else ():
                    is_enabled = node.check_action(binding.action.partition("(")[0], ()) is not False
                    if binding.tooltip and is_enabled and binding.id not in seen_keys:
                        seen_keys.add(binding.id)
                        yield _Action(node, binding)

    def _format_action(self, action: _Action) -> Content:
        assert isinstance(self.app, HistoryApp)
        keys = format_binding_keys(action.binding, self.app.config.keys)
        keys = " ".join(keys.split()[:2])
        return Content.assemble((f"{keys:<{_KEY_COLUMN_WIDTH - 1}} ", "bold"), action.binding.tooltip)

    async def _run_action(self, action: _Action) -> None:
        node, screen = action.node, self.screen
        if isinstance(screen, SearchScreen) and isinstance(node, Widget) and node.can_focus:
            screen.focus_pane(node)
        await self.app.run_action(action.binding.action, node)
