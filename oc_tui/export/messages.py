"""Prepares messages for output: background outcomes, part filters, raw text and masking."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from oc_tui.masking import mask_secrets
from oc_tui.models import CALL_KINDS, Message, MessagePart

if TYPE_CHECKING:
    from oc_tui.history import Transcript

TOOL_KINDS = (*CALL_KINDS, "output")

# Tool names, directories, senders and models repeat in most messages.
_mask_name = lru_cache(maxsize=1024)(mask_secrets)


def load_messages(
    transcript: "Transcript", message_indexes: Iterable[int] | None = None
) -> Iterator[Message]:
    """Yield the messages at `message_indexes`, or all of them, as `load_message` returns them."""
    for message_index in range(len(transcript)) if message_indexes is None else message_indexes:
        yield load_message(transcript, message_index)


def load_message(transcript: "Transcript", message_index: int) -> Message:
    """Return a message in which an output that started a background process has that process's outcome."""
    message = transcript[message_index]
    for part_index, part in enumerate(message.parts):
        if not part.starts_process:
            continue
        call_index, _ = transcript.find_call(message_index, part_index) or (message_index, part_index)
        if location := transcript.find_final_result(call_index, part.call_id):
            result = transcript.get_part(location)
            parts = list(message.parts)
            parts[part_index] = part._replace(
                is_running=False,
                exit_code=result.exit_code,
                failed=result.failed,
                duration_ms=result.duration_ms,
            )
            message = message._replace(parts=tuple(parts))
    return message


def filter_parts(message: Message, *, tools: bool, thinking: bool) -> Message | None:
    """Return `message` without the excluded part kinds, or None if nothing remains to show."""
    if tools and thinking and message.parts:
        return message
    if not tools and message.role in ("tool", "toolResult"):
        return None
    parts = tuple(
        part
        for part in message.parts
        if (tools or part.kind not in TOOL_KINDS) and (thinking or part.kind != "thinking")
    )
    if not (parts or message.label):
        return None
    return message if len(parts) == len(message.parts) else message._replace(parts=parts)


def restore_raw_text(message: Message) -> Message:
    """Replace the parts that were parsed from the stored text with that text, as a part of kind `raw`."""
    if not message.raw_text:
        return message
    parsed_kinds = ("user", "assistant", "metadata", "note", "report", "output")
    other_parts = [part for part in message.parts if part.kind not in parsed_kinds]
    return message._replace(parts=(MessagePart("raw", message.raw_text), *other_parts))


def mask_message(message: Message, mask_text: Callable[[str], str] = mask_secrets) -> Message:
    """Mask every field that is rendered, and drop the fields that repeat text in unmasked form.

    `mask_text` is applied to the text of each part.
    """
    # The fields are listed explicitly, so that a field added to MessagePart is dropped by default.
    parts = tuple(
        MessagePart(
            kind=part.kind,
            text=mask_text(part.text),
            is_sanitized=part.is_sanitized,
            tool=_mask_name(part.tool),
            call_id=part.call_id,
            cwd=_mask_name(part.cwd),
            exit_code=part.exit_code,
            failed=part.failed,
            duration_ms=part.duration_ms,
            process_id=_mask_name(part.process_id),
            is_running=part.is_running,
        )
        for part in message.parts
    )
    return message._replace(
        parts=parts, sender=_mask_name(message.sender), model=_mask_name(message.model), raw_text=""
    )
