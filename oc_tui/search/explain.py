"""Explains why a query has no hits, and which spellings its hits have."""

from collections.abc import Iterable

from oc_tui.query.parser import ParsedQuery, parse_query
from oc_tui.search.filters import SearchFilters
from oc_tui.search.match_set import MatchSet
from oc_tui.search.retrieval import Retriever
from oc_tui.search.rewrites import MAX_REWRITTEN_TERM_COUNT
from oc_tui.search.terms import TermSet

CORRECTION_SAMPLE_COUNT = 5
"""The number of messages from which corrected spellings are read."""


def explain_empty_result(retriever: Retriever, query: ParsedQuery) -> list[str]:
    """Name the word that occurs nowhere, or else the filter or exclusion that leaves no hit."""
    repository, term_set, applied_terms = (
        retriever.filters.repository,
        retriever.term_set,
        retriever.filters.applied_terms,
    )
    if not repository.session_count:
        return []

    def has_hits(filter_text: str, terms: TermSet) -> bool:
        filters = SearchFilters(repository, parse_query(filter_text), True, retriever.filters.is_cancelled)
        return MatchSet(
            filters, terms, [*filters.session_conditions, *filters.build_message_conditions()]
        ).has_at_least(1)

    noun = "command" if term_set.per_command else "message"
    is_single_term = not applied_terms and not term_set.excluded and len(term_set.required) == 1
    for term in term_set.required[:MAX_REWRITTEN_TERM_COUNT]:
        if is_single_term or not has_hits("", TermSet([term], per_command=term_set.per_command)):
            return [f"no {noun} has “{term.typed}”"]
    for filter_term in applied_terms[:MAX_REWRITTEN_TERM_COUNT]:
        if has_hits(query.format_without([filter_term, *query.words]), term_set):
            return [f"no {noun} is left by {query.format_term(filter_term)}"]
    if term_set.excluded and has_hits(query.format_without(query.words), term_set._replace(excluded=[])):
        return [f"no {noun} is left by " + " ".join(f"!{term.typed}" for term in term_set.excluded)]
    if applied_terms and has_hits("", term_set):
        return [f"no {noun} passes all of " + " ".join(map(query.format_term, applied_terms))]
    return [f"no {noun} has all of these words"] if term_set.required else []


def list_corrections(retriever: Retriever, uids: Iterable[int], has_full_hits: bool) -> dict[str, list[str]]:
    """Return the replacements, and the corrected spellings in the messages with `uids`.

    Spellings are read from messages, because the vocabulary may hold deleted text and secrets.
    """
    corrections = {typed: [text] for typed, text in retriever.replacements.items() if has_full_hits}
    for uid in uids if any(term.corrections for term in retriever.term_set.required) else ():
        message = retriever.filters.repository.load_message(uid)
        windows = retriever.highlighter.split_windows(
            retriever.term_set.list_texts(message, retriever.filters.part_kinds)
        )
        for typed, spelling in retriever.highlighter.find_corrections(windows):
            if spelling not in corrections.setdefault(typed, []):
                corrections[typed].append(spelling)
    return corrections
