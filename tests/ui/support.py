"""Runs the app under Textual's Pilot on the real engine, and reads its screen."""

import asyncio
import time
from contextlib import asynccontextmanager, closing

from rich.segment import Segment
from textual import events
from textual.geometry import Region

from oc_tui.config import load_config
from oc_tui.history import resolve_state_directory
from oc_tui.history.live import LiveHistory
from oc_tui.ui.app import OcTuiApp
from oc_tui.ui.screens.browser import BrowserScreen
from oc_tui.ui.screens.search import SearchScreen
from oc_tui.ui.transcript.rows import measure_width
from oc_tui.ui.widgets.row_styles import get_palette
from oc_tui.ui.workers import list_active_workers
from tests.builder import StateBuilder

SECRET = "sk-ant-api03-Zq8Lw3Xv9Kd2Mt7Rb5Nh1Yc6Pf4Gj0Ua"
WIDE_SIZE = (140, 40)

_TIMEOUT_SECONDS = 60


def create_key_event(key):
    """Return the event that a terminal produces for a character or a Textual key name."""
    from textual.binding import Binding
    from textual.keys import key_to_character

    if len(key) > 1:
        return events.Key(key, key_to_character(key))
    name = {" ": "space", ",": "comma"}.get(key) or next(iter(Binding.make_bindings([(key, "")]))).key
    return events.Key(name, key)


class AppDriver:
    """Sends input and reads the screen. Each action returns once its effects are on the screen."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def browser(self):
        return self.app.browser

    @property
    def search_screen(self):
        """The topmost screen that is not a dialog."""
        return next(screen for screen in reversed(self.app.screen_stack) if isinstance(screen, SearchScreen))

    @property
    def viewer(self):
        return self.search_screen.viewer

    @property
    def query(self):
        return self.search_screen.query_text.strip()

    @property
    def clipboard(self):
        return self.app.clipboard

    @property
    def screen_text(self):
        return "\n".join(self.get_lines())

    @property
    def viewer_text(self):
        return "\n".join(self.get_content_lines(self.viewer))

    @property
    def cursor_text(self):
        """The viewer's rows that have the cursor bar."""
        return "\n".join(line for line in self.get_content_lines(self.viewer) if line.startswith("▌"))

    @property
    def hit_rows(self):
        return [line for line in self.get_content_lines(self.browser.hit_list) if line.strip()]

    @property
    def sidebar_text(self):
        return "\n".join(self.get_content_lines(self.browser.session_list))

    def get_segment_rows(self):
        """Composite the screen from the `render_lines` of the visible widgets, with dialogs on top."""
        width, height = self.app.size
        rows = [[Segment(" " * width)] for _ in range(height)]
        for screen in self.app.screen_stack:
            for widget in screen.walk_children(with_self=True) if screen.is_current else ():
                if widget is screen or not self._is_visible(widget):
                    continue
                region = widget.region.intersection(self.app.size.region)
                if not region.area:
                    continue
                crop = Region(region.x - widget.region.x, region.y - widget.region.y, *region.size)
                for y, strip in enumerate(widget.render_lines(crop), region.y):
                    left, _, right = Segment.divide(rows[y], [region.x, region.right, width])
                    rows[y] = [*left, *strip, *right]
        return rows

    def get_lines(self):
        lines = ["".join(segment.text for segment in row) for row in self.get_segment_rows()]
        assert all(measure_width(line) == self.app.size.width for line in lines), "\n".join(lines)
        return lines

    def get_content_lines(self, pane):
        """Return the rows inside the frame of `pane`; none if it is not visible."""
        if not (pane.screen.is_current and self._is_visible(pane)):
            return []
        return [strip.text[1:-1] for strip in pane.render_lines(pane.outer_size.region)[1:-1]]

    def find_styled_text(self, style_name):
        """Return the segments that have the colors of a palette style such as `hit`."""
        style = get_palette(self.app).get_style(style_name)
        return [
            segment.text
            for row in self.get_segment_rows()
            for segment in row
            if segment.style and (segment.style.color, segment.style.bgcolor) == (style.color, style.bgcolor)
        ]

    def find_text(self, text, last=False):
        """Return the (x, y) of the cell at which `text` starts."""
        positions = [
            (measure_width(line[: line.index(text)]), y)
            for y, line in enumerate(self.get_lines())
            if text in line
        ]
        assert positions, f"{text!r} is not on this screen:\n{self.screen_text}"
        return positions[-1 if last else 0]

    async def wait_until(self, expected):
        """Wait until the screen shows the text `expected`, or until the callable `expected` is true."""
        condition = (lambda: expected in self.screen_text) if isinstance(expected, str) else expected
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not condition():
            if self.app.fatal_error:
                raise self.app.fatal_error
            assert time.monotonic() < deadline, f"timeout waiting for {expected!r}:\n{self.screen_text}"
            await asyncio.sleep(0.005)

    async def wait_until_idle(self):
        """Wait until no key, message, worker or repaint is pending."""
        while not self._has_exited():
            await self.wait_until(self._is_idle)
            screen, paint_event = self.app.screen, asyncio.Event()
            if self._has_exited():
                break
            screen.call_after_refresh(paint_event.set)
            await self.wait_until(lambda: paint_event.is_set() or not screen.is_active or self._has_exited())  # noqa: B023
            if self._is_idle():
                break
        if self.app.fatal_error:
            raise self.app.fatal_error

    def post_keys(self, *keys):
        """Send all `keys` at once, as a fast typist or a slow link does, and return before their effects."""
        for key in keys:
            self.app.post_message(create_key_event(key))

    async def press(self, *keys):
        self.post_keys(*keys)
        await self.wait_until_idle()

    async def type_text(self, text, *keys):
        await self.press(*text, *keys)

    async def paste_text(self, text):
        self.app.post_message(events.Paste(text))
        await self.wait_until_idle()

    async def click_text(self, text, times=1, last=False):
        position = self.find_text(text, last)
        for _ in range(times):
            for event_class in (events.MouseDown, events.MouseUp):
                self._post_mouse_event(event_class, *position)
        await self.wait_until_idle()

    async def send_mouse(self, event_class, x, y):
        self._post_mouse_event(event_class, x, y)
        await self.wait_until_idle()

    async def resize(self, width, height):
        await self.pilot.resize_terminal(width, height)
        await self.wait_until(lambda: self.app.screen.outer_size == (width, height))
        await self.wait_until_idle()

    def _post_mouse_event(self, event_class, x, y):
        self.app.post_message(event_class(None, x, y, 0, 0, 1, False, False, False, screen_x=x, screen_y=y))

    def _has_exited(self):
        return self.app.return_code is not None

    def _is_idle(self):
        if self._has_exited():
            return True
        key_buffer = self.app.key_buffer
        has_workers = any(worker.group != "service" for worker in list_active_workers(self.app))
        # While painting is deferred, Textual postpones the layout but still runs `call_after_refresh`.
        is_painting_deferred = self.app._paint_timer is not None
        return not (
            key_buffer._has_events.is_set()
            or has_workers
            or is_painting_deferred
            or key_buffer.has_pending_messages()
        )

    def _is_visible(self, widget):
        return all(node.display for node in widget.ancestors_with_self) and bool(widget.region)


@asynccontextmanager
async def run_browser(state, query="", size=(80, 24), create_screen=None, on_start=None):
    """Yield an `AppDriver` once `state`, a `StateBuilder` or a path, is indexed and shown.

    `on_start` is awaited with the driver before that.
    """
    path = state.root if isinstance(state, StateBuilder) else state
    with closing(LiveHistory(resolve_state_directory(str(path)))) as live_history:
        app = OcTuiApp(live_history, load_config(), create_screen or (lambda: BrowserScreen(query)))
        async with app.run_test(size=size) as pilot:
            driver = AppDriver(app, pilot)
            if on_start:
                await on_start(driver)
            await driver.wait_until(lambda: app.is_index_complete)
            await driver.wait_until_idle()
            yield driver
