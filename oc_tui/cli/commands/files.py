"""`oc-tui files`: the files that the agent read or changed."""

from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, run_listing
from oc_tui.cli.parser import SubcommandParser
from oc_tui.cli.report_records import build_location_fields
from oc_tui.cli.table import Column

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "[QUERY]"
EPILOG = """\
Words match paths. Changed files come first, newest change first, and then the
files that were only read. Changes made by shell commands are not listed. In a
pipe the fields are: address, last change, changes, reads, state, path.

examples:
  oc-tui files
  oc-tui files .md after:30d
  oc-tui files --json | jq -r '.files[].path'
"""

_MIN_PATH_WIDTH = 30
_OTHER_COLUMNS_WIDTH = 48
_COLUMNS = (
    table.ADDRESS_COLUMN._replace(drop_priority=1),
    table.build_time_column("changed"),
    table.build_count_column("changes"),
    table.build_count_column("reads", 2),
    Column("state", None),
    Column("path"),
)


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_paging_options(50)


def run(context: Context) -> int:
    return run_listing(context, _build_page)


def _build_page(context: Context, history: "History") -> ResultPage:
    from oc_tui.history import reports

    options, report = context.options, reports.build_file_report(history, context.query)
    records, rows = [], []
    for file in report.get_page(options.offset, options.limit):
        location = build_location_fields(history, file.session, file.message_index)
        path = formatting.mask_unless_revealed(file.path, context.reveal)
        records.append(
            {
                "path": path,
                "changes": file.change_count,
                "reads": file.read_count,
                "lastChangedAt": file.last_changed_at or None,
                "lastUsedAt": file.last_used_at or None,
                "deleted": file.is_deleted,
                **location,
            }
        )
        state = "deleted" if file.is_deleted else "changed" if file.change_count else "read"
        if output.is_terminal():
            path = reports.format_workspace_path(path, file.session.cwd) + " (deleted)" * file.is_deleted
            path = formatting.truncate_path(
                path, max(_MIN_PATH_WIDTH, output.get_terminal_width() - _OTHER_COLUMNS_WIDTH)
            )
        rows.append(
            (location["address"], file.last_changed_at, file.change_count, file.read_count, state, path)
        )
    return ResultPage("files", report.total, records, table.render_table(_COLUMNS, rows), report.warnings)
