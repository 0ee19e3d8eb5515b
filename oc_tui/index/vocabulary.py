"""The list of indexed terms, in which substrings and similar spellings are looked up.

Scanning it is a hundred times as fast as tantivy's regex query, which replaces it while it is incomplete.
It may hold terms that no document has any more. It is a file of blocks, which the catalog lists: mapping
the file takes a fifth of the time of reading the same bytes from SQLite.
"""

import mmap
import os
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from oc_tui.errors import CorruptIndexError
from oc_tui.index.letter_masks import select_fuzzy_candidates
from oc_tui.index.text_schema import CHAT_FIELD, NON_CHAT_FIELD, get_index_directory

FIELDS = (CHAT_FIELD, NON_CHAT_FIELD)
"""A term is listed under the first of these that has it."""

HEX_SECTION, UMLAUT_SECTION, WORD_SECTION = "hex", "umlaut", "word"
"""Hashes and numbers are half of all terms, and few tokens can occur in one."""

MIXED_LENGTH = 100
"""The `term_length` of a block of hex terms, or of terms with this length or more."""

TERM_BOUNDARY = "\n"

_HEX_DIGITS = "0123456789abcdef"


class Block(NamedTuple):
    """The file has terms from `start`, each between two newlines, and their letter masks from `masks_start`.

    Unless `term_length` is MIXED_LENGTH, all terms have that many characters, and equally many bytes.
    """

    field: str
    section: str
    term_length: int
    start: int
    masks_start: int
    end_offset: int


VOCABULARY_SCHEMA = f"CREATE TABLE vocabulary ({', '.join(Block._fields)});"


def is_hex(text: str) -> bool:
    return not text.strip(_HEX_DIGITS)


def get_vocabulary_path(generation_directory: str) -> str:
    """The file is beside tantivy's, so that their checksum covers it."""
    return os.path.join(get_index_directory(generation_directory), "vocabulary")


def map_vocabulary_file(generation_directory: str) -> mmap.mmap | bytes:
    """Return the content of the file, which is empty if there is none."""
    try:
        with open(get_vocabulary_path(generation_directory), "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek(1) else b""
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise CorruptIndexError(f"cannot map the vocabulary in {generation_directory}: {error}") from error


class Vocabulary:
    def __init__(self, content: mmap.mmap | bytes, blocks: list[Block]) -> None:
        self._content, self._view, self._blocks = content, memoryview(content), blocks

    def find_terms_containing(self, field: str, section: str, substrings: list[str]) -> Iterator[str]:
        """A substring may start or end with TERM_BOUNDARY."""
        content = self._content
        for block, matches in self._find_matches(field, section, substrings):
            line_end = 0
            for _, offset, _ in matches:
                if (offset := block.start + offset + 1) > line_end:
                    line_end = content.find(b"\n", offset)
                    yield content[content.rfind(b"\n", 0, offset) + 1 : line_end].decode(errors="replace")

    def has_more_occurrences(self, field: str, section: str, substrings: list[str], max_count: int) -> bool:
        """Return whether `substrings` occur more than `max_count` times. It decodes no term."""
        counts = (len(matches) for _, matches in self._find_matches(field, section, substrings))
        return any(total > max_count for total in accumulate(counts))

    def _find_matches(
        self, field: str, section: str, substrings: list[str]
    ) -> Iterator[tuple[Block, list[tuple[int, int, int]]]]:
        matcher = BytesAhoCorasick([substring.encode() for substring in substrings])
        min_length = min(len(substring.strip(TERM_BOUNDARY)) for substring in substrings)
        for block in self._select_blocks(field, section, min_length):
            yield block, matcher.find_matches_as_indexes(self._view[block.start : block.masks_start])

    def read_term_lines(self, field: str, section: str, min_length: int) -> str:
        blocks = self._select_blocks(field, section, min_length)
        return b"".join([self._view[block.start : block.masks_start] for block in blocks]).decode(
            errors="replace"
        )

    def list_fuzzy_candidates(self, token: str, max_distance: int) -> list[str]:
        """Return a superset of the terms within `max_distance` edits, except hashes and numbers."""
        return [
            term
            for _, _, term_length, start, masks_start, end_offset in self._blocks
            if abs(term_length - len(token)) <= max_distance
            for term in select_fuzzy_candidates(
                token,
                max_distance,
                term_length,
                self._view[start:masks_start],
                self._view[masks_start:end_offset],
            )
        ]

    def _select_blocks(self, field: str, section: str, min_length: int) -> Iterable[Block]:
        return (
            block
            for block in self._blocks
            if block.term_length >= min_length and block.section == section and block.field == field
        )
