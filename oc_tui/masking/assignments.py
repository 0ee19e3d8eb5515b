"""Secrets that are assigned to a name, such as `DB_PASSWORD=`, `"apiKey":` or `--token`."""

import re
from collections.abc import Iterator

from oc_tui.masking.names import NAME_KEYWORDS, NameKind, classify_name
from oc_tui.masking.values import compile_pattern, find_value_span, is_count, is_placeholder, is_random
from oc_tui.models import Span

MAX_NAME_DISTANCE = 300
"""How many characters before the line of a secret its name may start."""

_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
# A value can follow a CJK label directly, so only a short number extends such a label.
_NAME_SUFFIX = r"((?<=[^\x00-\x7f])(?:\d{1,2}(?=[:： ]))?+|[a-z\d_-]{0,30}+)"
_OPERATOR = (
    rf"""{_NAME_SUFFIX}(?:[\\"'*`\]]{{0,3}}[ \t]{{0,40}}(?:: ?(?:str|string) )?(=>|:=|=(?!=)|:(?![:/])|：)"""
    r"(?:\*\*(?!\*))?[ \t]{0,40}"
    # The connectives of a sentence. Those of English can follow a phrase, as in "password for the router is".
    r"|(?: (?:for|of|on|für)(?: [\w.@'-]{1,30}){1,4}?)?(?: (?:is|was|to|ist|lautet|est|es)(?: now)?:?|:) +"
    r"| ?(?P<connective>(?:已|都|也|就|现在)?(?:改|换|设|设置|重置)?"
    r"(?:是 ?|为 ?|為 ?|成 ?)|は|는|은)(?::|： ?)? ?"
    r"|[ \t]{1,4}|(?<=[^\x00-\x7f]))"
)
# What can separate a name from a later value: a Kubernetes `name` and `value` pair, PHP's `define`, the next
# item of an argument list, a default value, or the end of a YAML key's line.
_DISTANT_OPERATOR = (
    rf"""{_NAME_SUFFIX}(?:(?P<pair>["']?,?\s{{0,60}}["']?(?:[\w.]{{1,60}}\.)?value["']?(?:: {{0,9}}|=))"""
    r"""|(?P<default>["']?[\])]? (?:\|\||\?\?|or) (?=["']))"""
    r"""|(?P<item>["'],\s{0,60}(?=["'])|["']?\n[ \t]{0,40}(?:- |[\w.]{1,60}\.\d{1,3}: ))"""
    r"|(?P<block>:(?: [|>][-+]?)? {0,9}(?=\n)))"
)
_SOURCE_CODE = (
    r"[A-Za-z_.]+(?:[(\[]|<[A-Z&])|(?:os|self|this|process|args|config|settings|env|req|request|secrets|var|data|user)\.[a-zA-Z_]"
    r"|[A-Z][a-z]+(?:Str|String|Bytes|Type|Field|Input)$|[a-z_]+_(?:password|token|secret|key)$"
    r"|[a-z]+(?:Password|Token|Secret|Key)$|[A-Z]+(?:_[A-Z]+)*_(?:PASSWORD|TOKEN|SECRET|KEY)$|\w+::[a-z]"
    r"|[A-Za-z_]+\.[A-Za-z_.]*(?i:password|token|secret|key)[A-Za-z_.]*$"
)
_QUALIFIED_KEY = (
    r"(?i)(?:api|secret|access|private|license|master|recovery|encryption|unseal|app|stream|auth) $"
)
_INI_WORDS = r"(?: (?!if |or |and )\w[^\s=(]*+){1,8}(?=\n)"
_ENVIRONMENT_CALLS = ("env(", "Env(", "environ.get(", "setdefault(", "ENV.fetch(", "setProperty(")
_AUTH_PROFILE_FIELDS = ("key", "access", "refresh")


def find_assigned_secrets(text: str, lowercase: str, keywords: set[str]) -> Iterator[Span]:
    """`lowercase` is `text` in lowercase, with the same offsets."""
    for keyword in keywords & NAME_KEYWORDS:
        word, offset = keyword.strip('"'), 0
        while (word_start := lowercase.find(word, offset)) >= 0:
            offset = word_start + len(word)
            if match := compile_pattern(_DISTANT_OPERATOR).match(lowercase, offset):
                yield from _find_distant_values(text, _find_name_start(text, word_start), match)
            match = compile_pattern(_OPERATOR).match(lowercase, offset)
            if match and (span := _find_adjacent_value(text, _find_name_start(text, word_start), match)):
                yield span
                offset = span[1]


def _find_name_start(text: str, offset: int) -> int:
    preceding_text = text[max(0, offset - 60) : offset]
    if text[offset : offset + 3].lower() == "key" and (
        match := compile_pattern(_QUALIFIED_KEY).search(preceding_text[-11:])
    ):
        return offset - len(match[0])
    return offset - len(preceding_text) + len(preceding_text.rstrip(_NAME_CHARACTERS))


def _find_adjacent_value(text: str, name_start: int, match: re.Match[str]) -> Span | None:
    name, operator = text[name_start : match.end(1)], match[2] or ("：" if match["connective"] else "")
    is_option = name.startswith("--") or (name.startswith("-") and "pass" in name)
    is_sentence = not operator and not is_option
    if is_sentence and not _is_value_in_sentence(text, match.end(), name):
        return None
    kind = _classify_in_context(text, name_start, name, operator)
    start, end = find_value_span(text, match.end())
    if (match["connective"] or not name.isascii()) and start == match.end():
        end = start + _measure_non_cjk_prefix(text[start:end])
    value = text[start:end]
    if not kind or is_placeholder(value) or text.endswith("${", 0, name_start):
        return None
    if kind is NameKind.SECRET and match.end() == match.end(1):  # Left to `find_prose_secrets`.
        return None
    is_verb = name == "pass" and not match[0].endswith(" is ")
    if kind is NameKind.AMBIGUOUS or (is_sentence and (kind is NameKind.SECRET or is_verb)):
        return (start, end) if is_random(text, start, 16) else None
    if name.lower() == "pwd" and (is_sentence or "/" in value or "\\" in value):  # The working directory.
        return None
    if _is_label(value, name, is_option):
        return None
    if start > match.end():
        is_command_substitution = text.startswith("=`", start - 2) and " " in value
        return None if is_command_substitution else (start, end)
    if (
        value == name.rpartition(".")[2].lstrip("_")
        or compile_pattern(_SOURCE_CODE).match(value)
        or (is_option and value.startswith("-"))
    ):
        return None
    if value.isdigit() and text.startswith((" bytes", " char"), end):  # The length of the secret.
        return None
    if kind is NameKind.PASSWORD and operator == ":" and _is_yaml_key(text, name_start, name):
        return start, _find_scalar_end(text, end)
    # An unquoted value in an INI or properties file extends to the end of its line.
    is_ini_key = operator == "=" and name.islower() and text[name_start - 1] == "\n"
    if kind is NameKind.PASSWORD and is_ini_key and (words := compile_pattern(_INI_WORDS).match(text, end)):
        return start, words.end()
    if is_count(value) and (
        kind is NameKind.SECRET or (name.lower() == "pass" and len(value) < 4) or name == "PASS"
    ):
        return None
    if value.rstrip(".").isalpha() and len(value) < 16 and not name.isupper():
        is_prose = operator == ":" and compile_pattern(r" [A-Za-z]").match(text, end)
        if app_password := compile_pattern(r"[a-z]{4}(?: [a-z]{4}){3}(?![ ]?\w)").match(text, start):
            return app_password.span()
        if is_prose or not (kind is NameKind.PASSWORD or is_option or name.lower().endswith("secret")):
            return None
    return start, end - (is_sentence and value.endswith("."))


def _is_label(value: str, name: str, is_option: bool) -> bool:
    """Return whether `value` is a metavariable, as in `--token TOKEN`, or the caption of a form field."""
    if is_option and value.isupper():
        return name.upper().replace("-", "_").endswith(value)
    return value in ("Password", "Passwort", "Kennwort")


def _measure_non_cjk_prefix(value: str) -> int:
    return next((index for index, character in enumerate(value) if character > "\u2fff"), len(value))


def _is_value_in_sentence(text: str, offset: int, name: str) -> bool:
    """Without an operator, a word is no value: it must be random, or a long number after a CJK label."""
    if text[offset : offset + 1] in "`'\"“":
        return is_random(text, offset + 1, 6)
    return is_random(text, offset, 6) or (not name.isascii() and text[offset : offset + 6].isdigit())


def _classify_in_context(text: str, name_start: int, name: str, operator: str) -> NameKind | None:
    if name == "PASS" and operator == "=":
        return NameKind.PASSWORD
    if name == "key" and text[name_start - 1 : name_start] in ("?", "&"):
        return NameKind.AMBIGUOUS
    if name in _AUTH_PROFILE_FIELDS and operator == ":":
        preceding_text = text[max(0, name_start - MAX_NAME_DISTANCE) : name_start]
        # A long access token can separate `refresh` from the other fields of its profile.
        is_profile = name != "key" or compile_pattern("api_key|oauth|provider").search(preceding_text)
        return NameKind.AMBIGUOUS if is_profile else None
    return classify_name(name)


def _find_distant_values(text: str, name_start: int, match: re.Match[str]) -> Iterator[Span]:
    name = text[name_start : match.end(1)]
    if not (kind := classify_name(name)):
        return
    is_php_constant = text.endswith(("define('", 'define("', "define( '", 'define( "'), 0, name_start)
    is_argument = is_php_constant or name[:2] == "--" or text.endswith(_ENVIRONMENT_CALLS, 0, name_start - 1)
    offsets = [match.end()] if match["pair"] or match["default"] or (match["item"] and is_argument) else []
    if match["block"] and _is_yaml_key(text, name_start, name):
        offsets = _find_block_lines(
            text, name_start, match.end(), has_indicator=match["block"].strip() != ":"
        )
    for offset in offsets:
        start, end = find_value_span(text, offset)
        value = text[start:end]
        if (
            is_placeholder(value)
            or value.startswith(("--", "id="))
            or (kind is NameKind.SECRET and is_count(value))
        ):
            continue
        if kind is not NameKind.AMBIGUOUS or is_php_constant or is_random(text, start, 16):
            yield start, end if start > offset else _find_scalar_end(text, end)


def _find_block_lines(text: str, key_start: int, key_end: int, has_indicator: bool) -> list[int]:
    """Return the offsets of the lines under a YAML key. Without `|` or `>`, only single words count."""
    column, offsets, offset = key_start - text.rfind("\n", 0, key_start) - 1, [], key_end
    content = r"(?=\S)" if has_indicator else r"(?=[^\s:(#-][^\s:(]*+\n)"
    pattern = compile_pattern(rf"\n[ \t]{{{column + 1},}}+{content}")
    while 0 <= offset < key_end + MAX_NAME_DISTANCE and (match := pattern.match(text, offset)):
        offsets.append(match.end())
        offset = text.find("\n", match.end())
    return offsets


def _is_yaml_key(text: str, name_start: int, name: str) -> bool:
    """An unindented `passwd:` starts a message of that program, or a line of nsswitch.conf."""
    indent = text[max(0, name_start - 60) : name_start].rpartition("\n")[2]
    return not name.istitle() and not indent.strip(" -\t") and (name != "passwd" or bool(indent))


def _find_scalar_end(text: str, offset: int) -> int:
    """Return the end of the remaining words of an unquoted YAML value."""
    match = compile_pattern(r"(?: +[^\s#]+)*").match(text, offset)
    return match.end() if match else offset
