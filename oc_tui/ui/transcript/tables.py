"""Lays out a Markdown table as aligned columns, or as one record per row if the columns do not fit."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

from oc_tui.ui.transcript.fragments import measure_fragments, wrap_fragments
from oc_tui.ui.transcript.markdown import render_inline
from oc_tui.ui.transcript.models import Fragment, TextRow
from oc_tui.ui.transcript.rows import measure_width

Cell = list[Fragment]

_CELL_PATTERN = re.compile(r"(?:^|\|)((?:\\.|`[^`]*`(?=[^`]*\|)|[^|])*)")
_PLAIN_CELL_PATTERN = re.compile(r"(?:^|\|)((?:\\.|[^|])*)")
_COLUMN_SEPARATOR = " │ "
_MIN_WRAPPED_COLUMN_WIDTH = 10
_MAX_UNBROKEN_WORD_WIDTH = 24


@lru_cache(16)
def layout_table(source: str, offset: int, width: int) -> dict[int, list[TextRow]]:
    """Return the rows of each line of the table `source`, which starts at `offset`, by line offset."""
    lines = {offset + match.start(): match[0] for match in re.finditer(r".+", source)}
    delimiters = [cell for cell in source.split("\n")[1].replace(" ", "").split("|") if "-" in cell]
    cells = [
        _parse_cells(line, line_offset, len(delimiters), "" if index else "strong")
        for index, (line_offset, line) in enumerate(lines.items())
    ]
    header, body = cells[0], cells[2:]
    widths = _compute_column_widths([header, *body], width)
    row_groups = (
        _layout_columns(header, body, widths, delimiters) if widths else _layout_records(header, body, width)
    )
    return {
        line_offset: [
            TextRow(line_offset, line_offset + len(line), fragments, subrow)
            for subrow, fragments in enumerate(rows)
        ]
        for (line_offset, line), rows in zip(lines.items(), row_groups, strict=True)
    }


def _parse_cells(line: str, offset: int, column_count: int, style: str) -> list[Cell]:
    """Split at pipes. If that gives more than `column_count` cells, pipes in code spans do not count."""
    start = len(line) - len(line.lstrip().removeprefix("|"))
    inner_text = re.sub(r"(?<!\\)\|\s*$", "", line[start:])
    # The leading pipe makes every cell, also an empty first one, follow a separator.
    matches = list(_PLAIN_CELL_PATTERN.finditer(f" |{inner_text}"))[1:]
    if len(matches) > column_count:
        matches = list(_CELL_PATTERN.finditer(f" |{inner_text}|"))[1:-1] or matches
    return [
        render_inline(match[1].strip(), offset + start + match.end(1) - len(match[1].lstrip()) - 2, style)
        for match in matches
    ]


def _compute_column_widths(rows: list[list[Cell]], width: int) -> list[int] | None:
    """Return widths that fit in `width`, narrowing the widest columns first, or None if there are none."""
    columns = [
        ["".join([fragment.text for fragment in cell]) for cell in column]
        for column in zip_longest(*rows, fillvalue=[])
    ]
    available_width = width - len(_COLUMN_SEPARATOR) * (len(columns) - 1)
    natural_widths = [max(1, *map(measure_width, column)) for column in columns]
    if sum(natural_widths) <= available_width:
        return natural_widths
    word_widths = [max(map(len, re.findall(r"[!-~]+", " ".join(column))), default=0) for column in columns]
    for max_word_width in (_MAX_UNBROKEN_WORD_WIDTH, 0):
        widths = [
            min(natural_width, max(_MIN_WRAPPED_COLUMN_WIDTH, min(word_width, max_word_width)))
            for natural_width, word_width in zip(natural_widths, word_widths, strict=True)
        ]
        if sum(widths) <= available_width:
            for _ in range(available_width - sum(widths)):
                wrapped_columns = (
                    index for index in range(len(widths)) if widths[index] < natural_widths[index]
                )
                widths[min(wrapped_columns, key=widths.__getitem__)] += 1
            return widths
    return None


def _layout_columns(
    header: list[Cell], body: list[list[Cell]], widths: list[int], delimiters: list[str]
) -> list[list[list[Fragment]]]:
    def create_rule(horizontal: str) -> list[Fragment]:
        return [Fragment(f"{horizontal}┼{horizontal}".join(horizontal * width for width in widths), "muted")]

    header_rows, *body_rows = (_layout_row(cells, widths, delimiters) for cells in [header, *body])
    if any(len(rows) > 1 for rows in body_rows):  # Without rules, wrapped rows run into each other.
        for rows in body_rows[:-1]:
            rows.append(create_rule("┄"))
    return [header_rows, [create_rule("─")], *body_rows]


def _layout_row(cells: list[Cell], widths: list[int], delimiters: list[str]) -> list[list[Fragment]]:
    columns = [
        list(_wrap_cell(cells[index] if index < len(cells) else [], width))
        for index, width in enumerate(widths)
    ]
    rows = []
    for cell_lines in zip_longest(*columns, fillvalue=[]):
        row: list[Fragment] = []
        for index, cell_line in enumerate(cell_lines):
            delimiter = delimiters[index] if index < len(delimiters) else ""
            padding = widths[index] - measure_fragments(cell_line)
            left_padding = (
                padding // (2 if delimiter.startswith(":") else 1) if delimiter.endswith(":") else 0
            )
            row += [Fragment(_COLUMN_SEPARATOR if index else "", "muted"), Fragment(" " * left_padding)]
            row += [*cell_line, Fragment(" " * (padding - left_padding))]
        rows.append(row)
    return rows


def _wrap_cell(cell: Cell, width: int) -> Iterator[list[Fragment]]:
    for row in wrap_fragments(cell, width):
        yield [*row[:-1], *(last._replace(text=last.text.removesuffix(" ")) for last in row[-1:])]


def _layout_records(header: list[Cell], body: list[list[Cell]], width: int) -> list[list[list[Fragment]]]:
    rule = [Fragment("┄" * width, "muted")]
    labels = [[Fragment(fragment.text, "muted") for fragment in cell] for cell in header]
    label_width = min(width // 3, max(2, *map(measure_fragments, labels)))
    widths = [label_width, width - label_width - len(_COLUMN_SEPARATOR)]
    heading = [fragment for cell in header for fragment in (Fragment(" · ", "muted"), *cell)][1:]
    records = [
        [
            row
            for pair in zip_longest(labels, cells, fillvalue=Cell())
            for row in _layout_row(list(pair), widths, [])
        ]
        for cells in body
    ]
    for rows in records[:-1]:
        rows.append(rule)
    return [list(wrap_fragments(heading, width)), [[Fragment("─" * width, "muted")]], *records]
