"""Finds the keywords of all detectors in one pass, so that most text needs no pattern."""

from functools import cache, lru_cache

from ahocorasick_rs import AhoCorasick, Implementation

from oc_tui.masking import known_patterns, kubernetes, private_keys, prose, vendor_keys
from oc_tui.masking.names import NAME_KEYWORDS

_KEYWORDS = NAME_KEYWORDS.union(
    known_patterns.KEYWORDS, kubernetes.KEYWORDS, private_keys.KEYWORDS, prose.KEYWORDS, vendor_keys.KEYWORDS
)

MAX_KEYWORD_LENGTH = max(map(len, _KEYWORDS))


def convert_to_lowercase(text: str) -> str:
    """Return `text` in lowercase, with the same offsets. Only "İ" has a longer lowercase form."""
    return text.replace("İ", "i").lower()


@lru_cache(64)
def find_keywords(text: str) -> frozenset[str]:
    """Return the keywords in `text`, in any case. The cache serves the slices that make up one screen."""
    try:
        lowercase = convert_to_lowercase(text)
        return frozenset(_build_matcher().find_matches_as_strings(lowercase, overlapping=True))
    except UnicodeEncodeError:  # A lone surrogate, from a file name or an argument.
        return find_keywords(text.encode(errors="replace").decode())


@cache
def _build_matcher() -> AhoCorasick:
    """A DFA takes 2 ms longer to build than an NFA, and searches 2.5 times as fast."""
    return AhoCorasick(_KEYWORDS, store_patterns=True, implementation=Implementation.DFA)
