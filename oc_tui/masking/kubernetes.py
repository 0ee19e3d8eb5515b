"""The values under `data` and `stringData` of a Kubernetes Secret, in YAML or JSON."""

import re
from collections.abc import Iterable, Iterator

from oc_tui.masking.values import compile_pattern, find_value_span, is_placeholder
from oc_tui.models import Span

KEYWORDS = frozenset({"kind: secret", '"kind": "secret"', '"kind":"secret"'})

_JSON_DATA = r'"(?:data|stringData)": ?\{([^{}]*)'
_JSON_KIND = r'"kind": ?"(\w+)"'


def find_kubernetes_secrets(text: str) -> Iterator[Span]:
    for match in compile_pattern(r"(?m)^([ -]*)(?:data|stringData):[ \t]*$").finditer(text):
        if _find_yaml_kind(text, match) == "Secret":
            yield from _find_yaml_values(text, match.end(), len(match[1]))
    for match in compile_pattern(_JSON_DATA).finditer(text):
        if _find_json_kind(text, match) == "Secret":
            for value in compile_pattern(r'": ?"((?:\\.|[^"\\])+)').finditer(text, *match.span(1)):
                yield value.span(1)


def _find_yaml_kind(text: str, data_key: re.Match[str]) -> str:
    """Return the `kind` of the mapping that holds `data_key`."""
    indent_width = len(data_key[1])

    def search_lines(lines: Iterable[str], is_backward: bool) -> str:
        for line in filter(str.strip, lines):
            starts_mapping = bool(line[:indent_width].strip()) or line.startswith("---")
            if line[indent_width:].startswith("kind: ") and (is_backward or not starts_mapping):
                return line[indent_width:].split()[-1]
            if starts_mapping:
                break
        return ""

    preceding_lines = [] if "-" in data_key[1] else text[: data_key.start()].split("\n")[::-1]
    return search_lines(preceding_lines, True) or search_lines(text[data_key.end() :].split("\n"), False)


def _find_yaml_values(text: str, offset: int, indent_width: int) -> Iterator[Span]:
    pattern = compile_pattern(rf"\n( {{{indent_width + 1},}}+)([\w.-]+: *)?([^\n]*)")
    key_indent = None
    while match := pattern.match(text, offset):
        offset, key_indent = match.end(), key_indent or match[1]
        if match[1] != key_indent:  # A line of a block scalar.
            yield match.end(1), offset
        elif match[2] and not is_placeholder(match[3].strip("\"'")):
            yield find_value_span(text, match.start(3)) if match[3][0] in "\"'" else match.span(3)


def _find_json_kind(text: str, data: re.Match[str]) -> str:
    """kubectl sorts keys, so `kind` follows `data` directly. In a manifest it comes first."""
    if following_match := compile_pattern(rf'\}},\s*(?:"immutable": ?\w+,\s*)?{_JSON_KIND}').match(
        text, data.end()
    ):
        return str(following_match[1])
    return str(["", *compile_pattern(_JSON_KIND).findall(text, 0, data.start())][-1])
