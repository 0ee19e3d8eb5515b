"""Groups a session's messages into passages, the context by which a message is also ranked.

A message's position depends only on earlier messages, so an append changes no existing document. A
passage is identified by its first message, so a fork has the passages of its parent.

A position is one integer. From the high bits down it holds the passage id, the slot within the passage,
and flags. Prompts and replies have consecutive even slots. The tool calls and outputs between two of them
share the odd slot in between.
"""

from oc_tui.models import PENDING_LABELS, VARIANT_BITS, Message

IS_PROMPT, IS_REPLY, HAS_COMMAND, IS_HEARTBEAT = 1, 2, 4, 8
IS_DIALOGUE = IS_PROMPT | IS_REPLY
FLAG_BITS = 4
SLOT_BITS = 8
PASSAGE_SHIFT = FLAG_BITS + SLOT_BITS

MIN_PASSAGE_LENGTH = 1000
"""A prompt starts a new passage once the current one has this many characters of dialogue."""
MAX_PASSAGE_LENGTH = 4000
"""From this length on, a reply starts a new passage too."""

_MAX_SLOT = 2**SLOT_BITS - 8
_PASSAGE_ID_MASK = 2**44 - 1

PassageState = tuple[int, int, int]
"""The passage id, the slot of its last prompt or reply, and its length."""


def advance_passage(
    state: PassageState | None, message: Message, flags: int, text_length: int
) -> tuple[int, PassageState | None]:
    """Return the position of `message` and the next state. `state` is None before the first message."""
    is_pending = message.label in PENDING_LABELS
    passage_id, slot, length = state or (0, 0, 0)
    length_limit = MIN_PASSAGE_LENGTH if flags & IS_PROMPT else MAX_PASSAGE_LENGTH
    is_full = flags & IS_DIALOGUE and (length >= length_limit or slot >= _MAX_SLOT)
    if state is None or is_pending or is_full:
        passage_id, slot, length = message.uid >> VARIANT_BITS & _PASSAGE_ID_MASK, 0, 0
    if flags & IS_DIALOGUE:
        slot, length = slot + 2, length + text_length
    own_slot = slot if flags & IS_DIALOGUE else slot + 1
    # Pending input is removed before the next append, so it must not affect later messages.
    next_state = state if is_pending else (passage_id, slot, length)
    return passage_id << PASSAGE_SHIFT | own_slot << FLAG_BITS | flags, next_state
