"""The interface of the engine to the browser and the command line.

What the `search` command does not need, such as `live` and `reports`, is imported from its own module.
"""

from oc_tui.errors import CorruptIndexError
from oc_tui.history.history import History
from oc_tui.history.loader import clear_cache, list_caches, run_with_current_history
from oc_tui.models import IndexProgress
from oc_tui.openclaw.state_directory import StateDirectory, resolve_state_directory
from oc_tui.query.parser import join_arguments, narrows_messages
from oc_tui.repository.transcripts import Transcript
from oc_tui.search.results import SearchResults

__all__ = [
    "CorruptIndexError",
    "History",
    "IndexProgress",
    "SearchResults",
    "StateDirectory",
    "Transcript",
    "clear_cache",
    "join_arguments",
    "list_caches",
    "narrows_messages",
    "resolve_state_directory",
    "run_with_current_history",
]
