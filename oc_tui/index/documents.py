"""Converts messages to the field values of text index documents. It has no access to the index."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from oc_tui.index import passages, text_schema
from oc_tui.index.common_substrings import find_common_substrings
from oc_tui.index.message_content import (
    SEARCHABLE_KIND_BY_PART_KIND,
    MessageFacets,
    build_facets,
    find_shell_commands,
)
from oc_tui.index.punctuation import find_punctuation_contexts, find_symbols
from oc_tui.models import Message, PositionedMessage
from oc_tui.text.normalize import (
    BREAK_TOKEN,
    contains_cjk,
    get_cjk_run_pattern,
    normalize_text,
    separate_tokens,
    split_long_tokens,
)

CHAT_KINDS = frozenset({"user", "assistant", "command"})
"""The searchable kinds that are indexed in CHAT_FIELD."""

_LETTERS = b"abcdefghijklmnopqrstuvwxyz"
_PART_SEPARATOR = f" {BREAK_TOKEN} "
_FLAG_BY_KIND = {"user": passages.IS_PROMPT, "assistant": passages.IS_REPLY, "command": 0}

_find_dotted_numbers = re.compile(text_schema.DOTTED_NUMBER_PATTERN).findall
_encode_facets = lru_cache(4096)(MessageFacets.encode)


class DocumentBuilder:
    """Processes the messages of one session in order. `state` is an earlier result of `export_state`."""

    def __init__(self, session_rowid: int, state: Any = None) -> None:
        self._session_rowid = session_rowid
        self._passage_state: passages.PassageState | None = state

    def export_state(self) -> Any:
        return self._passage_state

    def build_documents(self, batch: Sequence[PositionedMessage]) -> list[dict[str, Any]]:
        """Return the values of each document by field."""
        return [self._build_document(message, text_digest) for _, message, text_digest in batch]

    def _build_document(self, message: Message, text_digest: int) -> dict[str, Any]:
        commands = find_shell_commands(message)
        flags = passages.HAS_COMMAND * bool(commands) | passages.IS_HEARTBEAT * message.heartbeat
        chat_texts, non_chat_texts = [], []
        for part in message.parts:
            kind = SEARCHABLE_KIND_BY_PART_KIND.get(part.kind)
            if kind in _FLAG_BY_KIND:
                chat_texts.append(normalize_text(part.text))
                flags |= _FLAG_BY_KIND[kind]
            elif kind:
                non_chat_texts.append(normalize_text(part.text))
        chat, non_chat_text = _PART_SEPARATOR.join(chat_texts), "\n".join(non_chat_texts)
        all_text = f"{chat} {non_chat_text}"
        position, self._passage_state = passages.advance_passage(
            self._passage_state, message, flags, len(chat)
        )
        fields: dict[str, Any] = {
            text_schema.UID_FIELD: message.uid,
            text_schema.DIGEST_FIELD: text_digest,
            text_schema.SESSION_SET_FIELD: self._session_rowid,
            text_schema.TIME_FIELD: message.timestamp,
            text_schema.POSITION_FIELD: position,
            text_schema.FACETS_FIELD: _encode_facets(build_facets(message, len(commands))),
            text_schema.ABSENT_LETTERS_FIELD: _find_absent_letters(all_text),
            text_schema.COMMON_SUBSTRING_FIELD: " ".join(find_common_substrings(all_text)),
            text_schema.PUNCTUATION_FIELD: " ".join(
                find_punctuation_contexts(all_text) | find_symbols(all_text)
            ),
        }
        if chat:
            fields[text_schema.CHAT_FIELD] = separate_tokens(chat)
            fields[text_schema.PASSAGE_FIELD] = position >> passages.PASSAGE_SHIFT
        if non_chat_text:
            if contains_cjk(non_chat_text):
                segments = get_cjk_run_pattern().split(non_chat_text)
                non_chat_text = " ".join(segments[::2])
                fields[text_schema.NON_CHAT_CJK_FIELD] = " ".join(BREAK_TOKEN.join(segments[1::2]))
            fields[text_schema.NON_CHAT_FIELD] = split_long_tokens(non_chat_text)
        if numbers := _find_dotted_numbers(all_text):
            fields[text_schema.DOTTED_NUMBER_FIELD] = " ".join(set(numbers))
        if commands:
            command_texts = [normalize_text(command.source.text) for command in commands]
            fields[text_schema.COMMAND_FIELD] = separate_tokens(_PART_SEPARATOR.join(command_texts))
        if message.sender:
            fields[text_schema.SENDER_FIELD] = message.sender
        return fields


def _find_absent_letters(normalized: str) -> str:
    if not normalized.isascii():
        normalized = normalized.replace("ä", "a").replace("ö", "o").replace("ü", "u")
    return text_schema.EVERY_DOCUMENT_TERM + _LETTERS.translate(None, normalized.encode()).decode()
