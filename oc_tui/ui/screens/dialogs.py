"""Modal dialogs: a menu, a one-line prompt and a text to read."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.geometry import Size
from textual.screen import ModalScreen

from oc_tui.ui.transcript.rows import Row, justify_row, measure_width
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.search_input import LineInput
from oc_tui.ui.widgets.text_pane import RowBuilder, TextPane
from oc_tui.ui.widgets.virtual_list import VirtualList

_MIN_MENU_WIDTH = 30


class DialogScreen(ModalScreen[None], inherit_bindings=False):
    """Closes on Escape, or on a click outside its widgets."""

    DEFAULT_CSS = """
    DialogScreen, DialogScreen:ansi { align: center middle; background: transparent; }
    DialogScreen .dialog { width: auto; height: auto; max-width: 100%; max-height: 1fr; margin-bottom: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,ctrl+g", "close", "close", id="close_screen"),
        Binding("R,f3", "app.toggle_reveal", show=False, id="reveal"),
    ]
    AUTO_FOCUS = "*"

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.get_widget_at(event.screen_x, event.screen_y)[0] is self:
            self.action_close()


class MenuList(VirtualList):
    """Each of `items` is a label and a note."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "select", "choose")]

    def __init__(self, title: str, items: Sequence[tuple[str, str]], cursor_index: int) -> None:
        super().__init__(classes="dialog")
        self.items, self.cursor_index, self._title = items, cursor_index, title

    @property
    def row_count(self) -> int:
        return len(self.items)

    def get_content_width(self, container: Size, viewport: Size) -> int:
        texts = (self._title, *(label + note for label, note in self.items))
        return max(_MIN_MENU_WIDTH, max(map(measure_width, texts)) + 8)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.items) + 2

    def get_title(self) -> Row:
        return [(self._title, "")]

    def build_row(self, index: int, width: int) -> Row:
        label, note = self.items[index]
        return justify_row([(label, "")], [(f"{note} ", "muted")], width)

    def action_select(self) -> None:
        self.post_message(self.Selected(self))

    def handle_mouse_up(self, x: int, y: int) -> None:
        if self.top_index + y == self.cursor_index and 0 <= x < self.content_width:
            self.action_select()


class MenuScreen(DialogScreen):
    """`on_select` receives the index of the chosen item, after the menu has closed."""

    def __init__(
        self,
        title: str,
        items: Sequence[tuple[str, str]],
        cursor_index: int,
        on_select: Callable[[int], object],
    ) -> None:
        super().__init__()
        self._menu_list, self._select_callback = MenuList(title, items, cursor_index), on_select

    def compose(self) -> ComposeResult:
        yield self._menu_list
        yield KeyFooter()

    def on_virtual_list_selected(self) -> None:
        if self.is_active:
            self.dismiss()
            self._select_callback(self._menu_list.cursor_index)


class PromptScreen(DialogScreen):
    """Asks for one line. `on_submit` runs after the prompt has closed."""

    DEFAULT_CSS = """
    PromptScreen > .dialog {
        width: 80; background: $background; border: heavy $border; border-title-style: bold;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "accept")]

    def __init__(self, title: str, text: str, on_submit: Callable[[str], object]) -> None:
        super().__init__()
        self._prompt_title, self._submit_callback = title, on_submit
        self._input = LineInput(" ", text)

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as frame:
            frame.border_title = self._prompt_title
            yield self._input
        yield KeyFooter()

    def action_submit(self) -> None:
        self.dismiss()
        self._submit_callback(self._input.value)


class TextScreen(DialogScreen):
    DEFAULT_CSS = "TextScreen > .dialog { width: 100; }"

    def __init__(self, title: str, build_rows: RowBuilder) -> None:
        super().__init__()
        self.text_pane = TextPane(title, build_rows)
        self.text_pane.add_class("dialog")

    def compose(self) -> ComposeResult:
        yield self.text_pane
        yield KeyFooter()
