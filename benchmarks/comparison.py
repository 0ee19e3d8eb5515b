"""Compares oc-tui with its peers, and with the lower bound for a Python and Textual program."""

import sys
import time

import orjson

from benchmarks import first_launch, measurements
from benchmarks.markdown import format_columns, format_size
from benchmarks.processes import log_progress
from benchmarks.queries import build_comparison_cases
from benchmarks.targets import LOWER_BOUND, format_target_table
from benchmarks.tools import BASE_ENVIRONMENT

SIZES = (100, 1000)

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("painted")
Empty().run()
"""


def measure_sizes(context, sizes):
    for size in sizes:
        history_pair = context.get_histories(size)
        jsonl, results = history_pair[0], {}
        cases, oc_tui_tools = (
            build_comparison_cases(jsonl),
            [context.get_oc_tui(history) for history in history_pair],
        )
        for history in history_pair:
            history.warm_page_cache()
        for tool in [*oc_tui_tools, *context.list_peers(size)]:
            log_progress(f"comparison, {format_size(size)}: {tool.name}")
            results[tool.name] = (
                measurements.measure_first_index(tool)
                | measurements.measure_searches(tool, cases)
                | measurements.measure_browser(tool)
            )
            if tool in oc_tui_tools:
                results[tool.name] |= first_launch.measure_first_launch(tool, jsonl)
        yield size, results | {LOWER_BOUND: _measure_lower_bound(jsonl)}


def _measure_lower_bound(jsonl):
    """Time JSON parsing alone on one core, and the launch of an empty Textual app."""
    started = time.perf_counter()
    for path in jsonl.root.glob("agents/*/sessions/*.jsonl*"):
        with path.open("rb") as file:
            for line in file:
                orjson.loads(line)
    parsed = time.perf_counter() - started
    launch = measurements.measure_best_launch(
        [sys.executable, "-c", _EMPTY_APP], BASE_ENVIRONMENT, "painted", 4
    )
    return {measurements.INDEX: parsed, measurements.LAUNCH_LATENCY: launch}


def format_tables(results):
    yield from (format_columns(format_size(size), columns) for size, columns in results.items())
    yield format_target_table(results)
