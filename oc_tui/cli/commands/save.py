"""`oc-tui save`: keep copies of sessions that outlive OpenClaw's own."""

from functools import partial
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser
from oc_tui.errors import HistoryError
from oc_tui.export.records import build_session_record
from oc_tui.models import Session

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "QUERY"
EPILOG = """\
Saves each session that has a hit for QUERY. Every refresh updates the copy, and
it stays searchable after OpenClaw deletes the original, until `oc-tui forget`.
Copies are not masked. In a pipe the fields are: address, path of the copy, title.

examples:
  oc-tui save nginx
  oc-tui save kind:main
"""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()


def run(context: Context) -> int:
    if not context.query.strip():
        context.parser.error("expected a query; to save every session, set save_all = true in config.toml")
    history, sessions, errors = context.run_with_history(partial(_save_matching_sessions, context.query))
    if context.options.json:
        records = [
            build_session_record(session, context.reveal) | {"savedPath": history.get_saved_path(session)}
            for session in sessions
        ]
        context.print_json({"sessions": records, "total": len(records)})
    else:
        output.write_lines(_format_line(history, session, context.reveal) for session in sessions)
    if errors:
        raise HistoryError(f"{formatting.format_plural(len(errors), 'session')} not saved: {errors[0]}")
    if not sessions:
        output.write_warning("no session matches the query, so nothing was saved")
    return 0 if sessions else 1


def _save_matching_sessions(query: str, history: "History") -> tuple["History", list[Session], list[str]]:
    sessions = history.find_matching_sessions(query)
    errors = history.save_sessions(sessions)
    saved = [
        session._replace(is_saved=True) for session in sessions if (session.agent, session.id) not in errors
    ]
    return history, saved, list(errors.values())


def _format_line(history: "History", session: Session, reveal: bool) -> str:
    address, title = history.format_address(session), formatting.format_title(session, reveal)
    if output.is_terminal():
        return f"saved {output.apply_style(address, 'address')}  {title}"
    return table.format_tsv_row((address, history.get_saved_path(session), title))
