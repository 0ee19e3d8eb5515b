"""`oc-tui doctor`: reports the stores, caches and read errors behind oc-tui's results."""

import platform
import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple

from oc_tui import __version__
from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser
from oc_tui.clipboard import describe_routes
from oc_tui.formatting import format_datetime, format_plural, format_size, mask_unless_revealed
from oc_tui.history import History, list_caches
from oc_tui.history.diagnostics import IndexSummary
from oc_tui.history.saved_sessions import SavedSummary
from oc_tui.models import ReadError
from oc_tui.text.sanitize import strip_control_characters

OPERANDS = ""
EPILOG = """\
examples:
  oc-tui doctor
  oc-tui doctor --json | jq .problems
"""


class _Diagnostics(NamedTuple):
    summary: IndexSummary
    stores: list[tuple[str, str, int]]
    saved: SavedSummary
    read_errors: list[ReadError]


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()


def run(context: Context) -> int:
    diagnostics = context.run_with_history(_collect_diagnostics, warn=False)

    def sanitize_value(text: str) -> str:
        # Repeated spaces are kept, because they are significant in a path.
        return mask_unless_revealed(strip_control_characters(text), context.reveal).replace("\n", "\\n")

    if context.options.json:
        context.print_json(_build_json_fields(diagnostics, sanitize_value))
    else:
        output.write_lines(
            output.apply_style(f"{label:<11}", "bold") + sanitize_value(value)
            for label, value in _generate_rows(diagnostics, context.has_history)
        )
    return 0 if context.has_history else 1


def _collect_diagnostics(history: History) -> _Diagnostics:
    history.verify_index()
    return _Diagnostics(
        history.summarize_index(),
        history.list_stores(),
        history.summarize_saved_sessions(),
        history.read_errors,
    )


def _generate_rows(diagnostics: _Diagnostics, has_history: bool) -> Iterator[tuple[str, str]]:
    index = diagnostics.summary
    yield (
        "version",
        f"oc-tui {__version__}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}",
    )
    yield "state", index.state_directory
    yield from (("looked in", path) for path in index.searched_paths)
    for path, kind, transcript_count in diagnostics.stores:
        yield "store", f"{path} ({kind}, {format_plural(transcript_count, 'transcript')})"
    if not has_history:
        yield "store", "none; name OpenClaw's state directory with --state-dir, or try --demo"
    counts = format_plural(index.session_count, "session"), format_plural(index.message_count, "message")
    yield "history", ", ".join(counts)
    indexed_at = format_datetime(index.indexed_at) or "never"
    yield "index", f"{index.cache_directory} ({format_size(index.cache_bytes)}, last changed {indexed_at})"
    for cache in list_caches():
        if cache.path != index.cache_directory:
            source = cache.state_directory or "an unknown state directory"
            hint = "; `oc-tui index` removes it" if cache.is_orphaned else ""
            yield "cache", f"{cache.path} ({format_size(cache.size_bytes)}, of {source}{hint})"
    yield "marks", index.user_data_path
    yield from _generate_saved_rows(diagnostics.saved)
    yield "clipboard", describe_routes()
    for error in diagnostics.read_errors:
        repetitions = f" ({error.item_count:,} times)" if error.item_count > 1 else ""
        yield "skipped", f"{error.path}: {error.cause}{repetitions}"
    if not diagnostics.read_errors:
        yield "skipped", "nothing"


def _generate_saved_rows(saved: SavedSummary) -> Iterator[tuple[str, str]]:
    details = [format_plural(saved.session_count, "session"), format_size(saved.size_bytes)]
    if saved.only_copy_count:
        details.append(f"{saved.only_copy_count:,} that OpenClaw no longer has")
    yield "saved", f"{saved.directory} ({', '.join(details)})"
    yield from (("saved", f"{path} (of another state directory)") for path in saved.other_directories)
    if saved.unsaved_mark_count:
        yield "unsaved", f"{format_plural(saved.unsaved_mark_count, 'marked session')} without a saved copy"
    if saved.orphaned_mark_count:
        yield (
            "orphaned",
            f"{format_plural(saved.orphaned_mark_count, 'mark')} whose session is not in this history",
        )
    for session_id in saved.orphaned_session_ids:
        yield "orphaned", f"session {session_id}; `oc-tui forget` removes its marks"


def _build_json_fields(diagnostics: _Diagnostics, sanitize_value: Callable[[str], str]) -> dict[str, object]:
    index, saved = diagnostics.summary, diagnostics.saved
    return {
        "version": __version__,
        "stateDir": sanitize_value(index.state_directory),
        "searched": list(map(sanitize_value, index.searched_paths)),
        "stores": [
            {"path": sanitize_value(path), "kind": kind, "transcripts": transcript_count}
            for path, kind, transcript_count in diagnostics.stores
        ],
        "sessions": index.session_count,
        "messages": index.message_count,
        "cache": sanitize_value(index.cache_directory),
        "cacheBytes": index.cache_bytes,
        "caches": [
            {
                "path": sanitize_value(cache.path),
                "stateDir": sanitize_value(cache.state_directory) or None,
                "bytes": cache.size_bytes,
                "orphaned": cache.is_orphaned,
            }
            for cache in list_caches()
        ],
        "indexedAt": index.indexed_at or None,
        "marks": sanitize_value(index.user_data_path),
        "saved": {
            "path": sanitize_value(saved.directory),
            "sessions": saved.session_count,
            "onlyCopies": saved.only_copy_count,
            "bytes": saved.size_bytes,
            "unsavedMarks": saved.unsaved_mark_count,
            "orphanedMarks": saved.orphaned_mark_count,
            "orphanedSessionIds": list(map(sanitize_value, saved.orphaned_session_ids)),
            "otherPaths": list(map(sanitize_value, saved.other_directories)),
        },
        "clipboard": sanitize_value(describe_routes()),
        "problems": [
            {
                "path": sanitize_value(error.path),
                "cause": sanitize_value(error.cause),
                "items": error.item_count,
            }
            for error in diagnostics.read_errors
        ],
    }
