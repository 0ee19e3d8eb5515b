"""Clipboard routes, tested against fake executables for tmux and xclip."""

import sys
from pathlib import Path

import pytest

from oc_tui import clipboard
from oc_tui.clipboard import CopyResult, CopyStatus, copy_to_clipboard, describe_routes

TEXT = "printf 'größe\t反代'\n"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="pyperclip uses xclip only on Linux")


class FakeHost:
    """A PATH that contains only the executables that a test installs."""

    def __init__(self, directory: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.directory, self.monkeypatch = directory, monkeypatch
        monkeypatch.setenv("PATH", str(directory))
        monkeypatch.setenv("TERM", "xterm-256color")
        monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.2 22")

    def install(self, name: str, script: str) -> None:
        (self.directory / name).write_text(
            f"#!/bin/sh\nPATH=/usr/bin:/bin\ncd '{self.directory}'\n{script}\n"
        )
        (self.directory / name).chmod(0o755)

    def install_tmux(
        self, precondition: str = "", ssh: str = "SSH_CONNECTION=192.0.2.1", client: str = "xterm clipboard"
    ):
        self.monkeypatch.setenv("TMUX", f"{self.directory}/socket,1,0")
        self.install(
            "tmux",
            f"case $1 in show-environment) echo '{ssh}';; display) echo '{client}';;\n"
            f"load-buffer) {precondition}\ncat > buffer;; esac",
        )

    def install_xclip(
        self, script: str = 'case "$*" in *-o*) cat selection;; *) cat > selection;; esac'
    ) -> None:
        self.monkeypatch.setenv("DISPLAY", ":99")
        self.install("xclip", script)

    def read_received_text(self, name: str) -> str | None:
        return (self.directory / name).read_bytes().decode() if (self.directory / name).exists() else None


@pytest.fixture
def host(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> FakeHost:
    return FakeHost(tmp_path, monkeypatch)


def test_ssh_session_skips_server_clipboard(host: FakeHost) -> None:
    host.install_xclip()
    assert copy_to_clipboard(TEXT) == CopyResult("Sent 18 characters to the terminal", CopyStatus.SENT)
    assert host.read_received_text("selection") is None
    assert describe_routes() == "OSC 52 to the terminal"


def test_tmux_receives_exact_text(host: FakeHost) -> None:
    host.install_tmux(precondition='[ "$2" = -w ] || exit 1')
    assert copy_to_clipboard(TEXT) == CopyResult(
        "Sent 18 characters to tmux and the terminal", CopyStatus.SENT
    )
    assert host.read_received_text("buffer") == TEXT
    assert "tmux" in describe_routes()


def test_old_tmux_falls_back_to_paste_buffer(host: FakeHost) -> None:
    host.install_tmux(precondition='[ "$2" = -w ] && exit 1')
    message, status = copy_to_clipboard(TEXT)
    assert status is CopyStatus.UNCERTAIN and "paste buffer" in message
    assert host.read_received_text("buffer") == TEXT


@pytest.mark.parametrize("script", [None, "exit 1", "exec sleep 60"], ids=["missing", "failing", "stalled"])
def test_tmux_failure_is_uncertain(host: FakeHost, script: str | None) -> None:
    host.monkeypatch.setenv("TMUX", f"{host.directory}/socket,1,0")
    host.monkeypatch.setattr(clipboard, "_TIMEOUT_SECONDS", 0.1)
    if script:
        host.install("tmux", script)
    message, status = copy_to_clipboard(TEXT)
    assert status is CopyStatus.UNCERTAIN and "tmux load-buffer failed" in message


def test_tmux_client_without_clipboard_is_uncertain(host: FakeHost) -> None:
    host.install_tmux(client="screen-256color title")
    message, status = copy_to_clipboard(TEXT)
    assert status is CopyStatus.UNCERTAIN and "screen-256color" in message


@pytest.mark.parametrize(("name", "value"), [("TERM", "linux"), ("STY", "1.pts-0")])
def test_terminal_without_osc_52_is_uncertain(host: FakeHost, name: str, value: str) -> None:
    host.monkeypatch.setenv(name, value)
    assert copy_to_clipboard(TEXT).status is CopyStatus.UNCERTAIN


@linux_only
@pytest.mark.parametrize("in_tmux", [False, True], ids=["bare", "tmux started over ssh, attached locally"])
def test_local_session_uses_system_clipboard(host: FakeHost, in_tmux: bool) -> None:
    host.monkeypatch.setattr(clipboard, "_TIMEOUT_SECONDS", 30)
    host.install_xclip()
    if in_tmux:
        host.install_tmux(ssh="-SSH_CONNECTION")
    else:
        host.monkeypatch.delenv("SSH_CONNECTION")
    assert copy_to_clipboard(TEXT) == CopyResult(
        "Copied 18 characters to the clipboard", CopyStatus.CONFIRMED
    )
    assert host.read_received_text("selection") == TEXT


@linux_only
def test_xclip_failure_is_not_confirmed(host: FakeHost) -> None:
    host.monkeypatch.delenv("SSH_CONNECTION")
    host.install_xclip("cat > /dev/null; exit 1")
    assert copy_to_clipboard(TEXT).message == "Sent 18 characters to the terminal"


def test_message_reports_removed_characters_and_large_size(host: FakeHost) -> None:
    assert (
        copy_to_clipboard("x", control_removed=True).message
        == "Sent 1 character to the terminal (control characters removed)"
    )
    assert copy_to_clipboard("x", invisible_removed=True).message.endswith("(invisible characters removed)")
    message, _ = copy_to_clipboard("x", control_removed=True, invisible_removed=True)
    assert message.endswith("(control and invisible characters removed)")
    message, status = copy_to_clipboard("漢" * 300_000)
    assert status is CopyStatus.UNCERTAIN and "300,000" in message and "large" in message
