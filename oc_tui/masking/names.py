"""Classifies the name of a variable, field, option or table column."""

from enum import Enum, auto
from functools import lru_cache

from oc_tui.masking.values import compile_pattern

PASSWORD_WORDS = (
    *("密码", "密碼", "口令", "授权码", "授權碼", "パスワード", "비밀번호"),
    *("kennwort", "contraseña", "senha", "пароль"),
)
SECRET_WORDS = ("密钥", "秘钥", "密鑰", "金鑰", "私钥", "令牌", "schlüssel")
NAME_KEYWORDS = frozenset(
    {"pass", "pw", "_salt", "psk", "secret", "token", "key", "auth", "credential", '"access"', '"refresh"'}
    | {"pwd", *PASSWORD_WORDS, *SECRET_WORDS}
)
"""Every name of a secret contains one of these."""

_PASSWORD_NAME = (
    r"(?:pass(?:w(?:or)?d|wort|phrase|code)|[_.-](?:pass|pwd?|psk)|^-*(?:pass|pwd?|psk)"
    rf"|(?:require|store|key|db|user|admin|root|ssh|smtp|ftp|wifi|my)(?:pass|pwd)|{'|'.join(PASSWORD_WORDS)})[\d_]*$"
)
_SECRET_NAME = (
    rf"(?:secret|token|{'|'.join(SECRET_WORDS)}"
    r"|(?:api|access|secret|private|signing|encryption|master|license|auth|shared|account|recovery|unseal)"
    r"[ _-]?key(?:_base)?)[\d_]*$"
)
_ENVIRONMENT_SUFFIX = r"[_-](?:prod(?:uction)?|live|staging|dev|test|local|old|new|plain|value|b64|base64)$"
_AMBIGUOUS_NAME = (
    r"(?:passw(?:or)?d|secret|token|api_?key)[_-]"
    r"|(?:auth|credentials?|key-data|_salt|(?:app|aes|crypt|client|consumer|sign|subscription|admin|service|role"
    r"|stream|deploy|user|priv|webhook|hmac|jwt)[ _-]?key)$"
)
_HARMLESS_NAME = (
    r"(?:[_-](?:id|name|file|path|dir|url|uri|type|ref|at|env|stdin|fd)$|^--no-|existing_?secret|^oldpwd$|(?:proxy|cgi)_pass$"
    r"|pub(?:lic)?[ _-]?key|(?:cache|session|idempotency|gpg)[_-]?key|(?:page|next|continuation)_?token)"
)


class NameKind(Enum):
    PASSWORD = auto()
    """Any value is a secret, even a word."""
    SECRET = auto()
    """A value is a secret unless it is a count or a word."""
    AMBIGUOUS = auto()
    """A value is a secret only if it is random."""


@lru_cache(1024)
def classify_name(name: str) -> NameKind | None:
    lowercase = compile_pattern(_ENVIRONMENT_SUFFIX).sub("", name.lower())
    if compile_pattern(_HARMLESS_NAME).search(lowercase):
        return None
    if name != "PASS" and compile_pattern(_PASSWORD_NAME).search(lowercase):
        return NameKind.PASSWORD
    if compile_pattern(_SECRET_NAME).search(lowercase):
        return NameKind.SECRET
    if name.endswith("_KEY") or name == "PASS" or compile_pattern(_AMBIGUOUS_NAME).search(lowercase):
        return NameKind.AMBIGUOUS
    return None
