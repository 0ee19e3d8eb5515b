"""Predicts the next character of a query from the frequencies of words in chat."""

import re
from collections import Counter

from oc_tui.index.snapshot import Snapshot
from oc_tui.index.text_schema import CHAT_FIELD

MAX_PREDICTION_COUNT = 5
MIN_PROBABILITY = 0.03

_SAMPLE_TERM_COUNT = 100


def predict_next_queries(snapshot: Snapshot, query: str) -> list[str]:
    """Return `query` with each likely next letter or a space, the most likely first.

    There is no prediction unless the last word has only Latin letters, or has not begun.
    """
    prefix = query.rpartition(" ")[2].lower()
    if not re.fullmatch("[a-z]*", prefix):
        return []
    characters = snapshot.memoize(("successors", prefix), lambda: _list_successors(snapshot, prefix))
    return [query + character for character in characters]


def _list_successors(snapshot: Snapshot, prefix: str) -> list[str]:
    frequencies = Counter[str]()
    for term, frequency in snapshot.list_term_frequencies(CHAT_FIELD, prefix, _SAMPLE_TERM_COUNT):
        if term.isascii() and term.islower():
            frequencies[term[len(prefix) : len(prefix) + 1] or " "] += frequency
    return [
        character
        for character, frequency in frequencies.most_common(MAX_PREDICTION_COUNT)
        if frequency >= MIN_PROBABILITY * frequencies.total()
    ]
