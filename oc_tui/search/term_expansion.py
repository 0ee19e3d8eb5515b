"""Finds the indexed terms that a token stands for: spellings, superstrings, word forms and typos."""

import re
from collections.abc import Iterator, Sequence

from tantivy import Query

from oc_tui.index import vocabulary
from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.snapshot import Snapshot
from oc_tui.index.text_schema import (
    CHAT_FIELD,
    NON_CHAT_FIELD,
    build_term_query,
    build_term_set_query,
    get_schema,
)
from oc_tui.index.vocabulary import TERM_BOUNDARY
from oc_tui.search import word_forms
from oc_tui.search.edit_distance import find_closest_terms, get_max_edit_distance, select_within_distance
from oc_tui.search.terms import MAX_LOOKUP_LENGTH, MAX_SHORT_LENGTH
from oc_tui.text.spellings import build_spelling_pattern, list_ascii_spellings, list_spellings

MAX_INITIAL_EXPANSION_SIZE = 300
"""An expansion of up to this size is always performed. A term takes about 2 microseconds per segment."""
MAX_EXPANSION_SIZE = 60_000
"""For a larger expansion, tantivy's own scan of its dictionary is faster."""
MAX_COMPLETION_COUNT = 5

_MAX_FORM_CANDIDATE_COUNT = 40
_MAX_COMPLETION_RARITY = 4
_MIN_TRUNCATED_TYPO_LENGTH = 5

Expansion = dict[str, str]
"""Indexed terms, each with the first of `vocabulary.FIELDS` that can have it."""


def find_superstrings(
    snapshot: Snapshot, substring: str, fields: Sequence[str], max_count: int = 0
) -> Expansion | None:
    """Return the terms of `fields` with `substring` inside, or None if they are unknown or too many.

    `substring` may start or end with TERM_BOUNDARY. The limit is the larger of `max_count` and
    MAX_INITIAL_EXPANSION_SIZE.
    """
    listed_fields = vocabulary.FIELDS if NON_CHAT_FIELD in fields else (CHAT_FIELD,)
    if max_count > MAX_INITIAL_EXPANSION_SIZE:
        terms = find_superstrings(snapshot, substring, fields)
        return _scan_vocabulary(snapshot, substring, listed_fields, max_count) if terms is None else terms
    if len(substring) <= MAX_SHORT_LENGTH:
        return None

    def compute() -> Expansion | None:
        # A keystroke usually appends a letter, so filtering the previous result avoids a scan.
        if (previous := snapshot.get_memoized(("superstrings", listed_fields, substring[:-1]))) is None:
            return _scan_vocabulary(snapshot, substring, listed_fields, MAX_INITIAL_EXPANSION_SIZE)
        pattern = re.compile(build_spelling_pattern(substring))
        return {
            term: field
            for term, field in previous.items()
            if pattern.search(f"{TERM_BOUNDARY}{term}{TERM_BOUNDARY}")
        }

    return snapshot.memoize(("superstrings", listed_fields, substring), compute)


def select_field_terms(terms: Expansion, field: str) -> list[str]:
    """Return those `terms` that `field` can have. Most terms occur only in non-chat text."""
    return [
        term for term, first_field in terms.items() if field == NON_CHAT_FIELD or first_field == CHAT_FIELD
    ]


def find_spellings(snapshot: Snapshot, token: str) -> list[str] | None:
    """Return the terms that equal `token` except for umlauts, or None if there may be too many."""

    def compute() -> list[str] | None:
        spellings = list_spellings(token)
        return spellings and [
            spelling
            for spelling in spellings
            if any(snapshot.get_document_frequency(field, spelling) for field in vocabulary.FIELDS)
        ]

    return snapshot.memoize(("spellings", token), compute)


def find_completions(snapshot: Snapshot, token: str) -> list[str]:
    """Return the most frequent chat terms that start with `token`, except those much rarer than it."""

    def compute() -> list[str]:
        min_frequency = snapshot.get_document_frequency(CHAT_FIELD, token) / _MAX_COMPLETION_RARITY
        terms = snapshot.list_terms(CHAT_FIELD, token, MAX_COMPLETION_COUNT)
        return [term for term in terms if snapshot.get_document_frequency(CHAT_FIELD, term) >= min_frequency]

    # One letter starts too many terms to list.
    return snapshot.memoize(("completions", token), compute) if len(token) > 1 else []


def find_word_forms(snapshot: Snapshot, token: str) -> list[str]:
    """Return the other terms that have the English or German stem of `token`."""
    if not token.isalpha() or len(token) > MAX_LOOKUP_LENGTH:
        return []

    def compute() -> list[str]:
        english_terms = _find_terms_with_stem(snapshot, token, "english")
        if irregular_forms := word_forms.list_irregular_forms(token):
            english_terms |= _find_terms_with_stem(snapshot, irregular_forms[0], "english")
            english_terms |= {
                form for form in irregular_forms if snapshot.get_document_frequency(CHAT_FIELD, form)
            }
        german_terms = _find_terms_with_stem(snapshot, token, "german") - english_terms
        # German rules would make `dock` a form of `docker`, so they apply only to words of German text.
        forms = english_terms | {term for term in german_terms if _occurs_in_german(snapshot, term)}
        return sorted(form for form in forms - {token} if not word_forms.is_stop_word(form))

    return snapshot.memoize(("forms", token), compute)


def find_typo_corrections(snapshot: Snapshot, token: str) -> list[str]:
    def list_candidates(max_distance: int) -> list[str]:
        if snapshot.vocabulary:
            return snapshot.vocabulary.list_fuzzy_candidates(token, max_distance)
        return snapshot.list_terms(CHAT_FIELD, token[0])

    return snapshot.memoize(("typos", token), lambda: find_closest_terms(token, list_candidates))


def find_misspelled_completions(snapshot: Snapshot, token: str) -> list[str]:
    """Return chat terms whose start is one edit away from `token`, a word that is still being typed."""
    if len(token) < _MIN_TRUNCATED_TYPO_LENGTH or not get_max_edit_distance(token):
        return []
    terms = [term for term in snapshot.list_terms(CHAT_FIELD, token[:2], 2000) if len(term) > len(token)]
    prefixes = {term[:length] for term in terms for length in range(len(token) - 1, len(token) + 2)}
    similar_prefixes = tuple(select_within_distance(token, prefixes, 1))
    return [term for term in terms if term.startswith(similar_prefixes)]


def estimate_match_count(snapshot: Snapshot, token: str) -> int:
    """Return about how many messages have `token` as a word, or one of its completions."""
    terms = {token, *find_completions(snapshot, token)}
    return sum(snapshot.get_document_frequency(field, term) for field in vocabulary.FIELDS for term in terms)


def count_chat_phrase(snapshot: Snapshot, tokens: list[str]) -> int:
    """Return the number of messages whose chat text has `tokens` in a row."""
    frequencies = [snapshot.get_document_frequency(CHAT_FIELD, token) for token in tokens]
    if len(tokens) == 1 or not all(frequencies):
        return min(frequencies)
    return snapshot.count_matches(Query.phrase_query(get_schema(), CHAT_FIELD, [*tokens]))


def _find_terms_with_stem(snapshot: Snapshot, token: str, language: str) -> set[str]:
    stem = word_forms.get_stem(token, language)
    return {
        term
        for prefix in word_forms.list_form_prefixes(token, language)
        if len(prefix) > 1
        for field in (vocabulary.FIELDS if language == "english" and len(prefix) > 4 else [CHAT_FIELD])
        for term in snapshot.list_terms(field, prefix, _MAX_FORM_CANDIDATE_COUNT)
        if word_forms.get_stem(term, language) == stem
    }


def _occurs_in_german(snapshot: Snapshot, term: str) -> bool:
    german_terms = build_term_set_query(CHAT_FIELD, word_forms.COMMON_GERMAN_WORDS)
    return snapshot.count_matches(build_conjunction([build_term_query(CHAT_FIELD, term), german_terms])) > 0


def _find_umlaut_terms(term_lines: str, substring: str) -> Iterator[str]:
    for match in re.finditer(build_spelling_pattern(substring), term_lines):
        offset = match.start() + 1
        yield term_lines[term_lines.rfind("\n", 0, offset) + 1 : term_lines.find("\n", offset)]


def _scan_vocabulary(
    snapshot: Snapshot, substring: str, listed_fields: Sequence[str], max_count: int
) -> Expansion | None:
    if not (term_list := snapshot.vocabulary) or (spellings := list_ascii_spellings(substring)) is None:
        return None
    has_hex = any(vocabulary.is_hex(spelling.strip(TERM_BOUNDARY)) for spelling in spellings)
    sections = [vocabulary.WORD_SECTION] + [vocabulary.HEX_SECTION] * has_hex
    if max_count > MAX_INITIAL_EXPANSION_SIZE and any(
        term_list.has_more_occurrences(listed_fields[-1], section, spellings, max_count)
        for section in sections
    ):
        return None

    def find_terms(field: str) -> Iterator[str]:
        for section in sections:
            yield from term_list.find_terms_containing(field, section, spellings)
        # `ue` also matches `ü`, so a term can be half as long as the substring.
        term_lines = term_list.read_term_lines(
            field, vocabulary.UMLAUT_SECTION, len(substring.strip(TERM_BOUNDARY)) // 2
        )
        yield from _find_umlaut_terms(term_lines, substring)

    terms: Expansion = {}
    for field in listed_fields:
        for term in find_terms(field):
            terms.setdefault(term, field)
            if len(terms) > max_count:
                return None
    return terms
