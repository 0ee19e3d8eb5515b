"""Runs every example of the manual, the skill and the help on a terminal, with the demo as the history."""

import re
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from oc_tui.cli.commands import SUBCOMMAND_NAMES, SUBCOMMANDS
from oc_tui.cli.parser import add_subparsers, build_global_parser, import_subcommand
from oc_tui.demo import create_demo_state
from tests.cli.support import FULL_SCREEN, ROOT, build_search_path, require_program
from tests.terminal import Terminal, encode_control_key

_INVOCATION_PATTERN = r"(?:^|[|&;(] *)(?:\w+=\S+ +)*oc-tui(?: |$)"
_EXTERNAL_COMMAND_PATTERN = r"\b(?:pip|pipx|uv|uvx|venv|git|cd|ssh|pytest)\b"
_PLACEHOLDERS = {"SESSION": "agent:main:main", "WORDS": "nginx 443", "WORD": "nginx"}


def extract_runnable_lines(block: str) -> Iterator[str]:
    """Yield the lines that invoke oc-tui, without the steps that install software or use the network."""
    for line in block.replace("\\\n", " ").splitlines():
        line = re.sub(r"\S*/bin/oc-tui\b", "oc-tui", line.strip().removeprefix("$ "))
        steps = [
            step
            for step in line.split(" && ")
            if step.startswith("oc-tui") or not re.search(_EXTERNAL_COMMAND_PATTERN, step)
        ]
        if re.search(_INVOCATION_PATTERN, line := " && ".join(steps)):
            yield line


def collect_examples() -> dict[str, str]:
    """Return the source of each example."""
    source_by_example: dict[str, str] = {}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "oc_tui/cli/SKILL.md"]:
        for block in re.findall(r"(?ms)^ *```(?:sh|bash)\n(.*?)^ *```", page.read_text(encoding="utf-8")):
            source_by_example |= dict.fromkeys(extract_runnable_lines(block), page.name)
    for cell in re.findall(r"\| `(oc-tui [^`]*)`", (ROOT / "docs/recipes.md").read_text(encoding="utf-8")):
        source_by_example[re.sub("|".join(_PLACEHOLDERS), lambda name: _PLACEHOLDERS[name[0]], cell)] = (
            "recipes.md"
        )
    for subcommand in SUBCOMMANDS:
        epilog = import_subcommand(subcommand).EPILOG
        source_by_example |= dict.fromkeys(
            extract_runnable_lines(epilog.partition("examples:\n")[2]), "--help"
        )
    return source_by_example


def test_examples_are_collected_from_every_source() -> None:
    assert {"cli.md", "recipes.md", "SKILL.md", "--help"} <= set(collect_examples().values())


@pytest.mark.parametrize("name", SUBCOMMAND_NAMES)
def test_manual_lists_subcommand_and_its_options(name: str) -> None:
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    (row, *_) = re.findall(rf"(?m)^\| `{name}[ `].*", manual)
    (parser,) = add_subparsers(build_global_parser(), name)
    common_options = {"--json", "--limit", "--offset", "--query", "--complete"}
    options = [
        action.option_strings
        for action in parser.option_actions
        if common_options.isdisjoint(action.option_strings)
    ]
    assert [strings for strings in options if f"`{strings[0]}" not in row] == []


@pytest.mark.parametrize("example", collect_examples())
def test_example(example: str, home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (home / ".openclaw").symlink_to(create_demo_state())
    monkeypatch.chdir(home)
    if "jq " in example:
        require_program("jq")
    shell = (
        [require_program("fish"), "-N"]
        if "| source" in example
        else [require_program("bash"), "-o", "pipefail"]
    )
    with Terminal(*shell, "-c", example, PATH=build_search_path(), LESS="-E") as terminal:
        if "--follow" in example:
            terminal.wait_until("prompt")
            terminal.send_keys(encode_control_key("c"))
            assert terminal.wait_for_exit() in (0, 130, -signal.SIGINT), terminal.get_text()
            return
        terminal.wait_until(lambda: FULL_SCREEN in terminal.raw or terminal.process.poll() is not None)
        if terminal.process.poll() is None and "less" not in example:
            # Until the first frame, the terminal may still take Ctrl+Q for flow control.
            terminal.wait_until(lambda: re.search("[┌┏]", terminal.get_text()))
            terminal.send_keys(encode_control_key("q"))
        status = terminal.wait_for_exit()
    # An example may have no match in the demo, but it must not be a usage error.
    assert status in (0, 130 if "pick" in example else 1), terminal.get_text()
    assert not re.search("Traceback|internal error|; see `oc-tui", terminal.get_text())
