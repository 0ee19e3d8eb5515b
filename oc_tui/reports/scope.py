"""The sessions, times and messages that a report covers, as SQL conditions.

Only integers are written into SQL text here.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.derived.copies import IS_ORIGINAL_SQL
from oc_tui.models import MESSAGE_INDEX_BITS
from oc_tui.query.date_ranges import ALL_TIME, Interval
from oc_tui.query.parser import Term, is_content_filter
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.filters import SearchFilters


def format_integer_set(values: Collection[int]) -> str:
    """Return the right-hand side of an SQL `IN`."""
    return f"(SELECT value FROM json_each('{sorted(values)}'))"


def build_time_sql(column: str, time_ranges: Sequence[Interval]) -> str:
    if list(time_ranges) == [ALL_TIME]:
        return "1"
    return (
        "("
        + (" OR ".join(f"{column} BETWEEN {start} AND {end - 1}" for start, end in time_ranges) or "0")
        + ")"
    )


def find_message_keys(repository: SessionRepository, uids: list[int]) -> set[int]:
    sql = f"""SELECT session_rowid << {MESSAGE_INDEX_BITS} | message_index
        FROM json_each(?) CROSS JOIN occurrences ON uid = value"""
    return {message_key for (message_key,) in repository.snapshot.fetch_rows(sql, uids)}


class ReportScope(NamedTuple):
    """A set that is None does not restrict. Only usage has `class_ids` and `tools`."""

    session_rowids: set[int] | None = None
    time_ranges: Sequence[Interval] = (ALL_TIME,)
    message_keys: set[int] | None = None
    class_ids: set[int] | None = None
    tools: set[str] | None = None

    @property
    def is_unrestricted(self) -> bool:
        return self.session_rowids is None and self.has_whole_sessions

    @property
    def has_whole_sessions(self) -> bool:
        message_filters = (self.message_keys, self.class_ids, self.tools)
        return message_filters == (None, None, None) and list(self.time_ranges) == [ALL_TIME]

    def build_session_sql(self, column: str) -> str:
        return (
            "1" if self.session_rowids is None else f"{column} IN {format_integer_set(self.session_rowids)}"
        )

    def build_message_sql(self) -> str:
        """Return a condition on the columns `message_key` and `timestamp`."""
        conditions = [
            build_time_sql("timestamp", self.time_ranges),
            self.build_session_sql(f"message_key >> {MESSAGE_INDEX_BITS}"),
        ]
        if (keys := self.message_keys) is not None:
            if self.session_rowids is not None:
                keys = {key for key in keys if key >> MESSAGE_INDEX_BITS in self.session_rowids}
            conditions.append(f"message_key IN {format_integer_set(keys)}")
        return " AND ".join(conditions)

    def build_distinct_message_sql(self) -> str:
        """Return `build_message_sql`, restricted to one occurrence of each message."""
        inherited = (
            "0" if self.session_rowids is None else f"message_key IN ({self.build_inherited_keys_sql()})"
        )
        return f"{self.build_message_sql()} AND ({IS_ORIGINAL_SQL} OR {inherited})"

    def build_inherited_keys_sql(self) -> str:
        """Return a query for one copy of each message in scope whose owning session is out of scope."""
        return f"""
            SELECT min(message_key) FROM message_copies
            WHERE {self.build_session_sql(f"message_key >> {MESSAGE_INDEX_BITS}")}
            AND NOT {self.build_session_sql("owner_rowid")} GROUP BY identity"""


def build_message_scope(
    repository: SessionRepository, filters: SearchFilters, *, flags: bool = True
) -> ReportScope:
    """Return the scope of a query's filters. Without `flags`, `is:error` is left to the caller."""
    scope = ReportScope(filters.session_rowids, filters.time_ranges)
    terms = [term for term in filters.applied_terms if is_content_filter(term)]
    if not flags and "error" in filters.flags:
        terms = [
            term for term in terms if term.name != "is" or not "error".startswith(term.values[0].lower())
        ]
    if not terms:
        return scope
    conditions = filters.build_message_conditions(flags or "error" not in filters.flags)
    uids = repository.snapshot.list_matching_uids(
        build_conjunction([*conditions, *filters.session_conditions])
    )
    return scope._replace(message_keys=find_message_keys(repository, uids))


def matches_words(text: str, words: Sequence[Term]) -> bool:
    """Return whether `text` contains each word, in any case, and none of the negated ones."""
    folded_text = text.casefold()
    return all((word.values[0].casefold() in folded_text) != word.negated for word in words)
