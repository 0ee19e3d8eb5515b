"""Finds the extent of a value, and tests whether it can be a secret."""

import re
from functools import cache

from oc_tui.models import Span

# Compiling every pattern takes longer than a search, so each is compiled when its keyword first occurs.
compile_pattern = cache(re.compile)

# Quotes may be JSON-escaped, and the closing quote may be missing. A quote that is followed by a space or
# a bracket closes another string, as in `grep "token=" file`.
_QUOTED_VALUE = (
    r"""\\"(?![\s),;])((?:(?!\\")[^\n])+)|"(?![\s),;])((?:\\.|[^"\\\n])+)"""
    r"""|'(?![\s),;])([^'\n]+)|`(?![\s),;])([^`\n]+)|[“「]([^”」\n]+)"""
)
_UNQUOTED_VALUE = r"""((?:(?![;&,][\w.-]{1,40}=|&&|\\+[nr"])[^\s"'`，。；、（）])+)"""

_PLACEHOLDER = (
    r"\$[{(]|\$[a-z_]+\d?$|\$\d$|\$env:|[{<\[%]\W*[a-z_ .-]*\W*$|\{\{|\W*$|x+$|![a-z]+$"
    r"|.{0,12}(?:…|\.\.\.$)|[~.]{0,2}/[a-z._-]{1,16}(?:/|$)|(?:op|vault|env|file):"
    r"|(?:true|false|yes|no|on|off|enabled|disabled|null|none|nil|undefined|required|optional|redacted"
    r"|str|string|int|bool|bytes|text|hidden|unset|n/a)\W*$"
    r"|your[_ -]|__\w+__$|(?:[a-z\d]{1,8}[_-]){1,3}x{4,}$|[\^~]\d+\.\d+\.\d+$"
)


def find_value_span(text: str, offset: int) -> Span:
    """Return the span of the value at `offset`, without its quotes. It is empty if there is no value."""
    match = compile_pattern(f"{_QUOTED_VALUE}|{_UNQUOTED_VALUE}").match(text, offset)
    if not match:
        return offset, offset
    start, end = match.span(match.lastindex or 0)
    if start == offset:
        end = start + len(text[start:end].rstrip(",;)]}\\"))
    return start, end


def is_placeholder(value: str) -> bool:
    """Return whether `value` is empty, a variable, a template, a path, a type, a boolean or Chinese."""
    return "一" <= value[:1] <= "鿿" or compile_pattern(_PLACEHOLDER).match(value[:200].lower()) is not None


def is_random(text: str, offset: int, min_length: int) -> bool:
    """Return whether at least `min_length` token characters, with letters and digits, start at `offset`."""
    match = compile_pattern(r"(?a)(?:base64:)?[\w+/=!@#$%^&*~.-]{6,64}").match(text, offset)
    token = match[0] if match else ""
    if token.isalpha() and len(token) >= 32:  # Longer than any word.
        return True
    return len(token) >= min_length and any(map(str.isdigit, token)) and any(map(str.isalpha, token))


def is_count(value: str) -> bool:
    return value.isdigit() and len(value) <= 9
