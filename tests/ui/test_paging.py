"""Paged sequences and key names, without an app."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.ui.keys import format_key, is_valid_key
from oc_tui.ui.paging import PagedSequence


def create_sequence(length):
    items = list(range(1, length + 1))
    sequence = PagedSequence(lambda offset, limit: items[offset : offset + limit], 5)
    sequence.load_page()
    return sequence


@given(st.integers(0, 40), st.integers(0, 60), st.integers(0, 60))
def test_find_nearby_item_returns_the_item_or_a_valid_index(length, expected_index, previous_index):
    sequence = create_sequence(length)
    index = sequence.find_nearby_item(lambda item: item == expected_index + 1, previous_index)
    if expected_index < length and abs(expected_index - previous_index) <= 5:
        assert index == expected_index
    assert index < max(1, length)
    assert sequence.length <= length + 1


@given(st.integers(0, 200), st.integers(0, 400))
def test_fetch_last_page_finds_the_end_from_any_estimate(length, estimated_length):
    sequence = create_sequence(length)
    sequence.store_page(sequence.fetch_last_page(estimated_length, lambda: False))
    assert (sequence.length, sequence.is_length_exact) == (length, True)
    assert sequence.get_item(length - 1) == (length or None)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        *(("ctrl+s", "^s"), ("f2", "F2"), ("alt+left", "alt+←"), ("G", "G"), ("+", "+")),
        *(("slash", "/"), ("at", "@"), ("question_mark", "?"), ("escape", "esc"), ("ctrl+@", "^space")),
    ],
)
def test_format_key(key, expected):
    assert is_valid_key(key)
    assert format_key(key) == expected


@pytest.mark.parametrize("key", ["ctl+y", "f99", "copy", "ctrl+"])
def test_invalid_key_names(key):
    assert not is_valid_key(key)
