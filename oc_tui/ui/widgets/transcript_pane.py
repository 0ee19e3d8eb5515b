"""Draws a transcript, and keeps the scroll position when the size, the options or the history change."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

from textual.message import Message
from textual.reactive import var

from oc_tui import formatting, models
from oc_tui.errors import CorruptIndexError, HistoryError
from oc_tui.history import History, Transcript
from oc_tui.models import CALL_KINDS, CancellationCheck
from oc_tui.ui.transcript.blocks import BlockBuilder
from oc_tui.ui.transcript.deferred import DeferredValues, Results, compute_results
from oc_tui.ui.transcript.document import TranscriptDocument
from oc_tui.ui.transcript.headers import describe_call
from oc_tui.ui.transcript.layout import Line, RenderOptions
from oc_tui.ui.transcript.models import HEADER_SUBROW, Block, HighlightFunction, TextPosition, ViewOptions
from oc_tui.ui.transcript.reader import CachingTranscriptReader
from oc_tui.ui.transcript.rows import Row, add_style, join_segments
from oc_tui.ui.transcript.selection import Selection
from oc_tui.ui.transcript.targets import Bookmark, ScrollTarget
from oc_tui.ui.transcript.usage import describe_session_usage, describe_turn_usage
from oc_tui.ui.transcript.viewport import Viewport, is_same_block
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.pane import Pane
from oc_tui.ui.workers import EngineFailed, run_in_thread

GUTTER_WIDTH = 1

_PREFETCH_DISTANCE = 200
_STARRED_KINDS = ("header", "command", "call", "output")


class TranscriptPane(Pane):
    """`viewport` is None while no transcript is open.

    Messages are read in workers: by the function that creates a ScrollTarget, and ahead of each move.
    The UI thread reads one only if a screen needs more than was prefetched.
    """

    ALLOW_MAXIMIZE = True

    reveal = var(False, init=False)
    placeholder = var("", init=False)

    class SessionRemoved(Message):
        """The open session is no longer in the history, so the pane has been emptied."""

    @dataclass
    class Navigated(Message):
        """The user moved within the transcript. `origin` is set for a jump that can be undone."""

        origin: Bookmark | None = None

    def __init__(
        self,
        *,
        tools: str = "line",
        markdown: str = "rendered",
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.history: History | None = None
        self.viewport: Viewport | None = None
        self.options = ViewOptions(tools, renders_markdown=markdown == "rendered")
        self.selection: Selection | None = None
        self._highlighter: HighlightFunction | None = None
        self._find_highlighter: HighlightFunction | None = None
        self._history_version = self._document_width = 0
        self._deferred_values = DeferredValues()
        self._started_requests: set[tuple[Hashable, int]] = set()

    @property
    def transcript(self) -> Transcript | None:
        return self.viewport.document.reader.transcript if self.viewport else None

    @property
    def session(self) -> models.Session | None:
        return self.viewport.document.reader.transcript.session if self.viewport else None

    @property
    def cursor_block(self) -> Block | None:
        return self.viewport.get_cursor_block() if self.viewport else None

    @property
    def message_index(self) -> int | None:
        """The index of the message under the cursor."""
        block = self.cursor_block
        return block.message_index if block else None

    @property
    def message(self) -> models.Message | None:
        index = self.message_index
        return (
            self.viewport.document.reader.get_message(index) if self.viewport and index is not None else None
        )

    def show(self, target: ScrollTarget | None, row: int | None = None) -> None:
        """Display `target` in `row`, or centered if that is None. A `target` of None empties the pane."""
        self.selection = self.viewport = None
        self._deferred_values.requests.clear()
        if target:
            self.options = self.options._replace(expanded=target.expanded, stored_keys=target.stored_keys)
            document = self._create_document(target.reader)
            self.viewport = Viewport(document, self.content_height, target.position, row)
            if target.position and target.is_message_start:
                self.viewport.jump_to_message(target.position.message_index)
        self.update_rows()

    def set_history(self, history: History, is_index_complete: bool = True) -> None:
        """Reopen the session in `history`. Until `is_index_complete`, a missing part is not a removal."""
        self.history = history
        self._history_version += 1
        viewport, bookmark = self.viewport, self.create_bookmark()
        if not viewport or not bookmark:
            return

        def reopen_session(_: CancellationCheck) -> tuple[CachingTranscriptReader, int] | None:
            session = history.get_session(bookmark.session.agent, bookmark.session.id)
            if session is None or (
                not is_index_complete and session.entry_count < bookmark.session.entry_count
            ):
                return None
            transcript = history.open_transcript(session)
            return bookmark.create_target(transcript).load_labels(history).reader, bookmark.measure_shift(
                transcript
            )

        def apply_result(result: tuple[CachingTranscriptReader, int] | None) -> None:
            if self.viewport is not viewport:
                return
            if result:
                self._replace_reader(viewport, *result)
            elif is_index_complete:
                self.show(None)
                self.post_message(self.SessionRemoved())

        run_in_thread(self, reopen_session, apply_result, group="reopen")

    def _replace_reader(self, viewport: Viewport, reader: CachingTranscriptReader, shift: int) -> None:
        if len(reader) != len(viewport.document.reader) and viewport.anchor_row is None:
            viewport.anchor_cursor()
        if shift:
            viewport.shift_messages(shift)
            self.options, self.selection = self.options.shift_messages(shift), None
        viewport.document = self._create_document(reader)
        self.update_rows()

    def set_highlighter(self, highlighter: HighlightFunction | None) -> None:
        self._highlighter = highlighter
        self._rebuild_document()

    def set_find_highlighter(self, highlighter: HighlightFunction | None) -> None:
        """Use `highlighter` in place of that of the query, until it is set to None."""
        self._find_highlighter = highlighter
        self._rebuild_document()

    def set_options(self, options: ViewOptions) -> None:
        """Change what is displayed. The cursor stays in its row."""
        if self.viewport:
            self.viewport.anchor_cursor()
        self.options = options
        self._rebuild_document()

    def create_bookmark(self) -> Bookmark | None:
        viewport, session, options = self.viewport, self.session, self.options
        if not viewport or not session:
            return None
        position = None if viewport.is_following else viewport.cursor
        reader = viewport.document.reader
        has_message = position is not None and 0 <= position.message_index < len(reader)
        message_id = reader.get_message(position.message_index).id if position and has_message else ""
        return Bookmark(session, message_id, position, tuple(options.expanded.items()), options.stored_keys)

    def move_viewport(
        self, move_callback: Callable[[Viewport], object], center_index: int | None = None
    ) -> None:
        """Call `move_callback` once the messages around `center_index` or the cursor are cached."""
        viewport = self.viewport
        if not viewport:
            return
        reader = viewport.document.reader
        if center_index is None:
            center_index = len(reader) if viewport.is_following else viewport.anchor.message_index

        def apply_move(_: None = None) -> None:
            if self.viewport is viewport:
                move_callback(viewport)
                self.update_rows()

        self.post_message(self.Navigated())
        margin = _PREFETCH_DISTANCE // 2
        if center_index in reader.prefetched_range[margin:-margin]:
            self.workers.cancel_group(self, "move")
            try:
                apply_move()
            except (HistoryError, CorruptIndexError) as error:
                self._report_error(error)
        else:
            prefetch = partial(reader.prefetch_messages, center_index, _PREFETCH_DISTANCE)
            run_in_thread(self, lambda _: prefetch(), apply_move, group="move", blocks_keys=True)

    def scroll_rows(self, row_count: int) -> None:
        self.move_viewport(lambda viewport: viewport.scroll_rows(row_count))

    def scroll_to_fraction(self, fraction: float) -> None:
        center_index = int(fraction * len(self.transcript or ()))
        self.move_viewport(lambda viewport: viewport.scroll_to_fraction(fraction), center_index)

    def get_scroll_fraction(self) -> float | None:
        return self.viewport.get_scroll_fraction() if self.viewport else None

    def handle_resize(self) -> None:
        if self.viewport:
            self.viewport.set_height(self.content_height)
        if self.content_width != self._document_width:
            self._rebuild_document()

    def watch_reveal(self) -> None:
        self._rebuild_document()

    def watch_placeholder(self) -> None:
        self.update_rows()

    def get_title(self) -> Row:
        """Return the session's title, and the call under the cursor if its header is above the screen."""
        viewport, session, block = self.viewport, self.session, self.cursor_block
        if not viewport or not session:
            return []
        if block and (block.key[2] or block.kind in CALL_KINDS):
            header_position = TextPosition(*block.key[:2], 0, 0, HEADER_SUBROW)
            if header_position < viewport.get_lines()[0].position:
                call = viewport.document.reader.get_tool_call(block.key[:2])
                description = describe_call(call.part, call.view.summary, self.content_width, self.reveal)
                title = formatting.format_title(session, self.reveal, self.content_width // 5)
                return [(title, ""), (" › ", "muted"), (description, "star")]
        return [(formatting.format_title(session, self.reveal, 160), "")]

    def get_subtitle(self) -> Row:
        session = self.session
        if not self.viewport or not session:
            return []
        message_number = min(self.viewport.cursor.message_index + 1, session.entry_count)
        return join_segments(
            [
                (self._get_session_usage(self.viewport.document.reader), "muted"),
                (formatting.format_session_state(session), "star"),
                (session.agent, "muted"),
                (f"{message_number:,}/{session.entry_count:,}", "muted"),
            ]
        )

    def build_rows(self) -> list[Row]:
        try:
            rows = self._build_transcript_rows(self.viewport) if self.viewport else []
        except (HistoryError, CorruptIndexError) as error:
            self._report_error(error)
            rows = []
        text = "Nothing to show in this session." if self.viewport else self.placeholder
        return rows or [
            [(" ", ""), *row] for row in wrap_paragraph(text, max(1, self.content_width - 2), "muted")
        ]

    def _build_transcript_rows(self, viewport: Viewport) -> list[Row]:
        lines, cursor_block = viewport.get_lines(), viewport.get_cursor_block()
        cursor_bar = ("▌", "accent" if self.has_focus else "muted")
        rows = []
        for line in lines:
            gutter = (" ", "")
            if self._is_starred(line):
                gutter = ("★", "star")
            elif cursor_block and is_same_block(line.block, cursor_block) and not line.is_gap:
                gutter = cursor_bar
            rows.append([gutter, *self._render_line(line)])
        if lines:
            viewport.get_scroll_fraction()  # Reads the adjacent lines while errors are handled.
            viewport.document.trim_cache(lines[0].position.message_index, lines[-1].position.message_index)
        self._get_session_usage(viewport.document.reader)  # Requests it before the worker starts.
        self._start_deferred_work()
        return rows

    def _render_line(self, line: Line) -> Row:
        span = self.selection.get_block_span(line.block) if self.selection else None
        if not span or line.is_gap:
            return line.render_row()
        if not line.is_text:
            return add_style(line.render_row(), "cursor") if line.block.is_copied_whole else line.render_row()
        is_selected_blank_line = span[0] <= line.position.offset == line.end <= span[1]
        return [*line.render_row([(*span, "cursor")]), (" " * is_selected_blank_line, "cursor")]

    def _is_starred(self, line: Line) -> bool:
        history, session, index = self.history, self.session, line.block.message_index
        if (
            line.position.subrow != HEADER_SUBROW
            or line.block.kind not in _STARRED_KINDS
            or not history
            or not session
        ):
            return False
        if self.viewport and index in (stars := self.viewport.document.reader.stars):
            return stars[index]
        key = ("star", session.agent, session.id, index)
        return bool(self._get_history_value(key, partial(history.is_starred, session, index)))

    def _get_session_usage(self, reader: CachingTranscriptReader) -> str:
        if reader.usage_label is not None or not self.history:
            return reader.usage_label or ""
        session = reader.transcript.session
        describe = partial(describe_session_usage, self.history, session)
        return str(self._get_history_value(("session usage", session.agent, session.id), describe) or "")

    def _get_turn_usage(self, session: models.Session, message_index: int) -> str:
        if not self.history:
            return ""
        describe = partial(describe_turn_usage, self.history, session, message_index)
        return str(
            self._get_history_value(("usage", session.agent, session.id, message_index), describe) or ""
        )

    def _get_history_value(self, key: Hashable, compute: Callable[[], object]) -> object:
        return self._deferred_values.get_value(key, compute, self._history_version)

    def _start_deferred_work(self) -> None:
        requests = dict(self._deferred_values.requests)
        versioned_keys = {(key, version) for key, (version, _) in requests.items()}
        if versioned_keys <= self._started_requests:
            return
        self._started_requests = versioned_keys

        def store_results(results: Results) -> None:
            self._started_requests = set()
            if self._deferred_values.store_results(results):
                self._rebuild_document()

        # A busy thread slows every key, so the work starts only after the preview has stopped changing.
        run_in_thread(
            self, partial(compute_results, requests), store_results, group="deferred", after_paint=True
        )

    def _report_error(self, error: HistoryError | CorruptIndexError) -> None:
        self.show(None)
        self.post_message(EngineFailed(error))

    def _create_document(self, reader: CachingTranscriptReader) -> TranscriptDocument:
        self._document_width = self.content_width
        builder = BlockBuilder(reader, self.options, partial(self._get_turn_usage, reader.transcript.session))
        render_options = RenderOptions(
            max(4, self.content_width - GUTTER_WIDTH - 1),
            self._deferred_values,
            self.reveal,
            self._find_highlighter or self._highlighter,
            self.options.renders_markdown,
        )
        return TranscriptDocument(builder, render_options)

    def _rebuild_document(self) -> None:
        if self.viewport:
            self.viewport.document = self._create_document(self.viewport.document.reader)
        self.update_rows()
