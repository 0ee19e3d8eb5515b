"""Evaluates the filters of a query: which sessions they allow, and which of their messages."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property

from tantivy import Query

from oc_tui.errors import HistoryError, SearchCancelledError
from oc_tui.index import command_records, text_schema
from oc_tui.index.boolean_queries import build_conjunction, build_disjunction
from oc_tui.index.message_content import MessageFacets
from oc_tui.index.text_schema import build_range_query, build_term_set_query
from oc_tui.models import SEARCHABLE_KINDS, CancellationCheck, Session, is_never_cancelled
from oc_tui.query import date_ranges
from oc_tui.query.parser import DATE_FILTERS, MESSAGE_FLAGS, VALUES_BY_FILTER, ParsedQuery, Term, parse_query
from oc_tui.repository.addresses import build_ambiguity_error, find_sessions_by_name
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.terms import QueryTerm
from oc_tui.text.normalize import NormalizedText

MAX_SUGGESTED_VALUE_COUNT = 12


# The SQL condition of each flag except `pinned`, which the user's marks override.
_SESSION_FLAGS = {
    "archived": "archived",
    "reset": "end_reason = 'reset'",
    "deleted": "end_reason = 'deleted'",
    "active": "is_current AND NOT archived",
    "saved": "is_saved",
}
# The columns under whose values each filter selects a session.
_SESSION_COLUMNS: dict[str, tuple[str, ...]] = {
    "kind": ("kind", "subkind"),
    **{
        name: (f'"{name}"',)
        for name in ("agent", "channel", "group", "project", "workspace", "owner", "creator")
    },
}
_FACET_VALUES: dict[str, Callable[[MessageFacets], Iterable[str]]] = {
    "model": lambda facets: (facets.model,),
    "tool": lambda facets: (*facets.called_tools, facets.result_tool),
}
_SUBSTRING_FILTERS = ("model", "workspace", "sender")


def has_command(facets: MessageFacets) -> bool:
    """Return whether a message executed a shell command or has a shell code block."""
    return "command" in facets.flags or "commands" in facets.flags


def list_filter_values(repository: SessionRepository, name: str) -> list[str]:
    """Return the values that the filter `name` can take in this history."""
    if name in VALUES_BY_FILTER:
        return list(VALUES_BY_FILTER[name])
    if name in DATE_FILTERS:
        return list(date_ranges.EXAMPLES)
    values: set[str] = set()
    if name in _FACET_VALUES:
        values = {
            value for facets in repository.facets_by_term.values() for value in _FACET_VALUES[name](facets)
        }
    elif name in _SESSION_COLUMNS:
        sql = f"SELECT DISTINCT {', '.join(_SESSION_COLUMNS[name])} FROM sessions"
        values = {
            value
            for row in repository.snapshot.memoize(sql, lambda: repository.snapshot.fetch_rows(sql))
            for value in row
        }
    elif name == "job":
        values = {value for session in repository.sessions for value in _list_job_values(session)}
    elif name == "session":
        values = {session.key for session in repository.sessions if session.is_current}
    elif name == "sender":
        values = set(repository.snapshot.list_terms(text_schema.SENDER_FIELD))
    return sorted(values - {""})


class SearchFilters:
    """While `is_typing`, an invalid or unfinished filter is ignored and named in `warnings`.

    `session_rowids` and `part_kinds` are None if no filter limits them. Once `is_cancelled` returns True,
    a search ends with SearchCancelledError at its next step.
    """

    def __init__(
        self,
        repository: SessionRepository,
        query: ParsedQuery,
        is_typing: bool,
        is_cancelled: CancellationCheck = is_never_cancelled,
    ) -> None:
        self.repository, self._is_typing, self.is_cancelled = repository, is_typing, is_cancelled
        self.warnings: list[str] = []
        self.applied_terms: list[Term] = []
        self.session_rowids: set[int] | None = None
        self.time_ranges = [date_ranges.ALL_TIME]
        self.content_conditions: list[Query] = []
        self.flags: dict[str, bool] = {}
        """`is:error` and `is:starred`, which mean something else for a command than for its message."""
        self._flag_conditions: list[Query] = []
        self._included_kinds: set[str] = set()
        self._excluded_kinds: set[str] = set()
        for term in query.filters:
            try:
                if term.values:
                    self._apply_filter(term)
                    self.applied_terms.append(term)
                elif not is_typing:
                    raise self._build_value_error(term, "")
            except HistoryError as error:
                if not is_typing:
                    raise
                self.warnings.append(str(error))
        self.part_kinds: frozenset[str] | None = None
        if self._included_kinds or self._excluded_kinds:
            self.part_kinds = frozenset(self._included_kinds or SEARCHABLE_KINDS) - self._excluded_kinds

    @property
    def has_content_filter(self) -> bool:
        return bool(self.content_conditions or self._flag_conditions) or self.part_kinds is not None

    @cached_property
    def time_conditions(self) -> list[Query]:
        if self.time_ranges == [date_ranges.ALL_TIME]:
            return []
        return [
            build_disjunction(build_range_query(text_schema.TIME_FIELD, *span) for span in self.time_ranges)
        ]

    @cached_property
    def session_conditions(self) -> list[Query]:
        return (
            [] if self.session_rowids is None else [self.repository.build_session_query(self.session_rowids)]
        )

    def build_message_conditions(self, flags: bool = True) -> list[Query]:
        """With `flags` False, omit the conditions for `self.flags`."""
        conditions = [
            *self.time_conditions,
            *self.content_conditions,
            *(self._flag_conditions if flags else ()),
        ]
        if (kinds := self.part_kinds) is not None:
            conditions.append(
                self.build_facet_query(
                    lambda facets: (
                        kinds.intersection(facets.part_kinds) or ("command" in kinds and has_command(facets))
                    )
                )
            )
        return conditions

    def build_facet_query(self, predicate: Callable[[MessageFacets], object]) -> Query:
        terms = [term for term, facets in self.repository.facets_by_term.items() if predicate(facets)]
        return build_term_set_query(text_schema.FACETS_FIELD, terms)

    def restrict_rowids(self, rowids: set[int]) -> set[int]:
        return rowids if self.session_rowids is None else rowids & self.session_rowids

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise SearchCancelledError

    def create_unfiltered(self) -> "SearchFilters":
        return SearchFilters(self.repository, parse_query(""), self._is_typing, self.is_cancelled)

    def _apply_filter(self, term: Term) -> None:
        if term.name in DATE_FILTERS:
            self.time_ranges = date_ranges.apply_date_filter(self.time_ranges, term)
        elif term.name == "session":
            rowids = {session.rowid for value in term.values for session in self._find_sessions(value)}
            self._restrict_sessions(term, rowids)
        elif term.name == "title":
            words = list(map(QueryTerm, term.values))
            self._filter_sessions(
                term, lambda session: any(word.occurs_in(NormalizedText(session.title)) for word in words)
            )
        else:
            self._apply_values(
                term,
                {known_value for value in term.values for known_value in self._resolve_value(term, value)},
            )

    def _apply_values(self, term: Term, values: set[str]) -> None:
        name = term.name
        if name == "in":
            kinds = values - {"chat"} | ({"user", "assistant"} if "chat" in values else set())
            (self._excluded_kinds if term.negated else self._included_kinds).update(kinds)
        elif name in _FACET_VALUES:
            condition = self.build_facet_query(
                lambda facets: not values.isdisjoint(_FACET_VALUES[name](facets))
            )
            self.content_conditions.append(_apply_negation(term, condition))
        elif name == "sender":
            self.content_conditions.append(
                _apply_negation(term, build_term_set_query(text_schema.SENDER_FIELD, values))
            )
        elif name in _SESSION_COLUMNS:
            self._filter_by_columns(term, _SESSION_COLUMNS[name], values)
        elif name == "job":
            self._filter_sessions(term, lambda session: not values.isdisjoint(_list_job_values(session)))
        elif values.isdisjoint(MESSAGE_FLAGS):
            self._restrict_sessions(term, set().union(*map(self._find_flagged_rowids, values)))
        else:
            condition = _apply_negation(term, build_disjunction(map(self._build_flag_query, values)))
            if values in ({"error"}, {"starred"}):
                self.flags[values.pop()] = not term.negated
                self._flag_conditions.append(condition)
            else:
                self.content_conditions.append(condition)

    def _build_flag_query(self, flag: str) -> Query:
        repository, fetch_rows = self.repository, self.repository.snapshot.fetch_rows
        if flag == "heartbeat":
            return self.build_facet_query(lambda facets: flag in facets.flags)
        if flag == "error":
            rows = fetch_rows(f"SELECT uid FROM commands WHERE state = {command_records.FAILED_STATE}")
            return build_disjunction(
                [
                    build_term_set_query(text_schema.UID_FIELD, [uid for (uid,) in rows]),
                    self.build_facet_query(
                        lambda facets: "failed" in facets.flags or "error" in facets.flags
                    ),
                ]
            )
        if flag == "starred":
            sql = "SELECT uid FROM commands WHERE digest IN (SELECT value FROM json_each(?))"
            uids = list(repository.stars.locations_by_uid) + [
                uid for (uid,) in fetch_rows(sql, repository.stars.command_keys)
            ]
            return build_term_set_query(text_schema.UID_FIELD, uids)
        return repository.build_session_query(self._find_flagged_rowids(flag))

    def _find_flagged_rowids(self, flag: str) -> set[int]:
        if flag == "pinned":
            return self.repository.pinned_rowids
        return self._select_rowids(_SESSION_FLAGS[flag])

    def _select_rowids(self, condition: str, *values: str) -> set[int]:
        """This loads no Session, which takes 20 ms per thousand."""
        snapshot, sql = self.repository.snapshot, f"SELECT rowid FROM sessions WHERE {condition}"
        return snapshot.memoize(
            (sql, *values), lambda: {rowid for (rowid,) in snapshot.fetch_rows(sql, *values)}
        )

    def _filter_sessions(self, term: Term, predicate: Callable[[Session], bool]) -> None:
        self._restrict_sessions(
            term, {session.rowid for session in filter(predicate, self.repository.sessions)}
        )

    def _filter_by_columns(self, term: Term, columns: Iterable[str], values: set[str]) -> None:
        condition = " OR ".join(f"{column} IN (SELECT value FROM json_each(?1))" for column in columns)
        rowids = self._select_rowids(
            f"{'NOT' if term.negated else ''} ({condition})", json.dumps(sorted(values))
        )
        self.session_rowids = self.restrict_rowids(rowids)

    def _restrict_sessions(self, term: Term, rowids: set[int]) -> None:
        if term.negated:
            rowids = self._select_rowids("1") - rowids
        self.session_rowids = self.restrict_rowids(rowids)

    def _find_sessions(self, name: str) -> list[Session]:
        sessions = find_sessions_by_name(self.repository, name)
        if not sessions:
            self._report_unknown_value(HistoryError(f"session: no session has the key or id {name!r}"))
        if not self._is_typing and (error := build_ambiguity_error(name, sessions)):
            raise error
        return sessions

    def _resolve_value(self, term: Term, value: str) -> list[str]:
        """Return the known values that equal `value` or else, while typing, start with it."""
        known_values, lowercase_value = (
            list_filter_values(self.repository, term.name),
            value.casefold().rstrip("/"),
        )
        matches = [
            known_value
            for known_value in known_values
            if lowercase_value in (known_value.casefold().rstrip("/"), "*")
        ]
        if not matches and term.name in _SUBSTRING_FILTERS:
            matches = [
                known_value for known_value in known_values if lowercase_value in known_value.casefold()
            ]
        if not matches and self._is_typing:
            matches = [
                known_value
                for known_value in known_values
                if known_value.casefold().startswith(lowercase_value)
            ]
        if not matches:
            if term.name in VALUES_BY_FILTER:
                raise self._build_value_error(term, value)
            self._report_unknown_value(self._build_value_error(term, value))
        return matches

    def _report_unknown_value(self, error: HistoryError) -> None:
        """While typing, the filter is ignored. In a script it is not an error, but matches nothing."""
        if self._is_typing:
            raise error
        self.warnings.append(str(error))

    def _build_value_error(self, term: Term, value: str) -> HistoryError:
        known_values = list_filter_values(self.repository, term.name)
        suggestions = ", ".join(known_values[:MAX_SUGGESTED_VALUE_COUNT])
        suggestions += ", …" if len(known_values) > MAX_SUGGESTED_VALUE_COUNT else ""
        cause = f"has no value {value!r}" if value else "needs a value"
        return HistoryError(
            f"{term.name}: {cause}; " + (f"use {suggestions}" if suggestions else "this history has none")
        )


def _list_job_values(session: Session) -> Iterable[str]:
    return (session.job, session.title) if session.job else ()


def _apply_negation(term: Term, condition: Query) -> Query:
    return build_conjunction([], [condition]) if term.negated else condition
