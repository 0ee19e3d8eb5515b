"""The basic measurements of a tool. Each is taken once per run."""

import functools
import re
import statistics
import time
from contextlib import contextmanager

from benchmarks.processes import measure_peak_memory, run_command, sample_anonymous_memory
from benchmarks.timed_terminal import TimedTerminal
from tests.terminal import encode_control_key

INDEX, INDEX_PEAK, INDEX_SIZE = "first index, s", "index peak, MB", "index size, MB"
INDEX_ANONYMOUS_PEAK = "index peak less mapped files, MB"
SEARCH_LATENCY, LAUNCH_LATENCY = "search command, ms", "launch to hit, ms"
KEY_LATENCY, KEY_LATENCY_P90 = "key to settled screen, median ms", "key to settled screen, p90 ms"
BROWSER_PEAK = "browser peak, MB"

TYPED_QUERIES = ["the other time", "system error", "docker run"]
STEADY_QUERIES = ["how did we restore the backup", "permission denied", "weather report failed"]
CLEAR_LINE = encode_control_key("u")

_SEARCH_TIMEOUT_SECONDS = 90
_KEY_WINDOW_SECONDS = 1
_STEADY_KEY_INTERVAL_SECONDS = 0.2


def compute_p90(values):
    return sorted(values)[len(values) * 9 // 10]


def _cache_per_tool(measure):
    @functools.wraps(measure)
    def wrapper(tool, *arguments):
        if measure.__name__ not in tool.metrics:
            tool.metrics[measure.__name__] = measure(tool, *arguments)
        return tool.metrics[measure.__name__]

    return wrapper


@_cache_per_tool
def measure_first_index(tool):
    tool.delete_index()
    if not tool.index:
        return {}
    with sample_anonymous_memory() as samples:
        seconds, peak_megabytes = measure_peak_memory(tool.index, tool.env)
    size = sum(path.stat().st_size for path in tool.home.rglob("*") if path.is_file())
    return {
        INDEX: seconds,
        INDEX_PEAK: peak_megabytes,
        INDEX_ANONYMOUS_PEAK: max(samples),
        INDEX_SIZE: size / 1e6,
    }


@_cache_per_tool
def measure_searches(tool, cases):
    """A tool that exceeds the timeout gets a median, but no count for the unfinished set."""
    metrics, times = {}, []
    with _run_daemon(tool):
        for name, queries in cases.items():
            found_count = first = 0
            for case in queries:
                if sum(times) > _SEARCH_TIMEOUT_SECONDS:
                    break
                seconds, output = run_command(tool.build_search_command(case["query"]), tool.env)
                times.append(seconds)
                found_count += case["sessionId"] in output
                first += re.findall(r'"messageId": ?"(\w+)"', output)[:1] == [case["messageId"]]
            else:
                metrics[f"{name} found, of {len(queries)}"] = found_count
                if first:
                    metrics[f"{name} message is the first hit"] = first
    return metrics | {SEARCH_LATENCY: statistics.median(times) * 1000}


@contextmanager
def _run_daemon(tool):
    if not tool.daemon:
        yield
        return
    run_command([*tool.daemon, "start"], tool.env, statuses=(0,))
    try:
        time.sleep(30)  # It reconciles and backfills after starting.
        yield
    finally:
        run_command([*tool.daemon, "stop"], tool.env)


def measure_best_launch(command, env, pattern, times):
    launches = []
    for _ in range(times):
        with TimedTerminal(command, env) as terminal:
            launches.append(terminal.measure_time_until(pattern))
    return min(launches)


def _type_steadily(terminal, phrase):
    """Return the latency of each letter. A space may change nothing on the screen."""
    latencies = terminal.measure_steady_typing(phrase, _STEADY_KEY_INTERVAL_SECONDS)
    terminal.send_keys(CLEAR_LINE)
    terminal.measure_last_change(window=_KEY_WINDOW_SECONDS)
    return [elapsed_ms for key, elapsed_ms in zip(phrase, latencies, strict=True) if key != " "]


@_cache_per_tool
def measure_browser(tool):
    if not tool.browser:
        return {}
    launch, keys = measure_best_launch([*tool.browser, "wombatrelay"], tool.env, "service first", 3), []
    with TimedTerminal(tool.browser, tool.env) as terminal:
        terminal.measure_last_change(window=2)
        terminal.measure_time_until_idle()
        for phrase in TYPED_QUERIES:
            for key in phrase:
                terminal.send_keys(key)
                keys.append(terminal.measure_last_change(window=_KEY_WINDOW_SECONDS))
            terminal.send_keys(CLEAR_LINE)
            terminal.measure_last_change(window=0.5)
        (peak_megabytes, child_peak_megabytes), anonymous_megabytes = (
            terminal.read_peak_memory(),
            terminal.read_anonymous_memory(),
        )
        steady_latencies = [
            elapsed_ms for phrase in STEADY_QUERIES for elapsed_ms in _type_steadily(terminal, phrase)
        ]
    key_latencies = [elapsed_ms for elapsed_ms in keys if elapsed_ms is not None]
    metrics = {
        LAUNCH_LATENCY: launch,
        KEY_LATENCY: statistics.median(key_latencies),
        KEY_LATENCY_P90: compute_p90(key_latencies),
        "the same at five keys a second, median ms": statistics.median(steady_latencies),
        "the same at five keys a second, p90 ms": compute_p90(steady_latencies),
        BROWSER_PEAK: peak_megabytes,
    }
    metrics["browser memory less mapped files, MB"] = anonymous_megabytes
    return metrics | (
        {"peak of the browser's idle indexer, MB": child_peak_megabytes} if child_peak_megabytes else {}
    )
