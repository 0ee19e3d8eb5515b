"""Records file tool calls in a test session, and reads the reports."""

import difflib

from oc_tui.history import reports
from tests.engine.support import load_history

WORKSPACE = "/home/ada/.openclaw/workspace"


def start_chat(store, key=None, cwd=WORKSPACE, **options):
    chat = store.create_chat(key, **options)
    chat.entries[0]["cwd"] = cwd
    chat.save()
    return chat


def call_tool(chat, tool, arguments, text="ok", details=None, is_error=False):
    """Add a call and its result, and return the call's id."""
    call = chat.build_tool_call(tool, **arguments)
    chat.add_reply("", call)
    content = [{"type": "text", "text": text}]
    fields = {"details": details} if details else {}
    chat.add_message(
        "toolResult", toolCallId=call["id"], toolName=tool, content=content, isError=is_error, **fields
    )
    return call["id"]


def write_file(chat, path, content, previous_content=None):
    details = None if previous_content is None else {"patch": format_patch(previous_content, content)}
    return call_tool(chat, "write", {"path": path, "content": content}, details=details)


def read_file(chat, path, content, **arguments):
    return call_tool(chat, "read", {"path": path, **arguments}, content)


def edit_file(chat, path, old_text, new_text, **result):
    return call_tool(
        chat, "edit", {"path": path, "edits": [{"oldText": old_text, "newText": new_text}]}, **result
    )


def patch_files(chat, *lines, **result):
    return call_tool(
        chat, "apply_patch", {"input": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}, **result
    )


def format_patch(old_text, new_text):
    """Return a unified diff with four lines of context, as the tools report it."""
    old_lines, new_lines = (
        [line + "\n" for line in text.split("\n")[:-1]] + list(filter(None, text.split("\n")[-1:]))
        for text in (old_text, new_text)
    )
    lines = difflib.unified_diff(old_lines, new_lines, "file", "file", n=4)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def load_versions(state, name):
    history = load_history(state)
    return reports.build_file_versions(history, reports.resolve_file_path(history, name))


def load_contents(state, name):
    return [version.content for version in load_versions(state, name)]


def list_events(history, query="", collapsed=False):
    report = reports.build_activity_report(history, f"after:2026-01 {query}")
    return report.load_events(report.collapsed_rows if collapsed else report.rows)
