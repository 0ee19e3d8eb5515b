"""Tab completion: the candidates, and the scripts in real shells."""

from pathlib import Path

import pytest

from oc_tui.cli.commands import SUBCOMMAND_NAMES
from oc_tui.cli.completion import complete_command_line
from tests.cli.support import build_search_path, require_program
from tests.terminal import ENTER, TAB, Terminal, encode_control_key

SHELLS = {
    "bash": (["--norc", "--noprofile", "-i"], 'eval "$(oc-tui shell-init bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(oc-tui shell-init zsh)"'),
    "fish": (["--no-config", "-i"], "set fish_autosuggestion_enabled 0; oc-tui shell-init fish | source"),
}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("oc-tui ", list(SUBCOMMAND_NAMES)),
        ("oc-tui sh", ["show", "shell-init"]),
        ("oc-tui --profile list --demo doc", ["doctor"]),
        ("oc-tui nginx doc", []),
        ("oc-tui nginx ki", ["kind:"]),
        ("oc-tui -q ki", ["kind:"]),
        ("oc-tui show --r", ["--reveal", "--raw", "--role"]),
        ("oc-tui show --role a", ["assistant"]),
        ("oc-tui show ki", []),
        ("oc-tui list --limit ", []),
        ("oc-tui list --sort=ti", ["--sort=title"]),
        ("oc-tui list not:is:pi", ["not:is:pinned"]),
        ("oc-tui list kind:cron,h", ["kind:cron,hook"]),
        ("oc-tui list after:y", ["after:yesterday"]),
        ("oc-tui search -- --j", []),
        ("oc-tui search 'open quo", []),
        ("oc-tui shell-init ", ["bash", "zsh", "fish"]),
        ("oc-tui export x -o ", None),
        ("oc-tui --state-dir=/", None),
        ("oc-tui", []),
        ("", []),
    ],
)
def test_complete_command_line(line: str, expected: list[str] | None) -> None:
    assert complete_command_line(line) == expected


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_shell(shell: str, home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(home)
    (home / "quince.md").touch()
    options, setup = SHELLS[shell]
    with Terminal(require_program(shell), *options, columns=200, PATH=build_search_path()) as terminal:
        terminal.send_keys(f"{setup}; echo rea''dy{ENTER}")
        terminal.wait_until("ready")
        for input_text, expected in [
            (f"oc-tui exp{TAB}--wi{TAB}", "oc-tui export --within-dates 1"),
            (f"oc-tui list --sort=ti{TAB}--sort si{TAB}", "oc-tui list --sort=title --sort size 1"),
            (f"oc-tui search not:ki{TAB}cron,h{TAB}", "oc-tui search not:kind:cron,hook 1"),
            (f"oc-tui export -o qui{TAB}", "oc-tui export -o quince.md 1"),
        ]:
            terminal.send_keys(input_text + "1")
            terminal.wait_until(expected)
            terminal.send_keys(encode_control_key("u"))
