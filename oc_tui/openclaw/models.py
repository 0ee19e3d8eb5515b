"""The types that describe what a store contains."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from oc_tui.models import ReadError
from oc_tui.openclaw.file_signatures import FileSignature

ItemName = TypeVar("ItemName", str, bytes)


class SourceRank:
    """The precedence of the sources of one session, best first. Plain integers can be marshaled."""

    LIVE_ROWS = 0
    COLD_ARCHIVE = 1
    LIVE_FILE = 2
    ARCHIVE_ROW = 3
    ARCHIVE_FILE = 4
    BACKUP_FILE = 5
    IMPORTED_FILE = 6
    CLAUDE_CLI_FILE = 7
    SAVED_COPY = 8
    RUN_LOG = 9


class MetadataRank:
    """The precedence of the metadata of one session, best first."""

    NODE = 0
    INDEX_ROW = 1
    INDEX_ROW_BY_FILE = 2
    """A row of `sessions.json` that names the transcript's file, but another session id."""
    SUPERSEDED = 3
    """The row of a key that now refers to a later transcript."""
    SAVED_COPY = 4
    KEY_ONLY = 5
    RUN_LOG = 6


class Store(NamedTuple):
    """A directory or database that holds history, with the signatures of its files by name.

    `kind` is `jsonl`, `sqlite`, `cron`, `claude-cli` or `saved`. `error` says why it cannot be listed.
    """

    kind: str
    agent: str
    path: str
    files: dict[str, FileSignature]
    error: str = ""


class TranscriptSource(NamedTuple):
    """A file, or rows of `table` in the database at `path`, with entries of one session.

    `signature` changes whenever the entries may have changed. A saved copy has `original_checksum`, the
    checksum of the sources it was last updated from. A run log has `error`, which is its only content.
    """

    rank: int
    session_id: str
    path: str
    signature: object
    size_bytes: int
    timestamp: int
    end_reason: str = ""
    table: str = ""
    generation: str = ""
    original_checksum: int = 0
    has_lost_entries: bool = False
    error: str = ""


class SessionMetadata(NamedTuple):
    """What OpenClaw records about a session apart from its transcript.

    `pending_inputs` holds the id, state, timestamp and JSON of each input that is not in the transcript.
    `continues_previous` says that the session is the same chat as `previous_id`, whatever its header says.
    `linked_id` is the id under which another store lists one more source of this session.
    """

    rank: int
    key: str
    kind: str = "other"
    subkind: str = ""
    name: str = ""
    is_name_explicit: bool = False
    is_current: bool = False
    pinned: bool = False
    archived: bool = False
    deleted: bool = False
    modified_at: int = 0
    channel: str = ""
    group: str = ""
    project: str = ""
    workspace: str = ""
    owner: str = ""
    creator: str = ""
    parent_key: str = ""
    parent_id: str = ""
    previous_id: str = ""
    continues_previous: bool = False
    run_status: str = ""
    linked_id: str = ""
    is_saved: bool = False
    pending_inputs: tuple[tuple[str, str, int, bytes], ...] = ()


class StoreRecord(NamedTuple):
    """One fact from a store. `agent` and `session_id` are empty for a ReadError."""

    agent: str
    session_id: str
    value: TranscriptSource | SessionMetadata | ReadError

    @classmethod
    def from_error(cls, path: str, cause: str) -> "StoreRecord":
        return cls("", "", ReadError(path, cause))


class StoreListing(NamedTuple):
    """The changes in a store since its previous listing.

    An item is a file or a row. `items` has the records of each item that was added or changed, and an empty
    list for one that was removed. `state` is a marshalable value to pass to the next listing. `errors` are
    those that belong to no item.
    """

    items: dict[Any, list[StoreRecord]]
    state: Any
    errors: list[ReadError]


def find_changed_items(
    signatures: Mapping[ItemName, object], previous_signatures: Mapping[ItemName, object]
) -> Iterator[ItemName]:
    """Yield the names of the items that were added, changed or removed."""
    get_previous = previous_signatures.get
    yield from [name for name, signature in signatures.items() if get_previous(name) != signature]
    yield from previous_signatures.keys() - signatures.keys()


class CronJob(NamedTuple):
    """A scheduled job with OpenClaw's own summary of its runs. `schedule` is for display."""

    id: str
    name: str
    agent: str
    is_enabled: bool
    is_builtin: bool
    schedule: str
    last_status: str
    consecutive_failure_count: int
    last_error: str
    last_run_at: int
    next_run_at: int


class CronRun(NamedTuple):
    """A finished run. `status` is `ok`, `error` or `skipped`.

    If OpenClaw recorded no session, `session_id` is derived from the job and `started_at`.
    """

    job_id: str
    job_name: str
    agent: str
    session_id: str
    started_at: int
    duration_ms: int | None
    status: str
    error: str
    summary: str
    model: str


class CronRecords(NamedTuple):
    jobs: list[CronJob]
    runs: list[CronRun]
    errors: list[ReadError]


class SourceChangedError(Exception):
    """OpenClaw moved or rewrote a source after it was listed."""
