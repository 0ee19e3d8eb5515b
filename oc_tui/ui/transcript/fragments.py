"""Wraps fragments to rows, and maps between their cells and the offsets of the source text."""

from collections.abc import Iterator, Sequence

from oc_tui.ui.transcript.models import Fragment, TextRow
from oc_tui.ui.transcript.rows import count_fitting_characters, measure_width
from oc_tui.ui.transcript.wrapping import measure_hanging_indent, wrap_line


def measure_fragments(fragments: Sequence[Fragment]) -> int:
    return sum([measure_width(fragment.text) for fragment in fragments])


def wrap_fragments(
    fragments: Sequence[Fragment], width: int, hanging_indent: int = 0
) -> Iterator[list[Fragment]]:
    """Yield the fragments of each row. Rows after the first are narrower by `hanging_indent`."""
    for start, end in wrap_line("".join([fragment.text for fragment in fragments]), width, hanging_indent):
        row = []
        for text, style, offset in fragments:
            if start < len(text) and end > 0:
                skipped_length = max(0, start)
                row.append(
                    Fragment(
                        text[skipped_length:end], style, None if offset is None else offset + skipped_length
                    )
                )
            start, end = start - len(text), end - len(text)
        yield row


def layout_fragments(
    fragments: Sequence[Fragment], start: int, end: int, width: int, indent: Fragment
) -> list[TextRow]:
    """Wrap the `fragments` of the source line `start:end`. Continuation rows begin with `indent`."""
    if measure_fragments(fragments) <= width:
        return [TextRow(start, end, list(fragments))]
    first_row, *other_rows = wrap_fragments(fragments, width, measure_width(indent.text))
    offsets = [start, *(row[0].offset or start for row in other_rows), end]
    rows = [first_row, *([indent, *row] for row in other_rows)]
    return [TextRow(offsets[index], offsets[index + 1], row) for index, row in enumerate(rows)]


def layout_plain_line(line: str, offset: int, width: int, style: str = "") -> list[TextRow]:
    """Wrap `line`, which starts at `offset`, without changing a character."""
    if len(line) <= width and measure_width(line) <= width:
        return [TextRow(offset, offset + len(line), [Fragment(line, style, offset)])]
    indent = measure_hanging_indent(line, width)
    return [
        TextRow(
            offset + start,
            offset + end,
            [Fragment(" " * (indent if start else 0)), Fragment(line[start:end], style, offset + start)],
        )
        for start, end in wrap_line(line, width, indent)
    ]


def find_offset_at_cell(fragments: Sequence[Fragment], x: int) -> int | None:
    """Return the offset of the first source character at or after cell `x`, or None if there is none."""
    for text, _, offset in fragments:
        width = measure_width(text)
        if offset is not None and x < width:
            return offset + count_fitting_characters(text, max(0, x))
        x -= width
    return None


def find_cell_at_offset(fragments: Sequence[Fragment], source_offset: int) -> int | None:
    """Return the cell that displays the character at `source_offset`, or None if no fragment has it."""
    for index, (text, _, offset) in enumerate(fragments):
        if offset is not None and offset <= source_offset < offset + len(text):
            return measure_fragments(fragments[:index]) + measure_width(text[: source_offset - offset])
    return None
