"""Decides how the call and the result of each tool are displayed.

`MessagePart.arguments`, `MessagePart.details` and strings decoded from JSON are raw, so they are sanitized
here. Masking is left to the layout, which receives every text whole.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import orjson

from oc_tui.formatting import format_plural
from oc_tui.models import MessagePart
from oc_tui.text.sanitize import collapse_whitespace, strip_control_characters
from oc_tui.tools.diffs import count_changed_lines, split_lines
from oc_tui.tools.file_calls import FileOperation, build_operation_hunks, decode_file_call
from oc_tui.ui.transcript.file_views import (
    FileDiff,
    create_diff_content,
    create_file_content,
    create_patch_content,
)
from oc_tui.ui.transcript.models import Content
from oc_tui.ui.transcript.rows import Row, StyleSpan

MAX_JSON_LENGTH = 200_000
"""Longer results are displayed as stored, which needs no parsing."""

_LEADING_ARGUMENTS = (
    "action",
    "query",
    "url",
    "path",
    "sessionId",
    "target",
    "name",
    "label",
    "task",
    "code",
)
_JSON_TOKEN_PATTERN = re.compile(r'"(?:[^"\\]|\\.)*+"|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s{}\[\],:]+')
_UNTRUSTED_CONTENT_PATTERN = re.compile(
    r"\A.{0,2000}?<<<EXTERNAL_UNTRUSTED_CONTENT[^>\n]*>>>\n(?:Source: [^\n]*\n---\n)?"
    r"(.*)<<<END_EXTERNAL_UNTRUSTED_CONTENT[^>\n]*>>>\s*\Z",
    re.DOTALL,
)


class ToolView(NamedTuple):
    """`summary` and `suffix` are the one-line form of a call, and `content` its expanded form.

    `result` replaces the default view of the first output. `is_result_redundant` is set if that output
    only confirms success. If `is_summary_path` is set, the summary stays visible in the expanded form.
    """

    summary: str
    content: Content
    suffix: Row | None = None
    result: Content | None = None
    is_result_redundant: bool = False
    is_summary_path: bool = False
    get_expanded_content: Callable[[], Content] | None = None
    """Replaces `content` once the call is expanded, if it is too slow to build for every collapsed call."""


def create_tool_view(call: MessagePart, result: MessagePart | None) -> ToolView:
    if call.kind == "command":
        return ToolView(call.text, Content.from_part(call, "code", "bash"))
    if operations := decode_file_call(call, result):
        return _create_file_tool_view(call, result, operations)._replace(is_summary_path=True)
    arguments = call.arguments or {}
    if isinstance(code := arguments.get("code"), str):
        content = create_file_content("code.js", code, first_line_number=None)
    else:
        labels = re.finditer(r"(?m)^[\w.]+:(?= |$)", call.text[:MAX_JSON_LENGTH])
        content = Content.from_part(call)._replace(style_spans=[(*label.span(), "muted") for label in labels])
    return ToolView(_summarize_arguments(call), content)


def create_output_content(output: MessagePart) -> Content:
    """Return the view of a web result, indented JSON, or else the text as stored."""
    value = _parse_json(output.text)
    if value is None:
        return Content.from_part(output)
    if isinstance(value, dict):
        create_content = _RESULT_VIEWS.get(output.tool)
        if value.get("status") == "error" and (error := _get_string(value, "error")):
            return Content(error, copy_text=output.text, is_sanitized=output.is_sanitized)
        if create_content and (content := create_content(value)):
            return content
    text = output.text if "\n" in output.text.strip() else _indent_json(output.text)
    return Content(text, "code", "json", copy_text=output.text, is_sanitized=output.is_sanitized)


def _summarize_arguments(call: MessagePart) -> str:
    """Return the values of the most telling arguments, followed by the other arguments with their names."""
    values, remainder = [], f"\n{call.text}\n"
    for name in _LEADING_ARGUMENTS:
        if isinstance(value := (call.arguments or {}).get(name), str):
            value = strip_control_characters(value)
            values.append(value)
            separator = "\n" if "\n" in value else " "
            remainder = remainder.replace(f"\n{name}:{separator}{value}\n", "\n", 1)
    return "\n".join([*values, remainder.strip()]).strip()


def _create_file_tool_view(
    call: MessagePart, result: MessagePart | None, operations: list[FileOperation]
) -> ToolView:
    first = operations[0]
    # With several files, the expanded diff has their full paths.
    descriptions = (
        _describe_operation(operation, has_directory=len(operations) == 1) for operation in operations
    )
    summary = collapse_whitespace(", ".join(descriptions))
    is_confirmed = first.status == "ok"
    if first.action == "read":
        return _create_read_view(call, result, first, summary)
    if call.tool.lower() == "write" and first.content is not None:
        line_count = format_plural(len(split_lines(first.content)), "line")
        content = create_file_content(first.path, first.content)
        return ToolView(summary, content, [(line_count, "muted")], is_result_redundant=is_confirmed)
    diffs = [
        FileDiff(
            operation.path,
            build_operation_hunks(operation),
            _describe_operation(operation, has_directory=True) if len(operations) > 1 else "",
        )
        for operation in operations
    ]
    added_count, removed_count = count_changed_lines(hunk for diff in diffs for hunk in diff.hunks)
    if not added_count and not removed_count:
        return ToolView(summary, Content.from_part(call), is_result_redundant=is_confirmed)
    suffix = [(f"+{added_count}", "added"), (" ", ""), (f"−{removed_count}", "removed")]
    view = ToolView(summary, create_patch_content(diffs), suffix, is_result_redundant=is_confirmed)
    return view._replace(get_expanded_content=cache(lambda: create_diff_content(diffs)))


def _describe_operation(operation: FileOperation, *, has_directory: bool) -> str:
    paths = [path for path in (operation.path, operation.destination) if path]
    description = " → ".join(path if has_directory else path.rpartition("/")[2] for path in paths)
    return f"{description} (deleted)" if operation.action == "delete" else description


def _create_read_view(
    call: MessagePart, result: MessagePart | None, operation: FileOperation, summary: str
) -> ToolView:
    if result is None or operation.status != "ok":
        return ToolView(summary, Content("", copy_text=summary))
    if operation.content is None:
        file_content = create_file_content(operation.path, result.text, first_line_number=None)
        return ToolView(summary, file_content._replace(text="", copy_text=result.text), result=file_content)
    arguments = call.arguments or {}
    offset = arguments.get("offset")
    first_line = offset if type(offset) is int and 0 < offset < 10**9 else 1
    file_content = create_file_content(
        operation.path, operation.content, None if arguments.get("cursor") else first_line
    )
    line_count = len(split_lines(file_content.text))
    extent = format_plural(line_count, "line")
    if not operation.is_complete and file_content.first_line_number and line_count:
        extent = f"lines {first_line}–{first_line + line_count - 1}"
    content = Content("", copy_text=file_content.text, is_sanitized=file_content.is_sanitized)
    return ToolView(summary, content, [(extent, "muted")], file_content)


def _parse_json(text: str) -> dict[str, Any] | list[Any] | None:
    if len(text) > MAX_JSON_LENGTH or not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value: dict[str, Any] | list[Any] = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return value


def _indent_json(text: str) -> str:
    """Indent valid JSON. Unlike serializing it again, this keeps large numbers and duplicate keys."""
    output_tokens, depth = [], 0
    for token in _JSON_TOKEN_PATTERN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line_break = "\n" + "  " * min(depth, 20)
        if token in ("{", "[", ","):
            output_tokens.append(token + line_break)
        elif token in ("}", "]"):
            output_tokens.append(line_break + token)
        else:
            output_tokens.append(": " if token == ":" else token)
    return "".join(output_tokens)


def _get_string(fields: object, name: str) -> str:
    """Return the sanitized string `fields[name]` without untrusted-content markers, or an empty string."""
    value = fields.get(name) if isinstance(fields, dict) else None
    if not isinstance(value, str):
        return ""
    wrapper_match = _UNTRUSTED_CONTENT_PATTERN.match(value)
    return strip_control_characters(wrapper_match[1] if wrapper_match else value).strip()


def _join_styled_lines(lines: list[tuple[str, str]], syntax: str) -> Content:
    spans: list[StyleSpan] = []
    offset = 0
    for text, style in lines:
        spans.append((offset, offset + len(text), style))
        offset += len(text) + 1
    return Content("\n".join(text for text, _ in lines), syntax, style_spans=spans)


def _create_page_content(page: dict[str, Any]) -> Content | None:
    if not (text := _get_string(page, "text")):
        return None
    status = page.get("status")
    lines = [
        (_get_string(page, "title"), "heading"),
        (_get_string(page, "finalUrl") or _get_string(page, "url"), ""),
        (f"HTTP {status}" if type(status) is int and status != 200 else "", "bad"),
        (f"\n{text}", ""),
        ("\n(truncated)" if page.get("truncated") is True else "", "muted"),
    ]
    return _join_styled_lines([line for line in lines if line[0]], "markdown")


def _create_search_content(response: dict[str, Any]) -> Content | None:
    lines = [(answer, ""), ("", "")] if (answer := _get_string(response, "content")) else []
    results = response.get("results") or response.get("citations")
    for number, item in enumerate(results if isinstance(results, list) else (), 1):
        result = item if isinstance(item, dict) else {"url": item}
        fields = [
            (_get_string(result, "title"), "strong"),
            (_get_string(result, "url"), ""),
            (_get_string(result, "published"), "muted"),
            (_get_string(result, "snippet") or _get_string(result, "description"), ""),
        ]
        label = f"{number}. "
        for text, style in fields:
            if text:
                lines.append((label + collapse_whitespace(text), style))
                label = " " * len(label)
        lines += [("", "")] * (not answer)
    return _join_styled_lines(lines, "markdown") if any(text for text, _ in lines) else None


_RESULT_VIEWS: dict[str, Callable[[dict[str, Any]], Content | None]] = {
    "web_fetch": _create_page_content,
    "web_search": _create_search_content,
}
