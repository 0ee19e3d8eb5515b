"""The files that the agent read or changed. A query's words match paths; its filters select tool calls."""

import posixpath
from functools import cached_property

from oc_tui.errors import HistoryError
from oc_tui.index.derived.file_operations import FILE_SUMMARY_SQL, IS_CHANGE_SQL
from oc_tui.index.derived.message_keys import split_message_key
from oc_tui.masking import mask_secrets
from oc_tui.query.parser import parse_query
from oc_tui.reports.models import FileSummary
from oc_tui.reports.scope import build_message_scope
from oc_tui.repository.sessions import SessionRepository
from oc_tui.search.filters import SearchFilters
from oc_tui.text.sanitize import collapse_whitespace, strip_control_characters

MAX_LISTED_CANDIDATE_COUNT = 5


class FileReport:
    """Lists changed files by their last change, newest first, and then the files that were only read."""

    def __init__(self, repository: SessionRepository, text: str, is_typing: bool) -> None:
        self._repository, query = repository, parse_query(text)
        filters = SearchFilters(repository, query, is_typing)
        self.warnings = filters.warnings
        scope = build_message_scope(repository, filters)
        self._in_scope = scope.build_distinct_message_sql()
        conditions, self._patterns = ["1"], []
        for word in query.words:
            patterns = _build_like_patterns(word.values[0])
            conditions.append(
                "NOT " * word.negated + "(" + " OR ".join([r"path LIKE ? ESCAPE '\'"] * len(patterns)) + ")"
            )
            self._patterns += patterns
        has_words = " AND ".join(conditions)
        self._files_sql = (
            f"SELECT * FROM files WHERE {has_words}"
            if scope.is_unrestricted
            else FILE_SUMMARY_SQL.format(condition=f"{has_words} AND {self._in_scope}")
        )

    @cached_property
    def total(self) -> int:
        sql = f"SELECT count(*) FROM ({self._files_sql})"
        return int(self._repository.snapshot.fetch_rows(sql, *self._patterns)[0][0])

    def get_page(self, offset: int, limit: int) -> list[FileSummary]:
        sql = f"{self._files_sql} ORDER BY last_changed_at DESC, last_used_at DESC, path LIMIT ? OFFSET ?"
        rows = self._repository.snapshot.fetch_rows(sql, *self._patterns, limit, offset)
        return [self._summarize_file(*row) for row in rows]

    def _summarize_file(
        self, path: str, change_count: int, read_count: int, last_changed_at: int, last_used_at: int
    ) -> FileSummary:
        fetch_rows = self._repository.snapshot.fetch_rows
        operations = (
            "FROM file_operations INDEXED BY file_operations_by_path WHERE path = ?1 AND status = 'ok'"
        )
        latest_row_sql = (
            "ORDER BY timestamp DESC, message_key DESC, part_index DESC, operation_index DESC LIMIT 1"
        )
        candidates = fetch_rows(
            f"SELECT message_key, part_index {operations} AND timestamp = ?2 AND {IS_CHANGE_SQL} = ?3",
            *(path, last_changed_at if change_count else last_used_at, bool(change_count)),
        )
        message_key, part_index = self._choose_occurrence(candidates)
        session_rowid, message_index = split_message_key(message_key)
        is_deleted = fetch_rows(f"SELECT action IN ('delete', 'move') {operations} {latest_row_sql}", path)[
            0
        ][0]
        session = self._repository.get_sessions([session_rowid])[0]
        return FileSummary(
            path,
            change_count,
            read_count,
            last_changed_at,
            last_used_at,
            bool(is_deleted),
            session,
            message_index,
            part_index,
        )

    def _choose_occurrence(self, candidates: list[tuple[int, int]]) -> tuple[int, int]:
        """Of operations with the same timestamp, return the last one that is in scope and not a copy."""
        if len(candidates) > 1:
            sql = f"""SELECT message_key FROM json_each(?) CROSS JOIN message_usage ON message_key = value
                WHERE {self._in_scope}"""
            keys = {
                key for (key,) in self._repository.snapshot.fetch_rows(sql, [key for key, _ in candidates])
            }
            candidates = [candidate for candidate in candidates if candidate[0] in keys] or candidates
        return max(candidates)


def _escape_like(text: str) -> str:
    return text.replace("\\", "\\\\").replace("%", r"\%").replace("_", r"\_")


def _build_like_patterns(word: str) -> list[str]:
    """SQLite's LIKE ignores the case of ASCII letters only, so other words get a pattern per spelling."""
    spellings = {word} if word.isascii() else {word, word.lower(), word.upper(), word.capitalize()}
    return [f"%{_escape_like(spelling)}%" for spelling in spellings]


def resolve_file_path(repository: SessionRepository, name: str) -> str:
    """Return the one known path that equals `name` or ends in it, preferring whole path components."""
    fetch_rows = repository.snapshot.fetch_rows
    ending = posixpath.normpath(strip_control_characters(name))
    if fetch_rows("SELECT 1 FROM files WHERE path = ?", ending):
        return ending
    ending = ending.removeprefix("~/")
    sql = "SELECT path FROM files WHERE substr(path, -length(?1)) = ?1 ORDER BY last_used_at DESC"
    paths = [path for (path,) in fetch_rows(sql, ending)]
    paths = [path for path in paths if path.endswith(f"/{ending}")] or paths
    if len(paths) == 1:
        return str(paths[0])
    if not paths:
        raise HistoryError(f"no file's path ends in {collapse_whitespace(name)!r}; `oc-tui files` lists them")
    candidates = ", ".join(map(mask_secrets, paths[:MAX_LISTED_CANDIDATE_COUNT]))
    ellipsis = ", …" if len(paths) > MAX_LISTED_CANDIDATE_COUNT else ""
    raise HistoryError(f"{len(paths)} paths end in {ending!r}: {candidates}{ellipsis}; give more of the path")


def format_workspace_path(path: str, cwd: str) -> str:
    """Return `path` relative to the working directory `cwd` if it lies below it, else unchanged."""
    return path.removeprefix(cwd.rstrip("/") + "/") if cwd.strip("/") else path
