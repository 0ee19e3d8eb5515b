"""The report on standard error when a subcommand fails."""

import os

from oc_tui import __version__, formatting
from oc_tui.cli import output
from oc_tui.errors import HistoryError
from oc_tui.models import Session
from oc_tui.text.sanitize import collapse_whitespace


def report_error(error: BaseException, reveal: bool) -> None:
    if isinstance(error, HistoryError):
        output.write_warning(formatting.mask_unless_revealed(str(error), reveal))
        _list_candidates(error.candidates, reveal)
    elif isinstance(error, OSError) and error.errno:
        path_prefix = f"{error.filename}: " if error.filename else ""
        output.write_warning(formatting.mask_unless_revealed(path_prefix, reveal) + os.strerror(error.errno))
    else:
        _report_crash(error)


def _list_candidates(sessions: tuple[Session, ...], reveal: bool) -> None:
    for session in sessions:
        fields = (
            session.id,
            formatting.mask_unless_revealed(session.key or session.agent, reveal),
            formatting.format_datetime(session.updated_at),
            formatting.format_title(session, reveal, 50),
        )
        output.write_stderr(f"  {'  '.join(map(collapse_whitespace, fields))}\n")


def _report_crash(error: BaseException) -> None:
    """Print the exception type and stack frames. Its message is omitted, since it may quote the history."""
    from traceback import walk_tb

    output.write_warning(
        f"internal error ({type(error).__name__}) in version {__version__}; "
        "please report these lines, which contain no history text"
    )
    for frame, line_number in walk_tb(error.__traceback__):
        code = frame.f_code
        output.write_stderr(f"  {collapse_whitespace(code.co_filename)}:{line_number} in {code.co_name}\n")
