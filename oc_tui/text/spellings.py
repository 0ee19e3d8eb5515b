"""The spellings of umlauts that match each other."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

_UMLAUTS = (("a", "ä"), ("o", "ö"), ("u", "ü"))
_ASCII_SPELLINGS = {umlaut: f"{vowel}e?" for vowel, umlaut in _UMLAUTS}
_ALTERNATIVES = {
    **{vowel: (vowel, umlaut) for vowel, umlaut in _UMLAUTS},
    **{f"{vowel}e": (f"{vowel}e", f"{umlaut}e", umlaut) for vowel, umlaut in _UMLAUTS},
    **{umlaut: (umlaut, vowel, f"{vowel}e") for vowel, umlaut in _UMLAUTS},
}
_ASCII_ALTERNATIVES = {unit: list(filter(str.isascii, choices)) for unit, choices in _ALTERNATIVES.items()}
_MAX_SPELLING_COUNT = 256
_SPELLING_UNIT_PATTERN = "[aou]e|(?s:.)"
_SPELLINGS = {
    substring: f"[{''.join(choices)}]"
    if len(choices) == 2
    else f"(?:{'|'.join(sorted(choices, key=len)[::-1])})"
    for substring, choices in _ALTERNATIVES.items()
}


def build_spelling_pattern(normalized: str, is_text_ascii: bool = False) -> str:
    """Return a pattern, valid in Python and tantivy, under which `ü`, `u` and `ue` match each other."""
    spellings = _ASCII_SPELLINGS if is_text_ascii else _SPELLINGS
    return "".join(
        spellings.get(substring) or re.escape(substring)
        for substring in re.findall(_SPELLING_UNIT_PATTERN, normalized)
    )


def list_spellings(normalized: str) -> list[str] | None:
    """Return the strings that `build_spelling_pattern` matches, or None if they are too many."""
    return _combine_choices(normalized, _ALTERNATIVES)


def list_ascii_spellings(normalized: str) -> list[str] | None:
    """Like `list_spellings`, but only those without umlauts."""
    return _combine_choices(normalized, _ASCII_ALTERNATIVES)


def _combine_choices(normalized: str, alternatives: Mapping[str, Sequence[str]]) -> list[str] | None:
    choices = [
        alternatives.get(substring, (substring,))
        for substring in re.findall(_SPELLING_UNIT_PATTERN, normalized)
    ]
    return list(map("".join, product(*choices))) if prod(map(len, choices)) <= _MAX_SPELLING_COUNT else None
