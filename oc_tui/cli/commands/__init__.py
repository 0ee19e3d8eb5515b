"""The subcommand registry. Only the module of the selected subcommand is imported.

Each subcommand has a module of its name, which defines:

- `OPERANDS`: the operands in the usage line, such as `[QUERY]`; empty if it accepts none.
- `EPILOG`: the end of its help, with an `examples:` section that the tests run.
- `add_arguments(parser)`: adds its options to a `SubcommandParser`.
- `run(context)`: returns the exit status.
"""

from typing import NamedTuple


class Subcommand(NamedTuple):
    summary: str
    scans_on_start: bool = True
    """Whether to start the scan for changed files before its module is imported."""
    is_fullscreen: bool = False


DEFAULT_SUBCOMMAND = "browse"
"""Runs if no subcommand is named. Its own name is an ordinary query word."""

SUBCOMMANDS = {
    "browse": Subcommand(
        "Search an OpenClaw chat history. Without a subcommand, open the browser.",
        scans_on_start=False,
        is_fullscreen=True,
    ),
    "list": Subcommand("list sessions"),
    "search": Subcommand("find messages"),
    "show": Subcommand("print a session, or the messages around one message"),
    "commands": Subcommand("list the shell commands that were run or suggested"),
    "activity": Subcommand("print a timeline of what the agent did"),
    "files": Subcommand("list the files that the agent read or changed"),
    "file": Subcommand("print or restore the versions of one file"),
    "jobs": Subcommand("list cron jobs with their runs and errors"),
    "stats": Subcommand("report cost, tokens, messages and tool calls"),
    "export": Subcommand("write sessions as Markdown, text or JSON"),
    "save": Subcommand("keep copies of sessions, which outlive the originals"),
    "forget": Subcommand("delete a session's saved copy and marks"),
    "open": Subcommand("open the browser at a session or message", scans_on_start=False, is_fullscreen=True),
    "pick": Subcommand("select a shell command and print it", scans_on_start=False, is_fullscreen=True),
    "shell-init": Subcommand("print shell completion and a Ctrl+G binding for pick", scans_on_start=False),
    "skill": Subcommand("print a SKILL.md for OpenClaw's agent", scans_on_start=False),
    "index": Subcommand("update, rebuild or remove the index", scans_on_start=False),
    "doctor": Subcommand("report stores, skipped input and clipboard routes"),
}

SUBCOMMAND_NAMES = tuple(name for name in SUBCOMMANDS if name != DEFAULT_SUBCOMMAND)


def get_module_name(subcommand_name: str) -> str:
    return f"{__name__}.{subcommand_name.replace('-', '_')}"
