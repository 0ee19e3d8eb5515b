"""Back and forward navigation, and the messages with which other screens lead to the browser."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from oc_tui.ui.transcript.targets import Bookmark, ScrollTarget

_MAX_LOCATION_COUNT = 200


@dataclass
class TargetSelected(Message):
    """Return to the browser and show `target` in its viewer."""

    target: ScrollTarget


@dataclass
class QuerySelected(Message):
    """Return to the browser and list the sessions of `query`."""

    query: str


class Location(NamedTuple):
    query: str
    bookmark: Bookmark


class NavigationHistory:
    """The back and forward stacks."""

    def __init__(self) -> None:
        self._stacks: dict[int, deque[Location]] = {
            direction: deque(maxlen=_MAX_LOCATION_COUNT) for direction in (-1, 1)
        }

    def push_location(self, location: Location) -> None:
        """Record the origin of a jump, and clear the forward stack."""
        back_stack = self._stacks[-1]
        if not back_stack or back_stack[-1] != location:
            back_stack.append(location)
        self._stacks[1].clear()

    def list_locations(self, direction: int) -> list[Location]:
        """Return the locations behind (`direction` -1) or ahead (1), nearest first."""
        return list(reversed(self._stacks[direction]))

    def move_to_location(self, direction: int, skipped_count: int, origin: Location | None) -> None:
        """Pop the destination and the `skipped_count` locations before it, and make `origin` reachable."""
        for _ in range(skipped_count + 1):
            self._stacks[direction].pop()
        if origin:
            self._stacks[-direction].append(origin)
