"""Search and copy through a real sshd and a tmux with its default settings.

A second tmux acts as the user's terminal: it keeps what it is sent with OSC 52 as its paste buffer.
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.builder import StateBuilder
from tests.conftest import OC_TUI

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin:/usr/local/sbin")
COMMAND = "cat > 反代.conf <<'EOF'\n\tproxy_pass http://wombat:443;  \n" + "# a long line " * 12 + "\nEOF\n"

pytestmark = pytest.mark.skipif(
    not (SSHD and shutil.which("ssh") and shutil.which("tmux")) and not os.environ.get("CI"),
    reason="needs sshd, ssh and tmux",
)


def wait_until(condition: Callable[[], object], describe: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


def run_tmux(socket_path: Path, *arguments: str) -> bytes:
    command = ["tmux", "-u", "-S", str(socket_path), "-f", os.devnull, *arguments]
    return subprocess.run(command, capture_output=True, env=os.environ | {"LANG": "C.UTF-8"}).stdout


@pytest.fixture
def socket_directory() -> Iterator[Path]:
    """Not `tmp_path`, which can be longer than the path of a socket may be."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
        for server in ("outer", "inner"):
            run_tmux(Path(name, server), "kill-server")


@pytest.fixture
def ssh_command(socket_directory: Path) -> Iterator[list[str]]:
    """The command that logs in to a server of this test's own, on loopback."""
    for key in ("host", "client"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", socket_directory / key], check=True
        )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    log = socket_directory / "log"
    log.touch()
    settings = (
        "ListenAddress=127.0.0.1",
        f"AuthorizedKeysFile={socket_directory}/client.pub",
        "StrictModes=no",
        "PidFile=none",
    )
    options = [f"-o{setting}" for setting in settings]
    with subprocess.Popen(
        [str(SSHD), "-D", "-f", os.devnull, "-E", log, "-h", socket_directory / "host", "-p", port, *options]
    ) as server:
        try:
            wait_until(lambda: "listening" in log.read_text(), log.read_text)
            (socket_directory / "known").write_text(
                f"[127.0.0.1]:{port} {(socket_directory / 'host.pub').read_text()}"
            )
            client_options = [
                f"-oUserKnownHostsFile={socket_directory}/known",
                "-oBatchMode=yes",
                "-oIdentitiesOnly=yes",
            ]
            yield [
                "ssh",
                "-tt",
                "-F",
                os.devnull,
                "-i",
                f"{socket_directory}/client",
                "-p",
                port,
                *client_options,
                f"{getpass.getuser()}@127.0.0.1",
            ]
        finally:
            server.terminate()


def test_a_multi_line_command_arrives_byte_for_byte(
    state: StateBuilder, socket_directory: Path, ssh_command: list[str]
) -> None:
    state.sqlite.create_chat_with_turns("set up the proxy").add_command(COMMAND)
    outer_socket = socket_directory / "outer"
    environment = [
        f"{name}={os.environ[name]}" for name in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "PATH")
    ]
    remote = [
        "env",
        *environment,
        "LANG=C.UTF-8",
        "tmux",
        "-u",
        "-S",
        f"{socket_directory}/inner",
        "-f",
        os.devnull,
        "new",
        OC_TUI,
    ]
    login = shlex.join(["env", "-u", "TMUX", *ssh_command, shlex.join(remote)])
    run_tmux(
        outer_socket,
        "new",
        "-d",
        "-x",
        "80",
        "-y",
        "24",
        f"{login}; cat",
        ";",
        "set",
        "-g",
        "set-clipboard",
        "on",
    )
    run_tmux(outer_socket, "set-buffer", "nothing yet")

    def capture_screen() -> str:
        return run_tmux(outer_socket, "capture-pane", "-p").decode()

    wait_until(lambda: "set up the proxy" in capture_screen(), capture_screen)
    run_tmux(outer_socket, "send-keys", "in:command proxy_pass wombat", "Enter", "y")
    wait_until(lambda: run_tmux(outer_socket, "save-buffer", "-") != b"nothing yet", capture_screen)
    assert run_tmux(outer_socket, "save-buffer", "-") == COMMAND.encode()
    wait_until(lambda: "to tmux and the terminal" in capture_screen(), capture_screen)
