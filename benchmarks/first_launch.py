"""Measures a launch without an index: the time to the first results, and key latency during indexing."""

import itertools
import json
import re
import statistics
from dataclasses import replace

from benchmarks.measurements import CLEAR_LINE, TYPED_QUERIES, compute_p90, measure_best_launch
from benchmarks.queries import list_replies, read_messages
from benchmarks.timed_terminal import TimedTerminal

LIST_LATENCY, FIRST_HIT_LATENCY = (
    "no index: launch to sessions listed, ms",
    "no index: launch to a hit in the newest session, ms",
)
ECHO_LATENCY, ECHO_LATENCY_P90 = (
    "while indexing: key to echo, median ms",
    "while indexing: key to echo, p90 ms",
)

_MAX_QUERY_COUNT = 9


def measure_first_launch(tool, jsonl):
    """These launches use another home directory, so the index of `tool` is preserved."""
    tool = replace(tool, home=tool.home.with_suffix(".cold"))
    tool.delete_index()
    with TimedTerminal(tool.browser, tool.env) as terminal:
        metrics = {LIST_LATENCY: terminal.measure_time_until(r"· \S+ msgs? ·", window=0.2)}
        echoes = list(_type_while_indexing(terminal))
    tool.delete_index()
    metrics[FIRST_HIT_LATENCY] = measure_best_launch(
        [*tool.browser, _build_newest_session_query(jsonl)], tool.env, r" [1-9]\d*\+? hits? ", 1
    )
    tool.delete_index()
    return metrics | (
        {ECHO_LATENCY: statistics.median(echoes), ECHO_LATENCY_P90: compute_p90(echoes)} if echoes else {}
    )


def _type_while_indexing(terminal):
    """The progress bar and new hits change the screen continuously, so this waits for the echo."""
    for phrase in itertools.islice(itertools.cycle(TYPED_QUERIES), _MAX_QUERY_COUNT):
        for length, key in enumerate(phrase, 1):
            if "indexing" not in terminal.get_lines()[0]:
                return
            terminal.send_keys(key)
            if key == " ":
                terminal.measure_last_change(window=0.15)
            else:
                yield terminal.measure_time_until(f"^ > {phrase[:length]}", window=0.15)
        terminal.send_keys(CLEAR_LINE)
        terminal.measure_last_change(window=0.15)


def _build_newest_session_query(jsonl):
    """Words from the end of the newest session, quoted so that no other session has a hit."""
    _, path = max(
        (row["updatedAt"], index.with_name(f"{row['sessionId']}.jsonl"))
        for index in jsonl.root.glob("agents/*/sessions/sessions.json")
        for row in json.loads(index.read_text()).values()
    )
    texts = [text for _, text in list_replies(read_messages(path))]
    runs = re.findall(r"\b(?:[^\W\d]+ ){5}[^\W\d]+\b|[\u4e00-\u9fff]{8}", "\n".join(texts))
    return f'"{runs[-1] if runs else texts[-1].splitlines()[0]}"'
