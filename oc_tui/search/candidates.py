"""Reads the best documents of a query from the text index."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tantivy import Occur, Query

from oc_tui.index import text_schema
from oc_tui.index.snapshot import Snapshot

_BASE_SCORE = 0.001
_DOCUMENT_FIELDS = (
    text_schema.UID_FIELD,
    text_schema.DIGEST_FIELD,
    text_schema.SESSION_SET_FIELD,
    text_schema.TIME_FIELD,
    text_schema.POSITION_FIELD,
)


class Document(NamedTuple):
    """A message in the text index. `score` is the message's own, without its context."""

    uid: int
    text_digest: int
    session_set_id: int
    timestamp: int
    position: int
    score: float = 0.0

    def replace_score(self, score: float) -> "Document":
        """Three times as fast as `_replace`; ranking calls it 500 times for each query."""
        return Document(self.uid, self.text_digest, self.session_set_id, self.timestamp, self.position, score)

    @property
    def has_concept(self) -> bool:
        return self.score > 1.01 * _BASE_SCORE


def fetch_documents(
    snapshot: Snapshot, condition: Query, score_query: Query, limit: int
) -> tuple[list[Document], int]:
    """Return the best documents that satisfy `condition`, the newest first on a tie, and the match count."""
    return fetch_scored_documents(snapshot, build_scored_query(condition, score_query), limit)


def build_scored_query(condition: Query, score_query: Query) -> Query:
    return Query.boolean_query(
        [(Occur.Must, Query.const_score_query(condition, _BASE_SCORE)), (Occur.Should, score_query)]
    )


def fetch_scored_documents(
    snapshot: Snapshot, query: Query, limit: int, max_complete_count: int = 0
) -> tuple[list[Document], int]:
    # The logarithm of the time changes by 0.06% in a year, so as a weight it only breaks ties.
    matches = snapshot.select_top_matches(
        query, limit, _DOCUMENT_FIELDS, text_schema.TIME_FIELD, max_complete_count
    )
    timestamps = matches.columns[_DOCUMENT_FIELDS.index(text_schema.TIME_FIELD)]
    scores = [score / math.log2(2 + time) for score, time in zip(matches.scores, timestamps, strict=True)]
    return list(map(Document, *matches.columns, scores)), matches.match_count


def fetch_newest_documents(snapshot: Snapshot, query: Query, limit: int) -> list[Document]:
    rows = snapshot.select_top(query, text_schema.TIME_FIELD, limit, *_DOCUMENT_FIELDS)
    return [Document(*row) for row in rows]


def build_uid_query(documents: Iterable[Document]) -> Query:
    return text_schema.build_term_set_query(text_schema.UID_FIELD, {document.uid for document in documents})
