"""Converts a user message to parts, using its structural fields before any pattern."""

import re
from typing import NamedTuple

from oc_tui.models import MessagePart
from oc_tui.openclaw.json_values import JsonObject, as_name, as_object
from oc_tui.openclaw.parsing.content import Content, compute_media_checksum, list_attachments
from oc_tui.openclaw.parsing.prompts import ParsedTurn, Segment, parse_turn
from oc_tui.openclaw.parsing.tool_calls import parse_completion_line
from oc_tui.text.sanitize import strip_control_characters


class UserMessage(NamedTuple):
    """`prompt` is the person's first text, from which a title can be taken."""

    parts: list[MessagePart]
    label: str
    sender: str
    raw_text: str
    identity: str
    prompt: str
    turn: ParsedTurn


def parse_user_message(message: JsonObject, content: Content) -> UserMessage:
    text = strip_control_characters(content.text)
    is_sanitized = text != content.text
    extension, provenance = as_object(message.get("__openclaw")), as_object(message.get("provenance"))
    sender_id, origin = as_name(extension.get("senderId")), as_name(provenance.get("kind"))
    if sender_id and origin in ("", "external_user"):
        origin = "typed"
    turn = parse_turn(text, origin)
    if provenance.get("sourceTool") == "subagent_announce" and (key := provenance.get("sourceSessionKey")):
        turn = turn._replace(child_keys=(*turn.child_keys, as_name(key)))

    parts, prompt, prompt_end = [], "", 0
    for segment in turn.segments:
        part = _build_part(text, segment, is_sanitized)
        if part.text:
            parts.append(part)
            # Unrecognized text before the channel's header is more likely a plugin's than the person's.
            if part.kind == "user" and (not prompt or prompt_end <= turn.prompt_offset):
                prompt, prompt_end = part.text, segment.end
    label = ""
    if not prompt and any(part.kind in ("note", "report", "output") for part in parts):
        is_heartbeat = turn.is_heartbeat or provenance.get("sourceTool") == "heartbeat"
        label = "silent" if is_heartbeat else "" if "media" in [part.tool for part in parts] else "notice"
    raw_text = "" if not text or (len(parts) == 1 and parts[0].text == text) else text

    attachments = list_attachments(message, turn.media_files)
    has_inline_images = any(part.kind == "image" for part in content.parts)
    parts += content.parts + [part for part in attachments if part.kind != "image" or not has_inline_images]
    sender = (
        as_name(extension.get("senderName") or extension.get("senderUsername") or turn.sender) or sender_id
    )
    # Channels record whole seconds, so the time and the text alone do not identify a message.
    identity = f"{sender_id} {sender} {text}"
    if attachments or content.parts:
        identity += f" {compute_media_checksum(message.get('content'))} {extension.get('media')}"
        identity += "".join([part.text for part in attachments])
    return UserMessage(parts, label, sender, raw_text, identity, prompt, turn)


def _build_part(text: str, segment: Segment, is_sanitized: bool) -> MessagePart:
    """Return the part for `segment`, without the whitespace that separates it from other segments."""
    part_text = text[segment.start : segment.end]
    if len(part_text) < len(text):
        # The indentation of the first line is kept, since the text can be code.
        has_line_break = segment.kind == "user" and part_text.startswith("\n")
        part_text = re.sub(r"\A\s*\n", "", part_text).rstrip() if has_line_break else part_text.strip()
    if segment.tool == "exec":
        return parse_completion_line(part_text)._replace(is_sanitized=is_sanitized)
    return MessagePart(segment.kind, part_text, is_sanitized, segment.tool)
