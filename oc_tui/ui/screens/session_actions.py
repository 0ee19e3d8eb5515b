"""The actions on the session in the viewer and on the message under its cursor."""

import os
import shlex
from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType

from oc_tui import formatting
from oc_tui.history import History, StateDirectory, resolve_state_directory
from oc_tui.models import Session
from oc_tui.ui.menus import show_prompt
from oc_tui.ui.screens.search import ViewerScreen
from oc_tui.ui.transcript.selection import CopyContent
from oc_tui.ui.workers import run_in_thread

ResultT = TypeVar("ResultT")


class SessionActionsScreen(ViewerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "show_details", "details", tooltip="Show the session's details", id="details"),
        Binding(
            "e",
            "export",
            "export",
            tooltip="Export the session, the selection or all sessions of the query",
            id="export",
        ),
        Binding("p", "toggle_pin", show=False, tooltip="Pin or unpin the session", id="pin"),
        Binding("r", "rename", show=False, tooltip="Give the session a title", id="rename"),
        Binding(
            "asterisk",
            "toggle_star",
            show=False,
            tooltip="Star or unstar the message, for is:starred",
            id="star",
        ),
        Binding(
            "at",
            "copy_address",
            show=False,
            tooltip="Copy an `oc-tui open` command for the message",
            id="copy_address",
        ),
        Binding(
            "exclamation_mark",
            "copy_resume_command",
            show=False,
            tooltip="Copy the command that resumes the session in OpenClaw",
            id="copy_resume_command",
        ),
    ]

    def query_session(
        self, function: Callable[[History, Session], ResultT], on_result: Callable[[ResultT], object]
    ) -> None:
        """Call `function` in a worker with the viewer's session, if any. Keys wait for `on_result`."""
        history, session = self.app.history, self.viewer.session
        if session:
            run_in_thread(
                self, lambda _: function(history, session), on_result, group="session", blocks_keys=True
            )

    def action_show_details(self) -> None:
        from oc_tui.ui.screens.details import DetailsScreen, list_session_details

        self.query_session(list_session_details, lambda details: self.app.push_screen(DetailsScreen(details)))

    def action_export(self) -> None:
        from oc_tui.ui.screens.export import ExportScreen

        if (transcript := self.viewer.transcript) is not None:
            self.app.push_screen(
                ExportScreen(transcript, self.viewer.selected_message_range, self.query_text)
            )

    def action_toggle_pin(self) -> None:
        if session := self.viewer.session:
            self.app.update_user_data(
                lambda history: history.set_pinned(session, not session.pinned),
                "Unpinned" if session.pinned else "Pinned",
            )

    def action_rename(self) -> None:
        app, session = self.app, self.viewer.session
        if session is None:
            return

        def save_title(title: str) -> None:
            notice = "Title saved" if title.strip() else "OpenClaw's title restored"
            app.update_user_data(lambda history: history.set_title(session, title.strip() or None), notice)

        has_secret = formatting.mask_unless_revealed(session.title, app.reveal) != session.title
        title = session.title if session.has_explicit_title and not has_secret else ""
        show_prompt(app, "Title (empty for OpenClaw's own)", title, save_title)

    def action_toggle_star(self) -> None:
        session, message_index = self.viewer.session, self.viewer.message_index
        if session is None or message_index is None:
            return

        def store_opposite(is_starred: bool) -> None:
            self.app.update_user_data(
                lambda history: history.set_starred(session, message_index, not is_starred),
                "Star removed" if is_starred else "Starred; is:starred finds it",
            )

        self.query_session(lambda history, _: history.is_starred(session, message_index), store_opposite)

    def action_copy_address(self) -> None:
        message = self.viewer.message

        def build_open_command(history: History, session: Session) -> CopyContent:
            options = _list_state_directory_options(history.state_directory)
            return CopyContent(
                f"{shlex.join(['oc-tui', 'open', *options])} {history.format_address(session, message)}"
            )

        self.query_session(build_open_command, self.app.copy_content)

    def action_copy_resume_command(self) -> None:
        def copy_command(command_and_warning: tuple[str | None, str]) -> None:
            command, warning = command_and_warning
            if command:
                self.app.copy_content(CopyContent(command, warning=warning and f"Note: {warning}."))
            else:
                self.notify("OpenClaw cannot resume this session: it is not its chat's current transcript")

        self.query_session(
            lambda history, session: (
                history.build_resume_command(session),
                history.get_resume_warning(session),
            ),
            copy_command,
        )


def _list_state_directory_options(state_directory: StateDirectory) -> list[str]:
    if state_directory.is_demo:
        return ["--demo"]
    if state_directory.path == os.path.realpath(resolve_state_directory().path):
        return []
    return (
        ["--profile", state_directory.profile]
        if state_directory.profile
        else ["--state-dir", state_directory.path]
    )
