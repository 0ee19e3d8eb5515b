"""Splits the text of an assistant message into reasoning, reply text and attachments."""

import re
from collections.abc import Iterator

from oc_tui.models import MessagePart
from oc_tui.text.code_blocks import extract_code, find_code_blocks, find_shell_blocks
from oc_tui.text.sanitize import strip_control_characters

HEARTBEAT_TOKEN = "HEARTBEAT_OK"
MAX_HEARTBEAT_REPLY_LENGTH = 340
"""OpenClaw does not deliver a reply with the token and up to 300 other characters; the rest is markup."""

_SILENT_REPLIES = ("NO_REPLY", "ANNOUNCE_SKIP", "REPLY_SKIP")
_TAG = r"<(?P<slash>/?)(?P<name>think|thinking|thought|final)>"
_DIRECTIVE = (
    r"(?m)(?<!`)\[\[\s*(?:reply_to_current|reply_to:[^\]\n]{0,200}|audio_as_voice"
    r"|/?tts(?::[^\]\n]{0,400})?)\s*\]\] ?"
    r"|^MEDIA: ?(?P<media>\S[^\n]*+)\n?"
)


def parse_reply(raw: str) -> list[MessagePart]:
    """Return the parts of one text block. Tags and directives inside code are ordinary text."""
    text = strip_control_characters(raw)
    is_sanitized = text != raw
    has_tags = "<" in text and ("think" in text or "final>" in text or "thought>" in text)
    parts = []
    for kind, section in _split_reasoning(text) if has_tags else [("assistant", text)]:
        if kind == "thinking":
            parts.append(MessagePart("thinking", section, is_sanitized))
            continue
        reply, media_files = _strip_directives(section)
        if reply:
            parts.append(build_reply_part(reply, is_sanitized))
        parts += [MessagePart("attachment", media_file) for media_file in media_files]
    return parts


def build_reply_part(text: str, is_sanitized: bool) -> MessagePart:
    """Return an `assistant` part for sanitized `text`, with the commands of its shell code blocks."""
    if blocks := find_shell_blocks(text):
        commands = [(block.start, block.end, extract_code(text, block)) for block in blocks]
        suggested = tuple((start, end, command) for start, end, command in commands if command.strip())
        return MessagePart("assistant", text, is_sanitized, suggested_commands=suggested)
    return MessagePart("assistant", text, is_sanitized)


def get_undelivered_text(reply: str) -> str | None:
    """Return the text beside the token of a reply that OpenClaw does not deliver; None for other replies."""
    if len(reply) > MAX_HEARTBEAT_REPLY_LENGTH:
        return None
    stripped = reply.strip(" \n*`.")
    if stripped.upper() in _SILENT_REPLIES or stripped == HEARTBEAT_TOKEN:
        return ""
    if stripped.startswith(HEARTBEAT_TOKEN) or stripped.endswith(HEARTBEAT_TOKEN):
        return reply.replace(HEARTBEAT_TOKEN, "").strip()
    return None


def _find_outside_code(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Yield the matches of `pattern` that do not start inside a closed code block."""
    blocks = None
    for match in re.finditer(pattern, text):
        if blocks is None and match.start() > 0:
            blocks = [block for block in reversed(find_code_blocks(text)) if block.end < block.fence_end]
        while blocks and blocks[-1].end < match.start():
            blocks.pop()
        if not blocks or match.start() < blocks[-1].start:
            yield match


def _split_reasoning(text: str) -> list[tuple[str, str]]:
    """Return the kind and text of each section. A tag in the middle of a sentence is ordinary text."""
    sections: list[tuple[str, str]] = []
    open_tag, offset = "", 0
    for tag in _find_outside_code(_TAG, text):
        name = "final" if tag["name"] == "final" else "think"
        before = text[max(offset, tag.start() - 40) : tag.start()].rstrip(" \t")
        starts_line = not before or before.endswith(("\n", "]]"))
        ends_line = text[tag.end() : tag.end() + 1] in ("", "\n") or text.startswith("<final>", tag.end())
        if not tag["slash"]:
            is_markup = starts_line or (open_tag == "think" and name == "final" and before[-1] not in " `")
            kind = "thinking" if open_tag == "think" else "assistant"
        else:
            # Some models omit the opening tag of their reasoning.
            is_quoted = before.endswith("`") and text.startswith("`", tag.end())
            is_markup = (open_tag == name and not is_quoted) or (not open_tag and (starts_line or ends_line))
            kind = "thinking" if name == "think" and (open_tag or not offset) else "assistant"
        if is_markup:
            sections.append((kind, text[offset : tag.start()]))
            open_tag, offset = "" if tag["slash"] else name, tag.end()
    if not offset:
        return [("assistant", text)]
    sections.append(("thinking" if open_tag == "think" else "assistant", text[offset:]))
    return [(kind, section.strip()) for kind, section in sections if section.strip()]


def _strip_directives(text: str) -> tuple[str, list[str]]:
    """Return `text` without delivery directives, and the files that its `MEDIA:` lines name."""
    if "[[" not in text and "MEDIA:" not in text:
        return text, []
    substrings, media_files, offset = [], [], 0
    for directive in _find_outside_code(_DIRECTIVE, text):
        substrings.append(text[offset : directive.start()])
        media_files += [directive["media"]] if directive["media"] else []
        offset = directive.end()
    return ("".join(substrings) + text[offset:]).strip("\n") if offset else text, media_files
