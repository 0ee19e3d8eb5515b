"""Secrets near a label that is not directly assigned to them, as in a sentence or an unknown command.

The label alone is weak evidence, so the value must also have the form of a password or a key. The looser the
relation between the two, the stricter that form.
"""

from collections.abc import Iterator

from oc_tui.masking.names import PASSWORD_WORDS, SECRET_WORDS
from oc_tui.masking.values import compile_pattern, is_placeholder
from oc_tui.masking.vendor_keys import find_vendor_keys
from oc_tui.models import Span

_PASSWORD_LABELS = frozenset({"passw", "passphrase", "passcode", *PASSWORD_WORDS})
_KEY_LABELS = frozenset({"key", "token", "secret", "cookie", "credential", "auth", *SECRET_WORDS})
_ACCOUNT_LABELS = frozenset(
    {"login", "username", "log in", "sign in", "creds", "credentials", "zugangsdaten", "账号", "帐号", "帳號"}
)
_WEAK_LABELS = frozenset({" -p ", "/user:", "root / ", "admin / "})
KEYWORDS = _PASSWORD_LABELS | _KEY_LABELS | _ACCOUNT_LABELS | _WEAK_LABELS

_CJK = r"\u3040-\u30ff\u4e00-\u9fff"
# Printable ASCII without quotes and commas, other than a word.
_VALUE_CHARACTER = r"[!#-&(-+\--_a-~]"
_VALUE_PATTERN = rf"(?P<value>(?![a-z]++[.:;*)]*+(?!{_VALUE_CHARACTER})){_VALUE_CHARACTER}{{6,200}}+)"
# The words between a label and its value, within one sentence, and the connective that ends them.
_CONNECTIVE = (
    r"(?:or[dt]|d)?+(?:\*\*)?(?:'s |(?:,? [\w@'`()-][\w@.'`()-]{0,30}+(?<!\.)){0,8}?"
    r"(?: (?:is|was|be|to|as|now|ist|lautet|auf|->|=>|→|[-–—=]):? |(?:\*\*)?[:：](?:\*\*)? ?| (?=[`“„]|\*\*))"
    rf"| ?[{_CJK}，]{{0,14}}[是为為成用了：:] ?| ?(?=[「【“])|(?<=[{_CJK}]))"
)
_LINE_BREAK = r"(?:(?<=[:：]) ?\n{1,2}(?:```\w{0,9}\n)?(?=[^\s:=]{6,200}+=*\n))?"
_CONNECTED_PASSWORD = rf"""{_CONNECTIVE}{_LINE_BREAK}[*`"'“„「【]{{0,3}}{_VALUE_PATTERN}"""
_ACCOUNT_PAIR = (
    rf"(?: (?:with|as|is|are|mit|sind|ist)|[{_CJK}]{{0,6}})[:：]? ?`?[a-z][\w.@-]{{1,40}}+`?"
    rf"(?: / |[/:]|,? (?:and )?pass:? )`?{_VALUE_PATTERN}"
)
# A word with a capital, a digit and a symbol, anywhere in the rest of the line.
_NEARBY_PASSWORD = (
    r"(?a)[^\n]{0,60}?(?<![\w!#$%&@./\\-])(?P<value>(?=[A-Za-z\d][\w!#$%&@-]{7})(?=[\w!#$%&@-]{0,40}\d)"
    r"(?=[A-Za-z\d-]{1,40}+[!#$%&@_])[A-Za-z\d!#$%&@-]{0,20}+_?+[A-Za-z\d!#$%&@-]{0,20}+)(?![\w=(/]|\.\w)"
)
# A long word in the rest of the line, or alone on the next line.
_NEARBY_KEY = (
    r"(?a)(?![a-rt-z]|s[a-z])[^\n]{0,60}?(?:(?<![\w+/%.-])|\n{1,2}(?:```\w{0,9}\n)?`?(?=[\w+/=-]{1,200}+`?\n))"
    r"(?P<value>(?=[a-z_+/-]{0,40}+\d)[\w+%-][\w+/%-]{19,}+(?:\.[\w-]{8,}+)*+=*+)(?!\.\w)"
)
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-"
_IDENTIFIER_QUALIFIER = (
    r"(?:public|pub|ssh|host|gpg|pgp|cache|session|idempotency|primary|foreign|object|partition|file|image"
    r"|page|next|continuation)[ _-]?$"
)
_IDENTIFIER_PHRASE = (
    r"(?:id|ids|\bfingerprint|hash|address|contract|commit|file|name|request|session|etag|sum)(?![a-z])"
    r"|sha\d|ssh-|://|recv|地址|公钥|: ?\S+[,:]"
)
# A path, URL, host, file name, call, timestamp or algorithm.
_TECHNICAL_TERM = (
    r"(?i).*(?://|[(\[{<]|\.[a-z]{2,5}(?:$|[:/]))|[\d:.tz+-]+$|\w+[=:]\w|(?-i:[a-z]+(?:[-/_][a-z\d.]+){2})"
    r"|(?:sha|aes|rsa|md|argon|pbkdf|base|utf|ed|x|scram-sha|oauth|fido|wpa|v)-?\d[\w.-]{0,8}$|1password"
)


def find_prose_secrets(text: str, lowercase: str, keywords: set[str]) -> Iterator[Span]:
    """`lowercase` is `text` in lowercase, with the same offsets."""
    for label in keywords & KEYWORDS:
        offset = 0
        while (label_start := lowercase.find(label, offset)) >= 0:
            offset = label_start + len(label)
            if label in _KEY_LABELS:
                span = _find_key(text, lowercase, label_start, offset)
            else:
                span = _find_password(text, lowercase, label, offset)
            if span:
                offset = span[1]
                # A key with a vendor prefix is masked without that prefix.
                if not any(find_vendor_keys(text[span[0] : offset], keywords)):
                    yield span


def _find_password(text: str, lowercase: str, label: str, offset: int) -> Span | None:
    pattern = _ACCOUNT_PAIR if label in _ACCOUNT_LABELS else _CONNECTED_PASSWORD
    if label not in _WEAK_LABELS and (match := compile_pattern(pattern).match(lowercase, offset)):
        start = match.start("value")
        value = text[start : match.end()].rstrip(".;:)*")
        if _is_password(value):
            return start, start + len(value)
    match = compile_pattern(_NEARBY_PASSWORD).match(text, offset)
    if not match or (label in _WEAK_LABELS and set("!#$%&@").isdisjoint(match["value"])):
        return None
    value = match["value"]
    return match.span("value") if not (value.islower() or value.isupper()) and _is_password(value) else None


def _is_password(value: str) -> bool:
    return (
        len(value) >= (8 if value.islower() else 6)
        and (any(map(str.isdigit, value)) or not set("!#$%&@;").isdisjoint(value[1:-1]))
        and sum(map(str.isalpha, value)) >= 2
        and not is_placeholder(value)
        and not compile_pattern(_TECHNICAL_TERM).match(value)
    )


def _find_key(text: str, lowercase: str, label_start: int, label_end: int) -> Span | None:
    match = compile_pattern(_NEARBY_KEY).match(lowercase, label_end)
    if not match:
        return None
    preceding_text = lowercase[max(0, label_start - 13) : label_start].rpartition("\n")[2]
    phrase = lowercase[label_end : match.start("value")]
    is_identifier = (
        compile_pattern(_IDENTIFIER_QUALIFIER).search(preceding_text)
        or compile_pattern(_IDENTIFIER_PHRASE).search(phrase)
        or (phrase.isascii() and compile_pattern(_UUID).search(match["value"]))
    )
    start, end = match.span("value")
    return None if is_identifier or not _is_key(text[start:end]) else (start, end)


def _is_key(value: str) -> bool:
    """Return whether digits, lowercase letters and capitals alternate more often than in a name or a path."""
    longest_word = max(compile_pattern(r"[_/-]").split(value[:200]), key=len)
    runs = compile_pattern(r"\d+|[A-Z]?[a-z]+|[A-Z]").findall(longest_word)
    return len(runs) >= 6 and len(longest_word) <= 3.5 * len(runs) and not is_placeholder(value)
