"""`oc-tui export`: write sessions as a document."""

import os
from functools import reduce
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser
from oc_tui.cli.replay_guard import ReplayGuard
from oc_tui.errors import HistoryError
from oc_tui.export import FORMATS, SessionExcerpt, load_messages, render_sessions, write_file
from oc_tui.models import Session
from oc_tui.query import date_ranges
from oc_tui.query.parser import DATE_FILTERS, parse_query

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "QUERY"
EPILOG = """\
Writes every session that has a hit for QUERY, newest first. A single key, id or
address selects that session, and '' selects all.

examples:
  oc-tui export agent:main:main
  oc-tui export nginx --tools -o nginx.md
  oc-tui export after:7d not:kind:cron --format text
  oc-tui export on:yesterday --within-dates
"""

_FORMAT_BY_EXTENSION = {".txt": "text", ".json": "json"}
_MIN_ID_PREFIX_LENGTH = 8


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_argument("--format", choices=FORMATS, help="default: by FILE's extension, else markdown")
    parser.add_flag("--tools", help="include tool calls and their output")
    parser.add_flag("--thinking", help="include the model's thinking")
    parser.add_flag("--raw", help="write text as stored, with the gateway's metadata")
    parser.add_flag("--within-dates", help="write only the messages within QUERY's dates")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to FILE, with mode 0600")
    parser.add_flag("--force", help="overwrite FILE if it exists")


def run(context: Context) -> int:
    options = context.options
    if not options.operands:
        context.parser.error("specify what to export: a query, a session, or '' for everything")
    if options.json and options.format not in (None, "json"):
        context.parser.error(f"--json and --format {options.format} are mutually exclusive")
    date_terms = [term for term in parse_query(context.query).filters if term.name in DATE_FILTERS]
    if options.within_dates and not date_terms:
        context.parser.error("--within-dates requires on:, after: or before: in the query")
    output_path = None if options.output == "-" else options.output
    default_format = _FORMAT_BY_EXTENSION.get(os.path.splitext(output_path or "")[1].lower(), "markdown")
    replay_guard = ReplayGuard()

    def export_sessions(history: "History") -> int:
        sessions = _find_sessions(context, history)
        time_ranges = (
            reduce(date_ranges.apply_date_filter, date_terms, [date_ranges.ALL_TIME])
            if options.within_dates
            else None
        )
        chunks = render_sessions(
            (_load_excerpt(history, session, time_ranges) for session in sessions),
            "json" if options.json else options.format or default_format,
            tools=options.tools,
            thinking=options.thinking,
            reveal=context.reveal,
            raw=options.raw,
            skipped=history.skipped_count,
        )
        if output_path is None:
            replay_guard.write_chunks(chunks)
        elif sessions:
            try:
                write_file(output_path, chunks, overwrite=options.force)
            except FileExistsError:
                raise HistoryError(f"{output_path} exists; choose another path, or add --force") from None
        return len(sessions)

    session_count = context.run_with_history(export_sessions)
    if session_count and output_path:
        output.write_warning(f"wrote {formatting.format_plural(session_count, 'session')} to {output_path}")
    elif not session_count and context.has_history:
        output.write_warning("no match, so nothing was exported")
    return 0 if session_count else 1


def _find_sessions(context: Context, history: "History") -> list[Session]:
    if session := _resolve_session_operand(history, context.options.operands):
        return [session]
    sessions, results = history.find_matching_sessions(context.query), history.search(context.query)
    for warning in results.warnings + results.fallback_warnings:
        output.write_warning(formatting.mask_unless_revealed(warning, context.reveal))
    return sessions


def _resolve_session_operand(history: "History", operands: list[str]) -> Session | None:
    """Resolve a single key, id or address. A short operand is a query word even if it is an id prefix."""
    if len(operands) != 1 or len(operand := operands[0]) < _MIN_ID_PREFIX_LENGTH:
        return None
    try:
        session, message_index = history.resolve_address(operand)
    except HistoryError as error:
        if error.candidates:
            raise
        return None
    is_exact = message_index is not None or operand in (session.key, history.format_address(session))
    return session if is_exact or session.id.startswith(operand) else None


def _load_excerpt(
    history: "History", session: Session, time_ranges: list[date_ranges.Interval] | None
) -> SessionExcerpt:
    messages = load_messages(history.open_transcript(session))
    if time_ranges is not None:
        messages = (
            message
            for message in messages
            if any(start <= message.timestamp < end for start, end in time_ranges)
        )
    return SessionExcerpt(session, messages)
