"""Boolean combinations of tantivy queries."""

from collections.abc import Iterable

from tantivy import Occur, Query

MATCH_ALL = Query.all_query()


def build_conjunction(required: Iterable[Query], excluded: Iterable[Query] = ()) -> Query:
    """With no `required` query, every document that is not excluded matches."""
    clauses = [(Occur.Must, query) for query in required if query is not MATCH_ALL] or [
        (Occur.Must, MATCH_ALL)
    ]
    clauses += [(Occur.MustNot, query) for query in excluded]
    return clauses[0][1] if len(clauses) == 1 else Query.boolean_query(clauses)


def build_disjunction(queries: Iterable[Query]) -> Query:
    """With no query, no document matches."""
    clauses = [(Occur.Should, query) for query in queries]
    if len(clauses) < 2:
        return clauses[0][1] if clauses else Query.empty_query()
    return Query.boolean_query(clauses)


def build_unscored_query(query: Query) -> Query:
    """Return a condition for `build_conjunction` that adds nothing to the score."""
    return query if query is MATCH_ALL else Query.const_score_query(query, 0.0)
