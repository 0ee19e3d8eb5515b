"""Options and checks shared by the full-screen subcommands."""

import os

from oc_tui.cli.parser import SubcommandParser
from oc_tui.errors import HistoryError


def add_query_option(parser: SubcommandParser) -> None:
    parser.add_argument("-q", "--query", metavar="QUERY", help="the query, even if it names a subcommand")


def require_terminal(alternative_subcommand: str, *, allow_piped_stdout: bool = False) -> None:
    """Raise HistoryError, suggesting `alternative_subcommand`, if there is no terminal to draw on."""
    if allow_piped_stdout:
        try:
            os.close(os.open("/dev/tty", os.O_RDWR))
            has_terminal = True
        except OSError:
            has_terminal = os.isatty(0) and os.isatty(2)
    else:
        has_terminal = os.isatty(0) and os.isatty(1)
    if not has_terminal:
        raise HistoryError(
            f"this needs a terminal; use `ssh -t`, or `oc-tui {alternative_subcommand}` for plain output"
        )
