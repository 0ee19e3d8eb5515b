"""A dict for checkpoints, whose cost to restore and export does not grow with the session."""

import marshal
from itertools import islice
from typing import Any, TypeVar

from oc_tui.compat import zstd

Key = TypeVar("Key", int, str)


class ResumableDict(dict[Key, int | None]):
    """Read it only by subscript, which gives None for a missing key.

    `state` is an earlier result of `export_state`. Its items, except the last one, stay serialized until a
    lookup misses.
    """

    def __init__(self, state: Any = None) -> None:
        segments, last_item = state or ([], {})
        super().__init__(last_item)
        self._segments: list[bytes] = segments

    def __missing__(self, key: Key) -> int | None:
        if self._segments:
            newer_items = self.copy()
            self.clear()
            for segment in self._segments:
                self.update(marshal.loads(zstd.decompress(segment)))
            self.update(newer_items)
            self._segments = []
        return self.get(key)

    def export_state(self) -> Any:
        segment = zstd.compress(marshal.dumps(self.copy()), level=1)
        return [*self._segments, segment], dict(islice(reversed(self.items()), 1))
