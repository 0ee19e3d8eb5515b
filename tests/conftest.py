"""Gives every test its own home directory and the UTC time zone, without the developer's environment."""

import os
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.builder import StateBuilder, StoreBuilder

OC_TUI = os.path.join(sysconfig.get_path("scripts"), "oc-tui")
"""The installed command."""

_INHERITED_PREFIXES = ("OPENCLAW_", "XDG_", "SSH_", "TMUX", "TEXTUAL")
_INHERITED_NAMES = (
    *("STY", "DISPLAY", "WAYLAND_DISPLAY", "TERM_PROGRAM", "COLUMNS", "LINES"),
    *("NO_COLOR", "FORCE_COLOR", "PAGER", "USERPROFILE"),
)

# The default run is repeatable and quick; `--hypothesis-profile fuzz` looks for new failures.
settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_INHERITED_PREFIXES) or name in _INHERITED_NAMES:
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
        patch.setenv("XDG_DATA_HOME", str(home / ".local" / "share"))
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield home
    time.tzset()


@pytest.fixture
def timezone(home: Path) -> Callable[[str], None]:
    """Set the local time zone, here and for child processes."""

    def set_timezone(name: str) -> None:
        os.environ["TZ"] = name
        time.tzset()

    return set_timezone


@pytest.fixture
def state(home: Path) -> StateBuilder:
    """An empty state directory at the default path."""
    return StateBuilder(home / ".openclaw")


@pytest.fixture(params=["jsonl", "sqlite"])
def store(request: pytest.FixtureRequest, state: StateBuilder) -> StoreBuilder:
    """Each of the two stores of `state` in turn."""
    return state.get_store(request.param)


def run_oc_tui(*arguments: object, stdin: str = "", **env: str) -> subprocess.CompletedProcess[str]:
    """Run the installed command to its end, with `env` added to the environment."""
    return subprocess.run(
        [OC_TUI, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | env,
        timeout=120,
    )
