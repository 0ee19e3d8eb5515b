"""Opens menus and prompts. Their screens are imported on first use, which shortens the launch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from textual.app import App


class MenuItem(NamedTuple):
    """`callback` runs after the menu has closed."""

    label: str
    callback: Callable[[], object]
    note: str = ""


def show_menu(app: App[Any], title: str, items: Sequence[MenuItem], current_label: str = "") -> None:
    """The cursor starts on the item with `current_label`, or else on the first."""
    from oc_tui.ui.screens.dialogs import MenuScreen

    cursor_index = next((index for index, item in enumerate(items) if item.label == current_label), 0)
    rows = [(item.label, item.note) for item in items]
    app.push_screen(MenuScreen(title, rows, cursor_index, lambda index: items[index].callback()))


def show_prompt(app: App[Any], title: str, text: str, on_submit: Callable[[str], object]) -> None:
    """Ask for one line that is initially `text`. `on_submit` runs after the prompt has closed."""
    from oc_tui.ui.screens.dialogs import PromptScreen

    app.push_screen(PromptScreen(title, text, on_submit))
