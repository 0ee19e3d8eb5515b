"""Finds the fenced code blocks of Markdown text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from oc_tui.text.shell_syntax import strip_prompts

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_TERMINAL_LANGUAGES = ("console", "shell-session", "shellsession", "sh-session", "terminal")
SHELL_LANGUAGES = frozenset({"bash", "sh", "shell", "zsh", "fish", "shellscript", *_TERMINAL_LANGUAGES})

MAX_REPAIRED_BLOCKS = 20
"""Each repair parses the remaining text again, so this limit keeps the parsing time linear."""

_FENCE_LINE = r"(?m)^[ \t>]*+(`{3,}+|~{3,}+)([^`\n]*+)$"


class CodeBlock(NamedTuple):
    """A fenced block. `language` is the first word of the info string, in lower case.

    `start` and `end` are the offsets of the lines between the fences, and `fence_start` and `fence_end`
    of the whole block, from the start of its first line; neither includes the last line break. `code` is the
    content without the indentation and `>` markers of enclosing list items and block quotes.
    """

    language: str
    start: int
    end: int
    shell: bool
    code: str
    fence_start: int
    fence_end: int


@cache
def get_markdown_parser() -> "MarkdownIt":
    """Return the shared CommonMark parser, with tables and strikethrough. It treats HTML as text."""
    return _create_parser()


@cache
def _get_block_parser() -> "MarkdownIt":
    return _create_parser().disable(["inline", "text_join"])


def _create_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Takes 59 ms.

    # Link reference definitions produce no token, so their text would disappear from a rendering.
    parser = MarkdownIt("commonmark", {"html": False}).disable("reference")
    return parser.enable(["table", "strikethrough"])


def find_code_blocks(text: str) -> list[CodeBlock]:
    """Return the fenced blocks of `text`, including those in list items and block quotes.

    CommonMark ends a block in a list item at the first line that is not indented. Models often leave a
    heredoc or a continuation line unindented, so such a block is extended to its closing fence.
    """
    blocks: list[CodeBlock] = []
    offset = repair_count = 0
    while text.find("```", offset) >= 0 or text.find("~~~", offset) >= 0:
        for block, unclosed_marker in _parse_fences(text, offset):
            can_repair = unclosed_marker and repair_count < MAX_REPAIRED_BLOCKS
            repair_count += bool(unclosed_marker)
            if can_repair and (extended_block := _extend_to_closing_fence(text, block, unclosed_marker)):
                blocks.append(extended_block)
                offset = extended_block.fence_end
                break
            blocks.append(block)
        else:
            break
    return blocks


def find_shell_blocks(text: str) -> list[CodeBlock]:
    """Return the blocks of `text` that hold shell commands. Text that cannot have one is not parsed."""
    if ("```" in text or "~~~" in text) and _compile_shell_fence_pattern().search(text):
        return [block for block in find_code_blocks(text) if block.shell]
    return []


def extract_code(text: str, block: CodeBlock) -> str:
    """Return the code of `block` as it would be run: a shell block loses its prompts and sample output."""
    return strip_prompts(block.code, block.language in _TERMINAL_LANGUAGES)[0] if block.shell else block.code


def count_output_lines(block: CodeBlock) -> int:
    """Return the number of non-blank lines that `extract_code` omits as sample output."""
    return strip_prompts(block.code, block.language in _TERMINAL_LANGUAGES)[1] if block.shell else 0


@cache
def _compile_shell_fence_pattern() -> re.Pattern[str]:
    languages = "|".join(sorted(SHELL_LANGUAGES))
    return re.compile(rf"(?:```|~~~)[ \t]*+(?:(?i:{languages})(?!\S)|\n[ \t>]*+\$ )")


def _parse_fences(text: str, offset: int) -> Iterator[tuple[CodeBlock, str]]:
    """Yield each block after `offset`, with its opening marker if it has no closing fence."""
    # Parsing time is proportional to length, and no container continues into an unindented paragraph.
    pattern = re.compile(r"(?s:.*)\n\n(?=\S)")
    marker_offset = min(index for marker in ("```", "~~~") if (index := text.find(marker, offset)) >= 0)
    if paragraph_start := pattern.match(text, offset, marker_offset + 1):
        offset = paragraph_start.end()
    line_starts, line_ends = [offset], []
    for line_break in re.compile(r"\r\n?|\n").finditer(text, offset):
        line_ends.append(line_break.start())
        line_starts.append(line_break.end())
    line_ends.append(len(text))
    for token in _get_block_parser().parse(text[offset:]):
        if token.type != "fence" or token.map is None:
            continue
        first_line, last_line = token.map[0], token.map[1] - 1
        code = token.content.removesuffix("\n")
        line_count = code.count("\n") + 1 if token.content else 0
        end = line_ends[first_line + line_count]
        start = line_starts[first_line + 1] if line_count else end
        language = "".join(token.info.lower().split()[:1])
        is_shell = _is_shell_block(language, code)
        block = CodeBlock(language, start, end, is_shell, code, line_starts[first_line], line_ends[last_line])
        yield block, "" if last_line > first_line + line_count else token.markup


def _is_shell_block(language: str, code: str) -> bool:
    return language in SHELL_LANGUAGES or (not language and code.startswith("$ "))


def _extend_to_closing_fence(text: str, block: CodeBlock, marker: str) -> CodeBlock | None:
    """Return `block` up to the next fence line, unless that line opens another block."""
    fence_lines = list(re.compile(_FENCE_LINE).finditer(text, block.fence_end + 1))
    if len(fence_lines) % 2 == 0:
        return None
    closing = fence_lines[0]
    if not closing[1].startswith(marker) or closing[2].strip():
        return None
    container_width = text.index(marker, block.fence_start) - block.fence_start
    is_quoted = ">" in text[block.fence_start : block.fence_start + container_width]
    prefix = rf"(?m)^[ {'>' if is_quoted else ''}]{{0,{container_width}}}"
    end = closing.start() - 1
    start = min(text.find("\n", block.fence_start) + 1, end)
    code = re.sub(prefix, "", text[start:end])
    is_shell = _is_shell_block(block.language, code)
    return CodeBlock(block.language, start, end, is_shell, code, block.fence_start, closing.end())
