"""Converts rows with style names to Textual strips in the colors of the current theme."""

from functools import lru_cache
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.strip import Strip
from textual.theme import Theme

from oc_tui.ui.transcript.rows import Row

# No text is plain yellow, white or black: each is unreadable on either a dark or a light background.
_ANSI_COLORS = {
    "primary": "cyan",
    "secondary": "magenta",
    "success": "green",
    "error": "red",
    "highlight": "black on bright_yellow",
}
_MONOCHROME_COLORS = dict.fromkeys(_ANSI_COLORS, "") | {"highlight": "bold underline reverse"}

_STYLE_TEMPLATES = {
    "muted": "dim",
    "strong": "bold",
    "italic": "italic",
    "strike": "strike",
    "link": "underline",
    "accent": "not dim {primary}",
    "key": "bold {primary}",
    "heading": "bold {secondary}",
    "star": "not dim {secondary}",
    "user": "bold {success}",
    "assistant": "bold {primary}",
    "good": "{success}",
    "bad": "not dim {error}",
    "added": "{success}",
    "removed": "{error}",
    "changed": "bold underline",
    "code": "{primary}",
    "keyword": "{secondary}",
    "string": "{success}",
    "hit": "not dim not reverse {highlight}",
    "hint": "not dim bold reverse {secondary}",
    "cursor": "reverse",
}


class Palette:
    """Resolves style names, given a color for each key of `_ANSI_COLORS`."""

    def __init__(self, colors: dict[str, str], base_style: Style) -> None:
        self._base_style = base_style
        self._definitions = {name: template.format(**colors) for name, template in _STYLE_TEMPLATES.items()}
        self.get_style = lru_cache(maxsize=1024)(self._combine_styles)

    def create_strip(self, row: Row, width: int) -> Strip:
        """Convert `row`, which must be `width` printable cells (see `fit_row`)."""
        return Strip([Segment(text, self.get_style(style)) for text, style in row], width)

    def _combine_styles(self, names: str) -> Style:
        return sum((Style.parse(self._definitions[name]) for name in names.split()), self._base_style)


_palettes: dict[tuple[str, bool], Palette] = {}


def get_palette(app: App[Any]) -> Palette:
    """Return the palette for the theme of `app`. It is the same object until the theme changes."""
    key = (app.theme, app.no_color)
    if key not in _palettes:
        _palettes[key] = (
            Palette(_MONOCHROME_COLORS, Style()) if app.no_color else _create_palette(app.current_theme)
        )
    return _palettes[key]


def _create_palette(theme: Theme) -> Palette:
    if theme.ansi:
        return Palette(_ANSI_COLORS, Style())
    variables = {name: value[:7].lower() for name, value in theme.to_color_system().generate().items()}
    colors = {
        "primary": variables["text-primary"],
        "secondary": variables["text-accent"],
        "success": variables["text-success"],
        "error": variables["text-error"],
        "highlight": f"{variables['background']} on {variables['text-warning']}",
    }
    return Palette(colors, Style(color=variables["foreground"], bgcolor=variables["background"]))
