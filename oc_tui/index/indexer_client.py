"""Starts the indexer process and tracks its status. `indexer_process` describes the protocol."""

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from oc_tui.models import IndexProgress

NICENESS_INCREMENT = 10
_READ_BYTES = 2**16


class IndexerStatus(NamedTuple):
    """`progress` is None between updates. `is_index_complete` is True once the first update has ended."""

    progress: IndexProgress | None = None
    is_index_complete: bool = False
    error: str = ""


class IndexerClient:
    """The process exits when its standard input closes, so it does not outlive this one."""

    def __init__(self, state_directory: str) -> None:
        self.status = IndexerStatus()
        self.is_running = True
        self._partial_line = b""
        (child_input, self._input), (self._output, child_output) = os.pipe(), os.pipe()
        self._pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-m", "oc_tui.index.indexer_process", state_directory],
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, child_input, 0),
                (os.POSIX_SPAWN_DUP2, child_output, 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ],
        )
        os.close(child_input)
        os.close(child_output)
        os.set_blocking(self._output, False)
        with suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, 0) + NICENESS_INCREMENT
            os.setpriority(os.PRIO_PROCESS, self._pid, niceness)

    def fileno(self) -> int:
        """Return the descriptor that becomes readable when the process reports an event."""
        return self._output

    def read_events(self) -> bool:
        """Apply the pending events without blocking, and return whether `status` changed."""
        previous_status = self.status
        try:
            data = os.read(self._output, _READ_BYTES)
        except BlockingIOError:
            return False
        if not data:
            self.is_running = False
            error = self.status.error or f"the indexer (pid {self._pid}) has stopped; start oc-tui again"
            self.status = IndexerStatus(None, True, error)
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        for line in lines:
            event, _, argument = line.decode(errors="replace").partition(" ")
            if event == "progress":
                indexed_bytes, total_bytes, is_waiting = map(int, argument.split())
                progress = IndexProgress(indexed_bytes, total_bytes, bool(is_waiting))
                self.status = self.status._replace(progress=progress)
            elif event in ("idle", "error"):
                self.status = IndexerStatus(None, True, argument)
        return self.status != previous_status

    def request_rebuild(self) -> None:
        with suppress(BrokenPipeError):
            os.write(self._input, b"rebuild\n")

    def close(self) -> None:
        os.close(self._input)
        os.waitpid(self._pid, 0)
        os.close(self._output)
