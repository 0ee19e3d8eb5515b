"""Lists the ASCII punctuation of a text in contexts of four bytes, and its symbols outside ASCII.

Terms hold no punctuation, and non-chat text has no positions. Without these lists, `os.path` would be
verified in every message that has `path`, and `✅` in every message, which takes a minute for 1 GB.
"""

import re
import unicodedata
from functools import cache, lru_cache

from oc_tui.text.normalize import remove_ascii
from oc_tui.text.windows import split_windows

PUNCTUATION_PATTERN = r"[!-/:-@\[-`{-~]"
"""The ASCII characters other than letters, digits, whitespace and control characters."""
LEFT_LENGTH, RIGHT_LENGTH = 1, 2
CONTEXT_LENGTH = LEFT_LENGTH + 1 + RIGHT_LENGTH

# Normalized text has no capitals, so they can stand for whitespace and for the bytes of other characters.
_CLASS_TABLE = b"S" * 33 + bytes(range(33, 127)) + b"S" + b"U" * 128


def encode_context(normalized: str) -> str:
    """Return one printable ASCII character for each UTF-8 byte."""
    return normalized.encode().translate(_CLASS_TABLE).decode()


@cache
def _compile_context_pattern() -> re.Pattern[str]:
    """`re` skips ahead quickly only if a pattern starts with a plain character set."""
    return re.compile(f"{PUNCTUATION_PATTERN}(?<=(?=({'.' * CONTEXT_LENGTH})){'.' * (LEFT_LENGTH + 1)})")


def find_punctuation_contexts(normalized: str) -> set[str]:
    encoded = encode_context(f"{' ' * LEFT_LENGTH}{normalized}{' ' * RIGHT_LENGTH}")
    contexts: set[str] = set()
    for window in split_windows(encoded, CONTEXT_LENGTH - 1):
        contexts.update(_compile_context_pattern().findall(window))
    return contexts


def find_symbols(normalized: str) -> set[str]:
    """Return the symbols and punctuation outside ASCII, such as emoji, arrows and currency signs."""
    return set() if normalized.isascii() else set(filter(_is_symbol, set(remove_ascii(normalized))))


@lru_cache(2**14)
def _is_symbol(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS"
