"""Chooses the matches from which the first page is taken if a query has too many to score them all."""

from tantivy import Query

from oc_tui.index import text_schema
from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.snapshot import Snapshot

MAX_SCORED_COUNT = 10_000
"""If a query has more matches, its first page is taken from those in chat, and from about this many."""

_BUCKET_MS = 7 * 86_400_000
_MAX_TIMESTAMP = 2**63


def restrict_to_newest(snapshot: Snapshot, query: Query) -> Query:
    """Keep the most recent weeks that together have MAX_SCORED_COUNT matches of `query`."""
    histogram = {"field": text_schema.TIME_FIELD, "interval": _BUCKET_MS, "min_doc_count": 1}
    buckets = snapshot.aggregate(query, {"weeks": {"histogram": histogram}})["weeks"]["buckets"]
    match_count = 0
    for bucket in reversed(buckets[1:]):
        match_count += bucket["doc_count"]
        if match_count >= MAX_SCORED_COUNT:
            time_range = text_schema.build_range_query(
                text_schema.TIME_FIELD, int(bucket["key"]), _MAX_TIMESTAMP
            )
            return build_conjunction([query, time_range])
    return query
