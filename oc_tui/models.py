"""The types of a chat history, independent of any storage format.

All are immutable, so they can cross threads. They are named tuples because importing `dataclasses` adds
a tenth to the run time of a command. Timestamps are epoch milliseconds, and 0 means unknown. Text is
sanitized (see `oc_tui.text.sanitize`) but not masked.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Span = tuple[int, int]
"""Start and end offsets, in characters."""

CancellationCheck = Callable[[], bool]
"""Returns whether the caller no longer needs the result."""

SORT_KEYS = ("recent", "updated", "started", "size", "messages", "cost", "tokens", "title")
"""The orders of a session list."""

CALL_KINDS = ("command", "call")
"""The part kinds that are tool calls."""

SEARCHABLE_KINDS = ("user", "assistant", "thinking", "command", "call", "output")
"""The part kinds that the `in:` filter accepts."""

PENDING_LABELS = ("queued", "cancelled", "interrupted")
"""The labels of user input that was never written to the transcript."""

SHELL_TOOLS = ("exec", "bash", "Bash")
"""The tools that run a shell command."""

VARIANT_BITS = 12
"""The low bits of `Message.uid` distinguish copies with different text. The high bits are the identity."""

MESSAGE_INDEX_BITS = 32
"""The low bits that hold a message's index in an integer that packs it with another value."""

MAX_RESULT_DISTANCE = 200
"""The largest distance, in messages, between a call and the result that is paired with it."""

MAX_PROCESS_DISTANCE = 5000
"""The largest distance, in messages, between the start of a background process and its outcome."""


class Usage(NamedTuple):
    """The token counts and cost of one model call.

    Costs are in dollars. `cost` is the total, or None if no price was recorded. The cost of each token
    kind is 0 if it was not recorded, so the four can add up to less than `cost`.
    """

    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float | None
    input_cost: float = 0.0
    output_cost: float = 0.0
    cache_read_cost: float = 0.0
    cache_write_cost: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class MessagePart(NamedTuple):
    """One block of a message.

    `kind` is one of SEARCHABLE_KINDS or:

    - `error`: the reason that a reply failed
    - `summary`: a compaction summary, or the text of a custom entry
    - `report`: the output of a subagent or of another session
    - `note`: a prompt or notice written by the gateway (not searched)
    - `metadata`: channel or runtime context that the gateway added to a user turn (not searched)
    - `image`: the name or media type of an image (not searched)
    - `attachment`: the name of any other attached file

    A `command` holds a shell command, and a `call` the arguments of any other tool. Both share `call_id`
    with their `output`. Only an `output` has `exit_code`, `failed` and `duration_ms`. A user turn can hold
    an `output` too, without `call_id`: the completion line of a background command (`tool` is `exec`), the
    text of a reminder (`cron`), or the description of an image or video (`media`).
    """

    kind: str
    text: str
    is_sanitized: bool = False
    """Whether control characters were removed from `text`."""
    tool: str = ""
    call_id: str = ""
    cwd: str = ""
    exit_code: int | None = None
    failed: bool = False
    duration_ms: int | None = None
    process_id: str = ""
    """The id of the background process that an output started, or that a call or output refers to."""
    is_running: bool = False
    """Whether an output lacks the outcome: its process had not exited, or its call was interrupted."""
    arguments: dict[str, Any] | None = None
    """The arguments of a `call` as stored. Unlike `text`, they are not sanitized."""
    details: dict[str, Any] | None = None
    """The stored `details` of a file tool's `output`. Unlike `text`, they are not sanitized."""
    suggested_commands: tuple[tuple[int, int, str], ...] = ()
    """The start offset, end offset and command of each shell code block in `assistant` text."""

    @property
    def starts_process(self) -> bool:
        """Whether this is the result with which a shell command moved to the background."""
        return self.is_running and bool(self.process_id) and self.tool in SHELL_TOOLS


class Message(NamedTuple):
    """One entry of a transcript.

    `role` is `user`, `assistant`, `toolResult`, `tool` (a call together with its result) or `system`.
    `label` is empty, one of PENDING_LABELS, `reset` or `compaction` (system), `error` or `aborted` (a
    failed reply), `notice` (written by the gateway) or `silent` (a heartbeat poll or an undelivered reply).
    `heartbeat` is set on every message of a turn that a heartbeat poll started. Copies of a message have
    the same `uid`. `abandoned` is set on messages outside the active branch.
    """

    id: str
    role: str
    timestamp: int
    parts: tuple[MessagePart, ...]
    usage: Usage | None = None
    model: str = ""
    sender: str = ""
    label: str = ""
    heartbeat: bool = False
    uid: int = 0
    abandoned: bool = False
    raw_text: str = ""
    """The sanitized text as stored, if parsing split or changed it; otherwise empty."""
    provider: str = ""


class PositionedMessage(NamedTuple):
    """A message with its index in a session. Messages with equal text have the same `text_digest`."""

    message_index: int
    message: Message
    text_digest: int


class Session(NamedTuple):
    """One transcript. `rowid` identifies it within one index; `agent` and `id` identify it permanently.

    `kind` is OpenClaw's session kind; `subkind` narrows `other` to `direct`, `dashboard` or `subagent`.
    `title` is one line of up to 400 characters, so that it can be masked before it is truncated; unless
    `has_explicit_title` is set, it is taken from the first prompt. `end_reason` is empty, `reset` or
    `deleted`. `is_current` is set if `key` refers to this transcript. `updated_at` is the time of the last
    message, and `modified_at` of the last change that OpenClaw recorded. `message_count` excludes system
    entries and pending input; `entry_count` includes them.
    """

    rowid: int
    agent: str
    id: str
    key: str
    kind: str
    subkind: str
    title: str
    has_explicit_title: bool
    pinned: bool
    archived: bool
    end_reason: str
    is_current: bool
    started_at: int
    updated_at: int
    modified_at: int
    message_count: int
    entry_count: int
    size_bytes: int
    model: str
    channel: str
    group: str
    project: str
    workspace: str
    owner: str
    creator: str
    job: str
    parent_key: str
    parent_id: str
    source_path: str
    is_saved: bool = False
    """Whether the user's data directory has a copy of the transcript."""
    run_status: str = ""
    """The result of a cron run, `ok` or `error`; empty if unknown or for other sessions."""
    source_kind: str = "transcript"
    """`saved` if only the saved copy remains; `run_log` for a cron run that failed without a transcript."""
    previous_id: str = ""
    """The session that this one replaced under the same key in a rewind, branch switch or compaction."""
    cwd: str = ""
    """The directory that relative paths in tool calls refer to."""
    reported_children: str = ""
    """The keys and ids of the subagents whose reports are in the transcript, one on each line."""

    @property
    def is_active(self) -> bool:
        return self.is_current and not self.archived


class SearchHit(NamedTuple):
    """A matching message, at `message_index` in the transcript of `session`.

    `span` is the best match in `message.parts[part_index].text`, or (0, 0) if no text matched; `part_index`
    is 0 even if the message has no parts. `part_kind` is the kind of that part, or `title`. `match_kind` is
    `exact`, `prefix`, `inside`, `title`, `corrected`, `spread`, `related`, or `filter` for a query without
    words. In deduplicated results, `duplicate_count` is the number of hits with the same text, including
    this one. `missing_words` are the query words that a `related` hit lacks.
    """

    session: Session
    message_index: int
    message: Message
    part_index: int
    span: Span
    part_kind: str
    match_kind: str
    score: float
    duplicate_count: int = 1
    missing_words: tuple[str, ...] = ()


class Command(NamedTuple):
    """A distinct shell command. `session`, `message_index` and `part_index` locate its latest occurrence.

    `run_count` and `failure_count` count executions; `suggestion_count` counts the replies that only showed
    it. `status` is the result of the latest execution (`ok`, `failed` or `unknown`), or `suggested` if there
    was none. `match_kind` and `missing_words` are as in SearchHit.
    """

    text: str
    session: Session
    message_index: int
    part_index: int
    message_id: str
    timestamp: int
    first_timestamp: int
    run_count: int
    failure_count: int
    suggestion_count: int
    failed: bool
    starred: bool
    is_sanitized: bool
    cwd: str
    status: str = "unknown"
    match_kind: str = "exact"
    missing_words: tuple[str, ...] = ()


class UsageBreakdown(NamedTuple):
    """Token counts, or costs in dollars, by kind of token."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0


class UsageTotals(NamedTuple):
    """One row of statistics. `unpriced_count` is the number of replies without a recorded cost.

    `cost` and `cost_breakdown` hold only what was recorded. `estimated_breakdown` is the cost at list
    prices of `estimated_count` of the unpriced replies.
    `query` is the filter that selects the sessions counted in the row.
    """

    name: str
    query: str = ""
    message_count: int = 0
    tokens: int = 0
    cost: float = 0.0
    unpriced_count: int = 0
    call_count: int = 0
    failure_count: int = 0
    estimated_count: int = 0
    token_breakdown: UsageBreakdown = UsageBreakdown()
    cost_breakdown: UsageBreakdown = UsageBreakdown()
    estimated_breakdown: UsageBreakdown = UsageBreakdown()

    @property
    def estimated_cost(self) -> float:
        return round(sum(self.estimated_breakdown), 9)


class ReadError(NamedTuple):
    """`item_count` lines, rows or files of `path` that were skipped for the same `cause`."""

    path: str
    cause: str
    item_count: int = 1
    is_transient: bool = False
    """Whether the error can clear without a change to any file, as for a locked database."""


class IndexProgress(NamedTuple):
    """The progress of indexing. `is_waiting` is set while another process holds the index lock."""

    indexed_bytes: int
    total_bytes: int
    is_waiting: bool


def is_never_cancelled() -> bool:
    return False
