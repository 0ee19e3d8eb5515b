import pytest

from tests.masking.corpus import (
    expand_template,
    find_false_negatives,
    find_false_positives,
    is_fully_masked,
    load_texts,
)

CORPUS_NAMES = "abcde"


@pytest.mark.parametrize("corpus_name", CORPUS_NAMES)
def test_recall_is_at_least_95_percent(corpus_name):
    marked_texts = load_texts(f"{corpus_name}_secrets.txt")
    assert len(marked_texts) >= 100
    assert all("«" in marked_text for marked_text in marked_texts)
    false_negatives = find_false_negatives(marked_texts)
    assert len(false_negatives) <= 0.05 * len(marked_texts), false_negatives


@pytest.mark.parametrize("corpus_name", CORPUS_NAMES)
def test_false_positive_rate_is_at_most_5_percent(corpus_name):
    texts = load_texts(f"{corpus_name}_harmless.txt")
    assert len(texts) >= 100
    false_positives = find_false_positives(texts)
    assert len(false_positives) <= 0.05 * len(texts), false_positives


def test_partly_masked_secret_is_a_false_negative():
    assert is_fully_masked(expand_template("ghp_«‹a36›»"))
    assert not is_fully_masked(expand_template("ghp_«‹a36› suffix»"))
