"""Compares the subcommands with a history that OpenClaw wrote, and the true state of its workspace."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cli.support import run_cli_json

SAMPLE_DIRECTORY = Path(__file__).parents[3] / "shared" / "activity" / "sample"

pytestmark = pytest.mark.skipif(not SAMPLE_DIRECTORY.is_dir(), reason=f"{SAMPLE_DIRECTORY} is absent")


@pytest.fixture
def expected(home):
    shutil.copytree(SAMPLE_DIRECTORY / "state", home / ".openclaw", copy_function=shutil.copyfile)
    return json.loads((SAMPLE_DIRECTORY / "expected.json").read_text())


def select_fields(records, template):
    return [{name: record[name] for name in template} for record in records]


def test_file_versions(expected):
    paths = {file["path"] for file in run_cli_json("files")["files"]}
    assert paths == {f"{expected['workspace']}/{path}" for path in expected["files"]}
    for path, versions in expected["files"].items():
        assert select_fields(run_cli_json("file", path)["versions"], versions[0]) == versions


def test_job_states_and_token_totals(expected):
    jobs = sorted(run_cli_json("jobs")["jobs"], key=lambda job: job["name"])
    assert select_fields(jobs, expected["jobs"][0]) == expected["jobs"]
    assert run_cli_json("stats")["tokenBreakdown"] == expected["tokens"]
