"""Positions at which a transcript is opened. These functions read messages, so call them in a worker."""

from bisect import bisect_left
from typing import NamedTuple

from oc_tui.history import History, Transcript
from oc_tui.models import CALL_KINDS, Command, SearchHit, Session
from oc_tui.ui.transcript.blocks import BlockBuilder, is_routine_heartbeat
from oc_tui.ui.transcript.models import (
    HEADER_INDEX,
    HEADER_SUBROW,
    Block,
    BlockKey,
    TextPosition,
    ViewOptions,
)
from oc_tui.ui.transcript.reader import CachingTranscriptReader, open_reader
from oc_tui.ui.transcript.usage import describe_session_usage

MAX_TURN_DISTANCE = 2000

_SCREEN_ROW_COUNT = 44
_ESTIMATED_ROW_LENGTH = 100
_CONTEXT_LENGTHS = ((40, 40), (0, 40), (0, 16))
"""The lengths of text before and after a match by which it is found again in a tool view, in order."""


class ScrollTarget:
    """`position` is None for the end of the transcript. `expanded` and `stored_keys` are as in ViewOptions.

    With `is_message_start`, the message at `position` is displayed from its header, at the top.
    """

    def __init__(
        self,
        source: Transcript | CachingTranscriptReader,
        position: TextPosition | None = None,
        *,
        is_message_start: bool = False,
    ) -> None:
        self.reader = (
            source if isinstance(source, CachingTranscriptReader) else CachingTranscriptReader(source)
        )
        self.transcript = self.reader.transcript
        self.position, self.is_message_start = position, is_message_start
        self.expanded: dict[BlockKey, bool] = {}
        self.stored_keys: frozenset[BlockKey] = frozenset()
        self._preloaded_indexes: set[int] = set()

    def load_labels(self, history: History) -> "ScrollTarget":
        """Load the session's cost and the preloaded messages' stars for the first frame, and return self."""
        reader, session = self.reader, self.transcript.session
        if reader.usage_label is None:
            reader.usage_label = describe_session_usage(history, session)
        for message_index in self._preloaded_indexes - reader.stars.keys():
            reader.stars[message_index] = history.is_starred(session, message_index)
        return self

    def preload_messages(self) -> "ScrollTarget":
        """Read and parse the messages of about one screen around `position`, and return self."""
        builder = BlockBuilder(self.reader, ViewOptions(expanded=self.expanded))
        position = self.position or TextPosition(len(self.reader))
        is_centered = self.position is not None and not self.is_message_start
        max_row_count = _SCREEN_ROW_COUNT // 2 if is_centered else _SCREEN_ROW_COUNT
        later_indexes = range(position.message_index, len(self.reader))
        earlier_indexes = range(min(position.message_index, len(self.reader) - 1), -1, -1)
        for message_indexes, is_later in ((later_indexes, True), (earlier_indexes, False)):
            row_count = 0
            for message_index in message_indexes:
                blocks = builder.build_blocks(message_index)
                self._preloaded_indexes.update(block.message_index for block in blocks)
                row_count += sum(_estimate_row_count(block, position, is_later) for block in blocks)
                if row_count >= max_row_count:
                    break
        return self


def _estimate_row_count(block: Block, position: TextPosition, is_later: bool) -> int:
    """Estimate the rows of `block` after `position` if `is_later`, and otherwise before it."""
    start, end = block.start, block.end if block.shows_text else block.start
    if block.key == position.key:
        start, end = (max(start, position.offset), end) if is_later else (start, min(end, position.offset))
    elif (block.key > position.key) != is_later:
        return 0
    end = min(end, start + _SCREEN_ROW_COUNT * _ESTIMATED_ROW_LENGTH)
    line_count = block.content.text.count("\n", start, end)
    return 1 + block.has_gap + max(line_count, (end - start) // _ESTIMATED_ROW_LENGTH)


def create_end_target(transcript: Transcript) -> ScrollTarget:
    return ScrollTarget(transcript).preload_messages()


def create_start_target(transcript: Transcript, message_index: int = 0) -> ScrollTarget:
    """Return the target that displays the message at `message_index` at the top."""
    return ScrollTarget(transcript, TextPosition(message_index), is_message_start=True).preload_messages()


def create_date_target(transcript: Transcript, timestamp_ms: int) -> ScrollTarget:
    """Return the target for the first message at or after `timestamp_ms`, or else for the end."""
    index = bisect_left(range(len(transcript)), timestamp_ms, key=lambda index: transcript[index].timestamp)
    return (
        create_start_target(transcript, index) if index < len(transcript) else create_end_target(transcript)
    )


def create_hit_target(history: History, hit: SearchHit) -> ScrollTarget:
    reader = open_reader(history, hit.session)
    if reader.transcript.session == hit.session:  # Otherwise the hit is from an older snapshot.
        reader.transcript.set_known_message(hit.message_index, hit.message)
    return create_message_target(reader, hit.message_index, hit.part_index, *hit.span).load_labels(history)


def create_command_target(history: History, command: Command) -> ScrollTarget:
    """Return the target for the call of `command` and its output, or for the code block suggesting it."""
    reader, location = open_reader(history, command.session), (command.message_index, command.part_index)
    part = reader.get_part(location)
    offsets = (start for start, _, text in part.suggested_commands if text.strip() == command.text.strip())
    target = create_message_target(reader, *location, next(offsets, 0))
    if part.kind == "command":
        target.expanded = {key: True for key, is_expanded in target.expanded.items() if is_expanded}
    return target.load_labels(history)


def create_message_target(
    source: Transcript | CachingTranscriptReader,
    message_index: int,
    part_index: int = 0,
    offset: int = 0,
    end: int | None = None,
) -> ScrollTarget:
    """Return the target for `offset` in the text of a part, with the blocks that hide it expanded.

    If the view of a tool omits the text from `offset` to `end`, the part is displayed as stored.
    """
    target = ScrollTarget(source)
    reader, key = target.reader, (message_index, part_index, 0)
    parts = reader.get_message(message_index).parts
    kind = parts[part_index].kind if part_index < len(parts) else ""
    if kind == "output" and (call_location := reader.find_call((message_index, part_index))):
        key = (*call_location, 1)
    elif kind in CALL_KINDS:  # A long output would push the following reply off the screen.
        output_count = len(reader.get_tool_call((message_index, part_index)).outputs)
        target.expanded = {(message_index, part_index, number + 1): False for number in range(output_count)}
    target.expanded[key[0], HEADER_INDEX, 0] = True
    if kind != "metadata":
        target.expanded |= {(key[0], key[1], 0): True, key: True}
    target.position = TextPosition(*key, offset)
    if kind == "command" and not (offset or end):
        target.position = TextPosition(*key, 0, HEADER_SUBROW)
    elif kind in ("call", "output"):
        _move_into_tool_view(target, key, offset, offset if end is None else end)
    return target.preload_messages()


def _move_into_tool_view(target: ScrollTarget, key: BlockKey, start: int, end: int) -> None:
    """Convert the span `start:end` of a part's text to a position in the text that its view displays."""
    blocks = BlockBuilder(target.reader, ViewOptions(expanded=target.expanded)).build_blocks(key[0])
    block = next(block for block in blocks if block.key == key)
    source, displayed_text = block.part.text if block.part else "", block.content.text
    if source is displayed_text or displayed_text.startswith(source):
        return
    header_position = TextPosition(*key, 0, HEADER_SUBROW)
    if end == 0:
        target.position = header_position
        return
    line_start, line_end = source.rfind("\n", 0, start) + 1, source.find("\n", start)
    line_end = len(source) if line_end < 0 else line_end
    spans = [
        (max(line_start, start - before), min(line_end, max(end, start + after)))
        for before, after in _CONTEXT_LENGTHS
    ]
    for left, right in [*spans, (start, end)]:
        if left < right and source[left:right] in block.summary:
            target.position = header_position
            return
        if left < right and (index := displayed_text.find(source[left:right])) >= 0:
            target.position = TextPosition(*key, index + start - left)
            return
    target.stored_keys = frozenset([key])


def find_adjacent_turn(
    transcript: Transcript, message_index: int, direction: int, shows_heartbeats: bool
) -> int:
    """Return the index of the next user message in `direction`.

    If there is none within MAX_TURN_DISTANCE, return the index of the last message that was checked.
    """
    stop_index = max(-1, min(message_index + direction * MAX_TURN_DISTANCE, len(transcript)))
    index = message_index
    for index in range(message_index + direction, stop_index, direction):
        message = transcript[index]
        if message.role == "user" and (shows_heartbeats or not is_routine_heartbeat(message)):
            break
    return index


class Bookmark(NamedTuple):
    """A position that can be found again in a later snapshot, in which its message may have moved."""

    session: Session
    message_id: str
    position: TextPosition | None
    expanded: tuple[tuple[BlockKey, bool], ...] = ()
    stored_keys: frozenset[BlockKey] = frozenset()

    def measure_shift(self, transcript: Transcript) -> int:
        """Return the index of the message in `transcript` minus its index when the bookmark was created."""
        if self.position is None:
            return 0
        old_index = self.position.message_index
        if 0 <= old_index < len(transcript) and transcript[old_index].id == self.message_id:
            return 0
        new_index = transcript.find_message_index(self.message_id) if self.message_id else None
        return (max(0, min(old_index, len(transcript) - 1)) if new_index is None else new_index) - old_index

    def create_target(self, transcript: Transcript) -> ScrollTarget:
        shift = self.measure_shift(transcript)
        position = self.position and self.position._replace(message_index=self.position.message_index + shift)
        options = ViewOptions(expanded=dict(self.expanded), stored_keys=self.stored_keys).shift_messages(
            shift
        )
        target = ScrollTarget(transcript, position)
        target.expanded, target.stored_keys = dict(options.expanded), options.stored_keys
        return target.preload_messages()
