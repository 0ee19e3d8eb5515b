"""Locates a query's words in text: highlights, the best match of a message, snippets and missing words."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from oc_tui.index.message_content import SearchableText
from oc_tui.masking import MASK_CHARACTER, mask_secrets
from oc_tui.models import Span
from oc_tui.search.terms import MAX_SHORT_LENGTH, QueryTerm, build_whole_word_pattern
from oc_tui.search.word_forms import CHINESE_STOP_WORD_PATTERN, is_hangul
from oc_tui.text.normalize import NormalizedText, is_cjk

EXACT_MATCH, PREFIX_MATCH, INSIDE_MATCH, CORRECTED_MATCH, RELATED_MATCH = range(5)
MATCH_KINDS = ("exact", "prefix", "inside", "corrected", "related")

MAX_OCCURRENCE_COUNT = 100
"""How many occurrences of one term are compared to choose the best."""
MAX_NEARBY_DISTANCE = 80
WINDOW_LENGTH = 50_000
"""A longer text is searched in windows, so that most of it takes the fast path for ASCII."""
MAX_STOP_WORD_TERM_COUNT = 3
"""Stop words are highlighted only in a query of up to this many terms."""

_PRIORITY_BY_KIND = {"user": 2, "assistant": 2, "command": 2, "thinking": 1, "call": 1}


Occurrence = tuple[Span, int]
"""A span and its quality, such as EXACT_MATCH. A named tuple takes longer to create than a match to find."""


class BestMatch(NamedTuple):
    """`kind` is the searchable kind of the part, or empty if no term occurs."""

    part_index: int = 0
    span: Span = (0, 0)
    kind: str = ""


class TextWindow:
    """The characters of `searchable` from `start` to `end`. They are copied and normalized on first use."""

    def __init__(self, searchable: SearchableText, start: int, end: int) -> None:
        self.searchable, self._start, self._end = searchable, start, end
        self._text: NormalizedText | None = None

    @property
    def text(self) -> NormalizedText:
        if self._text is None:
            self._text = NormalizedText(self.searchable.text[self._start : self._end])
        return self._text

    def locate_match(self, span: Span) -> BestMatch:
        """Convert a span of `text` to a match in the message part."""
        part_index, start, _, kind = self.searchable
        return BestMatch(part_index, _shift_span(span, start + self._start), kind)


class Highlighter:
    """`content_terms` are the `terms` that are not stop words. `related_words` are from the Scorer."""

    def __init__(
        self,
        terms: Sequence[QueryTerm],
        content_terms: Sequence[QueryTerm],
        related_words: Mapping[QueryTerm, Sequence[str]],
    ) -> None:
        self._terms, self._content_terms, self._related_words = terms, content_terms, related_words
        self._shown_terms = terms if len(terms) <= MAX_STOP_WORD_TERM_COUNT else content_terms
        self._anchors = sorted(content_terms, key=lambda term: (not term.corrections, -len(term.normalized)))

    def find_spans(self, source: str) -> list[Span]:
        """Return what to highlight, in order and without overlaps."""
        text, spans = NormalizedText(source), list[Span]()
        for term in self._shown_terms:
            occurrences = list(self._find_occurrences(term, text))
            is_stop_word = term not in self._content_terms
            if is_stop_word or len(term.normalized) <= MAX_SHORT_LENGTH:
                # These are inside many words, so matches at the start of a word take precedence.
                word_starts = [(span, quality) for span, quality in occurrences if quality <= PREFIX_MATCH]
                occurrences = word_starts if word_starts or is_stop_word else occurrences
            spans += [span for span, _ in occurrences]
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged

    def split_windows(self, texts: Iterable[SearchableText]) -> list[TextWindow]:
        """Return the texts, dialogue and commands first. Long ones are split at line breaks.

        Of one text, the windows with more terms verbatim come first, so that most need no normalizing.
        """
        windows = []
        for searchable in sorted(texts, key=lambda searchable: -_PRIORITY_BY_KIND.get(searchable.kind, 0)):
            start, source, spans = 0, searchable.text, list[Span]()
            while start < len(source):
                end = source.find("\n", start + WINDOW_LENGTH) + 1 or len(source)
                spans.append((start, end))
                start = end
            if len(spans) > 1:
                spans.sort(key=partial(self._count_absent_terms, source))
            windows += [TextWindow(searchable, *span) for span in spans]
        return windows

    def find_best_match(self, windows: Sequence[TextWindow]) -> BestMatch:
        """Choose by the number of terms close together, then by their quality, then by the kind of part."""
        terms = self._content_terms
        best_match, best_score = BestMatch(), (0, 0)
        for window in windows:
            for anchor in self._anchors:
                group: list[Occurrence] = []
                other_terms = [term for term in terms if term is not anchor]
                max_count = MAX_OCCURRENCE_COUNT // len(terms) + 1
                for occurrence in islice(self._find_occurrences(anchor, window.text), max_count):
                    group = [occurrence, *self._find_nearby(occurrence[0], window.text, other_terms)]
                    qualities = [quality for _, quality in group]
                    if (score := (len(group), -sum(qualities))) > best_score:
                        best_match, best_score = window.locate_match(min(group)[0]), score
                    if len(group) == len(terms) and {PREFIX_MATCH, INSIDE_MATCH}.isdisjoint(qualities):
                        return best_match
                if group:
                    break
        return best_match

    def classify_match(self, windows: Sequence[TextWindow]) -> str:
        """Return the match kind of the term that matches worst."""
        worst_quality = EXACT_MATCH
        for term in self._terms:
            occurrences = (
                occurrence for window in windows for occurrence in self._find_occurrences(term, window.text)
            )
            best_match = _select_best_occurrence(occurrences)
            worst_quality = max(worst_quality, best_match[1] if best_match else RELATED_MATCH)
        return MATCH_KINDS[worst_quality]

    def list_missing_words(self, sources: Sequence[str]) -> tuple[str, ...]:
        """Return the content words that occur in no form. Of a CJK sentence, return the absent pieces."""
        text, missing_words = NormalizedText("\0".join(sources)), list[str]()
        for term in self._content_terms:
            if term.occurs_in(text):
                continue
            if term.is_plain and is_cjk(term.normalized) and not is_hangul(term.normalized):
                missing_words += self._list_missing_substrings(term, text)
            elif not any(self._find_occurrences(term, text)):
                missing_words.append(term.typed)
        return tuple(missing_words)

    def find_corrections(self, windows: Sequence[TextWindow]) -> Iterator[tuple[str, str]]:
        """Yield the typed text and spelling of each term that occurs only corrected, except secrets."""
        for term in self._terms:
            if term.corrections and not any(any(term.find_spans(window.text)) for window in windows):
                for text in (window.text for window in windows):
                    for span in islice(term.find_corrected_spans(text), 1):
                        if MASK_CHARACTER not in (spelling := mask_secrets(text.source, *span).lower()):
                            yield term.typed, spelling

    def build_snippet(self, source: str, span: Span, width: int, reveal: bool) -> tuple[str, list[Span]]:
        """Return one line of about `width` characters around `span`, and its highlights."""
        start = 0 if len(source) <= width else max(0, span[0] - width // 4)
        if start and (space := re.search(r"\s", source[start : min(span[0], start + 12)])):
            start += space.end()
        end = min(len(source), max(start + 2 * width, min(span[1], start + 4 * width)))
        line = " ".join((source[start:end] if reveal else mask_secrets(source, start, end)).split())
        is_truncated = end < len(source) or len(line) > width
        line = ("…" if start else "") + (f"{line[:width].rstrip()}…" if is_truncated else line)
        return line, self.find_spans(line)

    def _count_absent_terms(self, source: str, span: Span) -> int:
        return sum(source.find(term.typed, *span) < 0 for term in self._content_terms)

    def _find_occurrences(self, term: QueryTerm, text: NormalizedText) -> Iterator[Occurrence]:
        """Yield the matches as typed or, if there are none, the corrected or else the related ones."""
        span, source = None, text.source
        for span in term.find_spans(text):
            if _splits_word(source, span[0]):
                yield span, INSIDE_MATCH
            else:
                yield span, PREFIX_MATCH if _splits_word(source, span[1]) else EXACT_MATCH
        if not span and term.corrections:
            for span in term.find_corrected_spans(text):
                yield span, CORRECTED_MATCH
        if not span and (related_words := self._related_words.get(term)):
            for span in _find_whole_words(related_words, text):
                yield span, RELATED_MATCH

    def _find_nearby(self, span: Span, text: NormalizedText, terms: Sequence[QueryTerm]) -> list[Occurrence]:
        """Return the best occurrence of each of `terms` within MAX_NEARBY_DISTANCE of `span`."""
        start = max(0, span[0] - MAX_NEARBY_DISTANCE)
        nearby_text = NormalizedText(text.source[start : span[1] + MAX_NEARBY_DISTANCE])
        occurrences = (_select_best_occurrence(self._find_occurrences(term, nearby_text)) for term in terms)
        return [(_shift_span(span, start), quality) for span, quality in filter(None, occurrences)]

    def _list_missing_substrings(self, term: QueryTerm, text: NormalizedText) -> list[str]:
        run = term.normalized
        characters = list(term.typed if len(term.typed) == len(run) else run)
        covered_spans = [
            match.span() for match in re.finditer(CHINESE_STOP_WORD_PATTERN, run) if len(run) > 2
        ]
        covered_spans += [
            (offset, offset + 2) for offset in range(len(run) - 1) if run[offset : offset + 2] in text.text
        ]
        for start, end in covered_spans:
            characters[start:end] = " " * (end - start)
        return [
            substring
            for substring in "".join(characters).split()
            if len(substring) > 1 or substring not in text.source
        ]


def _splits_word(source: str, offset: int) -> bool:
    """Return whether the characters before and at `offset` belong to one word."""
    pair = source[offset - 1 : offset + 1]
    return pair.isalnum() and 0 < offset < len(source) and (pair.isascii() or not any(map(is_cjk, pair)))


def _find_whole_words(words: Sequence[str], text: NormalizedText) -> Iterator[Span]:
    """Only the words that `text` contains are compiled, since compiling takes far longer than searching."""
    normalized, offset = text.text, 0
    if contained_words := sorted((word for word in words if word in normalized), key=len, reverse=True):
        pattern = re.compile("|".join(map(build_whole_word_pattern, contained_words)))
        while match := pattern.search(normalized, offset):  # Character pairs overlap.
            yield text.map_to_source(match.span())
            offset = match.start() + 1


def _select_best_occurrence(occurrences: Iterator[Occurrence]) -> Occurrence | None:
    best_occurrence, best_quality = None, len(MATCH_KINDS)
    for span, quality in islice(occurrences, MAX_OCCURRENCE_COUNT):
        if quality < best_quality:
            best_occurrence, best_quality = (span, quality), quality
            if quality == EXACT_MATCH:
                break
    return best_occurrence


def _shift_span(span: Span, offset: int) -> Span:
    return span[0] + offset, span[1] + offset
