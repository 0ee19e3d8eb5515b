"""Drives a program through a real pseudo-terminal and reads its screen."""

import base64
import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from typing import Self

import pyte

ENTER, TAB, ESCAPE, UP, DOWN, PAGE_DOWN = "\r", "\t", "\x1b", "\x1b[A", "\x1b[B", "\x1b[6~"

_QUERY_RESPONSES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c", b"\x1b[0c": b"\x1b[?62c"}
# Keyboard-protocol and mode queries, which pyte would print as text.
_QUERIES = re.compile(rb"\x1b\[[<>=?][\d;]*u|\x1b\[\?\d+\$p|\x1b\[>[\d;]*[mq]")
# Python run after a fork is unsafe beside threads, so a fresh interpreter takes over the terminal.
_LOGIN_SCRIPT = """
import os, signal, sys
os.login_tty(0)
for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGHUP):
    signal.signal(number, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
"""


def encode_control_key(letter: str) -> str:
    return chr(ord(letter) & 0x1F)


class Terminal:
    """`with Terminal(OC_TUI, "nginx") as terminal: terminal.wait_until("Proxy")`. `raw` is all output."""

    def __init__(self, *command: object, columns: int = 120, rows: int = 40, **env: str) -> None:
        self.raw = b""
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        self.fd, child_end = pty.openpty()
        self.resize(columns, rows)
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", _LOGIN_SCRIPT, *map(str, command)],
            stdin=child_end,
            env=os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | env,
        )
        os.close(child_end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def send_keys(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def resize(self, columns: int, rows: int) -> None:
        self._screen.resize(rows, columns)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def hang_up(self) -> None:
        """Close the terminal, as a dropped connection does."""
        if self.fd >= 0:
            os.close(self.fd)
            self.fd = -1

    def wait_until(self, expected: str | Callable[[], object], timeout: float = 30) -> None:
        """Read until the screen shows a text, or until a condition holds."""
        condition = (lambda: expected in self.get_text()) if isinstance(expected, str) else expected
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"timeout waiting for {expected!r}:\n{self.get_text()}"
            self.read(0.05)

    def wait_for_exit(self) -> int:
        """Read until the program ends, and return its status."""
        self.wait_until(lambda: self.process.poll() is not None)
        while self.read(0):
            pass
        return self.process.returncode

    def read(self, timeout: float) -> int:
        """Read what arrives within `timeout` seconds, and return how many bytes that was."""
        try:
            if not select.select([self.fd], [], [], timeout)[0]:
                return 0
            chunk = os.read(self.fd, 1 << 20)
        except (OSError, ValueError):  # One end has been closed.
            time.sleep(timeout)
            return 0
        self.raw += chunk
        self._stream.feed(_QUERIES.sub(b"", chunk))
        for query, response in _QUERY_RESPONSES.items():
            if query in chunk:
                os.write(self.fd, response)
        return len(chunk)

    def get_lines(self) -> list[str]:
        # Not `display`, which raises on the second cell of a wide character that was half overwritten.
        rows = (self._screen.buffer[row] for row in range(self._screen.lines))
        return ["".join(row[column].data for column in range(self._screen.columns)) for row in rows]

    def get_text(self) -> str:
        return "\n".join(self.get_lines())

    def get_clipboard_writes(self) -> list[str]:
        """Return every text sent with OSC 52."""
        payloads = re.findall(rb"\x1b\]52;\w*;([A-Za-z0-9+/=]*)(?:\x07|\x1b\\)", self.raw)
        return [base64.b64decode(payload).decode() for payload in payloads]
