"""Creates the histories in the output directory."""

import json
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import log_progress
from benchmarks.sqlite_layout import copy_history

LAYOUTS = JSONL, SQLITE = "JSONL", "SQLite"
CRON_SIZE = 0
"""The size that selects a history of 10 MB with 50,000 small cron sessions added."""


class GeneratedHistory(NamedTuple):
    root: Path
    layout: str

    @property
    def seed(self):
        path = self.root / "seed"
        return int(path.read_text()) if path.exists() else "unrecorded"

    @property
    def injected_cases(self):
        return json.loads((self.root / "truth.json").read_text())["planted"]

    @property
    def largest_session_case(self):
        return next(case for case in self.injected_cases if case["tests"] == "giant session")

    def warm_page_cache(self):
        """Read every file, so that no tool pays for disk access."""
        for path in filter(Path.is_file, self.root.rglob("*")):
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass


def prepare_histories(output_directory, size, seed):
    """Return one history in each layout. `size` is in MB, or CRON_SIZE."""
    arguments = (10**7, seed, 50_000) if size == CRON_SIZE else (size * 10**6, seed)
    jsonl, sqlite = (
        GeneratedHistory(output_directory / f"j{size}", JSONL),
        GeneratedHistory(output_directory / f"s{size}", SQLITE),
    )
    _create_if_missing(
        jsonl,
        seed,
        seed,
        lambda temporary_directory: call_generator("write_history", temporary_directory, *arguments),
    )
    _create_if_missing(
        sqlite, seed, jsonl.seed, lambda temporary_directory: copy_history(jsonl.root, temporary_directory)
    )
    return jsonl, sqlite


def call_generator(function, *arguments):
    """Call a function of `synthetic` in another process, so that its word lists do not stay in this one."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_call_synthetic, function, *arguments).result()


def _call_synthetic(function, *arguments):
    from benchmarks import synthetic

    return getattr(synthetic, function)(*arguments)


def _create_if_missing(history, expected_seed, seed, write):
    if not history.root.exists():
        log_progress(f"writing {history.root}")
        temporary_directory = history.root.with_suffix(".draft")
        shutil.rmtree(temporary_directory, ignore_errors=True)
        write(temporary_directory)
        if isinstance(seed, int):
            (temporary_directory / "seed").write_text(f"{seed}\n")
        temporary_directory.rename(history.root)
    if isinstance(history.seed, int) and history.seed != expected_seed:
        sys.exit(
            f"{history.root} has seed {history.seed}, expected {expected_seed}; use one directory per seed"
        )
