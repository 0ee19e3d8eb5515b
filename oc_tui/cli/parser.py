"""Argument parsing in two stages: the global options, then the options of the selected subcommand.

The global options locate the history, so its files can be scanned while the subcommand is imported.
"""

import argparse
import os
import sys
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

from oc_tui.cli.commands import DEFAULT_SUBCOMMAND, SUBCOMMAND_NAMES, SUBCOMMANDS, get_module_name
from oc_tui.errors import HistoryError

MAX_LIMIT = 10_000

_QUERY_HELP = """\
query:
  word  "exact text"  not:word      in a shell, quote the double quotes
  in:user|assistant|chat|thinking|command|call|output
  kind:main|group|cron|hook|node|other|direct|dashboard|subagent
  is:pinned|archived|reset|deleted|active|error|starred|saved|heartbeat
  on: after: before:                2026-01-06, 2026-01, today, 7d, 90min
  agent: channel: group: project: workspace: owner: creator:
  model: tool: sender: job: session: title:
  A comma means or (kind:cron,hook). Words that begin with a dash go after --.
"""
_EXIT_STATUS_HELP = "exit status: 0 found, 1 no match, 2 error, 130 interrupted\n"


def parse_integer(text: str, minimum: int = 0, maximum: int | None = None) -> int:
    if not (text.isdecimal() and minimum <= int(text) <= (maximum or 10**12)):
        expected_range = f"from {minimum} to {maximum:,}" if maximum else f"of {minimum} or more"
        raise argparse.ArgumentTypeError(f"expected an integer {expected_range}, got {text!r}")
    return int(text)


def _parse_non_empty(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("expected a non-empty value")
    return text


class SubcommandParser(argparse.ArgumentParser):
    """A parser that raises HistoryError. It declares no positionals, so operands and options can be mixed."""

    def __init__(self, **kwargs: Any) -> None:
        # Without an explicit width, argparse imports shutil to measure the terminal.
        formatter_class = partial(argparse.RawDescriptionHelpFormatter, width=79)
        super().__init__(formatter_class=formatter_class, allow_abbrev=False, add_help=False, **kwargs)
        self.option_actions: list[argparse.Action] = []

    def add_argument(self, *args: Any, **kwargs: Any) -> argparse.Action:
        action = super().add_argument(*args, **kwargs)
        self.option_actions.append(action)
        return action

    def add_flag(self, *option_strings: str, help: str) -> None:
        self.add_argument(*option_strings, action="store_true", help=help)

    def add_json_flag(self) -> None:
        self.add_flag("--json", help="print JSON")

    def add_paging_options(self, default_limit: int | None, limit_help: str = "") -> None:
        self.add_argument(
            "--limit",
            type=partial(parse_integer, minimum=1, maximum=MAX_LIMIT),
            default=default_limit,
            metavar="N",
            help=limit_help or f"print at most N rows, up to {MAX_LIMIT:,} (default {default_limit})",
        )
        self.add_argument(
            "--offset", type=parse_integer, default=0, metavar="N", help="skip N, for the next page"
        )

    def error(self, message: str) -> NoReturn:
        raise HistoryError(f"{message.removeprefix('argument ')}; see `{self.prog} --help`")


def build_global_parser() -> SubcommandParser:
    parser = SubcommandParser(prog="oc-tui", usage=argparse.SUPPRESS)
    parser.add_argument(
        "--state-dir",
        type=_parse_non_empty,
        metavar="DIR",
        help="OpenClaw's state directory, a backup, a sessions directory or one transcript",
    )
    parser.add_argument(
        "--profile", type=_parse_non_empty, metavar="NAME", help="the history of `openclaw --profile NAME`"
    )
    parser.add_flag("--demo", help="use the built-in sample history")
    parser.add_flag("--reveal", help="show secrets instead of masking them")
    parser.add_flag("--no-mouse", help="in the browser, leave text selection to the terminal")
    parser.add_flag("--help", help="show this help (also -h)")
    parser.add_flag("--version", help="show the version")
    return parser


def import_subcommand(name: str) -> ModuleType:
    # Unlike importlib.import_module, __import__ is reported by `-X importtime` and needs no import.
    __import__(module_name := get_module_name(name))
    return sys.modules[module_name]


def add_subparsers(global_parser: SubcommandParser, *names: str) -> list[SubcommandParser]:
    """Import the named subcommands and add a subparser for each."""
    subparsers = global_parser.add_subparsers(prog=global_parser.prog, help=argparse.SUPPRESS)
    parsers = []
    for name in names:
        module = import_subcommand(name)
        prog = global_parser.prog if name == DEFAULT_SUBCOMMAND else f"{global_parser.prog} {name}"
        usage = f"{prog} [OPTIONS] {module.OPERANDS}"
        parser = subparsers.add_parser(
            name, prog=prog, usage=usage, description=SUBCOMMANDS[name].summary, epilog=module.EPILOG
        )
        module.add_arguments(parser)
        parsers.append(parser)
    return parsers


class CommandLine:
    """One invocation. `options` holds the global options, and after `parse_subcommand` all options."""

    def __init__(self, argv: list[str]) -> None:
        separator_index = argv.index("--") if "--" in argv else len(argv)
        self._literal_operands = argv[separator_index + 1 :]
        self._global_parser = build_global_parser()
        self.options, self._arguments = self._global_parser.parse_known_args(
            _normalize_arguments(argv[:separator_index])
        )
        self.subcommand_name = _pop_subcommand_name(self._arguments)
        if self.options.demo and (self.options.state_dir or self.options.profile):
            option = "--state-dir" if self.options.state_dir else "--profile"
            self._global_parser.error(f"--demo and {option} are mutually exclusive")

    def parse_subcommand(self) -> SubcommandParser:
        """Add the subcommand's options to `options`, with its operands as `options.operands`."""
        (parser,) = add_subparsers(self._global_parser, self.subcommand_name)
        operand_usage = import_subcommand(self.subcommand_name).OPERANDS
        option_strings = {string for action in parser.option_actions for string in action.option_strings}
        for argument in self._arguments:
            # argparse would parse `-oneline` as `-o neline`.
            if len(argument) > 2 and argument[:2] in option_strings:
                _reject_option(parser, argument, operand_usage)
        _, operands = self._global_parser.parse_known_args(
            [self.subcommand_name, *self._arguments], self.options
        )
        for operand in operands:
            if operand.startswith("-") and operand.lstrip("-")[:1].isalpha() and " " not in operand:
                _reject_option(parser, operand, operand_usage)
        # Arguments are decoded as UTF-8 in every locale, like the output.
        self.options.operands = [
            os.fsencode(operand).decode(errors="replace") for operand in operands + self._literal_operands
        ]
        if self.options.operands and not operand_usage:
            parser.error(f"unexpected argument {self.options.operands[0]}")
        return parser

    def format_help(self) -> str:
        (parser,) = add_subparsers(self._global_parser, self.subcommand_name)
        sections = [
            parser.format_help(),
            _QUERY_HELP if "QUERY" in (parser.usage or "") else "",
            f"global {build_global_parser().format_help().lstrip()}",
            _EXIT_STATUS_HELP,
        ]
        return "\n".join(filter(None, sections))


def _normalize_arguments(arguments: list[str]) -> list[str]:
    """Expand `-h` and `-q`, so that argparse accepts the query in `-q -rf` and does not split `-help`."""
    normalized = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument in ("-q", "--query"):
            argument = f"--query={next(remaining, '')}"
        normalized.append("--help" if argument == "-h" else argument)
    return normalized


def _pop_subcommand_name(arguments: list[str]) -> str:
    """Remove and return the first operand if it names a subcommand and no `--query` precedes it."""
    for index, argument in enumerate(arguments):
        if argument in SUBCOMMAND_NAMES:
            return arguments.pop(index)
        if not argument.startswith("-") or argument.startswith(("-q", "--query")):
            break
    return DEFAULT_SUBCOMMAND


def _reject_option(parser: SubcommandParser, argument: str, operand_usage: str) -> NoReturn:
    hint = f" (to search for it, put `--` first: {parser.prog} -- {argument})"
    parser.error(f"unknown option {argument}{hint if 'QUERY' in operand_usage else ''}")
