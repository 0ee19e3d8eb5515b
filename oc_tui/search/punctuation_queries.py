"""Builds the conditions that a term's punctuation puts on a message. See `oc_tui.index.punctuation`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from tantivy import Query

from oc_tui.index.punctuation import (
    CONTEXT_LENGTH,
    LEFT_LENGTH,
    PUNCTUATION_PATTERN,
    RIGHT_LENGTH,
    encode_context,
    find_symbols,
)
from oc_tui.index.text_schema import PUNCTUATION_FIELD, build_term_query, build_term_set_query, get_schema
from oc_tui.search.terms import QueryTerm
from oc_tui.text.spellings import list_spellings

MAX_CONTEXT_COUNT = 8
"""Only this many contexts of one term, and as many symbols, are looked up. The candidates are verified."""

_ANY_BYTE = "[!-~]"


class _Context(NamedTuple):
    """The alternatives on each side of `punctuation`. They are truncated where the term ends."""

    left_choices: set[str]
    punctuation: str
    right_choices: set[str]

    @property
    def known_length(self) -> int:
        return min(map(len, self.left_choices)) + 1 + min(map(len, self.right_choices))


def build_punctuation_queries(term: QueryTerm) -> list[Query]:
    """Return queries that every match of `term` satisfies. Only the most selective contexts are used."""
    matches = islice(re.finditer(PUNCTUATION_PATTERN, term.normalized), MAX_CONTEXT_COUNT)
    contexts = [_build_context(term, match.start()) for match in matches]
    max_length = max((context.known_length for context in contexts), default=0)
    # A few symbols, such as 🅰, are part of a token, which a correction replaces.
    symbols = sorted(find_symbols(term.normalized) - set("".join(term.corrections)))[:MAX_CONTEXT_COUNT]
    return [
        *(_build_query(context) for context in contexts if context.known_length == max_length),
        *(build_term_query(PUNCTUATION_FIELD, symbol) for symbol in symbols),
    ]


def _build_context(term: QueryTerm, offset: int) -> _Context:
    left_text, right_text = term.normalized[:offset], term.normalized[offset + 1 :]
    left_texts, right_texts = [left_text], [right_text]
    for token, corrections in term.corrections.items():
        if left_text.endswith(token):
            left_texts += corrections
        if 0 <= (start := right_text.find(token)) < RIGHT_LENGTH:
            right_texts += [right_text[:start] + correction for correction in corrections]
    # One more character is needed on each side, because `ue` is one spelling of `ü`.
    left_spellings = _encode_spellings(text[-LEFT_LENGTH - 1 :] for text in left_texts)
    right_spellings = _encode_spellings(text[: RIGHT_LENGTH + 1] for text in right_texts)
    return _Context(
        {spelling[-LEFT_LENGTH:] for spelling in left_spellings},
        term.normalized[offset],
        {spelling[:RIGHT_LENGTH] for spelling in right_spellings},
    )


def _encode_spellings(texts: Iterable[str]) -> list[str]:
    return [encode_context(spelling) for text in texts for spelling in list_spellings(text) or [""]]


def _build_query(context: _Context) -> Query:
    left_choices, punctuation, right_choices = context
    if context.known_length == CONTEXT_LENGTH:
        terms = map("".join, product(left_choices, [punctuation], right_choices))
        return build_term_set_query(PUNCTUATION_FIELD, terms)
    # One alternative for each pair could exceed tantivy's limit on the size of a pattern.
    left_pattern = "|".join(
        _ANY_BYTE * (LEFT_LENGTH - len(left)) + _escape_pattern(left) for left in left_choices
    )
    right_pattern = "|".join(
        _escape_pattern(right) + _ANY_BYTE * (RIGHT_LENGTH - len(right)) for right in right_choices
    )
    return _compile_query(f"({left_pattern}){_escape_pattern(punctuation)}({right_pattern})")


@lru_cache(32)
def _compile_query(pattern: str) -> Query:
    return Query.regex_query(get_schema(), PUNCTUATION_FIELD, pattern)


def _escape_pattern(text: str) -> str:
    """tantivy's syntax differs from Python's in which punctuation may follow a backslash."""
    return "".join(f"\\x{ord(character):02x}" for character in text)
