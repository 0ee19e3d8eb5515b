"""The commands that run oc-tui and each peer. Each tool has its own home directory for its index.

fast-resume indexes only what the user and the assistant said in live files; agentsview indexes everything.
"""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.processes import PATH, run_command

PEERS = FAST_RESUME, AGENTSVIEW, RG = "fast-resume", "agentsview", "rg"
BASE_ENVIRONMENT = {"PATH": PATH, "LANG": "C.UTF-8"}

_RESULT_OPTIONS = ["--json", "--limit", "10"]


@dataclass
class BenchmarkTool:
    name: str
    home: Path
    variables: dict[str, str]
    search: list[str]
    index: list[str] | None = None
    browser: list[str] | None = None
    daemon: list[str] | None = None
    trailing_arguments: list[str] = field(default_factory=list)
    metrics: dict[str, dict] = field(default_factory=dict)
    """The results of this run, by measurement function."""

    @property
    def env(self):
        return BASE_ENVIRONMENT | self.variables | {"HOME": str(self.home)}

    def build_search_command(self, query):
        return [*self.search, query, *self.trailing_arguments]

    def delete_index(self):
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir(parents=True)

    def update_index(self):
        self.home.mkdir(parents=True, exist_ok=True)
        if self.index:
            run_command(self.index, self.env)


def get_oc_tui_name(layout):
    return f"oc-tui, {layout}"


def create_oc_tui(command, history, home_directories):
    return BenchmarkTool(
        get_oc_tui_name(history.layout),
        home_directories / history.root.name,
        {"OPENCLAW_STATE_DIR": str(history.root)},
        index=[command, "index"],
        search=[command, "search", *_RESULT_OPTIONS, "--"],
        browser=[command],
    )


def create_peers(history, home_directories):
    agents = str(history.root / "agents")
    session_options = ["--include-one-shot", "--include-automated", "--include-children"]

    def create_peer(name, variables, **commands):
        return BenchmarkTool(name, home_directories / f"{history.root.name}-{name}", variables, **commands)

    return [
        create_peer(
            FAST_RESUME,
            {"PI_CODING_AGENT_SESSION_DIR": agents},
            index=["fr", "--list"],
            search=["fr", *_RESULT_OPTIONS, "--"],
            browser=["fr", "--no-images"],
        ),
        create_peer(
            AGENTSVIEW,
            {
                "OPENCLAW_DIR": agents,
                "AGENTSVIEW_TELEMETRY_ENABLED": "0",
                "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            },
            index=["env", "AGENTSVIEW_NO_DAEMON=1", "agentsview", "sync"],
            search=["agentsview", "session", "search", *_RESULT_OPTIONS, *session_options, "--"],
            daemon=["agentsview", "daemon"],
        ),
        create_peer(RG, {}, search=["rg", "-liF", "--"], trailing_arguments=[agents]),
    ]
