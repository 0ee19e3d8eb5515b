"""The bottom line: the main keys of the focused widget, or a notice."""

from textual import getters
from textual.geometry import Size
from textual.widgets import Input

from oc_tui.ui.base_app import HistoryApp, Notice
from oc_tui.ui.keys import format_key, is_printable_key
from oc_tui.ui.transcript.rows import Row, justify_row, measure_row
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.pane import Pane

_MAX_NOTICE_ROW_COUNT = 4
_RIGHT_ALIGNED_LABEL = "help"


class KeyFooter(Pane, can_focus=False):
    """Lists the active bindings that have `show=True`. Textual's `Footer` recomposes on each focus change."""

    DEFAULT_CSS = "KeyFooter { layer: footer; dock: bottom; height: auto; }"
    FRAME_WIDTH = 0

    app = getters.app(HistoryApp)

    def __init__(self) -> None:
        super().__init__()
        self._notice = Notice()
        self._keys_by_label: dict[str, str] | None = None
        self._key_ranges: list[tuple[range, str]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._reload_keys(), immediate=True)
        self.app.status_signal.subscribe(self, lambda _: self._update_notice(), immediate=True)
        self._update_notice()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._build_notice_rows(width)) or 1

    def build_rows(self) -> list[Row]:
        return self._build_notice_rows(self.content_width) or [self._build_key_row()]

    def handle_mouse_up(self, x: int, y: int) -> None:
        for x_range, key in self._key_ranges:
            if x in x_range and y == 0:
                self.app.simulate_key(key)

    def _reload_keys(self) -> None:
        self._keys_by_label = None
        self.update_rows()

    def _update_notice(self) -> None:
        if self._notice != self.app.notice:
            self._notice = self.app.notice
            if (len(self._build_notice_rows(self.app.size.width)) or 1) != self.outer_size.height:
                self.refresh(layout=True)
            self.update_rows()

    def _build_notice_rows(self, width: int) -> list[Row]:
        text, severity = self._notice
        if not text:
            return []
        rows = wrap_paragraph(text, max(1, width - 2), "" if severity == "information" else "bad")
        return [[(" ", ""), *row] for row in rows[:_MAX_NOTICE_ROW_COUNT]]

    def _build_key_row(self) -> Row:
        if self._keys_by_label is None:
            self._keys_by_label = {}
            is_typing = isinstance(self.screen.focused, Input)
            for key, (_, binding, is_enabled, _) in self.screen.active_bindings.items():
                if binding.show and is_enabled and not (is_typing and is_printable_key(key)):
                    self._keys_by_label.setdefault(binding.description, key)
        entries = {
            label: [(f" {format_key(key)}", "key"), (f" {label} ", "muted")]
            for label, key in self._keys_by_label.items()
        }
        right = entries.pop(_RIGHT_ALIGNED_LABEL, [])
        width, right_width = self.content_width, measure_row(right)
        self._key_ranges = [(range(width - right_width, width), self._keys_by_label.get("help", ""))]
        left: Row = []
        x = 0
        for label, entry in entries.items():
            if (end_x := x + measure_row(entry)) < width - right_width:
                self._key_ranges.append((range(x, end_x), self._keys_by_label[label]))
                left += entry
                x = end_x
        return justify_row(left, right, width)
