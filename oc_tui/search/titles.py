"""Matches query words against the titles of sessions."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from oc_tui.query.parser import Term
from oc_tui.search.edit_distance import find_closest_terms
from oc_tui.search.filters import SearchFilters
from oc_tui.search.terms import MAX_SHORT_LENGTH, QueryTerm, TermSet, build_term_set, tokenize
from oc_tui.text.normalize import NormalizedText, normalize_text


class SessionNames(NamedTuple):
    """The fields by which words select a session. They load several times as fast as a Session."""

    rowid: int
    title: str
    key: str
    id: str
    group: str


def filter_sessions_by_words(sessions: list[SessionNames], words: list[Term]) -> list[SessionNames]:
    """Keep the sessions with `words` in title, key, id or group, or else misspelled in the title."""
    term_set = build_term_set(words)
    names = [f"{session.title} {session.key} {session.id} {session.group}" for session in sessions]
    if not (matching_names := set(_select_names(term_set, set(names)))):
        names = [session.title for session in sessions]
        matching_names = set(_select_names(_correct_typos(term_set, set(names)), set(names)))
    return [session for session, name in zip(sessions, names, strict=True) if name in matching_names]


def find_titled_sessions(filters: SearchFilters, term_set: TermSet, allows_typos: bool = False) -> list[int]:
    """Return the sessions whose explicit title matches, newest first. Of equal titles, only the newest."""
    # A letter or two are in most titles.
    byte_count = sum(len(term.normalized.encode()) for term in term_set.required)
    if byte_count <= MAX_SHORT_LENGTH or filters.has_content_filter:
        return []
    titles, newest = filters.repository.explicit_titles, []
    for title in _select_names(_correct_typos(term_set, titles) if allows_typos else term_set, titles):
        for updated_at, started_at, rowid in filters.repository.find_sessions_by_title(title):
            is_in_range = any(updated_at >= start and started_at < end for start, end in filters.time_ranges)
            if is_in_range and filters.restrict_rowids({rowid}):
                newest.append((updated_at, started_at, rowid))
                break
    return [rowid for _, _, rowid in sorted(newest, reverse=True)]


def _correct_typos(term_set: TermSet, names: Iterable[str]) -> TermSet:
    """Correct the tokens that no name contains to the closest words in `names`."""
    text, terms = normalize_text("\n".join(names)), []
    list_words = cache(lambda: set(tokenize(text)))
    for term in term_set.required:
        corrections = {
            token: spellings
            for token in term.tokens
            if not (term.is_literal or term.is_stop_word or token in text)
            if (spellings := find_closest_terms(token, lambda _: list_words()))
        }
        terms.append(QueryTerm(term.typed, corrections=corrections) if corrections else term)
    return term_set._replace(required=terms)


def _select_names(term_set: TermSet, names: Iterable[str]) -> list[str]:
    """Return the single-line `names` that match. One pass over all is 20 times as fast as one for each."""
    remaining = list(names)
    for term in [*term_set.required, *term_set.excluded]:
        if not remaining:
            break
        text = NormalizedText("\n".join(remaining))
        matching_lines, line_index, offset = set(), 0, 0
        for start, _ in sorted([*term.find_spans(text), *term.find_corrected_spans(text)]):
            line_index += text.source.count("\n", offset, start)
            offset = start
            matching_lines.add(line_index)
        is_required = term in term_set.required
        remaining = [name for index, name in enumerate(remaining) if (index in matching_lines) == is_required]
    return remaining
