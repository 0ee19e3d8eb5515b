"""Runs the selected subcommand and converts its result or exception into an exit status."""

import os

from oc_tui import __version__
from oc_tui.cli import output
from oc_tui.cli.commands import SUBCOMMANDS
from oc_tui.cli.context import Context
from oc_tui.cli.parser import CommandLine, import_subcommand


def run(argv: list[str]) -> int:
    output.open_streams()
    command_line = None
    try:
        command_line = CommandLine(argv)
        exit_status = _run_subcommand(command_line)
        output.flush()
    except output.OutputClosedError:
        os._exit(0)
    except SystemExit as exit_request:
        exit_status = exit_request.code if isinstance(exit_request.code, int) else 0
    except KeyboardInterrupt:
        exit_status = 130
    except BaseException as error:  # A Rust panic in tantivy does not derive from Exception.
        from oc_tui.cli.error_report import report_error

        report_error(error, reveal=command_line is not None and command_line.options.reveal)
        exit_status = 2
    if command_line is None or not SUBCOMMANDS[command_line.subcommand_name].is_fullscreen:
        # The output is flushed, and interpreter shutdown would take as long as a search.
        os._exit(exit_status)
    return exit_status


def _run_subcommand(command_line: CommandLine) -> int:
    options = command_line.options
    if options.help or options.version:
        output.write(command_line.format_help() if options.help else f"oc-tui {__version__}\n")
        return 0
    context = Context(options)
    if SUBCOMMANDS[command_line.subcommand_name].scans_on_start:
        context.start_file_scan()
    context.parser = command_line.parse_subcommand()
    exit_status: int = import_subcommand(command_line.subcommand_name).run(context)
    return exit_status
