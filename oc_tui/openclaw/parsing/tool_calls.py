"""Converts tool calls and their results to message parts."""

import re
import shlex

from oc_tui.models import SHELL_TOOLS, MessagePart
from oc_tui.openclaw.json_values import JsonObject, as_count, as_name, as_object
from oc_tui.openclaw.parsing.prompt_patterns import EXEC_EVENT
from oc_tui.openclaw.parsing.replies import build_reply_part
from oc_tui.text.sanitize import strip_control_characters
from oc_tui.tools.file_calls import FILE_TOOLS

MAX_ARGUMENT_DEPTH = 40

_SCRIPT_OPENING = r"\s*(?:(?:const|var|let) [^=\n]+ = |return |await |for \((?!\()|try \{|// |[\w.]+\(await )"
_EXIT_NOTICE = r"(?:Command|Process) exited with code (-?\d{1,9})[.)]?\s*$"
_BACKGROUND_NOTICE = r"Command (?:still running \(session|running in background with ID:) ([\w-]{1,100})"
_MISSING_RESULT_NOTICE = r"\[\w+\] missing tool result in session history"
_REPLY_FIELDS = ("message", "text", "content", "body", "caption")


def parse_call(tool: str, call_id: str, arguments: object) -> list[MessagePart]:
    """Return a `command` or `call` part, preceded by the reply if the call sends one."""
    fields = as_object(arguments)
    if (command := _get_shell_command(tool, fields)) is not None:
        text = strip_control_characters(command)
        cwd = as_name(fields.get("workdir") or fields.get("cwd"))
        return [MessagePart("command", text, text != command, tool, call_id, cwd)]
    parts = []
    if tool == "message" and fields.get("action") == "send":
        # The reply that the person received may be stored nowhere else.
        for field in _REPLY_FIELDS:
            if isinstance(raw_reply := fields.get(field), str) and raw_reply:
                reply = strip_control_characters(raw_reply)
                parts.append(build_reply_part(reply, reply != raw_reply))
                arguments = {key: value for key, value in fields.items() if key != field}
                break
    raw = format_arguments(arguments)
    text = strip_control_characters(raw)
    process_id = as_name(fields.get("sessionId")) if tool == "process" else ""
    parts.append(
        MessagePart("call", text, text != raw, tool, call_id, process_id=process_id, arguments=fields)
    )
    return parts


def parse_result(tool: str, call_id: str, raw: str, result: JsonObject) -> MessagePart:
    """Return the `output` part for the text `raw` and the other fields of `result`."""
    text, details = strip_control_characters(raw), as_object(result.get("details"))
    status = details.get("status")
    is_process_tool = tool in SHELL_TOOLS or tool == "process"
    exit_code = details.get("exitCode", result.get("exitCode"))
    if type(exit_code) is not int or abs(exit_code) >= 2**32:
        notice = is_process_tool and "exited" in text[-60:] and re.search(_EXIT_NOTICE, text[-60:])
        exit_code = int(notice[1]) if notice and status != "running" else None
    # A command can exit with an error although `isError` is false and `status` is `completed`.
    failed = (
        bool(exit_code)
        or result.get("isError") is True
        or status in ("error", "failed", "approval-unavailable")
        or result.get("cancelled") is True
    )
    process_id, is_running = "", False
    if is_process_tool and status != "error":
        process_id = as_name(details.get("sessionId") or details.get("approvalId"))
        if tool == "process":
            is_running = bool(process_id) and exit_code is None and status not in ("failed", "killed")
            failed = failed or (bool(process_id) and status == "killed")
        elif exit_code is None and not failed:
            if not details and (background_notice := re.match(_BACKGROUND_NOTICE, text)):
                process_id, status = background_notice[1], "running"
            is_running = status in ("running", "approval-pending")
    if failed and re.match(_MISSING_RESULT_NOTICE, text):
        is_running = True  # OpenClaw inserts this error for a call that a restart or an abort interrupted.
    duration_ms = as_count(details["durationMs"]) if "durationMs" in details else None
    return MessagePart(
        "output",
        text,
        text != raw,
        tool,
        call_id,
        as_name(details["cwd"]) if "cwd" in details else "",
        exit_code,
        failed,
        duration_ms,
        process_id,
        is_running,
        details=_select_file_details(tool, details, raw, text) if tool in FILE_TOOLS else None,
    )


def parse_completion_line(text: str) -> MessagePart:
    """Return the `output` part for an `Exec completed (…)` line. Its process id can be truncated."""
    event = re.match(EXEC_EVENT, text)
    if event is None:
        return MessagePart("output", text, tool="exec")
    code = re.search(r"\bcode (-?\d{1,9})\b", event["fields"])
    exit_code = int(code[1]) if code else None
    process = re.search(r"\bid=([^\s,]+)", event["fields"]) or re.match(r"([^\s,=]+),", event["fields"])
    failed = event["status"] in ("failed", "denied") or (exit_code != 0 and event["status"] == "finished")
    return MessagePart(
        "output",
        text,
        tool="exec",
        exit_code=exit_code,
        failed=failed or bool(exit_code),
        process_id=as_name(process[1]) if process else "",
    )


def format_arguments(arguments: object) -> str:
    """Return `name: value` lines. Strings are not escaped, so that they can be searched for and copied."""
    return "\n".join(_format_argument_lines("", arguments, 0))


def _format_argument_lines(label: str, value: object, depth: int) -> list[str]:
    if isinstance(value, str):
        return [f"{label}:\n{value}" if "\n" in value else f"{label}: {value}"] if label else [value]
    if not isinstance(value, dict | list):
        return [] if value is None else [f"{label}: {str(value).lower()}"]
    if depth > MAX_ARGUMENT_DEPTH:
        return [f"{label}: (nested deeper than {MAX_ARGUMENT_DEPTH} levels)"]
    prefix = f"{label}." if label else ""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [line for key, item in items for line in _format_argument_lines(f"{prefix}{key}", item, depth + 1)]


def _select_file_details(tool: str, details: JsonObject, raw: str, text: str) -> JsonObject | None:
    """Return `details` without the values that repeat `text` or each other."""
    if tool.lower() != "read":
        return {
            key: value for key, value in details.items() if key != "diff" or "patch" not in details
        } or None
    content = details.get("content")
    if type(content) is not str:
        return (details | {"content": raw} if raw != text else details) or None
    if not text.startswith(content):
        return details
    return {key: value for key, value in details.items() if key != "content"} | {
        "contentLength": len(content)
    }


def _get_shell_command(tool: str, fields: JsonObject) -> str | None:
    command = fields.get("command")
    if tool in SHELL_TOOLS and isinstance(command, str):
        # In Code Mode `exec` runs JavaScript, and the shell commands follow as nested calls.
        is_script = "code" in fields or ("await " in command and re.match(_SCRIPT_OPENING, command))
        return None if is_script else command
    if tool == "nodes" and fields.get("action") == "run" and isinstance(command, list):
        return shlex.join(word for word in command if isinstance(word, str))
    return None
