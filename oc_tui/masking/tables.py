"""Secrets in a table, recognized by the heading of their column or the label of their row."""

from collections.abc import Iterator

from oc_tui.masking.names import NAME_KEYWORDS, NameKind, classify_name
from oc_tui.masking.values import compile_pattern, is_count, is_placeholder, is_random
from oc_tui.models import Span

_MAX_HEADER_LENGTH = 300
_MAX_HEADING_LENGTH = 30
_CELL_END = r"""\w{0,6}[*`"]{0,2}(?: ?[|\t,;\n(]| ?│| ?（|  )"""
_PADDING = " *`\"'\r"
_CELL_PATTERN_BY_DELIMITER = {
    "|": r"(?:^|\|)((?:\\\||[^|])*)",
    "│": r"(?:^|│)([^│]*)",
    "\t": r"(?:^|\t)([^\t]*)",
    ",": r'(?:^|,)("[^"]*"|[^,]*)',
    ";": r'(?:^|;)("[^"]*"|[^;]*)',
    "  ": r"(\S+(?: \S+)*)",
}


def find_table_secrets(text: str, lowercase: str, keywords: set[str]) -> Iterator[Span]:
    """`lowercase` is `text` in lowercase, with the same offsets."""
    line_starts = set()
    for keyword in keywords & NAME_KEYWORDS:
        offset = 0
        while (offset := lowercase.find(keyword, offset) + len(keyword)) >= len(keyword):
            if compile_pattern(_CELL_END).match(lowercase, offset):
                line_starts.add(text.rfind("\n", 0, offset) + 1)
    for line_start in line_starts:
        line = text[line_start : line_start + _MAX_HEADER_LENGTH].partition("\n")[0]
        delimiter = next(
            (delimiter for delimiter in _CELL_PATTERN_BY_DELIMITER if delimiter in line.strip()), ""
        )
        if delimiter and len(line) < _MAX_HEADER_LENGTH:
            yield from _find_secrets_from_line(text, line_start, line_start + len(line), delimiter)


def _find_secrets_from_line(text: str, start: int, end: int, delimiter: str) -> Iterator[Span]:
    cells = _split_cells(text, start, end, delimiter)
    labels = [text[first:last] for first, last in cells]
    kinds = {index: kind for index, label in enumerate(labels) if (kind := _classify_label(label))}
    is_header = all(compile_pattern(r"[\w ()（）/#.-]{0,30}").fullmatch(label) for label in labels)
    if delimiter in "|│":
        is_header = bool(compile_pattern(r"\n[|│├╞+: ]*[-─═]{2}").match(text, end)) or (
            is_header and text[start] != "|"
        )
    if not kinds:
        return
    if is_header and not any(is_random(text, first, 6) for first, _ in cells):
        yield from _find_column_secrets(text, end + 1, delimiter, kinds, len(cells))
    elif delimiter in "|│\t":
        for index, kind in kinds.items():
            if (
                index + 1 < len(cells)
                and is_random(text, cells[index + 1][0], 6)
                and _is_secret(text, cells[index + 1], kind)
            ):
                yield cells[index + 1]


def _find_column_secrets(
    text: str, start: int, delimiter: str, kinds: dict[int, NameKind], column_count: int
) -> Iterator[Span]:
    for line in compile_pattern(r"[^\n]*\n?").finditer(text, start):
        if line[0].strip() and not line[0].strip("|│├┼┤╞╪╡+-─═=: \n"):
            continue
        cells = _split_cells(text, line.start(), line.start() + len(line[0].rstrip("\n")), delimiter)
        if len(cells) != column_count:
            return
        for index, kind in kinds.items():
            if _is_secret(text, cells[index], kind):
                yield cells[index]


def _split_cells(text: str, start: int, end: int, delimiter: str) -> list[Span]:
    """Return the span of each cell of the line `text[start:end]`, without padding, quotes and emphasis."""
    cells = []
    for match in compile_pattern(_CELL_PATTERN_BY_DELIMITER[delimiter]).finditer(text[start:end]):
        first = start + match.end(1) - len(match[1].lstrip(_PADDING))
        cells.append((first, first + len(match[1].strip(_PADDING))))
    return cells


def _classify_label(label: str) -> NameKind | None:
    if not 0 < len(label) <= _MAX_HEADING_LENGTH or label.count(" ") > 2:
        return None
    if label.lower() in ("pass", "key"):  # Also the headings of test results and of key-value tables.
        return NameKind.AMBIGUOUS if label.lower() == "pass" else None
    return classify_name(compile_pattern(r" ?[(（].*").sub("", label))


def _is_secret(text: str, cell: Span, kind: NameKind) -> bool:
    value = text[cell[0] : cell[1]]
    if is_placeholder(value) or " " in value or "(" in value:
        return False
    if kind is NameKind.PASSWORD:
        return len(value) >= 6 or (len(value) >= 4 and is_count(value))
    return is_random(text, cell[0], 16)
