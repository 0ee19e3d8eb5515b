"""`oc-tui index`: updates the index, as every other command does first, and purges deleted text from it."""

from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser
from oc_tui.formatting import format_plural, format_size
from oc_tui.text.sanitize import strip_control_characters

OPERANDS = ""
EPILOG = """\
Every command updates the index by itself. This one also erases from the cache
all text that the history no longer has, and removes the caches of state
directories that no longer exist. Pins, titles, stars and saved sessions are
stored elsewhere and are not affected.

examples:
  oc-tui index
  oc-tui index --rebuild
  oc-tui index --clear
"""


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_flag("--rebuild", help="read everything again")
    parser.add_flag("--clear", help="remove this history's cache, and with it all copies of its text")


def run(context: Context) -> int:
    options = context.options
    if options.clear and options.rebuild:
        context.parser.error("choose --clear or --rebuild")
    fields, line = _clear_index(context) if options.clear else _update_index(context)
    if options.json:
        context.print_json(fields)
    elif context.has_history:
        output.write_lines([line])
    return 0 if context.has_history else 1


def _clear_index(context: Context) -> tuple[dict[str, object], str]:
    """Return the JSON fields and the line of text to print."""
    from oc_tui.history import clear_cache

    if removed_path := strip_control_characters(clear_cache(context.state_directory) or ""):
        return {"removed": removed_path}, f"Removed {removed_path}"
    return {"removed": None}, f"There is no index of {strip_control_characters(context.state_directory.path)}"


def _update_index(context: Context) -> tuple[dict[str, object], str]:
    """Return the JSON fields and the line of text to print."""
    summary = context.run_with_history(
        lambda history: history.summarize_index(), rebuild=context.options.rebuild, purge=True
    )
    fields: dict[str, object] = {
        "sessions": summary.session_count,
        "messages": summary.message_count,
        "cache": strip_control_characters(summary.cache_directory),
        "cacheBytes": summary.cache_bytes,
    }
    return fields, (
        f"{format_plural(summary.message_count, 'message')} in "
        f"{format_plural(summary.session_count, 'session')}; "
        f"the index takes {format_size(summary.cache_bytes)}"
    )
