"""Shows text outside Textual: on the bare terminal or in a pager. The app must be suspended."""

import os
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import termios
import time
import tty
from collections.abc import Callable

from oc_tui.errors import HistoryError
from oc_tui.ui.transcript.rows import measure_width

_POLL_INTERVAL_SECONDS = 0.05


def print_and_wait(text: str, is_cancelled: Callable[[], bool]) -> None:
    """Print `text` and wait for a key. The terminal wraps it, so its own selection rejoins the rows."""
    column_count, row_count = os.get_terminal_size(1)
    lines = text.expandtabs().split("\n", row_count)
    wrapped_row_count = sum(measure_width(line) // column_count + 1 for line in lines)
    # The alternate screen leaves nothing in the scrollback, but cannot scroll.
    fits_screen = len(lines) < row_count and wrapped_row_count <= row_count - 2
    prefix, suffix = ("\x1b[?1049h\x1b[H\x1b[2J", "\x1b[?1049l") if fits_screen else ("\n", "\r\x1b[K")
    terminal_attributes = termios.tcgetattr(0)
    try:
        tty.setcbreak(0, termios.TCSADRAIN)
        sys.stdout.write(f"{prefix}{text}\n\n\x1b[2mSelect it with the mouse; any key goes back.\x1b[m")
        sys.stdout.flush()
        tty.setraw(0, termios.TCSADRAIN)
        while not is_cancelled() and not select.select([0], [], [], _POLL_INTERVAL_SECONDS)[0]:
            pass
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, terminal_attributes)
        sys.stdout.write(suffix)
        sys.stdout.flush()


def run_pager(text: str, is_cancelled: Callable[[], bool]) -> None:
    """Pipe `text` to `$PAGER` and wait for it to exit. Raise HistoryError if it cannot be started."""
    pager = os.environ.get("PAGER") or "less"
    # With -F in $LESS, less would exit at once on a short text.
    environment = os.environ | {"LESS": f"{os.environ.get('LESS', '')} -+F"}
    # Ctrl+C belongs to the pager. Unlike SIG_IGN, a handler is not inherited by the child.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with tempfile.TemporaryFile() as file:
            file.write(text.encode() + b"\n")
            file.seek(0)
            with subprocess.Popen(shlex.split(pager), stdin=file, env=environment) as process:
                while process.poll() is None:
                    if is_cancelled():
                        process.terminate()
                    time.sleep(_POLL_INTERVAL_SECONDS)
    except (OSError, ValueError, IndexError):
        raise HistoryError(f"Cannot run the pager {pager!r}; set PAGER to another program") from None
    finally:
        signal.signal(signal.SIGINT, previous_handler)
