"""The distinct shell commands that a query finds."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

from oc_tui.index.command_records import FAILED_STATE, STATUS_BY_STATE, SUGGESTED_STATE
from oc_tui.index.message_content import SearchableText, find_shell_commands
from oc_tui.index.text_schema import UID_FIELD, build_term_set_query
from oc_tui.models import CancellationCheck, Command, Span, is_never_cancelled
from oc_tui.query.parser import parse_query
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.explain import CORRECTION_SAMPLE_COUNT, explain_empty_result, list_corrections
from oc_tui.search.filters import SearchFilters, has_command
from oc_tui.search.retrieval import (
    CORRECTED_CLASS,
    MAX_RELATED_COUNT,
    RELATED_CLASS,
    TYPED_CLASS,
    RankedHit,
    Retriever,
)
from oc_tui.search.terms import TermSet

MAX_EAGER_MESSAGE_COUNT = 300
"""The commands of up to this many matching messages are counted at once."""
MIN_INITIAL_TOTAL = 50

_MAX_BATCH_SIZE = 2000
_MAX_TIME_RANGE_COUNT = 200


class _CommandRow(NamedTuple):
    digest: int
    match_class: str


class CommandResults:
    """Full and related commands by score or, without words, newest first. It is thread-safe.

    `total` is the number of full hits. Until `is_complete`, it is a lower bound.
    """

    def __init__(
        self, repository: SessionRepository, text: str, is_typing: bool, *, exact: bool = False
    ) -> None:
        self._repository, query = repository, parse_query(text)
        self._filters = filters = SearchFilters(repository, query, is_typing)
        self._table = table = _CommandTable(filters)
        conditions = [*filters.session_conditions, *filters.build_message_conditions(flags=False)]
        conditions.append(filters.build_facet_query(has_command))
        if any(filters.flags.values()):
            conditions.append(build_term_set_query(UID_FIELD, [uid for (uid,) in table.select("uid", "1")]))
        self._retriever = retriever = Retriever(
            filters, query, conditions, is_typing=is_typing, is_exact=exact, per_command=True
        )
        self._ranked = retriever.rank()
        self._rows = list(_list_rows(retriever, table, self._ranked, set()))
        related_rows = [row for row in self._rows if row.match_class == RELATED_CLASS]
        excess_rows = set(related_rows[MAX_RELATED_COUNT:])
        self._rows = [row for row in self._rows if row not in excess_rows]
        self.related_total = len(related_rows) - len(excess_rows)
        self._row_iterator = _list_rows(
            retriever, table, retriever.iterate_after(self._ranked), {row.digest for row in self._rows}
        )
        self._lock = Lock()
        self.total, self.is_complete = 0, False
        if (
            sum(matches.count() for matches in retriever.match_sets) <= MAX_EAGER_MESSAGE_COUNT
            and retriever.is_complete
        ):
            self.finish_counting()
        else:
            self.total = len(self._load_rows(self.related_total + MIN_INITIAL_TOTAL)) - self.related_total
            if self.total < MIN_INITIAL_TOTAL:
                self.is_complete = True
        self.warnings = list(filters.warnings)
        if self.is_complete and not self.total:
            self.warnings += explain_empty_result(retriever, query)

    @cached_property
    def corrections(self) -> dict[str, list[str]]:
        """The text that replaced each corrected word in the best hits."""
        uids = [hit.document.uid for hit in self._ranked if hit.match_class != TYPED_CLASS]
        return list_corrections(
            self._retriever, uids[:CORRECTION_SAMPLE_COUNT], bool(self._retriever.corrected)
        )

    def finish_counting(self, is_cancelled: CancellationCheck = is_never_cancelled) -> None:
        retriever = self._retriever
        if self.is_complete:
            return
        term_set, filters = retriever.term_set, self._filters
        if not (
            term_set.required
            or term_set.excluded
            or filters.content_conditions
            or filters.part_kinds is not None
        ):
            self.total = self._table.count_digests()
            self.is_complete = True
            return
        retriever.finish_counting(is_cancelled)
        digests: set[int] = set()
        for matches in retriever.match_sets:
            uids = matches.list_uids()
            for start in range(0, len(uids), _MAX_BATCH_SIZE):
                if is_cancelled():
                    return
                for uid, commands in self._table.get_digests(uids[start : start + _MAX_BATCH_SIZE]).items():
                    digests.update(self._table.select_matching_digests(uid, commands, matches.term_set))
        if retriever.is_complete:
            self.total, self.is_complete = len(digests), True

    def get_page(self, offset: int, limit: int) -> list[Command]:
        return list(map(self._build_command, self._load_rows(offset + limit)[offset : offset + limit]))

    def find_highlights(self, text: str) -> list[Span]:
        return self._retriever.highlighter.find_spans(text)

    def _load_rows(self, count: int) -> list[_CommandRow]:
        with self._lock:
            self._rows += islice(self._row_iterator, max(0, count - len(self._rows)))
        return self._rows

    def _build_command(self, row: _CommandRow) -> Command:
        repository, highlighter = self._repository, self._retriever.highlighter
        # The copies of a message in forks are one occurrence, and one of them may lack the result.
        occurrences = self._table.select(
            "time, uid, command_index, max(state)",
            "digest = ?",
            row.digest,
            group_by="uid, command_index",
            applies_flags=False,
        )
        runs = [occurrence for occurrence in occurrences if occurrence[-1] != SUGGESTED_STATE]
        timestamp, uid, command_index, state = max(runs or occurrences)
        ((session, message_index),) = repository.locate_messages([uid], self._filters.session_rowids)
        transcript = repository.open_transcript(session)
        message = transcript[message_index]
        command = find_shell_commands(message)[command_index]
        part = message.parts[command.source.part_index]
        result = transcript.find_result(message_index, part.call_id) if command.was_executed else None
        match_kind = row.match_class
        if match_kind == TYPED_CLASS:
            has_words = bool(self._retriever.term_set.required)
            match_kind = (
                highlighter.classify_match(highlighter.split_windows([command.source]))
                if has_words
                else "filter"
            )
            match_kind = (
                "inside" if match_kind == RELATED_CLASS else match_kind
            )  # It was in omitted sample output.
        return Command(
            text=command.text,
            session=session,
            message_index=message_index,
            part_index=command.source.part_index,
            message_id=message.id,
            timestamp=timestamp,
            first_timestamp=min(occurrences)[0],
            run_count=len(runs),
            failure_count=sum(run[-1] == FAILED_STATE for run in runs),
            suggestion_count=len(occurrences) - len(runs),
            failed=state == FAILED_STATE,
            starred=row.digest in repository.stars.all_command_keys,
            is_sanitized=part.is_sanitized,
            cwd=(transcript.get_part(result).cwd if result else "") or part.cwd,
            status=STATUS_BY_STATE[state],
            match_kind=match_kind,
            missing_words=highlighter.list_missing_words([command.text])
            if match_kind == RELATED_CLASS
            else (),
        )


class _CommandTable:
    """The rows of the catalog's `commands` table that pass the session, date and flag filters."""

    def __init__(self, filters: SearchFilters) -> None:
        self._repository = filters.repository
        time_ranges = filters.time_ranges[:_MAX_TIME_RANGE_COUNT]
        time_condition = " OR ".join(f"time BETWEEN {start:d} AND {end - 1:d}" for start, end in time_ranges)
        self._condition = f"({time_condition or 0})"
        if filters.session_rowids is not None:
            self._condition += f" AND +session IN ({','.join(map(str, filters.session_rowids))})"
        self._flag_condition = ""
        for flag, is_set in filters.flags.items():
            if flag == "error":
                digests = f"SELECT digest FROM commands WHERE state = {FAILED_STATE} AND {self._condition}"
            else:
                digests = ",".join(map(str, self._repository.stars.all_command_keys))
            self._flag_condition += f" AND digest {'' if is_set else 'NOT'} IN ({digests})"

    def select(
        self, columns: str, condition: str, *values: object, group_by: str = "", applies_flags: bool = True
    ) -> list[Any]:
        condition = f"{condition} AND {self._condition}{self._flag_condition if applies_flags else ''}"
        grouping = f"GROUP BY {group_by}" if group_by else ""
        return self._repository.snapshot.fetch_rows(
            f"SELECT {columns} FROM commands WHERE {condition} {grouping}", *values
        )

    def count_digests(self) -> int:
        key = ("command count", self._condition, self._flag_condition)
        return int(
            self._repository.snapshot.memoize(key, lambda: self.select("count(DISTINCT digest)", "1"))[0][0]
        )

    def get_digests(self, uids: list[int]) -> dict[int, dict[int, int]]:
        """Return the digests by uid and command index."""
        digests: dict[int, dict[int, int]] = {}
        for uid, command_index, digest in self.select(
            "uid, command_index, digest", "uid IN (SELECT value FROM json_each(?))", uids
        ):
            digests.setdefault(uid, {})[command_index] = digest
        return digests

    def load_sources(self, uid: int) -> list[SearchableText]:
        return [command.source for command in find_shell_commands(self._repository.load_message(uid))]

    def select_matching_digests(self, uid: int, digests: dict[int, int], term_set: TermSet) -> list[int]:
        """Return the digests of those commands of a matching message that match, the last one first."""
        if (term_set.required or term_set.excluded) and (len(digests) > 1 or self._flag_condition):
            sources = self.load_sources(uid)
            digests = {
                index: digest
                for index, digest in digests.items()
                if term_set.matches_text(sources[index].text)
            }
        return [digests[index] for index in sorted(digests, reverse=True)]


def _list_rows(
    retriever: Retriever, table: _CommandTable, hits: Iterable[RankedHit], listed_digests: set[int]
) -> Iterator[_CommandRow]:
    """Yield the commands of `hits` that are not in `listed_digests`, each once."""
    term_sets = {TYPED_CLASS: retriever.typed.term_set, CORRECTED_CLASS: retriever.term_set}
    hit_iterator, batch_size = iter(hits), 32
    while batch := list(islice(hit_iterator, batch_size)):
        batch_size = min(2 * batch_size, _MAX_BATCH_SIZE)
        digests_by_uid = table.get_digests([hit.document.uid for hit in batch])
        for document, match_class in batch:
            digests = digests_by_uid.get(document.uid, {})
            if match_class == RELATED_CLASS:
                selected = _select_related_digests(retriever, table, document.uid, digests)
            else:
                selected = table.select_matching_digests(document.uid, digests, term_sets[match_class])
            for digest in selected:
                if digest not in listed_digests:
                    listed_digests.add(digest)
                    yield _CommandRow(digest, match_class)


def _select_related_digests(
    retriever: Retriever, table: _CommandTable, uid: int, digests: dict[int, int]
) -> Sequence[int]:
    """Of a message with several commands, select the eligible ones that lack the fewest words."""
    if len(digests) < 2:
        return list(digests.values())
    sources = table.load_sources(uid)
    missing_counts = {
        digest: len(retriever.highlighter.list_missing_words([sources[index].text]))
        for index, digest in digests.items()
        if retriever.eligible_matches.term_set.matches_text(sources[index].text)
    }
    return [digest for digest, count in missing_counts.items() if count == min(missing_counts.values())]
