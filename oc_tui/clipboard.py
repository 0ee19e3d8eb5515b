"""Clipboard routes that supplement the terminal's OSC 52 sequence.

By default tmux drops OSC 52 from programs but forwards its own buffers, and some local terminals ignore
the sequence. OSC 52 has no acknowledgement, so a result reports what was sent, not what arrived.
"""

import os
import subprocess
import sys
from enum import Enum, auto
from typing import NamedTuple

from oc_tui.formatting import format_plural, format_removed_characters

MAX_RELIABLE_BYTES = 700_000
"""The largest copy measured to arrive through tmux. 1 MB was dropped without an error."""

_TIMEOUT_SECONDS = 2
_SSH_VARIABLES = ("SSH_CONNECTION", "SSH_TTY", "SSH_CLIENT")
_TERMINALS_WITHOUT_OSC_52 = ("linux", "dumb", "vt100", "vt102", "vt220")
# pyperclip blocks while its backend (xclip, wl-copy) does, so it runs in a subprocess with a timeout.
# It also ignores the backend's exit status, so the script reads the clipboard back.
_PYPERCLIP_SCRIPT = """
import pyperclip, sys
text = sys.stdin.buffer.read().decode()
pyperclip.copy(text)
sys.exit(pyperclip.paste().split() != text.split())
"""


class CopyStatus(Enum):
    CONFIRMED = auto()
    """The text was read back from the local clipboard."""
    SENT = auto()
    """The text was sent to the terminal, which does not acknowledge it."""
    UNCERTAIN = auto()
    """A known condition may prevent delivery. The message names it."""


class CopyResult(NamedTuple):
    """`message` is one sentence for the user, without a final period."""

    message: str
    status: CopyStatus


def copy_to_clipboard(
    text: str, *, control_removed: bool = False, invisible_removed: bool = False
) -> CopyResult:
    """Send `text` to tmux and the local clipboard. This blocks; the caller writes OSC 52.

    `control_removed` and `invisible_removed` state which characters were removed from `text`.
    """
    data = text.encode(errors="replace")
    amount = format_plural(len(text), "character")
    in_tmux = _is_in_tmux()
    is_forwarded = in_tmux and _run_with_input(["tmux", "load-buffer", "-w", "-"], data)
    # tmux before 3.2 has no -w.
    is_buffered = in_tmux and not is_forwarded and _run_with_input(["tmux", "load-buffer", "-"], data)
    status = CopyStatus.SENT
    # -P prevents a pyperclip.py in the working directory from being imported.
    if _is_local_session() and _run_with_input([sys.executable, "-P", "-c", _PYPERCLIP_SCRIPT], data):
        message, warning, status = f"Copied {amount} to the clipboard", "", CopyStatus.CONFIRMED
    elif is_buffered:
        message = f"Put {amount} in tmux's paste buffer"
        warning = "this tmux version does not forward it to the terminal"
    elif in_tmux and not is_forwarded:
        message, warning = f"Sent {amount} to the terminal", "tmux load-buffer failed and tmux may block it"
    else:
        message = f"Sent {amount} to {'tmux and ' if is_forwarded else ''}the terminal"
        warning = _detect_terminal_limitation()
        if not warning and len(data) > MAX_RELIABLE_BYTES:
            warning = "a copy this large may be dropped"
    if removal := format_removed_characters(control_removed, invisible_removed):
        message += f" ({removal})"
    return (
        CopyResult(f"{message}, but {warning}", CopyStatus.UNCERTAIN)
        if warning
        else CopyResult(message, status)
    )


def describe_routes() -> str:
    """Describe the routes that a copy takes in the current environment."""
    routes = ["OSC 52 to the terminal"]
    if _is_in_tmux():
        routes.append("tmux load-buffer")
    if _is_local_session():
        routes.append("the local clipboard (pyperclip)")
    limitation = _detect_terminal_limitation()
    return ", ".join(routes) + (f"; {limitation}" if limitation else "")


def _is_in_tmux() -> bool:
    return bool(os.environ.get("TMUX"))


def _is_local_session() -> bool:
    """Return whether the user is on this machine and not connected over SSH."""
    # A pane keeps its initial environment; tmux updates the session's on every attach.
    if _is_in_tmux() and (variable := _query_tmux("show-environment", "SSH_CONNECTION")):
        return variable.startswith("-")
    return not any(os.environ.get(name) for name in _SSH_VARIABLES)


def _detect_terminal_limitation() -> str:
    """Return a known reason why OSC 52 cannot reach a clipboard, or an empty string."""
    if _is_in_tmux():
        client = _query_tmux("display", "-p", "#{client_termname} #{client_termfeatures}")
        terminal, _, features = client.partition(" ")
        if features and "clipboard" not in features.split(","):
            return f"tmux reports no clipboard feature for the terminal type {terminal}"
        return ""
    if os.environ.get("STY"):
        return "GNU screen does not forward OSC 52"
    if (
        os.environ.get("TERM") in _TERMINALS_WITHOUT_OSC_52
        or os.environ.get("TERM_PROGRAM") == "Apple_Terminal"
    ):
        return "this terminal has no clipboard access"
    return ""


def _run_with_input(command: list[str], data: bytes) -> bool:
    """Return whether `command` exits with status 0 within the timeout."""
    try:
        # No output pipes: xclip forks a process that owns the selection and would keep them open.
        process = subprocess.run(
            command,
            input=data,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return process.returncode == 0


def _query_tmux(*arguments: str) -> str:
    try:
        process = subprocess.run(
            ["tmux", *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return process.stdout.decode(errors="replace").strip()
