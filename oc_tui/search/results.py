"""The hits of one message search: pages, counts and snippets."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from threading import Lock
from typing import NamedTuple, TypeVar

from tantivy import Query

from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.text_schema import DIGEST_FIELD, TIME_FIELD, UID_FIELD, build_term_query
from oc_tui.models import CancellationCheck, SearchHit, Session, Span, is_never_cancelled
from oc_tui.query.parser import parse_query
from oc_tui.repository.sessions import MessageLocation, SessionRepository
from oc_tui.search import highlights
from oc_tui.search.explain import CORRECTION_SAMPLE_COUNT, explain_empty_result, list_corrections
from oc_tui.search.filters import SearchFilters
from oc_tui.search.match_set import MatchSet
from oc_tui.search.prefetch import start_prefetch
from oc_tui.search.retrieval import RELATED_CLASS, SPREAD_CLASS, TYPED_CLASS, RankedHit, Retriever
from oc_tui.search.spread import SpreadHit, find_spread_hits
from oc_tui.search.titles import find_titled_sessions

TITLE_WEIGHT = 1.2
"""The score of a title hit per unit of query weight: below a match in chat, above one in non-chat text."""
MIN_TITLE_SCORE = 0.001


class _TitleHit(NamedTuple):
    session_rowid: int
    score: float


_Row = RankedHit | _TitleHit
RowT = TypeVar("RowT", bound=_Row)


class SearchResults:
    """One list of full and related hits. The first page never waits for the count. It is thread-safe.

    With `by_time`, the list has the hits as typed, newest first, and then each other class. With
    `deduplicate`, hits with the same text are one row. With `may_be_partial`, a query whose first page needs
    a long scan has only the hits that were found without it, and `is_partial` is set.
    """

    def __init__(
        self,
        repository: SessionRepository,
        text: str,
        by_time: bool,
        deduplicate: bool,
        is_typing: bool,
        is_cancelled: CancellationCheck = is_never_cancelled,
        *,
        exact: bool = False,
        may_be_partial: bool = False,
    ) -> None:
        self._repository, self._by_time, self._deduplicates, self._is_typing = (
            repository,
            by_time,
            deduplicate,
            is_typing,
        )
        self._query = parse_query(text)
        self._filters = filters = SearchFilters(repository, self._query, is_typing, is_cancelled)
        self._conditions = [*filters.session_conditions, *filters.build_message_conditions()]
        self._retriever = Retriever(
            filters,
            self._query,
            self._conditions,
            is_typing=is_typing,
            is_exact=exact,
            may_be_partial=may_be_partial,
        )
        self.is_partial = self._retriever.typed.is_partial
        self.has_words = bool(self._retriever.term_set.required)
        self._titled_rowids = find_titled_sessions(filters, self._retriever.typed.term_set)
        self._title_hit_rowids = self._remove_sessions_with_matches(self._titled_rowids)
        self._spread: dict[int, SpreadHit] = {}
        if self._retriever.is_sparse:
            self._add_sparse_hits()
        self._rows: list[_Row] = []
        self._row_iterator: Iterator[_Row] | None = None
        self._lock = Lock()
        self._message_indexes: dict[int, list[int]] = {}

    @property
    def total(self) -> int:
        """The number of full hits. Until `is_complete`, it is a lower bound."""
        match_count = sum(matches.count() for matches in self._retriever.match_sets)
        return match_count + len(self._title_hit_rowids) + len(self._spread)

    @property
    def related_total(self) -> int:
        """The number of related rows."""
        return sum(hit.match_class == RELATED_CLASS for hit in self._ranked)

    @property
    def is_complete(self) -> bool:
        return self._retriever.is_complete

    @property
    def is_counted(self) -> bool:
        """Whether `total` and `count_by_session` need no further index query. Lower bounds suffice."""
        return all(matches.is_counted for matches in self._retriever.match_sets)

    @property
    def should_finish_counting(self) -> bool:
        """Whether to call `finish_counting` without being asked for the exact total."""
        return self._retriever.can_count_eagerly

    @cached_property
    def warnings(self) -> list[str]:
        """The filters that were ignored and, if there is no full hit, the reason."""
        warnings = self._filters.warnings
        if self.is_partial or (warnings and not self._is_typing):
            return warnings
        if self.total or self._retriever.typed.has_at_least(1):
            return warnings
        return warnings + explain_empty_result(self._retriever, self._query)

    @cached_property
    def corrections(self) -> dict[str, list[str]]:
        """The text that replaced each corrected word in the best hits."""
        retriever = self._retriever
        if not retriever.is_sparse:
            return {}
        rewritten_uids = [hit.document.uid for hit in self._ranked if hit.match_class != TYPED_CLASS]
        uids = rewritten_uids[:CORRECTION_SAMPLE_COUNT]
        for spread_hit in islice(self._spread.values(), 1):  # The corrected word may be in another message.
            conditions = [self._repository.build_session_query(spread_hit.session_rowids), *self._conditions]
            for term in filter(lambda term: term.corrections, retriever.term_set.required):
                matches = MatchSet(self._filters, retriever.term_set._replace(required=[term]), conditions)
                uids += [document.uid for document in islice(matches.iterate(None), 1)]
        return list_corrections(retriever, uids, has_full_hits=bool(retriever.corrected or self._spread))

    @property
    def fallback_warnings(self) -> list[str]:
        """A warning if nothing matches as typed, so that `get_session_rowids` returns approximate matches."""
        if self._has_typed_hits() or not self.total:
            return []
        spellings = ", ".join(f"{typed} → {found[0]}" for typed, found in self.corrections.items())
        warning = "no message has the words as typed; these are the nearest sessions"
        return [f"{warning} ({spellings})" if spellings else warning]

    def finish_counting(self, is_cancelled: CancellationCheck = is_never_cancelled) -> None:
        """Make `total` exact. This does not change the list."""
        self._retriever.finish_counting(is_cancelled)

    def prefetch_session_counts(self) -> None:
        """Start the index queries of `count_by_session`, which waits for them and repeats one that fails."""
        for matches in self._retriever.match_sets:
            start_prefetch(matches.count_in_lower_bound, self._filters.is_cancelled)

    def get_page(self, offset: int, limit: int) -> list[SearchHit]:
        with self._lock:
            if self._row_iterator is None:
                self._row_iterator = self._create_row_iterator()
            self._rows += islice(self._row_iterator, max(0, offset + limit - len(self._rows)))
        rows = self._rows[offset : offset + limit]
        locations = iter(self._locate_hits([row for row in rows if isinstance(row, RankedHit)]))
        return [
            self._build_ranked_hit(row, next(locations))
            if isinstance(row, RankedHit)
            else self._build_title_hit(row)
            for row in rows
        ]

    def get_duplicates(self, hit: SearchHit, offset: int, limit: int) -> list[SearchHit]:
        """Return the hits with the text of `hit`: itself, then the others, newest first."""
        snapshot, own_uid = self._repository.snapshot, hit.message.uid
        ((text_digest,),) = snapshot.select_top(
            build_term_query(UID_FIELD, own_uid), TIME_FIELD, 1, DIGEST_FIELD
        )
        rows = snapshot.select_top(
            self._build_duplicate_query(text_digest), TIME_FIELD, offset + limit, UID_FIELD
        )
        uids = [own_uid, *(uid for (uid,) in rows if uid != own_uid)][offset : offset + limit]
        locations = self._repository.locate_messages(uids, self._filters.session_rowids)
        return [self._build_hit(location, hit.match_kind, hit.score) for location in locations]

    def count_by_session(
        self, limit: int, is_cancelled: CancellationCheck = is_never_cancelled
    ) -> tuple[list[tuple[Session, int]], bool]:
        """Return sessions with their number of full hits, and whether there are more than `limit`.

        Sessions with a matching title come first. Until `is_complete`, the numbers are lower bounds.
        """
        if is_cancelled():
            return [], False
        counts = self._count_matches_by_session()
        counts.update(self._title_hit_rowids)
        counts.update(session.rowid for session, _ in self._locate_spread_hits())
        title_match_rowids = set(self._titled_rowids)
        min_count = min(heapq.nlargest(limit, counts.values()), default=0)
        rowids = [
            rowid for rowid, count in counts.items() if count >= min_count or rowid in title_match_rowids
        ]
        sql = "SELECT rowid, updated_at FROM sessions WHERE rowid IN (SELECT value FROM json_each(?))"
        updated_at = dict(self._repository.snapshot.fetch_rows(sql, rowids))
        best = heapq.nsmallest(
            limit,
            updated_at,
            key=lambda rowid: (rowid not in title_match_rowids, -counts[rowid], -updated_at[rowid]),
        )
        return [(session, counts[session.rowid]) for session in self._repository.get_sessions(best)], len(
            counts
        ) > limit

    def get_session_rowids(self) -> set[int]:
        """Return the sessions with hits as typed or, if there are none, with any full hit."""
        self.finish_counting()
        if self._has_typed_hits():
            return {*self._retriever.typed.count_by_session(), *self._titled_rowids}
        spread_rowids = [session.rowid for session, _ in self._locate_spread_hits()]
        return {*self._count_matches_by_session(), *self._title_hit_rowids, *spread_rowids}

    def list_matching_uids(self) -> list[int]:
        """Return the uids of all full hits except titles, in no particular order."""
        self.finish_counting()
        return [
            *(uid for matches in self._retriever.match_sets for uid in matches.list_uids()),
            *self._spread,
        ]

    def get_message_indexes(self, session: Session) -> list[int]:
        """Return the indexes of the full hits in `session`, in order."""
        rowid = session.rowid
        if rowid not in self._message_indexes:
            uids = []
            for matches in self._retriever.match_sets if self._filters.restrict_rowids({rowid}) else ():
                in_session = matches.restrict(self._repository.build_session_query({rowid}))
                in_session.finish_counting()
                uids += in_session.list_uids()
            occurrences = chain.from_iterable(self._repository.snapshot.find_occurrences(uids).values())
            indexes = {index for session_rowid, index in occurrences if session_rowid == rowid}
            indexes.update(index for found, index in self._locate_spread_hits() if found.rowid == rowid)
            self._message_indexes[rowid] = sorted(
                indexes | ({0} if rowid in self._title_hit_rowids else set())
            )
        return self._message_indexes[rowid]

    def get_hit_at(self, session: Session, message_index: int) -> SearchHit:
        if message_index == 0 and session.rowid in self._title_hit_rowids:
            return self._build_hit((session, 0), "title", 0.0)
        uid = self._repository.open_transcript(session)[message_index].uid
        return self._build_hit(
            (session, message_index), SPREAD_CLASS if uid in self._spread else TYPED_CLASS, 0.0
        )

    def find_highlights(self, text: str) -> list[Span]:
        return self._retriever.highlighter.find_spans(text)

    def build_snippet(self, hit: SearchHit, width: int, reveal: bool) -> tuple[str, list[Span]]:
        parts = hit.message.parts
        text = hit.session.title if hit.part_kind == "title" else parts[hit.part_index].text if parts else ""
        return self._retriever.highlighter.build_snippet(text, hit.span, width, reveal)

    @cached_property
    def _ranked(self) -> list[RankedHit]:
        ranked_hits = self._retriever.rank([spread_hit.document for spread_hit in self._spread.values()])
        return list(_deduplicate_rows(ranked_hits)) if self._deduplicates else ranked_hits

    def _has_typed_hits(self) -> bool:
        return bool(self._titled_rowids) or self._retriever.typed.has_at_least(1)

    def _count_matches_by_session(self) -> Counter[int]:
        counts = self._retriever.typed.count_by_session()
        if self._retriever.corrected:
            counts.update(self._retriever.corrected.count_by_session())
        return counts

    def _remove_sessions_with_matches(self, rowids: list[int]) -> list[int]:
        """A session is a hit for its title only if none of its messages is one."""
        for matches in self._retriever.match_sets:
            for is_verifying in (False, True):
                if rowids:
                    in_sessions = matches.restrict(self._repository.build_session_query(set(rowids)))
                    if is_verifying:
                        in_sessions.finish_counting()
                    counts = in_sessions.count_by_session()
                    rowids = [rowid for rowid in rowids if rowid not in counts]
                    if in_sessions.is_complete:
                        break
        return rowids

    def _add_sparse_hits(self) -> None:
        """Add the titles that match with typos, and the sessions over which the words are spread."""
        retriever = self._retriever
        retriever.finish_counting(is_never_cancelled)
        title_match_rowids = find_titled_sessions(self._filters, retriever.term_set, allows_typos=True)
        title_match_rowids = [rowid for rowid in title_match_rowids if rowid not in self._titled_rowids]
        self._title_hit_rowids += self._remove_sessions_with_matches(title_match_rowids)
        if len(retriever.scorer.content_terms) > 1:
            excluded_rowids = {*self._count_matches_by_session(), *self._title_hit_rowids}
            self._spread = {
                spread_hit.document.uid: spread_hit
                for spread_hit in find_spread_hits(retriever, excluded_rowids)
            }

    def _create_row_iterator(self) -> Iterator[_Row]:
        """The result must not refer to `self`: a reference cycle would keep the snapshot open."""
        retriever = self._retriever
        title_score = TITLE_WEIGHT * retriever.scorer.total_weight or MIN_TITLE_SCORE
        titles = [_TitleHit(rowid, title_score) for rowid in self._title_hit_rowids]
        rows: Iterable[_Row]
        if self._by_time or not self.has_words:
            last = [hit for hit in self._ranked if hit.match_class in (SPREAD_CLASS, RELATED_CLASS)]
            last.sort(key=lambda hit: (hit.match_class == RELATED_CLASS, -hit.document.timestamp))
            rows = chain(retriever.iterate_matches(by_time=True), titles, last)
        else:
            hits = chain(self._ranked, retriever.iterate_after(self._ranked))
            rows = heapq.merge(hits, titles, key=_get_negated_score)
        return _deduplicate_rows(rows) if self._deduplicates else iter(rows)

    def _locate_hits(self, hits: Iterable[RankedHit]) -> list[MessageLocation]:
        return self._repository.locate_messages_in(
            [
                (
                    document.uid,
                    self._spread[document.uid].session_rowids
                    if match_class == SPREAD_CLASS
                    else self._filters.session_rowids,
                )
                for document, match_class in hits
            ]
        )

    def _locate_spread_hits(self) -> list[MessageLocation]:
        return self._locate_hits(
            RankedHit(spread_hit.document, SPREAD_CLASS) for spread_hit in self._spread.values()
        )

    def _build_ranked_hit(self, row: RankedHit, location: MessageLocation) -> SearchHit:
        hit = self._build_hit(location, row.match_class, row.document.score)
        snapshot, text_digest = self._repository.snapshot, row.document.text_digest
        if (
            self._deduplicates
            and row.match_class != SPREAD_CLASS
            and snapshot.get_document_frequency(DIGEST_FIELD, text_digest) > 1
        ):
            return hit._replace(
                duplicate_count=snapshot.count_matches(self._build_duplicate_query(text_digest))
            )
        return hit

    def _build_title_hit(self, row: _TitleHit) -> SearchHit:
        (session,) = self._repository.get_sessions([row.session_rowid])
        return self._build_hit((session, 0), "title", row.score)

    def _build_hit(self, location: MessageLocation, match_kind: str, score: float) -> SearchHit:
        """A `match_kind` of TYPED_CLASS is refined by reading the message."""
        self._filters.raise_if_cancelled()
        session, message_index = location
        message, highlighter = (
            self._repository.open_transcript(session)[message_index],
            self._retriever.highlighter,
        )
        texts = self._retriever.term_set.list_texts(message, self._filters.part_kinds)
        windows = highlighter.split_windows(texts) if self.has_words and match_kind != "title" else []
        if match_kind == TYPED_CLASS:
            match_kind = highlighter.classify_match(windows) if self.has_words else "filter"
            if match_kind == RELATED_CLASS and self._retriever.typed.term_set.matches_message(
                message, self._filters.part_kinds
            ):
                match_kind = "inside"  # The match spans two windows.
        best = highlighter.find_best_match(windows)
        if not best.kind and texts:
            first = min(texts, key=lambda searchable: searchable.kind == "thinking")
            best = highlights.BestMatch(first.part_index, (first.start, first.start), first.kind)
        part_kind = message.parts[best.part_index].kind if message.parts else message.role
        return SearchHit(
            session=session,
            message_index=message_index,
            message=message,
            part_index=best.part_index,
            span=best.span,
            part_kind="title"
            if match_kind == "title"
            else "command"
            if best.kind == "command"
            else part_kind,
            match_kind=match_kind,
            score=score,
            missing_words=highlighter.list_missing_words([text.text for text in texts])
            if match_kind == RELATED_CLASS
            else (),
        )

    def _build_duplicate_query(self, text_digest: int) -> Query:
        return build_conjunction([build_term_query(DIGEST_FIELD, text_digest), *self._conditions])


def _get_negated_score(row: _Row) -> float:
    return -(row.document.score if isinstance(row, RankedHit) else row.score)


def _deduplicate_rows(rows: Iterable[RowT]) -> Iterator[RowT]:
    """Keep the first hit with each text. Title and spread hits stand for sessions, so all are kept."""
    text_digests = set()
    for row in rows:
        if isinstance(row, RankedHit) and row.match_class != SPREAD_CLASS:
            if row.document.text_digest in text_digests:
                continue
            text_digests.add(row.document.text_digest)
        yield row
