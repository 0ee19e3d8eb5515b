"""The state of the browser screen."""

from dataclasses import dataclass

from oc_tui.ui.browser_query import HitsResult, SessionsResult
from oc_tui.ui.hit_counts import HitCounts, SessionCounts
from oc_tui.ui.widgets.filter_bar import DEFAULT_SORT_KEY

Address = tuple[str, str | None]
"""A session name and an optional message id."""


@dataclass
class BrowserState:
    """Everything that determines what the browser shows, besides the query and the history."""

    is_sorted_by_time: bool = False
    is_exact: bool = False
    session_sort_key: str = DEFAULT_SORT_KEY
    is_sidebar_enabled: bool = True
    is_reading: bool = False
    """The user entered the viewer, which then gets the full width of a narrow screen."""
    result: HitsResult | SessionsResult | None = None
    needs_complete_result: bool = False
    """`result` is partial, and keys wait for the rest: it has no hit, or they were typed before it."""
    counts: HitCounts | None = None
    """The counts of `result`, once they have arrived."""
    session_counts: SessionCounts | None = None
    """What the sidebar lists during a search."""
    needs_exact_total: bool = False
    """The user has stopped typing, so a lower bound is worth the time to make it exact."""
    keeps_position: bool = False
    """Newer results must not move the cursor or the viewer."""
    is_position_visited: bool = False
    """The viewer's position was read and not only passed in a list, so a jump records it."""
    pending_address: Address | None = None
    """Opened as soon as the history has it."""
