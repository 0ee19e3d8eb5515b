"""Lays out the header of a block, which is all that a collapsed block displays."""

import re

from oc_tui.formatting import truncate_path
from oc_tui.masking import mask_secrets
from oc_tui.models import CALL_KINDS, MessagePart
from oc_tui.ui.transcript.markdown import replace_line_markers
from oc_tui.ui.transcript.models import Block, HighlightFunction
from oc_tui.ui.transcript.rows import (
    Row,
    apply_spans,
    clip_row,
    fit_row,
    get_row_text,
    justify_row,
    measure_row,
    measure_width,
    to_style_spans,
)
from oc_tui.ui.transcript.wrapping import wrap_line

_MAX_SUMMARY_ROW_COUNT = 8
_LEADING_DIRECTORY_PATTERN = re.compile(r"\Acd [\w~./-]{2,}(?=/[\w.-]+/?(?: &&|;| ↵))")


def format_command_line(command: str) -> str:
    """Return `command` on one line. Its line breaks are marked, since they change its meaning."""
    return " ↵ ".join(" ".join(line.split()) for line in command.strip().split("\n"))


def layout_header(block: Block, width: int, reveal: bool, highlighter: HighlightFunction | None) -> list[Row]:
    def highlight_text(text: str, style: str) -> Row:
        return apply_spans(text, to_style_spans(highlighter(text)) if highlighter else [], style)

    if not block.header:
        return []
    if block.kind == "divider":
        return [fit_row([("── ", "muted"), *block.header, (" " + "─" * width, "muted")], width, "")]
    if block.code:  # The opening fence keeps its list marker and info string.
        source, start, end = block.content.text, block.code.fence_start, block.start - 1
        fence_line = source[start:end] if reveal else mask_secrets(source, start, end)
        prefix, *info = re.split(r"(?:`{3,}|~{3,})\s*", fence_line, maxsplit=1)
        text = "".join([replace_line_markers(prefix), get_row_text(block.header), *info]).rstrip()
        spans = wrap_line(text, width)[:_MAX_SUMMARY_ROW_COUNT]
        return [highlight_text(text[start:end], "muted") for start, end in spans]
    if block.is_expanded is None:
        return [clip_row(block.header, width)]
    indent = "  " if block.key[2] else ""
    label = [(f"{indent}{'▾' if block.is_expanded else '▸'} ", "muted"), *block.header, ("  ", "")]
    suffix = [(" ", ""), *block.suffix] if block.suffix else []
    summary_width = width - measure_row([*label, *suffix, *block.status]) - bool(block.status)
    summary = _format_summary(block, (_MAX_SUMMARY_ROW_COUNT if block.is_expanded else 2) * width, reveal)
    is_prominent = block.kind in CALL_KINDS and not block.is_faded
    style = "" if is_prominent and not (block.kind == "command" and block.is_expanded) else "muted"
    if block.is_expanded and measure_width(summary) > summary_width:
        summary_rows = [
            [("  ", ""), *highlight_text(summary[start:end], style)]
            for start, end in wrap_line(summary, max(2, width - 2))[:_MAX_SUMMARY_ROW_COUNT]
        ]
        return [justify_row([*label, *block.suffix], block.status, width), *summary_rows]
    if suffix:
        summary = truncate_path(summary, summary_width)
    elif block.kind == "command" and measure_width(summary) > summary_width:
        summary = _LEADING_DIRECTORY_PATTERN.sub("cd …", summary)
    summary_row = clip_row(highlight_text(summary, style), summary_width)
    return [justify_row([*label, *summary_row, *suffix], block.status, width)]


def describe_call(call: MessagePart, summary: str, width: int, reveal: bool) -> str:
    """Return the tool name and `summary` of `call` on one line of about `width` characters."""
    text = summary[:width] if reveal else mask_secrets(summary, 0, width)
    line = _LEADING_DIRECTORY_PATTERN.sub("cd …", format_command_line(text))
    return f"{mask_secrets(call.tool)} {line}"


def _format_summary(block: Block, max_length: int, reveal: bool) -> str:
    # Masking precedes truncation and joining, which both remove context that identifies a secret.
    text = block.summary[:max_length] if reveal else mask_secrets(block.summary, 0, max_length)
    if block.content.syntax == "markdown":
        text = re.sub(r"(?m)^#{1,6} |\*\*", "", text)
    line = format_command_line(text) if block.kind == "command" else " ".join(text.split())
    return line + "…" * (len(block.summary) > max_length)
