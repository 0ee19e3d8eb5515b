"""`oc-tui forget`: delete a session's saved copy and marks."""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from oc_tui import formatting
from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser
from oc_tui.config import load_config
from oc_tui.errors import HistoryError
from oc_tui.export.records import build_session_record

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "SESSION"
EPILOG = """\
Deletes the saved copy of SESSION (a key, an id or an address) with its pin,
title and stars. OpenClaw's files are not changed. The marks of a session that
is gone can be deleted by its full id, which `oc-tui doctor` lists.

examples:
  oc-tui forget agent:main:main --force
"""


class _Target(NamedTuple):
    """The session to forget. `description` completes the sentence "Delete ...?"."""

    history: "History"
    identity: tuple[str, str]
    record: dict[str, object]
    description: str


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_flag("--force", help="do not ask for confirmation")


def run(context: Context) -> int:
    name = context.get_single_operand("one session")
    should_save_all = load_config().save_all
    target = context.run_with_history(partial(_find_target, name, context.reveal), warn=False)
    if target and not (context.options.force or _confirm_deletion(target.description)):
        output.write_warning("nothing was deleted")
        return 1
    if target:
        target.history.forget_identity(target.identity)
        if should_save_all:
            output.write_warning("save_all is set, so the session is saved again if OpenClaw still has it")
    else:
        output.write_warning(f"{name} has no saved copy and no marks")
    if context.options.json:
        context.print_json({"sessions": [target.record] if target else []})
    elif target:
        output.write_lines([f"deleted {target.description}"])
    return 0


def _find_target(name: str, reveal: bool, history: "History") -> _Target | None:
    """Return None for a session that has neither a copy nor marks."""
    for agent, session_id in history.marked_sessions:
        if session_id == name and not history.get_session(agent, session_id):
            record: dict[str, object] = {"agentId": agent, "sessionId": session_id}
            return _Target(history, (agent, session_id), record, f"the marks of {session_id}")
    session, _ = history.resolve_address(name)
    identity = session.agent, session.id
    label = f"{history.format_address(session)} ({formatting.format_title(session, reveal)})"
    if os.path.lexists(history.get_saved_path(session)):
        copy = "the ONLY copy" if history.is_only_copy(session) else "the saved copy"
        description = f"{copy} and the marks of {label}"
    elif identity in history.marked_sessions:
        description = f"the marks of {label}"
    else:
        return None
    return _Target(
        history, identity, build_session_record(session._replace(is_saved=False), reveal), description
    )


def _confirm_deletion(description: str) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise HistoryError(f"standard input is not a terminal; use --force to delete {description}")
    output.write_stderr(f"Delete {description}? [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
