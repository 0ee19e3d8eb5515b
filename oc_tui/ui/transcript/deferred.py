"""Values that are too slow to compute while a frame is drawn."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

ValueT = TypeVar("ValueT")

Requests = dict[Hashable, tuple[int, Callable[[], Any]]]
"""The version and the function to compute, by key."""

Results = dict[Hashable, tuple[int, Any]]

_MAX_VALUE_COUNT = 400
_MAX_LIST_ITEM_COUNT = 130_000
"""More than the syntax spans of two files, which is the most that one screen can need."""


class DeferredValues:
    """A cache whose misses are queued in `requests`. The widget computes them in a worker and redraws."""

    def __init__(self) -> None:
        self.requests: Requests = {}
        self._values: Results = {}

    def get_value(self, key: Hashable, compute: Callable[[], ValueT], version: int = 0) -> ValueT | None:
        """Return the value of `key`. If it is missing or has another `version`, request it as well."""
        stored_version, value = self._values.pop(key, (None, None))
        if stored_version is not None:
            self._values[key] = (stored_version, value)  # Reinsertion keeps the order of last use.
        if stored_version != version:
            self.requests[key] = (version, compute)
        return cast(ValueT | None, value)

    def store_results(self, results: Results) -> bool:
        """Store `results`, and return whether any value changed. Empty values equal missing ones."""
        has_changed = False
        for key, (version, value) in results.items():
            self.requests.pop(key, None)
            has_changed |= (value or None) != (self._values.pop(key, (0, None))[1] or None)
            self._values[key] = (version, value)
        item_count = 0
        for age, (key, (_, value)) in enumerate(reversed(list(self._values.items()))):
            item_count += len(value) if isinstance(value, list) else 0
            if age >= _MAX_VALUE_COUNT or item_count > _MAX_LIST_ITEM_COUNT:
                del self._values[key]
        return has_changed


def compute_results(requests: Requests, is_cancelled: Callable[[], bool] = bool) -> Results:
    return {key: (version, compute()) for key, (version, compute) in requests.items() if not is_cancelled()}
