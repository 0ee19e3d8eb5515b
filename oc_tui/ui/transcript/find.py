"""Search within one session. These functions call the engine, so run them in a worker."""

from collections.abc import Callable
from typing import NamedTuple

from oc_tui.history import History, SearchResults
from oc_tui.models import Session
from oc_tui.ui.transcript.layout import Line
from oc_tui.ui.transcript.models import HighlightFunction
from oc_tui.ui.transcript.targets import ScrollTarget, create_hit_target

_WINDOW_LENGTH = 20_000
_WINDOW_OVERLAP = 200


class SessionMatches(NamedTuple):
    """`message_indexes` lists the matching messages of `session` in ascending order."""

    history: History
    session: Session
    results: SearchResults
    message_indexes: list[int]

    def create_target(self, match_index: int) -> ScrollTarget:
        hit = self.results.get_hit_at(self.session, self.message_indexes[match_index])
        return create_hit_target(self.history, hit)


def search_session(
    history: History, session: Session, query: str, is_cancelled: Callable[[], bool]
) -> SessionMatches:
    results = history.search(f"{history.format_session_filter(session)} {query}", is_typing=True)
    results.finish_counting(is_cancelled)
    return SessionMatches(history, session, results, results.get_message_indexes(session))


def find_adjacent_match(
    line: Line, direction: int, highlighter: HighlightFunction, is_cancelled: Callable[[], bool]
) -> int | None:
    """Return the offset of the nearest match after or before `line`, in the same text."""
    text = line.block.content.text
    origin = line.end if direction > 0 else line.position.offset
    for offset in range(origin, len(text) if direction > 0 else 0, direction * _WINDOW_LENGTH):
        if is_cancelled():
            break
        start, end = sorted((offset, max(0, offset + direction * _WINDOW_LENGTH)))
        context_start = max(0, start - _WINDOW_OVERLAP)
        spans = highlighter(text[context_start : end + _WINDOW_OVERLAP])
        if offsets := [context_start + left for left, _ in spans if start <= context_start + left < end]:
            return min(offsets) if direction > 0 else max(offsets)
    return None
