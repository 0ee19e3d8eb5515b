"""Writes the vocabulary's file, and the catalog's list of its blocks."""

import os
import sqlite3
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from tantivy import Searcher

from oc_tui.index.letter_masks import build_letter_masks
from oc_tui.index.library_errors import translate_library_errors
from oc_tui.index.text_schema import CHAT_FIELD, NON_CHAT_FIELD, get_analyzer
from oc_tui.index.vocabulary import (
    FIELDS,
    HEX_SECTION,
    MIXED_LENGTH,
    UMLAUT_SECTION,
    WORD_SECTION,
    Block,
    get_vocabulary_path,
    is_hex,
)
from oc_tui.text.normalize import get_cjk_run_pattern

_BLOCK_TERM_COUNT = 50_000
_LARGE_DOCUMENT_COUNT = 100_000

_GroupKey = tuple[str, str, int, int]
"""The field, the section, and the length of the terms in characters and in bytes."""
_TermGroups = defaultdict[_GroupKey, list[str]]


def rewrite_vocabulary(database: sqlite3.Connection, generation_directory: str, searcher: Searcher) -> None:
    """The catalog must have committed that the vocabulary is incomplete. Open snapshots keep their file."""
    with translate_library_errors():
        database.execute("DELETE FROM vocabulary")
        with suppress(FileNotFoundError):
            os.unlink(get_vocabulary_path(generation_directory))
    _append_blocks(database, generation_directory, _generate_all_groups(searcher))


def extend_vocabulary(
    database: sqlite3.Connection,
    generation_directory: str,
    searcher: Searcher,
    text_by_field: Mapping[str, str],
) -> None:
    """Add the terms of new documents that `searcher` lacks."""
    groups: _TermGroups = defaultdict(list)
    for index, field in enumerate(FIELDS):
        with translate_library_errors():
            new_terms = [
                term
                for term in set(get_analyzer().analyze(text_by_field[field]))
                if not any(searcher.doc_freq(listed_field, term) for listed_field in FIELDS[: index + 1])
            ]
        _group_terms(field, new_terms, groups)
    if groups:
        _append_blocks(database, generation_directory, groups.items())


def _generate_all_groups(searcher: Searcher) -> Iterator[tuple[_GroupKey, list[str]]]:
    """A large index is read one initial character at a time, to bound memory."""
    prefixes = [""]
    if searcher.num_docs > _LARGE_DOCUMENT_COUNT:
        characters = get_cjk_run_pattern().sub("", "".join(map(chr, range(0x20000))))
        prefixes = [character for character in characters if unicodedata.category(character)[0] in "LMN"]
    groups: _TermGroups = defaultdict(list)
    for prefix in prefixes:
        chat_terms = dict(searcher.terms_with_prefix(CHAT_FIELD, prefix))
        non_chat_terms = searcher.terms_with_prefix(NON_CHAT_FIELD, prefix)
        if chat_terms or non_chat_terms:
            _group_terms(CHAT_FIELD, chat_terms, groups)
            _group_terms(
                NON_CHAT_FIELD, [term for term, _ in non_chat_terms if term not in chat_terms], groups
            )
            for key in [key for key, terms in groups.items() if len(terms) >= _BLOCK_TERM_COUNT]:
                yield key, groups.pop(key)
    yield from groups.items()


def _group_terms(field: str, terms: Iterable[str], groups: _TermGroups) -> None:
    for term in terms:
        section, byte_count = WORD_SECTION, len(term)
        if not term.isascii():
            byte_count = len(term.encode())
            if "ä" in term or "ö" in term or "ü" in term:
                section = UMLAUT_SECTION
        elif is_hex(term):
            section = HEX_SECTION
        if section == HEX_SECTION or len(term) >= MIXED_LENGTH:
            groups[field, section, MIXED_LENGTH, 0].append(term)
        else:
            groups[field, section, len(term), byte_count].append(term)


def _append_blocks(
    database: sqlite3.Connection, generation_directory: str, groups: Iterable[tuple[_GroupKey, list[str]]]
) -> None:
    """Bytes that a crash left at the end of the file belong to no block."""
    with translate_library_errors(), open(get_vocabulary_path(generation_directory), "ab") as file:
        for (field, section, term_length, _), terms in groups:
            start = file.tell()
            masks_start = start + file.write("\n".join(["", *terms, ""]).encode())
            end_offset = masks_start + file.write(
                build_letter_masks(terms) if term_length < MIXED_LENGTH else b""
            )
            block = Block(field, section, term_length, start, masks_start, end_offset)
            database.execute("INSERT INTO vocabulary VALUES (?, ?, ?, ?, ?, ?)", block)
        file.flush()
        os.fsync(file.fileno())
