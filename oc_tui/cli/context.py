"""The state of one subcommand run: its options and access to an up-to-date history."""

import os
from argparse import Namespace
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from oc_tui.cli import output
from oc_tui.cli.parser import SubcommandParser
from oc_tui.errors import HistoryError

if TYPE_CHECKING:
    from oc_tui.history import History, StateDirectory
    from oc_tui.index.fingerprint import FingerprintProcess

T = TypeVar("T")


class Context:
    parser: SubcommandParser
    """The subcommand's parser; `parser.error(message)` raises a usage error."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.reveal: bool = options.reveal
        self.has_history = True
        self._fingerprint_process: FingerprintProcess | None = None
        self._skipped_count = 0

    @cached_property
    def state_directory(self) -> "StateDirectory":
        """Raises HistoryError if the caller is an agent whose access to sessions is restricted."""
        from oc_tui.openclaw.state_directory import StateDirectory, resolve_state_directory

        if self.options.demo:
            from oc_tui.demo import create_demo_state

            return StateDirectory(create_demo_state(), is_demo=True)
        state_directory = resolve_state_directory(self.options.state_dir, self.options.profile)
        if "OPENCLAW_SHELL" in os.environ:  # Avoids the import when no agent is the caller.
            from oc_tui.openclaw.visibility import find_visibility_restriction

            if restriction := find_visibility_restriction(state_directory):
                raise HistoryError(restriction)
        return state_directory

    @cached_property
    def query(self) -> str:
        """The operands, preceded by the value of `--query` if given, as one query."""
        from oc_tui.query.parser import join_arguments

        return join_arguments([*filter(None, [vars(self.options).get("query")]), *self.options.operands])

    def get_single_operand(self, description: str) -> str:
        operands: list[str] = self.options.operands
        if len(operands) != 1:
            self.parser.error(f"expected {description}, got {len(operands)} arguments")
        return operands[0]

    def start_file_scan(self) -> None:
        """Scan for changed files in a child process while this process imports the engine."""
        from oc_tui.index.fingerprint import FingerprintProcess

        self._fingerprint_process = FingerprintProcess(self.state_directory)

    def run_with_history(
        self,
        operation: "Callable[[History], T]",
        *,
        rebuild: bool = False,
        purge: bool = False,
        warn: bool = True,
        is_pure: bool = False,
    ) -> T:
        """Update the index and run `operation`. If the index is corrupt, rebuild it and run it again.

        With `warn`, report skipped input and a missing history on standard error. An operation that
        `is_pure` has no side effects, so it can run before the index is known to be current.
        """
        from oc_tui.cli.progress import ProgressReporter
        from oc_tui.history import run_with_current_history

        progress_reporter = ProgressReporter()

        def run_operation(history: "History") -> T:
            progress_reporter.clear()
            self.has_history, self._skipped_count = history.has_data, history.skipped_count
            if warn and history.fatal_read_error:
                self._skipped_count = 0
                raise HistoryError(f"nothing could be read: {history.fatal_read_error}")
            return operation(history)

        fingerprint_process, self._fingerprint_process = self._fingerprint_process, None
        try:
            result = run_with_current_history(
                self.state_directory,
                run_operation,
                scan_process=fingerprint_process,
                progress=progress_reporter.update,
                rebuild=rebuild,
                purge=purge,
                is_pure=is_pure,
            )
        except HistoryError:
            # Without a history, an error such as "no such session" would hide the cause.
            if not self.has_history:
                raise HistoryError(self._format_missing_history()) from None
            raise
        finally:
            progress_reporter.clear()
            if warn and self._skipped_count:
                output.write_warning(self._format_skipped_warning())
        if warn and not self.has_history:
            output.write_warning(self._format_missing_history())
        return result

    def print_json(self, fields: dict[str, object]) -> None:
        """Print `fields` and the `skipped` count as one JSON object."""
        output.write_json({**fields, "skipped": self._skipped_count})

    def _format_skipped_warning(self) -> str:
        from oc_tui.formatting import format_plural

        skipped_text = format_plural(self._skipped_count, "unreadable item")
        return f"skipped {skipped_text}, so the result may be incomplete; `oc-tui doctor` lists the causes"

    def _format_missing_history(self) -> str:
        paths = ", ".join(self.state_directory.searched_paths or (self.state_directory.path,))
        return f"no OpenClaw history in {paths}; set its directory with --state-dir, or try --demo"
