"""Finds the short stop words that a text contains, also inside other words.

Most questions have some, and each is inside thousands of indexed terms. Looking those up takes 100 ms in
a large index, so a document lists these substrings itself.
"""

from collections import defaultdict
from functools import cache

from ahocorasick_rs import AhoCorasick, Implementation

from oc_tui.text.spellings import list_spellings
from oc_tui.text.stop_words import ENGLISH_STOP_WORDS
from oc_tui.text.windows import split_windows

COMMON_SUBSTRINGS = frozenset(word for word in ENGLISH_STOP_WORDS if 2 <= len(word) <= 5)

_WINDOW_OVERLAP = 10


@cache
def _build_matcher() -> tuple[AhoCorasick, dict[str, list[str]]]:
    words_by_spelling = defaultdict(list)
    for word in COMMON_SUBSTRINGS:
        for spelling in list_spellings(word) or ():
            words_by_spelling[spelling].append(word)
    return AhoCorasick(
        words_by_spelling, store_patterns=True, implementation=Implementation.DFA
    ), words_by_spelling


def find_common_substrings(normalized: str) -> set[str]:
    matcher, words_by_spelling = _build_matcher()
    spellings: set[str] = set()
    for window in split_windows(normalized, _WINDOW_OVERLAP):
        spellings.update(matcher.find_matches_as_strings(window, overlapping=True))
    return {word for spelling in spellings for word in words_by_spelling[spelling]}
