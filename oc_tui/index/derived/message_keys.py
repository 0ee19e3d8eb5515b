"""A message key is one integer that holds a session's rowid and a message's index, in that order."""

from oc_tui.models import MESSAGE_INDEX_BITS

MAX_MESSAGE_INDEX = 2**MESSAGE_INDEX_BITS - 1

REMOVED_MESSAGE_KEY = f"(:session_rowid << {MESSAGE_INDEX_BITS} | :message_index)"
"""SQL for the key of the message that a delete statement runs for."""


def build_message_key(session_rowid: int, message_index: int) -> int:
    return session_rowid << MESSAGE_INDEX_BITS | message_index


def split_message_key(message_key: int) -> tuple[int, int]:
    """Return the session's rowid and the message's index."""
    return message_key >> MESSAGE_INDEX_BITS, message_key & MAX_MESSAGE_INDEX


def build_key_range_sql(session_rowid: str, first_index: str = "0") -> str:
    """Return an SQL condition for a session's messages from `first_index` on. Both are SQL expressions."""
    base = f"{session_rowid} << {MESSAGE_INDEX_BITS}"
    return f"message_key BETWEEN ({base} | {first_index}) AND ({base} | {MAX_MESSAGE_INDEX})"
