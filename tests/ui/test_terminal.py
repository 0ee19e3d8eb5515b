"""The installed command on a real pseudo-terminal."""

import re
import signal
import sys
import termios
from pathlib import Path

import pytest

from tests.builder import StateBuilder
from tests.conftest import OC_TUI
from tests.engine.support import load_history
from tests.terminal import DOWN, ENTER, ESCAPE, Terminal, encode_control_key
from tests.ui.support import SECRET

F5 = "\x1b[15~"
RESTORE_SEQUENCES = (b"\x1b[?1049l", b"\x1b[?25h", b"\x1b[?1003l")


def list_test_processes(home: Path) -> list[str]:
    """The live processes that have this test's home in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"HOME={home}\0".encode() in (process / "environ").read_bytes():
                found.append(process.name)
        except OSError:
            continue
    return found


def wait_until_quiet(terminal: Terminal) -> None:
    terminal.wait_until(lambda: not terminal.read(1))


@pytest.mark.parametrize(
    ("exit_input", "status"),
    [
        (encode_control_key("q"), 0),
        (encode_control_key("c"), 0),
        (ENTER + "q", 0),
        (signal.SIGTERM, 143),
        (signal.SIGHUP, 129),
    ],
    ids=["ctrl+q", "ctrl+c", "q", "SIGTERM", "SIGHUP"],
)
def test_leaving_restores_the_terminal_and_leaves_no_process(
    state: StateBuilder, home: Path, exit_input: str | int, status: int
) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    with Terminal(OC_TUI) as terminal:
        terminal.wait_until("hello there")
        assert not termios.tcgetattr(terminal.fd)[3] & termios.ECHO
        terminal.raw = b""
        if isinstance(exit_input, str):
            terminal.send_keys(exit_input)
        else:
            terminal.process.send_signal(exit_input)
        assert terminal.wait_for_exit() == status
        assert all(sequence in terminal.raw for sequence in RESTORE_SEQUENCES)
        assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO
        terminal.wait_until(lambda: not list_test_processes(home))


def test_a_dropped_connection_leaves_no_process(state: StateBuilder, home: Path) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    with Terminal(OC_TUI) as terminal:
        terminal.wait_until("hello there")
        terminal.hang_up()
        terminal.wait_for_exit()
        terminal.wait_until(lambda: not list_test_processes(home))


def test_nothing_is_sent_while_idle_and_a_new_message_still_appears(state: StateBuilder) -> None:
    chat = state.jsonl.create_chat_with_turns("hello there")
    load_history(state)  # The end of a first indexing would repaint the screen.
    with Terminal(OC_TUI) as terminal:
        terminal.wait_until("hello there")
        wait_until_quiet(terminal)
        terminal.send_keys("\x1b[<35;50;10M\x1b[<35;51;11M")  # The mouse passes over.
        assert terminal.read(1.5) == 0
        chat.add_reply("just arrived")
        terminal.wait_until("just arrived")


def test_a_step_in_the_viewer_sends_only_what_changed(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(*(f"message {number}" for number in range(100)))
    load_history(state)
    with Terminal(OC_TUI) as terminal:
        terminal.wait_until("message 99")
        terminal.send_keys(ENTER)
        terminal.wait_until("┏")
        byte_counts = []
        for message_number in (99, 98, 97):
            wait_until_quiet(terminal)
            terminal.raw = b""
            terminal.send_keys("k")
            terminal.wait_until(f"{message_number}/100")
            byte_counts.append(len(terminal.raw))
        # The indexer's first status can repaint the viewer during one of the steps.
        assert sorted(byte_counts)[1] < 1500


def test_no_control_sequence_of_a_history_reaches_the_terminal(state: StateBuilder) -> None:
    hostile_text = "wombat \x1b]0;title\x07\x1b]52;c;ZXZpbA==\x07\x1b[41m\x9b5m\x1bPq"
    chat = state.jsonl.create_chat_with_turns(hostile_text, hostile_text, label=hostile_text)
    chat.add_command(f"echo {hostile_text}", hostile_text, cwd=hostile_text)
    with Terminal(OC_TUI, "wombat") as terminal:
        terminal.wait_until("4 hits")
        for keys, expected_text in (
            (ENTER + "t", "in full"),
            ("i", "details"),
            ("q" + encode_control_key("r"), "1 command"),
        ):
            terminal.send_keys(keys)
            terminal.wait_until(expected_text)
        for sequence in (b"\x1b]0;", b"\x1b]52;", b"\x1b[41m", "\x9b".encode(), b"\x1bP"):
            assert sequence not in terminal.raw


@pytest.mark.parametrize(("env", "colors"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colors_are_the_terminals_own_or_none(state: StateBuilder, env: dict[str, str], colors: bool) -> None:
    state.jsonl.create_chat_with_turns("hello wombat")
    with Terminal(OC_TUI, "wombat", COLORTERM="truecolor", **env) as terminal:
        terminal.wait_until("1 hit")
        codes = {
            int(code) for codes in re.findall(rb"\x1b\[([\d;]+)m", terminal.raw) for code in codes.split(b";")
        }
    assert not codes & {38, 48}
    assert any(code >= 30 and code not in (39, 49) for code in codes) == colors


def test_escape_and_a_key_that_arrive_together_are_two_keys(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    with Terminal(OC_TUI, "hell") as terminal:
        terminal.wait_until("1 hit")
        terminal.send_keys(ENTER)
        terminal.wait_until("v select")
        terminal.send_keys(ESCAPE + "o")
        terminal.wait_until("> hello")


def test_a_resize_redraws_the_screen(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    with Terminal(OC_TUI, columns=80, rows=24, COLUMNS="70") as terminal:
        terminal.wait_until("hello there")
        terminal.resize(120, 30)
        terminal.wait_until(lambda: "Sessions" in terminal.get_text() and "help" in terminal.get_lines()[29])


def test_bare_text_is_real_and_left_to_the_terminal_to_wrap(state: StateBuilder) -> None:
    command = f"curl -H 'x-api-key: {SECRET}' " + "--wombat " * 20 + "end"
    state.jsonl.create_chat_with_turns("go").add_command(command)
    with Terminal(OC_TUI, "in:command wombat") as terminal:
        terminal.wait_until("1 hit")
        terminal.send_keys(F5)
        terminal.wait_until("any key goes back")
        assert command.encode() in terminal.raw
        terminal.send_keys("x")
        terminal.wait_until("1 hit")
        assert SECRET not in terminal.get_text()


def test_the_pager_gets_the_masked_message(state: StateBuilder, tmp_path: Path) -> None:
    state.jsonl.create_chat_with_turns(f"hello {SECRET}\nsecond line")
    pager_output_path = tmp_path / "paged"
    with Terminal(OC_TUI, PAGER=f"sh -c 'cat > {pager_output_path}'") as terminal:
        terminal.wait_until("second line")
        terminal.send_keys(ENTER + "|")
        terminal.wait_until(lambda: terminal.raw.count(b"\x1b[?1049h") == 2)
        terminal.send_keys("?")
        terminal.wait_until("Help")
    assert pager_output_path.read_text().endswith("•\nsecond line\n")


def test_ctrl_z_gives_the_shell_back_and_fg_resumes(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    with Terminal("bash", "--norc", "-i", PS1="ready> ") as terminal:
        terminal.send_keys(f"{OC_TUI}{ENTER}")
        terminal.wait_until("hello there")
        terminal.send_keys(encode_control_key("z"))
        terminal.wait_until("Stopped")
        terminal.send_keys(f"printf '\\033[2J'; fg{ENTER}")
        terminal.wait_until(
            lambda: terminal.raw.count(b"\x1b[?1049h") == 2 and "hello there" in terminal.get_text()
        )
        terminal.send_keys(encode_control_key("q"))
        terminal.wait_until(lambda: terminal.raw.count(b"\x1b[?1049l") == 2)


def test_pick_draws_on_the_terminal_and_prints_only_the_command(state: StateBuilder, tmp_path: Path) -> None:
    chat = state.jsonl.create_chat_with_turns("go")
    chat.add_command("echo older")
    chat.add_command("echo newer")
    with Terminal("sh", "-c", f"{OC_TUI} pick < /dev/null > {tmp_path}/picked") as terminal:
        terminal.wait_until(
            lambda: "2 commands" in terminal.get_text() and "help" in terminal.get_lines()[39]
        )
        terminal.send_keys(encode_control_key("z"))
        terminal.wait_until("cannot be suspended")
        terminal.send_keys(DOWN + ENTER)
        assert terminal.wait_for_exit() == 0
    assert (tmp_path / "picked").read_text() == "echo older\n"


def test_a_crash_restores_the_terminal_and_prints_no_history_text(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("confidential words")
    program = """
from oc_tui.__main__ import main
from oc_tui.ui.widgets.transcript_view import TranscriptView
def raise_error(self):
    text = self.message.parts[0].text
    raise ValueError(text)
TranscriptView.action_copy_message = raise_error
raise SystemExit(main())
"""
    with Terminal(sys.executable, "-c", program) as terminal:
        terminal.wait_until("confidential words")
        terminal.send_keys(ENTER + "Y")
        assert terminal.wait_for_exit() == 2
        report = terminal.raw.rpartition(RESTORE_SEQUENCES[0])[2]
    assert b"ValueError" in report
    assert b"confidential" not in report
