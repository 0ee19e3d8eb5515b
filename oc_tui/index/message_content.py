"""The searchable content of a message. Indexing and matching both use it, so they cannot disagree."""

from typing import NamedTuple

from oc_tui.models import PENDING_LABELS, Message

SEARCHABLE_KIND_BY_PART_KIND = {
    "user": "user",
    "assistant": "assistant",
    "thinking": "thinking",
    "command": "command",
    "call": "call",
    "output": "output",
    "error": "output",
    "summary": "output",
    "report": "output",
    "attachment": "output",
}
"""The value of the `in:` filter that selects each searchable part kind."""

MAX_CALLED_TOOL_COUNT = 150
"""Keeps an encoded MessageFacets below tantivy's limit of 64 KB for a term."""

_FIELD_SEPARATOR, _ITEM_SEPARATOR = "\x1e", "\x1f"


class SearchableText(NamedTuple):
    """Searchable `text` that starts at offset `start` of a message part."""

    part_index: int
    start: int
    text: str
    kind: str


class ShellCommand(NamedTuple):
    """A command that was executed, or suggested in a code block."""

    text: str
    source: SearchableText
    was_executed: bool


class MessageFacets(NamedTuple):
    """The properties of a message that filters and statistics use, except its text, session and time.

    A history has few distinct combinations, so each is indexed as one term and counted by one aggregation.
    """

    role: str
    model: str
    part_kinds: tuple[str, ...]
    called_tools: tuple[str, ...]
    result_tool: str
    flags: tuple[str, ...]

    def encode(self) -> str:
        fields = (field if isinstance(field, str) else _ITEM_SEPARATOR.join(field) for field in self)
        return _FIELD_SEPARATOR.join(fields)

    @classmethod
    def decode(cls, term: str) -> "MessageFacets":
        role, model, part_kinds, called_tools, result_tool, flags = term.split(_FIELD_SEPARATOR)
        return cls(
            role,
            model,
            _split_items(part_kinds),
            _split_items(called_tools),
            result_tool,
            _split_items(flags),
        )

    @property
    def is_message(self) -> bool:
        """Whether the entry counts as a message in statistics."""
        return self.role != "system" and "pending" not in self.flags


def _split_items(field: str) -> tuple[str, ...]:
    return tuple(field.split(_ITEM_SEPARATOR)) if field else ()


def find_shell_commands(message: Message) -> list[ShellCommand]:
    commands = []
    for part_index, part in enumerate(message.parts):
        if part.kind == "command" and part.text.strip():
            commands.append(
                ShellCommand(part.text, SearchableText(part_index, 0, part.text, "command"), True)
            )
        for start, end, command in part.suggested_commands:
            source = SearchableText(part_index, start, part.text[start:end], "command")
            commands.append(ShellCommand(command, source, False))
    return commands


def list_searchable_texts(message: Message, kinds: frozenset[str] | None = None) -> list[SearchableText]:
    """Return the searchable texts of `message`, restricted to `kinds` unless that is None."""
    texts = [
        SearchableText(part_index, 0, part.text, kind)
        for part_index, part in enumerate(message.parts)
        if (kind := SEARCHABLE_KIND_BY_PART_KIND.get(part.kind)) and (kinds is None or kind in kinds)
    ]
    if kinds and "command" in kinds and "assistant" not in kinds:
        texts += [command.source for command in find_shell_commands(message) if not command.was_executed]
    return texts


def build_facets(message: Message, command_count: int) -> MessageFacets:
    called_tools: list[str] = []
    part_kinds, flags, result_tool = [], [], ""
    for part in message.parts:
        if (kind := SEARCHABLE_KIND_BY_PART_KIND.get(part.kind)) and kind not in part_kinds:
            part_kinds.append(kind)
        if part.kind == "output":
            result_tool = part.tool
            if part.failed and "failed" not in flags:
                flags.append("failed")
        elif part.kind == "error" and message.label != "error":
            flags.append("error")  # An aborted reply with an error message, such as a timeout.
        elif part.tool and len(called_tools) < MAX_CALLED_TOOL_COUNT:
            called_tools.append(part.tool)
    if command_count:
        flags.append("commands" if command_count > 1 else "command")
    if message.heartbeat:
        flags.append("heartbeat")
    if message.label:
        flags.append("pending" if message.label in PENDING_LABELS else message.label)
    return MessageFacets(
        message.role, message.model, tuple(part_kinds), tuple(called_tools), result_tool, tuple(flags)
    )
