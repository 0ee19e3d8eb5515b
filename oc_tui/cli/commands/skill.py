"""`oc-tui skill`: print the instructions for OpenClaw's agent."""

from importlib.resources import files

from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser

OPERANDS = ""
EPILOG = """\
examples:
  mkdir -p ~/.openclaw/skills/oc-tui && oc-tui skill > ~/.openclaw/skills/oc-tui/SKILL.md
"""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()


def run(context: Context) -> int:
    options = context.options
    output.write_text(
        files("oc_tui.cli").joinpath("SKILL.md").read_text(encoding="utf-8"), "skill", options.json
    )
    return 0
