"""`oc-tui search`: messages."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.pagination import ResultPage, get_page_slice, print_page
from oc_tui.cli.parser import MAX_LIMIT, SubcommandParser, parse_integer
from oc_tui.models import SearchHit

if TYPE_CHECKING:
    from oc_tui.history import History, SearchResults

OPERANDS = "QUERY"
EPILOG = """\
Searches chat, thinking, tool calls and tool output, in archives too. Each hit
begins with an address that `oc-tui show` and `oc-tui open` take. In a pipe the
fields are: address, time, where, match, title, snippet. A related hit has only
some of the words; it is not counted in the total or the exit status.

examples:
  oc-tui search nginx 443
  oc-tui search --exact nginx reload
  oc-tui search in:assistant nginx not:is:archived
  oc-tui search '"nginx -t"' --sort time
  oc-tui search --sessions nginx
  oc-tui search --json --limit 5 -- --dry-run
"""

MIN_SNIPPET_WIDTH = 20
DEFAULT_SNIPPET_WIDTH = 160


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_paging_options(20)
    parser.add_argument(
        "--sort", choices=("best", "time"), default="best", help="best first (the default), or newest first"
    )
    parser.add_flag("--exact", help="print only hits as typed: no corrected, spread or related ones")
    parser.add_flag("--sessions", help="print the sessions that have hits, with how many")
    parser.add_argument(
        "--width",
        type=partial(parse_integer, minimum=MIN_SNIPPET_WIDTH, maximum=MAX_LIMIT),
        metavar="N",
        help=f"characters in a snippet (default {DEFAULT_SNIPPET_WIDTH}, or the terminal's width)",
    )


def run(context: Context) -> int:
    options = context.options
    if not "".join(options.operands).strip():
        context.parser.error("say what to search for")
    page, uncounted_results = context.run_with_history(partial(_run_search, context), is_pure=True)
    if uncounted_results:
        output.write_lines(page.lines)
        uncounted_results.finish_counting()
        page = page._replace(total=uncounted_results.total, lines=())
    return print_page(context, page)


def _run_search(context: Context, history: "History") -> "tuple[ResultPage, SearchResults | None]":
    """Also return the results if counting them is slow, so that the rows can be printed first."""
    options = context.options
    results = history.search(context.query, by_time=options.sort == "time", exact=options.exact)
    if options.json or options.sessions or results.should_finish_counting:
        results.finish_counting()
    if options.sessions:
        return _build_session_page(context, history, results), None
    hits = results.get_page(options.offset, options.limit)
    page = ResultPage(
        "results",
        results.total,
        warnings=results.warnings,
        corrections=results.corrections,
        related_total=results.related_total,
    )
    if options.json:
        page = page._replace(records=[_build_record(context, history, results, hit) for hit in hits])
    else:
        render = _render_terminal_lines if output.is_terminal() else _render_tsv_lines
        page = page._replace(lines=[line for hit in hits for line in render(context, history, results, hit)])
    return page, None if results.is_complete else results


def _build_record(
    context: Context, history: "History", results: "SearchResults", hit: SearchHit
) -> dict[str, object]:
    reveal = context.reveal
    return {
        "address": history.format_address(hit.session, hit.message),
        "sessionKey": formatting.mask_unless_revealed(hit.session.key, reveal) or None,
        "sessionId": hit.session.id,
        "agentId": hit.session.agent,
        "title": formatting.format_title(hit.session, reveal),
        "archived": hit.session.archived,
        "messageId": hit.message.id,
        "role": hit.message.role,
        "where": hit.part_kind,
        "match": hit.match_kind,
        "missingWords": [formatting.mask_unless_revealed(word, reveal) for word in hit.missing_words],
        "timestamp": hit.message.timestamp or None,
        "snippet": results.build_snippet(hit, context.options.width or DEFAULT_SNIPPET_WIDTH, reveal)[0],
        "score": round(hit.score, 4),
    }


def _render_tsv_lines(
    context: Context, history: "History", results: "SearchResults", hit: SearchHit
) -> Iterator[str]:
    from oc_tui.cli.table import format_tsv_row

    record = _build_record(context, history, results, hit)
    time = formatting.format_iso_time(hit.message.timestamp)
    yield format_tsv_row(
        (record["address"], time, hit.part_kind, hit.match_kind, record["title"], record["snippet"])
    )


def _render_terminal_lines(
    context: Context, history: "History", results: "SearchResults", hit: SearchHit
) -> Iterator[str]:
    terminal_width, reveal = output.get_terminal_width(), context.reveal
    address = history.format_address(hit.session, hit.message)
    labels = (
        formatting.format_short_time(hit.message.timestamp),
        formatting.format_session_state(hit.session),
        formatting.format_part_kind(hit),
        formatting.format_match_label(hit.match_kind, hit.missing_words, reveal),
    )
    suffix = "".join(f" · {label}" for label in labels if label)
    title_width = terminal_width - len(address) - formatting.measure_cell_width(suffix) - 2
    title = formatting.format_title(hit.session, reveal, max(title_width, 12))
    yield (
        f"{output.apply_style(address, 'address')}  {output.apply_style(title, 'bold')}"
        + output.apply_style(suffix, "dim")
    )
    length = context.options.width or max(terminal_width - 4, MIN_SNIPPET_WIDTH)
    snippet, spans = results.build_snippet(hit, length, reveal)
    # With wide characters, ask for a shorter snippet: truncating its end could lose the match.
    while (
        not context.options.width
        and length > MIN_SNIPPET_WIDTH
        and (excess := formatting.measure_cell_width(snippet) + 2 - terminal_width) > 0
    ):
        length = max(min(length, len(snippet)) - (excess + 1) // 2, MIN_SNIPPET_WIDTH)
        snippet, spans = results.build_snippet(hit, length, reveal)
    yield "  " + output.highlight_spans(snippet, spans)


def _build_session_page(context: Context, history: "History", results: "SearchResults") -> ResultPage:
    from oc_tui.cli import table
    from oc_tui.export.records import build_session_record

    options, reveal = context.options, context.reveal
    counts, _ = results.count_by_session(sys.maxsize)
    if options.sort == "time":
        counts.sort(key=lambda item: -item[0].updated_at)
    page = [
        (history.format_address(session), session, count)
        for session, count in counts[get_page_slice(options)]
    ]
    records = [
        build_session_record(session, reveal) | {"address": address, "hits": count}
        for address, session, count in page
    ]
    columns = (
        table.ADDRESS_COLUMN,
        table.build_time_column("updated"),
        table.build_count_column("hits"),
        table.Column("title"),
    )
    rows = [
        (address, session.updated_at, count, formatting.format_title(session, reveal))
        for address, session, count in page
    ]
    lines = table.render_table(columns, rows)
    return ResultPage("sessions", len(counts), records, lines, results.warnings, results.corrections)
