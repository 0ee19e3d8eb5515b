"""Installs the project into a new virtual environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.support import ROOT, require_program
from tests.terminal import Terminal, encode_control_key

pytestmark = pytest.mark.packaging

# Taken before the fixtures hide the home directory, where pip finds its index and its cache.
_ORIGINAL_ENVIRONMENT = dict(os.environ)


def run_checked_command(*command: object, cwd: Path, env: dict[str, str] | None = None) -> str:
    process = subprocess.run([*map(str, command)], cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture
def repository(tmp_path: Path) -> Path:
    """A repository with the work tree as its only commit, so that ignored files are excluded."""
    git, copy = require_program("git"), tmp_path / "repository"
    shutil.copytree(ROOT / "oc_tui", copy / "oc_tui")
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, copy)
    run_checked_command(git, "init", "-q", cwd=copy)
    run_checked_command(git, "add", ".", cwd=copy)
    run_checked_command(
        git, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Test", cwd=copy
    )
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_clean_install_runs_demo(source: str, repository: Path, tmp_path: Path, home: Path) -> None:
    run_checked_command(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, command = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/oc-tui"
    target: object = f"git+{repository.as_uri()}"
    if source == "wheel":
        run_checked_command(
            pip, "wheel", "--no-deps", "-w", "dist", repository, cwd=tmp_path, env=_ORIGINAL_ENVIRONMENT
        )
        (target,) = tmp_path.glob("dist/*.whl")
    run_checked_command(pip, "install", target, cwd=tmp_path, env=_ORIGINAL_ENVIRONMENT)
    shutil.rmtree(repository)

    hit = json.loads(run_checked_command(command, "--demo", "search", "--json", "nginx", cwd=home))[
        "results"
    ][0]
    assert "nginx" in run_checked_command(command, "--demo", "show", hit["address"], cwd=home).lower()
    assert run_checked_command(command, "skill", cwd=home).startswith("---\n")
    with Terminal(command, "--demo", "nginx") as terminal:
        terminal.wait_until(hit["title"][:6])
        terminal.send_keys(encode_control_key("q"))
        assert terminal.wait_for_exit() == 0
