"""Times every screen and subcommand, on histories with a compressed archive and a 10 MB output added."""

import statistics

from benchmarks import browser_scenarios, cli_scenarios, history_edits
from benchmarks.histories import CRON_SIZE
from benchmarks.markdown import format_columns, format_number, format_size
from benchmarks.processes import log_progress

SIZES = (CRON_SIZE, 10, 1000)

_RUN_COUNT = 1
_IDLE_SECONDS = 10
_MAX_RATIO = 2
_APPEND_ACTION = "an appended message appears"


def measure_sizes(context, sizes):
    outputs = history_edits.generate_large_outputs(context.seed)
    for size in sizes:
        history_pair = context.get_histories(size)
        yield size, {history.layout: _measure_history(context, history, outputs) for history in history_pair}


def _measure_idle_browser(tool):
    with browser_scenarios.launch_browser(tool) as terminal:
        terminal.measure_last_change(window=2)
        terminal.restart_clock()
        cpu_seconds = terminal.read_total_cpu_seconds()
        terminal.measure_last_change(window=_IDLE_SECONDS)
        cpu_percent = (terminal.read_total_cpu_seconds() - cpu_seconds) / _IDLE_SECONDS * 100
        return {"bytes sent": terminal.bytes_sent, "% of a core, with the indexer": cpu_percent}


def _measure_history(context, history, outputs):
    log_progress(f"operations: {history.root.name}")
    tool = context.get_oc_tui(history)
    with history_edits.add_large_sessions(history, outputs):
        tool.update_index()
        idle = _measure_idle_browser(tool)
        times, sent_bytes = map(
            _compute_medians,
            zip(*(browser_scenarios.measure_actions(tool, history) for _ in range(_RUN_COUNT)), strict=True),
        )
        commands = cli_scenarios.measure_commands(tool, history, context.command)
        with history_edits.open_appender(history, history.largest_session_case["sessionId"]) as append:
            commands |= cli_scenarios.measure_refresh(tool, context.command, append)
            times[_APPEND_ACTION] = browser_scenarios.measure_time_to_appear(tool, history, append)
    return {"browser": times, "commands": commands, "bytes": sent_bytes, "idle": idle}


def _compute_medians(runs):
    """None for an action that left the screen as it was."""
    samples = {name: [run[name] for run in runs if run[name] is not None] for name in runs[0]}
    return {name: statistics.median(values) if values else None for name, values in samples.items()}


def _build_ratio_formatter(baseline_name):
    def format_cell(metrics, name):
        value = metrics[name]
        if value is None or name in (baseline_name, _APPEND_ACTION):
            return format_number(value) or "no change"
        ratio = value / metrics[baseline_name]
        text = f"{format_number(value)} ({ratio:.1f} ×)"
        return text if ratio <= _MAX_RATIO else f"**{text}**"

    return format_cell


def format_tables(results):
    def select_columns(group):
        return {
            f"{format_size(size)}, {layout}": metrics[group]
            for size, layouts in results.items()
            for layout, metrics in layouts.items()
        }

    yield (
        f"Medians. In brackets: the ratio to the first row, in bold above {_MAX_RATIO} ×."
        " Queries are pasted whole. `t` and resize are the slowest step of a full cycle."
    )
    yield format_columns(
        "to settled screen, ms",
        select_columns("browser"),
        _build_ratio_formatter(browser_scenarios.KEYSTROKE),
    )
    yield format_columns(
        "command, ms", select_columns("commands"), _build_ratio_formatter(cli_scenarios.SEARCH_LATENCY)
    )
    yield format_columns("bytes sent at 140 × 40", select_columns("bytes"))
    yield format_columns(f"idle for {_IDLE_SECONDS} s", select_columns("idle"))
