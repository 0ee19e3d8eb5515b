"""The base class of the Line API widgets."""

from typing import ClassVar

from textual import events
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget

from oc_tui.ui.transcript.rows import Row, add_style, clip_row, fit_row, measure_row
from oc_tui.ui.widgets.row_styles import get_palette

WHEEL_ROW_COUNT = 3

_MAX_CACHED_STRIP_COUNT = 256
# Corners, horizontal line, vertical line and scrollbar thumb. Heavy lines show the focus without color.
_FOCUSED_FRAME = tuple("┏┓┗┛━┃█")
_BLURRED_FRAME = tuple("┌┐└┘─│┃")


class Pane(Widget, can_focus=True):
    """Draws the rows of `build_rows` in a frame, and repaints only the rows that changed.

    The frame, its labels and the scrollbar are part of the rows. With Textual's own, a new `border_title`
    repaints the whole widget and a new `virtual_size` causes a layout pass, both on every typed key.
    """

    ALLOW_SELECT = False
    FRAME_WIDTH: ClassVar[int] = 1
    """0 for a pane without a frame."""

    virtual_size = Reactive(Size(0, 0), layout=False)  # Otherwise each layout pass would cause another.

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.auto_links = False
        self._strips: list[Strip] = []
        self._strip_cache: dict[object, Strip] = {}
        self._drawn_size = Size(0, 0)
        self._drawn_appearance: object = None
        self._has_stale_rows = True
        self._is_dragging_scrollbar = False

    @property
    def content_width(self) -> int:
        return max(1, self.outer_size.width - 2 * self.FRAME_WIDTH)

    @property
    def content_height(self) -> int:
        return max(1, self.outer_size.height - 2 * self.FRAME_WIDTH)

    def build_rows(self) -> list[Row]:
        """Return the visible rows. They are cropped or padded to `content_width` and `content_height`."""
        raise NotImplementedError

    def get_title(self) -> Row:
        return []

    def get_subtitle(self) -> Row:
        """Return the label at the right end of the top border."""
        return []

    def get_scroll_fraction(self) -> float | None:
        """Return the scroll position in [0, 1], or None if all content is visible."""
        return None

    def scroll_to_fraction(self, fraction: float) -> None:
        """Handle a scrollbar drag to `fraction` in [0, 1]."""

    def scroll_rows(self, row_count: int) -> None:
        """Handle the mouse wheel. A negative `row_count` scrolls up."""

    def handle_resize(self) -> None:
        """Called before `build_rows` when the size has changed."""

    def handle_mouse_down(self, x: int, y: int) -> None:
        """Like the other mouse hooks, receives coordinates relative to the content."""

    def handle_mouse_move(self, x: int, y: int) -> None:
        """Called during a drag, also outside the pane."""

    def handle_mouse_up(self, x: int, y: int) -> None:
        """Called at the end of a click or drag."""

    def handle_double_click(self, x: int, y: int) -> None:
        """Called after the second `handle_mouse_up`."""

    def update_rows(self) -> None:
        """Schedule a call of `build_rows`. Several updates in one event are merged."""
        self._has_stale_rows = True
        self.check_idle()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_size != self.outer_size:
            self._strips = self._build_strips()
        strips = self._strips[crop.y : crop.bottom]
        if crop.column_span == (0, self._drawn_size.width):
            return strips
        return [strip.crop(crop.x, crop.right) for strip in strips]

    def on_idle(self) -> None:
        if not (self._has_stale_rows and self.outer_size and self.display):
            return
        previous_strips, self._strips = self._strips, self._build_strips()
        changed_regions = [
            Region(0, y, self._drawn_size.width, 1)
            for y, strip in enumerate(self._strips)
            if y >= len(previous_strips) or strip is not previous_strips[y]
        ]
        if changed_regions:
            self.refresh(*changed_regions)

    def on_show(self) -> None:
        self.update_rows()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.update_rows()

    def watch_has_focus(self, _has_focus: bool) -> None:
        # Replaces Textual's stylesheet update: no CSS rule depends on the focus of a pane.
        self.update_rows()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button > 1:
            return
        self.capture_mouse()
        is_on_right_border = self.FRAME_WIDTH > 0 and event.x == self.outer_size.width - 1
        self._is_dragging_scrollbar = is_on_right_border and self.get_scroll_fraction() is not None
        if self._is_dragging_scrollbar:
            self._drag_scrollbar(event.y)
        else:
            self.handle_mouse_down(event.x - self.FRAME_WIDTH, event.y - self.FRAME_WIDTH)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is not self:
            return
        if self._is_dragging_scrollbar:
            self._drag_scrollbar(event.y)
        else:
            self.handle_mouse_move(event.x - self.FRAME_WIDTH, event.y - self.FRAME_WIDTH)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if self.app.mouse_captured is self:
            self.release_mouse()
        if not self._is_dragging_scrollbar and event.button <= 1:
            self.handle_mouse_up(event.x - self.FRAME_WIDTH, event.y - self.FRAME_WIDTH)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and not self._is_dragging_scrollbar:
            self.handle_double_click(event.x - self.FRAME_WIDTH, event.y - self.FRAME_WIDTH)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_rows(WHEEL_ROW_COUNT)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_rows(-WHEEL_ROW_COUNT)

    def _drag_scrollbar(self, y: int) -> None:
        self.scroll_to_fraction(max(0.0, min(1.0, (y - 1) / max(1, self.content_height - 1))))
        self.update_rows()

    def _build_strips(self) -> list[Strip]:
        if self._drawn_size != self.outer_size:
            self._drawn_size = self.outer_size
            self.handle_resize()
        self._has_stale_rows = False
        width, height, palette = self.content_width, self.content_height, get_palette(self.app)
        appearance = (width, palette, self.has_focus)
        if appearance != self._drawn_appearance or len(self._strip_cache) > _MAX_CACHED_STRIP_COUNT:
            self._drawn_appearance, self._strip_cache = appearance, {}
        frame, style = (_FOCUSED_FRAME, "accent") if self.has_focus else (_BLURRED_FRAME, "muted")

        def get_strip(left_edge: str, row: Row, right_edge: str) -> Strip:
            key = (left_edge, *row, right_edge)
            strip = self._strip_cache.get(key)
            if strip is None:
                row = fit_row(row, width)
                framed_row = [(left_edge, style), *row, (right_edge, style)] if left_edge else row
                strip = palette.create_strip(framed_row, width + 2 * self.FRAME_WIDTH)
                self._strip_cache[key] = strip
            return strip

        rows = self.build_rows()[:height]
        rows += [[]] * (height - len(rows))
        if not self.FRAME_WIDTH:
            return [get_strip("", row, "") for row in rows]
        top_left, top_right, bottom_left, bottom_right, horizontal, vertical, thumb = frame
        subtitle = _pad_label(self.get_subtitle(), width * 2 // 3)
        title = _pad_label(add_style(self.get_title(), "strong"), width - measure_row(subtitle))
        top_line = (horizontal * (width - measure_row(title) - measure_row(subtitle)), style)
        fraction = self.get_scroll_fraction()
        thumb_y = -1 if fraction is None else round(fraction * (height - 1))
        return [
            get_strip(top_left, [*title, top_line, *subtitle], top_right),
            *(get_strip(vertical, row, thumb if y == thumb_y else vertical) for y, row in enumerate(rows)),
            get_strip(bottom_left, [(horizontal * width, style)], bottom_right),
        ]


def _pad_label(label: Row, available_width: int) -> Row:
    if not label or available_width <= 3:
        return []
    return [(" ", ""), *clip_row(label, available_width - 2), (" ", "")]
