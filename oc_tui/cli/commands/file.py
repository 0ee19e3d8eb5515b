"""`oc-tui file`: the versions of one file, or the content of one version."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, get_page_slice, run_listing
from oc_tui.cli.parser import MAX_LIMIT, SubcommandParser
from oc_tui.cli.report_records import build_location_fields
from oc_tui.errors import HistoryError

if TYPE_CHECKING:
    from oc_tui.history import History
    from oc_tui.history.reports import FileVersion

OPERANDS = "PATH"
EPILOG = """\
PATH is a path from `oc-tui files`, or an ending that only one of them has.
Each version is printed with the prompt that led to it and its diff, oldest
first. --at prints one version's content, masked unless --reveal is given. A
DATE selects the version at the end of that day, at that time (2026-01-06T14:00)
or that long ago (3h). -o saves the exact bytes, secrets included, in a file
that only you can read. In a pipe, each version starts with a line of the
fields: number, address, time, action, content status, prompt.

examples:
  oc-tui file TOOLS.md
  oc-tui file TOOLS.md --at 1
  oc-tui file TOOLS.md --at 1 -o TOOLS.restored.md
"""

_STYLE_BY_DIFF_MARKER = {"+": "success", "-": "error", "@": "dim", "\\": "dim"}


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_argument("--at", metavar="NUMBER|DATE", help="print the content of one version")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="save that version, by default the last, to FILE"
    )
    parser.add_flag("--force", help="overwrite FILE if it exists")
    parser.add_flag("--unverified", help="accept a content that may differ from the file's")
    parser.add_paging_options(None, "print at most N versions (default: all)")


def run(context: Context) -> int:
    options, name = context.options, context.get_single_operand("one path")
    options.limit = options.limit or MAX_LIMIT
    if options.force and not options.output:
        context.parser.error("--force requires -o FILE")
    if options.output is None and (options.at is None or options.json):
        return run_listing(context, partial(_build_page, name))
    version, content = context.run_with_history(partial(_find_content, context, name))
    if version.warning:
        output.write_warning(f"version {version.number} is unverified: {version.warning}")
    if options.output is None:
        _print_content(content, context.reveal)
    else:
        _save_content(context, version, content)
    return 0


def _build_page(name: str, context: Context, history: "History") -> ResultPage:
    from oc_tui.history import reports

    options, path = context.options, reports.resolve_file_path(history, name)
    versions = reports.build_file_versions(history, path)
    if options.at is not None:
        versions = [reports.select_version(versions, options.at)]
    page, path = versions[get_page_slice(options)], formatting.mask_unless_revealed(path, context.reveal)
    warnings = [] if versions else [f"{path} was only read in part, so no version of it is known"]
    if options.json:
        records = [_build_record(history, path, version, context.reveal) for version in page]
        return ResultPage("versions", len(versions), records, (), warnings, extra_fields={"path": path})
    return ResultPage(
        "versions", len(versions), (), _format_versions(history, path, page, context.reveal), warnings
    )


def _find_content(context: Context, name: str, history: "History") -> tuple["FileVersion", str]:
    from oc_tui.history import reports

    versions = reports.build_file_versions(history, reports.resolve_file_path(history, name))
    version = reports.select_version(versions, context.options.at)
    content = version.available_content if context.options.unverified else version.content
    if content is not None:
        return version, content
    if version.unverified_content is not None:
        raise HistoryError(
            f"version {version.number} is unverified: {version.warning}; add --unverified to use it"
        )
    problem = "is a deletion" if version.is_deleted else f"has no known content: {version.warning}"
    known_numbers = [other.number for other in versions if other.content is not None]
    nearest_number = min(known_numbers, key=lambda number: abs(number - version.number), default=None)
    hint = f"; the nearest known content is --at {nearest_number}" if nearest_number else ""
    raise HistoryError(f"version {version.number} {problem}{hint}")


def _print_content(content: str, reveal: bool) -> None:
    from oc_tui.history.report_formatting import format_file_text

    text = format_file_text(content, reveal, sanitize=output.is_terminal())
    is_unterminated = output.is_terminal() and text and not text.endswith("\n")
    output.write(text + "\n" if is_unterminated else text, flush=True)
    if text != format_file_text(content, True, sanitize=output.is_terminal()):
        output.write_warning("secrets are masked; add --reveal, or save the exact bytes with -o FILE")


def _save_content(context: Context, version: "FileVersion", content: str) -> None:
    from oc_tui.export import write_file

    path, byte_count = context.options.output, len(content.encode())
    try:
        write_file(path, [content], overwrite=context.options.force)
    except FileExistsError:
        raise HistoryError(f"{path} exists; choose another path, or add --force") from None
    except OSError as error:
        raise HistoryError(f"cannot write {path}: {error.strerror}") from None
    if context.options.json:
        context.print_json({"output": path, "number": version.number, "bytes": byte_count})
    else:
        output.write_warning(
            f"saved version {version.number} to {path} ({formatting.format_size(byte_count)})"
        )


def _build_record(history: "History", path: str, version: "FileVersion", reveal: bool) -> dict[str, object]:
    from oc_tui.history import report_formatting, reports
    from oc_tui.tools.diffs import format_hunks

    sanitize = output.is_terminal()
    content, unverified_content = (
        text and report_formatting.format_file_text(text, reveal, sanitize=sanitize)
        for text in (version.content, version.unverified_content)
    )
    hunks = report_formatting.build_display_hunks(version, reveal, sanitize=sanitize)
    return {
        "number": version.number,
        "timestamp": version.timestamp or None,
        "action": version.action,
        "tool": version.tool or None,
        "toolCallId": version.call_id or None,
        **build_location_fields(history, version.session, version.message_index),
        "prompt": report_formatting.format_one_line(reports.find_turn_prompt(history, version), reveal)
        or None,
        "diff": f"--- {path}\n+++ {path}\n{format_hunks(hunks)}" if hunks else None,
        "content": content,
        "contentStatus": report_formatting.describe_content_status(version),
        "contentRedacted": (content, unverified_content) != (version.content, version.unverified_content),
        "unverifiedContent": unverified_content,
        "warning": version.warning or None,
        "deleted": version.is_deleted,
    }


def _format_versions(
    history: "History", path: str, versions: Sequence["FileVersion"], reveal: bool
) -> Iterator[str]:
    from oc_tui.history import report_formatting, reports
    from oc_tui.tools.diffs import format_hunks

    if output.is_terminal():
        yield output.apply_style(path, "bold")
    for version in versions:
        address = str(build_location_fields(history, version.session, version.message_index)["address"])
        prompt = report_formatting.format_one_line(reports.find_turn_prompt(history, version), reveal)
        status = report_formatting.describe_content_status(version)
        if output.is_terminal():
            header_fields = [
                formatting.format_datetime(version.timestamp),
                report_formatting.describe_version(version),
            ]
            header_fields += [] if version.is_deleted else [f"content {status}"]
            number = output.apply_style(f"version {version.number}", "bold")
            yield from (
                "",
                f"{number}  {' · '.join(header_fields)}  {output.apply_style(address, 'address')}",
            )
            if prompt:
                yield output.apply_style(
                    formatting.truncate_to_width(f"› {prompt}", output.get_terminal_width()), "user"
                )
            if version.warning:
                yield output.apply_style(f"! {version.warning}", "error")
        else:
            time = formatting.format_iso_time(version.timestamp)
            yield table.format_tsv_row((version.number, address, time, version.action, status, prompt))
        diff = format_hunks(report_formatting.build_display_hunks(version, reveal, sanitize=True))
        for line in diff.split("\n")[:-1]:
            yield output.apply_style(line, _STYLE_BY_DIFF_MARKER.get(line[0], ""))
