"""Converts untrusted JSON values to the expected types, with a default for any other type."""

from datetime import UTC, datetime
from typing import Any

from oc_tui.text.sanitize import collapse_whitespace

JsonObject = dict[str, Any]

MAX_TIMESTAMP = 2**42 - 1
"""A time in the year 2109. The index stores timestamps in 42 bits."""
MAX_NAME_LENGTH = 400
NUMBER_TYPES = (int, float)
"""They are compared with `type`, because `isinstance` also accepts a bool."""


def as_object(value: object) -> JsonObject:
    return value if type(value) is dict else {}


def as_name(value: object) -> str:
    """Return a string or integer as one sanitized line of up to MAX_NAME_LENGTH characters; else empty."""
    if type(value) is not str:
        return str(value)[:MAX_NAME_LENGTH] if type(value) is int else ""
    if len(value) <= MAX_NAME_LENGTH and value.isprintable() and " " not in value:
        return value
    return collapse_whitespace(value[: 4 * MAX_NAME_LENGTH])[:MAX_NAME_LENGTH]


def as_count(value: Any) -> int:
    """Return a number in [0, 2**40) as an integer; otherwise 0."""
    return int(value) if type(value) in NUMBER_TYPES and 0 <= value < 2**40 else 0


def as_timestamp(value: Any) -> int:
    """Return epoch milliseconds for a number or an ISO 8601 string; otherwise 0."""
    if type(value) is str:
        try:
            parsed = datetime.fromisoformat(value)
        except ValueError:
            return 0
        value = round(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1000)
    return int(value) if type(value) in NUMBER_TYPES and 0 < value <= MAX_TIMESTAMP else 0
