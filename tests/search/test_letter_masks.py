"""The letter masks may keep too many terms, but never drop a similar spelling."""

import random

from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from oc_tui.index.letter_masks import build_letter_masks, select_fuzzy_candidates

LETTERS = "abcdefgzü1д"


@given(st.text(LETTERS, min_size=4, max_size=10), st.integers(1, 2), st.integers(0, 2**32))
def test_every_similar_term_is_a_candidate(token, max_distance, seed):
    rng, terms = random.Random(seed), set()
    for _ in range(1500):
        letters = list(token)
        for _ in range(rng.randint(0, 4)):
            offset = rng.randrange(len(letters) + 1)
            transposed_letters = letters[offset : offset + 2][::-1]
            letters[offset : offset + rng.randint(0, 2)] = rng.choice(
                [[], [rng.choice(LETTERS)], transposed_letters]
            )
        terms.add("".join(letters))
    for length, byte_count in {(len(term), len(term.encode())) for term in terms}:
        if abs(length - len(token)) > max_distance:
            continue
        unrelated_term = "ж" * (byte_count - length) + "uvwxyqrstjkl"[: 2 * length - byte_count]
        row = sorted(term for term in terms if (len(term), len(term.encode())) == (length, byte_count))
        row += [unrelated_term] * 200
        term_lines = memoryview("\n".join(["", *row, ""]).encode())
        candidates = select_fuzzy_candidates(
            token, max_distance, length, term_lines, memoryview(build_letter_masks(row))
        )
        assert (
            {term for term in row if OSA.distance(token, term) <= max_distance} <= set(candidates) <= set(row)
        )
        assert unrelated_term not in candidates or not unrelated_term.isascii()
