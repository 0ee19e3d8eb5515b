"""Rewrites a query that has few hits as typed: punctuation, unspaced CJK, typos and missing spaces."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from tantivy import Query

from oc_tui.index import vocabulary
from oc_tui.index.boolean_queries import build_disjunction
from oc_tui.index.text_schema import CHAT_FIELD, build_term_query
from oc_tui.search import term_expansion
from oc_tui.search.edit_distance import get_max_edit_distance
from oc_tui.search.filters import SearchFilters
from oc_tui.search.match_set import MatchSet
from oc_tui.search.terms import QueryTerm, TermSet
from oc_tui.text.normalize import is_cjk

SPARSE_THRESHOLD = 5
"""A query or a term with fewer hits than this is rewritten."""
MAX_REWRITTEN_TERM_COUNT = 12

_SENTENCE_PUNCTUATION = ".:?!\"'`()[]「」《》"
_SEPARATORS = ",;、。"
_MAX_SEGMENTED_LENGTH = 12
_MAX_SEGMENTATION_COUNT = 8
_MIN_HALF_LENGTH = 2


class Rewrite(NamedTuple):
    """`matches` excludes the hits as typed. `replacements` maps typed text to the text that replaced it."""

    term_set: TermSet
    matches: MatchSet | None
    replacements: dict[str, str]


class QueryRewriter:
    """`conditions` must exclude the hits as typed."""

    def __init__(self, filters: SearchFilters, term_set: TermSet, conditions: Sequence[Query]) -> None:
        self._filters, self._typed, self._conditions = filters, term_set, conditions
        self._snapshot = filters.repository.snapshot
        self._replacements: dict[str, str] = {}

    def rewrite(self, has_typed_hits: bool, is_last_term_partial: bool) -> Rewrite:
        """Return the first rewrite that has hits or, if none has, the one to rank related hits by."""
        terms = list(self._typed.required)
        if not has_typed_hits:
            terms = self._replace_terms(terms, _strip_punctuation) or terms
        if len(terms) > MAX_REWRITTEN_TERM_COUNT:
            return Rewrite(self._typed._replace(required=terms), None, {})
        if terms != self._typed.required and (rewrite := self._try_terms(terms)).matches:
            return rewrite
        if not has_typed_hits and (segmented := self._segment_cjk(terms)):
            return segmented
        unknown_terms = [term for term in terms if _is_correctable(term) and not self._has_hits(term, 1)]
        corrected_terms = [self._correct_typos(term) if term in unknown_terms else term for term in terms]
        if is_last_term_partial and corrected_terms[-1] in unknown_terms:
            corrected_terms[-1] = self._correct_typos(terms[-1], term_expansion.find_misspelled_completions)
        rewrite = self._try_terms(corrected_terms, is_new=corrected_terms != terms)
        if rewrite.matches:
            return rewrite
        split = self._replace_terms(
            terms, lambda term: self._split_compound(term) if term in unknown_terms else [term]
        )
        if split != terms:
            corrected_terms = [
                corrected_terms[terms.index(term)] if term in terms else term for term in split
            ]
            if (rewrite := self._try_terms(corrected_terms)).matches:
                return rewrite
        expanded_terms = [
            term if term.corrections else self._correct_rare_term(term) for term in corrected_terms
        ]
        expanded_rewrite = self._try_terms(expanded_terms, is_new=expanded_terms != corrected_terms)
        return expanded_rewrite if expanded_rewrite.matches else rewrite

    def _try_terms(self, terms: list[QueryTerm], is_new: bool = True) -> Rewrite:
        term_set = self._typed._replace(required=terms)
        matches = MatchSet(self._filters, term_set, self._conditions) if is_new else None
        return Rewrite(
            term_set, matches if matches and matches.has_at_least(1) else None, dict(self._replacements)
        )

    def _replace_terms(
        self, terms: list[QueryTerm], replace: Callable[[QueryTerm], list[QueryTerm]]
    ) -> list[QueryTerm]:
        replaced_terms = []
        for term in terms:
            replaced_terms += (segments := replace(term))
            if segments != [term]:
                self._replacements[term.typed] = (
                    " ".join(segment.typed for segment in segments) or "(left out)"
                )
        return replaced_terms

    def _has_hits(self, term: QueryTerm, count: int) -> bool:
        """Filters do not apply: they do not change whether a word is spelled correctly."""
        if self._snapshot.count_matches(_build_whole_word_query(term)) >= count:
            return True
        return MatchSet(self._filters.create_unfiltered(), TermSet([term])).has_at_least(count)

    def _correct_typos(
        self,
        term: QueryTerm,
        find_corrections: Callable[..., list[str]] = term_expansion.find_typo_corrections,
    ) -> QueryTerm:
        corrections = {}
        for token in term.tokens:
            spellings = find_corrections(self._snapshot, token)
            # A token with other forms in the history is a word, not a typo of an unrelated one.
            if spellings and (forms := term_expansion.find_word_forms(self._snapshot, token)):
                spellings = [spelling for spelling in spellings if spelling in forms]
            if spellings:
                corrections[token] = spellings
        return QueryTerm(term.typed, corrections=corrections) if corrections else term

    def _correct_rare_term(self, term: QueryTerm) -> QueryTerm:
        if not _is_correctable(term):
            return term
        if term.is_plain:  # A typo can occur by chance inside identifiers, so only word starts count.
            completions = term_expansion.find_completions(self._snapshot, term.normalized)
            queries = [build_term_query(CHAT_FIELD, word) for word in completions]
            is_rare = (
                self._snapshot.count_matches(build_disjunction([_build_whole_word_query(term), *queries]))
                < SPARSE_THRESHOLD
            )
        else:
            is_rare = not self._has_hits(term, SPARSE_THRESHOLD)
        return self._correct_typos(term) if is_rare else term

    def _split_compound(self, term: QueryTerm) -> list[QueryTerm]:
        """Read `dryrun` as `dry run` if chat has those two words in a row."""
        text = term.normalized
        for offset in range(_MIN_HALF_LENGTH, len(text) - _MIN_HALF_LENGTH + 1) if term.is_plain else ():
            if term_expansion.count_chat_phrase(
                self._snapshot, split_tokens := [text[:offset], text[offset:]]
            ):
                return list(map(QueryTerm, split_tokens))
        return [term]

    def _segment_cjk(self, terms: list[QueryTerm]) -> Rewrite | None:
        """Split the longest CJK run into words that chat has, in the first way that has hits."""
        runs = [term for term in terms if term.is_plain and is_cjk(term.normalized)]
        run = max(runs, key=lambda term: len(term.tokens), default=None)
        if run is None or len(run.tokens) > _MAX_SEGMENTED_LENGTH:
            return None
        is_indexed = cache(lambda segment: term_expansion.count_chat_phrase(self._snapshot, [*segment]) > 0)
        segmentations = sorted(
            islice(_list_segmentations(run.normalized, is_indexed), _MAX_SEGMENTATION_COUNT**2),
            key=lambda segments: (min(map(len, segments)) == 1, len(segments)),
        )
        for segments in segmentations[:_MAX_SEGMENTATION_COUNT]:
            if 1 < len(segments) < len(run.tokens):  # Single characters co-occur by chance.
                index = terms.index(run)
                rewrite = self._try_terms([*terms[:index], *map(QueryTerm, segments), *terms[index + 1 :]])
                if rewrite.matches:
                    return rewrite._replace(
                        replacements=rewrite.replacements | {run.typed: " ".join(segments)}
                    )
        return None


def _build_whole_word_query(term: QueryTerm) -> Query:
    return build_disjunction(build_term_query(field, term.normalized) for field in vocabulary.FIELDS)


def _is_correctable(term: QueryTerm) -> bool:
    return not (term.is_literal or term.is_stop_word) and any(map(get_max_edit_distance, term.tokens))


def _strip_punctuation(term: QueryTerm) -> list[QueryTerm]:
    """Remove the punctuation of a sentence, but keep operators, emoji and a leading dot."""
    if term.is_quoted:
        return [term]
    segments = [
        segment.rstrip(_SENTENCE_PUNCTUATION).lstrip(_SENTENCE_PUNCTUATION[1:])
        for segment in re.split(f"[{_SEPARATORS}]", term.normalized)
    ]
    segments = [segment for segment in segments if any(map(str.isalnum, segment))]
    is_symbol = not segments and term.normalized.strip(f"{_SENTENCE_PUNCTUATION}{_SEPARATORS}-")
    return [term] if is_symbol or segments == [term.normalized] else list(map(QueryTerm, segments))


def _list_segmentations(
    run: str, is_indexed: Callable[[str], bool], single_count: int = 1
) -> Iterator[list[str]]:
    """Split into pairs and triples, of which any longer word consists, and `single_count` characters."""
    if not run:
        yield []
    for length in (2, 3, 1)[: 2 + single_count]:
        if length <= len(run) and is_indexed(run[:length]):
            for remaining_segments in _list_segmentations(
                run[length:], is_indexed, single_count - (length == 1)
            ):
                yield [run[:length], *remaining_segments]
