"""Helpers that load a history and query it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from oc_tui.history import History, resolve_state_directory, run_with_current_history
from oc_tui.models import Command, Message, SearchHit, Session
from tests.builder import StateBuilder, StoredChat

MAX_ROW_COUNT = 10_000


def load_history(state: StateBuilder | Path, **options: Any) -> History:
    """Bring the index up to date, as every command does, and return the history."""
    root = state.root if isinstance(state, StateBuilder) else state
    return run_with_current_history(resolve_state_directory(str(root)), lambda history: history, **options)


def search_all(history: History, query: str, **options: Any) -> list[SearchHit]:
    """Return the full hits."""
    return [hit for hit in search_with_related(history, query, **options) if hit.match_kind != "related"]


def search_with_related(history: History, query: str, **options: Any) -> list[SearchHit]:
    results = history.search(query, **options)
    results.finish_counting()
    hits = results.get_page(0, MAX_ROW_COUNT)
    assert results.is_complete
    assert results.total == sum(hit.duplicate_count for hit in hits if hit.match_kind != "related")
    assert results.related_total == sum(hit.match_kind == "related" for hit in hits)
    return hits


def search_ids(history: History, query: str, **options: Any) -> list[str]:
    return [hit.message.id for hit in search_all(history, query, **options)]


def search_texts(history: History, query: str, **options: Any) -> list[str]:
    return [hit.message.parts[hit.part_index].text for hit in search_all(history, query, **options)]


def list_commands(history: History, query: str = "") -> list[Command]:
    """Return the full hits."""
    results = history.search_commands(query)
    results.finish_counting()
    page = results.get_page(0, MAX_ROW_COUNT)
    commands = [command for command in page if command.match_kind != "related"]
    assert (results.total, results.related_total) == (len(commands), len(page) - len(commands))
    return commands


def get_session(history: History, chat: StoredChat) -> Session:
    session = history.get_session(chat.store.agent, chat.id)
    assert session, f"{chat.id} is not listed"
    return session


def list_session_ids(history: History, query: str = "", **options: Any) -> list[str]:
    return [session.id for session in history.list_sessions(query, **options)]


def list_titles(history: History, query: str = "") -> list[str]:
    return sorted(session.title for session in history.list_sessions(query))


def list_messages(history: History, chat: StoredChat) -> list[Message]:
    return list(history.open_transcript(get_session(history, chat)))


def list_part_texts(history: History, chat: StoredChat) -> list[str]:
    return [part.text for message in list_messages(history, chat) for part in message.parts]


def get_total_cost(history: History, query: str = "") -> float:
    return round(history.build_usage_report(query).total.cost, 6)


def format_read_errors(history: History) -> str:
    return "\n".join(f"{error.path}: {error.cause}" for error in history.read_errors)


def collect_observable_state(history: History, *queries: str) -> dict[str, Any]:
    """Return all that a user can see, except rowids and scores, which may differ between valid indexes."""
    sessions = history.list_sessions()
    stats, usage = history.build_usage_report(), history.get_usage_by_session(sessions)

    def round_totals(rows: Any) -> list[Any]:
        return sorted(row._replace(cost=round(row.cost, 6)) for row in rows)

    observed_state: dict[str, Any] = {
        "sessions": [session._replace(rowid=0) for session in sessions],
        "read_errors": sorted(history.read_errors),
        "commands": sorted(
            command._replace(session=command.session.id) for command in list_commands(history)
        ),
        "total": round_totals([stats.total, stats.heartbeats]),
        "roles": stats.roles,
        "days": round_totals(stats.list_periods("day")),
        "tables": [round_totals(table) for table in (stats.tools, stats.models, stats.kinds, stats.jobs)],
    }
    for session in sessions:
        observed_state[f"transcript {session.id}"] = list(history.open_transcript(session))
        observed_state[f"usage {session.id}"] = (
            round_totals([usage[session.rowid]]) if session.rowid in usage else []
        )
    for query in queries:
        rows = search_all(history, query)
        # A spread hit is a session. Its message is chosen by score, which counts deleted documents too.
        observed_state[f"search {query}"] = sorted(
            (
                hit.session.id,
                hit.match_kind,
                *((hit.message_index, hit.message.id) * (hit.match_kind != "spread")),
            )
            for hit in rows
        )
        observed_state[f"corrections {query}"] = history.search(query).corrections
    return observed_state


def collect_rebuilt_state(state: StateBuilder, *queries: str) -> dict[str, Any]:
    """Return the observable state of a new index, built in another cache."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache):
        return collect_observable_state(load_history(state), *queries)


def start_python(
    script: str, *arguments: object, prefix: tuple[str, ...] = (), **options: Any
) -> subprocess.Popen[str]:
    """Start a script in a new process that has imported this module's helpers."""
    prelude = "import os, sys; from pathlib import Path; from tests.engine.support import *\n"
    command = [*prefix, sys.executable, "-c", prelude + script, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2], **options
    )


def read_process_output(process: subprocess.Popen[str]) -> str:
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return output.strip()
