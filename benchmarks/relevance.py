"""How often the expected message is the first hit, or among the first ten, by kind of query."""

import json
import os
import shlex

from benchmarks.histories import JSONL
from benchmarks.markdown import format_columns, format_size, format_verdict
from benchmarks.processes import log_progress, run_command
from benchmarks.queries import TYPOS, build_relevance_cases
from benchmarks.tools import AGENTSVIEW, FAST_RESUME, RG, get_oc_tui_name

SIZES = (100, 1000)

_QUERY_COUNT_PER_KIND = 40
_ANY_TYPO = "three words, one with a typo: all four kinds"
_TARGET_RATE = 0.95


def measure_sizes(context, sizes):
    for size in sizes:
        jsonl, results = context.get_histories(size)[0], {}
        kinds = build_relevance_cases(jsonl, context.seed, _QUERY_COUNT_PER_KIND)
        for tool in [
            context.get_oc_tui(jsonl),
            *(peer for peer in context.list_peers(size) if peer.name != AGENTSVIEW),
        ]:
            log_progress(f"relevance, {format_size(size)}: {tool.name}")
            tool.update_index()
            results[tool.name] = {
                kind: [[case["query"], _find_rank(tool, case)] for case in cases]
                for kind, cases in kinds.items()
            }
        yield size, results


def _find_rank(tool, case):
    """Return the rank of the expected message among the first ten, or None. Peers list only sessions."""
    query, expected = case["query"], case["sessionId"]
    if tool.name == RG:
        files = set.intersection(*(set(_run_search(tool, word).splitlines()) for word in shlex.split(query)))
        result_ids = sorted(os.path.basename(path).split(".")[0] for path in files)
    elif tool.name == FAST_RESUME:
        result_ids = [session["id"] for session in json.loads(_run_search(tool, query))["sessions"]]
    else:
        field = "messageId" if case["messageId"] else "sessionId"
        result_ids, expected = (
            [hit[field] for hit in json.loads(_run_search(tool, query))["results"]],
            case[field],
        )
    return result_ids.index(expected) + 1 if expected in result_ids[:10] else None


def _run_search(tool, query):
    return run_command(tool.build_search_command(query), tool.env)[1]


def _compute_hit_rate(cases, max_rank):
    return sum(rank is not None and rank <= max_rank for _, rank in cases) / max(1, len(cases))


def _format_hit_rates(kinds, kind):
    return f"{_compute_hit_rate(kinds[kind], 1):.0%} / {_compute_hit_rate(kinds[kind], 10):.0%}"


def format_tables(results):
    yield (
        f"First hit / top ten, of {_QUERY_COUNT_PER_KIND} queries of each kind. oc-tui has to list the exact"
        " message, or for words spread over a conversation its session. The peers list no messages, so the"
        " session is enough. rg ranks nothing: its list is the files that hold every word, by name."
    )
    for size, tools in results.items():
        columns = {
            name: kinds | {_ANY_TYPO: [case for kind in TYPOS for case in kinds[kind]]}
            for name, kinds in tools.items()
        }
        yield format_columns(format_size(size), columns, _format_hit_rates)
        first = _compute_hit_rate(columns[get_oc_tui_name(JSONL)][_ANY_TYPO], 1)
        yield (
            f"First hit for three words with one typo, on {format_size(size)}: {first:.1%}."
            f" Target {_TARGET_RATE:.0%}; met: {format_verdict(first >= _TARGET_RATE)}."
        )
