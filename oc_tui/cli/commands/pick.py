"""`oc-tui pick`: the commands screen, printing the selected command for the shell."""

from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.fullscreen import add_query_option, require_terminal
from oc_tui.cli.parser import SubcommandParser
from oc_tui.formatting import format_removed_characters
from oc_tui.text.sanitize import remove_invisible_characters

OPERANDS = "[QUERY]"
EPILOG = """\
The screen is drawn on the terminal. Standard output receives only the selected
command, unmasked and without invisible characters. If the selection is
cancelled, nothing is printed and the exit status is 130.

examples:
  oc-tui pick nginx
"""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    add_query_option(parser)


def run(context: Context) -> int:
    require_terminal("commands", allow_piped_stdout=True)
    from oc_tui.ui.launch import pick

    stored_command = pick(
        context.state_directory,
        query=context.query,
        reveal=context.reveal,
        mouse=not context.options.no_mouse,
    )
    if stored_command is None:
        return 130
    command = remove_invisible_characters(stored_command)
    if command != stored_command:
        output.write_warning(format_removed_characters(control_removed=False, invisible_removed=True))
    output.write_text(command, "command", context.options.json)
    return 0
