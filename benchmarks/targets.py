"""The targets of the comparison, as ratios within one run."""

from typing import NamedTuple

from benchmarks.first_launch import ECHO_LATENCY_P90, FIRST_HIT_LATENCY, LIST_LATENCY
from benchmarks.histories import LAYOUTS
from benchmarks.markdown import format_number, format_size, format_table, format_verdict
from benchmarks.measurements import (
    BROWSER_PEAK,
    INDEX,
    INDEX_ANONYMOUS_PEAK,
    INDEX_SIZE,
    KEY_LATENCY,
    KEY_LATENCY_P90,
    LAUNCH_LATENCY,
    SEARCH_LATENCY,
)
from benchmarks.tools import AGENTSVIEW, FAST_RESUME, RG, get_oc_tui_name

LOWER_BOUND = "floor"

_EXPECTED_COUNTS = {
    "planted found, of 18": 18,
    "planted message is the first hit": 18,
    "half-remembered found, of 30": 30,
}


class Target(NamedTuple):
    """`metric` is at most `limit` times the peer's, or without a peer at most `limit`."""

    metric: str
    limit: float
    peer: str = ""
    peer_seconds_metric: str = ""
    """The peer's figure where that is another one, in seconds against our milliseconds."""

    def get_reference_value(self, results, size):
        if not self.peer:
            return 1
        peer = results[size].get(self.peer)
        return peer and (
            peer[self.peer_seconds_metric] * 1000 if self.peer_seconds_metric else peer[self.metric]
        )

    def __str__(self):
        peer = f" × {self.peer}" if self.peer else ""
        return f"≤ {self.limit:g}{peer}{f' ({self.peer_seconds_metric})' if self.peer_seconds_metric else ''}"


_TARGETS = [
    Target(KEY_LATENCY, 0.5, FAST_RESUME),
    Target(KEY_LATENCY_P90, 1, FAST_RESUME),
    Target(SEARCH_LATENCY, 0.5, FAST_RESUME),
    Target(SEARCH_LATENCY, 1, RG),
    Target(LAUNCH_LATENCY, 1.5, LOWER_BOUND),
    Target(INDEX, 0.2, AGENTSVIEW),
    Target(INDEX, 14, LOWER_BOUND),
    Target(LIST_LATENCY, 1, FAST_RESUME, INDEX),
    Target(FIRST_HIT_LATENCY, 1, FAST_RESUME, INDEX),
    Target(ECHO_LATENCY_P90, 100),
    Target(INDEX_SIZE, 0.5, AGENTSVIEW),
    Target(BROWSER_PEAK, 150),
    Target(INDEX_ANONYMOUS_PEAK, 500),
]


def format_target_table(results):
    """Counts are evaluated at every size, and the rest at the largest at which the peer ran."""
    names, rows = [get_oc_tui_name(layout) for layout in LAYOUTS], []
    for size, columns in results.items():
        for metric, expected in _EXPECTED_COUNTS.items():
            counts = [columns[name].get(metric, 0) for name in names]
            cells = [
                cell for count in counts for cell in (format_number(count), format_verdict(count == expected))
            ]
            rows.append([metric, format_size(size), str(expected), *cells])
    for target in _TARGETS:
        if sizes := [size for size in results if target.get_reference_value(results, size)]:
            cells = [cell for name in names for cell in _evaluate_target(target, results, max(sizes), name)]
            rows.append([target.metric, format_size(max(sizes)), str(target), *cells])
    return format_table(
        ["", "history", "target", *(cell for layout in LAYOUTS for cell in (layout, "met"))], rows
    )


def _evaluate_target(target, results, size, name):
    if (value := results[size][name].get(target.metric)) is None:
        return "", ""
    ratio = value / target.get_reference_value(results, size)
    return f"{ratio:.2f} ×" if target.peer else format_number(value), format_verdict(ratio <= target.limit)
