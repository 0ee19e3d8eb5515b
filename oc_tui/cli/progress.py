"""Indexing progress on standard error: a progress bar on a terminal, periodic lines otherwise."""

import sys
import time
from typing import TYPE_CHECKING

from oc_tui.cli import output
from oc_tui.models import IndexProgress

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressReporter:
    """Prints nothing for a fast update, which also avoids the 60 ms import of `rich.progress`."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._next_update_time = time.monotonic() + (0.5 if self._is_terminal else 2)
        self._progress_bar: Progress | None = None

    def update(self, progress: IndexProgress) -> None:
        # A wait for the index lock is reported only once, so it is never throttled.
        if (now := time.monotonic()) < self._next_update_time and not progress.is_waiting:
            return
        from oc_tui.formatting import format_size

        self._next_update_time = now + (0.1 if self._is_terminal else 10)
        description = "waiting for another oc-tui to index" if progress.is_waiting else "indexing"
        fraction = min(progress.indexed_bytes / progress.total_bytes, 1) if progress.total_bytes else 0
        if progress.total_bytes:
            description += f" {fraction:.0%} of {format_size(progress.total_bytes)}"
        if not self._is_terminal:
            output.write_warning(description)
            return
        progress_bar = self._progress_bar = self._progress_bar or _start_progress_bar()
        progress_bar.update(
            progress_bar.task_ids[0], description=description, completed=fraction, refresh=True
        )

    def clear(self) -> None:
        if self._progress_bar:
            self._progress_bar.stop()
            self._progress_bar = None


def _start_progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    progress_bar = Progress(
        "{task.description}",
        BarColumn(),
        console=Console(stderr=True),
        auto_refresh=False,  # A refresh thread would make it unsafe to fork indexing workers.
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    progress_bar.add_task("", total=1)
    progress_bar.start()
    return progress_bar
