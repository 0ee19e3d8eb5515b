"""Removes characters that are unsafe in a terminal or invisible in a copied command."""

import re
from functools import cache

_SAFE_ASCII = bytes([9, 10, *range(32, 127)])
_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-9A-B]"

# Unicode's default ignorable code points, and the interlinear annotation characters.
_INVISIBLE_CHARACTERS = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_EMOJI = "[\xa9\xae\u203c-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_JOINING_SCRIPT = "[\u0620-\u08ff\u0900-\u0dff\u0f00-\u109f\u1780-\u17b3\u17b6-\u17ff\u1820-\u18af]"
_IDEOGRAPH = "[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_REQUIRED_INVISIBLE = "|".join(
    [
        # The flags of England, Scotland and Wales are spelled with tag characters.
        "(?<=\U0001f3f4)\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f",
        f"(?<={_EMOJI})(?:\ufe0f?\u200d(?={_EMOJI})|[\ufe0e\ufe0f])",
        "(?<=[0-9#*])\ufe0f(?=\u20e3)",
        f"(?<={_JOINING_SCRIPT})[\u200c\u200d]",
        "(?<=[\u1820-\u18af])[\u180b-\u180f]",
        f"(?<={_IDEOGRAPH})[\ufe00-\ufe02\U000e0100-\U000e01ef]",
    ]
)


@cache
def _compile_control_pattern() -> re.Pattern[str]:
    return re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def strip_control_characters(text: str) -> str:
    """Remove escape sequences and control characters. A line or page break between words becomes a space."""
    # Deleting the safe characters first is five times as fast as searching all of `text`.
    remainder = text.encode(errors="surrogatepass").translate(None, _SAFE_ASCII)
    if not remainder or not _compile_control_pattern().search(remainder.decode(errors="surrogatepass")):
        return text
    text = re.sub(_ESCAPE_SEQUENCE, "", text)
    text = re.sub(r"(?<=\S)[\x00\x0b\x0c\r\x85]++(?=\S)", " ", text)
    return _compile_control_pattern().sub("", text)


def collapse_whitespace(text: str) -> str:
    """Return `text` as one sanitized line, with single spaces between words."""
    return " ".join(strip_control_characters(text).split())


def remove_invisible_characters(text: str) -> str:
    """Remove bidirectional, zero-width and tag characters, except those that an emoji or script requires."""
    if text.isascii():
        return text
    return re.sub(f"({_REQUIRED_INVISIBLE})|{_INVISIBLE_CHARACTERS}", r"\1", text)
