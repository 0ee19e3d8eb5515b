"""The state of a search within the session that a transcript pane displays."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial

from oc_tui import formatting
from oc_tui.ui.key_buffer import SEARCH_GROUP
from oc_tui.ui.transcript.find import SessionMatches, find_adjacent_match, search_session
from oc_tui.ui.transcript.models import TextPosition
from oc_tui.ui.transcript.targets import ScrollTarget
from oc_tui.ui.widgets.transcript_pane import TranscriptPane
from oc_tui.ui.workers import run_in_thread


class TranscriptFinder:
    """Each method reports a status such as `2 of 5 messages` to its `on_status` argument."""

    def __init__(self, pane: TranscriptPane) -> None:
        self.query = ""
        self._pane = pane
        self._origin_index = 0
        self._matches: SessionMatches | None = None

    def start(self) -> None:
        """Make the cursor's message the first candidate of the following queries."""
        self.stop()
        self._origin_index = self._pane.message_index or 0

    def stop(self) -> None:
        if self.query:
            self._pane.workers.cancel_group(self._pane, SEARCH_GROUP)
            self.query, self._matches = "", None
            self._pane.set_find_highlighter(None)

    def set_query(self, query: str, on_status: Callable[[str], None]) -> None:
        if not query.strip():
            self.stop()
            on_status("")
            return
        self.query = query
        self._find_matches(
            lambda matches: self._show_match(
                matches, bisect_left(matches.message_indexes, self._origin_index), on_status
            )
        )

    def step_match(self, direction: int, on_status: Callable[[str], None]) -> None:
        """Move to the adjacent match in the cursor's text, or else to the adjacent matching message."""
        pane, matches = self._pane, self._matches
        viewport = pane.viewport
        line = viewport.get_cursor_line() if viewport else None
        if not viewport or not line or not self.query:
            return
        if not matches or matches.history is not pane.history or matches.session != pane.session:
            self._find_matches(lambda _: self.step_match(direction, on_status))
            return
        indexes, message_index = matches.message_indexes, line.block.message_index

        def move_to_offset(offset: int | None) -> None:
            if offset is not None:
                pane.move_viewport(lambda viewport: viewport.jump_to(TextPosition(*line.block.key, offset)))
            elif direction > 0:
                self._show_match(matches, bisect_right(indexes, message_index), on_status)
            else:
                self._show_match(matches, bisect_left(indexes, message_index) - 1, on_status)

        if message_index in indexes and line.block.shows_text:
            find_offset = partial(find_adjacent_match, line, direction, matches.results.find_highlights)
            run_in_thread(pane, find_offset, move_to_offset, group=SEARCH_GROUP, blocks_keys=True)
        else:
            move_to_offset(None)

    def _find_matches(self, on_matches: Callable[[SessionMatches], None]) -> None:
        pane = self._pane
        if not pane.history or not pane.session:
            return

        def store_matches(matches: SessionMatches) -> None:
            self._matches = matches
            pane.set_find_highlighter(matches.results.find_highlights)
            on_matches(matches)

        search = partial(search_session, pane.history, pane.session, self.query)
        run_in_thread(pane, search, store_matches, group=SEARCH_GROUP, blocks_keys=True)

    def _show_match(
        self, matches: SessionMatches, match_index: int, on_status: Callable[[str], None]
    ) -> None:
        """Show the match at `match_index`, which wraps around at both ends."""
        count = len(matches.message_indexes)
        if not count:
            on_status("no match")
            return

        def show_target(target: ScrollTarget) -> None:
            self._pane.show(target)
            self._pane.post_message(self._pane.Navigated())
            suffix = "" if 0 <= match_index < count else ", wrapped"
            on_status(f"{match_index % count + 1} of {formatting.format_plural(count, 'message')}{suffix}")

        run_in_thread(
            self._pane,
            lambda _: matches.create_target(match_index % count),
            show_target,
            group=SEARCH_GROUP,
            blocks_keys=True,
        )
