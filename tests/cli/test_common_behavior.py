"""Behavior common to all subcommands."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from oc_tui import __version__, formatting
from oc_tui.cli.commands import SUBCOMMAND_NAMES
from oc_tui.index.cache_directory import CacheDirectory
from oc_tui.index.write_lock import acquire_write_lock
from oc_tui.query.parser import FILTERS, VALUES_BY_FILTER
from tests.builder import StateBuilder, StoredChat
from tests.cli.support import (
    SECRET,
    run_cli,
    run_cli_error,
    run_cli_fields,
    run_cli_json,
    run_on_terminal,
    strip_colors,
)
from tests.conftest import OC_TUI, run_oc_tui
from tests.terminal import Terminal

READ_COMMANDS = [
    ("list", "--last", "2"),
    ("search", "nginx"),
    ("search", "--sessions", "nginx"),
    ("show", "agent:main:main", "--tools", "--thinking"),
    ("commands",),
    ("stats",),
    ("stats", "--by", "session"),
    ("export", "nginx", "--tools", "--thinking"),
]
for_each_read_command = pytest.mark.parametrize("command", READ_COMMANDS, ids=" ".join)


@pytest.fixture
def chat(state: StateBuilder) -> StoredChat:
    chat = state.jsonl.create_chat("main")
    chat.add_user_message(f"nginx {SECRET} 反代 \x1b]0;owned\x07\x1b[2Jplease")
    chat.add_command(
        f"nginx -t --dry-run\nexport KEY={SECRET}\trm -rf x", f"nginx said {SECRET}", thinking=SECRET
    )
    chat.add_reply(f"nginx is\u2028fine with {SECRET}")
    return chat


def run_python(script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def run_with_injected_fault(statement: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run the command with `History.list_session_page` replaced by `statement`."""
    script = f"""
import os, sys, time, oc_tui.history, oc_tui.__main__
def faulty_list_sessions(*_, **__):
    {statement}
oc_tui.history.History.list_session_page = faulty_list_sessions
sys.exit(oc_tui.__main__.main())
"""
    return run_python(script, *arguments)


def test_version() -> None:
    assert run_cli("--version") == run_cli("list", "--version") == f"oc-tui {__version__}\n"


@pytest.mark.parametrize("subcommand", ["", *SUBCOMMAND_NAMES])
def test_help_has_examples_and_writes_no_files(subcommand: str, home: Path) -> None:
    text = run_cli(*filter(None, [subcommand]), "--help")
    assert "examples:" in text and "--state-dir" in text
    assert not list(home.iterdir())


def test_help_lists_every_filter_and_value() -> None:
    query_help = run_cli("search", "--help").partition("\nquery:\n")[2]
    assert [name for name in FILTERS if f"{name}:" not in query_help] == []
    assert [
        value for values in VALUES_BY_FILTER.values() for value in values if value not in query_help
    ] == []


def test_global_options_precede_or_follow_subcommand(tmp_path: Path) -> None:
    StateBuilder(tmp_path / "elsewhere").jsonl.create_chat_with_turns(f"hello {SECRET}")
    state_directory = tmp_path / "elsewhere"
    result = run_cli("--state-dir", state_directory, "--reveal", "--json", "list")
    assert SECRET in result
    assert result == run_cli("list", "--json", f"--state-dir={state_directory}", "--reveal")
    assert result == run_oc_tui("list", "--json", "--reveal", OPENCLAW_STATE_DIR=str(state_directory)).stdout


def test_profile_and_demo_select_state_directory(home: Path) -> None:
    StateBuilder(home / ".openclaw-work").jsonl.create_chat_with_turns("at work")
    assert run_cli_json("list", "--profile", "work")["total"] == 1
    assert run_cli_json("list", "--demo")["total"] > 1


@pytest.mark.parametrize("word", ["--dry-run", "-rf"])
def test_dash_prefixed_operand_requires_separator(chat: StoredChat, word: str) -> None:
    assert run_cli_json("search", "--", word)["results"][0]["where"] == "command"
    assert f"oc-tui search -- {word}" in run_cli_error("search", word)


def test_arguments_after_separator_are_operands(chat: StoredChat) -> None:
    assert run_cli("search", "--", "--json", "--demo", "--help", status=1) == ""


def test_options_mix_with_operands(chat: StoredChat) -> None:
    assert json.loads(run_cli("search", "nginx", "--json", "反代"))["results"][0]["role"] == "user"


@pytest.mark.parametrize(
    ("arguments", "expected_hint"),
    [
        (("search",), "what to search for"),
        (("search", "x" * 5000), "4,096"),
        (("search", "kind:robot"), "cron"),
        (("list", "--limit", "10001"), "10,000"),
        (("list", "--limit", "0"), "from 1"),
        (("list", "--offset", "-1"), "0 or more"),
        (("list", "--sort", "colour"), "size"),
        (("list", "--state-dir"), "expected one argument"),
        (("list", "--demo", "--profile", "work"), "mutually exclusive"),
        (("show",), "one session"),
        (("show", "ffffffff"), "ffffffff"),
        (("show", "agent:main:main", "--message", "nonesuch"), "nonesuch"),
        (("show", "agent:main:main", "--role", "robot"), "assistant"),
        (("stats", "--limit", "3"), "--by"),
        (("export", "nginx", "-oneline"), "-- -oneline"),
        (("export",), "what to export"),
        (("export", "nginx", "-o", "/nonexistent/\x1b[2Jx.md"), "/nonexistent/x.md: No such file"),
        (("export", "nginx", "--within-dates"), "requires on:"),
        (("export", "nginx", "--json", "--format", "text"), "mutually exclusive"),
        (("list", "--state-dir", ""), "non-empty"),
        (("index", "--clear", "--rebuild"), "choose"),
        (("doctor", "now"), "unexpected"),
        (("shell-init", "csh"), "bash, zsh or fish"),
        (("-q", "list"), "needs a terminal"),
        (("open", "agent:main:main"), "oc-tui show"),
    ],
    ids=lambda value: " ".join(value)[:40] if isinstance(value, tuple) else "",
)
def test_error_is_one_line_with_hint(chat: StoredChat, arguments: tuple[str], expected_hint: str) -> None:
    assert expected_hint in run_cli_error(*arguments)


def test_ambiguous_id_lists_masked_candidates(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(f"first {SECRET}", id="abcd1111", key=f"hook:{SECRET}")
    state.jsonl.create_chat_with_turns("second", id="abcd2222")
    process = run_oc_tui("show", "abcd")
    assert process.returncode == 2
    assert sorted(line.split()[0] for line in process.stderr.splitlines()[1:]) == ["abcd1111", "abcd2222"]
    assert SECRET[8:16] not in process.stderr


@pytest.mark.parametrize("subcommand", ["list", "search", "commands", "stats", "export"])
def test_no_match_exits_1_with_valid_json(chat: StoredChat, subcommand: str) -> None:
    result = run_cli_json(subcommand, "qqqxyzzy", status=1)
    assert not result.get("total") and not result.get("sessions")


@for_each_read_command
def test_output_has_no_secrets_or_control_sequences(chat: StoredChat, command: tuple[str]) -> None:
    piped_output = run_cli(*command)
    for text in (piped_output, run_cli(*command, "--json"), strip_colors(run_on_terminal(*command))):
        assert SECRET[8:16] not in text
        assert "\x1b" not in text and "owned" not in text
    assert SECRET in run_cli(*command, "--reveal")


@pytest.mark.parametrize(
    ("command", "record_count", "field_count"),
    [
        (("list",), 1, 11),
        (("search", "nginx"), 4, 6),
        (("commands",), 1, 5),
        (("show", "agent:main:main", "--tools", "--lines"), 4, 4),
    ],
)
def test_piped_output_has_one_line_per_record(
    chat: StoredChat, command: tuple[str], record_count: int, field_count: int
) -> None:
    assert [len(row) for row in run_cli_fields(*command)] == [field_count] * record_count


@pytest.mark.parametrize("command", [("list", "--last", "1"), ("search", "反代"), ("stats",)], ids=" ".join)
def test_terminal_output_is_colored_and_fits_width(state: StateBuilder, command: tuple[str]) -> None:
    state.jsonl.create_chat_with_turns("请配置" * 40 + "反代" + "和证书" * 40, "好的" * 90)
    text = run_on_terminal(*command)
    assert "\x1b[" in text and "\t" not in text
    assert max(map(formatting.measure_cell_width, strip_colors(text).splitlines())) <= 80
    assert "\x1b" not in run_on_terminal(*command, NO_COLOR="1")


@for_each_read_command
def test_skipped_input_is_reported(chat: StoredChat, command: tuple[str]) -> None:
    assert run_cli_json(*command)["skipped"] == 0
    with chat.path.open("a") as file:
        file.write("not json\n")
    chat.add_reply("more")
    process = run_oc_tui(*command, "--json")
    assert json.loads(process.stdout)["skipped"] == 1
    (warning,) = process.stderr.splitlines()
    assert "skipped 1" in warning and "doctor" in warning


@pytest.mark.parametrize("command", [*READ_COMMANDS, ("index",)], ids=" ".join)
def test_missing_history_reports_searched_paths(home: Path, command: tuple[str]) -> None:
    process = run_oc_tui(*command)
    assert process.returncode == (2 if command[0] == "show" else 1)
    assert str(home / ".openclaw") in process.stderr and "--demo" in process.stderr
    assert len(process.stderr.splitlines()) == 1


@pytest.mark.parametrize("command", [*READ_COMMANDS, ("--help",)], ids=" ".join)
def test_closed_pipe_exits_0(chat: StoredChat, command: tuple[str]) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([OC_TUI, *command], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full on this system")
def test_write_failure_exits_2(chat: StoredChat) -> None:
    with open("/dev/full", "w") as full_device:
        process = subprocess.run([OC_TUI, "list"], stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 2 and "No space" in process.stderr


def test_input_and_output_are_utf_8_in_any_locale(chat: StoredChat) -> None:
    process = run_oc_tui("search", "反代", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert "反代" in process.stdout


@pytest.mark.parametrize("kind", ["KeyError", "BaseException"])
def test_crash_report_has_frames_without_history_text(chat: StoredChat, kind: str) -> None:
    process = run_with_injected_fault(f"raise {kind}('private words')", "list")
    assert (process.returncode, process.stdout) == (2, "")
    assert kind in process.stderr and "in faulty_list_sessions" in process.stderr
    assert "private" not in process.stderr


@pytest.mark.parametrize(("size", "status"), [(10, 0), (2_000_000, 2)])
def test_retry_after_index_corruption_does_not_duplicate_output(
    state: StateBuilder, size: int, status: int
) -> None:
    state.jsonl.create_chat_with_turns("first " + "." * size, "second", key="main")
    script = """
import sys, oc_tui.__main__
from oc_tui.history import CorruptIndexError, Transcript
get_message = Transcript.__getitem__
def fail_once(self, message_index):
    if message_index == 0:
        return get_message(self, message_index)
    Transcript.__getitem__ = get_message
    raise CorruptIndexError("test")
Transcript.__getitem__ = fail_once
oc_tui.__main__.main()
"""
    process = run_python(script, "export", "agent:main:main", "--format", "text")
    assert process.returncode == status and process.stdout.count("── you") == 1
    assert "run this again" in process.stderr if status else "second" in process.stdout


def test_lock_wait_message_is_shown_and_cleared(chat: StoredChat, state: StateBuilder) -> None:
    with ExitStack() as lock_stack:
        lock_stack.enter_context(acquire_write_lock(CacheDirectory(os.path.realpath(state.root))))
        with Terminal(OC_TUI, "index") as terminal:
            terminal.wait_until("waiting for another")
            lock_stack.close()
            assert terminal.wait_for_exit() == 0
    assert terminal.get_text().split()[:2] == ["4", "messages"] and "waiting" not in terminal.get_text()


@pytest.mark.parametrize("command", [*READ_COMMANDS, ("index",), ("doctor",)], ids=" ".join)
def test_restricted_agent_is_refused(chat: StoredChat, state: StateBuilder, command: tuple[str]) -> None:
    (state.root / "openclaw.json").write_text("{tools: {sessions: {visibility: 'tree',}}} // JSON5")
    process = run_oc_tui(*command, OPENCLAW_SHELL="exec")
    assert (process.returncode, process.stdout) == (2, "")
    assert "tools.sessions.visibility is 'tree'" in process.stderr


def test_visibility_restricts_only_an_agent_reading_real_history(
    chat: StoredChat, state: StateBuilder
) -> None:
    config_path = state.root / "openclaw.json"
    config_path.write_text("{tools: {sessions: {visibility: 'self'}}}")
    assert run_oc_tui("list").returncode == run_oc_tui("skill", OPENCLAW_SHELL="exec").returncode == 0
    config_path.write_text("{tools: {sessions: {visibility: 'all'}}}")
    assert run_oc_tui("list", OPENCLAW_SHELL="exec").returncode == 0


def test_closed_standard_streams_are_tolerated(chat: StoredChat) -> None:
    assert subprocess.run(["sh", "-c", '"$0" list >&- 2>&-', OC_TUI]).returncode == 0
    assert run_cli_json("list")["total"] == 1


def test_interrupt_exits_130_without_output(chat: StoredChat) -> None:
    restore_handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = run_with_injected_fault(
        f"{restore_handler}; os.kill(os.getpid(), {int(signal.SIGINT)}); time.sleep(60)", "list"
    )
    assert (process.returncode, process.stdout, process.stderr) == (130, "", "")


def test_search_avoids_slow_imports(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(f"nginx {SECRET} " + "反代" * 60, "nginx is up")
    run_cli("index")
    process = run_oc_tui("search", "--json", "nginx", PYTHONPROFILEIMPORTTIME="1")
    # In Python 3.14 argparse itself imports dataclasses. Given a width, it does not import shutil.
    parser = (
        "from argparse import *; ArgumentParser(formatter_class=lambda prog: HelpFormatter('', 2, 9, 79))"
    )
    baseline = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", parser], capture_output=True, text=True
    )
    imported_modules, baseline_modules = (
        {line.split()[-1] for line in run.stderr.splitlines()} for run in (process, baseline)
    )
    slow_modules = {"rich", "textual", "orjson", "dataclasses", "pathlib", "shutil", "subprocess", "tempfile"}
    assert not (imported_modules - baseline_modules) & slow_modules
    assert {name for name in imported_modules if ".commands." in name} == {"oc_tui.cli.commands.search"}


def test_indexing_succeeds_with_address_space_limit(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(
        "set up nginx", *(" ".join(f"w{a}x{b}" for b in range(5000)) for a in range(100))
    )
    script = 'ulimit -v 400000 && exec "$0" search nginx'
    process = subprocess.run(["bash", "-c", script, OC_TUI], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
