"""Delivers keys one at a time, each after the effects of the previous one.

Textual forwards a key to the focused widget at once, even while an earlier key is still bubbling or its
search is still running. Over a slow link, `nginx⏎y` would then copy from the results of `ngi`.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.widgets import Input

from oc_tui.ui.workers import list_key_blocking_workers

SEARCH_GROUP = "search"
"""The worker group of a screen's query. Keys that edit the query do not wait for it."""

_POLL_INTERVAL_SECONDS = 0.001
_EDIT_KEYS = {"backspace", "delete", "left", "home", "end", "ctrl+a", "ctrl+e", "ctrl+k", "ctrl+u", "ctrl+w"}

InputEvent = events.Key | events.Paste


class KeyBuffer:
    def __init__(self, app: App[Any], dispatch_event: Callable[[InputEvent], Awaitable[None]]) -> None:
        self._app = app
        self._dispatch_event = dispatch_event
        self._events: deque[InputEvent] = deque()
        self._has_events = asyncio.Event()

    @property
    def has_queued_events(self) -> bool:
        """Whether an event is queued, other than one that is being dispatched."""
        return bool(self._events)

    def append_event(self, event: InputEvent) -> None:
        self._events.append(event)
        self._has_events.set()

    def has_pending_messages(self) -> bool:
        """Return whether the app, the active screen or one of its widgets has unprocessed messages."""
        screen = self._app.screen
        nodes = (self._app, *screen.walk_children(with_self=True))
        return not screen.is_mounted or any(node.message_queue_size for node in nodes)

    async def dispatch_events(self) -> None:
        """Run until cancelled."""
        while await self._has_events.wait():
            while self.has_pending_messages() or self._is_blocked(self._events[0]):
                await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            await self._dispatch_event(self._split_alt_key(self._events.popleft()))
            if not self._events:
                self._has_events.clear()

    def _is_blocked(self, event: InputEvent) -> bool:
        is_edit = isinstance(self._app.focused, Input) and (
            isinstance(event, events.Paste) or event.is_printable or event.key in _EDIT_KEYS
        )
        workers = list_key_blocking_workers(self._app)
        return any(not (is_edit and worker.group == SEARCH_GROUP) for worker in workers)

    def _split_alt_key(self, event: InputEvent) -> InputEvent:
        """Undo tmux's merging of Escape with a key that follows within its `escape-time`."""
        if not isinstance(event, events.Key) or isinstance(self._app.focused, Input):
            return event
        key = event.key.removeprefix("alt+")
        if key == event.key or len(key) != 1 or event.key in self._app.active_bindings:
            return event
        self._events.appendleft(events.Key(key, key))
        return events.Key("escape", None)
