"""The filters before the edit distance never drop a similar spelling."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from oc_tui.search.edit_distance import find_closest_terms, select_within_distance

WORDS = st.text("abcü", min_size=1, max_size=6)


@given(WORDS, st.lists(WORDS, max_size=40), st.integers(1, 2))
def test_selection_equals_comparing_every_candidate(token, candidates, max_distance):
    expected = [term for term in candidates if OSA.distance(token, term) <= max_distance]
    assert select_within_distance(token, candidates, max_distance) == expected


@pytest.mark.parametrize(
    ("token", "candidates", "expected"),
    [
        pytest.param("plannign", ["planning", "planing", "plannign"], ["planning"], id="one edit wins"),
        pytest.param("planning", ["scanning", "planting", "plating"], ["planting"], id="two edits lose"),
        pytest.param("planning", ["scanning", "plating"], ["plating"], id="two edits keep the first letter"),
        pytest.param("dokcre", ["docker"], [], id="a short word allows one edit"),
    ],
)
def test_find_closest(token, candidates, expected):
    assert find_closest_terms(token, lambda _: candidates) == expected
