"""The outline of a session: its days, prompts, resets, compactions and failures."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from oc_tui import formatting
from oc_tui.history import Transcript
from oc_tui.masking import mask_secrets
from oc_tui.models import CALL_KINDS, Message, MessagePart
from oc_tui.ui.transcript.blocks import format_author, is_routine_heartbeat
from oc_tui.ui.transcript.targets import ScrollTarget, create_message_target, create_start_target
from oc_tui.ui.transcript.tool_views import create_tool_view

_MAX_TEXT_LENGTH = 300
_WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PROMPT_KINDS = ("user", "report", "note", "output", "image", "attachment")


class OutlineEntry(NamedTuple):
    """`kind` is `day`, `prompt`, `reset`, `compaction` or `failure`. `text` is one line, ready to display."""

    kind: str
    message_index: int
    part_index: int
    timestamp: int
    label: str
    text: str


def build_outline(
    transcript: Transcript, reveal: bool, is_cancelled: Callable[[], bool]
) -> list[OutlineEntry]:
    """Read the whole `transcript`, so call it in a worker."""
    entries, previous_day = [], ""
    calls: dict[str, MessagePart] = {}
    for message_index, message in enumerate(transcript):
        if is_cancelled():
            break
        calls.update((part.call_id, part) for part in message.parts if part.kind in CALL_KINDS)
        day = formatting.format_datetime(message.timestamp)[:10]
        if day and day != previous_day and not is_routine_heartbeat(message):
            label = f"{day} {_WEEKDAY_NAMES[date.fromisoformat(day).weekday()]}"
            entries.append(OutlineEntry("day", message_index, 0, message.timestamp, label, ""))
            previous_day = day
        for kind, part_index, label, text in _describe_message(message, calls):
            text = text[:_MAX_TEXT_LENGTH] if reveal else mask_secrets(text, 0, _MAX_TEXT_LENGTH)
            line = " ".join(text.split())
            entries.append(OutlineEntry(kind, message_index, part_index, message.timestamp, label, line))
    return entries


def filter_outline(entries: list[OutlineEntry], query: str) -> list[OutlineEntry]:
    """Return the entries that contain every word of `query`, each under its day.

    A word also matches the kind of an entry, and the date of its day.
    """
    words, matches = query.lower().split(), []
    day: OutlineEntry | None = None
    is_day_listed = False
    for entry in entries:
        if entry.kind == "day":
            day, is_day_listed = entry, False
        text = f"{day.label[:10] if day else ''} {entry.label} {entry.text}".lower()
        if all(word in text or f"{entry.kind}s".startswith(word) for word in words):
            if day and day is not entry and not is_day_listed:
                matches.append(day)
            matches.append(entry)
            is_day_listed = True
    return matches


def create_entry_target(transcript: Transcript, entry: OutlineEntry) -> ScrollTarget:
    if entry.kind == "failure":
        return create_message_target(transcript, entry.message_index, entry.part_index)
    return create_start_target(transcript, entry.message_index)


def _describe_message(message: Message, calls: dict[str, MessagePart]) -> Iterator[tuple[str, int, str, str]]:
    """Yield the kind, part index, label and text of each entry.

    `calls` holds the unanswered calls by call id, and background commands by process id.
    """
    if message.label in ("reset", "compaction"):
        yield message.label, 0, message.label, "".join(part.text for part in message.parts[:1])
    elif message.role == "user" and not is_routine_heartbeat(message):
        texts = (part.text for kind in _PROMPT_KINDS for part in message.parts if part.kind == kind)
        yield "prompt", 0, format_author(message), next(texts, "")
    for part_index, part in enumerate(message.parts):
        if part.kind == "error":
            yield "failure", part_index, "aborted" if message.label == "aborted" else "✗ failed", part.text
        elif part.kind == "output":
            call = calls.pop(part.call_id, None)
            if part.starts_process and call:
                calls[part.process_id] = call
            elif part.process_id:  # A poll is described by the command that it reports on.
                call = calls.get(part.process_id, call)
            if part.failed or part.exit_code:
                summary = create_tool_view(call, None).summary if call else part.text
                yield (
                    "failure",
                    part_index,
                    formatting.format_outcome(part),
                    f"{(call or part).tool} {summary}",
                )
