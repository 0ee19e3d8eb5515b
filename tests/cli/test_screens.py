"""The full-screen subcommands, and the key binding in real shells."""

import shlex
from pathlib import Path

import pytest

from tests.builder import StateBuilder
from tests.cli.support import FULL_SCREEN, SECRET, build_search_path, require_program, run_cli_fields
from tests.conftest import OC_TUI
from tests.terminal import ENTER, Terminal, encode_control_key

SCRIPT = f"cat > ~/proof <<'EOF'\n反代 $HOME \"quoted\" `ticks` \\n !!\n{SECRET}\nEOF"
FISH_SCRIPT = f"printf '%s\\n' '反代 $HOME \"quoted\" `ticks` \\n !!' \\\n  {SECRET} > ~/proof"
EXPECTED_FILE_CONTENT = f'反代 $HOME "quoted" `ticks` \\n !!\n{SECRET}\n'

SHELLS = {
    "bash": (["--norc", "--noprofile", "-i"], 'eval "$(oc-tui shell-init bash {})"'),
    "zsh": (["-f", "-i"], 'eval "$(oc-tui shell-init zsh {})"'),
    "fish": (["--no-config", "-i"], "oc-tui shell-init fish {} | source"),
}


def test_query_option_accepts_subcommand_name(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello", "the shopping list has quinces")
    state.jsonl.create_chat_with_turns("something newer")
    with Terminal(OC_TUI, "-q", "list", "--no-mouse") as terminal:
        terminal.wait_until("quinces")
        terminal.send_keys(encode_control_key("q"))
        assert terminal.wait_for_exit() == 0
    assert b"\x1b[?1000h" not in terminal.raw


def test_open_scrolls_to_address(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(
        *(f"line {number}" for number in range(50)), "quinces", *["filler"] * 200
    )
    state.jsonl.create_chat_with_turns("something newer")
    with Terminal(OC_TUI, "open", run_cli_fields("search", "quinces")[0][0]) as terminal:
        terminal.wait_until("quinces")


def test_open_rejects_invalid_address_before_full_screen(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello")
    with Terminal(OC_TUI, "open", "ffffffff") as terminal:
        assert terminal.wait_for_exit() == 2
    assert FULL_SCREEN not in terminal.raw and "ffffffff" in terminal.get_text()


@pytest.mark.parametrize(
    ("key", "status", "expected_output"), [(ENTER, 0, SCRIPT + "\n"), (encode_control_key("c"), 130, "")]
)
def test_pick_prints_only_unmasked_command(
    state: StateBuilder, home: Path, key: str, status: int, expected_output: str
) -> None:
    state.jsonl.create_chat_with_turns("go").add_command(SCRIPT)
    with Terminal("sh", "-c", 'exec "$0" pick > ~/picked', OC_TUI) as terminal:
        terminal.wait_until("~/proof")
        terminal.send_keys(key)
        assert terminal.wait_for_exit() == status
    assert (home / "picked").read_text(encoding="utf-8") == expected_output
    assert SECRET.encode() not in terminal.raw


def test_pick_removes_invisible_characters_and_reports_it(state: StateBuilder, home: Path) -> None:
    state.jsonl.create_chat_with_turns("go").add_command("rm -r quinces\u200b\u2066\U000e0041 # 👨\u200d👩")
    with Terminal("sh", "-c", 'exec "$0" pick > ~/picked', OC_TUI) as terminal:
        terminal.wait_until("quinces")
        terminal.send_keys(ENTER)
        assert terminal.wait_for_exit() == 0
    assert (home / "picked").read_text(encoding="utf-8") == "rm -r quinces # 👨\u200d👩\n"
    assert b"oc-tui: invisible characters removed" in terminal.raw


@pytest.mark.parametrize("shell", SHELLS)
def test_ctrl_g_inserts_command_without_running_it(shell: str, home: Path) -> None:
    state = StateBuilder(home / "it's elsewhere")
    chat = state.jsonl.create_chat_with_turns("go")
    chat.add_command(FISH_SCRIPT if shell == "fish" else SCRIPT)
    chat.add_command("echo a newer command")
    options, setup = SHELLS[shell]
    with Terminal(require_program(shell), *options, PATH=build_search_path()) as terminal:

        def open_picker() -> None:
            screen_count = terminal.raw.count(FULL_SCREEN)
            terminal.send_keys(encode_control_key("g"))
            terminal.wait_until(lambda: terminal.raw.count(FULL_SCREEN) > screen_count)
            terminal.wait_until(lambda: b"~/proof" in terminal.raw.rpartition(FULL_SCREEN)[2])

        def wait_for_prompt(text: str) -> None:
            terminal.wait_until(
                lambda: text.encode() in terminal.raw.rpartition(FULL_SCREEN)[2].partition(b"?1049l")[2]
            )

        terminal.send_keys(
            setup.format(f"--state-dir {shlex.quote(str(state.root))}") + "; echo rea''dy" + ENTER
        )
        terminal.wait_until("ready")
        terminal.send_keys("ticks")
        terminal.wait_until("ticks")
        open_picker()
        terminal.send_keys(encode_control_key("q"))
        wait_for_prompt("ticks")
        open_picker()
        terminal.send_keys(ENTER)
        wait_for_prompt(SECRET[:12])
        # The appended text shows that the shell received the command and that the cursor is at its end.
        terminal.send_keys((";" if shell == "fish" else encode_control_key("v") + "\n") + "echo typed")
        terminal.wait_until("typed")
        assert not (home / "proof").exists()
        terminal.send_keys(" >> ~/proof" + ENTER)
        output_path = home / "proof"
        terminal.wait_until(
            lambda: (
                output_path.exists()
                and output_path.read_text(encoding="utf-8") == EXPECTED_FILE_CONTENT + "typed\n"
            )
        )
