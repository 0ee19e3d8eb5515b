"""Runs the detectors whose keywords occur in or next to a block of text."""

from collections.abc import Iterable
from itertools import chain

from oc_tui.masking import known_patterns, kubernetes, private_keys, prose, vendor_keys
from oc_tui.masking.assignments import MAX_NAME_DISTANCE, find_assigned_secrets
from oc_tui.masking.keywords import MAX_KEYWORD_LENGTH, convert_to_lowercase, find_keywords
from oc_tui.masking.names import NAME_KEYWORDS
from oc_tui.masking.tables import find_table_secrets
from oc_tui.models import Span

BLOCK_LENGTH = 16384
"""A private key or Kubernetes Secret is followed one block. A key of 16,384 bits has 12,700 characters."""

_LINE_CONTEXT_LENGTH = 4096
"""How far any other secret is followed from its name, prefix or table header."""
_TABLE_SEPARATOR_LENGTH = 80
"""How much text after a line shows whether it is a table header, which has a separator under it."""


def find_secrets(text: str, start: int, end: int) -> list[Span]:
    """Return the parts of secrets that are in `text[start:end]`, sorted. They may overlap."""
    first_block_start = start - start % BLOCK_LENGTH
    keywords_by_block: dict[int, set[str]] = {}
    scan_start, scan_end = max(0, first_block_start - BLOCK_LENGTH), min(end + BLOCK_LENGTH, len(text))
    for offset in range(scan_start, scan_end, BLOCK_LENGTH):
        if found_keywords := find_keywords(text[offset : offset + BLOCK_LENGTH + MAX_KEYWORD_LENGTH]):
            for block_start in (offset - BLOCK_LENGTH, offset, offset + BLOCK_LENGTH):
                if first_block_start <= block_start < end:
                    keywords_by_block.setdefault(block_start, set()).update(found_keywords)
    spans = []
    for block_start, keywords in keywords_by_block.items():
        slice_start, slice_end = max(start, block_start), min(end, block_start + BLOCK_LENGTH)
        spans += [
            (max(first, slice_start), min(last, slice_end))
            for first, last in _find_block_secrets(text, keywords, block_start, slice_start, slice_end)
            if first < slice_end and last > slice_start
        ]
    return sorted(spans)


def _find_block_secrets(text: str, keywords: set[str], block_start: int, start: int, end: int) -> list[Span]:
    """Return at least the secrets in `text[start:end]`, a part of the block at `block_start`."""
    offset = max(0, block_start - BLOCK_LENGTH)
    context = text[offset : block_start + 2 * BLOCK_LENGTH] + "\n"
    spans = _find_line_secrets(context, keywords, block_start - offset, start - offset, end - offset)
    if not keywords.isdisjoint(private_keys.KEYWORDS):
        spans += private_keys.find_private_keys(context)
    if not keywords.isdisjoint(kubernetes.KEYWORDS):
        spans += kubernetes.find_kubernetes_secrets(context)
    return _shift_spans(spans, offset)


def _find_line_secrets(text: str, keywords: set[str], block_start: int, start: int, end: int) -> list[Span]:
    """These secrets depend on no later line than the separator under a table header."""
    context_start = max(0, block_start - _LINE_CONTEXT_LENGTH)
    context_end = block_start + BLOCK_LENGTH + _LINE_CONTEXT_LENGTH
    line_break = text.find("\n", end - 1, context_end)
    lines_end = context_end if line_break < 0 else line_break
    name_start = max(context_start, text.rfind("\n", context_start, start) - MAX_NAME_DISTANCE)
    lines_start = max(context_start, text.rfind("\n", context_start, name_start) + 1)
    lines = text[lines_start:lines_end] + "\n"
    lowercase = convert_to_lowercase(lines)
    line_spans = chain(
        vendor_keys.find_vendor_keys(lines, keywords),
        known_patterns.find_positional_secrets(lines, lowercase, keywords),
        find_assigned_secrets(lines, lowercase, keywords),
        prose.find_prose_secrets(lines, lowercase, keywords),
    )
    spans = _shift_spans(line_spans, lines_start)
    if not keywords.isdisjoint(NAME_KEYWORDS):
        table_text = text[context_start : lines_end + _TABLE_SEPARATOR_LENGTH]
        table_spans = find_table_secrets(table_text, convert_to_lowercase(table_text), keywords)
        spans += _shift_spans(table_spans, context_start)
    return spans


def _shift_spans(spans: Iterable[Span], offset: int) -> list[Span]:
    return [(offset + first, offset + last) for first, last in spans]
