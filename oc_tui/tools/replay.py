"""Applies a recorded edit or patch to the content that a file is believed to have had."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from oc_tui.tools.diffs import CONTEXT_LINE_COUNT, Hunk, apply_hunks, split_lines
from oc_tui.tools.file_calls import FileOperation, Replacement
from oc_tui.tools.patches import PatchChunk

_BYTE_ORDER_MARK = "\ufeff"


class ReplayResult(NamedTuple):
    """`is_exact` is False if the bytes depend on the OpenClaw release, as they do for a fuzzy match."""

    content: str
    is_exact: bool


def replay_operation(content: str, operation: FileOperation) -> ReplayResult | None:
    """Return None if the operation cannot have been applied to `content`."""
    if operation.action == "edit":
        return _replay_edit(content, operation)
    if operation.recorded_hunks:
        patched = apply_hunks(content, operation.recorded_hunks)
        return None if patched is None else ReplayResult(patched, True)
    if not operation.chunks:
        return ReplayResult(content, True) if operation.destination else None
    prefix, text, line_ending = _normalize_content(content)
    is_terminated = text.endswith("\n") or not text
    if not (result := _apply_chunks(split_lines(text if is_terminated else text + "\n"), operation.chunks)):
        return None
    # Older releases add a missing final newline, drop a final blank line, and write new lines with LF.
    is_exact = is_terminated and text == content and not f"\n{result.content}".endswith("\n\n")
    patched = result.content if is_terminated else result.content.removesuffix("\n")
    return ReplayResult(prefix + patched.replace("\n", line_ending or "\n"), is_exact and result.is_exact)


def covers_whole_file(hunks: Sequence[Hunk]) -> bool:
    """Return whether a recorded diff holds every line, which its lack of trailing context shows."""
    if len(hunks) != 1 or hunks[0].old_index != 0:
        return False
    return any(line.marker != " " for line in hunks[0].lines[-CONTEXT_LINE_COUNT:])


def apply_replacements(text: str, replacements: Sequence[Replacement]) -> str | None:
    """Return None unless each old text occurs once in `text`, or at all if it replaces every occurrence."""
    if any(replacement.replaces_all for replacement in replacements):
        for old_text, new_text, replaces_all in replacements:
            if not old_text or not (old_text in text if replaces_all else text.count(old_text) == 1):
                return None
            text = text.replace(old_text, new_text)
        return text
    if not replacements or any(not old_text or text.count(old_text) != 1 for old_text, _, _ in replacements):
        return None
    spans = sorted((text.index(old), text.index(old) + len(old), new) for old, new, _ in replacements)
    if any(first[1] > second[0] for first, second in pairwise(spans)):
        return None
    for start, end, new_text in reversed(spans):
        text = text[:start] + new_text + text[end:]
    return text


def _normalize_content(content: str) -> tuple[str, str, str | None]:
    """Return the byte order mark, the text with LF endings, and the original ending (None if mixed)."""
    prefix = _BYTE_ORDER_MARK if content.startswith(_BYTE_ORDER_MARK) else ""
    original = content[len(prefix) :]
    text = _normalize_line_endings(original)
    return prefix, text, next((end for end in ("\n", "\r\n") if text.replace("\n", end) == original), None)


def _normalize_line_endings(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _replay_edit(content: str, operation: FileOperation) -> ReplayResult | None:
    """The tool matches and reports on LF text, and then restores the byte order mark and line endings."""
    prefix, text, line_ending = _normalize_content(content)
    replacements = [
        Replacement(_normalize_line_endings(old_text), _normalize_line_endings(new_text), replaces_all)
        for old_text, new_text, replaces_all in operation.replacements
    ]
    edited_text = replaced = apply_replacements(text, replacements)
    if operation.recorded_hunks:
        edited_text = apply_hunks(text, operation.recorded_hunks)
    if edited_text is None:
        return None
    is_exact = line_ending is not None and edited_text == replaced
    return ReplayResult(prefix + edited_text.replace("\n", line_ending or "\n"), is_exact)


def _apply_chunks(lines: list[str], chunks: Sequence[PatchChunk]) -> ReplayResult | None:
    result: list[str] = []
    copied_count, search_start, is_exact = 0, 0, True
    for hunk, anchor, is_at_end in chunks:
        if anchor:
            anchor_indexes = _find_lines(lines, [anchor + "\n"], search_start) or _find_lines(
                [line.strip() for line in lines], [anchor.strip()], search_start
            )
            if not anchor_indexes:
                return None
            search_start, is_exact = anchor_indexes[0] + 1, is_exact and len(anchor_indexes) == 1
        old_lines, new_lines = hunk.old_lines, hunk.new_lines
        if old_lines:
            min_start_index = max(search_start, len(lines) - len(old_lines)) if is_at_end else search_start
            indexes = _find_lines(lines, old_lines, min_start_index)
            if not indexes and len(old_lines) > 1 and hunk.lines[-1] == (" ", "\n"):
                # A blank line after the chunk is parsed as context, and the tool retries without it.
                old_lines, new_lines = old_lines[:-1], new_lines[:-1]
                indexes = _find_lines(lines, old_lines, min_start_index)
            if not indexes:
                return None
            start, is_exact = indexes[0], is_exact and len(indexes) == 1
        else:
            # Older releases append a chunk without context to the file, even if it has an anchor.
            start = search_start if anchor and not is_at_end else len(lines)
            is_exact = is_exact and start == len(lines)
        result += lines[copied_count:start] + new_lines
        copied_count = search_start = start + len(old_lines)
    return ReplayResult("".join(result + lines[copied_count:]), is_exact)


def _find_lines(lines: list[str], expected: list[str], start: int) -> list[int]:
    return [
        index
        for index in range(start, len(lines) - len(expected) + 1)
        if lines[index] == expected[0] and lines[index : index + len(expected)] == expected
    ]
