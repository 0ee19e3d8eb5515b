"""Renders the screenshots in this directory from the demo history: `python screenshots/make.py [NAME ...]`.

Needs `rsvg-convert`, and the fonts DejaVu Sans Mono and Noto Sans CJK.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.terminal_theme import TerminalTheme

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
sys.path.insert(0, str(OUTPUT_DIRECTORY.parent))

from oc_tui.demo import create_demo_state  # noqa: E402
from tests.ui.support import run_browser  # noqa: E402

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, BASELINE, MARGIN = 9, 18, 15, 14, 12


def create_theme(background: str, foreground: str, ansi_colors: str) -> TerminalTheme:
    colors = [tuple(bytes.fromhex(color)) for color in (background, foreground, *ansi_colors.split())]
    return TerminalTheme(colors[0], colors[1], colors[2:])


DARK_THEME = create_theme("16181d", "d8dee9", "16181d f07178 98c379 e5c07b 61afef c792ea 56b6c2 d8dee9")
LIGHT_THEME = create_theme("ffffff", "24292f", "000000 cf222e 116329 ffdf5d 0969da 8250df 1b7c83 6e7781")

# Name: terminal size, theme and keys.
SCREENSHOTS = {
    "search": ((132, 36), DARK_THEME, [*"certificate", *["down"] * 2]),
    "viewer": ((132, 36), DARK_THEME, [*"title:Full-text", "enter", "g", "j"]),
    "commands": ((132, 36), DARK_THEME, ["ctrl+r", "ctrl+o", "ctrl+o"]),
    "stats": ((132, 36), DARK_THEME, ["f2", "left", "left"]),
    "activity": ((132, 36), DARK_THEME, ["f6"]),
    "files": ((132, 36), DARK_THEME, ["f7"]),
    "jobs": ((132, 36), DARK_THEME, ["f8"]),
    "80x24": ((80, 24), LIGHT_THEME, [*"in:command certbto", "enter"]),
}


def render_svg(rows: list[list[Segment]], column_count: int, theme: TerminalTheme) -> str:
    """Position each character in its own cell, so that the image aligns as a terminal does."""
    rectangles, glyphs = [], []
    for y, row in enumerate(rows):
        x, top = 0, y * CELL_HEIGHT
        for text, style, _ in row:
            style = style or Style()
            foreground = (style.color.get_truecolor(theme) if style.color else theme.foreground_color).hex
            background = (
                style.bgcolor.get_truecolor(theme, False) if style.bgcolor else theme.background_color
            ).hex
            if style.reverse:
                foreground, background = background, foreground
            if style.reverse or style.bgcolor:
                size = f'width="{cell_len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}"'
                rectangles.append(f'<rect x="{x * CELL_WIDTH}" y="{top}" {size} fill="{background}"/>')
            attributes = f'fill="{foreground}"' + ' font-weight="bold"' * bool(style.bold)
            attributes += ' opacity=".55"' * bool(style.dim) + ' font-style="italic"' * bool(style.italic)
            for character in text:
                if character != " ":
                    position = f'x="{x * CELL_WIDTH}" y="{top + BASELINE}"'
                    glyphs.append(f"<text {position} {attributes}>{escape(character)}</text>")
                x += cell_len(character)
    size = f'width="{column_count * CELL_WIDTH + 2 * MARGIN}" height="{len(rows) * CELL_HEIGHT + 2 * MARGIN}"'
    font = f'font-family="DejaVu Sans Mono, Noto Sans CJK SC, monospace" font-size="{FONT_SIZE}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
        f'<rect {size} rx="8" fill="{theme.background_color.hex}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})">{"".join(rectangles + glyphs)}</g></svg>'
    )


async def save_screenshot(name: str) -> None:
    size, theme, keys = SCREENSHOTS[name]
    async with run_browser(create_demo_state(), size=size) as driver:
        await driver.press(*keys)
        svg = render_svg(driver.get_segment_rows(), size[0], theme)
    command = ["rsvg-convert", "--zoom", "1.5", "--output", OUTPUT_DIRECTORY / f"{name}.png"]
    subprocess.run(command, input=svg.encode(), check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(XDG_CACHE_HOME=directory, XDG_DATA_HOME=directory, XDG_CONFIG_HOME=directory)
        for name in sys.argv[1:] or SCREENSHOTS:
            asyncio.run(save_screenshot(name))


if __name__ == "__main__":
    main()
