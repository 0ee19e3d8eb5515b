"""The bodies of private keys."""

from collections.abc import Iterator

from oc_tui.masking.values import compile_pattern
from oc_tui.models import Span

KEYWORDS = frozenset({"private key", "openvpn static key", "private-lines:"})

_DELIMITER = r"-----(BEGIN|END) (?:[A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1)-{0,5}"


def find_private_keys(text: str) -> Iterator[Span]:
    """Yield the bodies of PEM, OpenSSH, PGP, OpenVPN and PuTTY keys. Either delimiter may be missing."""
    offset, is_inside = 0, False
    for delimiter in compile_pattern(_DELIMITER).finditer(text):
        body, is_closing = text[offset : delimiter.start()], delimiter[1] == "END"
        if is_inside and is_closing and (_measure_key_body(body) or " " not in body.strip()):
            yield offset, delimiter.start()
        elif is_inside:
            yield offset, offset + _measure_key_body(body)
        elif is_closing:
            yield delimiter.start() - _measure_key_body(body[::-1]), delimiter.start()
        offset, is_inside = delimiter.end(), not is_closing
    if is_inside:
        yield offset, offset + _measure_key_body(text[offset:])
    for match in compile_pattern(r"Private-Lines: \d+((?:\n[A-Za-z\d+/=]+(?=\n|\Z))+)").finditer(text):
        yield match.span(1)


def _measure_key_body(text: str) -> int:
    """Return the length of the leading Base64 lines of `text`, across line numbers, quotes and headers."""
    end = 0
    for match in compile_pattern(r"[A-Za-z\d+/=]{16,}").finditer(text):
        if match.start() - end > (24 if end else 120):
            break
        if not match[0].islower():
            end = match.end()
    short_line = compile_pattern(r"""(?:\\n|\n)[A-Za-z\d+/=]{1,15}(?=$|[\n"….])""").match(text, end)
    return short_line.end() if short_line else end
