"""`oc-tui list`: list sessions."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import output, table
from oc_tui.cli.context import Context
from oc_tui.cli.message_window import MessageFilter, select_tail
from oc_tui.cli.pagination import ResultPage, get_page_slice, run_listing
from oc_tui.cli.parser import SubcommandParser, parse_integer
from oc_tui.cli.table import Column
from oc_tui.export.records import build_session_record, get_message_text
from oc_tui.masking import mask_secrets
from oc_tui.models import SORT_KEYS, Message, Session, UsageTotals
from oc_tui.text.sanitize import collapse_whitespace

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "[QUERY]"
EPILOG = """\
Words match titles, keys and ids; to search messages, use `oc-tui search`.
In a pipe the fields are: address, updated, kind, agent, messages, bytes, tokens,
cost, key, state, title.

examples:
  oc-tui list
  oc-tui list --sort size --limit 5
  oc-tui list after:7d not:kind:cron --last 2
  oc-tui list is:pinned --json
"""

_PREVIEW_LENGTH = 200
_CHAT_FILTER = MessageFilter(roles=("user", "assistant"))


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_paging_options(50)
    parser.add_argument(
        "--sort",
        choices=SORT_KEYS,
        default="recent",
        metavar="KEY",
        help=f"recent (pinned first; the default), {', '.join(SORT_KEYS[1:])}",
    )
    parser.add_flag("--reverse", help="reverse the order")
    parser.add_argument(
        "--last",
        type=partial(parse_integer, maximum=100),
        default=0,
        metavar="N",
        help="add a preview of each session's last N messages",
    )


def run(context: Context) -> int:
    return run_listing(context, _build_page)


def _build_page(context: Context, history: "History") -> ResultPage:
    options = context.options
    page_sessions, total = history.list_session_page(
        context.query, get_page_slice(options), sort=options.sort, reverse=options.reverse
    )
    usage_by_rowid = history.get_usage_by_session(page_sessions)
    rows = [
        _SessionRow(history, session, usage_by_rowid.get(session.rowid, UsageTotals("")), context.reveal)
        for session in page_sessions
    ]
    if options.json:
        return ResultPage("sessions", total, records=[row.build_record(options.last) for row in rows])
    return ResultPage("sessions", total, lines=_render_lines(rows, options))


class _SessionRow:
    def __init__(self, history: "History", session: Session, usage: UsageTotals, reveal: bool) -> None:
        self._history = history
        self._session = session
        self._usage = usage
        self._reveal = reveal

    def build_record(self, last_count: int) -> dict[str, object]:
        record = build_session_record(self._session, self._reveal) | {
            "address": self._history.format_address(self._session),
            "tokens": self._usage.tokens,
            "cost": formatting.get_known_cost(self._usage),
            "unpriced": self._usage.unpriced_count,
            "lastMessagePreview": self._format_preview(
                self._history.open_transcript(self._session).get_preview()
            ),
        }
        if last_count:
            record["lastMessages"] = [
                {"id": message.id, "role": message.role, "timestamp": message.timestamp or None, "text": text}
                for message, text in self._list_last_messages(last_count)
            ]
        return record

    def list_values(self, use_start_time: bool) -> tuple[object, ...]:
        session = self._session
        state = formatting.format_session_state(session) or ("pinned" if session.pinned else "")
        return (
            self._history.format_address(session),
            session.started_at if use_start_time else session.updated_at,
            session.kind,
            session.agent,
            session.message_count,
            session.size_bytes,
            self._usage.tokens,
            self._usage,
            formatting.mask_unless_revealed(session.key, self._reveal),
            state,
            (f"[{state}] " if state and output.is_terminal() else "")
            + formatting.format_title(session, self._reveal, max_length=200),
        )

    def render_preview_lines(self, message_count: int) -> Iterator[str]:
        for message, text in self._list_last_messages(message_count):
            if output.is_terminal():
                line = f"    {formatting.format_speaker(message, self._reveal)}: {text}"
                yield output.apply_style(
                    formatting.truncate_to_width(line, output.get_terminal_width()), "dim"
                )
            else:
                address = self._history.format_address(self._session, message)
                yield table.format_tsv_row(
                    ("", address, formatting.format_iso_time(message.timestamp), message.role, text)
                )

    def _list_last_messages(self, message_count: int) -> list[tuple[Message, str]]:
        messages = (
            select_tail(self._history.open_transcript(self._session), _CHAT_FILTER, message_count).messages
            if message_count
            else []
        )
        return [(message, self._format_preview(get_message_text(message))) for message in messages]

    def _format_preview(self, text: str) -> str:
        prefix = (
            text[: 2 * _PREVIEW_LENGTH]
            if self._reveal
            else mask_secrets(text, 0, min(len(text), 2 * _PREVIEW_LENGTH))
        )
        return formatting.truncate_to_length(
            collapse_whitespace(prefix) + ("…" if len(text) > len(prefix) else ""), _PREVIEW_LENGTH
        )


def _render_lines(rows: list[_SessionRow], options: Namespace) -> Iterator[str]:
    use_start_time = options.sort == "started"
    columns = [
        table.ADDRESS_COLUMN,
        table.build_time_column("started" if use_start_time else "updated"),
        Column("kind", drop_priority=3),
        Column("agent", drop_priority=5),
        table.build_count_column("messages", drop_priority=4),
        Column("size", formatting.format_size, align_right=True, drop_priority=1),
        table.TOKENS_COLUMN,
        table.COST_COLUMN,
        Column("key", None),
        Column("state", None),
        Column("title"),
    ]
    columns = [
        column._replace(drop_priority=0) if column.name == options.sort else column for column in columns
    ]
    lines = table.render_table(columns, (row.list_values(use_start_time) for row in rows))
    if rows and output.is_terminal():
        yield next(lines)
    for row, line in zip(rows, lines, strict=True):
        yield line
        yield from row.render_preview_lines(options.last)
