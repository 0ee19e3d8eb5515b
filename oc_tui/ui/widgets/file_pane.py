"""A scrollable view of a file's content or of a diff, laid out only as far as it is scrolled."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from oc_tui.ui.transcript.deferred import DeferredValues, Results, compute_results
from oc_tui.ui.transcript.layout import RenderOptions, iter_block_lines
from oc_tui.ui.transcript.models import Block, Content
from oc_tui.ui.transcript.rows import Row
from oc_tui.ui.transcript.wrapping import wrap_paragraph
from oc_tui.ui.widgets.text_pane import TextPane
from oc_tui.ui.workers import list_active_workers, run_in_thread

_HIGHLIGHT_GROUP = "highlight"


class FilePane(TextPane):
    def __init__(self) -> None:
        super().__init__("", lambda _: [])
        self._title_row: Row = []
        self._notes: Row = []
        self._content: Content | None = None
        self._laid_out_rows: list[Row] = []
        self._remaining_rows: Iterator[Row] = iter(())
        self._first_row_index = 0
        self._deferred_values = DeferredValues()

    def set_content(
        self, title: Row, notes: Row, content: Content | None, *, keep_position: bool = False
    ) -> None:
        """`content` must be masked already. Each segment of `notes` is a paragraph above it."""
        self._title_row, self._notes, self._content = title, notes, content
        self._first_row_index *= keep_position
        self._deferred_values = DeferredValues()
        self.workers.cancel_group(self, _HIGHLIGHT_GROUP)
        self.handle_resize()
        self.update_rows()

    def get_title(self) -> Row:
        return self._title_row

    def handle_resize(self) -> None:
        width = max(1, self.content_width - 2)
        note_rows = [row for text, style in self._notes if text for row in wrap_paragraph(text, width, style)]
        self._laid_out_rows, self._remaining_rows = [], iter(note_rows)
        if self._content and self._content.text:
            options = RenderOptions(width, self._deferred_values, reveal=True)
            lines = iter_block_lines(Block((0, 0, 0), "file", self._content), options)
            self._remaining_rows = chain(note_rows, (line.render_row() for line in lines))

    def build_rows(self) -> list[Row]:
        self._lay_out_rows(self._first_row_index + self.content_height + 1)
        self._first_row_index = max(
            0, min(self._first_row_index, len(self._laid_out_rows) - self.content_height)
        )
        rows = self._laid_out_rows[self._first_row_index : self._first_row_index + self.content_height]
        if self._deferred_values.requests and not list_active_workers(self, _HIGHLIGHT_GROUP):
            compute = partial(compute_results, dict(self._deferred_values.requests))
            run_in_thread(self, compute, self._apply_highlighting, group=_HIGHLIGHT_GROUP)
        return [[(" ", ""), *row] for row in rows]

    def _apply_highlighting(self, results: Results) -> None:
        if self._deferred_values.store_results(results):
            self.handle_resize()
        self.update_rows()

    def get_scroll_fraction(self) -> float | None:
        line_count = self._content.text.count("\n") if self._content else 0
        hidden_count = max(line_count, len(self._laid_out_rows)) - self.content_height
        return min(1, self._first_row_index / hidden_count) if hidden_count > 0 else None

    def scroll_to_fraction(self, fraction: float) -> None:
        if fraction:
            self._laid_out_rows += self._remaining_rows
        self._first_row_index = round(fraction * (len(self._laid_out_rows) - self.content_height))
        self.scroll_rows(0)

    def scroll_rows(self, row_count: int) -> None:
        self._first_row_index = max(0, self._first_row_index + row_count)
        self.update_rows()

    def _lay_out_rows(self, row_count: int) -> None:
        self._laid_out_rows += islice(self._remaining_rows, max(0, row_count - len(self._laid_out_rows)))
