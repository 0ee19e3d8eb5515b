"""The list of shell commands, of which several can be marked."""

from textual import getters

from oc_tui import formatting
from oc_tui.history.commands import CommandResults
from oc_tui.masking import has_stored_redaction, mask_secrets
from oc_tui.models import Command
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.labels import format_corrections, format_list_time, format_missing_words, measure_time_column
from oc_tui.ui.transcript.headers import format_command_line
from oc_tui.ui.transcript.rows import Row, apply_spans, join_segments, justify_row, to_style_spans
from oc_tui.ui.widgets.virtual_list import PagedList

_MAX_COMMAND_LENGTH = 2000
_STATUS_MARKS = {
    "ok": ("✓ ", "good"),
    "failed": ("✗ ", "bad"),
    "unknown": ("? ", "star"),
    "suggested": ("· ", "muted"),
}


class ShellCommandList(PagedList[Command]):
    app = getters.app(HistoryApp)

    def __init__(self) -> None:
        super().__init__(id="commands")
        self.results: CommandResults | None = None
        self.corrections: dict[str, list[str]] = {}
        self.is_exact = False
        self.marked_commands: list[Command] = []
        """In the order in which they last ran. Marks outlast a change of query."""
        self._time_width = 0

    def toggle_mark(self, command: Command) -> None:
        other_commands = [other for other in self.marked_commands if other.text != command.text]
        commands = (
            other_commands if len(other_commands) < len(self.marked_commands) else [*other_commands, command]
        )
        self.marked_commands = sorted(
            commands, key=lambda item: (item.timestamp, item.message_index, item.part_index)
        )
        self.reload_rows()

    def clear_marks(self) -> None:
        self.marked_commands = []
        self.reload_rows()

    def get_title(self) -> Row:
        marked_label = f" · {len(self.marked_commands)} marked" if self.marked_commands else ""
        return [
            *format_corrections("Commands", self.corrections),
            (marked_label + " · exact only" * self.is_exact, "key"),
        ]

    def get_subtitle(self) -> Row:
        command = self.current_item
        if command is None:
            return []
        first_time = format_list_time(command.first_timestamp)
        details = (
            f"ran {_format_times(command.run_count)}" if command.run_count else "",
            f"{command.failure_count:,} failed" if command.failure_count else "",
            "outcome unknown" if command.status == "unknown" else "",
            f"suggested {_format_times(command.suggestion_count)}" if command.suggestion_count else "",
            f"first {first_time}" if first_time != format_list_time(command.timestamp) else "",
        )
        return join_segments((text, "muted") for text in details)

    def measure_columns(self, items: list[Command]) -> object:
        self._time_width = measure_time_column(item.timestamp for item in items)
        return self._time_width

    def build_item_row(self, item: Command, index: int, width: int) -> Row:
        assert self.results is not None
        reveal = self.app.reveal
        text = item.text[:_MAX_COMMAND_LENGTH] if reveal else mask_secrets(item.text, 0, _MAX_COMMAND_LENGTH)
        text = format_command_line(text)
        spans = self.results.find_highlights(text)
        if spans and spans[0][1] > width - 28 and spans[0][0] > width // 2:  # Keep the match visible.
            text = f"{text[: width // 4]} … {text[spans[0][0] - 8 :]}"
            spans = self.results.find_highlights(text)
        occurrence_count = item.run_count or item.suggestion_count
        count_label = f"×{formatting.format_count(occurrence_count)}" if occurrence_count > 1 else ""
        right = [
            *(format_missing_words(item.missing_words, reveal) if item.match_kind == "related" else ()),
            (" stored masked" if has_stored_redaction(item.text) else "", "bad"),
            (f"{count_label:>6} {format_list_time(item.timestamp):>{self._time_width}} ", "muted"),
        ]
        mark_numbers = (
            number for number, other in enumerate(self.marked_commands, 1) if other.text == item.text
        )
        left = [
            _STATUS_MARKS[item.status],
            *((f"[{number}] ", "key") for number in mark_numbers),
            ("★ " * item.starred, "star"),
            *apply_spans(text, to_style_spans(spans)),
        ]
        return justify_row(left, right, width)


def _format_times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
