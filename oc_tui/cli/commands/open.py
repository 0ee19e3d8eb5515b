"""`oc-tui open`: open the browser at an address."""

from oc_tui.cli.context import Context
from oc_tui.cli.fullscreen import require_terminal
from oc_tui.cli.parser import SubcommandParser

OPERANDS = "SESSION"
EPILOG = """\
SESSION is a key, an id, an id prefix, or an address printed by `search`.

examples:
  oc-tui open agent:main:main
  oc-tui open "$(oc-tui search --limit 1 nginx | cut -f1)"
"""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_argument("--message", metavar="ID", help="start at this message")


def run(context: Context) -> int:
    options = context.options
    target = (context.get_single_operand("one session"), options.message)
    require_terminal("show")
    # Resolved first, so that an invalid address is reported on standard error with its candidates.
    context.run_with_history(lambda history: history.resolve_address(*target), warn=False)
    from oc_tui.ui.launch import browse

    return browse(context.state_directory, target=target, reveal=context.reveal, mouse=not options.no_mouse)
