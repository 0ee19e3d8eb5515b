"""The files that the agent used, the versions of the selected one, and a version's diff or content."""

import os
import posixpath
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from oc_tui import formatting
from oc_tui.history import History, report_formatting, reports
from oc_tui.history.reports import FileVersion
from oc_tui.models import CancellationCheck
from oc_tui.reports.models import FileSummary
from oc_tui.text.sanitize import strip_control_characters
from oc_tui.ui.labels import format_list_time, format_session_title
from oc_tui.ui.menus import MenuItem, show_menu, show_prompt
from oc_tui.ui.paging import PagedSequence
from oc_tui.ui.screens.master_detail import MasterDetailScreen
from oc_tui.ui.transcript.file_views import FileDiff, create_diff_content, create_file_content
from oc_tui.ui.transcript.models import Content
from oc_tui.ui.transcript.rows import Row, clip_row, justify_row, measure_row
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.widgets.file_pane import FilePane
from oc_tui.ui.widgets.report_list import ReportList, load_sequence, wrap_items
from oc_tui.ui.workers import run_in_thread

_STYLE_BY_CONTENT_STATUS = {"exact": "good", "replayed": "muted", "unverified": "star", "unknown": "bad"}
_ACTION_WIDTH = 17
_STATUS_WIDTH = 11


class _VersionView(NamedTuple):
    title: Row
    notes: Row
    content: Content | None


class _FileDetails(NamedTuple):
    """`versions` is newest first."""

    versions: list[FileVersion]
    version_index: int
    view: _VersionView


class _FilesResult(NamedTuple):
    report: reports.FileReport
    files: PagedSequence[FileSummary]
    file_index: int
    details: _FileDetails
    completions: list[str]


class _ViewBuilder(NamedTuple):
    """Reads messages and masks text, so it is used in a worker."""

    history: History
    reveal: bool
    shows_content: bool

    def load_file(self, file: FileSummary | None, version_number: int | None = None) -> _FileDetails:
        versions = reports.build_file_versions(self.history, file.path)[::-1] if file else []
        if not (file and versions):
            return _FileDetails([], 0, _VersionView([], [], None))
        index = next((index for index, version in enumerate(versions) if version.number == version_number), 0)
        return _FileDetails(versions, index, self.build_view(file.path, versions[index]))

    def build_view(self, path: str, version: FileVersion) -> _VersionView:
        prompt = report_formatting.format_one_line(
            reports.find_turn_prompt(self.history, version), self.reveal
        )
        notes = [
            (prompt and formatting.truncate_to_width(f"› {prompt}", 200), "user"),
            (version.warning and f"! {version.warning}", "star"),
        ]
        text = version.available_content
        hunks = (
            []
            if self.shows_content and text is not None
            else report_formatting.build_display_hunks(version, self.reveal, sanitize=True)
        )
        if hunks:
            return _VersionView(
                [(f"Diff of version {version.number}", "")],
                notes,
                create_diff_content([FileDiff(path, hunks)]),
            )
        title = [(f"Content of version {version.number}", "")]
        if not text:
            notice_text = "The file is empty." if text == "" else "The file was deleted." * version.is_deleted
            return _VersionView(title, [*notes, (notice_text, "muted")], None)
        masked_text = report_formatting.format_file_text(text, self.reveal, sanitize=True)
        return _VersionView(title, notes, create_file_content(path, masked_text))


class FilesScreen(MasterDetailScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "c", "toggle_content", "content/diff", tooltip="The whole content, or the diff", id="file_content"
        ),
        Binding("s,ctrl+o", "save", "save", tooltip="Save the version to a file", id="save_version"),
    ]
    DEFAULT_CSS = """
    FilesScreen #files { height: 40%; min-height: 3; }
    FilesScreen #versions { height: 22%; min-height: 3; }
    FilesScreen FilePane { height: 1fr; }
    FilesScreen.-in-details #files { height: 3; }
    FilesScreen.-in-details #versions { height: 30%; }
    """
    AUTO_FOCUS = "#files"
    PROMPT = " files > "
    PLACEHOLDER = "part of a path, after:7d, agent:, tool:write"

    def __init__(self, query: str = "") -> None:
        super().__init__(query)
        self.master_list: ReportList[FileSummary] = ReportList(self._build_file_row, id="files")
        self.detail_list: ReportList[FileVersion] = ReportList(self._build_version_row, id="versions")
        self.master_list.title_row, self.detail_list.title_row = [("Files", "")], [("Versions", "")]
        self.file_pane = FilePane()
        self._shows_content = False

    def compose_panes(self) -> ComposeResult:
        yield self.master_list
        yield self.detail_list
        yield self.file_pane

    def search(self) -> None:
        history, query, page_size = self.app.history, self.query_text, self.app.size.height * 2 // 5
        builder, previous_index = self._create_view_builder(), self.master_list.cursor_index
        # Until the user moves, a partial index is replaced by a more complete one.
        keeps_cursor = not self.is_query_pending and (previous_index or self.app.is_index_complete)
        anchor = self.master_list.current_item if keeps_cursor else None
        version = self.detail_list.current_item if anchor else None

        def build_result(_: CancellationCheck) -> _FilesResult:
            report = reports.build_file_report(history, query, is_typing=True)
            files = load_sequence(report.get_page, report.total, page_size)
            index = (
                files.find_nearby_item(lambda file: file.path == anchor.path, previous_index) if anchor else 0
            )
            details = builder.load_file(files.get_item(index), version.number if version else None)
            return _FilesResult(report, files, index, details, history.complete_query(query) if query else [])

        self.run_search(build_result, self._show_result)

    def _show_result(self, result: _FilesResult) -> None:
        self.master_list.placeholder = "No files." if self.app.is_index_complete else "No files so far."
        self.master_list.set_items(result.files, result.file_index)
        self._show_details(result.details, keep_position=not self.is_query_pending)
        self.search_input.set_completions(result.completions)
        self.search_input.set_summary([(formatting.format_plural(result.report.total, "file"), "")])
        self.set_warnings(result.report.warnings)

    def _show_details(self, details: _FileDetails, keep_position: bool = False) -> None:
        has_file = self.master_list.current_item is not None
        self.detail_list.placeholder = "It was only read in part, so no version is known." * has_file
        self.detail_list.set_items(wrap_items(details.versions), details.version_index)
        self.file_pane.set_content(*details.view, keep_position=keep_position)

    def _create_view_builder(self) -> _ViewBuilder:
        return _ViewBuilder(self.app.history, self.app.reveal, self._shows_content)

    def handle_master_highlight(self) -> None:
        self.load_details(
            partial(self._create_view_builder().load_file, self.master_list.current_item), self._show_details
        )

    def handle_detail_highlight(self) -> None:
        if (file := self.master_list.current_item) and (version := self.detail_list.current_item):
            build_view = partial(self._create_view_builder().build_view, file.path, version)
            self.load_details(build_view, lambda view: self.file_pane.set_content(*view))

    def open_detail_item(self) -> None:
        if item := self.detail_list.current_item or self.master_list.current_item:
            self.jump_to_message(item.session, item.message_index, item.part_index)

    def action_select(self) -> None:
        if self.detail_list.row_count:
            super().action_select()
        else:
            self.open_detail_item()

    def action_toggle_content(self) -> None:
        self._shows_content = not self._shows_content
        self.handle_detail_highlight()

    def get_copy_content(self) -> CopyContent:
        """A pasted control character can act as a key, so only line endings are kept."""
        version = self.detail_list.current_item
        content = (version.available_content if version else None) or ""
        text = "\r\n".join(map(strip_control_characters, content.split("\r\n")))
        return CopyContent(text, is_sanitized=text != content)

    def action_copy(self) -> None:
        if version := self._get_version_with_content():
            warning = version.warning and f"Unverified: {version.warning}."
            self.app.copy_content(self.get_copy_content()._replace(warning=warning))

    def action_save(self) -> None:
        if (file := self.master_list.current_item) and (version := self._get_version_with_content()):
            stem, extension = posixpath.splitext(posixpath.basename(file.path))
            self._prompt_for_path(version, os.path.join(".", f"{stem}.v{version.number}{extension}"))

    def _get_version_with_content(self) -> FileVersion | None:
        """Return the selected version, or None after a notice if it has no content."""
        version = self.detail_list.current_item
        if version and version.available_content is not None:
            return version
        if version:
            problem = "is a deletion" if version.is_deleted else f"has no known content: {version.warning}"
            self.notify(f"Version {version.number} {problem}", severity="warning")
        return None

    def _prompt_for_path(self, version: FileVersion, path: str) -> None:
        title = f"Save {'unverified ' * bool(version.warning)}version {version.number} as"
        show_prompt(self.app, title, path, partial(self._save_version, version, False))

    def _save_version(self, version: FileVersion, overwrite: bool, typed_path: str) -> None:
        path = os.path.abspath(os.path.expanduser(typed_path.strip()))

        def write_version(_: CancellationCheck) -> OSError | None:
            from oc_tui.export import write_file

            try:
                write_file(path, [version.available_content or ""], overwrite=overwrite)
            except OSError as error:
                return error
            return None

        def show_outcome(error: OSError | None) -> None:
            if error is None:
                self.notify(f"Saved version {version.number} to {path}")
            elif isinstance(error, FileExistsError) and not os.path.isdir(path):
                items = [
                    MenuItem("Choose another name", partial(self._prompt_for_path, version, typed_path)),
                    MenuItem("Overwrite it", partial(self._save_version, version, True, typed_path)),
                ]
                show_menu(self.app, f"{os.path.basename(path)} exists", items)
            else:
                self.notify(f"Cannot write {path}: {error.strerror}", severity="error")
                self._prompt_for_path(version, typed_path)

        run_in_thread(self, write_version, show_outcome, group="save", blocks_keys=True, exclusive=False)

    def _build_file_row(self, file: FileSummary, width: int) -> Row:
        path = formatting.mask_unless_revealed(
            reports.format_workspace_path(file.path, file.session.cwd), self.app.reveal
        )
        changes = formatting.format_plural(file.change_count, "change") if file.change_count else ""
        reads = formatting.format_plural(file.read_count, "read") if file.read_count else ""
        last_time = format_list_time(file.last_changed_at or file.last_used_at)
        right = [
            ("deleted" * file.is_deleted, "bad"),
            (f" {changes:>11} {reads:>9} {last_time:>7} ", "muted"),
        ]
        path = formatting.truncate_path(path, width - measure_row(right) - 1)
        directory, separator, name = path.rpartition("/")
        return justify_row([(directory + separator, "muted"), (name, "")], right, width)

    def _build_version_row(self, version: FileVersion, width: int) -> Row:
        status = "" if version.is_deleted else report_formatting.describe_content_status(version)
        left = [
            (f"{version.number:>3} ", "strong"),
            (f"{formatting.format_datetime(version.timestamp)}  ", "muted"),
            (f"{report_formatting.describe_version(version):<{_ACTION_WIDTH}}", "bad" * version.is_deleted),
            (f"{status:<{_STATUS_WIDTH}}", _STYLE_BY_CONTENT_STATUS.get(status, "")),
            (format_session_title(version.session, self.app.reveal), "accent"),
        ]
        return clip_row(left, width)
