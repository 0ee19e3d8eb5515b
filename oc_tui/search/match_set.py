"""The messages that match a set of terms: verified where the index cannot decide, ordered and counted."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from threading import Lock

from tantivy import Query

from oc_tui.index import text_schema
from oc_tui.index.boolean_queries import MATCH_ALL, build_conjunction
from oc_tui.models import CancellationCheck, is_never_cancelled
from oc_tui.search import sampling, verification
from oc_tui.search.candidates import (
    Document,
    build_scored_query,
    build_uid_query,
    fetch_newest_documents,
    fetch_scored_documents,
)
from oc_tui.search.filters import SearchFilters
from oc_tui.search.query_builder import QueryBounds, build_bounds
from oc_tui.search.term_expansion import MAX_EXPANSION_SIZE, MAX_INITIAL_EXPANSION_SIZE, estimate_match_count
from oc_tui.search.terms import TermSet

FIRST_PAGE_SIZE = 64
MAX_PRIORITY_REJECTION_COUNT = 100
"""After this many candidates have failed, frequent substrings are expanded to narrow the others."""
MAX_REJECTION_COUNT = 1500
"""After this many candidates fail in rank order, all are verified in storage order, which is faster."""
MAX_IMMEDIATE_VERIFICATION_COUNT = 30
TERMS_PER_VERIFICATION = 60
"""Looking up this many terms takes as long as verifying one message."""
MAX_LISTED_COUNT = 500
"""Up to this many matches of a query are kept from its first page, so that it need not run again."""
MAX_EXPANDED_LISTED_COUNT = 5000
"""The same for a query with a large expansion, which is slow to run."""
MAX_PARTIAL_SET_COUNT = 400
"""While a large set of matches is incomplete, only this many session sets are counted."""

_SECOND_PAGE_SIZE = 4000
"""Reading this many documents takes about as long as running a query once more."""


class MatchSet:
    """Matches are found lazily. Counts are lower bounds until `is_complete`. It is thread-safe."""

    def __init__(self, filters: SearchFilters, term_set: TermSet, conditions: Sequence[Query] = ()) -> None:
        filters.raise_if_cancelled()
        self._filters, self.term_set, self._conditions = filters, term_set, conditions
        self._snapshot = filters.repository.snapshot
        self._initial_bounds = self._bounds = build_bounds(
            filters, term_set, conditions, MAX_INITIAL_EXPANSION_SIZE
        )
        self._is_expanded = self._bounds.priority_query is None
        self._lock = Lock()
        self._counts: dict[Query, int] = {}
        self._documents_by_query: dict[Query, list[Document]] = {}
        """All documents of each query that has up to MAX_LISTED_COUNT."""
        self._set_counts: dict[Query, dict[int, int]] = {}
        self._set_counts_lock = Lock()
        self._partial_set_counts: dict[int, int] | None = None
        """The counts of the largest session sets, which are returned until `finish_counting`."""
        self._accepted: dict[int, int] = {}
        """The session set id, by uid, of each verified match outside the lower bound."""
        self._verifier = verification.Verifier(filters, term_set)
        self._documents: list[Document] | None = None
        """All matches, if they were found to be few. No query needs to be repeated then."""
        self._is_verified = self._bounds.is_exact
        self.is_partial = False
        """Whether `iterate` stopped early. The set then has only the matches found until then."""

    @property
    def is_complete(self) -> bool:
        return self._is_verified and self._partial_set_counts is None and not self.is_partial

    @property
    def is_counted(self) -> bool:
        """Whether `count` and `count_by_session` need no further index query."""
        if self._documents is not None or self._partial_set_counts is not None:
            return True
        return self._bounds.lower in self._set_counts or self._bounds.lower in self._documents_by_query

    @property
    def candidate_query(self) -> Query:
        """A query for a superset of the matches."""
        return self._bounds.upper

    @property
    def confirmed_query(self) -> Query:
        """A query for the matches that need no verification."""
        return self._initial_bounds.lower

    def restrict(self, condition: Query) -> "MatchSet":
        return MatchSet(self._filters, self.term_set, [*self._conditions, condition])

    def count(self) -> int:
        if self._documents is not None:
            return len(self._documents)
        lower, accepted = self._bounds.lower, self._accepted
        return self._count_matches(lower) + len(accepted)

    def count_unverified_documents(self) -> int:
        if self._is_verified:
            return 0
        bounds = self._bounds
        return self._count_matches(bounds.upper) - self._count_matches(bounds.lower)

    def has_at_least(self, count: int) -> bool:
        if self.count() >= count:
            return True
        return not self._is_verified and len(list(islice(self.iterate(Query.empty_query()), count))) == count

    def list_uids(self) -> list[int]:
        """Return the uids of the matches found so far, in no particular order."""
        if self._documents is not None:
            return [document.uid for document in self._documents]
        return self._snapshot.list_matching_uids(self._bounds.lower) + list(self._accepted)

    def _count_by_session_set(self) -> Counter[int]:
        """Count the matches found so far."""
        if self._documents is not None:
            return Counter(document.session_set_id for document in self._documents)
        counts = Counter(self.count_in_lower_bound())
        counts.update(list(self._accepted.values()))
        return counts

    def count_in_lower_bound(self) -> Mapping[int, int]:
        """Return the number of matches that need no verification, by session set id."""
        if (partial_counts := self._partial_set_counts) is not None:
            return partial_counts
        lower = self._bounds.lower
        if lower in self._documents_by_query:
            return Counter(document.session_set_id for document in self._documents_by_query[lower])
        with self._set_counts_lock:
            if lower not in self._set_counts:
                self._set_counts[lower] = self._snapshot.count_by_session_set(lower)
                self._counts[lower] = sum(self._set_counts[lower].values())
            return self._set_counts[lower]

    def count_by_session(self) -> Counter[int]:
        """Count the matches found so far in each session that the filters allow."""
        counts = self._count_by_session_set()
        allowed_rowids, shared_sets = self._filters.session_rowids, self._snapshot.session_sets
        shared_counts = {set_id: counts.pop(set_id) for set_id in shared_sets.keys() & counts.keys()}
        for set_id, count in shared_counts.items():
            for rowid in shared_sets[set_id]:
                counts[rowid] += count
        if allowed_rowids is None:
            return counts
        return Counter({rowid: count for rowid, count in counts.items() if rowid in allowed_rowids})

    def check_documents(self, documents: Sequence[Document], max_read_count: int | None) -> dict[int, bool]:
        """Return by uid whether `documents` match. Those that must be read are omitted after the limit."""
        bounds, matches = self._bounds, self._documents
        if matches is None and bounds.is_exact:
            matches = self._documents_by_query.get(bounds.lower)
        if matches is not None or not documents:
            matching_uids = {match.uid for match in matches or ()}
            return {document.uid: document.uid in matching_uids for document in documents}
        condition = build_conjunction([build_uid_query(documents), bounds.upper])
        confirmation = MATCH_ALL if bounds.is_exact else bounds.confirmation or Query.empty_query()
        scores, (uids,), _ = self._snapshot.select_all(
            build_scored_query(condition, Query.const_score_query(confirmation, 1.0)), [text_schema.UID_FIELD]
        )
        candidate_uids = set(uids)
        uncertain_uids = {uid for uid, score in zip(uids, scores, strict=True) if score < 1}
        ranked_uids = [document.uid for document in documents]
        results = {uid: uid in candidate_uids for uid in ranked_uids if uid not in uncertain_uids}
        uids_to_read = [uid for uid in ranked_uids if uid in uncertain_uids][:max_read_count]
        return results | {uid: self._matches_uid(uid) for uid in uids_to_read}

    def fetch_sample(self, chat_score_query: Query) -> list[Document]:
        """If the matches are too many to score, return a page of the best recent ones in chat."""
        terms = self.term_set.required
        if any(
            estimate_match_count(self._snapshot, token) <= sampling.MAX_SCORED_COUNT
            for term in terms
            for token in term.tokens
        ):
            return []
        query = self._get_priority_query(self._initial_bounds)
        set_counts, self._counts[query] = self._snapshot.count_largest_session_sets(
            query, MAX_PARTIAL_SET_COUNT
        )
        if len(set_counts) < MAX_PARTIAL_SET_COUNT:
            self._set_counts[query] = set_counts
        if self._counts[query] <= sampling.MAX_SCORED_COUNT:
            return []
        if self.term_set.is_plain and query not in self._set_counts:
            self._partial_set_counts = set_counts
        chat_bounds = build_bounds(
            self._filters,
            self.term_set,
            self._conditions,
            MAX_INITIAL_EXPANSION_SIZE,
            [text_schema.CHAT_FIELD],
        )
        query = sampling.restrict_to_newest(self._snapshot, self._get_priority_query(chat_bounds))
        documents = list(islice(self._iterate_priority_matches(query, chat_score_query), FIRST_PAGE_SIZE))
        return documents if len(documents) == FIRST_PAGE_SIZE else []

    def iterate(self, score_query: Query | None, may_be_partial: bool = False) -> Iterator[Document]:
        """Yield all matches: by `score_query` or, if that is None, newest first.

        In score order, matches that need a slow expansion come last. With `may_be_partial`, it stops where
        it would have to read many more candidates; the caller must then take at most FIRST_PAGE_SIZE.
        """
        if self._documents is not None:
            documents = self._documents
            yield from self._fetch_pages(build_uid_query(documents), score_query) if documents else ()
            return
        yielded_documents: dict[int, Document] = {}
        for document in self._iterate_with_repeats(score_query, may_be_partial):
            if document.uid not in yielded_documents:
                yielded_documents[document.uid] = document
                yield document
        if len(yielded_documents) <= FIRST_PAGE_SIZE:
            self._documents, self._is_verified = list(yielded_documents.values()), True

    def finish_counting(self, is_cancelled: CancellationCheck = is_never_cancelled) -> None:
        """Verify every candidate, so that counts are exact."""
        if not self._is_verified and not is_cancelled():
            self._expand_terms()
            with self._lock:
                if not self._is_verified:
                    self._verify_candidates(is_cancelled)
        if self._is_verified and not is_cancelled():
            self._partial_set_counts = None

    def finish_counting_if_fast(self) -> None:
        if self._is_expanded and self.count_unverified_documents() <= MAX_IMMEDIATE_VERIFICATION_COUNT:
            self.finish_counting()

    def _count_matches(self, query: Query) -> int:
        if query not in self._counts:
            self._counts[query] = self._snapshot.count_matches(query)
        return self._counts[query]

    def _expand_terms(self) -> None:
        """Tighten the bounds by expanding frequent substrings, unless verification is faster."""
        with self._lock:
            if self._is_expanded or self._is_verified:
                return
            budget = self.count_unverified_documents() * TERMS_PER_VERIFICATION
            if budget > MAX_INITIAL_EXPANSION_SIZE:
                max_expansion = budget if budget < MAX_EXPANSION_SIZE else None
                bounds = build_bounds(self._filters, self.term_set, self._conditions, max_expansion)
                # A verified match may now be within the lower bound, and must not be counted twice.
                accepted = {} if self._accepted and self._count_matches(bounds.lower) else self._accepted
                self._accepted, self._bounds, self._is_verified = accepted, bounds, bounds.is_exact
            self._is_expanded = True

    def _iterate_with_repeats(self, score_query: Query | None, may_be_partial: bool) -> Iterator[Document]:
        if score_query is not None and self._initial_bounds.priority_query:
            yield from self._iterate_priority_matches(
                self._get_priority_query(self._initial_bounds), score_query
            )
            if self.term_set.is_plain:  # Otherwise an expansion would not avoid reading the matches.
                self._expand_terms()
        while True:
            is_expanded, bounds, rejection_count = self._is_expanded, self._bounds, 0
            max_rejection_count = MAX_REJECTION_COUNT if is_expanded else MAX_PRIORITY_REJECTION_COUNT
            for document, is_confirmed in self._merge_candidates(bounds, score_query):
                if is_confirmed or self._verify_document(document, bounds):
                    yield document
                elif may_be_partial and self._update_is_partial():
                    return
                elif (
                    rejection_count := rejection_count + 1
                ) == max_rejection_count and not self._is_verified:
                    if is_expanded:
                        self.finish_counting()
                    else:
                        self._expand_terms()
                    if self._bounds is not bounds or not self._is_verified:
                        break
            else:
                return

    def _update_is_partial(self) -> bool:
        """Set `is_partial` if the remaining candidates need a large scan, and return it."""
        self.is_partial = (
            not (self.term_set.is_plain or self._verifier.has_cached_rejections)
            and len(self._verifier.rejected_uids) >= MAX_PRIORITY_REJECTION_COUNT
            and self.count_unverified_documents() >= verification.MIN_LARGE_SCAN_COUNT
        )
        return self.is_partial

    def _get_priority_query(self, bounds: QueryBounds) -> Query:
        """Return a query for the candidates that need no slow expansion. With plain terms, all match."""
        return bounds.lower if self.term_set.is_plain else bounds.priority_query or bounds.upper

    def _iterate_priority_matches(self, priority_query: Query, score_query: Query) -> Iterator[Document]:
        """Yield the matches within `priority_query`, until too many candidates have failed."""
        rejection_count, is_plain = 0, self.term_set.is_plain
        for document in self._fetch_pages(priority_query, score_query):
            if is_plain or self._verify_document(document, self._initial_bounds):
                yield document
            elif (rejection_count := rejection_count + 1) == MAX_PRIORITY_REJECTION_COUNT:
                return

    def _merge_candidates(
        self, bounds: QueryBounds, score_query: Query | None
    ) -> Iterator[tuple[Document, bool]]:
        confirmed_documents = ((document, True) for document in self._fetch_pages(bounds.lower, score_query))
        if bounds.is_exact:
            return confirmed_documents
        unverified_documents = self._fetch_pages(bounds.build_unverified_query(), score_query)
        return heapq.merge(
            confirmed_documents,
            ((document, False) for document in unverified_documents),
            key=lambda item: (-item[0].score, -item[0].timestamp),
        )

    def _fetch_pages(self, query: Query, score_query: Query | None) -> Iterator[Document]:
        """Each page starts from the top, because tantivy's order among equals can depend on the limit."""
        limit = FIRST_PAGE_SIZE + (1 if self.term_set.is_plain else MAX_PRIORITY_REJECTION_COUNT)
        yielded_uids: set[int] = set()
        max_listed_count = (
            MAX_LISTED_COUNT if self._bounds is self._initial_bounds else MAX_EXPANDED_LISTED_COUNT
        )
        while True:
            self._filters.raise_if_cancelled()
            if score_query is None:
                documents = fetch_newest_documents(self._snapshot, query, limit)
                is_last_page = len(documents) < limit
            else:
                documents, self._counts[query] = fetch_scored_documents(
                    self._snapshot, build_scored_query(query, score_query), limit, max_listed_count
                )
                is_last_page = len(documents) == self._counts[query]
            if is_last_page and len(documents) <= max_listed_count:
                self._documents_by_query[query] = documents
            yield from [document for document in documents if document.uid not in yielded_uids]
            if is_last_page:
                return
            yielded_uids.update(document.uid for document in documents)
            limit = max(8 * limit, _SECOND_PAGE_SIZE)

    def _verify_document(self, document: Document, bounds: QueryBounds) -> bool:
        if not self._matches_uid(document.uid):
            return False
        if bounds is self._bounds:
            self._accepted[document.uid] = document.session_set_id
        return True

    def _matches_uid(self, uid: int) -> bool:
        return uid in self._accepted or self._verifier.verify_message(uid)

    def _verify_candidates(self, is_cancelled: CancellationCheck) -> None:
        fields = (text_schema.UID_FIELD, text_schema.SESSION_SET_FIELD)
        uids, set_ids = self._snapshot.select_all(self._bounds.build_unverified_query(), fields).columns
        accepted_uids = self._verifier.scan_messages(set(uids).difference(self._accepted), is_cancelled)
        if accepted_uids is not None:
            self._accepted.update(
                pair for pair in zip(uids, set_ids, strict=True) if pair[0] in accepted_uids
            )
            self._is_verified = True
