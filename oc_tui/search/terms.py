"""The words of a query, and where they match in a text. This defines a match; the index only narrows."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from oc_tui.index.message_content import SearchableText, list_searchable_texts
from oc_tui.index.text_schema import get_analyzer
from oc_tui.models import Message, Span
from oc_tui.query.parser import Term
from oc_tui.search.word_forms import is_stop_word
from oc_tui.text.normalize import (
    BREAK_TOKEN,
    NormalizedText,
    get_cjk_run_pattern,
    is_cjk,
    lower_ascii,
    normalize_text,
    separate_tokens,
)
from oc_tui.text.spellings import build_spelling_pattern

MAX_LOOKUP_LENGTH = 24
"""Only this much of a longer token is looked up, because tantivy limits the size of a pattern."""
MAX_TOKEN_COUNT = 32
"""Only this many tokens of one term are looked up. The candidates are then verified."""
MAX_SHORT_LENGTH = 2
"""A token of up to this length occurs inside a large part of the vocabulary."""


def build_whole_word_pattern(word: str) -> str:
    """The letters precede the lookbehind, so that `re` can skip ahead to them."""
    escaped = re.escape(word)
    return escaped if is_cjk(word) else f"{escaped}(?<![a-z0-9äöü]{escaped})(?![a-z0-9äöü])"


def tokenize(normalized: str) -> list[str]:
    return get_analyzer().analyze(separate_tokens(normalized))


class QueryTerm:
    """Matches wherever its text occurs after normalization or, if `is_literal`, ignoring only case.

    `corrections` maps a token to other spellings, which match as whole words.
    """

    def __init__(
        self, typed: str, is_quoted: bool = False, corrections: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self.typed, self.is_quoted, self.corrections = typed, is_quoted, corrections or {}
        self.normalized = normalize_text(typed)
        self.tokens = tokenize(self.normalized)[:MAX_TOKEN_COUNT]
        if self.tokens[-1:] == [BREAK_TOKEN]:
            self.tokens.pop()
        self.is_literal = is_quoted or not self.tokens

    @property
    def is_plain(self) -> bool:
        """Whether the index alone decides which messages match."""
        if self.is_literal or "".join(self.tokens) != self.normalized:
            return False
        is_one_token = len(self.tokens) == 1 and len(self.normalized) <= MAX_LOOKUP_LENGTH
        return is_one_token or all(map(is_cjk, self.tokens))

    @cached_property
    def is_stop_word(self) -> bool:
        return not self.is_quoted and bool(self.tokens) and all(map(is_stop_word, self.tokens))

    @property
    def needle(self) -> bytes:
        """Bytes that every matching text contains once its ASCII letters are lowered. It may be empty."""
        has_case = any(character.lower() != character.upper() for character in self.typed)
        if not self.is_literal or (has_case and not self.typed.isascii()):
            return b""
        return self.typed.encode(errors="surrogatepass").lower()

    def occurs_in(self, text: NormalizedText) -> bool:
        if self.typed.isascii() and self.typed in text.source:  # Normalizing takes ten times as long.
            return True
        pattern, subject = self._select_pattern(text)
        return bool(
            pattern.search(subject) or (self.corrections and self._corrected_pattern.search(text.text))
        )

    def find_spans(self, text: NormalizedText) -> Iterator[Span]:
        """Yield the spans of `text.source` that match as typed."""
        pattern, subject = self._select_pattern(text)
        spans = (match.span() for match in pattern.finditer(subject))
        return spans if self.is_literal else map(text.map_to_source, spans)

    def find_corrected_spans(self, text: NormalizedText) -> Iterator[Span]:
        matches = self._corrected_pattern.finditer(text.text) if self.corrections else ()
        return (text.map_to_source(match.span()) for match in matches)

    def _select_pattern(self, text: NormalizedText) -> tuple[re.Pattern[str], str]:
        """A pattern without character sets or case folding is ten times as fast."""
        if not self.is_literal:
            return self._ascii_pattern if text.text.isascii() else self._pattern, text.text
        return self._literal_pattern, lower_ascii(text.source) if self.typed.isascii() else text.source

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(build_spelling_pattern(self.normalized))

    @cached_property
    def _ascii_pattern(self) -> re.Pattern[str]:
        return re.compile(build_spelling_pattern(self.normalized, is_text_ascii=True))

    @cached_property
    def _literal_pattern(self) -> re.Pattern[str]:
        if self.typed.isascii():
            return re.compile(re.escape(self.typed.lower()))
        return re.compile(re.escape(self.typed), re.IGNORECASE)

    @cached_property
    def _corrected_pattern(self) -> re.Pattern[str]:
        substrings, offset = [], 0
        for token in self.tokens:
            if (start := self.normalized.find(token, offset)) >= 0:
                choices = list(map(build_whole_word_pattern, self.corrections.get(token, ())))
                if len(self.tokens) > 1:
                    choices.append(build_spelling_pattern(token))
                substrings += [re.escape(self.normalized[offset:start]), f"(?:{'|'.join(choices)})"]
                offset = start + len(token)
        return re.compile("".join(substrings) + re.escape(self.normalized[offset:]))


class TermSet(NamedTuple):
    """With `per_command`, a message matches only if one of its shell commands does on its own."""

    required: Sequence[QueryTerm]
    excluded: Sequence[QueryTerm] = ()
    per_command: bool = False

    @property
    def is_plain(self) -> bool:
        return all(term.is_plain for term in self.required)

    @property
    def cache_key(self) -> object:
        """Term sets with equal keys have the same matches."""
        return self.per_command, *(
            [(term.typed, term.is_quoted, term.corrections) for term in terms]
            for terms in (self.required, self.excluded)
        )

    def matches_text(self, source: str) -> bool:
        text = NormalizedText(source)
        return all(term.occurs_in(text) for term in self.required) and not any(
            term.occurs_in(text) for term in self.excluded
        )

    def matches_message(self, message: Message, part_kinds: frozenset[str] | None) -> bool:
        sources = [searchable.text for searchable in self.list_texts(message, part_kinds)]
        return any(map(self.matches_text, sources if self.per_command else ["\0".join(sources)]))

    def list_texts(self, message: Message, part_kinds: frozenset[str] | None) -> list[SearchableText]:
        return list_searchable_texts(message, frozenset({"command"}) if self.per_command else part_kinds)


def build_term_set(words: Iterable[Term], per_command: bool = False) -> TermSet:
    """CJK is typed without spaces, so a required word is split wherever CJK meets other text."""
    required: dict[tuple[str, bool], QueryTerm] = {}
    excluded: dict[tuple[str, bool], QueryTerm] = {}
    for word in words:
        substrings = [word.values[0]]
        if not (word.quoted or word.negated or substrings[0].isascii()):
            runs = get_cjk_run_pattern().split(unicodedata.normalize("NFKC", substrings[0]))
            if len(runs) > 1:
                substrings = [run.strip(",.:;?!、。") for run in runs if any(map(str.isalnum, run))]
        for substring in substrings:
            term = QueryTerm(substring, word.quoted)
            (excluded if word.negated else required)[substring, word.quoted] = term
    return TermSet(list(required.values()), list(excluded.values()), per_command)
