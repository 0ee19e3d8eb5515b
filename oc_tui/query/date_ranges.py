"""The values of `on:`, `after:` and `before:` as intervals of time, in the local zone."""

import re
import time
from collections.abc import Iterable
from datetime import date, timedelta

from oc_tui.errors import HistoryError
from oc_tui.query.parser import Term

Interval = tuple[int, int]
"""Epoch milliseconds; the end is not included."""

ALL_TIME: Interval = (0, 2**42)
EXAMPLES = ("today", "yesterday", "7d", "30d", "90min")
HELP = (
    "a day (2026-01-06), a month (2026-01), a range (A..B), today, yesterday or an age (90min, 12h, 7d, 2w)"
)

_AGE_PATTERN = re.compile(r"([0-9]{1,6})(min|h|d|w|mo|y)")
_MINUTES_BY_UNIT = {"min": 1, "h": 60, "d": 1440, "w": 10_080, "mo": 43_200, "y": 525_600}


def get_day_start(day: date) -> int:
    if not 1970 < day.year < 2109:
        return ALL_TIME[day.year > 1970]
    return int(time.mktime(day.timetuple())) * 1000


def get_local_date(timestamp: int) -> date:
    return date.fromtimestamp(timestamp / 1000)


def get_next_month(day: date) -> date:
    return (day.replace(day=28) + timedelta(4)).replace(day=1)


def parse_interval(name: str, value: str) -> Interval | None:
    """Return None if `value` is not a date. `after:` includes the given day, and `before:` excludes it."""
    first, separator, last = value.lower().partition("..")
    opening = _parse_period(first) if first else (ALL_TIME[0], ALL_TIME[0])
    closing = _parse_period(last) if last else (ALL_TIME[1], ALL_TIME[1])
    if opening is None or closing is None or not (first or last):
        return None
    if separator:
        start, end = (opening[0], closing[1]) if opening[0] < closing[1] else (closing[0], opening[1])
    else:  # An age on its own extends to the present.
        start, end = (opening[0], ALL_TIME[1]) if _AGE_PATTERN.fullmatch(first) else opening
    return {"on": (start, end), "after": (start, ALL_TIME[1]), "before": (0, start)}[name]


def apply_date_filter(intervals: list[Interval], term: Term) -> list[Interval]:
    """Return the parts of `intervals` that the date filter `term` allows."""
    selected = []
    for value in term.values:
        if (interval := parse_interval(term.name, value)) is None:
            raise HistoryError(f"{term.name}: takes {HELP}, not {value!r}")
        selected.append(interval)
    return intersect_intervals(intervals, complement_intervals(selected) if term.negated else selected)


def _parse_period(value: str) -> Interval | None:
    """An age is an instant, which is returned as an empty interval."""
    if age := _AGE_PATTERN.fullmatch(value):
        instant = max(0, int(time.time() * 1000) - int(age[1]) * _MINUTES_BY_UNIT[age[2]] * 60_000)
        return instant, instant
    if value in ("today", "yesterday"):
        value = (date.today() - timedelta(value == "yesterday")).isoformat()
    match = re.fullmatch(r"([0-9]{4})(?:-([0-9]{1,2})(?:-([0-9]{1,2}))?)?", value)
    if not match:
        return None
    try:
        day = date(int(match[1]), int(match[2] or 1), int(match[3] or 1))
        after = (
            day + timedelta(1) if match[3] else get_next_month(day) if match[2] else date(day.year + 1, 1, 1)
        )
    except (ValueError, OverflowError):
        return None
    return get_day_start(day), get_day_start(after)


def intersect_intervals(left: Iterable[Interval], right: list[Interval]) -> list[Interval]:
    pairs = {(max(a[0], b[0]), min(a[1], b[1])) for a in left for b in right}
    return complement_intervals(complement_intervals([(start, end) for start, end in pairs if start < end]))


def complement_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    gaps, covered_until = [], 0
    for start, end in [*sorted(intervals), (ALL_TIME[1], ALL_TIME[1])]:
        if start > covered_until:
            gaps.append((covered_until, start))
        covered_until = max(covered_until, end)
    return gaps
