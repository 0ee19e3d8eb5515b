"""The types that the modules of the transcript layout share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from oc_tui.models import MessagePart, Span
from oc_tui.text.code_blocks import CodeBlock
from oc_tui.ui.transcript.rows import Row, StyleSpan

# Part indexes of the blocks that belong to no part, in display order.
HEARTBEATS_INDEX, HEADER_INDEX, RAW_TEXT_INDEX, USAGE_INDEX = -3, -2, -1, 1 << 30

# Subrows of the rows before the text of a block. A wrapped header counts up from HEADER_SUBROW.
GAP_SUBROW, HEADER_SUBROW = -1000, -999


BlockKey = tuple[int, int, int]
"""Message index, part index and output number (see TextPosition)."""

HighlightFunction = Callable[[str], list[Span]]
"""Returns the search matches in a text."""


class TextPosition(NamedTuple):
    """A position in a transcript that does not depend on the width. Positions sort in display order.

    `output_number` is 0 for the part itself, and counts the outputs displayed under a call from 1.
    `offset` is in the text of the block. `subrow` orders the rows that start at the same offset: it is
    negative for a gap or a header, and positive for the continuation rows of a table row.
    """

    message_index: int
    part_index: int = HEARTBEATS_INDEX
    output_number: int = 0
    offset: int = -1
    subrow: int = 0

    @property
    def key(self) -> BlockKey:
        return self.message_index, self.part_index, self.output_number


class ViewOptions(NamedTuple):
    """Decides which blocks a message has. `tools` is `line`, `full` or `hidden`.

    `expanded` holds the blocks that were expanded or collapsed individually. `stored_keys` holds the
    blocks displayed as stored; the key of a message header selects the whole message.
    """

    tools: str = "line"
    renders_markdown: bool = True
    shows_thinking: bool = False
    shows_heartbeats: bool = False
    shows_usage: bool = False
    expanded: Mapping[BlockKey, bool] = MappingProxyType({})
    stored_keys: frozenset[BlockKey] = frozenset()

    def shift_messages(self, distance: int) -> "ViewOptions":
        """Return the options for a transcript whose message indexes have increased by `distance`."""
        return self._replace(
            expanded={(key[0] + distance, *key[1:]): value for key, value in self.expanded.items()},
            stored_keys=frozenset((key[0] + distance, *key[1:]) for key in self.stored_keys),
        )


class Content(NamedTuple):
    """Sanitized, unmasked text and how to display it.

    `syntax` is `plain`, `markdown` or `code`. For code, `language` is a Pygments alias or a file name.
    `style_spans` are fixed styles. `copy_text` replaces `text` when the whole block is copied.
    Lines are numbered from `first_line_number`, or have the labels in `line_labels`, by line offset.
    `get_masked_text` replaces `mask_secrets(text)` if `text` lacks the context that reveals a secret.
    """

    text: str
    syntax: str = "plain"
    language: str = ""
    style_spans: Sequence[StyleSpan] = ()
    copy_text: str | None = None
    is_sanitized: bool = False
    first_line_number: int | None = None
    line_labels: Mapping[int, Row] | None = None
    get_masked_text: Callable[[], str] | None = None

    @classmethod
    def from_part(cls, part: MessagePart, syntax: str = "plain", language: str = "") -> "Content":
        return cls(part.text, syntax, language, is_sanitized=part.is_sanitized)


class Fragment(NamedTuple):
    """Displayed text. Its characters correspond one to one to the block's text from `offset` on.

    A border, bullet indent or other decoration has no `offset`.
    """

    text: str
    style: str = ""
    offset: int | None = None


class TextRow(NamedTuple):
    """One row that displays the text between `offset` and `end`."""

    offset: int
    end: int
    fragments: list[Fragment]
    subrow: int = 0


@dataclass(eq=False, slots=True)
class Block:
    """The unit that the cursor steps through: a header, the text `content.text[start:end]`, or both.

    The header row consists of `header`, `summary` (unmasked), `suffix` and the right-aligned `status`.
    `is_expanded` is None if the block cannot be collapsed. `part` is the source of `content`, and
    `message_index` is the message that holds it: an output is displayed under its call, in an earlier one.
    """

    key: BlockKey
    kind: str
    content: Content = field(default=Content(""))
    start: int = 0
    end: int = -1
    header: Row = field(default_factory=list)
    summary: str = ""
    suffix: Row = field(default_factory=list)
    status: Row = field(default_factory=list)
    is_expanded: bool | None = None
    has_gap: bool = False
    is_selectable: bool = True
    is_faded: bool = False
    part: MessagePart | None = None
    code: CodeBlock | None = None
    message_index: int = -1

    def __post_init__(self) -> None:
        if self.end < 0:
            self.end = len(self.content.text)
        if self.message_index < 0:
            self.message_index = self.key[0]

    @property
    def shows_text(self) -> bool:
        return self.is_expanded is not False and bool(self.content.text)

    @property
    def is_copied_whole(self) -> bool:
        """Whether a selection that includes the header copies `part`, which is not displayed."""
        return not self.shows_text and self.part is not None and self.kind != "output"

    @property
    def first_position(self) -> TextPosition:
        subrow = GAP_SUBROW if self.has_gap else HEADER_SUBROW if self.header else 0
        return TextPosition(*self.key, self.start, subrow)
