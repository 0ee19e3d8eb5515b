"""A cache between the layout and the index, so that drawing a frame needs no engine call."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from oc_tui.history import History, Transcript
from oc_tui.models import CALL_KINDS, Message, MessagePart, Session
from oc_tui.ui.transcript.tool_views import ToolView, create_tool_view

PartLocation = tuple[int, int]
"""Message index and part index."""

_MAX_CACHED_MESSAGE_COUNT = 2000
_MAX_CACHED_CHARACTER_COUNT = 16_000_000
_MAX_PREFETCHED_CHARACTER_COUNT = 1_000_000
_MAX_RETAINED_CHARACTER_COUNT = 500_000
_MAX_RETAINED_READER_COUNT = 6


@dataclass
class ToolCall:
    """A call with its outputs: the result, then the polls of a background command."""

    part: MessagePart
    outputs: list[tuple[PartLocation, MessagePart]]

    @cached_property
    def view(self) -> ToolView:
        return create_tool_view(self.part, self.outputs[0][1] if self.outputs else None)


class CachingTranscriptReader:
    """Caches messages and the links between calls and results. Workers fill it ahead of the UI thread."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.prefetched_range = range(0)
        self.usage_label: str | None = None
        self.stars: dict[int, bool] = {}
        """Whether a message is starred, by index. `ScrollTarget.load_labels` sets it and `usage_label`."""
        self._messages: dict[int, Message] = {}
        self._calls: dict[PartLocation, ToolCall] = {}
        self._call_locations: dict[PartLocation, PartLocation | None] = {}
        self.character_count = 0

    def __len__(self) -> int:
        return len(self.transcript)

    def get_message(self, message_index: int) -> Message:
        message = self._messages.get(message_index)
        if message is None:
            is_full = self.character_count > _MAX_CACHED_CHARACTER_COUNT
            if is_full or len(self._messages) > _MAX_CACHED_MESSAGE_COUNT:
                self._messages, self._calls, self._call_locations = {}, {}, {}
                self.character_count, self.prefetched_range = 0, range(0)
            message = self._messages[message_index] = self.transcript[message_index]
            self.character_count += _count_characters(message)
        return message

    def get_part(self, location: PartLocation) -> MessagePart:
        return self.get_message(location[0]).parts[location[1]]

    def get_tool_call(self, location: PartLocation) -> ToolCall:
        call = self._calls.get(location)
        if call is None:
            part = self.get_part(location)
            output_locations = self.transcript.find_process_parts(location[0], part.call_id)
            outputs = [(output, self.get_part(output)) for output in output_locations]
            call = self._calls[location] = ToolCall(part, outputs)
        return call

    def find_call(self, output: PartLocation) -> PartLocation | None:
        """Return the location of the call whose result is at `output`, if there is one."""
        locations = self._call_locations
        if output not in locations:
            message_index, message = output[0], self.get_message(output[0])
            if message.role == "toolResult":
                locations[output] = self.transcript.find_call(*output)
            else:
                calls = (
                    (message_index, part_index)
                    for part_index, part in enumerate(message.parts)
                    if part.kind in CALL_KINDS
                )
                matching_calls = (
                    call for call in calls if output in dict(self.get_tool_call(call).outputs[:1])
                )
                locations[output] = next(matching_calls, None)
        return locations[output]

    def prefetch_messages(self, center_index: int, distance: int) -> None:
        """Load the messages up to `distance` from `center_index`, stopping early after a large one."""
        for direction in (1, -1):
            character_count = 0
            for message_index in range(center_index, center_index + direction * distance, direction):
                if 0 <= message_index < len(self) and character_count < _MAX_PREFETCHED_CHARACTER_COUNT:
                    character_count += _count_characters(self._load_with_links(message_index))
        self.prefetched_range = range(center_index - distance, center_index + distance)

    def _load_with_links(self, message_index: int) -> Message:
        message = self.get_message(message_index)
        for part_index, part in enumerate(message.parts):
            if part.kind in CALL_KINDS:
                self.get_tool_call((message_index, part_index))
            elif part.kind == "output":
                self.find_call((message_index, part_index))
        return message


_recent_readers: WeakKeyDictionary[History, list[CachingTranscriptReader]] = WeakKeyDictionary()


def open_reader(history: History, session: Session) -> CachingTranscriptReader:
    """Return a reader for `session`, reusing a recent one: consecutive previews often share a session."""
    readers = _recent_readers.get(history, [])
    reader = next((reader for reader in readers if reader.transcript.session == session), None)
    if reader is None:
        reader = CachingTranscriptReader(history.open_transcript(session))
    small_readers = [
        other
        for other in readers
        if other is not reader and other.character_count < _MAX_RETAINED_CHARACTER_COUNT
    ]
    _recent_readers[history] = [reader, *small_readers][:_MAX_RETAINED_READER_COUNT]
    return reader


def _count_characters(message: Message) -> int:
    return sum(len(part.text) for part in message.parts)
