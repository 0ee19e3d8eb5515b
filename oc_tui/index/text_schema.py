"""The schema and files of the tantivy index, which has one document for each distinct message."""

import os
import re
from collections.abc import Iterable
from functools import cache

from tantivy import (
    FieldType,
    Index,
    Query,
    Schema,
    SchemaBuilder,
    TextAnalyzer,
    TextAnalyzerBuilder,
    Tokenizer,
)

from oc_tui.errors import CorruptIndexError
from oc_tui.index.boolean_queries import build_disjunction
from oc_tui.index.fingerprint import compute_checksum
from oc_tui.index.library_errors import translate_library_errors

CHAT_FIELD = "chat"
"""Prompts, replies and shell commands."""
COMMAND_FIELD = "command"
"""Shell commands, both executed and suggested."""
NON_CHAT_FIELD = "non_chat"
"""All other text, without CJK. It has no positions, which would double the size of the index, and no
term frequencies, since repetition in a log does not make it more relevant."""
NON_CHAT_CJK_FIELD = "non_chat_cjk"
"""The CJK runs of that text, with a position for each character."""
DOTTED_NUMBER_FIELD = "dotted_numbers"
"""IP addresses and version numbers. Every long log has all of their parts somewhere."""
DOTTED_NUMBER_PATTERN = r"\.[0-9]++(?:\.[0-9]++)+"
"""It omits the first number, because `re` skips ahead quickly only to a literal."""
ABSENT_LETTERS_FIELD = "absent_letters"
"""The ASCII letters that a message lacks. Most of the vocabulary contains any given letter."""
COMMON_SUBSTRING_FIELD = "common_substrings"
"""See `oc_tui.index.common_substrings`."""
PUNCTUATION_FIELD = "punctuation"
"""See `oc_tui.index.punctuation`."""
EVERY_DOCUMENT_TERM = "0"
"""Every document has this term in ABSENT_LETTERS_FIELD, so its frequency counts deleted documents too."""

UID_FIELD = "uid"
DIGEST_FIELD = "text_digest"
SESSION_SET_FIELD = "session_set_id"
PASSAGE_FIELD = "passage"
POSITION_FIELD = "position"
"""See `oc_tui.index.passages`."""
FACETS_FIELD = "facets"
SENDER_FIELD = "sender"
TIME_FIELD = "time"

MAX_DISJUNCTION_TERM_COUNT = 1200
"""Up to about this size, a disjunction is faster than a term set, which builds an automaton."""

_WORD_TOKENIZER = "words"
_CHARACTER_TOKENIZER = "characters"
"""tantivy gives every n-gram the position 0, so a field with this tokenizer can match no phrase."""
_WHITESPACE_TOKENIZER = "split"


@cache
def get_schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_text_field(CHAT_FIELD, tokenizer_name=_WORD_TOKENIZER)
    builder.add_text_field(COMMAND_FIELD, tokenizer_name=_WORD_TOKENIZER)
    builder.add_text_field(NON_CHAT_FIELD, tokenizer_name=_WORD_TOKENIZER, index_option="basic")
    builder.add_text_field(NON_CHAT_CJK_FIELD, tokenizer_name=_WHITESPACE_TOKENIZER)
    builder.add_text_field(ABSENT_LETTERS_FIELD, tokenizer_name=_CHARACTER_TOKENIZER, index_option="basic")
    for name in (DOTTED_NUMBER_FIELD, COMMON_SUBSTRING_FIELD, PUNCTUATION_FIELD):
        builder.add_text_field(name, tokenizer_name=_WHITESPACE_TOKENIZER, index_option="basic")
    for name in (FACETS_FIELD, SENDER_FIELD):
        builder.add_text_field(name, fast=True, tokenizer_name="raw", index_option="basic")
    for name in (UID_FIELD, DIGEST_FIELD, SESSION_SET_FIELD):
        builder.add_unsigned_field(name, indexed=True, fast=True)
    builder.add_unsigned_field(PASSAGE_FIELD, indexed=True)
    for name in (POSITION_FIELD, TIME_FIELD):
        builder.add_unsigned_field(name, fast=True)
    return builder.build()


@cache
def get_analyzer() -> TextAnalyzer:
    """Return the analyzer that splits normalized text into terms."""
    return TextAnalyzerBuilder(Tokenizer.simple()).build()


def build_term_query(field: str, value: object) -> Query:
    return Query.term_query(get_schema(), field, value, "basic")


def build_term_set_clauses(field: str, values: Iterable[object]) -> list[Query]:
    """Return the clauses of a disjunction. One flat disjunction is a third faster than nested ones."""
    unique_values = set(values)
    if len(unique_values) > MAX_DISJUNCTION_TERM_COUNT:
        return [Query.term_set_query(get_schema(), field, list(unique_values))]
    return [build_term_query(field, value) for value in unique_values]


def build_term_set_query(field: str, values: Iterable[object]) -> Query:
    """Every match has the score 1."""
    return Query.const_score_query(build_disjunction(build_term_set_clauses(field, values)), 1.0)


def build_range_query(field: str, start: int, end: int) -> Query:
    return Query.range_query(get_schema(), field, FieldType.Unsigned, start, end, include_upper=False)


def get_index_directory(generation_directory: str) -> str:
    return os.path.join(generation_directory, "text")


def create_index(generation_directory: str) -> None:
    index_directory = get_index_directory(generation_directory)
    os.mkdir(index_directory)
    with translate_library_errors():
        Index(get_schema(), index_directory)


def open_index(generation_directory: str) -> Index:
    with translate_library_errors():
        index = Index.open(get_index_directory(generation_directory))
    index.register_tokenizer(_WORD_TOKENIZER, get_analyzer())
    index.register_tokenizer(_CHARACTER_TOKENIZER, TextAnalyzerBuilder(Tokenizer.ngram(1, 1)).build())
    index.register_tokenizer(_WHITESPACE_TOKENIZER, TextAnalyzerBuilder(Tokenizer.whitespace()).build())
    return index


def read_opstamp(generation_directory: str) -> int:
    """Return the id of the last commit. Segment merges do not change it."""
    path = os.path.join(get_index_directory(generation_directory), "meta.json")
    try:
        with open(path, "rb") as file:
            return int(re.findall(rb'"opstamp": (\d+)', file.read())[-1])
    except (OSError, IndexError):
        raise CorruptIndexError(f"{path} is missing or has no opstamp") from None


def compute_index_checksum(generation_directory: str) -> int:
    """Return a checksum of the files' sizes and times. tantivy does not verify files when it reads them."""
    try:
        entries = os.scandir(get_index_directory(generation_directory))
        files = [(entry.name, entry.stat()) for entry in entries if not entry.name.startswith(".")]
    except OSError:
        return 0
    return compute_checksum(sorted((name, status.st_size, status.st_mtime_ns) for name, status in files))
