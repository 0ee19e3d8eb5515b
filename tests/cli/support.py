"""Helpers that run the installed command."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import pytest

from tests.conftest import OC_TUI, run_oc_tui
from tests.terminal import Terminal

ROOT = Path(__file__).parents[2]
SECRET = "sk-Zq7Wv2Lm9Xc4Rt8Yb3Nk6Hd1Fg5Js0P"
FULL_SCREEN = b"\x1b[?1049h"


def run_cli(*arguments: object, status: int = 0) -> str:
    process = run_oc_tui(*arguments)
    assert process.returncode == status, process.stderr
    return process.stdout


def run_cli_json(subcommand: str, *arguments: object, status: int = 0) -> Any:
    return json.loads(run_cli(subcommand, "--json", *arguments, status=status))


def run_cli_fields(*arguments: object) -> list[list[str]]:
    return [line.split("\t") for line in run_cli(*arguments).splitlines()]


def run_cli_error(*arguments: object) -> str:
    """Assert that the command fails with a one-line error, and return that line."""
    process = run_oc_tui(*arguments)
    assert (process.returncode, process.stdout) == (2, "")
    (line,) = process.stderr.splitlines()
    assert line.startswith("oc-tui: ")
    return line


def run_on_terminal(*arguments: object, columns: int = 80, **env: str) -> str:
    """Return all output sent to the terminal, including escape sequences."""
    with Terminal(OC_TUI, *arguments, columns=columns, **env) as terminal:
        assert terminal.wait_for_exit() == 0, terminal.get_text()
        return terminal.raw.decode().replace("\r\n", "\n")


def strip_colors(text: str) -> str:
    """Remove colors, and the progress bar that is drawn while the cursor is hidden."""
    return re.sub(r"(?s)\x1b\[\?25l.*?\x1b\[\?25h(?:\r|\x1b\[[12][AK])*|\x1b\[[\d;]*m", "", text)


def require_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    assert path
    return path


def build_search_path() -> str:
    return os.path.dirname(OC_TUI) + os.pathsep + os.environ["PATH"]
