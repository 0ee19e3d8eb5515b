"""Masks secrets in history text.

Each character of a secret is replaced by one mask character, so offsets stay valid. Text is examined in
blocks at fixed offsets, each with a fixed context. A slice therefore has the same result as the whole text,
and its cost does not depend on the length of the text.
"""

from oc_tui.masking.detection import find_secrets
from oc_tui.masking.values import compile_pattern
from oc_tui.text.sanitize import collapse_whitespace

MASK_CHARACTER = "•"


def mask_secrets(text: str, start: int = 0, end: int | None = None) -> str:
    """Return `text[start:end]` with every character of a secret masked, except newlines."""
    start, end, _ = slice(start, end).indices(len(text))
    substrings = []
    offset = start
    for first, last in find_secrets(text, start, end):
        if (first := max(first, offset)) < last:
            substrings.append(text[offset:first])
            substrings.append("\n".join(MASK_CHARACTER * len(line) for line in text[first:last].split("\n")))
            offset = last
    substrings.append(text[offset:end])
    return "".join(substrings)


def extract_first_line(text: str, length: int) -> str:
    """Return up to `length` characters of `text` as one line, in which `mask_secrets` misses no secret."""
    return _join_lines_before_secret(text[: 4 * length])[:length]


def _join_lines_before_secret(text: str) -> str:
    """Many secrets are recognized only by the surrounding lines, which joining would destroy."""
    if "\n" not in text or (masked := mask_secrets(text)) == text:
        return collapse_whitespace(text)
    lines, masked_lines = text.split("\n"), masked.split("\n")
    index = next(index for index, line in enumerate(masked_lines) if line != lines[index])
    if preceding_text := collapse_whitespace("\n".join(lines[:index])):
        return preceding_text
    is_masked_without_context = mask_secrets(lines[index]) == masked_lines[index]
    return collapse_whitespace(lines[index] if is_masked_without_context else masked_lines[index])


def has_stored_redaction(text: str) -> bool:
    """Return whether OpenClaw replaced a secret in `text` before storing it."""
    if "…" in text and compile_pattern(r"(?a)[!-~]{6}…[!-~]{4}(?!\w)|…redacted…").search(text):
        return True
    asterisks = (
        r"""(?i)(?:=|(?:key|token|secret|password|passwd|bearer|basic|authorization)\\?["']?:? +|\S:| -p ?)"""
        r"""\\?["']?\*\*\*(?!\*)"""
    )
    return "***" in text and compile_pattern(asterisks).search(text) is not None
