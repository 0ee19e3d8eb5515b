"""Jumps between sessions and positions, and the way back."""

from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from oc_tui import formatting
from oc_tui.errors import HistoryError
from oc_tui.history import History
from oc_tui.models import CancellationCheck, Session
from oc_tui.ui.browser_state import Address, BrowserState
from oc_tui.ui.labels import format_list_time
from oc_tui.ui.menus import MenuItem, show_menu
from oc_tui.ui.navigation import Location, NavigationHistory
from oc_tui.ui.screens.session_actions import SessionActionsScreen
from oc_tui.ui.transcript.targets import (
    ScrollTarget,
    create_end_target,
    create_message_target,
    create_start_target,
)
from oc_tui.ui.widgets.transcript_view import TranscriptView
from oc_tui.ui.workers import run_in_thread

_NO_RELATED_SESSION_NOTICES = {
    "previous": "This chat has no earlier transcript",
    "next": "This chat has no later transcript",
    "parent": "This session has no parent",
    "children": "This session has no forks or subagents",
}


class NavigationScreen(SessionActionsScreen):
    """The part of the browser that moves its viewer. `BrowserScreen` implements `enter_target`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "left_square_bracket,backspace,alt+left",
            "navigate(-1)",
            show=False,
            tooltip="Back to the position before a jump",
            id="jump_back",
        ),
        Binding(
            "right_square_bracket,alt+right",
            "navigate(1)",
            show=False,
            tooltip="Forward again",
            id="jump_forward",
        ),
        Binding(
            "less_than_sign",
            "open_related('previous')",
            show=False,
            tooltip="The previous transcript of this chat",
            id="previous_transcript",
        ),
        Binding(
            "greater_than_sign",
            "open_related('next')",
            show=False,
            tooltip="The next transcript of this chat",
            id="next_transcript",
        ),
        Binding(
            "U",
            "open_related('parent')",
            show=False,
            tooltip="The session that this one was forked or spawned from",
            id="parent_session",
        ),
        Binding(
            "C",
            "open_related('children')",
            show=False,
            tooltip="The forks and subagents of this session",
            id="child_sessions",
        ),
    ]

    def __init__(self, query: str, address: Address | None) -> None:
        super().__init__(query)
        self.state = BrowserState(pending_address=address)
        self._navigation = NavigationHistory()

    def enter_target(self, target: ScrollTarget) -> None:
        """Show `target` and focus the viewer."""
        raise NotImplementedError

    def on_transcript_pane_navigated(self, message: TranscriptView.Navigated) -> None:
        self.state.keeps_position = True
        if message.origin:
            self._navigation.push_location(Location(self.query_text, message.origin))

    def _get_location(self) -> Location | None:
        bookmark, result = self.viewer.create_bookmark(), self.state.result
        return Location(result.request.query if result else "", bookmark) if bookmark else None

    def record_location(self) -> None:
        is_visited = self.state.is_position_visited or self.focused is self.viewer
        if is_visited and (location := self._get_location()):
            self._navigation.push_location(location)
        self.state.is_position_visited = False

    def preview_target(self, target: ScrollTarget) -> None:
        self.record_location()
        self.show_target(target)

    def show_target(self, target: ScrollTarget) -> None:
        self.viewer.stop_find()
        self.viewer.show(target)
        self.state.keeps_position = True

    def jump_to_target(self, target: ScrollTarget) -> None:
        """Show `target` in the focused viewer, and record the previous position."""
        self.state.is_position_visited = True
        self.record_location()
        self.enter_target(target)

    def open_pending_address(self) -> None:
        address, history, is_complete = (
            self.state.pending_address,
            self.app.history,
            self.app.is_index_complete,
        )
        if address is None:
            return
        if is_complete:
            self.state.pending_address = None

        def create_target(_: CancellationCheck) -> ScrollTarget | None:
            try:
                session, message_index = history.resolve_address(*address)
            except HistoryError:
                if is_complete:
                    raise
                return None
            transcript = history.open_transcript(session)
            if message_index is None:
                return create_end_target(transcript)
            return create_message_target(transcript, message_index)

        def enter_if_found(target: ScrollTarget | None) -> None:
            if target:
                self.state.pending_address = None
                self.enter_target(target)

        run_in_thread(self, create_target, enter_if_found, group="address", blocks_keys=True)

    def action_navigate(self, direction: int) -> None:
        history, locations = self.app.history, self._navigation.list_locations(direction)

        def find_destination(_: CancellationCheck) -> tuple[int, ScrollTarget] | None:
            for index, (_query, bookmark) in enumerate(locations):
                if session := history.get_session(bookmark.session.agent, bookmark.session.id):
                    return index, bookmark.create_target(history.open_transcript(session))
            return None

        def show_destination(destination: tuple[int, ScrollTarget] | None) -> None:
            if destination is None:
                self.notify(f"There is nowhere to go {'back' if direction < 0 else 'forward'} to")
                return
            index, target = destination
            self._navigation.move_to_location(direction, index, self._get_location())
            self.viewer.show(None)  # Otherwise the change of query would record this position again.
            if locations[index].query.strip() != self.query_text.strip():
                self.set_query(locations[index].query)
            self.enter_target(target)

        run_in_thread(self, find_destination, show_destination, group="session", blocks_keys=True)

    def action_open_related(self, relation: str) -> None:
        def find_sessions(history: History, session: Session) -> list[Session]:
            related_sessions = history.find_related_sessions(session)
            single_sessions = {
                "previous": related_sessions.previous,
                "next": related_sessions.next,
                "parent": related_sessions.parent,
            }
            return (
                related_sessions.children
                if relation == "children"
                else list(filter(None, [single_sessions[relation]]))
            )

        def open_session(session: Session) -> None:
            history, create_target = (
                self.app.history,
                create_start_target if relation == "next" else create_end_target,
            )
            self.load_target(lambda: create_target(history.open_transcript(session)), self.jump_to_target)

        def choose_session(sessions: list[Session]) -> None:
            if len(sessions) == 1:
                open_session(sessions[0])
            elif not sessions:
                self.notify(_NO_RELATED_SESSION_NOTICES[relation])
            else:
                items = [
                    MenuItem(
                        formatting.format_title(session, self.app.reveal, 56),
                        partial(open_session, session),
                        f"{session.subkind or session.kind} · {format_list_time(session.updated_at)}",
                    )
                    for session in sessions
                ]
                show_menu(self.app, "Forks and subagents", items)

        self.query_session(find_sessions, choose_session)
