"""Splits a long text, so that a list of the matches in one part has a bounded size."""

from collections.abc import Iterator

WINDOW_LENGTH = 100_000


def split_windows(text: str, overlap: int) -> Iterator[str]:
    """Any substring of up to `overlap` + 1 characters is within one window."""
    return (text[start : start + WINDOW_LENGTH + overlap] for start in range(0, len(text), WINDOW_LENGTH))
