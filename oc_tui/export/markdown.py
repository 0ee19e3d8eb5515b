"""Markdown in which history text keeps its lists, bold and code, but cannot add HTML, links or headings.

Renderers disagree on where inline code ends (in tables, after a bare URL), so safety does not depend on
it: outside a fence, the character pairs that tags, links and images require are never written.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from oc_tui import formatting
from oc_tui.export import captions
from oc_tui.export.messages import TOOL_KINDS
from oc_tui.models import Message, Session
from oc_tui.text.code_blocks import find_code_blocks, get_markdown_parser

# Every pattern and alternative starts with a literal, which lets the regex engine skip other positions.
_INLINE_CODE = r"`(?<!``)[^`\n]{1,1000}`(?!`)"
_UNSAFE_PAIR = r"<\S|\][(:]|!\["
_SPECIAL_CHARACTER = r"""
      \\ | `
    | <(?=\S) | &(?=\#?\w{1,32};)               # a tag or an entity
    | \((?<=\]\() | :(?<=\]:) | \[(?<=!\[)      # a link, its definition or an image
    | ~(?=~) | ~(?<=~~)                         # a fence or a strikethrough
    | _(?<![^\W_]_) | _(?![^\W_])               # __init__ would lose its underscores
    | \*(?<!\*\*)(?=[^\s*])                     # and 2*3*4 its asterisks
"""
_INLINE_TOKEN = f"(?x){_INLINE_CODE}|{_SPECIAL_CHARACTER}"
_HEADING_PREFIX = r"\n {0,3}(?=#|(?:=++|-++)[ \t]*+(?![^\n]))"
_NESTED_HEADING_PREFIX = r"\n(?:[ \t>*+\-0-9.)]++(?=#)|[ \t>]++(?=(?:=++|-++)[ \t]*+(?![^\n])))"
_FENCED_KINDS = (*TOOL_KINDS, "raw")
_CONTAINER_CHARACTERS = " \t>*+-.)0123456789"

# Patterns are compiled on first use, since `list` and `show` import this package without rendering Markdown.
_compile_pattern: Callable[[str], re.Pattern[str]] = cache(re.compile)


def render_session_header(session: Session, reveal: bool) -> str:
    title = _escape_inline(formatting.format_title(session, reveal, max_length=200))
    return (
        f"# {title}\n\n{_escape_headings(_escape_inline(captions.format_session_caption(session, reveal)))}\n"
    )


def render_message(message: Message) -> str:
    blocks = [f"## {_escape_caption(captions.format_message_caption(message))}"]
    pending_text = ""  # Adjacent text parts form one block, since a list can continue across them.
    for caption, part in captions.list_captioned_parts(message):
        if caption:
            blocks += [_render_text(pending_text), f"**{_escape_caption(caption)}**"]
            pending_text = ""
        if part.kind in _FENCED_KINDS:
            blocks.append(_render_fence(part.text, "sh" if part.kind == "command" else "text"))
        elif part.kind == "thinking":
            # Tabs are expanded because the quote marker would shift their stops.
            blocks.append("> " + _render_text(part.text.replace("\t", "    ")).replace("\n", "\n> "))
        else:
            pending_text += f"\n\n{part.text}"
    blocks.append(_render_text(pending_text))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_text(text: str) -> str:
    """Escape the prose. Code gets a new fence, since its own may be nested or unclosed."""
    if not text:
        return ""
    blocks, offset = [], 0
    for block in find_code_blocks(text):
        prose = text[offset : block.fence_start]
        opening_line = text[block.fence_start : block.start]
        info_string = opening_line.lstrip(_CONTAINER_CHARACTERS).lstrip("`~").strip()
        if not re.fullmatch(r"[\w+#.-]*", info_string):
            prose, info_string = f"{prose}\n{info_string}", ""
        blocks += [_escape_prose(prose), _render_fence(block.code, info_string)]
        offset = block.fence_end
    return "\n\n".join(filter(None, [*blocks, _escape_prose(text[offset:])]))


def _render_fence(code: str, language: str) -> str:
    fence = "`" * (max(map(len, re.findall("```+", code))) + 1 if "```" in code else 3)
    body = code if code.endswith("\n") or not code else code + "\n"
    return f"{fence}{language}\n{body}{fence}"


def _escape_prose(text: str) -> str:
    return _escape_headings(_escape_inline(text.rstrip().lstrip("\n")))


def _escape_inline(text: str) -> str:
    return _compile_pattern(_INLINE_TOKEN).sub(_escape_token, text)


_escape_caption = lru_cache(256)(_escape_inline)


def _escape_token(match: re.Match[str]) -> str:
    token = match[0]
    if len(token) == 1:
        # Entities are used because a preceding bare URL can absorb a backslash.
        return {"<": "&lt;", "&": "&amp;"}.get(token, "\\" + token)
    return (
        re.sub(f"(?x){_SPECIAL_CHARACTER}", _escape_token, token) if re.search(_UNSAFE_PAIR, token) else token
    )


def _escape_headings(text: str) -> str:
    """Escape heading markers. The parser distinguishes a nested heading from a comment in indented code."""
    lines = _compile_pattern(_HEADING_PREFIX).sub(_append_backslash, "\n" + text)
    nested_pattern = _compile_pattern(_NESTED_HEADING_PREFIX)
    if nested_pattern.search(lines) and any(
        token.type == "heading_open" for token in get_markdown_parser().parse(lines)
    ):
        lines = nested_pattern.sub(_append_backslash, lines)
    return lines[1:]


def _append_backslash(match: re.Match[str]) -> str:
    return match[0] + "\\"
