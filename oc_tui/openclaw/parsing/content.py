"""Reads the content blocks and attachments of a message."""

import re
import zlib
from typing import NamedTuple

from oc_tui.models import MessagePart
from oc_tui.openclaw.json_values import JsonObject, as_name, as_object
from oc_tui.openclaw.parsing.tool_calls import format_arguments
from oc_tui.text.sanitize import strip_control_characters

CALL_BLOCK_TYPES = ("toolCall", "tool_use", "toolUse")
RESULT_BLOCK_TYPES = ("tool_result", "toolResult")

MAX_UNKNOWN_BLOCK_LENGTH = 4000
"""An unknown block can hold encoded binary data, so only this many characters of it are shown."""

_TEXT_BLOCK_TYPES = (None, "text", "input_text", "output_text", "thinking", "redacted_thinking")
_IMAGE_BLOCK_TYPES = ("image", "image_url", "input_image")
_FILE_BLOCK_TYPES = ("document", "file", "audio", "video", "attachment")


class Content(NamedTuple):
    """The joined text blocks of a message, a part for each other block, and the unknown block types."""

    text: str
    parts: list[MessagePart]
    unknown_types: list[str]


def parse_content(content: object, depth: int = 0) -> Content:
    """Read `content`, which is a string or a list of blocks."""
    if not isinstance(content, list):
        return Content(content if isinstance(content, str) else "", [], [])
    texts, parts, unknown_types = [], [], []
    for block in content:
        if isinstance(block, str):
            texts.append(block)
        elif isinstance(block, dict):
            block_type = block.get("type")
            if isinstance(text := block.get("text"), str):
                texts.append(text)
            elif block_type in RESULT_BLOCK_TYPES and depth == 0:
                nested = parse_content(block.get("content"), depth + 1)
                texts.append(nested.text)
                parts += nested.parts
                unknown_types += nested.unknown_types
            elif block_type in _IMAGE_BLOCK_TYPES or block_type in _FILE_BLOCK_TYPES:
                parts.append(_build_media_part(block))
            elif block_type not in _TEXT_BLOCK_TYPES:
                unknown_types.append(as_name(block_type))
                fields = format_arguments(block)[:MAX_UNKNOWN_BLOCK_LENGTH]
                parts.append(MessagePart("metadata", strip_control_characters(fields)))
    return Content("\n".join(texts), parts, unknown_types)


def list_attachments(message: JsonObject, media_files: tuple[str, ...]) -> list[MessagePart]:
    """Return the files of a user message, from its fields or else from its `[media attached: …]` lines."""
    media = as_object(message.get("__openclaw")).get("media")
    if isinstance(media, list) and media:
        return [_build_media_part(as_object(item)) for item in media]
    paths, media_types = message.get("MediaPaths"), message.get("MediaTypes")
    if isinstance(paths, list) and paths:
        type_by_index = dict(enumerate(media_types)) if isinstance(media_types, list) else {}
        return [
            _build_media_part({"url": path, "contentType": type_by_index.get(index)})
            for index, path in enumerate(paths)
        ]
    matches = [re.match(r"(.+?)(?: \((\w+/[^)]*)\))?(?: \| |$)", media_file) for media_file in media_files]
    return [_build_media_part({"url": match[1], "contentType": match[2]}) for match in matches if match]


def compute_media_checksum(content: object) -> int:
    """Return a checksum of the inline data in `content`, which distinguishes messages without text."""
    checksum = 0
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and "text" not in block:
            checksum = zlib.crc32(str(block.get("data") or block).encode(errors="replace"), checksum)
    return checksum


def _build_media_part(media: JsonObject) -> MessagePart:
    source = as_object(media.get("source"))
    media_type = as_name(media.get("contentType") or media.get("mimeType") or source.get("media_type"))
    name = as_name(media.get("fileName") or media.get("title") or media.get("url") or media.get("path"))
    kind = as_name(media.get("kind") or media.get("type"))
    if kind or media_type:
        is_image = kind in (*_IMAGE_BLOCK_TYPES, "sticker") or media_type.startswith("image/")
    else:
        is_image = name.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic"))
    return MessagePart("image" if is_image else "attachment", name or media_type or kind or "file")
