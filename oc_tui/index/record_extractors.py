"""The extractors that derive catalog rows from messages at indexing time."""

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

from oc_tui.index.command_records import CommandExtractor
from oc_tui.index.derived.events import EventExtractor
from oc_tui.index.derived.file_operations import FileOperationExtractor
from oc_tui.index.derived.job_runs import OutcomeExtractor
from oc_tui.index.derived.usage import UsageExtractor
from oc_tui.models import PositionedMessage


class RecordExtractor(Protocol):
    """Processes the messages of one session in order, without access to the index.

    Its tables are part of `catalog.SCHEMA`. Each of `DELETE_STATEMENTS` runs for every removed message, with
    the parameters `session_rowid`, `message_index` and `uid`. `state` is an earlier result of `export_state`.
    """

    DELETE_STATEMENTS: ClassVar[Sequence[str]]

    def __init__(self, session_rowid: int, state: Any = None) -> None: ...

    def export_state(self) -> Any:
        """Return built-in values from which extraction can resume after an append."""

    def extract_records(self, batch: Sequence[PositionedMessage]) -> list[tuple[str, list[Any]]]:
        """Return SQL statements, each with its parameter rows."""


EXTRACTORS: dict[str, type[RecordExtractor]] = {
    "commands": CommandExtractor,
    "usage": UsageExtractor,
    "files": FileOperationExtractor,
    "events": EventExtractor,
    "outcomes": OutcomeExtractor,
}
