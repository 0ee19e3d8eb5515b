"""The export dialog: which messages, in which format, and to which file."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Size

from oc_tui import export, formatting
from oc_tui.export import SessionExcerpt
from oc_tui.history import History, Transcript
from oc_tui.models import CancellationCheck
from oc_tui.ui.base_app import HistoryApp
from oc_tui.ui.menus import MenuItem, show_menu, show_prompt
from oc_tui.ui.screens.dialogs import DialogScreen
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.widgets.footer import KeyFooter
from oc_tui.ui.widgets.virtual_list import VirtualList
from oc_tui.ui.workers import run_in_thread

SESSION_SCOPE, SELECTION_SCOPE, QUERY_SCOPE = (
    "this session",
    "the selected messages",
    "all sessions of the query",
)

_FILE_SUFFIXES = {"markdown": ".md", "text": ".txt", "json": ".json"}
_FORM_WIDTH = 48


class OptionForm(VirtualList):
    """One row per option, which cycles through its values, and a last row that submits."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l,space", "cycle_value(1)", "change"),
        Binding("left,h", "cycle_value(-1)", show=False),
        Binding("enter", "select", "save as"),
    ]

    def __init__(self, values_by_option: dict[str, list[str]], subtitle: str) -> None:
        super().__init__(classes="dialog")
        self._values_by_option, self._subtitle = values_by_option, subtitle

    @property
    def row_count(self) -> int:
        return len(self._values_by_option) + 1

    def get_value(self, option: str) -> str:
        return self._values_by_option[option][0]

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return _FORM_WIDTH

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.row_count + 2

    def get_title(self) -> Row:
        return [("Export", "")]

    def get_subtitle(self) -> Row:
        return [(self._subtitle, "muted")]

    def build_row(self, index: int, width: int) -> Row:
        if index == len(self._values_by_option):
            return [("Save as…", "key")]
        option = list(self._values_by_option)[index]
        return [(f"{option:<10}‹ ", "muted"), (self.get_value(option), ""), (" ›", "muted")]

    def action_cycle_value(self, direction: int) -> None:
        for values in list(self._values_by_option.values())[self.cursor_index : self.cursor_index + 1]:
            values[:] = values[direction:] + values[:direction]
        self.reload_rows()

    def action_select(self) -> None:
        self.post_message(self.Selected(self))

    def handle_mouse_up(self, x: int, y: int) -> None:
        if y == len(self._values_by_option):
            self.action_select()
        elif y == self.cursor_index:
            self.action_cycle_value(1)

    def handle_double_click(self, x: int, y: int) -> None:
        """Two clicks change the value twice."""


class ExportScreen(DialogScreen):
    app = getters.app(HistoryApp)

    def __init__(self, transcript: Transcript, message_range: range | None, query: str) -> None:
        super().__init__()
        self._transcript, self._message_range, self._query = transcript, message_range, query
        values_by_option = {
            "what": [SELECTION_SCOPE] * bool(message_range) + [SESSION_SCOPE, QUERY_SCOPE],
            "format": list(export.FORMATS),
            "tools": ["included", "left out"],
            "thinking": ["left out", "included"],
        }
        self._form = OptionForm(values_by_option, f"secrets {'shown' if self.app.reveal else 'masked'}")

    def compose(self) -> ComposeResult:
        yield self._form
        yield KeyFooter()

    def on_virtual_list_selected(self) -> None:
        if not self.is_active:
            return
        self.dismiss()
        app, history, get_value = self.app, self.app.history, self._form.get_value
        is_query_scope = get_value("what") == QUERY_SCOPE

        def render_chunks() -> Iterator[str]:
            return export.render_sessions(
                self._iterate_excerpts(history),
                get_value("format"),
                tools=get_value("tools") == "included",
                thinking=get_value("thinking") == "included",
                reveal=app.reveal,
                skipped=history.skipped_count,
            )

        title = formatting.format_title(self._transcript.session, False, 40)
        stem = "" if is_query_scope else "-".join(re.findall(r"\w+", title.lower()))
        file_name = (stem or "oc-tui-export") + _FILE_SUFFIXES[get_value("format")]
        _FileExport(app, render_chunks, is_query_scope and not app.is_index_complete).prompt_for_path(
            file_name
        )

    def _iterate_excerpts(self, history: History) -> Iterator[SessionExcerpt]:
        transcript, scope = self._transcript, self._form.get_value("what")
        if scope == QUERY_SCOPE:
            for session in history.find_matching_sessions(self._query, is_typing=True):
                yield SessionExcerpt(session, export.load_messages(history.open_transcript(session)))
        elif scope == SELECTION_SCOPE and self._message_range:
            yield SessionExcerpt(transcript.session, export.load_messages(transcript, self._message_range))
        else:
            yield SessionExcerpt(transcript.session, export.load_messages(transcript))


class _FileExport:
    """Asks for a path and writes the chunks there. It overwrites a file only after confirmation."""

    def __init__(self, app: HistoryApp, render_chunks: Callable[[], Iterator[str]], is_partial: bool) -> None:
        self._app, self._render_chunks, self._is_partial = app, render_chunks, is_partial

    def prompt_for_path(self, path: str) -> None:
        show_prompt(self._app, "Save as", path, self._start_export)

    def _start_export(self, path: str, overwrite: bool = False) -> None:
        if path.strip():
            self._app.notify("Exporting…")
            write_file = partial(self._write_file, path, overwrite)
            run_in_thread(
                self._app, write_file, partial(self._show_outcome, path), group="export", exclusive=False
            )

    def _write_file(self, path: str, overwrite: bool, is_cancelled: CancellationCheck) -> str | OSError:
        def iterate_chunks() -> Iterator[str]:
            for chunk in self._render_chunks():
                if is_cancelled():
                    raise InterruptedError
                yield chunk

        try:
            path = os.path.abspath(os.path.expanduser(path.strip()))
            export.write_file(path, iterate_chunks(), overwrite=overwrite)
            size = formatting.format_size(os.path.getsize(path))
        except OSError as error:
            return error
        return f"Exported {size} to {path}" + ", of what is indexed so far" * self._is_partial

    def _show_outcome(self, path: str, outcome: str | OSError) -> None:
        if isinstance(outcome, str):
            self._app.notify(outcome)
        elif isinstance(outcome, FileExistsError):
            items = [
                MenuItem("Choose another name", partial(self.prompt_for_path, path)),
                MenuItem("Overwrite it", partial(self._start_export, path, True)),
            ]
            self._app.notify("")
            show_menu(self._app, f"{os.path.basename(path)} exists", items)
        else:
            self._app.notify(f"Cannot write {path}: {outcome.strerror}", severity="error")
            self.prompt_for_path(path)
