"""The themes that the user can choose from."""

from dataclasses import replace

from textual.theme import BUILTIN_THEMES

_ANSI_THEME = BUILTIN_THEMES["ansi-dark"]

TERMINAL_THEME = replace(
    _ANSI_THEME,
    name="terminal",
    primary="ansi_cyan",
    variables=_ANSI_THEME.variables
    | {"border": "ansi_cyan", "ansi-background": "ansi_default", "ansi-foreground": "ansi_default"},
)
"""Uses the terminal's own palette, so it works on dark and light backgrounds and sends no RGB colors."""


def list_theme_names() -> list[str]:
    themes = (theme for theme in BUILTIN_THEMES.values() if theme.background and theme.foreground)
    return [TERMINAL_THEME.name, *sorted(theme.name for theme in themes if not theme.ansi)]
