"""Converts messages to the blocks that the viewer displays."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from oc_tui import formatting
from oc_tui.masking import mask_secrets
from oc_tui.models import CALL_KINDS, PENDING_LABELS, Message, MessagePart
from oc_tui.ui.transcript.markdown import parse_structure
from oc_tui.ui.transcript.models import (
    HEADER_INDEX,
    HEARTBEATS_INDEX,
    RAW_TEXT_INDEX,
    USAGE_INDEX,
    Block,
    BlockKey,
    Content,
    ViewOptions,
)
from oc_tui.ui.transcript.reader import CachingTranscriptReader, ToolCall
from oc_tui.ui.transcript.rows import Row, join_segments
from oc_tui.ui.transcript.tool_views import create_output_content

MAX_MESSAGES_PER_ROW = 64
"""One row never represents more messages than this, which bounds the work to fill a screen."""

_MAX_COUNTED_LENGTH = 100_000
_MAX_UNCOLLAPSED_NOTE_LENGTH = 400

_NON_FENCE_LINE_PATTERN = re.compile(r"^(?![ \t>]*(?:```|~~~))[ \t>]*[^\s>]", re.MULTILINE)

_LABELS = {
    "error": ("failed", "bad"),
    "aborted": ("aborted", "bad"),
    "notice": ("gateway notice", "muted"),
    "silent": ("not delivered", "muted"),
    **{label: (f"{label}, never reached the agent", "star") for label in PENDING_LABELS},
    "queued": ("queued", "star"),
}

_mask_tool_name = lru_cache(64)(mask_secrets)


def is_routine_heartbeat(message: Message) -> bool:
    """Return whether `message` belongs to a heartbeat and has no reply or error for the user."""
    if not message.heartbeat or message.role == "system":
        return False
    return message.label == "silent" or not any(part.kind in ("assistant", "error") for part in message.parts)


def format_author(message: Message) -> str:
    """Return the masked name of the author. A call that holds its own result is the assistant's."""
    return "assistant" if message.role == "tool" else formatting.format_speaker(message)


class BlockBuilder:
    """`get_turn_usage` returns the usage text of the turn that contains a message index."""

    def __init__(
        self,
        reader: CachingTranscriptReader,
        options: ViewOptions,
        get_turn_usage: Callable[[int], str] = lambda message_index: "",
    ) -> None:
        self.reader, self.options, self._get_turn_usage = reader, options, get_turn_usage

    def build_blocks(self, message_index: int) -> list[Block]:
        blocks, options = [], self.options
        if not options.shows_heartbeats and is_routine_heartbeat(self.reader.get_message(message_index)):
            first_index = self._find_first_heartbeat(message_index)
            is_expanded = options.expanded.get((first_index, HEARTBEATS_INDEX, 0), False)
            if message_index == first_index:
                blocks.append(self._build_heartbeats_block(first_index, is_expanded))
            if not is_expanded and not options.expanded.get((message_index, HEADER_INDEX, 0)):
                return blocks
        blocks += self._build_message_blocks(message_index)
        if options.shows_usage and self._is_end_of_turn(message_index):
            blocks += self._build_usage_blocks(message_index)
        if not blocks and self._is_end_of_hidden_run(message_index):
            header = [("⋯ tool calls and thinking hidden", "muted")]
            key = (message_index, HEADER_INDEX, 0)
            blocks.append(Block(key, "header", header=header, has_gap=True, is_selectable=False))
        return blocks

    def _find_first_heartbeat(self, message_index: int) -> int:
        get_message = self.reader.get_message
        while message_index % MAX_MESSAGES_PER_ROW and is_routine_heartbeat(get_message(message_index - 1)):
            message_index -= 1
        return message_index

    def _build_heartbeats_block(self, first_index: int, is_expanded: bool) -> Block:
        messages = [self.reader.get_message(first_index)]
        while (index := first_index + len(messages)) % MAX_MESSAGES_PER_ROW and index < len(self.reader):
            if not is_routine_heartbeat(message := self.reader.get_message(index)):
                break
            messages.append(message)
        poll_count = sum(message.role == "user" for message in messages)
        name = formatting.format_plural(poll_count, "heartbeat") if poll_count else "heartbeat"
        times = (formatting.format_short_time(message.timestamp) for message in (messages[0], messages[-1]))
        header = join_segments([(name, "muted"), (" to ".join(dict.fromkeys(times)), "muted")])
        key = (first_index, HEARTBEATS_INDEX, 0)
        return Block(key, "heartbeats", header=header, is_expanded=is_expanded, has_gap=first_index > 0)

    def _is_end_of_hidden_run(self, message_index: int) -> bool:
        if self.options.tools != "hidden" or (message_index + 1) % MAX_MESSAGES_PER_ROW:
            return False
        earlier_indexes = range(message_index - 1, message_index - MAX_MESSAGES_PER_ROW, -1)
        return not any(map(self._build_message_blocks, earlier_indexes))

    def _is_end_of_turn(self, message_index: int) -> bool:
        is_last = message_index + 1 == len(self.reader)
        return is_last or self.reader.get_message(message_index + 1).role == "user"

    def _build_usage_blocks(self, message_index: int) -> list[Block]:
        text = self._get_turn_usage(message_index)
        return [Block((message_index, USAGE_INDEX, 0), "usage", Content(text), is_selectable=False)] * bool(
            text
        )

    def _build_message_blocks(self, message_index: int) -> list[Block]:
        message, key = self.reader.get_message(message_index), (message_index, HEADER_INDEX, 0)
        is_stored = key in self.options.stored_keys
        blocks = list(self._build_part_blocks(message_index, message, is_stored))
        has_text = any(block.kind in ("prose", "code") for block in blocks)
        has_gap = message_index > 0
        if message.label in ("reset", "compaction"):
            time = formatting.format_datetime(message.timestamp)
            header = join_segments([(message.label, "heading"), (time, "muted")])
            blocks.insert(0, Block(key, "divider", header=header, has_gap=has_gap))
        elif has_text or is_stored or message.label or message.role == "user" or blocks:
            # Text between two tool calls gets a blank row but no header, which would repeat on every step.
            is_tool_call_preamble = has_text and any(block.kind in CALL_KINDS for block in blocks)
            needs_header = (
                is_stored
                or message.label
                or message.role == "user"
                or (has_text and not is_tool_call_preamble)
            )
            if needs_header or self._is_start_of_reply(message_index):
                header = self._build_header(message_index, message, is_stored)
                blocks.insert(0, Block(key, "header", header=header, has_gap=has_gap, is_selectable=False))
            elif is_tool_call_preamble:
                blocks.insert(0, Block(key, "header", has_gap=True, is_selectable=False))
        for block in blocks:
            block.is_faded = message.abandoned
        return blocks

    def _is_start_of_reply(self, message_index: int) -> bool:
        if message_index == 0:
            return True
        previous, message = map(self.reader.get_message, (message_index - 1, message_index))
        return previous.role in ("user", "system") or previous.abandoned != message.abandoned

    def _build_header(self, message_index: int, message: Message, is_stored: bool) -> Row:
        day = formatting.format_short_time(message.timestamp)
        clock = formatting.format_datetime(message.timestamp)[-5:]
        has_collapsed_metadata = not is_stored and any(
            self._is_metadata_hidden((message_index, part_index, 0), message)
            for part_index, part in enumerate(message.parts)
            if part.kind == "metadata"
        )
        label = ("heartbeat", "muted") if message.heartbeat else _LABELS.get(message.label, ("", ""))
        is_label_redundant = message.role == "user" and message.label == "notice"  # The author says so.
        details = [
            (clock if day == clock else f"{day} {clock}", "muted"),
            ("", "") if is_label_redundant else label,
            ("abandoned branch" * message.abandoned, "star"),
            ("▸ metadata" * has_collapsed_metadata, "muted"),
            ("as stored" * is_stored, "star"),
        ]
        author = format_author(message)
        style = "assistant" if author == "assistant" else "user" if message.role == "user" else "strong"
        return [(author, style), ("  ", ""), *join_segments(details)]

    def _is_metadata_hidden(self, key: BlockKey, message: Message) -> bool:
        """Metadata beside other text has no row until it is expanded, since most user turns have some."""
        has_other_parts = any(part.kind not in ("metadata", "thinking") for part in message.parts)
        return has_other_parts and not self.options.expanded.get(key)

    def _build_part_blocks(self, message_index: int, message: Message, is_stored: bool) -> Iterator[Block]:
        shows_raw_text = is_stored and bool(message.raw_text)
        if shows_raw_text:
            content = Content(message.raw_text, is_sanitized=any(part.is_sanitized for part in message.parts))
            yield Block((message_index, RAW_TEXT_INDEX, 0), "prose", content)
        for part_index, part in enumerate(message.parts):
            key = (message_index, part_index, 0)
            if part.kind in ("image", "attachment"):
                if message.role != "toolResult" or self.options.tools != "hidden":
                    yield _build_attachment_block(key, part)
            elif part.kind in CALL_KINDS or (part.kind == "output" and (part.call_id or not shows_raw_text)):
                yield from self._build_tool_blocks(key, part, is_stored)
            elif not is_stored:
                yield from self._build_text_blocks(key, part, message)
            elif not shows_raw_text:
                yield Block(key, "prose", Content.from_part(part), part=part)

    def _build_text_blocks(self, key: BlockKey, part: MessagePart, message: Message) -> Iterator[Block]:
        is_expanded = self.options.expanded.get(key)
        if part.kind in ("user", "assistant", "report"):
            yield from split_markdown(key, part, self.options.renders_markdown)
        elif part.kind == "thinking":
            if self.options.shows_thinking or is_expanded:
                yield _build_collapsible_block(key, part, "markdown", is_expanded is not False)
        elif part.kind == "summary":
            yield _build_collapsible_block(key, part, "markdown", bool(is_expanded))
        elif part.kind == "metadata":
            if not self._is_metadata_hidden(key, message):
                yield _build_collapsible_block(key, part, "plain", bool(is_expanded))
        elif part.kind == "note" and len(part.text) > _MAX_UNCOLLAPSED_NOTE_LENGTH:
            yield _build_collapsible_block(key, part, "plain", bool(is_expanded))
        else:
            yield Block(key, part.kind, Content.from_part(part), part=part)

    def _build_tool_blocks(self, key: BlockKey, part: MessagePart, is_stored: bool) -> Iterator[Block]:
        is_expanded = self.options.expanded.get(key, is_stored or self.options.tools == "full")
        if self.options.tools == "hidden" and not is_expanded:
            return
        if part.kind in CALL_KINDS:
            call = self.reader.get_tool_call(key[:2])
            yield self._build_call_block(key, call, is_expanded, is_stored)
            for output_number in range(1, len(call.outputs) + 1 if is_expanded else 0):
                yield self._build_result_block((*key[:2], output_number), call, is_stored)
        elif self.reader.find_call(key[:2]) is None:
            name = f"{_mask_tool_name(part.tool)} output".lstrip()
            block = self._build_output_block(key, part, name, is_expanded, is_stored)
            block.status = _format_status(part) if part.call_id or part.process_id else []
            yield block

    def _build_call_block(self, key: BlockKey, call: ToolCall, is_expanded: bool, is_stored: bool) -> Block:
        part, view = call.part, call.view
        is_stored = (is_stored or key in self.options.stored_keys) and part.kind != "command"
        content = view.get_expanded_content() if is_expanded and view.get_expanded_content else view.content
        block = Block(
            key,
            part.kind,
            Content.from_part(part) if is_stored else content,
            header=[(_mask_tool_name(part.tool) or part.kind, "star")],
            summary=view.summary,
            suffix=view.suffix or [],
            status=_format_status(call.outputs[-1][1]) if call.outputs else [("no result", "muted")],
            is_expanded=is_expanded,
            part=part,
        )
        if is_expanded and not view.is_summary_path:
            directory = (call.outputs and call.outputs[0][1].cwd) or part.cwd
            block.summary = f"in {directory}" if directory else ""
        if part.kind == "command" and call.outputs and call.outputs[0][1].starts_process:
            last_output = call.outputs[-1][1]
            status = [(formatting.format_outcome(None), "star")] if last_output.is_running else block.status
            block.status = [("background ", "muted"), *status]
        if key in self.options.stored_keys:
            block.status = [("as stored ", "star"), *block.status]
        return block

    def _build_result_block(self, key: BlockKey, call: ToolCall, is_stored: bool) -> Block:
        (message_index, _), output = call.outputs[key[2] - 1]
        is_redundant = call.view.is_result_redundant or (output.starts_process and len(call.outputs) > 1)
        is_expanded = self.options.expanded.get(key, is_stored or not is_redundant)
        name = "output" if key[2] == 1 else "poll" if output.call_id else "completion"
        content = call.view.result if key[2] == 1 else None
        block = self._build_output_block(key, output, name, is_expanded, is_stored, content)
        block.message_index = message_index
        if key[2] > 1:
            time = formatting.format_datetime(self.reader.get_message(message_index).timestamp)[-5:]
            block.header = join_segments([(name, "muted"), (time, "muted")])
            block.status = _format_status(output)
        return block

    def _build_output_block(
        self,
        key: BlockKey,
        output: MessagePart,
        name: str,
        is_expanded: bool,
        is_stored: bool,
        content: Content | None = None,
    ) -> Block:
        if is_stored or key in self.options.stored_keys:
            content = Content.from_part(output)
        elif content is None:
            content = create_output_content(output) if is_expanded else Content.from_part(output)
        stored_label = "as stored" * (key in self.options.stored_keys)
        header = join_segments(
            [(name, "muted"), (_format_length(content.text), "muted"), (stored_label, "star")]
        )
        summary = "" if is_expanded else output.text
        return Block(
            key, "output", content, header=header, summary=summary, is_expanded=is_expanded, part=output
        )


def _format_length(text: str) -> str:
    if len(text) > _MAX_COUNTED_LENGTH:
        return f"{formatting.format_count(len(text))} characters"
    return formatting.format_plural(text.rstrip("\n").count("\n") + 1, "line") if text else "empty"


def _format_status(output: MessagePart) -> Row:
    if output.is_running:
        return [("still running" if output.process_id else formatting.format_outcome(output), "muted")]
    style = "bad" if output.failed or output.exit_code else "good"
    return [(formatting.format_outcome(output), style)]


def _build_attachment_block(key: BlockKey, part: MessagePart) -> Block:
    prefix = "" if part.text.lower().startswith(f"{part.kind} ") else f"{part.kind} "
    return Block(key, part.kind, header=[(f"▣ {prefix}{mask_secrets(part.text, 0, 200)}", "star")])


def _build_collapsible_block(key: BlockKey, part: MessagePart, syntax: str, is_expanded: bool) -> Block:
    header = [("gateway prompt" if part.kind == "note" else part.kind, "muted")]
    content, summary = Content.from_part(part, syntax), "" if is_expanded else part.text
    return Block(key, part.kind, content, header=header, summary=summary, is_expanded=is_expanded, part=part)


def split_markdown(key: BlockKey, part: MessagePart, is_rendered: bool) -> Iterator[Block]:
    """Yield alternating prose and code blocks.

    If `is_rendered`, the opening fence becomes the header of its code block; otherwise fences are prose.
    """
    text, content, offset = part.text, Content.from_part(part, "markdown"), 0

    def create_prose_block(end: int) -> Block:
        is_selectable = bool(_NON_FENCE_LINE_PATTERN.search(text, offset, end))
        return Block(key, "prose", content, offset, end, is_selectable=is_selectable, part=part)

    for code in parse_structure(text).code_blocks:
        if code.start < code.end:
            prose_end = (code.fence_start if is_rendered else code.start) - 1
            if prose_end >= offset:
                yield create_prose_block(prose_end)
            language = "bash" if code.shell and code.language != "console" else code.language
            code_content = Content.from_part(part, "code", language)
            header = [("╭─ ", "muted")] if is_rendered else []
            yield Block(key, "code", code_content, code.start, code.end, header, part=part, code=code)
            offset = (code.fence_end if is_rendered else code.end) + 1
    if offset < len(text):
        yield create_prose_block(len(text))
