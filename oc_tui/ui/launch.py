"""Starts the app, and ensures that every way of ending it restores the terminal and leaves no process."""

import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from oc_tui.config import load_config
from oc_tui.history import StateDirectory
from oc_tui.history.live import LiveHistory

if TYPE_CHECKING:
    from oc_tui.ui.app import OcTuiApp
    from oc_tui.ui.screens.search import SearchScreen

# Without a terminal, Textual's writer thread dies and its orderly exit may never finish.
_EXIT_TIMEOUT_SECONDS = 2


def browse(
    state_directory: StateDirectory,
    *,
    query: str = "",
    target: tuple[str, str | None] | None = None,
    reveal: bool = False,
    mouse: bool = True,
) -> int:
    """Run the browser and return its exit status. `target` is a session name and an optional message id."""

    def create_screen() -> "SearchScreen":
        from oc_tui.ui.screens.browser import BrowserScreen

        return BrowserScreen(query, target)

    _run_app(state_directory, create_screen, reveal, mouse)
    return 0


def pick(
    state_directory: StateDirectory, *, query: str = "", reveal: bool = False, mouse: bool = True
) -> str | None:
    """Let the user choose a command, and return its unmasked text."""

    def create_screen() -> "SearchScreen":
        from oc_tui.ui.screens.commands import PickScreen

        return PickScreen(query)

    return _run_app(state_directory, create_screen, reveal, mouse)


def _run_app(
    state_directory: StateDirectory, create_screen: Callable[[], "SearchScreen"], reveal: bool, mouse: bool
) -> str | None:
    config = load_config()
    # The history comes first, so that the indexer starts while Textual is imported.
    with _attach_streams_to_terminal(), contextlib.closing(LiveHistory(state_directory)) as live_history:
        _configure_runtime()
        from oc_tui.ui.app import OcTuiApp

        app = OcTuiApp(live_history, config, create_screen, reveal)
        received_signals = _install_signal_handlers(app)
        result = app.run(mouse=mouse)
    if received_signals:
        raise SystemExit(128 + received_signals[0])
    if app.fatal_error:
        raise app.fatal_error
    return result


def _configure_runtime() -> None:
    """Must run before Textual is imported."""
    os.environ.setdefault("TEXTUAL_FPS", "1000")
    os.environ.setdefault("ESCDELAY", "50")
    for name in ("COLUMNS", "LINES"):  # They would override the window size, also after a resize.
        os.environ.pop(name, None)
    sys.setswitchinterval(0.0005)  # A busy thread would otherwise delay each key by 20 ms.
    gc.disable()  # Imports create no garbage. The app enables it after its first paint.


def _install_signal_handlers(app: "OcTuiApp") -> list[int]:
    """Return the list to which the handlers append the signals that they receive."""
    received_signals: list[int] = []

    def force_exit() -> None:
        app.live_history.close()
        os._exit(128 + received_signals[0])

    def handle_signal(signal_number: int, _: object) -> None:
        received_signals.append(signal_number)
        timer = threading.Timer(_EXIT_TIMEOUT_SECONDS, force_exit)
        timer.daemon = True
        timer.start()
        app.request_exit()

    for signal_number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, handle_signal)
    threading.excepthook = lambda _: None if received_signals else handle_signal(signal.SIGHUP, None)
    return received_signals


@contextlib.contextmanager
def _attach_streams_to_terminal() -> Iterator[None]:
    """Point each redirected standard stream at the terminal, and restore it afterwards."""
    saved_descriptors = {stream: os.dup(stream) for stream in (0, 1, 2) if not os.isatty(stream)}
    if saved_descriptors:
        terminal_streams = [stream for stream in (0, 1, 2) if stream not in saved_descriptors]
        terminal_path = os.ttyname(terminal_streams[0]) if terminal_streams else "/dev/tty"
        terminal_descriptor = os.open(terminal_path, os.O_RDWR | os.O_NOCTTY)
        for stream in saved_descriptors:
            os.dup2(terminal_descriptor, stream)
        os.close(terminal_descriptor)
    try:
        yield
    finally:
        for stream, descriptor in saved_descriptors.items():
            os.dup2(descriptor, stream)
            os.close(descriptor)
