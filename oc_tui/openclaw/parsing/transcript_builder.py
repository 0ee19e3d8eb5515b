"""Builds the ordered, deduplicated messages of one session from its entries."""

import json
import re
import zlib
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from oc_tui.masking import extract_first_line
from oc_tui.models import MESSAGE_INDEX_BITS, VARIANT_BITS, Message, PositionedMessage, ReadError
from oc_tui.openclaw.json_values import MAX_NAME_LENGTH, JsonObject, as_name, as_object, as_timestamp
from oc_tui.openclaw.models import SessionMetadata
from oc_tui.openclaw.parsing.branches import NO_INDEX, BranchTree
from oc_tui.openclaw.parsing.entries import EntryParser, ParsedEntry, get_entry_timestamp
from oc_tui.openclaw.parsing.resumable_dict import ResumableDict
from oc_tui.openclaw.parsing.user_messages import UserMessage

MAX_MIRROR_DISTANCE = 50
"""The largest number of replies between a delivery mirror and its original."""

_DAY_MS = 86_400_000
_HASH_BITS = 54 - VARIANT_BITS
_SLASH_COMMAND = r"/[a-z_]+(?:@\w+)?(?: \S+)?\s*$"


class TranscriptSummary(NamedTuple):
    """The session properties that a transcript itself provides.

    `first_prompt` and `first_reply` are single lines for use as a title. `task_name` is the name of the cron
    job or hook that sent the first prompt. `cwd` and `parent_path` are from the header. `child_keys` and
    `child_ids` identify the subagent sessions whose reports the transcript contains.
    """

    has_header: bool = False
    started_at: int = 0
    updated_at: int = 0
    message_count: int = 0
    first_prompt: str = ""
    first_reply: str = ""
    task_name: str = ""
    job_id: str = ""
    model: str = ""
    parent_path: str = ""
    cwd: str = ""
    child_keys: tuple[str, ...] = ()
    child_ids: tuple[str, ...] = ()
    has_last_reply_failed: bool = False


class _BuilderState(NamedTuple):
    """All that a MessageSequenceBuilder needs to resume, as built-in values."""

    entry_count: int
    summary: dict[str, Any]
    known_messages: Any
    reply_digests: list[int]
    mirror_digests: list[int]
    previous_reply_digest: int
    secondary_entry_ids: set[str]
    is_in_heartbeat: bool
    tree: dict[str, Any]
    parser: dict[str, Any]


def compute_text_digest(text: str) -> int:
    """Return a 63-bit digest of `text`."""
    data = text.encode(errors="replace")
    if len(data) > 512:  # CRC-32 is five times as fast as BLAKE2, but too short to be the whole digest.
        data = b"%d %d %b%b" % (len(data), zlib.crc32(data), data[:100], data[-100:])
    return int.from_bytes(blake2b(data, digest_size=8).digest()) >> 1


class MessageSequenceBuilder:
    """Accepts the entries of one session in order. It can resume from an exported state after an append."""

    def __init__(self, agent: str, session_id: str) -> None:
        self.agent, self.session_id = agent, session_id
        self.entry_count = 0
        self.tree = BranchTree()
        self._parser = EntryParser()
        self._summary: dict[str, Any] = TranscriptSummary()._asdict()
        # By identity: the text length and the message index in one int, which takes a quarter of a tuple.
        self._known_messages = ResumableDict[int]()
        self._reply_digests: list[int] = []
        self._mirror_digests: list[int] = []
        self._previous_reply_digest = 0
        self._secondary_entry_ids: set[str] = set()
        self._is_in_heartbeat = False

    def export_state(self) -> dict[str, Any]:
        return _BuilderState(
            entry_count=self.entry_count,
            summary=self._summary,
            known_messages=self._known_messages.export_state(),
            reply_digests=self._reply_digests,
            mirror_digests=self._mirror_digests,
            previous_reply_digest=self._previous_reply_digest,
            secondary_entry_ids=self._secondary_entry_ids,
            is_in_heartbeat=self._is_in_heartbeat,
            tree=self.tree.export_state(),
            parser=self._parser.export_state(),
        )._asdict()

    def restore_state(self, exported_state: dict[str, Any]) -> None:
        state = _BuilderState(**exported_state)
        self.entry_count = state.entry_count
        self._summary = state.summary
        self._known_messages = ResumableDict(state.known_messages)
        self._reply_digests = state.reply_digests
        self._mirror_digests = state.mirror_digests
        self._previous_reply_digest = state.previous_reply_digest
        self._secondary_entry_ids = state.secondary_entry_ids
        self._is_in_heartbeat = state.is_in_heartbeat
        self.tree.restore_state(state.tree)
        self._parser.restore_state(state.parser)

    def get_summary(self) -> TranscriptSummary:
        return TranscriptSummary(**self._summary)

    def list_read_errors(self, path: str) -> list[ReadError]:
        """Return an error for each unknown block type in the entries so far, attributed to `path`."""
        return [
            ReadError(path, f"content blocks of unknown type {block_type!r} are not searchable", block_count)
            for block_type, block_count in self._parser.unknown_block_counts.items()
        ]

    def is_in_order(self, entry: JsonObject) -> bool:
        """Return whether `entry`, appended to the primary source, follows all entries of other sources."""
        if not self._secondary_entry_ids:
            return True
        timestamp = as_timestamp(entry.get("timestamp")) or get_entry_timestamp(entry)
        is_latest: bool = timestamp >= self._summary["updated_at"]
        return is_latest and as_name(entry.get("id")) not in self._secondary_entry_ids

    def add_entry(self, entry: JsonObject, is_primary: bool = True) -> PositionedMessage | None:
        """Return the message in `entry`, or None if it has none or is a copy of an earlier one."""
        entry_id, parsed = as_name(entry.get("id")), self._parser.parse_entry(entry)
        if not is_primary:
            self._secondary_entry_ids.add(entry_id)
        if parsed is None:
            if entry.get("type") == "session":
                self._read_header(entry)
            elif is_primary:
                self.tree.add_entry(entry, entry_id, NO_INDEX)
            return None
        text = "\0".join([part.text for part in parsed.parts if part.kind != "metadata"])
        timestamp = get_entry_timestamp(entry)
        identity_text = parsed.identity or text + "".join([part.call_id for part in parsed.parts])
        if not timestamp:
            identity_text += entry_id or f"{self.session_id} {self.entry_count}"
        identity = self._compute_identity(parsed.role, timestamp, identity_text)
        known_length, message_index = -1, NO_INDEX
        # A copy has the time of its original, so the lookup for an appended message is rarely needed.
        if timestamp <= self._summary["updated_at"] and (known := self._known_messages[identity]) is not None:
            known_length, message_index = divmod(known, 1 << MESSAGE_INDEX_BITS)
        positioned_message = None
        # OpenClaw appends a truncated copy of a long result. The longer text is the one that is kept.
        if len(text) > known_length and (
            deduplicated_message := parsed
            if parsed.role == "toolResult"
            else self._remove_repeated_reply(parsed)
        ):
            positioned_message = self._append_message(
                deduplicated_message, entry_id, timestamp, identity, compute_text_digest(text)
            )
            message_index = positioned_message.message_index
            self._known_messages[identity] = len(text) << MESSAGE_INDEX_BITS | message_index
        if is_primary:
            # A mirror was delivered to a channel, so it is never abandoned, whichever branch it is on.
            tree_index = NO_INDEX if parsed.copy_kind == "mirror" else message_index
            self.tree.add_entry(entry, entry_id, tree_index, is_copy=positioned_message is None)
        return positioned_message

    def build_pending_messages(self, metadata: SessionMetadata) -> Iterator[PositionedMessage]:
        """Yield the inputs that were never written to the transcript. The builder's state is unchanged."""
        message_index = self.entry_count
        for input_id, label, timestamp, encoded_message in metadata.pending_inputs:
            fields = _decode_object(encoded_message)
            entry = {"type": "message", "message": fields | {"role": "user"}}
            if fields and (parsed := EntryParser().parse_entry(entry)):
                identity_text = f"{self.session_id} {input_id} {message_index} {label}"
                uid = self._compute_identity("pending", timestamp, identity_text) << VARIANT_BITS
                message = _build_message(parsed._replace(label=label), input_id, timestamp, False, uid)
                yield PositionedMessage(message_index, message, compute_text_digest(identity_text))
                message_index += 1

    def _compute_identity(self, role: str, timestamp: int, identity_text: str) -> int:
        """The day is in the high bits, so that the catalog rows of a session are adjacent."""
        digest = compute_text_digest(f"{self.agent} {role} {timestamp} {identity_text}")
        return (timestamp // _DAY_MS % 512) << _HASH_BITS | digest & ((1 << _HASH_BITS) - 1)

    def _remove_repeated_reply(self, parsed: ParsedEntry) -> ParsedEntry | None:
        """Return `parsed` without reply text that an earlier message has, or None if nothing is left."""
        if parsed.role == "user":
            self._previous_reply_digest = 0
        replies = [part.text.strip() for part in parsed.parts if part.kind == "assistant"]
        if not replies:
            return parsed
        digests = list(map(compute_text_digest, replies))
        if parsed.copy_kind == "mirror":
            if all(digest in self._reply_digests for digest in digests):
                return None
            self._mirror_digests = (self._mirror_digests + digests)[-MAX_MIRROR_DISTANCE:]
            return parsed
        if parsed.role == "tool" and digests[0] in self._mirror_digests:
            # The mirror of a nested `message` call is stored before the call.
            self._mirror_digests.remove(digests[0])
            return parsed._replace(parts=parsed.parts[1:])
        reply_digest = digests[0] if len(digests) == 1 else compute_text_digest("\n\n".join(replies))
        if parsed.copy_kind == "cli" and reply_digest == self._previous_reply_digest:
            return None
        self._previous_reply_digest = reply_digest
        self._reply_digests += digests
        del self._reply_digests[:-MAX_MIRROR_DISTANCE]
        return parsed

    def _append_message(
        self, parsed: ParsedEntry, entry_id: str, timestamp: int, identity: int, text_digest: int
    ) -> PositionedMessage:
        summary = self._summary
        timestamp = timestamp or summary["updated_at"] or summary["started_at"]
        if parsed.user_message:
            self._is_in_heartbeat = parsed.label == "silent"
            self._summarize_user_message(parsed.user_message)
        elif parsed.label == "reset":
            self._is_in_heartbeat = False
        elif not (summary["first_prompt"] or summary["first_reply"] or parsed.label):
            reply = next((part.text for part in parsed.parts if part.kind == "assistant"), "")
            summary["first_reply"] = _extract_title(reply)
        if parsed.role != "system":
            summary["message_count"] += 1
        if not summary["started_at"]:
            summary["started_at"] = timestamp
        if timestamp > summary["updated_at"]:
            summary["updated_at"] = timestamp
        if parsed.model:
            summary["model"] = parsed.model
        if parsed.usage:
            summary["has_last_reply_failed"] = parsed.label in ("error", "aborted")
        is_heartbeat = self._is_in_heartbeat and parsed.role != "system" and parsed.copy_kind != "mirror"
        uid = identity << VARIANT_BITS | text_digest & (2**VARIANT_BITS - 1)
        message = _build_message(parsed, entry_id, timestamp, is_heartbeat, uid)
        self.entry_count += 1
        return PositionedMessage(self.entry_count - 1, message, text_digest)

    def _summarize_user_message(self, message: UserMessage) -> None:
        summary, turn = self._summary, message.turn
        if not summary["first_prompt"] and not re.match(_SLASH_COMMAND, message.prompt):
            summary["first_prompt"] = _extract_title(message.prompt)
            summary["task_name"] = as_name(turn.task_name) or summary["task_name"]
            summary["job_id"] = as_name(turn.job_id) or summary["job_id"]
        for field, values in (("child_keys", turn.child_keys), ("child_ids", turn.child_ids)):
            if values:
                summary[field] = tuple(dict.fromkeys([*summary[field], *map(as_name, values)]))

    def _read_header(self, entry: JsonObject) -> None:
        summary = self._summary
        if not summary["has_header"]:
            summary["has_header"] = True
            summary["started_at"] = as_timestamp(entry.get("timestamp")) or summary["started_at"]
            summary["parent_path"] = as_name(entry.get("parentSession")).replace("\\", "/")
            summary["cwd"] = as_name(entry.get("cwd"))


def _extract_title(text: str) -> str:
    return extract_first_line(text, MAX_NAME_LENGTH).lstrip("# ")


def _decode_object(encoded: bytes) -> JsonObject:
    try:
        return as_object(json.loads(encoded.decode(errors="replace")))  # orjson rejects unpaired surrogates.
    except (ValueError, RecursionError):
        return {}


def _build_message(
    parsed: ParsedEntry, entry_id: str, timestamp: int, is_heartbeat: bool, uid: int
) -> Message:
    """An entry without an id gets one from its identity, which stays the same if the file is trimmed."""
    return Message(
        entry_id or f"{uid >> VARIANT_BITS & (2**40 - 1):010x}",
        parsed.role,
        timestamp,
        tuple(parsed.parts),
        parsed.usage,
        parsed.model,
        parsed.user_message.sender if parsed.user_message else "",
        parsed.label,
        is_heartbeat,
        uid,
        False,
        parsed.raw_text,
        parsed.provider,
    )
