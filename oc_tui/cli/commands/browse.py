"""`oc-tui [QUERY]`: the browser. Its help is the help of the whole program."""

from oc_tui.cli.commands import SUBCOMMAND_NAMES, SUBCOMMANDS
from oc_tui.cli.context import Context
from oc_tui.cli.fullscreen import add_query_option, require_terminal
from oc_tui.cli.parser import SubcommandParser

_SUBCOMMAND_LIST = "".join(f"  {name:<12}{SUBCOMMANDS[name].summary}\n" for name in SUBCOMMAND_NAMES)

OPERANDS = "[QUERY]\n       oc-tui SUBCOMMAND [OPTIONS] ..."
EPILOG = f"""\
subcommands, each with --help:
{_SUBCOMMAND_LIST}
examples:
  oc-tui --demo
  oc-tui nginx 443
  oc-tui search in:command nginx
  oc-tui stats after:30d
"""


def add_arguments(parser: SubcommandParser) -> None:
    add_query_option(parser)


def run(context: Context) -> int:
    require_terminal("search")
    from oc_tui.ui.launch import browse

    return browse(
        context.state_directory,
        query=context.query,
        reveal=context.reveal,
        mouse=not context.options.no_mouse,
    )
