"""`oc-tui commands`: distinct shell commands."""

from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, run_listing
from oc_tui.cli.parser import SubcommandParser
from oc_tui.masking import has_stored_redaction
from oc_tui.models import Command

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "[QUERY]"
EPILOG = """\
One entry for each distinct command, with the address of its latest use. In a
pipe the fields are: address, time, runs, status, command (with \\n for a line
break; JSON has the exact text). A related command has only some of the words,
or has them in the messages around it; --exact omits those.

examples:
  oc-tui commands nginx
  oc-tui commands is:error after:30d
  oc-tui commands nginx --limit 1 --json --reveal | jq -r '.commands[].command'
"""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_paging_options(50)
    parser.add_flag("--exact", help="print only commands that have the words as typed")


def run(context: Context) -> int:
    return run_listing(context, _build_page)


def _build_page(context: Context, history: "History") -> ResultPage:
    options, reveal = context.options, context.reveal
    results = history.search_commands(context.query, exact=options.exact)
    results.finish_counting()
    records = []
    lines: list[str] = []
    for command in results.get_page(options.offset, options.limit):
        message = history.open_transcript(command.session)[command.message_index]
        address = history.format_address(command.session, message)
        text = formatting.mask_unless_revealed(command.text, reveal)
        if options.json:
            records.append(_build_record(command, text, address, reveal))
        elif output.is_terminal():
            # The command is whole and on lines of its own, so that the terminal can select it.
            lines += [
                _format_heading(command, address, reveal),
                output.highlight_spans(text, results.find_highlights(text)),
            ]
        else:
            time = formatting.format_iso_time(command.timestamp)
            lines.append(
                table.format_tsv_row((address, time, command.run_count, _format_status(command), text))
            )
    return ResultPage(
        "commands",
        results.total,
        records,
        lines,
        results.warnings,
        results.corrections,
        related_total=results.related_total,
    )


def _format_status(command: Command) -> str:
    if command.status != "ok":
        return command.status
    return "ran, failed before" if command.failure_count else "ran"


def _build_record(command: Command, text: str, address: str, reveal: bool) -> dict[str, object]:
    return {
        "command": text,
        "address": address,
        "sessionKey": formatting.mask_unless_revealed(command.session.key, reveal) or None,
        "sessionId": command.session.id,
        "messageId": command.message_id,
        "match": command.match_kind,
        "missingWords": [formatting.mask_unless_revealed(word, reveal) for word in command.missing_words],
        "timestamp": command.timestamp or None,
        "firstTimestamp": command.first_timestamp or None,
        "runs": command.run_count,
        "status": command.status,
        "failed": command.failed,
        "failures": command.failure_count,
        "suggestions": command.suggestion_count,
        "cwd": formatting.mask_unless_revealed(command.cwd, reveal) or None,
        "starred": command.starred,
        "contentRedacted": text != command.text,
        "storedMasked": has_stored_redaction(command.text),
        "controlCharactersRemoved": command.is_sanitized,
    }


def _format_heading(command: Command, address: str, reveal: bool) -> str:
    labels = (
        formatting.format_short_time(command.timestamp),
        formatting.format_plural(command.run_count, "run") if command.run_count else "suggested",
        "result unknown" if command.status == "unknown" else "",
        "starred" if command.starred else "",
        formatting.format_match_label(command.match_kind, command.missing_words, reveal),
    )
    warnings = (
        "failed" if command.failed else "failed before" if command.failure_count else "",
        "stored masked by OpenClaw, will not run" if has_stored_redaction(command.text) else "",
        "control characters removed" if command.is_sanitized else "",
    )
    styled = [output.apply_style(label, "dim") for label in labels if label]
    styled += [output.apply_style(warning, "error") for warning in warnings if warning]
    return f"{output.apply_style(address, 'address')}  {output.apply_style(' · ', 'dim').join(styled)}"
