"""Decodes calls of `read`, `write`, `edit` and `apply_patch`, in the shapes of every release and runtime."""

import re
from typing import Any, NamedTuple

from oc_tui.models import MessagePart
from oc_tui.tools.diffs import Hunk, compute_hunks, parse_unified_diff
from oc_tui.tools.patches import PatchChunk, PatchSection, parse_patch

FILE_TOOLS = frozenset({"read", "write", "edit", "apply_patch", "Read", "Write", "Edit", "MultiEdit"})
"""The capitalized names are those of the `claude-cli` runtime."""

_PATH_KEYS = ("path", "file_path", "filePath", "file")
_OLD_TEXT_KEYS = ("oldText", "old_string", "old_text", "oldString")
_NEW_TEXT_KEYS = ("newText", "new_string", "new_text", "newString")
_PAGING_NOTICE = (
    r"\n*(?:\[|\.\.\. \()(?:Showing |\d+ more lines?|Read output capped|Line \d+ is )[^\n]*[\])]\s*\Z"
)
_TRUNCATION_NOTICE = r"[\[(][^\n\])]{0,80}(?:[Tt]runcated|omitted)[^\n\])]{0,200}[\])]"


class Replacement(NamedTuple):
    old_text: str
    new_text: str
    replaces_all: bool = False


class FileOperation(NamedTuple):
    """What one call asked of one file. `action` is `read`, `write`, `edit`, `patch` or `delete`.

    `content` is the text of a write or a successful read, and `is_complete` says that it is the whole
    file. `recorded_hunks` is the diff that the tool itself reported. `destination` is the new path of a
    file that a patch moved. `is_created` says that a write found no file. `status` is `ok`, `failed`,
    `unchanged`, or `unknown` if the call has no result or was interrupted.
    """

    action: str
    path: str
    status: str = "ok"
    content: str | None = None
    is_complete: bool = False
    is_created: bool = False
    replacements: tuple[Replacement, ...] = ()
    chunks: tuple[PatchChunk, ...] = ()
    recorded_hunks: tuple[Hunk, ...] = ()
    destination: str = ""


def decode_file_call(call: MessagePart, result: MessagePart | None = None) -> list[FileOperation]:
    """Return one operation per file, or none if `call` is no file tool call or names no file."""
    if call.tool not in FILE_TOOLS or not call.arguments:
        return []
    arguments, details = call.arguments, (result.details if result else None) or {}
    status = _get_status(result, details)
    tool = call.tool.lower()
    if tool == "apply_patch":
        return [operation._replace(status=status) for operation in _decode_patch_call(arguments)]
    if not (path := _get_text(arguments, _PATH_KEYS)):
        return []
    if tool == "read":
        if result is None or status != "ok":
            return [FileOperation("read", path, status)]
        return [FileOperation("read", path, status, *_decode_read_result(arguments, result, call.tool))]
    hunks = tuple(parse_unified_diff(_get_text(details, ("patch",)) or "") or ())
    if tool == "write":
        content = _get_text(arguments, ("content",))
        is_complete = content is not None and not (result and result.text.startswith("Appended"))
        is_created = details.get("created") is True
        return [FileOperation("write", path, status, content, is_complete, is_created, recorded_hunks=hunks)]
    replacements = _decode_replacements(arguments)
    return [FileOperation("edit", path, status, replacements=replacements, recorded_hunks=hunks)]


def build_operation_hunks(operation: FileOperation) -> list[Hunk]:
    """Return the recorded diff, else the one that the arguments imply. A read or deletion has none."""
    if operation.recorded_hunks:
        return list(operation.recorded_hunks)
    if operation.action == "write":
        return compute_hunks("", operation.content or "")
    return [chunk.hunk for chunk in operation.chunks] + [
        Hunk(hunk.lines)
        for old_text, new_text, _ in operation.replacements
        for hunk in compute_hunks(_terminate_line(old_text), _terminate_line(new_text))
    ]


def _terminate_line(text: str) -> str:
    return text + "\n" if text and not text.endswith("\n") else text


def _get_text(fields: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((fields[key] for key in keys if isinstance(fields.get(key), str)), None)


def _get_status(result: MessagePart | None, details: dict[str, Any]) -> str:
    if result is None or result.is_running:
        return "unknown"
    if result.failed or details.get("kind") == "not_found":
        return "failed"
    is_unchanged = details.get("changed") is False or details.get("status") == "blocked"
    if is_unchanged or (result.tool != "read" and result.text.startswith("No changes")):
        return "unchanged"
    return "ok"


def _decode_read_result(arguments: dict[str, Any], result: MessagePart, tool: str) -> tuple[str | None, bool]:
    """Return the text that was read, if it is known exactly, and whether it is the whole file."""
    details = result.details or {}
    if tool == "Read" or details.get("kind") == "image" or result.text.startswith("Read image file"):
        return None, False  # `Read` numbers its lines.
    is_whole = arguments.get("offset") in (None, 0, 1) and not arguments.get("cursor")
    is_whole = is_whole and details.get("kind", "text") == "text" and not details.get("truncation")
    content = _get_text(details, ("content",))
    if content is None and isinstance(length := details.get("contentLength"), int):
        content = result.text[:length]
    if content is not None and "kind" in details:
        return content, is_whole
    if content is None and result.is_sanitized:
        return None, False
    # Without structured details, only a notice in the text tells that the result is partial.
    content = result.text if content is None else content
    if ("runcated" in content or "omitted" in content) and re.search(_TRUNCATION_NOTICE, content):
        return None, False
    if notice := re.search(_PAGING_NOTICE, content[-400:]):
        return content[: -len(notice[0])], False
    limit = arguments.get("limit")
    return content, is_whole and not (isinstance(limit, int | float) and content.count("\n") + 1 >= limit)


def _decode_replacements(arguments: dict[str, Any]) -> tuple[Replacement, ...]:
    edits = arguments.get("edits")
    if isinstance(edits, str):  # Some models send the array as JSON text, which the tool accepts.
        import json

        try:
            edits = json.loads(edits)
        except (ValueError, RecursionError):
            edits = None
    replacements = []
    for fields in [*(edits if isinstance(edits, list) else ()), arguments]:
        if isinstance(fields, dict):
            old_text, new_text = _get_text(fields, _OLD_TEXT_KEYS), _get_text(fields, _NEW_TEXT_KEYS)
            if old_text is not None and new_text is not None:
                replacements.append(Replacement(old_text, new_text, fields.get("replace_all") is True))
    return tuple(replacements)


def _decode_patch_call(arguments: dict[str, Any]) -> list[FileOperation]:
    if isinstance(changes := arguments.get("changes"), list):
        operations = [_decode_codex_change(change) for change in changes if isinstance(change, dict)]
        return [operation for operation in operations if operation.path]
    return list(map(_decode_patch_section, parse_patch(_get_text(arguments, ("input", "patch")) or "")))


def _decode_patch_section(section: PatchSection) -> FileOperation:
    if section.action == "add":
        content = "".join(section.chunks[0].hunk.new_lines)
        return FileOperation("write", section.path, content=content, is_complete=True)
    action = "delete" if section.action == "delete" else "patch"
    return FileOperation(action, section.path, chunks=section.chunks, destination=section.destination)


def _decode_codex_change(change: dict[str, Any]) -> FileOperation:
    """`kind` is a name, or an object with `type` and a move's path. An added file's `diff` is its text."""
    path, diff = _get_text(change, ("path",)) or "", _get_text(change, ("diff",))
    kind = change["kind"] if isinstance(change.get("kind"), dict) else {"type": change.get("kind")}
    if kind.get("type") == "delete":
        return FileOperation("delete", path)
    is_truncated = change.get("diffTruncated") is True
    hunks = tuple(parse_unified_diff((diff or "").partition("\n\nMoved to: ")[0]) or ())
    if kind.get("type") == "add":
        content = "".join(hunks[0].new_lines) if len(hunks) == 1 and not hunks[0].old_lines else diff
        return FileOperation("write", path, "ok", content, content is not None and not is_truncated, True)
    destination = _get_text(kind, ("move_path", "movePath")) or ""
    if is_truncated:
        hunks = tuple(Hunk(hunk.lines) for hunk in hunks)  # Without line numbers they are never applied.
    return FileOperation("patch", path, recorded_hunks=hunks, destination=destination)
