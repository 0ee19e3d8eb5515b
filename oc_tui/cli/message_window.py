"""Selects a range of a transcript's messages, reading no more of it than necessary."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from oc_tui.export.messages import TOOL_KINDS, filter_parts, load_message, load_messages, restore_raw_text
from oc_tui.models import PENDING_LABELS, Message

if TYPE_CHECKING:
    from oc_tui.history import Transcript


class MessageFilter(NamedTuple):
    """Empty `roles` selects all roles, and `tool` includes `toolResult`."""

    tools: bool = False
    thinking: bool = False
    heartbeats: bool = False
    roles: tuple[str, ...] = ()
    raw: bool = False

    def apply(self, message: Message, omitted_flags: set[str]) -> Message | None:
        """Return the selected parts of `message`. Add each flag that would show more to `omitted_flags`."""
        if message.label in PENDING_LABELS or (
            self.roles and message.role.removesuffix("Result") not in self.roles
        ):
            return None
        if message.label == "silent" and not self.heartbeats:
            omitted_flags.add("heartbeats")
            return None
        if self.raw:
            message = restore_raw_text(message)
        for part in message.parts:
            if part.kind in TOOL_KINDS and not self.tools:
                omitted_flags.add("tools")
            elif part.kind == "thinking" and not self.thinking:
                omitted_flags.add("thinking")
        return filter_parts(message, tools=self.tools, thinking=self.thinking)

    def load_unfiltered_message(self, transcript: "Transcript", message_index: int) -> Message:
        message = load_message(transcript, message_index)
        return restore_raw_text(message) if self.raw else message


class MessageWindow(NamedTuple):
    """`earlier_id` and `later_id` identify the nearest messages outside the window."""

    messages: Iterable[Message]
    omitted_flags: set[str]
    earlier_id: str | None = None
    later_id: str | None = None


def select_tail(
    transcript: "Transcript", message_filter: MessageFilter, limit: int, offset: int = 0
) -> MessageWindow:
    omitted_flags: set[str] = set()
    newest_first = _filter_messages(
        transcript, range(len(transcript) - 1, -1, -1), message_filter, omitted_flags
    )
    later_id = None
    for message in islice(newest_first, offset):
        later_id = message.id
    omitted_flags.clear()
    messages = list(islice(newest_first, limit + 1))
    return MessageWindow(messages[:limit][::-1], omitted_flags, _get_first_id(messages[limit:]), later_id)


def select_around(
    transcript: "Transcript", message_filter: MessageFilter, limit: int, target_index: int
) -> MessageWindow:
    """Center the window on the unfiltered message at `target_index`, as far as the ends allow."""
    omitted_flags: set[str] = set()
    preceding_messages, following_messages = (
        list(islice(_filter_messages(transcript, message_indexes, message_filter, omitted_flags), limit))
        for message_indexes in (range(target_index - 1, -1, -1), range(target_index + 1, len(transcript)))
    )
    earlier_count = min(len(preceding_messages), max((limit - 1) // 2, limit - 1 - len(following_messages)))
    later_count = limit - 1 - earlier_count
    target = message_filter.load_unfiltered_message(transcript, target_index)
    return MessageWindow(
        [*preceding_messages[:earlier_count][::-1], target, *following_messages[:later_count]],
        omitted_flags,
        _get_first_id(preceding_messages[earlier_count:]),
        _get_first_id(following_messages[later_count:]),
    )


def select_all(
    transcript: "Transcript", message_filter: MessageFilter, target_index: int | None
) -> MessageWindow:
    """Return a lazy window: `omitted_flags` is complete once its messages have been consumed."""
    omitted_flags: set[str] = set()
    messages = (
        message_filter.load_unfiltered_message(transcript, message_index)
        if message_index == target_index
        else message_filter.apply(message, omitted_flags)
        for message_index, message in enumerate(load_messages(transcript))
    )
    return MessageWindow(filter(None, messages), omitted_flags)


def list_pending_inputs(transcript: "Transcript") -> list[Message]:
    start_index = len(transcript)
    while start_index and transcript[start_index - 1].label in PENDING_LABELS:
        start_index -= 1
    return list(load_messages(transcript, range(start_index, len(transcript))))


def _filter_messages(
    transcript: "Transcript", message_indexes: range, message_filter: MessageFilter, omitted_flags: set[str]
) -> Iterator[Message]:
    messages = load_messages(transcript, message_indexes)
    return filter(None, (message_filter.apply(message, omitted_flags) for message in messages))


def _get_first_id(messages: list[Message]) -> str | None:
    return messages[0].id if messages else None
