"""The captions of a session, a message and a part, without the markup of any format."""

from functools import lru_cache

from oc_tui import formatting
from oc_tui.models import CALL_KINDS, Message, MessagePart, Session

_CAPTION_BY_KIND = {"user": "", "assistant": "", "note": "gateway", "raw": "as stored"}


@lru_cache(256)
def _join_fields(*fields: str) -> str:
    # Always one line, so that a name with a line break cannot start a block.
    return " ".join(" · ".join(filter(None, fields)).split())


def format_session_caption(session: Session, reveal: bool) -> str:
    times = dict.fromkeys(
        map(formatting.format_datetime, filter(None, (session.started_at, session.updated_at)))
    )
    name = formatting.mask_unless_revealed(session.key or session.agent, reveal)
    return _join_fields(name, session.id, " to ".join(times), formatting.format_session_state(session))


def format_message_caption(message: Message) -> str:
    """The caller masks `message`."""
    return _join_fields(
        formatting.format_speaker(message, reveal=True),
        formatting.format_datetime(message.timestamp),
        "heartbeat" if message.heartbeat else message.label,
        "abandoned branch" if message.abandoned else "",
        "metadata hidden, see --raw" if any(part.kind == "metadata" for part in message.parts) else "",
    )


def list_captioned_parts(message: Message) -> list[tuple[str, MessagePart]]:
    """Return each part with its caption, which may be empty. The message caption stands in for metadata."""
    parts = [part for part in message.parts if part.kind != "metadata"]
    captioned_parts: list[tuple[str, MessagePart]] = []
    for part_index, part in enumerate(parts):
        caption = _format_part_caption(part)
        if part.kind == "note" and len(parts) == 1 and message.role in ("user", "system"):
            caption = ""  # The message caption already names the gateway.
        elif (
            not caption
            and part_index
            and parts[part_index - 1].kind not in (part.kind, "image", "attachment")
        ):
            # Without a caption, the text would read as a continuation of the preceding part.
            caption = formatting.format_speaker(message, reveal=True)
        captioned_parts.append((caption, part))
    return captioned_parts


def _format_part_caption(part: MessagePart) -> str:
    if part.kind == "output":
        is_pending_poll = part.is_running and part.process_id and not part.starts_process
        return _join_fields(
            f"{part.tool} output",
            part.process_id and f"background process {part.process_id}",
            "still running" if is_pending_poll else formatting.format_outcome(part),
        )
    if part.kind in CALL_KINDS:
        return _join_fields(part.tool or part.kind, part.cwd and f"in {part.cwd}")
    return _CAPTION_BY_KIND.get(part.kind, part.kind)
