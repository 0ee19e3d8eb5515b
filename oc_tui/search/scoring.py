"""Builds the BM25 query that scores a message by its own text.

A query is reduced to concepts: its content words, the phrases of punctuated words, and the characters and
character pairs of CJK. A concept scores by its best variant, such as a word form or a correction. All
variants share the concept's IDF, so a rare form does not outweigh the word as typed.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tantivy import Query

from oc_tui.index.boolean_queries import build_conjunction, build_disjunction
from oc_tui.index.snapshot import Snapshot
from oc_tui.index.text_schema import (
    ABSENT_LETTERS_FIELD,
    CHAT_FIELD,
    EVERY_DOCUMENT_TERM,
    NON_CHAT_FIELD,
    build_term_set_query,
)
from oc_tui.search import term_expansion, word_forms
from oc_tui.search.query_builder import build_phrase_query, get_field_for_token
from oc_tui.search.terms import MAX_LOOKUP_LENGTH, QueryTerm
from oc_tui.text.normalize import BREAK_TOKEN, get_cjk_run_pattern, is_cjk

# Weights relative to a whole word in chat. They were tuned on labelled queries.
FORM_WEIGHT = 0.85
PREFIX_WEIGHT = 0.55
INSIDE_WEIGHT = 0.35
CORRECTION_WEIGHT = 0.25
SUBSTITUTE_WEIGHT = 0.8
"""Of the best variants of a token that does not occur as a whole word."""
NON_CHAT_WEIGHT = 0.35
PRESENCE_WEIGHT = 0.2
"""The part of a score in chat that does not depend on the message length (BM25+)."""
PHRASE_WEIGHT = 0.5
CHARACTER_WEIGHT = 0.4
CHARACTER_PAIR_WEIGHT = 0.7
ADJACENCY_WEIGHT = 0.15
PROXIMITY_WEIGHT = 0.1

PROXIMITY_SLOP = 6
MAX_CONCEPT_COUNT = 24
MAX_VARIANT_COUNT = 8

Tokens = tuple[str, ...]


class Concept(NamedTuple):
    """`variants` maps a phrase to its weight. `inside_terms` of chat contain it and score a constant."""

    tokens: Tokens
    variants: dict[Tokens, float]
    inside_terms: tuple[str, ...]
    document_frequency: int
    weight: float

    @property
    def key(self) -> tuple[object, ...]:
        return tuple(self.variants.items()), self.inside_terms


class Scorer:
    """`related_words` maps each term to the other normalized words by which it can score."""

    def __init__(self, snapshot: Snapshot, terms: Sequence[QueryTerm], fields: Sequence[str]) -> None:
        self._snapshot, self._fields = snapshot, fields
        self._document_count = snapshot.get_document_frequency(ABSENT_LETTERS_FIELD, EVERY_DOCUMENT_TERM)
        self.related_words: dict[QueryTerm, list[str]] = {}
        weighted_terms = [term for term in terms if not _has_zero_weight(term)]
        self.has_only_stop_words = not weighted_terms
        self.content_terms = weighted_terms or list(terms)
        concepts: dict[Tokens, Concept] = {}
        for term in self.content_terms[: 4 * MAX_CONCEPT_COUNT]:
            for concept in self._build_concepts(term):
                if concept.variants or concept.document_frequency:
                    concepts.setdefault(concept.tokens, concept)
        top_concepts = sorted(concepts, key=lambda tokens: -concepts[tokens].weight)[:MAX_CONCEPT_COUNT]
        self.concepts = [concept for tokens, concept in concepts.items() if tokens in top_concepts]
        self.total_weight = sum(concept.weight for concept in self.concepts)

    @cached_property
    def query(self) -> Query:
        """Matches the messages that have any concept."""
        return self._build_query(self._fields)

    @cached_property
    def chat_query(self) -> Query:
        """Like `query`, but ignores non-chat text, which has most of the postings."""
        return self._build_query([field for field in self._fields if field != NON_CHAT_FIELD])

    def build_concept_query(self, concept: Concept, fields: Sequence[str]) -> Query:
        """Return a query whose score is the saturated term frequency, without IDF."""
        queries = []
        for field in fields:
            field_weight = NON_CHAT_WEIGHT if field == NON_CHAT_FIELD else 1 - PRESENCE_WEIGHT
            for tokens, weight in concept.variants.items():
                token_field = get_field_for_token(field, tokens[0])
                if token_field == NON_CHAT_FIELD and len(tokens) > 1:
                    continue
                frequencies = [self._snapshot.get_document_frequency(token_field, token) for token in tokens]
                if all(frequencies):
                    boost = field_weight * weight / sum(map(self._compute_idf, frequencies))
                    phrase = build_phrase_query(token_field, tokens)
                    query = Query.boost_query(phrase, boost)
                    if field != NON_CHAT_FIELD and weight >= SUBSTITUTE_WEIGHT:
                        query = build_conjunction(
                            [query, Query.const_score_query(phrase, PRESENCE_WEIGHT * weight)]
                        )
                    queries.append(query)
            if concept.inside_terms and field != NON_CHAT_FIELD:
                inside_query = build_term_set_query(field, concept.inside_terms)
                queries.append(Query.const_score_query(inside_query, INSIDE_WEIGHT))
        return Query.disjunction_max_query(queries) if len(queries) > 1 else build_disjunction(queries)

    def _build_query(self, fields: Sequence[str]) -> Query:
        queries = [
            Query.boost_query(self.build_concept_query(concept, fields), concept.weight)
            for concept in self.concepts
        ]
        return build_disjunction([*queries, *self._build_proximity_queries()])

    def _compute_idf(self, document_frequency: int) -> float:
        """The formula is tantivy's, so dividing by it cancels the IDF of a term query."""
        frequency = min(document_frequency, self._document_count)
        return math.log(1 + (self._document_count - frequency + 0.5) / (frequency + 0.5))

    def _build_proximity_queries(self) -> Iterator[Query]:
        words = [
            concept for concept in self.concepts if len(concept.tokens) == 1 and not is_cjk(concept.tokens[0])
        ]
        for field in set(self._fields) - {NON_CHAT_FIELD}:
            for left, right in pairwise(words):
                tokens = [
                    max(word.variants, key=word.variants.__getitem__, default=word.tokens)[0]
                    for word in (left, right)
                ]
                for slop, weight in ((0, ADJACENCY_WEIGHT), (PROXIMITY_SLOP, PROXIMITY_WEIGHT)):
                    score = weight * (left.weight + right.weight)
                    yield Query.const_score_query(build_phrase_query(field, tokens, slop), score)

    def _build_concepts(self, term: QueryTerm) -> Iterator[Concept]:
        related_words = self.related_words[term] = []
        words = [token for token in term.tokens if not is_cjk(token) and token != BREAK_TOKEN]
        if len(words) > 1:
            if len(words) == len(term.tokens):
                yield self._build_phrase_concept({tuple(words): 1.0}, PHRASE_WEIGHT)
            words = [word for word in words if len(word) > 1 and not word_forms.is_stop_word(word)] or words
        for word in words:
            forms = [] if term.is_quoted else term_expansion.find_word_forms(self._snapshot, word)
            related_words += forms + [word] * (word != term.normalized)
            yield self._build_word_concept(word, forms, term.corrections.get(word, ()))
        for run in () if term.normalized.isascii() else get_cjk_run_pattern().findall(term.normalized):
            for variants, weight in _split_cjk_run(run):
                related_words += ["".join(tokens) for tokens in variants if len(tokens) > 1 or weight == 1]
                yield self._build_phrase_concept(variants, weight)

    def _build_word_concept(self, token: str, forms: Sequence[str], corrections: Sequence[str]) -> Concept:
        snapshot = self._snapshot
        superstrings = (
            term_expansion.find_superstrings(snapshot, token[:MAX_LOOKUP_LENGTH], self._fields) or {}
        )
        weights = dict.fromkeys(corrections, CORRECTION_WEIGHT)
        if len(superstrings) <= MAX_VARIANT_COUNT:
            weights |= {
                term: PREFIX_WEIGHT if term.startswith(token) else INSIDE_WEIGHT for term in superstrings
            }
        weights |= dict.fromkeys(term_expansion.find_completions(snapshot, token), PREFIX_WEIGHT)
        weights |= dict.fromkeys(forms, FORM_WEIGHT)
        weights |= dict.fromkeys(term_expansion.find_spellings(snapshot, token) or [token], 1.0)
        frequencies = {term: frequency for term in weights if (frequency := self.estimate_frequency(term))}
        terms = sorted(frequencies, key=lambda term: (-weights[term], -frequencies[term], term))[
            :MAX_VARIANT_COUNT
        ]
        best_weight = weights[terms[0]] if terms else 1.0
        scale = max(1.0, SUBSTITUTE_WEIGHT / best_weight)
        frequency = sum(frequencies[term] for term in terms if weights[term] >= min(best_weight, FORM_WEIGHT))
        inside_terms: tuple[str, ...] = ()
        if len(superstrings) > MAX_VARIANT_COUNT:
            inside_terms = tuple(term_expansion.select_field_terms(superstrings, CHAT_FIELD))
            frequency = frequency or len(superstrings)
        variants: dict[Tokens, float] = {(term,): weights[term] * scale for term in terms}
        return Concept((token,), variants, inside_terms, frequency, self._compute_idf(frequency))

    def _build_phrase_concept(self, variants: dict[Tokens, float], weight: float) -> Concept:
        snapshot, shortest_variant = self._snapshot, min(variants, key=len)
        frequency = snapshot.memoize(
            ("phrase", shortest_variant),
            lambda: term_expansion.count_chat_phrase(snapshot, [*shortest_variant]),
        )
        # A phrase that chat lacks may still be in non-chat text, but it is more likely a chance pair.
        idf = self._compute_idf(frequency) * (1.0 if frequency else NON_CHAT_WEIGHT)
        return Concept(max(variants, key=len), variants, (), frequency, weight * idf)

    def estimate_frequency(self, term: str) -> int:
        """Non-chat text counts less, so that a word that fills logs can still identify a prompt."""
        chat_frequency = self._snapshot.get_document_frequency(CHAT_FIELD, term)
        return chat_frequency + math.ceil(self._snapshot.get_document_frequency(NON_CHAT_FIELD, term) / 8)


def _has_zero_weight(term: QueryTerm) -> bool:
    is_letter = len(term.normalized) == 1 and term.normalized.isascii()
    return term.is_stop_word or (is_letter and not term.is_quoted and not term.normalized.isdigit())


def _split_cjk_run(run: str) -> Iterator[tuple[dict[Tokens, float], float]]:
    """Yield the variants and the weight of each concept in a CJK run."""
    if word_forms.is_hangul(run):
        yield {tuple(word_forms.strip_korean_suffix(run)): FORM_WEIGHT, tuple(run): 1.0}, 1.0
    elif len(run) <= 2:
        yield {tuple(run): 1.0}, 1.0
    else:
        for substring in list(filter(None, re.split(word_forms.CHINESE_STOP_WORD_PATTERN, run))) or [run]:
            for pair in pairwise(substring):
                yield {pair: 1.0}, CHARACTER_PAIR_WEIGHT
            for character in substring:
                if character >= "\u3400":  # A single kana has no meaning.
                    yield {(character,): 1.0}, CHARACTER_WEIGHT
