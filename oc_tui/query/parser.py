"""Parses the query language that the browser and all subcommands share."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from oc_tui.errors import HistoryError
from oc_tui.models import SEARCHABLE_KINDS
from oc_tui.text.sanitize import strip_control_characters

MAX_QUERY_LENGTH = 4096

DATE_FILTERS = ("on", "after", "before")
VALUES_BY_FILTER = {
    "in": ("chat", *SEARCHABLE_KINDS),
    "kind": ("main", "group", "cron", "hook", "node", "other", "direct", "dashboard", "subagent"),
    "is": ("pinned", "archived", "reset", "deleted", "active", "saved", "error", "starred", "heartbeat"),
}
SESSION_ATTRIBUTE_FILTERS = ("agent", "channel", "group", "project", "workspace", "owner", "creator")
FILTERS = (
    *VALUES_BY_FILTER,
    *DATE_FILTERS,
    *SESSION_ATTRIBUTE_FILTERS,
    "model",
    "tool",
    "sender",
    "session",
    "title",
    "job",
)
CONTENT_FILTERS = ("in", "tool", "model", "sender")
MESSAGE_FLAGS = ("error", "starred", "heartbeat")

_TERM_PATTERN = re.compile(
    r"(?P<not>!(?=[\w\"-])|not:)?(?:"
    rf'(?P<name>{"|".join(FILTERS)}):(?P<values>(?:"[^"]*+"?|[^\s"]++)*+)'
    r'|"(?P<quoted>(?:[^"]++|""|"(?=\S))*+)"?'
    r"|(?P<word>\S*+))",
    re.IGNORECASE | re.ASCII,
)


class Term(NamedTuple):
    """A filter (with a `name`) or a word. `start` and `end` are offsets into the query text."""

    name: str
    values: tuple[str, ...]
    negated: bool
    quoted: bool
    start: int
    end: int


class ParsedQuery(NamedTuple):
    text: str
    terms: tuple[Term, ...]

    @property
    def words(self) -> list[Term]:
        return [term for term in self.terms if not term.name and term.values]

    @property
    def filters(self) -> list[Term]:
        return [term for term in self.terms if term.name]

    def format_term(self, term: Term) -> str:
        return self.text[term.start : term.end]

    def format_without(self, terms: Sequence[Term]) -> str:
        return " ".join(self.format_term(term) for term in self.terms if term not in terms)


def parse_query(text: str) -> ParsedQuery:
    if len(text) > MAX_QUERY_LENGTH:
        raise HistoryError(
            f"the query has {len(text):,} characters and the limit is {MAX_QUERY_LENGTH:,}; shorten it"
        )
    return split_query(text)


def split_query(text: str) -> ParsedQuery:
    """Parse `text` without the limit on its length."""
    text = strip_control_characters(text).replace("\u3000", " ").replace("\xa0", " ")
    terms = []
    for match in _TERM_PATTERN.finditer(text):
        if not match[0]:
            continue
        name, quoted = (match["name"] or "").lower(), match["quoted"] is not None
        if name:
            values = [
                _unquote_value(item) for item in re.findall(r'(?:"[^"]*+"?|[^,"]++)++', match["values"])
            ]
        else:
            values = [match["quoted"].replace('""', '"') if quoted else match["word"]]
        terms.append(Term(name, tuple(filter(None, values)), bool(match["not"]), quoted, *match.span()))
    return ParsedQuery(text, tuple(terms))


def _unquote_value(value: str) -> str:
    return value[1:].removesuffix('"').replace('""', '"') if value.startswith('"') else value


def quote_value(value: str) -> str:
    """Return a filter value in query syntax."""
    return '"' + value.replace('"', '""') + '"' if re.search(r'[\s,"]', value) else value


def join_arguments(arguments: Sequence[str]) -> str:
    """Join shell arguments into a query, restoring the quotes that the shell removed from `group:"a b"`."""
    query_parts = []
    for argument in arguments:
        terms = split_query(argument).terms
        has_spaced_value = len(arguments) > 1 and len(terms) > 1 and not any(term.name for term in terms[1:])
        if (
            has_spaced_value
            and terms[0].name in ("title", "group", "job", "workspace")
            and '"' not in argument
        ):
            head, _, value = argument.partition(":")
            argument = f"{head}:{quote_value(value)}" if head.lower() != "not" else argument
        query_parts.append(argument)
    return " ".join(query_parts)


def is_content_filter(term: Term) -> bool:
    """Return whether a filter selects messages by something other than their session or time.

    While it is typed, a flag applies from its first letter.
    """
    if term.name == "is":
        return any(flag.startswith(value.lower()) for flag in MESSAGE_FLAGS for value in term.values)
    return term.name in CONTENT_FILTERS and bool(term.values)


def narrows_messages(text: str) -> bool:
    """Return whether the query selects individual messages, not only sessions or dates."""
    query = split_query(text)
    return bool(query.words) or any(map(is_content_filter, query.filters))
