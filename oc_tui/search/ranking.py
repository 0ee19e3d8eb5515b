"""Reranks candidates by their context: the adjacent messages, the passage and the session.

Context scores are computed from the postings of each concept in prompts and replies, so the index holds
no text twice.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tantivy import Query

from oc_tui.index import text_schema
from oc_tui.index.boolean_queries import build_conjunction, build_unscored_query
from oc_tui.index.passages import (
    FLAG_BITS,
    HAS_COMMAND,
    IS_DIALOGUE,
    IS_HEARTBEAT,
    IS_PROMPT,
    IS_REPLY,
    PASSAGE_SHIFT,
)
from oc_tui.index.snapshot import Snapshot
from oc_tui.search.candidates import Document
from oc_tui.search.scoring import Concept, Scorer

# Weights relative to a message's own score. They were tuned on labelled queries.
PASSAGE_WEIGHT = 1.0
PREVIOUS_WEIGHT = 0.45
NEXT_WEIGHT = 0.1
SESSION_WEIGHT = 0.5
PASSAGE_SATURATION = 1.0
SESSION_SATURATION = 0.5
SESSION_SIZE_SCALE = 100
MIN_CONTEXT_RATIO = 0.6
"""A message that is not dialogue has no postings in its context, so it gets at least this of its score."""
PROMPT_FACTOR = 1.1
NON_CHAT_CONTEXT_FACTOR = 0.2
HEARTBEAT_FACTOR = 0.7
RECENCY_BONUS = 0.02
RECENCY_HALF_LIFE_MS = 90 * 86_400_000
SESSION_REPEAT_PENALTY = 0.035
TEXT_REPEAT_PENALTY = 0.1

FULL_COVERAGE_RATIO = 0.75
"""A message with this share of the concepts has full coverage."""
MAX_POSTING_COUNT = 1500
"""For a more frequent concept, only the postings in the candidates' passages are read."""


class _Postings(NamedTuple):
    """The saturated frequency of one concept: in chat by slot, and in dialogue by passage and session set."""

    by_slot: dict[int, float]
    by_passage: dict[int, float]
    by_session_set: dict[int, float]


class Context(NamedTuple):
    """`coverage` is the share of the query's weight in the message or, discounted, around it."""

    score: float
    coverage: float


def get_passage_id(document: Document) -> int:
    return document.position >> PASSAGE_SHIFT


def build_passage_query(passage_ids: Iterable[int]) -> Query:
    return text_schema.build_term_set_query(text_schema.PASSAGE_FIELD, passage_ids)


class ContextRanker:
    def __init__(self, snapshot: Snapshot, scorer: Scorer) -> None:
        self._snapshot, self._scorer = snapshot, scorer
        self._rare_concepts = [
            (
                concept.weight,
                snapshot.memoize(("postings", concept.key), partial(self._read_postings, concept)),
            )
            for concept in scorer.concepts
            if concept.document_frequency <= MAX_POSTING_COUNT
        ]

    def select_best_passages(self, limit: int) -> list[int]:
        """Return the best passages by the rare concepts. The words may be in different messages."""
        scores: defaultdict[int, float] = defaultdict(float)
        for weight, postings in self._rare_concepts:
            for passage_id, frequency in postings.by_passage.items():
                scores[passage_id] += weight * frequency / (frequency + PASSAGE_SATURATION)
        return heapq.nlargest(limit, scores, key=scores.__getitem__)

    def compute_contexts(self, documents: Sequence[Document]) -> list[Context]:
        passage_ids = list(map(get_passage_id, documents))
        concepts = self._rare_concepts + [
            (concept.weight, self._read_postings(concept, build_passage_query(set(passage_ids))))
            for concept in self._scorer.concepts
            if concept.document_frequency > MAX_POSTING_COUNT
        ]
        saturations = self._compute_session_saturations([document.session_set_id for document in documents])
        contexts = []
        for document, passage_id in zip(documents, passage_ids, strict=True):
            previous_slot, own_slot, next_slot = _get_slots(document)
            set_id, score, covered_weight, own_count = document.session_set_id, 0.0, 0.0, 0
            for weight, (by_slot, by_passage, by_session_set) in concepts:
                in_passage, in_session = by_passage.get(passage_id, 0.0), by_session_set.get(set_id, 0.0)
                if in_passage or in_session:
                    in_passage /= in_passage + PASSAGE_SATURATION
                    in_session /= in_session + saturations[set_id]
                    score += weight * (PASSAGE_WEIGHT * in_passage + SESSION_WEIGHT * in_session)
                if own_slot in by_slot:
                    covered_weight += weight
                    own_count += 1
                elif in_passage or in_session:
                    covered_weight += weight * max(in_passage, in_session)
                    # An adjacent message counts only for the concepts that the message itself lacks.
                    score += weight * max(
                        PREVIOUS_WEIGHT * by_slot.get(previous_slot, 0.0),
                        NEXT_WEIGHT * by_slot.get(next_slot, 0.0),
                    )
            has_most_concepts = own_count >= FULL_COVERAGE_RATIO * len(concepts)
            contexts.append(
                Context(score, 1.0 if has_most_concepts else covered_weight / self._scorer.total_weight)
            )
        return contexts

    def _read_postings(self, concept: Concept, condition: Query | None = None) -> _Postings:
        query = self._scorer.build_concept_query(concept, [text_schema.CHAT_FIELD])
        if condition is not None:
            query = build_conjunction([query, build_unscored_query(condition)])
        fields = (text_schema.POSITION_FIELD, text_schema.SESSION_SET_FIELD)
        matches = self._snapshot.select_top_matches(query, MAX_POSTING_COUNT, fields)
        postings = by_slot, by_passage, by_session_set = _Postings({}, defaultdict(float), defaultdict(float))
        for score, position, set_id in zip(matches.scores, *matches.columns, strict=True):
            by_slot[position >> FLAG_BITS] = score
            if position & IS_DIALOGUE:
                by_passage[position >> PASSAGE_SHIFT] += score
                by_session_set[set_id] += score
        return postings

    def _compute_session_saturations(self, set_ids: list[int]) -> dict[int, float]:
        """A long session has many words by chance, so it needs more occurrences for the same score."""
        rowids = {set_id: self._snapshot.session_sets.get(set_id, [set_id]) for set_id in set_ids}
        sql = "SELECT rowid, message_count FROM sessions WHERE rowid IN (SELECT value FROM json_each(?))"
        counts = dict(
            self._snapshot.fetch_rows(sql, [rowid for members in rowids.values() for rowid in members])
        )
        return {
            set_id: SESSION_SATURATION + min(counts.get(rowid, 0) for rowid in members) / SESSION_SIZE_SCALE
            for set_id, members in rowids.items()
        }


def _get_slots(document: Document) -> tuple[int, int, int]:
    """Return the slot of the previous prompt or reply, of `document`, and of the next prompt or reply."""
    slot, distance = document.position >> FLAG_BITS, 2 if document.position & IS_DIALOGUE else 1
    return slot - distance, slot, slot + distance


def select_matches_and_answers(documents: Sequence[Document]) -> list[Document]:
    """Keep the documents that have a concept, and the replies that directly follow one of those."""
    matching_slots = {document.position >> FLAG_BITS for document in documents if document.has_concept}
    return [
        document
        for document in documents
        if document.has_concept
        or (document.position & IS_REPLY and _get_slots(document)[0] in matching_slots)
    ]


def combine_scores(documents: Sequence[Document], context_scores: Sequence[float]) -> list[Document]:
    """Return `documents` with the score of message and context, adjusted for kind and age."""
    newest_timestamp = max((document.timestamp for document in documents), default=0)
    combined_documents = []
    for document, context_score in zip(documents, context_scores, strict=True):
        flags = document.position
        if not flags & (IS_DIALOGUE | HAS_COMMAND):
            context_score *= NON_CHAT_CONTEXT_FACTOR
        score = document.score + max(context_score, MIN_CONTEXT_RATIO * document.score)
        score *= PROMPT_FACTOR if flags & IS_PROMPT else 1.0
        score *= HEARTBEAT_FACTOR if flags & IS_HEARTBEAT else 1.0
        score *= 1 + RECENCY_BONUS * 0.5 ** ((newest_timestamp - document.timestamp) / RECENCY_HALF_LIFE_MS)
        combined_documents.append(document.replace_score(score))
    return combined_documents


def diversify_documents(documents: Iterable[Document]) -> list[Document]:
    """Sort by score, which is lowered for each better document of the same session or text."""
    session_counts: defaultdict[int, int] = defaultdict(int)
    text_counts: defaultdict[int, int] = defaultdict(int)
    diversified_documents = []
    for document in sorted(documents, key=_get_rank_key):
        penalty = SESSION_REPEAT_PENALTY * session_counts[document.session_set_id]
        penalty += TEXT_REPEAT_PENALTY * text_counts[document.text_digest]
        diversified_documents.append(document.replace_score(document.score / (1 + penalty)))
        session_counts[document.session_set_id] += 1
        text_counts[document.text_digest] += 1
    return sorted(diversified_documents, key=_get_rank_key)


def _get_rank_key(document: Document) -> tuple[float, int, int]:
    return -document.score, -document.timestamp, document.uid
