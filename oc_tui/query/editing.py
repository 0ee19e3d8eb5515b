"""Reads and replaces single filters in query text. The other terms stay as typed."""

from oc_tui.query.parser import (
    DATE_FILTERS,
    VALUES_BY_FILTER,
    ParsedQuery,
    Term,
    quote_value,
    split_query,
)


def get_filter_value(text: str, name: str) -> str | None:
    terms = _find_filter_terms(split_query(text), name)
    return ",".join(terms[-1].values) if terms else None


def set_filter(text: str, name: str, value: str | None) -> str:
    """Replace every non-negated filter called `name`. A `value` of None removes them."""
    query = split_query(text)
    if value is not None and name not in (*VALUES_BY_FILTER, *DATE_FILTERS):
        value = quote_value(value)
    return _replace_terms(query, _find_filter_terms(query, name), "" if value is None else f"{name}:{value}")


def get_flag(text: str, flag: str) -> bool | None:
    """Return True for `is:flag`, False for its negation, and None if the query has neither."""
    terms = _find_flag_terms(split_query(text), flag)
    return not terms[-1].negated if terms else None


def set_flag(text: str, flag: str, value: bool | None) -> str:
    query = split_query(text)
    replacement = "" if value is None else f"{'' if value else '!'}is:{flag}"
    return _replace_terms(query, _find_flag_terms(query, flag), replacement)


def _find_filter_terms(query: ParsedQuery, name: str) -> list[Term]:
    return [term for term in query.filters if term.name == name and not term.negated]


def _find_flag_terms(query: ParsedQuery, flag: str) -> list[Term]:
    return [term for term in query.filters if term.name == "is" and term.values == (flag,)]


def _replace_terms(query: ParsedQuery, terms: list[Term], replacement: str) -> str:
    """Put `replacement` first, so that typing continues after the last word."""
    remainder = query.format_without(terms) if terms else query.text.lstrip()
    if terms and remainder and query.text.endswith(" "):
        remainder += " "
    return f"{replacement} {remainder}" if replacement else remainder
