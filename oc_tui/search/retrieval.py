"""The search pipeline, which message search and command search share.

1. `terms` turns the parsed words into terms, and `term_expansion` finds the indexed terms for each.
2. `match_set` retrieves the messages that have every term, in the order of `scoring`, and verifies them.
   Of very many, `sampling` chooses the part that is scored for the first page.
3. If those are few, `rewrites` corrects the query.
4. The best matches, and the best messages with only some of the words, are reranked by `ranking`.
5. The remaining matches follow in the order of step 2. Counting is separate from all of this.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from tantivy import Query

from oc_tui.index import text_schema
from oc_tui.index.boolean_queries import build_conjunction, build_unscored_query
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import CancellationCheck
from oc_tui.query.parser import ParsedQuery
from oc_tui.search import ranking, rewrites
from oc_tui.search.candidates import Document, build_uid_query, fetch_documents, fetch_scored_documents
from oc_tui.search.filters import SearchFilters
from oc_tui.search.highlights import Highlighter
from oc_tui.search.match_set import FIRST_PAGE_SIZE, MatchSet
from oc_tui.search.query_builder import select_fields
from oc_tui.search.scoring import Scorer
from oc_tui.search.terms import MAX_SHORT_LENGTH, QueryTerm, build_term_set
from oc_tui.text.normalize import is_cjk

MAX_RELATED_COUNT = 100
MAX_EAGER_COUNT = 10_000
"""The browser does not finish counting more hits than this unless asked."""
MAX_EAGER_VERIFICATION_COUNT = 3000

CANDIDATE_COUNT = 100
PASSAGE_COUNT = 12
MAX_CANDIDATE_READ_COUNT = 24
"""Of the candidates that only their text shows to be full or related hits, only the best are ranked."""
FULL_MATCH_BONUS = 0.35
"""The share of the query's weight that a message scores for having every word, however long it is."""
MIN_RELATED_RATIO = 0.3
"""A related hit needs this share of the best score."""

TYPED_CLASS, CORRECTED_CLASS, SPREAD_CLASS, RELATED_CLASS = "typed", "corrected", "spread", "related"


class RankedHit(NamedTuple):
    """`match_class` is TYPED_CLASS, CORRECTED_CLASS, SPREAD_CLASS or RELATED_CLASS."""

    document: Document
    match_class: str


class Retriever:
    """`typed` has the hits as typed, `corrected` the other hits of `term_set`, the query after rewriting."""

    def __init__(
        self,
        filters: SearchFilters,
        query: ParsedQuery,
        conditions: Sequence[Query],
        *,
        is_typing: bool,
        is_exact: bool,
        per_command: bool = False,
        may_be_partial: bool = False,
    ) -> None:
        self.filters, self.conditions = filters, conditions
        self._snapshot = filters.repository.snapshot
        self.term_set = build_term_set(query.words, per_command)
        self.typed = MatchSet(filters, self.term_set, conditions)
        self.corrected: MatchSet | None = None
        self.replacements: dict[str, str] = {}
        terms = self.term_set.required
        self._partial_term = (
            terms[-1] if is_typing and terms and query.text.endswith(terms[-1].typed) else None
        )
        self._fields = select_fields(filters.part_kinds, per_command)
        self.scorer = Scorer(self._snapshot, terms, self._fields)
        self._best_typed = self._fetch_top_documents(self.typed, may_be_partial) if terms else []
        self.is_exact = is_exact or self.typed.is_partial
        self.is_sparse = (
            bool(terms) and not self.is_exact and len(self._best_typed) < rewrites.SPARSE_THRESHOLD
        )
        if self.is_sparse:
            self._rewrite_query()

    @property
    def match_sets(self) -> list[MatchSet]:
        return [self.typed, self.corrected] if self.corrected else [self.typed]

    @property
    def is_complete(self) -> bool:
        return all(matches.is_complete for matches in self.match_sets)

    @property
    def can_count_eagerly(self) -> bool:
        """Whether to finish counting unasked. A short last word is in many terms, and is about to grow."""
        term = self._partial_term
        is_short = (
            term
            and term.is_plain
            and len(term.normalized) <= MAX_SHORT_LENGTH
            and not is_cjk(term.normalized)
        )
        if self.is_complete:
            return True
        if is_short or self.typed.is_partial or self.typed.count() > MAX_EAGER_COUNT:
            return False
        return (
            self.term_set.is_plain or self.typed.count_unverified_documents() <= MAX_EAGER_VERIFICATION_COUNT
        )

    @cached_property
    def highlighter(self) -> Highlighter:
        return Highlighter(self.term_set.required, self.scorer.content_terms, self.scorer.related_words)

    def finish_counting(self, is_cancelled: CancellationCheck) -> None:
        for matches in self.match_sets:
            matches.finish_counting(is_cancelled)

    def rank(self, spread_documents: Sequence[Document] = ()) -> list[RankedHit]:
        """Return the best full hits, all of `spread_documents` and all related hits, by score."""
        if not self.term_set.required:
            return []
        best_corrected = self._fetch_top_documents(self.corrected) if self.corrected else []
        classes = {document.uid: SPREAD_CLASS for document in spread_documents}
        classes |= {document.uid: CORRECTED_CLASS for document in best_corrected}
        classes |= {document.uid: TYPED_CLASS for document in self._best_typed}
        has_matches = bool(self._best_typed or best_corrected)
        has_more_matches = max(len(self._best_typed), len(best_corrected)) == FIRST_PAGE_SIZE
        documents, coverages = self._score_candidates(
            [*self._best_typed, *best_corrected, *spread_documents],
            # Non-chat text with only some of the words cannot outrank a page of full matches.
            self.scorer.chat_query if has_more_matches and len(self._fields) > 1 else self.scorer.query,
        )
        self.filters.raise_if_cancelled()
        classes |= self._classify_documents(
            _select_unclassified_documents(documents, classes, has_more_matches)
        )
        full_match_boost, adjusted_documents = FULL_MATCH_BONUS * self.scorer.total_weight, []
        for document in documents:
            if classes.get(document.uid) in (TYPED_CLASS, CORRECTED_CLASS):
                adjusted_documents.append(document.replace_score(document.score + full_match_boost))
            elif document.uid in classes:
                # A short message with one word must not beat a long one with all of them.
                coverage = coverages.get(document.uid, 1.0) if has_matches else 1.0
                adjusted_documents.append(document.replace_score(document.score * coverage))
        hits = [
            RankedHit(document, classes[document.uid])
            for document in ranking.diversify_documents(adjusted_documents)
        ]
        while has_more_matches and hits[-1].match_class == RELATED_CLASS:
            hits.pop()
        excess_hits = set([hit for hit in hits if hit.match_class == RELATED_CLASS][MAX_RELATED_COUNT:])
        return [hit for hit in hits if hit not in excess_hits]

    def iterate_matches(self, by_time: bool) -> Iterator[RankedHit]:
        """Yield all hits as typed, then all corrected ones, without reranking."""
        score_query = None if by_time or not self.term_set.required else self.scorer.query
        for matches, match_class in zip(self.match_sets, (TYPED_CLASS, CORRECTED_CLASS), strict=False):
            yield from (RankedHit(document, match_class) for document in matches.iterate(score_query))

    def iterate_after(self, ranked_hits: Sequence[RankedHit]) -> Iterator[RankedHit]:
        """Yield the full hits that `ranked_hits` lacks. Their scores never exceed an earlier one."""
        ranked_uids = {hit.document.uid for hit in ranked_hits}
        max_score = ranked_hits[-1].document.score if ranked_hits else 0.0
        for document, match_class in self.iterate_matches(by_time=False):
            if document.uid not in ranked_uids:
                max_score = min(max_score, document.score)
                yield RankedHit(document.replace_score(max_score), match_class)

    def _fetch_top_documents(self, matches: MatchSet, may_be_partial: bool = False) -> list[Document]:
        if text_schema.CHAT_FIELD in self._fields and (
            sample := matches.fetch_sample(self.scorer.chat_query)
        ):
            return sample
        documents = list(islice(matches.iterate(self.scorer.query, may_be_partial), FIRST_PAGE_SIZE))
        matches.finish_counting_if_fast()
        return documents

    def _rewrite_query(self) -> None:
        conditions = [build_conjunction(self.conditions, [build_uid_query(self._best_typed)])]
        rewriter = rewrites.QueryRewriter(self.filters, self.term_set, conditions)
        term_set, self.corrected, self.replacements = rewriter.rewrite(
            has_typed_hits=bool(self._best_typed), is_last_term_partial=self._partial_term is not None
        )
        if term_set.required != self.term_set.required:
            self.term_set, self.scorer = term_set, Scorer(self._snapshot, term_set.required, self._fields)
            self._best_typed = self._fetch_top_documents(self.typed)

    @cached_property
    def eligible_matches(self) -> MatchSet:
        """The messages that may be related hits: filters, quoted text and exclusions still apply."""
        quoted = [term for term in self.term_set.required if term.is_quoted]
        return MatchSet(self.filters, self.term_set._replace(required=quoted), self.conditions)

    @property
    def _uses_context(self) -> bool:
        """One word is found precisely. But if no command has it, it may be what a command was for."""
        terms = self.term_set.required
        if len(terms) > 1:
            return True
        if self._fields == (text_schema.COMMAND_FIELD,) and terms[0].is_plain and not self._best_typed:
            return True
        return terms[0].is_plain and is_cjk(terms[0].normalized) and len(self.scorer.concepts) > 1

    @property
    def _allows_related(self) -> bool:
        terms = self.term_set.required
        if self.is_exact or all(term.is_quoted for term in terms):
            return False
        if self.scorer.has_only_stop_words and len(self._best_typed) == FIRST_PAGE_SIZE:
            return False  # A message with some of the stop words is no better than those with all.
        return self._uses_context or (terms[0].is_plain and _has_other_forms(terms[0], self.scorer))

    def _score_candidates(
        self, matches: list[Document], score_query: Query
    ) -> tuple[list[Document], dict[int, float]]:
        """Return `matches` and the other candidates with their combined scores, and coverages by uid."""
        condition = (
            self.eligible_matches.candidate_query if self._allows_related else self.typed.confirmed_query
        )
        candidates = {document.uid: document for document in matches}

        def add_candidates(documents: list[Document]) -> None:
            self.filters.raise_if_cancelled()
            candidates.update(
                {document.uid: document for document in documents if document.uid not in candidates}
            )

        fetch_any_concept = partial(_fetch_any_concept, self._snapshot, score_query)
        if self._allows_related:
            add_candidates(fetch_any_concept(condition))
        if len(candidates) >= FIRST_PAGE_SIZE and (
            repeats := _build_repeat_queries(list(candidates.values()))
        ):
            add_candidates(fetch_any_concept(build_conjunction([condition], repeats)))
        if not self._uses_context:
            return ranking.combine_scores(list(candidates.values()), [0.0] * len(candidates)), {}
        ranker = ranking.ContextRanker(self._snapshot, self.scorer)
        if self._allows_related:
            top_documents = sorted(candidates.values(), key=lambda document: -document.score)[:PASSAGE_COUNT]
            passage_ids = {
                *ranker.select_best_passages(PASSAGE_COUNT),
                *map(ranking.get_passage_id, top_documents),
            }
            in_passages = build_conjunction([ranking.build_passage_query(passage_ids), condition])
            documents, _ = fetch_documents(self._snapshot, in_passages, score_query, 2 * CANDIDATE_COUNT)
            is_command_search = self._fields == (text_schema.COMMAND_FIELD,)
            add_candidates(documents if is_command_search else ranking.select_matches_and_answers(documents))
        documents = list(candidates.values())
        contexts = ranker.compute_contexts(documents)
        coverages = {uid: context.coverage for uid, context in zip(candidates, contexts, strict=True)}
        return ranking.combine_scores(documents, [context.score for context in contexts]), coverages

    def _classify_documents(self, documents: list[Document]) -> dict[int, str]:
        """Return the match class by uid of those `documents` that are hits."""
        classes: dict[int, str] = {}
        for matches, match_class in zip(self.match_sets, (TYPED_CLASS, CORRECTED_CLASS), strict=False):
            results = matches.check_documents(documents, MAX_CANDIDATE_READ_COUNT)
            classes |= {uid: match_class for uid, is_match in results.items() if is_match}
            documents = [document for document in documents if results.get(document.uid) is False]
        if not self._allows_related:
            return classes
        uids = {document.uid for document in documents}
        if not self.eligible_matches.is_complete:
            uids = {
                uid
                for uid, is_match in self.eligible_matches.check_documents(documents, None).items()
                if is_match
            }
        if self.filters.part_kinds is not None and not self._uses_context:
            uids = set(filter(self._has_word_in_selected_parts, uids))
        return classes | dict.fromkeys(uids, RELATED_CLASS)

    def _has_word_in_selected_parts(self, uid: int) -> bool:
        texts = self.term_set.list_texts(self.filters.repository.load_message(uid), self.filters.part_kinds)
        return not self.highlighter.list_missing_words([searchable.text for searchable in texts])


def _fetch_any_concept(snapshot: Snapshot, score_query: Query, condition: Query) -> list[Document]:
    query = build_conjunction([score_query, build_unscored_query(condition)])
    return fetch_scored_documents(snapshot, query, CANDIDATE_COUNT)[0]


def _select_unclassified_documents(
    documents: list[Document], classes: dict[int, str], has_more_matches: bool
) -> list[Document]:
    """Return the candidates outside `classes` that score well enough to be listed."""
    if all(document.uid in classes for document in documents):
        return []
    documents = ranking.diversify_documents(documents)
    min_score = MIN_RELATED_RATIO * documents[0].score if documents else 0.0
    if has_more_matches:  # They follow the ranked hits, and must not follow worse related ones.
        min_score = max(min_score, min(document.score for document in documents if document.uid in classes))
    selected = [
        document for document in documents if document.uid not in classes and document.score >= min_score
    ]
    return selected[: 2 * MAX_RELATED_COUNT]


def _has_other_forms(term: QueryTerm, scorer: Scorer) -> bool:
    """A form that contains the term is a full hit already."""
    return any(term.normalized not in word for word in scorer.related_words.get(term, ()))


def _build_repeat_queries(documents: Sequence[Document]) -> list[Query]:
    """Return a query for each session and each text that makes up a quarter of `documents`."""
    counters = {
        text_schema.SESSION_SET_FIELD: Counter(document.session_set_id for document in documents),
        text_schema.DIGEST_FIELD: Counter(document.text_digest for document in documents),
    }
    return [
        text_schema.build_term_query(field, value)
        for field, counts in counters.items()
        for value, count in counts.most_common(4)
        if 4 * count >= len(documents)
    ]
