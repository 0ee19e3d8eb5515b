"""Times each subcommand, in milliseconds for the whole process."""

import json
import statistics
import time
from datetime import date

from benchmarks.browser_scenarios import RARE_PHRASE
from benchmarks.history_edits import ARCHIVED_TEXT, LARGE_OUTPUT_TEXT
from benchmarks.processes import run_command

SEARCH_LATENCY = "search, three words"

_RUN_COUNT = 5
_SETTLING_SECONDS = 1.5
"""A database counts as changed for a second after the write that opening the appender makes."""
_MAX_TOTAL_SECONDS = 3


def _measure_median(tool, command, prepare=lambda: None, statuses=(0,)):
    times = []
    while len(times) < _RUN_COUNT and sum(times) < _MAX_TOTAL_SECONDS:
        prepare()
        times.append(run_command(command, tool.env, statuses=statuses)[0])
    return statistics.median(times) * 1000


def _find_most_changed_path(tool, oc_tui):
    files = json.loads(run_command([oc_tui, "files", "--json", "--limit", "200"], tool.env)[1])["files"]
    return max(files, key=lambda file: file["changes"])["path"]


def measure_commands(tool, history, oc_tui):
    def find_hit(query):
        return json.loads(run_command(tool.build_search_command(query), tool.env)[1])["results"][0]

    largest_case = history.largest_session_case
    largest_hit = find_hit(largest_case["query"])
    active_day = date.fromtimestamp(largest_hit["timestamp"] / 1000)
    ordinary_session_id = next(
        case["sessionId"] for case in history.injected_cases if case["sessionId"] != largest_case["sessionId"]
    )
    commands = {
        SEARCH_LATENCY: ["search", "government", "important", "question"],
        "search, one letter": ["search", "e"],
        "search, CJK": ["search", "我们"],
        "search, quoted": ["search", '"of the"'],
        "search, misspelt": ["search", "govenrment", "peopel"],
        "list": ["list"],
        "list, filtered": ["list", "kind:group", "on:2026"],
        "show, the end of the largest session": ["show", largest_case["sessionId"]],
        "show, a hit in the largest session": ["show", largest_hit["address"]],
        "show, a hit in a compressed archive": ["show", find_hit(ARCHIVED_TEXT)["address"]],
        "show, a 10 MB output in full": ["show", find_hit(LARGE_OUTPUT_TEXT)["address"]],
        "commands": ["commands"],
        "commands, a query": ["commands", "docker"],
        "stats": ["stats"],
        "stats, by sender": ["stats", "--by", "sender"],
        "activity, one day": ["activity", f"on:{active_day}"],
        "files": ["files"],
        "file, the most changed": ["file", _find_most_changed_path(tool, oc_tui)],
        "jobs": ["jobs"],
        "export, an ordinary session": ["export", ordinary_session_id, "--tools"],
        "export, the largest session": ["export", largest_case["sessionId"], "--tools"],
        "index, no change": ["index"],
    }
    times = {name: _measure_median(tool, [oc_tui, *arguments]) for name, arguments in commands.items()}
    return times | {  # Their words are common, but a history may have no hit.
        f"search, {name}": _measure_median(tool, [oc_tui, "search", query], statuses=(0, 1))
        for name, query in {"punctuated": "os.path", "a rare phrase": RARE_PHRASE}.items()
    }


def measure_refresh(tool, oc_tui, append):
    """Times `list`, which refreshes the index. `index` also verifies the rows of each SQLite store."""
    command = [oc_tui, "list", "--limit", "1"]
    time.sleep(_SETTLING_SECONDS)
    run_command(command, tool.env, statuses=(0,))
    return {
        "refresh, no change": _measure_median(tool, command),
        "refresh, one message added to the largest session": _measure_median(
            tool, command, prepare=lambda: append("one more thing")
        ),
    }
