"""One timeline of the prompts, commands, file changes, errors, cron runs and subagents of all sessions."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache, cached_property
from typing import NamedTuple

from oc_tui.formatting import format_duration, format_outcome
from oc_tui.index.command_records import FAILED_STATE
from oc_tui.index.derived.events import StoredEventType
from oc_tui.index.derived.file_operations import IS_CHANGE_SQL
from oc_tui.index.derived.message_keys import build_message_key, split_message_key
from oc_tui.models import MESSAGE_INDEX_BITS, Message, MessagePart, Session
from oc_tui.query.date_ranges import get_local_date
from oc_tui.query.parser import DATE_FILTERS, parse_query
from oc_tui.reports.files import format_workspace_path
from oc_tui.reports.jobs import build_run_sql, locate_run
from oc_tui.reports.models import EVENT_TYPES, ActivityEvent, ActivityTotals
from oc_tui.reports.scope import build_message_scope, find_message_keys, matches_words
from oc_tui.reports.usage_queries import UsageCalculator, build_totals
from oc_tui.repository.sessions import SessionRepository
from oc_tui.repository.transcripts import Transcript
from oc_tui.search.filters import SearchFilters
from oc_tui.search.results import SearchResults
from oc_tui.text.sanitize import strip_control_characters
from oc_tui.tools.diffs import count_changed_lines
from oc_tui.tools.file_calls import build_operation_hunks, decode_file_call

DEFAULT_PERIOD = "24h"

_HEARTBEAT_COLLAPSE_KEY = "\0heartbeat"
# A run that was derived from its session is later replaced by the logged one, which has another start time.
_RUN_NAME_SQL = """(
    SELECT id || ' ' || (
        SELECT count(*) FROM job_runs AS earlier
        WHERE earlier.session_rowid = run.session_rowid AND +earlier.started_at < run.started_at)
    FROM sessions WHERE sessions.rowid = run.session_rowid)"""
_DETAIL_BY_ACTION = {"delete": "deleted", "move": "moved away", "receive": "moved here"}


class EventRow(NamedTuple):
    """An event whose text is not loaded yet.

    `item_id` is the part index, or the rowid of a run. `identity` stays the same across index updates.
    `collapse_key` is set on a successful command or run: to its job's id, or to a constant in a heartbeat.
    """

    timestamp: int
    message_key: int
    item_id: int
    type: str
    failed: bool
    identity: Hashable
    collapse_key: str = ""
    repeat_count: int = 1
    operation_key: tuple[int, str] = (0, "")


class ActivityReport:
    """Without a date filter in `text`, it covers the last 24 hours."""

    def __init__(self, repository: SessionRepository, text: str, is_typing: bool) -> None:
        self._repository, self._fetch_rows = repository, repository.snapshot.fetch_rows
        query = parse_query(text)
        filters = SearchFilters(repository, query, is_typing)
        self.warnings, self._words = filters.warnings, query.words
        self.has_date_filter = any(term.name in DATE_FILTERS for term in filters.applied_terms)
        if not self.has_date_filter:
            text = f"after:{DEFAULT_PERIOD} {text}"
            filters = SearchFilters(repository, parse_query(text), is_typing)
        self.time_ranges = filters.time_ranges
        self._is_failed = filters.flags.get("error")
        self._filter_scope = self._scope = build_message_scope(repository, filters, flags=False)
        if query.words:
            results = SearchResults(
                repository, _remove_error_filter(text), by_time=False, deduplicate=False, is_typing=is_typing
            )
            self.warnings = self.warnings or results.fallback_warnings
            self._scope = self._scope._replace(
                message_keys=find_message_keys(repository, results.list_matching_uids())
            )

    @cached_property
    def rows(self) -> list[EventRow]:
        """Every event, oldest first."""
        rows = [*self._find_message_events(), *self._find_file_events(), *self._find_job_events()]
        return sorted((row for row in rows if self._is_failed in (None, row.failed)), key=lambda row: row[:4])

    @cached_property
    def collapsed_rows(self) -> list[EventRow]:
        """`rows`, with one row a day for a job's successful runs and one for the commands of heartbeats.

        The successful commands within cron runs are left out. With words in the query, nothing is collapsed.
        """
        if self._words:
            return self.rows
        rows: list[EventRow] = []
        routine_rows: dict[tuple[str, object], EventRow] = {}
        for row in self.rows:
            if not row.collapse_key:
                rows.append(row)
            elif row.type == "job" or row.collapse_key == _HEARTBEAT_COLLAPSE_KEY:
                key = row.collapse_key, get_local_date(row.timestamp)
                earlier_count = routine_rows[key].repeat_count if key in routine_rows else 0
                routine_rows[key] = row._replace(repeat_count=earlier_count + 1)
        return sorted([*rows, *routine_rows.values()], key=lambda row: row[:4])

    @cached_property
    def totals(self) -> ActivityTotals:
        """The usage is that of all messages that the query selects, whether or not they are events."""
        calculator = UsageCalculator(self._repository)
        groups = calculator.sum_groups(self._scope, "class_id")
        counts = Counter(row.type for row in self.rows)
        return ActivityTotals(
            counts_by_type={event_type: counts[event_type] for event_type in EVENT_TYPES},
            failure_count=sum(row.failed for row in self.rows),
            session_count=len({row.message_key >> MESSAGE_INDEX_BITS for row in self.rows} - {0}),
            usage=build_totals("total", "", [group[-1] for group in groups]),
        )

    def load_events(self, rows: Iterable[EventRow]) -> list[ActivityEvent]:
        open_transcript = cache(self._open_transcript)
        return [
            self._load_run(row)
            if row.type == "job"
            else self._load_message_event(row, open_transcript(row.message_key >> MESSAGE_INDEX_BITS))
            for row in rows
        ]

    def _open_transcript(self, session_rowid: int) -> Transcript:
        return self._repository.open_transcript(self._repository.get_sessions([session_rowid])[0])

    def _find_message_events(self) -> Iterable[EventRow]:
        rows = self._fetch_rows(f"""
            SELECT event.timestamp, message_key, part_index, type, message_usage.uid,
                CASE WHEN sessions.rowid NOT IN (SELECT session_rowid FROM webhook_sessions) THEN job END,
                subkind, is_heartbeat, sender, command_index IS NOT NULL AND EXISTS (
                    SELECT 1 FROM commands WHERE (commands.uid, command_index, session, state)
                    = (message_usage.uid, command_index, sessions.rowid, {FAILED_STATE}))
            FROM (SELECT * FROM events WHERE {self._scope.build_distinct_message_sql()}) AS event
            CROSS JOIN message_usage USING (message_key) CROSS JOIN usage_classes USING (class_id)
            CROSS JOIN sessions ON sessions.rowid = message_key >> {MESSAGE_INDEX_BITS}""")
        for timestamp, key, part_index, stored_type, uid, job, subkind, is_heartbeat, sender, failed in rows:
            event_type, collapse_key = "subagent", ""
            if stored_type == StoredEventType.COMMAND:
                event_type, collapse_key = (
                    "command",
                    "" if failed else job or _HEARTBEAT_COLLAPSE_KEY * is_heartbeat,
                )
            elif stored_type == StoredEventType.ERROR:
                event_type, failed = "error", True
            elif stored_type == StoredEventType.PROMPT and subkind != "subagent":
                if job and not sender:
                    continue  # The run stands for its prompt.
                event_type = "prompt"
            yield EventRow(
                timestamp,
                key,
                part_index,
                event_type,
                bool(failed),
                (uid, part_index, bool(failed)),
                collapse_key,
            )

    def _find_file_events(self) -> Iterable[EventRow]:
        rows = self._fetch_rows(f"""
            SELECT change.timestamp, message_key, part_index, operation_index, action, uid FROM (
                SELECT * FROM file_operations
                WHERE {IS_CHANGE_SQL} AND {self._scope.build_distinct_message_sql()}
            ) AS change CROSS JOIN message_usage USING (message_key)""")
        for timestamp, key, part_index, operation_index, action, uid in rows:
            identity = uid, part_index, operation_index, action
            yield EventRow(
                timestamp, key, part_index, "file", False, identity, operation_key=(operation_index, action)
            )

    def _find_job_events(self) -> Iterable[EventRow]:
        if self._filter_scope.message_keys is not None:
            return
        matching_rowids = {key >> MESSAGE_INDEX_BITS for key in self._scope.message_keys or ()}
        rows = self._fetch_rows(f"""
            SELECT started_at, rowid, job_id, status, job_name || ' ' || error, ifnull(session_rowid, 0),
                ifnull({_RUN_NAME_SQL}, started_at)
            FROM job_runs AS run WHERE status != 'skipped' AND {build_run_sql(self._scope)}""")
        for started_at, run_rowid, job_id, status, text, session_rowid, run_name in rows:
            if not self._words or session_rowid in matching_rowids or matches_words(text, self._words):
                failed, key = status == "error", build_message_key(session_rowid, 0)
                identity = job_id, run_name, status
                yield EventRow(started_at, key, run_rowid, "job", failed, identity, "" if failed else job_id)

    def _load_run(self, row: EventRow) -> ActivityEvent:
        sql = """SELECT coalesce(nullif(name, ''), nullif(job_name, ''), job_id),
            status, error, duration_ms, session_rowid
            FROM job_runs LEFT JOIN jobs USING (job_id) WHERE job_runs.rowid = ?"""
        name, status, error, duration_ms, session_rowid = self._fetch_rows(sql, row.item_id)[0]
        session, _, last_index = locate_run(self._repository, session_rowid, row.timestamp)
        detail = "" if duration_ms is None else format_duration(duration_ms)
        if row.repeat_count > 1:
            detail = f"{row.repeat_count:,} runs"
        elif status == "unknown":
            detail = "outcome unknown"
        text = f"{name}: {error}" if row.failed and error else name
        return ActivityEvent(
            row.timestamp,
            "job",
            text,
            detail,
            row.failed,
            session,
            max(0, last_index),
            0,
            row.repeat_count,
            status == "unknown",
        )

    def _load_message_event(self, row: EventRow, transcript: Transcript) -> ActivityEvent:
        _, message_index = split_message_key(row.message_key)
        message = transcript[message_index]
        part = message.parts[row.item_id]
        text, detail, is_outcome_unknown = part.text, "", False
        if row.type == "file":
            text, detail = self._describe_file_change(row, transcript, part)
        elif row.repeat_count > 1:
            detail = f"{row.repeat_count:,} commands in heartbeats"
        elif row.type == "command":
            location = transcript.find_final_result(message_index, part.call_id)
            detail = format_outcome(transcript.get_part(location) if location else None)
            is_outcome_unknown = location is None
        elif row.type == "error":
            text, detail = _extract_error_text(part), part.tool or message.model
        elif row.type == "subagent":
            detail = "report" if part.kind == "report" else "task"
        else:
            text, detail = get_prompt_text(message), message.sender
        return ActivityEvent(
            row.timestamp,
            row.type,
            text,
            detail,
            row.failed,
            transcript.session,
            message_index,
            row.item_id,
            row.repeat_count,
            is_outcome_unknown,
        )

    def _describe_file_change(
        self, row: EventRow, transcript: Transcript, call: MessagePart
    ) -> tuple[str, str]:
        sql = """SELECT path, result_message_index, result_part_index FROM file_operations
            WHERE (message_key, part_index, operation_index, action) = (?, ?, ?, ?)"""
        path, result_index, result_part_index = self._fetch_rows(
            sql, row.message_key, row.item_id, *row.operation_key
        )[0]
        operation_index, action = row.operation_key
        if not (detail := _DETAIL_BY_ACTION.get(action)):
            operation = decode_file_call(call, transcript[result_index].parts[result_part_index])[
                operation_index
            ]
            detail = "{} +{} -{}".format(action, *count_changed_lines(build_operation_hunks(operation)))
        return format_workspace_path(path, transcript.session.cwd), detail


def _remove_error_filter(text: str) -> str:
    """`is:error` selects failed events here, and a failed run has no message that the filter would match."""
    query = parse_query(text)
    return query.format_without(
        [term for term in query.filters if (term.name, term.values) == ("is", ("error",))]
    )


def _extract_error_text(part: MessagePart) -> str:
    """A failed tool's output is often a JSON object with the message in `error`."""
    if part.text.startswith("{"):
        import orjson

        try:
            error = orjson.loads(part.text).get("error")
        except ValueError:
            return part.text
        if isinstance(error, str):
            return strip_control_characters(error)
    return part.text


def get_prompt_text(message: Message) -> str:
    """Return what the user wrote, or else the names of the attachments."""
    texts = [part.text for part in message.parts if part.kind == "user"]
    return "\n".join(texts or [part.text for part in message.parts if part.kind in ("image", "attachment")])


def find_turn_prompt(repository: SessionRepository, session: Session, message_index: int) -> str:
    """Return the text of the prompt that led to a message, or an empty string if there is none."""
    transcript = repository.open_transcript(session)
    if transcript[message_index].heartbeat:
        return "(heartbeat)"
    sql = f"""SELECT max(message_key) FROM events
        WHERE message_key BETWEEN ? AND ? AND type = {int(StoredEventType.PROMPT)}"""
    bounds = build_message_key(session.rowid, 0), build_message_key(session.rowid, message_index)
    message_key = repository.snapshot.fetch_rows(sql, *bounds)[0][0]
    return "" if message_key is None else get_prompt_text(transcript[split_message_key(message_key)[1]])


def find_adjacent_event_time(repository: SessionRepository, timestamp: int, *, is_later: bool) -> int | None:
    """Return the time of the first event at or after `timestamp`, or of the last one before it."""
    function, operator = ("min", ">=") if is_later else ("max", "<")
    sql = f"""SELECT {function}(time) FROM (
        SELECT {function}(timestamp) AS time FROM events WHERE timestamp {operator} ?1
        UNION ALL SELECT {function}(started_at) FROM job_runs WHERE started_at {operator} ?1)"""
    return repository.snapshot.fetch_rows(sql, timestamp)[0][0] or None
