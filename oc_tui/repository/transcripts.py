"""The messages of one session, loaded from the index on demand."""

from collections.abc import Iterator
from typing import Any

from oc_tui.errors import HistoryError
from oc_tui.index import catalog
from oc_tui.index.snapshot import Snapshot
from oc_tui.masking import extract_first_line
from oc_tui.models import (
    MAX_PROCESS_DISTANCE,
    MAX_RESULT_DISTANCE,
    PENDING_LABELS,
    Message,
    MessagePart,
    Session,
)

MAX_PREVIEW_DISTANCE = 200
MAX_PREVIEW_LENGTH = 400

PartLocation = tuple[int, int]
"""A message index and a part index."""


class Transcript:
    def __init__(self, snapshot: Snapshot, session: Session) -> None:
        self.session = session
        self._snapshot = snapshot
        self._chunk: tuple[int, list[bytes]] = (0, [])
        # Decoded messages of the last two chunks, since a call and its result can be in adjacent chunks.
        self._decoded: dict[int, Message] = {}
        self._previous_chunk_messages: dict[int, Message] = {}
        self._known_messages: dict[int, Message] = {}

    def __len__(self) -> int:
        return self.session.entry_count

    def __getitem__(self, message_index: int) -> Message:
        if message := self._find_decoded_message(message_index):
            return message
        message_index = range(len(self))[message_index]
        first_index, encoded_messages = self._chunk
        if not first_index <= message_index < first_index + len(encoded_messages):
            self._chunk = self._snapshot.load_chunk(self.session.rowid, message_index)
            first_index, encoded_messages = self._chunk
            self._previous_chunk_messages, self._decoded = self._decoded, {}
        message = catalog.decode_message(encoded_messages[message_index - first_index])
        abandoned_indexes, copy_ids = self._load_branches()
        if message_index in abandoned_indexes:
            message = message._replace(abandoned=True)
        if message_index in copy_ids:
            active_ids = (copy_id for copy_id, is_active in copy_ids[message_index].items() if is_active)
            message = message._replace(id=next(active_ids, message.id))
        self._decoded[message_index] = message
        return message

    def __iter__(self) -> Iterator[Message]:
        return map(self.__getitem__, range(len(self)))

    def set_known_message(self, message_index: int, message: Message) -> None:
        """Reuse a message from another Transcript of the same snapshot: decoding 10 MB takes 100 ms."""
        self._known_messages = {message_index: message}

    def list_message_ids(self, message_index: int) -> list[str]:
        """Return all ids of a message, oldest first. OpenClaw can append a message again with a new id."""
        first_index, encoded_messages = self._snapshot.load_chunk(self.session.rowid, message_index)
        original_id = catalog.decode_message(encoded_messages[message_index - first_index]).id
        return [original_id, *self._load_branches()[1].get(message_index, ())]

    def find_message_index(self, message_id: str) -> int | None:
        """Return the index of the message with this id, or of the only one with `message_id` as a prefix."""
        matches: dict[int, str] = {}
        for message_index, copy_ids in self._load_branches()[1].items():
            if message_id in copy_ids:
                return message_index
            for copy_id in copy_ids:
                if copy_id.startswith(message_id):
                    matches[message_index] = copy_id
        needle = message_id.encode(errors="replace")
        for first_index, encoded_messages in self._snapshot.scan_chunks(needle, self.session.rowid):
            for message_index, encoded in enumerate(encoded_messages, first_index):
                stored_id = catalog.decode_message(encoded).id if needle in encoded else ""
                if stored_id == message_id:
                    return message_index
                if stored_id.startswith(message_id):
                    matches.setdefault(message_index, stored_id)
        if len(matches) > 1:
            examples = ", ".join(list(matches.values())[:5])
            raise HistoryError(
                f"message id prefix {message_id!r} matches {len(matches)} messages in session "
                f"{self.session.id} ({examples}); use a longer prefix"
            )
        return next(iter(matches), None)

    def get_part(self, location: PartLocation) -> MessagePart:
        return self[location[0]].parts[location[1]]

    def find_result(self, message_index: int, call_id: str) -> PartLocation | None:
        """Return the location of the output of call `call_id`, which is in the message at `message_index`."""
        if not call_id:
            return None
        message = self[message_index]
        for part_index, part in enumerate(message.parts):
            if part.kind == "output" and part.call_id == call_id:
                return message_index, part_index
        indexes = range(message_index + 1, min(message_index + MAX_RESULT_DISTANCE + 1, len(self)))
        for location, part in self._scan_parts(indexes, call_id):
            # Some providers reuse call ids, so a later call with the same id ends the search.
            if part.call_id == call_id:
                return location if part.kind == "output" else None
        return None

    def find_call(self, message_index: int, part_index: int = 0) -> PartLocation | None:
        """Return the location of the call that a tool result answers. It is the inverse of `find_result`."""
        result = self[message_index]
        if result.role != "toolResult" or not (call_id := result.parts[part_index].call_id):
            return None
        indexes = range(message_index - 1, max(message_index - MAX_RESULT_DISTANCE - 1, -1), -1)
        for location, part in self._scan_parts(indexes, call_id):
            if part.call_id == call_id:
                is_inverse = self.find_result(location[0], call_id) == (message_index, part_index)
                return location if is_inverse and part.kind != "output" else None
        return None

    def find_process_parts(self, message_index: int, call_id: str) -> list[PartLocation]:
        """Return the locations of all outputs of a call, in order.

        The first is the call's own result. For a background command, its polls and its completion line
        follow, up to the first one that has an outcome.
        """
        result_location = self.find_result(message_index, call_id)
        if result_location is None:
            return []
        locations, result = [result_location], self.get_part(result_location)
        if result.starts_process:
            last_index = min(result_location[0] + MAX_PROCESS_DISTANCE, len(self) - 1)
            indexes = range(result_location[0] + 1, last_index + 1)
            for location, part in self._scan_parts(indexes, result.process_id):
                if part.kind == "output" and part.process_id == result.process_id:
                    if part.starts_process:  # The id was reused for another command.
                        break
                    locations.append(location)
                    if not part.is_running:
                        break
        return locations

    def find_final_result(self, message_index: int, call_id: str) -> PartLocation | None:
        """Return the location of the output that has the outcome of a call, or None if it is unknown."""
        locations = self.find_process_parts(message_index, call_id)
        return locations[-1] if locations and not self.get_part(locations[-1]).is_running else None

    def get_preview(self) -> str:
        """Return the first line of the last user or assistant text."""
        for message_index in range(len(self) - 1, max(len(self) - MAX_PREVIEW_DISTANCE, -1), -1):
            message = self[message_index]
            if message.label not in ("silent", *PENDING_LABELS) and not message.abandoned:
                for part in reversed(message.parts):
                    if part.kind in ("user", "assistant") and part.text.strip():
                        return extract_first_line(part.text, MAX_PREVIEW_LENGTH)
        return ""

    def _find_decoded_message(self, message_index: int) -> Message | None:
        return (
            self._decoded.get(message_index)
            or self._previous_chunk_messages.get(message_index)
            or self._known_messages.get(message_index)
        )

    def _load_branches(self) -> tuple[set[int], dict[int, Any]]:
        """Return the stored result of `BranchTree.resolve_branches`."""
        return self._snapshot.load_branches(self.session.rowid)

    def _scan_parts(self, message_indexes: range, value: str) -> Iterator[tuple[PartLocation, MessagePart]]:
        """Yield at least the parts that contain `value`. A message is decoded only if it does."""
        needle = value.encode(errors="replace")
        first_index, encoded_messages = self._chunk
        for message_index in message_indexes:
            if message_index not in self._known_messages:
                if not first_index <= message_index < first_index + len(encoded_messages):
                    first_index, encoded_messages = self._snapshot.load_chunk(
                        self.session.rowid, message_index
                    )
                if needle not in encoded_messages[message_index - first_index]:
                    continue
            for part_index, part in enumerate(self[message_index].parts):
                yield (message_index, part_index), part
