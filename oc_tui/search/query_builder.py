"""Builds the tantivy queries that decide which messages match.

The index holds punctuation only in short contexts, no positions for non-chat text and no part boundaries,
and expanding a frequent substring is slow. So a condition is represented by two queries that bound its
matches.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tantivy import Query

from oc_tui.index.boolean_queries import MATCH_ALL, build_conjunction, build_disjunction
from oc_tui.index.common_substrings import COMMON_SUBSTRINGS
from oc_tui.index.documents import CHAT_KINDS
from oc_tui.index.snapshot import Snapshot
from oc_tui.index.text_schema import (
    ABSENT_LETTERS_FIELD,
    CHAT_FIELD,
    COMMAND_FIELD,
    COMMON_SUBSTRING_FIELD,
    DOTTED_NUMBER_FIELD,
    DOTTED_NUMBER_PATTERN,
    NON_CHAT_CJK_FIELD,
    NON_CHAT_FIELD,
    build_term_query,
    build_term_set_clauses,
    get_schema,
)
from oc_tui.index.vocabulary import TERM_BOUNDARY
from oc_tui.search import term_expansion
from oc_tui.search.filters import SearchFilters
from oc_tui.search.punctuation_queries import build_punctuation_queries
from oc_tui.search.terms import (
    MAX_LOOKUP_LENGTH,
    MAX_SHORT_LENGTH,
    QueryTerm,
    TermSet,
)
from oc_tui.text.normalize import BREAK_TOKEN, is_cjk
from oc_tui.text.spellings import build_spelling_pattern

MAX_INDEXED_TERM_COUNT = 12
"""Only this many required terms, and as many excluded ones, are looked up. The rest are verified."""


class QueryBounds(NamedTuple):
    """Every document of `lower` matches, and no document outside `upper` does.

    `priority_query` is set if a larger limit on expansions would tighten the bounds. It is the part of
    `upper` that has the unexpanded tokens as whole words or frequent completions.

    A document of `upper` that satisfies `confirmation` matches. Unlike `lower`, it does not repeat the
    expansions of `upper`, whose terms tantivy looks up again in every query.
    """

    lower: Query
    upper: Query
    priority_query: Query | None = None
    confirmation: Query | None = None

    @property
    def is_exact(self) -> bool:
        return self.lower is self.upper

    def build_unverified_query(self) -> Query:
        return build_conjunction([self.upper], [self.lower])


def select_fields(part_kinds: frozenset[str] | None, per_command: bool) -> tuple[str, ...]:
    """Return the text fields that hold `part_kinds`. NON_CHAT_FIELD stands for NON_CHAT_CJK_FIELD too."""
    if per_command or part_kinds == frozenset({"command"}):
        return (COMMAND_FIELD,)
    has_chat = part_kinds is None or bool(part_kinds & CHAT_KINDS)
    has_non_chat = part_kinds is None or bool(part_kinds - CHAT_KINDS)
    return (CHAT_FIELD,) * has_chat + (NON_CHAT_FIELD,) * has_non_chat


def get_field_for_token(field: str, token: str) -> str:
    return NON_CHAT_CJK_FIELD if field == NON_CHAT_FIELD and is_cjk(token) else field


def build_phrase_query(field: str, tokens: Sequence[str], slop: int = 0) -> Query:
    if len(tokens) == 1:
        return Query.term_query(get_schema(), field, tokens[0], "freq")
    return Query.phrase_query(get_schema(), field, [*tokens], slop)


def build_bounds(
    filters: SearchFilters,
    term_set: TermSet,
    conditions: Sequence[Query],
    max_expansion: int | None,
    required_fields: Sequence[str] = (),
) -> QueryBounds:
    """A token is expanded to at most `max_expansion` terms. None stands for no limit.

    With `required_fields`, return the bounds of the subset that has the required terms in those fields.
    """
    fields = select_fields(filters.part_kinds, term_set.per_command)
    is_whole_message = filters.part_kinds is None and not term_set.per_command

    def list_term_bounds(terms: Sequence[QueryTerm], term_fields: Sequence[str]) -> list[QueryBounds]:
        builder = _TermQueryBuilder(filters.repository.snapshot, term_fields, max_expansion, is_whole_message)
        return list(map(builder.build_term_bounds, terms[:MAX_INDEXED_TERM_COUNT]))

    required = list_term_bounds(
        sorted(term_set.required, key=lambda term: -len(term.normalized)), required_fields or fields
    )
    excluded = list_term_bounds(term_set.excluded, fields)
    mixed_kind_queries = _build_mixed_queries(filters, term_set, fields)
    exclusions = [build_conjunction([bounds.lower], mixed_kind_queries) for bounds in excluded]
    upper = build_conjunction([*conditions, *(bounds.upper for bounds in required)], exclusions)
    priority_query = None
    if any(bounds.priority_query for bounds in required + excluded):
        priority_query = build_conjunction(
            [*conditions, *(bounds.priority_query or bounds.upper for bounds in required)], exclusions
        )
    if max(len(term_set.required), len(term_set.excluded)) > MAX_INDEXED_TERM_COUNT:
        return QueryBounds(Query.empty_query(), upper, priority_query)
    if not mixed_kind_queries and all(bounds.is_exact for bounds in required + excluded):
        return QueryBounds(upper, upper)
    if not all(term.is_plain for term in term_set.required):
        return QueryBounds(Query.empty_query(), upper, priority_query)
    uncertain_queries = [*(bounds.upper for bounds in excluded), *(mixed_kind_queries if required else ())]
    lower = build_conjunction([*conditions, *(bounds.lower for bounds in required)], uncertain_queries)
    confirmation = build_conjunction(
        [bounds.confirmation or bounds.lower for bounds in required if not bounds.is_exact], uncertain_queries
    )
    return QueryBounds(lower, upper, priority_query, confirmation)


def _build_mixed_queries(filters: SearchFilters, term_set: TermSet, fields: Sequence[str]) -> list[Query]:
    """Return a query, if one is needed, for messages whose `fields` hold text that must not be matched."""
    if term_set.per_command and (len(term_set.required) > 1 or term_set.excluded):
        return [filters.build_facet_query(lambda facets: "commands" in facets.flags)]
    if filters.part_kinds is None or COMMAND_FIELD in fields or not (term_set.required or term_set.excluded):
        return []
    other_kinds = {
        kind
        for facets in filters.repository.facets_by_term.values()
        for kind in set(facets.part_kinds) - filters.part_kinds
        if (CHAT_FIELD if kind in CHAT_KINDS else NON_CHAT_FIELD) in fields
    }
    if not other_kinds:
        return []
    return [filters.build_facet_query(lambda facets: other_kinds.intersection(facets.part_kinds))]


class _TermQueryBuilder:
    def __init__(
        self, snapshot: Snapshot, fields: Sequence[str], max_expansion: int | None, is_whole_message: bool
    ) -> None:
        self._snapshot, self._fields, self._max_expansion = snapshot, fields, max_expansion
        self._is_whole_message = is_whole_message

    def build_term_bounds(self, term: QueryTerm) -> QueryBounds:
        if term.is_plain and is_cjk(term.normalized):
            query = self._build_cjk_query(term.tokens)
            return QueryBounds(query, query)
        if term.is_plain and term.normalized in COMMON_SUBSTRINGS and self._is_whole_message:
            query = build_term_query(COMMON_SUBSTRING_FIELD, term.normalized)
            return QueryBounds(query, query)
        if term.is_plain:
            return self._build_token_bounds(term, term.normalized, self._max_expansion)
        sequences = list(self._build_sequence_queries(term))
        has_long_token = any(len(token) > MAX_SHORT_LENGTH for token in term.tokens)
        token_bounds = []
        for index, token in enumerate(term.tokens):
            if not (is_cjk(token) or token == BREAK_TOKEN):
                is_start_open = index == 0 and term.normalized.startswith(token)
                is_end_open = index == len(term.tokens) - 1 and term.normalized.endswith(token)
                # A large expansion rejects too few candidates of a term that is otherwise selective.
                is_redundant = sequences or (len(token) <= MAX_SHORT_LENGTH and has_long_token)
                max_expansion = (
                    term_expansion.MAX_INITIAL_EXPANSION_SIZE if is_redundant else self._max_expansion
                )
                token_bounds.append(
                    self._build_token_bounds(term, token, max_expansion, is_start_open, is_end_open)
                )
        conditions = sequences + build_punctuation_queries(term)
        upper = build_conjunction([*conditions, *(bounds.upper for bounds in token_bounds)])
        priority_query = build_conjunction(
            [*conditions, *(bounds.priority_query or bounds.upper for bounds in token_bounds)]
        )
        return QueryBounds(
            Query.empty_query(),
            upper,
            priority_query if any(bounds.priority_query for bounds in token_bounds) else None,
        )

    def _build_sequence_queries(self, term: QueryTerm) -> Iterable[Query]:
        """Yield conditions on token sequences: CJK runs, a dotted number and the inside of quoted text."""
        run: list[str] = []
        for token in [*term.tokens, BREAK_TOKEN]:
            if is_cjk(token):
                run.append(token)
            elif run:
                yield self._build_cjk_query(run)
                run = []
        if number := re.search(DOTTED_NUMBER_PATTERN, term.normalized):
            pattern = f".*{re.escape(number[0][:MAX_LOOKUP_LENGTH])}.*"
            yield Query.regex_query(get_schema(), DOTTED_NUMBER_FIELD, pattern)
        inner_tokens = term.tokens[1:-1]
        if term.is_quoted and len(inner_tokens) > 1 and term.normalized.isascii():
            yield build_disjunction(
                build_conjunction(build_term_query(field, token) for token in inner_tokens)
                if field == NON_CHAT_FIELD
                else build_phrase_query(field, inner_tokens)
                for field in self._fields
            )

    def _build_cjk_query(self, tokens: Sequence[str]) -> Query:
        return build_disjunction(
            build_phrase_query(get_field_for_token(field, tokens[0]), tokens) for field in self._fields
        )

    def _build_token_bounds(
        self,
        term: QueryTerm,
        token: str,
        max_expansion: int | None,
        is_start_open: bool = True,
        is_end_open: bool = True,
    ) -> QueryBounds:
        """At an open end, the token may be continued by other letters of the same indexed term."""
        corrections = term.corrections.get(token, ())
        if len(token) > MAX_LOOKUP_LENGTH:
            token, is_end_open = token[:MAX_LOOKUP_LENGTH], True
        pattern = ".*" * is_start_open + build_spelling_pattern(token) + ".*" * is_end_open
        is_letter = len(token) == 1 and "a" <= token <= "z"
        letter_query = None
        if is_letter and is_start_open and is_end_open and self._is_whole_message:
            letter_query = build_conjunction([], [build_term_query(ABSENT_LETTERS_FIELD, token)])
        snapshot, terms = self._snapshot, None
        if not (is_start_open or is_end_open):
            if (spellings := term_expansion.find_spellings(snapshot, token)) is not None:
                terms = dict.fromkeys(spellings, CHAT_FIELD)
        elif not is_letter:
            max_count = min(
                max_expansion or term_expansion.MAX_EXPANSION_SIZE, term_expansion.MAX_EXPANSION_SIZE
            )
            substring = TERM_BOUNDARY * (not is_start_open) + token + TERM_BOUNDARY * (not is_end_open)
            terms = term_expansion.find_superstrings(snapshot, substring, self._fields, max_count)
        if terms is not None:
            query = self._build_any_term_query(corrections, terms)
        elif max_expansion is not None and (is_start_open or is_end_open):
            lower = self._build_any_term_query([token, *term_expansion.find_completions(snapshot, token)])
            return QueryBounds(lower, MATCH_ALL, priority_query=lower, confirmation=letter_query)
        elif letter_query:
            query = letter_query
        else:
            scans = [Query.regex_query(get_schema(), field, pattern) for field in self._fields]
            query = build_disjunction([*scans, self._build_any_term_query(corrections)])
        return QueryBounds(query, query)

    def _build_any_term_query(
        self, terms: Sequence[str], expansion: term_expansion.Expansion | None = None
    ) -> Query:
        return build_disjunction(
            clause
            for field in self._fields
            for clause in build_term_set_clauses(
                field, [*terms, *term_expansion.select_field_terms(expansion or {}, field)]
            )
        )
