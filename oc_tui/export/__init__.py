"""Renders sessions as Markdown, plain text or JSON."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from oc_tui.export import markdown, plain_text, records
from oc_tui.export.file_output import write_file
from oc_tui.export.messages import filter_parts, load_messages, mask_message, restore_raw_text
from oc_tui.models import Message, Session

__all__ = ["FORMATS", "SessionExcerpt", "load_messages", "render_sessions", "write_file"]

FORMATS = ("markdown", "text", "json")

_MAX_BATCH_MESSAGE_COUNT = 200
_MAX_BATCH_CHARACTER_COUNT = 200_000


class SessionExcerpt(NamedTuple):
    """All or some of one session's messages, as `load_messages` returns them."""

    session: Session
    messages: Iterable[Message]


def render_sessions(
    excerpts: Iterable[SessionExcerpt],
    format: str,
    *,
    tools: bool,
    thinking: bool,
    reveal: bool,
    raw: bool = False,
    skipped: int = 0,
) -> Iterator[str]:
    """Yield the document in chunks, holding one batch of messages at a time. Only JSON includes `skipped`."""

    def prepare_messages(messages: Iterable[Message]) -> Iterator[Message]:
        selected_messages = (
            filter_parts(restore_raw_text(message) if raw else message, tools=tools, thinking=thinking)
            for message in messages
        )
        for batch in _split_batches(filter(None, selected_messages)):
            yield from batch if reveal else list(map(mask_message, batch))

    sessions = ((session, prepare_messages(messages)) for session, messages in excerpts)
    if format == "json":
        yield from records.render_document(sessions, reveal, skipped)
        return
    renderer = {"markdown": markdown, "text": plain_text}[format]
    for session_index, (session, messages) in enumerate(sessions):
        yield ("\n" if session_index else "") + renderer.render_session_header(session, reveal)
        for message in messages:
            yield "\n" + renderer.render_message(message)


def _split_batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """Loading, masking and rendering are a fifth faster if each runs for many messages in a row."""
    batch, character_count = [], 0
    for message in messages:
        batch.append(message)
        character_count += sum(len(part.text) for part in message.parts)
        if character_count > _MAX_BATCH_CHARACTER_COUNT or len(batch) == _MAX_BATCH_MESSAGE_COUNT:
            yield batch
            batch, character_count = [], 0
    yield batch
