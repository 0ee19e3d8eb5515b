"""Syntax highlighting with Pygments, as style spans over unchanged text."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from oc_tui.ui.transcript.rows import StyleSpan

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_TOKEN_STYLES = (
    ("Token.Comment", "muted"),
    ("Token.Keyword", "keyword"),
    ("Token.Operator.Word", "keyword"),
    ("Token.Literal.String", "string"),
    ("Token.Literal.Number", "code"),
    ("Token.Name.Attribute", "code"),
    ("Token.Name.Builtin", "code"),
    ("Token.Name.Function", "code"),
    ("Token.Name.Class", "code"),
    ("Token.Name.Tag", "code"),
    ("Token.Name.Variable", "code"),
    ("Token.Generic.Heading", "heading"),
    ("Token.Generic.Subheading", "heading"),
    ("Token.Generic.Strong", "strong"),
    ("Token.Generic.Inserted", "added"),
    ("Token.Generic.Deleted", "removed"),
    ("Token.Generic.Prompt", "muted"),
)

_loaded_languages: set[str] = set()


def is_lexer_loaded(language: str) -> bool:
    """Return whether `highlight_syntax` can run without an import, which takes 25 ms or more."""
    return language in _loaded_languages


def highlight_syntax(text: str, language: str) -> list[StyleSpan]:
    """Return the styles of `text`. `language` is an alias or a file name; an unknown one has no styles."""
    lexer = _find_lexer(language)
    _loaded_languages.add(language)
    spans: list[StyleSpan] = []
    offset = 0
    for _, token_type, value in lexer.get_tokens_unprocessed(text + "\n") if lexer else ():
        if style := _get_token_style(token_type):
            spans.append((offset, offset + len(value), style))
        offset += len(value)
    return spans


@lru_cache(256)
def _find_lexer(language: str) -> "Lexer | None":
    from fnmatch import fnmatchcase

    from pygments.lexers import find_lexer_class, get_all_lexers

    # Pygments' own lookups scan every installed package for plugins when a name is unknown.
    lexers = list(get_all_lexers(plugins=False))
    suffix = language.rpartition(".")[2].lower()
    names = [name for name, aliases, _, _ in lexers if suffix in aliases] or [
        name for name, _, patterns, _ in lexers if any(fnmatchcase(language, glob) for glob in patterns)
    ]
    lexer_class = find_lexer_class(names[0]) if names else None
    return lexer_class() if lexer_class else None


@cache
def _get_token_style(token_type: object) -> str:
    return next((style for name, style in _TOKEN_STYLES if str(token_type).startswith(name)), "")
