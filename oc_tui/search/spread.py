"""Finds sessions that contain all content words of a query, although no single message does."""

from typing import NamedTuple

from oc_tui.search.candidates import Document
from oc_tui.search.match_set import MatchSet
from oc_tui.search.retrieval import Retriever
from oc_tui.search.rewrites import MAX_REWRITTEN_TERM_COUNT
from oc_tui.search.terms import QueryTerm

_MAX_RARE_FREQUENCY = 30
_MESSAGES_PER_SESSION_LOOKUP = 40
"""Looking up one session in a query takes as long as counting this many messages by session."""


class SpreadHit(NamedTuple):
    """`document` is the best message of the sessions in `session_rowids`, which are forks if several."""

    document: Document
    session_rowids: set[int]


def find_spread_hits(retriever: Retriever, excluded_rowids: set[int]) -> list[SpreadHit]:
    """Return, for each such session, its best message among those with the rarest word."""
    filters, terms = retriever.filters, retriever.scorer.content_terms
    if not 1 < len(terms) <= MAX_REWRITTEN_TERM_COUNT:
        return []
    repository = filters.repository
    frequencies = {
        term: min(map(retriever.scorer.estimate_frequency, term.tokens), default=0) for term in terms
    }
    # A frequent term that needs verification comes last, when the sessions are already few.
    slow_terms = {term for term in terms if not term.is_plain and frequencies[term] > _MAX_RARE_FREQUENCY}
    match_sets = {
        term: MatchSet(filters, retriever.term_set._replace(required=[term]), retriever.conditions)
        for term in sorted(terms, key=lambda term: (term in slow_terms, frequencies[term]))
    }

    def restrict_to_sessions(term: QueryTerm, rowids: set[int] | None) -> MatchSet:
        if rowids is None or len(rowids) * _MESSAGES_PER_SESSION_LOOKUP >= frequencies[term]:
            return match_sets[term]
        return match_sets[term].restrict(repository.build_session_query(rowids))

    rowids: set[int] | None = None
    for term in match_sets:
        matches = restrict_to_sessions(term, rowids)
        matching_rowids = set(matches.count_by_session())
        if not matches.is_complete and (rowids is None or rowids - matching_rowids):
            if rowids is not None:
                matches = matches.restrict(repository.build_session_query(rowids - matching_rowids))
            matches.finish_counting()
            matching_rowids |= set(matches.count_by_session())
        rowids = matching_rowids - excluded_rowids if rowids is None else matching_rowids & rowids
        if not rowids:
            return []
    hits, remaining = [], set(rowids or ())
    rarest_matches = next(iter(match_sets.values())).restrict(repository.build_session_query(remaining))
    for document in rarest_matches.iterate(retriever.scorer.query):
        if members := remaining.intersection(repository.get_session_set_members(document.session_set_id)):
            hits.append(SpreadHit(document, members))
            remaining -= members
            if not remaining:
                break
    return hits
