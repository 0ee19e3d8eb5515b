"""The services that screens and widgets use: the history, notices, the clipboard and key ordering."""

import asyncio
import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rich.console import Console, RenderableType
from textual import events, work
from textual.app import App, SuspendNotSupported
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.signal import Signal

from oc_tui import formatting
from oc_tui.config import Config
from oc_tui.errors import CorruptIndexError, HistoryError
from oc_tui.history import History
from oc_tui.history.live import LiveHistory
from oc_tui.masking import has_stored_redaction
from oc_tui.models import CancellationCheck
from oc_tui.text.sanitize import remove_invisible_characters
from oc_tui.ui.key_buffer import InputEvent, KeyBuffer
from oc_tui.ui.keys import format_key
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.workers import EngineFailed, list_key_blocking_workers, run_in_thread

# A search that finishes within this time is painted in one frame with the key that started it.
_MAX_PAINT_DELAY_SECONDS = 0.03
_MAX_PAINT_ATTEMPT_COUNT = 10
_UNBUFFERED_KEYS = ("ctrl+c", "ctrl+q", "ctrl+z")
_REBUILD_NOTICE = "The index is corrupt and is being rebuilt"


class Notice(NamedTuple):
    text: str = ""
    severity: SeverityLevel = "information"


@dataclass
class IndexChanged(Message):
    """`history` is None if only the progress or the error of the indexer has changed."""

    history: History | None
    is_index_complete: bool


class HistoryApp(App[str | None], inherit_bindings=False):
    """`history` is the current snapshot; `is_index_complete` is False while it is still being indexed."""

    ALLOW_SELECT = False

    def __init__(self, live_history: LiveHistory, config: Config, reveal: bool) -> None:
        super().__init__()
        self.animation_level = "none"
        # Textual's crash report prints local variables, which hold history text.
        self.error_console = Console(quiet=True)
        self.live_history, self.config, self.reveal = live_history, config, reveal
        self.history = _preload_history(live_history.history)
        self.is_index_complete = live_history.is_index_complete
        self.recent_queries: list[str] = []
        """Oldest first."""
        self.notice = Notice()
        self.fatal_error: BaseException | None = None
        self.is_exiting = False
        self.history_signal: Signal[None] = Signal(self, "history")
        """Published when `history` or `reveal` changes."""
        self.status_signal: Signal[None] = Signal(self, "status")
        """Published when `notice`, `is_index_complete` or the progress of the indexer changes."""
        self.key_buffer = KeyBuffer(self, self._dispatch_input)
        self._key_count = 0
        self._last_copy = (-1, "")
        self._user_data_changed_at = -math.inf
        self._corrupt_history: History | None = None
        self._paint_batch = ExitStack()
        self._paint_timer: asyncio.Handle | None = None
        self._event_loop: asyncio.AbstractEventLoop | None = None

    def on_load(self) -> None:
        self._event_loop = asyncio.get_running_loop()
        if self.is_exiting:
            self.exit()

    def request_exit(self) -> None:
        """Exit from a signal handler or another thread."""
        self.is_exiting = True
        if self._event_loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._event_loop.call_soon_threadsafe(self.exit)

    def on_mount(self) -> None:
        self.run_worker(self.key_buffer.dispatch_events(), group="service")
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())
        self._watch_index(self.live_history)
        run_in_thread(
            self, lambda _: self.history.list_recent_queries(), self._add_stored_queries, group="queries"
        )

    def on_unmount(self) -> None:
        self.is_exiting = True
        self.live_history.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, InputEvent) and not event.is_forwarded:
            is_urgent = isinstance(event, events.Key) and event.key in _UNBUFFERED_KEYS
            if is_urgent and list_key_blocking_workers(self):
                await self._dispatch_input(event)
            else:
                self.key_buffer.append_event(event)
        # Textual removes the focus while the terminal window has none, which would repaint an idle screen.
        elif not isinstance(event, events.AppBlur):
            if isinstance(event, events.MouseDown) and not event.is_forwarded:
                self.notify("")
            await super().on_event(event)

    async def _dispatch_input(self, event: InputEvent) -> None:
        self._key_count += 1
        self.notify("")
        await super().on_event(event)

    def defer_painting(self) -> None:
        """Suspend repaints until `resume_painting`, or for `_MAX_PAINT_DELAY_SECONDS`."""
        if self._paint_timer is None:
            self._paint_batch.enter_context(self.batch_update())
            self._paint_timer = asyncio.get_running_loop().call_later(
                _MAX_PAINT_DELAY_SECONDS, self._end_paint_batch
            )

    def resume_painting(self, delay_seconds: float = 0) -> None:
        """End `defer_painting` after `delay_seconds`. A later call replaces the delay."""
        if self._paint_timer:
            self._paint_timer.cancel()
            self._paint_timer = asyncio.get_running_loop().call_later(delay_seconds, self._end_paint_batch)

    def _end_paint_batch(self, attempt_count: int = 0) -> None:
        """Wait until each widget has told the screen what to repaint, so that one frame has it all."""
        if (
            attempt_count < _MAX_PAINT_ATTEMPT_COUNT
            and self.screen_stack
            and self.key_buffer.has_pending_messages()
        ):
            self._paint_timer = asyncio.get_running_loop().call_soon(self._end_paint_batch, attempt_count + 1)
            return
        self._paint_timer = None
        self._paint_batch.close()
        for screen in self.screen_stack[-1:]:
            screen.check_idle()

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show `message` as plain text in the footer until the next key. A toast would cover the viewer."""
        notice = Notice(message, severity)
        if notice != self.notice:
            self.notice = notice
            self.status_signal.publish(None)

    def on_engine_failed(self, message: EngineFailed) -> None:
        self.resume_painting()
        if isinstance(message.error, HistoryError):
            self.notify(formatting.mask_unless_revealed(str(message.error), self.reveal), severity="error")
            return
        self.notify(_REBUILD_NOTICE, severity="error")
        if self._corrupt_history is not self.history:
            self._corrupt_history = self.history
            self.run_worker(self.live_history.request_rebuild, thread=True)

    def bell(self) -> None:
        # The only public method that Textual calls while it handles a fatal exception.
        if self.return_code == 1:
            self.fatal_error = self.fatal_error or sys.exception()

    def panic(self, *renderables: RenderableType) -> None:
        self.fatal_error = self.fatal_error or sys.exception()
        super().panic()

    def switch_history(self, live_history: LiveHistory) -> None:
        """Close the current history and follow `live_history`."""
        self.live_history.close()
        self.live_history = live_history
        self.post_message(IndexChanged(live_history.history, False))
        self._watch_index(live_history)

    @work(thread=True, group="service")
    def _watch_index(self, live_history: LiveHistory) -> None:
        history = live_history.history
        while not live_history.is_closed:
            if live_history.wait_for_change():
                is_new, history = history is not live_history.history, live_history.history
                new_history = _preload_history(history) if is_new else None
                self.post_message(IndexChanged(new_history, live_history.is_index_complete))
                del new_history

    def on_index_changed(self, message: IndexChanged) -> None:
        self.is_index_complete = message.is_index_complete
        if history := message.history:
            has_stale_marks = history.created_at < self._user_data_changed_at
            self._set_history(history.reload_user_data() if has_stale_marks else history)
        self.status_signal.publish(None)

    def _set_history(self, history: History) -> None:
        self.history = history
        if self._corrupt_history:
            self._corrupt_history = None
            self.notify("")
        self.history_signal.publish(None)

    def update_user_data(self, update: Callable[[History], History], notice: str = "") -> None:
        """Store a pin, star, title or setting with `update`, then show its result and `notice`."""

        def show_result(result: History) -> None:
            self._user_data_changed_at = time.monotonic()
            has_newer_snapshot = self.history is not history
            self._set_history(self.history.reload_user_data() if has_newer_snapshot else result)
            if result.save_error:
                self.notify(result.save_error, severity="error")
            else:
                self.notify(notice)

        history = self.history
        run_in_thread(
            self,
            lambda _: _preload_history(update(history)),
            show_result,
            group="user-data",
            blocks_keys=True,
            exclusive=False,
        )

    def record_query(self, query: str) -> None:
        """Make `query` the most recent one, also for later runs."""
        query = query.strip()
        if query and self.recent_queries[-1:] != [query]:
            self.recent_queries = [*(other for other in self.recent_queries if other != query), query]
            self.run_worker(
                partial(self.history.record_query, query), thread=True, description="record query"
            )

    def _add_stored_queries(self, stored_queries: list[str]) -> None:
        self.recent_queries[:0] = [
            query for query in reversed(stored_queries) if query not in self.recent_queries
        ]

    def copy_content(self, content: CopyContent) -> None:
        """Send `content` on every clipboard route, then report the outcome."""
        text = remove_invisible_characters(content.text) if content.is_command else content.text
        if not text:
            self.notify("Nothing to copy here")
            return
        self.copy_to_clipboard(text)
        self._last_copy = (self._key_count, text)
        key_count = self._key_count
        bare_text_key = format_key(self.config.keys.get("bare_text", "f5").split(",")[-1])

        def send_to_clipboard(_: CancellationCheck) -> Notice:
            from oc_tui.clipboard import CopyStatus, copy_to_clipboard

            message, status = copy_to_clipboard(
                text, control_removed=content.is_sanitized, invisible_removed=text != content.text
            )
            warnings = [content.warning] if content.warning else []
            if content.is_command and has_stored_redaction(text):
                warnings.append("OpenClaw stored this command masked, so it will not run as it is.")
            if warnings:
                return Notice(" ".join([f"{message}.", *warnings]), "warning")
            if status is CopyStatus.UNCERTAIN:
                return Notice(f"{message}. {bare_text_key} shows the bare text.", "warning")
            return Notice(
                message if status is CopyStatus.CONFIRMED else f"{message}. {bare_text_key} shows it bare."
            )

        def show_outcome(notice: Notice) -> None:
            if key_count == self._key_count or notice.severity == "warning" or not self.notice.text:
                self.notify(notice.text, severity=notice.severity)

        run_in_thread(self, send_to_clipboard, show_outcome, group="clipboard", exclusive=False)

    def get_just_copied_text(self) -> str | None:
        """Return the text that the previous key copied, if it did."""
        key_count, text = self._last_copy
        return text if key_count == self._key_count - 1 else None

    def show_bare_text(self, content: CopyContent) -> None:
        from oc_tui.ui.external_viewer import print_and_wait

        text = remove_invisible_characters(content.text) if content.is_command else content.text
        self.call_later(partial(self._run_external_viewer, print_and_wait, text))

    def open_pager(self, text: str) -> None:
        from oc_tui.ui.external_viewer import run_pager

        self.call_later(partial(self._run_external_viewer, run_pager, text))

    def _run_external_viewer(self, show_text: Callable[[str, CancellationCheck], None], text: str) -> None:
        if not text:
            self.notify("Nothing to show here")
            return
        try:
            with self.suspend():
                try:
                    show_text(text, lambda: self.is_exiting)
                except HistoryError as error:  # `suspend` does not resume after an exception.
                    self.notify(str(error), severity="error")
        except SuspendNotSupported:
            self.notify("This terminal does not support suspending the browser", severity="error")


def _preload_history(history: History) -> History:
    """Evaluate the cached properties that the UI thread reads."""
    with suppress(CorruptIndexError):  # The next query reports it.
        _ = history.has_data, history.read_errors
    return history
