"""Every shell command that the agent ran or suggested, above a view of its latest run."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from oc_tui.history.commands import CommandResults
from oc_tui.models import CancellationCheck, Command
from oc_tui.ui.labels import format_total
from oc_tui.ui.navigation import TargetSelected
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.screens.search import COUNT_GROUP, ViewerScreen
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.transcript.targets import ScrollTarget, create_command_target
from oc_tui.ui.widgets.command_list import ShellCommandList
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import run_in_thread


class _CommandsResult(NamedTuple):
    results: CommandResults
    rows: PagedSequence[Command]
    cursor_index: int
    corrections: dict[str, list[str]]
    completions: list[str]
    target: ScrollTarget | None


class _CommandCounts(NamedTuple):
    total: int
    related_total: int
    is_exact: bool
    warnings: list[str]


class CommandsScreen(ViewerScreen):
    DEFAULT_CSS = "CommandsScreen #commands { height: 45%; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter",
            "select",
            "context",
            tooltip="See the command in its conversation; in `oc-tui pick`, choose it",
            id="open_command",
        ),
        Binding(
            "space,ctrl+@,ctrl+o",
            "toggle_mark",
            "mark",
            tooltip="Mark the command; y then copies all marked ones as a script",
            id="mark_command",
        ),
        Binding(
            "asterisk,ctrl+x", "toggle_star", "star", tooltip="Star or unstar the command", id="star_command"
        ),
        Binding(
            "equals_sign",
            "toggle_exact",
            show=False,
            tooltip="Only exact matches, or also corrected and related ones",
            id="exact_commands",
        ),
        Binding(
            "escape,q,ctrl+g",
            "close",
            "back",
            tooltip="Clear the marks, or leave the screen",
            id="close_screen",
        ),
    ]
    PROMPT = " commands > "
    PLACEHOLDER = "words, is:error, is:starred, after:7d"

    def __init__(self, query: str = "") -> None:
        super().__init__(query)
        self.command_list = ShellCommandList()

    @property
    def main_list(self) -> ShellCommandList:
        return self.command_list

    def compose_panes(self) -> ComposeResult:
        yield self.command_list
        yield self.viewer

    def search(self) -> None:
        self.workers.cancel_group(self, COUNT_GROUP)
        history, query, command_list = self.app.history, self.query_text, self.command_list
        page_size, is_exact = self.app.size.height * 9 // 20, command_list.is_exact
        # Until the user moves, a partial index is replaced by a more complete one.
        keeps_cursor = not self.is_query_pending and (command_list.cursor_index or self.app.is_index_complete)
        anchor = command_list.current_item if keeps_cursor else None
        anchor_index = command_list.cursor_index

        def search_commands(_: CancellationCheck) -> _CommandsResult:
            results = history.search_commands(query, exact=is_exact, is_typing=True)
            rows = PagedSequence(results.get_page, page_size)
            rows.load_page()
            index = (
                rows.find_nearby_item(lambda item: item.text == anchor.text, anchor_index) if anchor else 0
            )
            command = rows.get_item(index)
            completions = history.complete_query(query) if query else []
            target = create_command_target(history, command) if command else None
            return _CommandsResult(results, rows, index, results.corrections, completions, target)

        self.run_search(search_commands, partial(self._show_result, anchor))

    def _show_result(self, anchor: Command | None, result: _CommandsResult) -> None:
        command_list = self.command_list
        self._count_commands(result.results, finish=False)
        command_list.results, command_list.corrections = result.results, result.corrections
        command_list.placeholder = ""
        command_list.set_items(result.rows, result.cursor_index)
        self.search_input.set_completions(result.completions)
        self.viewer.set_highlighter(result.results.find_highlights)
        command = command_list.current_item
        if not (anchor and command and anchor.text == command.text and self.viewer.session):
            self.viewer.show(result.target, row=1)

    def _count_commands(self, results: CommandResults, *, finish: bool) -> None:
        def count(is_cancelled: CancellationCheck) -> _CommandCounts:
            if finish:
                results.finish_counting(is_cancelled)
            return _CommandCounts(results.total, results.related_total, results.is_complete, results.warnings)

        def show_counts(counts: _CommandCounts) -> None:
            self.search_input.set_summary(
                [
                    (format_total(counts.total, counts.is_exact, "command"), ""),
                    (f"{counts.related_total} related" if counts.related_total else "", "muted"),
                ]
            )
            self.set_warnings(counts.warnings)
            is_final = self.app.is_index_complete and counts.is_exact
            self.command_list.placeholder = "No commands." if is_final else "No commands so far."
            self.command_list.estimated_length = counts.total + counts.related_total
            self.command_list.update_rows()
            self.app.resume_painting()
            if not (finish or counts.is_exact):
                self._count_commands(results, finish=True)

        run_in_thread(self, count, show_counts, group=COUNT_GROUP)

    @on(VirtualList.Highlighted)
    def _preview_command(self) -> None:
        self._load_command_target(partial(self.viewer.show, row=1))

    def _load_command_target(self, on_loaded: Callable[[ScrollTarget], object]) -> None:
        history = self.app.history
        if command := self.command_list.current_item:
            self.load_target(partial(create_command_target, history, command), on_loaded)

    def build_script(self) -> CopyContent:
        """Return the marked commands, one per line, or else the command under the cursor."""
        commands = self.command_list.marked_commands or list(filter(None, [self.command_list.current_item]))
        text = "\n".join(command.text for command in commands)
        return CopyContent(text, any(command.is_sanitized for command in commands), is_command=True)

    def request_copy_content(self, callback: Callable[[CopyContent], None]) -> None:
        if self.focused is self.viewer:
            super().request_copy_content(callback)
        else:
            callback(self.build_script())

    def on_virtual_list_selected(self) -> None:
        self.action_select()

    def action_select(self) -> None:
        self.search_input.record_query()
        self._load_command_target(lambda target: self.post_message(TargetSelected(target)))

    def action_toggle_mark(self) -> None:
        if command := self.command_list.current_item:
            self.command_list.toggle_mark(command)
            self.command_list.action_move_cursor(1)

    def action_toggle_star(self) -> None:
        if command := self.command_list.current_item:
            self.app.update_user_data(
                lambda history: history.set_command_starred(
                    command.text, not command.starred, command.session
                ),
                "Star removed" if command.starred else "Starred",
            )

    def action_toggle_exact(self) -> None:
        self.command_list.is_exact = not self.command_list.is_exact
        self.handle_query_change()

    def action_close(self) -> None:
        if self.viewer.is_finding:
            self.viewer.stop_find()
        elif self.command_list.marked_commands and self.maximized is None:
            self.command_list.clear_marks()
        else:
            super().action_close()


class PickScreen(CommandsScreen):
    """The screen of `oc-tui pick`. The app exits with the chosen command, or the script of marked ones."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "choose", id="open_command"),
        Binding("escape,q,ctrl+g", "close", "cancel", id="close_screen"),
    ]

    def action_select(self) -> None:
        self.search_input.record_query()
        if text := self.build_script().text:
            self.app.exit(text)
