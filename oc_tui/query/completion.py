"""Completes the name or value of a filter."""

from collections.abc import Callable

from oc_tui.masking import mask_secrets
from oc_tui.query.parser import FILTERS, MAX_QUERY_LENGTH, parse_query, quote_value

MAX_COMPLETION_COUNT = 50


def complete_query(text: str, list_filter_values: Callable[[str], list[str]]) -> list[str]:
    """Return whole queries that extend the last term of `text`. Values that hold a secret are omitted."""
    query = parse_query(text[:MAX_QUERY_LENGTH])
    if not query.terms or query.text != text or (term := query.terms[-1]).end != len(text) or term.quoted:
        return []
    if not term.name:
        prefix = term.values[0] if term.values else ""
        return [
            f"{text}{name[len(prefix) :]}:" for name in FILTERS if len(prefix) > 1 and name.startswith(prefix)
        ]
    prefix = term.values[-1] if term.values and not text.endswith(",") else ""
    if not text.endswith(prefix):
        return []
    head = text.removesuffix(prefix).removesuffix('"')
    values = [
        value for value in list_filter_values(term.name) if value.casefold().startswith(prefix.casefold())
    ]
    return [
        head + quote_value(value)
        for value in values[:MAX_COMPLETION_COUNT]
        if value != prefix and mask_secrets(value) == value
    ]
