"""Compares spellings by edit distance, in which a transposition is one edit."""

from collections.abc import Callable, Iterable

from oc_tui.search.word_forms import is_stop_word


def get_max_edit_distance(token: str) -> int:
    """In short words, numbers and CJK, one edit makes a different word."""
    if sum(map(str.isalpha, token)) < 4 or len(token) > 64:
        return 0
    return 2 if len(token) >= 8 else 1


def select_within_distance(token: str, candidates: Iterable[str], max_distance: int) -> list[str]:
    """Return the candidates that are at most `max_distance` edits away from `token`."""
    letters = set(token)
    terms = [
        term
        for term in candidates
        if abs(len(term) - len(token)) <= max_distance and len(letters.difference(term)) <= max_distance
    ]
    if not terms:  # The import takes 15 ms, and a correct word often has no candidate.
        return []
    from rapidfuzz.distance import OSA

    return [term for term in terms if OSA.distance(token, term) <= max_distance]


def find_closest_terms(token: str, list_candidates: Callable[[int], Iterable[str]]) -> list[str]:
    """Return the other terms at the smallest allowed edit distance from `token`, except stop words.

    `list_candidates` returns a superset of the terms within a distance.
    """
    for distance in range(1, get_max_edit_distance(token) + 1):
        # Two edits that include the first letter make an unrelated word (planning: scanning).
        prefix = "" if distance == 1 else token[0]
        candidates = {term for term in list_candidates(distance) if term.startswith(prefix)} - {token}
        matches = select_within_distance(token, candidates, distance)
        if terms := sorted(term for term in matches if not is_stop_word(term)):
            return terms
    return []
