"""Renders Markdown by styling its source lines and hiding their markers, so every offset stays valid.

markdown-it decides the block structure. Inline markup is matched here: markdown-it's inline tokens have
no offsets, and CommonMark removes characters from `__init__` and `src/**/*.py` but leaves `**注意：**文`.
"""

import re
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from oc_tui.models import Span
from oc_tui.text.code_blocks import CodeBlock, find_code_blocks, get_markdown_parser
from oc_tui.ui.transcript.fragments import layout_fragments, layout_plain_line
from oc_tui.ui.transcript.models import Fragment, TextRow
from oc_tui.ui.transcript.rows import StyleSpan, apply_spans, measure_width

if TYPE_CHECKING:
    from markdown_it.token import Token

MAX_PARSED_LENGTH = 200_000
"""Longer text is not parsed for headings, tables and code blocks, which takes about 0.4 ms per kB."""
MAX_TABLE_LENGTH = 40_000
MAX_TABLE_LINE_LENGTH = 2000
"""Less than the length of a layout chunk, so that no table row is split between two chunks."""

URL_PATTERN = r"""https?://(?:[^\s<>()\[\]"'`*|\u3000-\u303f\uff00-\uffef]|\([^\s<>()]*\))+(?<![.,;:!?])"""
CODE_SPAN_PATTERN = r"(?<![`\\])(?P<ticks>`{1,3})(?!`)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)"

_BLOCK_SYNTAX_PATTERN = re.compile(
    r"(?<![^\s>])#+\s|-:? *\||\| *:?-|(?:\A|\n[ ]*\n)(?:    |\t)|^[ >]*[-=*_][-=*_ ]+$", re.MULTILINE
)
_INLINE_SYNTAX_PATTERN = re.compile(r"[*_`~]|\]\(|://")
_CONTAINER_PREFIX_PATTERN = re.compile(r"[ \t]*(?:>[ \t]*|(?:[-*+]|\d{1,9}[.)])[ \t]+)*")
_HEADING_MARKER_PATTERN = re.compile(r"#{1,6}[ \t]+")
_VERBATIM_PATTERN = re.compile(
    rf"{CODE_SPAN_PATTERN}|(?P<escape>\\[*`|~])|(?<=\]\()(?P<target>[^\s()]+)(?=\))|(?P<url>{URL_PATTERN})"
)
_LINK_PATTERN = re.compile(r"!?\[(?P<label>[^\[\]]+)\]\((?P<target>\0+)\)")
# A marker next to an ASCII word or a slash is more likely arithmetic or a glob than emphasis.
_EMPHASIS_PATTERNS = [
    (re.compile(pattern), marker_length, style)
    for pattern, marker_length, style in (
        (r"(?<![A-Za-z0-9/*])\*{3}(?![\s*/]).{0,500}?[^\s*/]\*{3}(?![/*])", 3, "strong italic"),
        (r"(?<![A-Za-z0-9/*])\*\*(?![\s/]|\*\*).{0,500}?[^\s/]\*\*(?![/*])", 2, "strong"),
        (r"(?<![A-Za-z0-9/*.])\*(?![\s*/.,)])[^*]*[^\s*/(]\*(?![A-Za-z0-9/*])", 1, "italic"),
        (r"(?<![\w/.])__(?![\s_])(?=[^_]* )[^_]+(?<!\s)__(?!\w)", 2, "strong"),
        (r"(?<![\w/.])_(?![\s_])(?=[^_]* )[^_]+(?<!\s)_(?!\w)", 1, "italic"),
        (r"(?<!~)~~(?![\s~])[^~]+(?<!\s)~~(?!~)", 2, "strike"),
    )
]


class MarkdownStructure(NamedTuple):
    """`line_kinds` maps the offset of a line to `heading`, `rule`, `code` or `table`."""

    code_blocks: list[CodeBlock]
    line_kinds: dict[int, str]
    tables: list[Span]


def parse_structure(text: str) -> MarkdownStructure:
    return MarkdownStructure([], {}, []) if len(text) > MAX_PARSED_LENGTH else _parse_structure(text)


@lru_cache(128)
def _parse_structure(text: str) -> MarkdownStructure:
    structure = MarkdownStructure(find_code_blocks(text), {}, [])
    lines = text.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    line_indexes = {offset: index for index, offset in enumerate(offsets)}
    for block in structure.code_blocks:
        for index in range(line_indexes[block.fence_start], line_indexes[block.fence_end + 1]):
            structure.line_kinds[offsets[index]], lines[index] = "code", ""
    prose, tokens = "\n".join(lines), list["Token"]()
    if _BLOCK_SYNTAX_PATTERN.search(prose):
        get_markdown_parser().block.parse(prose, get_markdown_parser(), {}, tokens)
    for token in tokens:
        first, last = token.map or (0, 0)
        if token.type == "code_block":
            structure.line_kinds.update(dict.fromkeys(offsets[first:last], "code"))
        elif token.type == "hr" or (token.type == "heading_open" and token.markup in ("-", "=")):
            structure.line_kinds[offsets[last - 1]] = "rule"
        elif token.type == "heading_open":
            structure.line_kinds[offsets[first]] = "heading"
        elif token.type == "table_open":
            # A line without a pipe ends the table, although GitHub would make it a row.
            last = next((index for index in range(first, last) if "|" not in lines[index]), last)
            if last - first > 1 and _can_align_table(lines[first:last]):
                structure.line_kinds.update(dict.fromkeys(offsets[first:last], "table"))
                structure.tables.append((offsets[first], offsets[last] - 1))
    return structure


def _can_align_table(lines: list[str]) -> bool:
    lengths = [len(line) for line in lines]
    is_small = max(lengths) <= MAX_TABLE_LINE_LENGTH and sum(lengths) <= MAX_TABLE_LENGTH
    return is_small and not _match_container_prefix(lines[0]).strip()


def _match_container_prefix(line: str) -> str:
    match = _CONTAINER_PREFIX_PATTERN.match(line)
    return match[0] if match else ""


def replace_line_markers(prefix: str) -> str:
    """Replace the list and quote markers in `prefix` one for one, so that offsets stay valid."""
    return re.sub(r"[-*+]", "•", prefix).replace(">", "▎")


def layout_markdown_line(
    line: str, offset: int, kind: str, width: int, *, hides_markers: bool, keeps_line_markers: bool
) -> list[TextRow]:
    """Lay out `line`, which starts at `offset` and has the `kind` that `parse_structure` found, if any.

    Without `hides_markers`, the source is styled but unchanged. `keeps_line_markers` leaves only the
    markers of headings, lists and quotes unchanged.
    """
    if kind == "code":
        return layout_plain_line(line, offset, width)
    replaces_line_markers = hides_markers and not keeps_line_markers
    if kind == "rule":
        if replaces_line_markers and not line.strip("-*_= \t"):
            return [TextRow(offset, offset + len(line), [Fragment("─" * width, "muted")])]
        return layout_plain_line(line, offset, width, "muted")
    prefix = _match_container_prefix(line)
    body_start, style = len(prefix), ""
    if kind == "heading" and (marker := _HEADING_MARKER_PATTERN.match(line, body_start)):
        style = "heading" if marker[0].count("#") <= 2 else "strong"
        body_start = marker.end() if replaces_line_markers else body_start
    indent = " " * min(measure_width(prefix), width // 3)
    if replaces_line_markers:
        prefix = replace_line_markers(prefix)
        indent = re.sub("[^▎]", " ", prefix.replace("\t", "    "))[: len(indent)]
    fragments = [Fragment(prefix, "accent", offset)] if prefix else []
    fragments += render_inline(line[body_start:], offset + body_start, style, hides_markers)
    return layout_fragments(fragments, offset, offset + len(line), width, Fragment(indent, "accent"))


def render_inline(text: str, offset: int, style: str = "", hides_markers: bool = True) -> list[Fragment]:
    """Return the styled fragments of `text`, which starts at `offset` and has no newline."""
    if not _INLINE_SYNTAX_PATTERN.search(text) and "\\|" not in text:
        return [Fragment(text, style, offset)]
    spans = _find_inline_spans(text)
    fragments = []
    for span_text, span_style in apply_spans(text, spans, style):
        *other_styles, last_style = span_style.split() or [""]
        if last_style not in ("marker", "separator"):
            fragments.append(Fragment(span_text, span_style, offset))
        elif not hides_markers:
            fragments.append(Fragment(span_text, " ".join(other_styles), offset))
        elif last_style == "separator":
            fragments.append(Fragment(" ", "", offset))
        offset += len(span_text)
    return fragments


def _find_inline_spans(text: str) -> list[StyleSpan]:
    """Return style spans, then spans to hide (`marker`) or to display as a space (`separator`)."""
    styles: list[StyleSpan] = []
    markers: list[Span] = []
    separators: list[StyleSpan] = []

    def consume_verbatim(match: re.Match[str]) -> str:
        start, end = match.span()
        if match["code"]:
            styles.append((start, end, "code"))
            if match["code"].strip():
                markers.extend([(start, match.start("code")), (match.end("code"), end)])
        elif match["escape"]:
            markers.append((start, start + 1))
        elif match["url"]:
            styles.append((start, end, "link"))
        return "\0" * (end - start)

    # Consumed characters become NULs, which later patterns cannot match as markup.
    remaining = _VERBATIM_PATTERN.sub(consume_verbatim, text)
    for link in _LINK_PATTERN.finditer(remaining):
        label_start, label_end = link.span("label")
        styles += [(label_start, label_end, "link"), (label_end + 1, link.end(), "muted")]
        markers.append((link.start(), label_start))
        if text[label_start:label_end] == text[link.start("target") : link.end("target")]:
            markers.append((label_end, link.end()))
        else:
            separators.append((label_end, label_end + 1, "separator"))
    for pattern, marker_length, style in _EMPHASIS_PATTERNS:
        for match in list(pattern.finditer(remaining)):
            start, end = match.span()
            styles.append((start, end, style))
            markers += [(start, start + marker_length), (end - marker_length, end)]
            padding, inner_text = "\0" * marker_length, match[0][marker_length:-marker_length]
            remaining = remaining[:start] + padding + inner_text + padding + remaining[end:]
    return styles + separators + [(start, end, "marker") for start, end in sorted(set(markers))]
