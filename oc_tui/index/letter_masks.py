"""Narrows many terms of one length to the few that can be within a small edit distance of a token.

The mask of a letter is an integer with one bit for each term that contains it. An edit removes at most
one letter and adds at most one, so a few bit operations reject nearly all terms at once.
"""

import re
from collections.abc import Iterable
from functools import reduce
from operator import or_

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_MIN_TERM_COUNT = 200


def build_letter_masks(terms: list[str]) -> bytes:
    """Return the concatenated masks of `terms` of one length; none if they are few enough to compare."""
    if len(terms) < _MIN_TERM_COUNT:
        return b""
    characters, term_length = "".join(terms).encode("ascii", "replace"), len(terms[0])
    columns = [characters[offset::term_length] for offset in range(term_length)]
    masks = []
    for letter in _LETTERS.encode():
        digit_table = b"0" * letter + b"1" + b"0" * (255 - letter)
        # The bitwise OR of ASCII binary digits is again such a digit.
        digits = reduce(or_, [int.from_bytes(column.translate(digit_table)) for column in columns])
        masks.append(int(digits.to_bytes(len(terms)), 2).to_bytes(len(terms) // 8 + 1))
    return b"".join(masks)


def select_fuzzy_candidates(
    token: str, max_distance: int, term_length: int, term_lines: memoryview, letter_masks: memoryview
) -> list[str]:
    """Return a superset of the terms within `max_distance`.

    In `term_lines`, a newline precedes each term, and all terms have the same number of bytes.
    """
    if not letter_masks:
        return str(term_lines, errors="replace").split()
    line_size = bytes(term_lines[1 : 4 * term_length + 2]).find(b"\n") + 1
    term_count, length_difference = (len(term_lines) - 1) // line_size, term_length - len(token)
    mask_size = len(letter_masks) // len(_LETTERS)
    full_mask = (1 << term_count) - 1
    masks = {
        letter: int.from_bytes(letter_masks[index * mask_size : (index + 1) * mask_size])
        for index, letter in enumerate(_LETTERS)
    }
    missing_letter_masks = [full_mask ^ mask for letter, mask in masks.items() if letter in token]
    extra = [mask for letter, mask in masks.items() if letter not in token]
    # An insertion cannot explain a missing letter, nor a deletion an extra one.
    rejected = _find_frequent_bits(missing_letter_masks, max_distance - max(length_difference, 0))
    rejected |= _find_frequent_bits(extra, max_distance + min(length_difference, 0))
    offsets = (bit.start() * line_size for bit in re.finditer("0", f"{rejected:0{term_count}b}"))
    return [str(term_lines[offset + 1 : offset + line_size], errors="replace") for offset in offsets]


def _find_frequent_bits(masks: Iterable[int], max_count: int) -> int:
    """Return the bits that are set in more than `max_count` of `masks`."""
    overflow_masks = [0] * (max_count + 1)
    for mask in masks:
        for count in range(max_count, 0, -1):
            overflow_masks[count] |= overflow_masks[count - 1] & mask
        overflow_masks[0] |= mask
    return overflow_masks[max_count]
