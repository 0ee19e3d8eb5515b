"""`oc-tui show`: print one session."""

from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from oc_tui import formatting
from oc_tui.cli import message_window, output, table
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser, parse_integer
from oc_tui.cli.replay_guard import ReplayGuard
from oc_tui.export import plain_text
from oc_tui.export.messages import mask_message, restore_raw_text
from oc_tui.export.records import build_message_record, build_session_record, encode_json, get_message_text
from oc_tui.masking import has_stored_redaction, mask_secrets
from oc_tui.models import Message, MessagePart

if TYPE_CHECKING:
    from oc_tui.history import History

OPERANDS = "SESSION"
EPILOG = """\
SESSION is a key, an id, an id prefix, or an address printed by `search`. The
message that an address or --message names is printed with all its parts, and is
truncated only by --max-chars. Standard error reports what was omitted.

examples:
  oc-tui show agent:main:main
  oc-tui show agent:main:main --all --role user --raw
  oc-tui show agent:main:main --tools --limit 10 --json
  oc-tui show "$(oc-tui search --limit 1 nginx | cut -f1)" --limit 5
"""

_ROLES = ("user", "assistant", "tool", "system")
_DEFAULT_LIMIT = 30
_MAX_TOOL_TEXT_LENGTH = 4000
_CHUNK_LENGTH = 2**18
"""A longer text is masked and printed in chunks, so that its start does not wait for its end."""


def _parse_roles(text: str) -> tuple[str, ...]:
    roles = tuple(text.replace("toolResult", "tool").split(","))
    if not set(roles) <= set(_ROLES):
        raise ArgumentTypeError(f"expected any of {', '.join(_ROLES)}, got {text!r}")
    return roles


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_paging_options(
        None, f"print the last N messages, or N around --message (default {_DEFAULT_LIMIT})"
    )
    parser.add_argument("--message", metavar="ID", help="center on this message")
    parser.add_flag("--all", help="print the whole session, untruncated")
    parser.add_flag("--tools", help="include tool calls and their output")
    parser.add_flag("--thinking", help="include the model's thinking")
    parser.add_flag("--heartbeats", help="include heartbeat polls and silent replies")
    parser.add_flag("--raw", help="print text as stored, with the gateway's metadata")
    parser.add_argument(
        "--role", type=_parse_roles, default=(), metavar="|".join(_ROLES), help="only these, comma-separated"
    )
    parser.add_argument(
        "--max-chars",
        type=parse_integer,
        metavar="N",
        help=f"truncate texts to N characters, 0 for never (default: tool text to {_MAX_TOOL_TEXT_LENGTH:,})",
    )
    parser.add_flag("--lines", help="one line per message: address, time, role, text")


def run(context: Context) -> int:
    options = context.options
    address = context.get_single_operand("one session")
    if options.all and (options.limit or options.offset):
        context.parser.error("--all cannot be combined with --limit or --offset")
    replay_guard = ReplayGuard()

    def print_session(history: "History") -> int:
        renderer = _SessionRenderer(context, history, address)
        replay_guard.write_chunks(renderer.render_json() if options.json else renderer.render_text())
        for warning in () if options.json else renderer.list_warnings():
            output.write_warning(warning)
        return 0 if renderer.message_count else 1

    return context.run_with_history(print_session)


class _SessionRenderer:
    """Streams its output, so that memory use is bounded by the largest message."""

    def __init__(self, context: Context, history: "History", address: str) -> None:
        self._history = history
        self._options = options = context.options
        self._reveal = context.reveal
        self._limit: int = options.limit or _DEFAULT_LIMIT
        self._session, target_index = history.resolve_address(address, options.message)
        transcript = history.open_transcript(self._session)
        message_filter = message_window.MessageFilter(
            tools=options.tools or "tool" in options.role,
            thinking=options.thinking,
            heartbeats=options.heartbeats or options.all,
            roles=options.role,
            raw=options.raw,
        )
        self._target_id = None if target_index is None else transcript[target_index].id
        if options.all:
            self._window = message_window.select_all(transcript, message_filter, target_index)
        elif target_index is None:
            self._window = message_window.select_tail(transcript, message_filter, self._limit, options.offset)
        elif options.offset:
            context.parser.error("--offset counts back from the end and cannot be combined with a message")
        else:
            self._window = message_window.select_around(transcript, message_filter, self._limit, target_index)
        pending_inputs = message_window.list_pending_inputs(transcript)
        self._pending_inputs = list(map(restore_raw_text, pending_inputs)) if options.raw else pending_inputs
        self._is_truncated = self._is_redacted = False
        self.message_count = 0

    def render_text(self) -> Iterator[str]:
        options, window = self._options, self._window
        if not options.lines:
            yield plain_text.render_session_header(self._session, self._reveal, output.apply_style)
        shows_pending = window.later_id is None and not options.offset and "user" in (options.role or _ROLES)
        pending_inputs = [
            message for message in self._pending_inputs if shows_pending and message.id != self._target_id
        ]
        for message in chain(window.messages, pending_inputs):
            self.message_count += 1
            address = self._history.format_address(self._session, message)
            split_text = partial(self._split_text, message.id)
            if options.lines:
                parts = (part for part in message.parts if part.kind != "metadata")
                text = "\n\n".join("".join(split_text(part)) for part in parts)
                timestamp = formatting.format_iso_time(message.timestamp)
                yield table.format_tsv_row((address, timestamp, message.role, text)) + "\n"
            else:
                marker = " ◀" if message.id == self._target_id else ""
                # The text is left to `split_text`.
                masked = message if self._reveal else mask_message(message, mask_text=str)
                yield "\n"
                yield from plain_text.stream_message(masked, split_text, output.apply_style, address + marker)

    def render_json(self) -> Iterator[str]:
        window, session = self._window, self._session
        header = build_session_record(session, self._reveal) | {
            "address": self._history.format_address(session)
        }
        yield f'{{"session":{encode_json(header)},"messages":['
        size_bytes = len("[]")
        for index, message in enumerate(self._prepare_messages(window.messages)):
            chunk = ("," if index else "") + encode_json(build_message_record(message))
            size_bytes += len(chunk.encode(errors="replace"))
            yield chunk
        pending_records = [
            {
                "id": message.id,
                "state": message.label,
                "acceptedAt": message.timestamp,
                "message": {"role": message.role, "content": get_message_text(message)},
            }
            for message in self._prepare_messages(self._pending_inputs)
        ]
        summary = {
            "sessionKey": header["key"],
            "pendingInputs": {"items": pending_records, "total": len(pending_records)},
            "totalMessages": session.message_count,
            "bytes": size_bytes,
            "truncated": bool(window.earlier_id or window.later_id or self._is_truncated),
            "contentTruncated": self._is_truncated,
            "contentRedacted": self._is_redacted,
            "omitted": sorted(window.omitted_flags),
            "hasMore": window.earlier_id is not None,
            "nextOffset": self._get_next_offset(),
            "earlierMessageId": window.earlier_id,
            "laterMessageId": window.later_id,
            "skipped": self._history.skipped_count,
        }
        yield f"],{encode_json(summary)[1:]}\n"

    def list_warnings(self) -> Iterator[str]:
        window = self._window
        if next_offset := self._get_next_offset():
            yield f"there are earlier messages: use --offset {next_offset} or --all"
        elif window.earlier_id or window.later_id:
            yield "there are more messages: raise --limit or use --all"
        if window.omitted_flags and not self._options.role:
            yield " and ".join(f"--{flag}" for flag in sorted(window.omitted_flags)) + " would show more"
        if self._is_truncated:
            yield "long texts were truncated; --max-chars 0 prints them in full"
        if not self.message_count:
            yield f"no matching messages in session {self._session.id}"

    def _get_next_offset(self) -> int | None:
        has_next_page = self._window.earlier_id and self._target_id is None
        return self._options.offset + self._limit if has_next_page else None

    def _prepare_messages(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Mask, then truncate: a truncated secret would no longer match its pattern."""
        for message in messages:
            self.message_count += 1
            masked = message if self._reveal else mask_message(message)
            self._is_redacted = self._is_redacted or any(
                (masked_part.text, masked_part.cwd) != (part.text, part.cwd)
                or has_stored_redaction(part.text)
                for part, masked_part in zip(message.parts, masked.parts, strict=True)
            )
            yield masked._replace(parts=tuple(self._truncate_part(message.id, part) for part in masked.parts))

    def _truncate_part(self, message_id: str, part: MessagePart) -> MessagePart:
        length, notice = self._choose_length(message_id, part)
        return part._replace(text=part.text[:length] + notice)

    def _split_text(self, message_id: str, part: MessagePart) -> Iterator[str]:
        """Yield the masked and truncated text of `part` in chunks."""
        length, notice = self._choose_length(message_id, part)
        for start in range(0, length, _CHUNK_LENGTH):
            end = min(length, start + _CHUNK_LENGTH)
            chunk = part.text[start:end] if self._reveal else mask_secrets(part.text, start, end)
            yield chunk + notice if end == length else chunk

    def _choose_length(self, message_id: str, part: MessagePart) -> tuple[int, str]:
        """Return how many characters of `part` to print, and the notice that stands for the others."""
        max_length = self._options.max_chars
        if max_length is None and part.kind in ("output", "call"):
            max_length = 0 if self._options.all or message_id == self._target_id else _MAX_TOOL_TEXT_LENGTH
        if not max_length or len(part.text) <= max_length:
            return len(part.text), ""
        self._is_truncated = True
        return max_length, f"… [{formatting.format_plural(len(part.text) - max_length, 'more character')}]"
