"""Pins and titles that pass from a session to the one that replaces it, as after a rewind."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from oc_tui.user_data.store import SessionIdentity, UserData

Value = TypeVar("Value")


class SessionLineage:
    """`predecessors` maps a session to the one that it replaced under the same key."""

    def __init__(self, predecessors: Mapping[SessionIdentity, SessionIdentity]) -> None:
        self._predecessors = predecessors

    def iterate_predecessors(self, identity: SessionIdentity) -> Iterator[SessionIdentity]:
        """Yield the sessions before `identity`, latest first."""
        visited = {identity}
        while identity in self._predecessors and (identity := self._predecessors[identity]) not in visited:
            visited.add(identity)
            yield identity

    def list_successors(self, identity: SessionIdentity) -> list[SessionIdentity]:
        """Return the sessions that directly replaced `identity`."""
        return [successor for successor, predecessor in self._predecessors.items() if predecessor == identity]

    def inherit_marks(self, user_data: UserData) -> UserData:
        """Give each session without a pin or title of its own that of its latest predecessor with one."""
        return user_data._replace(
            pins=self._inherit_values(user_data.pins), titles=self._inherit_values(user_data.titles)
        )

    def move_inherited_pins(self, user_data: UserData) -> UserData:
        """Like `inherit_marks`, but only the last of the sessions that share a pin shows it."""
        inherited_values = self.inherit_marks(user_data)
        successor_identities = inherited_values.pins.keys() - user_data.pins.keys()
        return inherited_values._replace(
            pins=inherited_values.pins
            | {self._predecessors[successor]: False for successor in successor_identities}
        )

    def _inherit_values(self, values: dict[SessionIdentity, Value]) -> dict[SessionIdentity, Value]:
        inherited_values = dict(values)
        for identity in self._predecessors.keys() - values.keys():
            if origin := next(filter(values.__contains__, self.iterate_predecessors(identity)), None):
                inherited_values[identity] = values[origin]
        return inherited_values
