"""The tool calls of sessions that run on the `claude` program, which are only in that program's files."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from oc_tui.openclaw.json_values import JsonObject, as_name, as_object
from oc_tui.openclaw.models import (
    SourceRank,
    Store,
    StoreListing,
    StoreRecord,
    TranscriptSource,
    find_changed_items,
)

_LINKED_ID_PREFIX = "claude-cli:"


def get_linked_id(row: JsonObject) -> str:
    """Return the id under which the file bound to a session's `row` is listed; empty if there is none."""
    binding = as_object(as_object(row.get("cliSessionBindings")).get("claude-cli"))
    file_id = as_name(binding.get("sessionId"))
    return file_id and _LINKED_ID_PREFIX + file_id


def list_claude_cli_store(store: Store, previous_state: Any) -> StoreListing:
    """List each file by its name alone, without opening it."""
    items: dict[str, list[StoreRecord]] = {}
    for name in find_changed_items(store.files, previous_state or {}):
        items[name] = []
        if signature := store.files.get(name):
            linked_id = _LINKED_ID_PREFIX + as_name(os.path.basename(name).removesuffix(".jsonl"))
            path = os.path.join(store.path, name)
            source = TranscriptSource(SourceRank.CLAUDE_CLI_FILE, linked_id, path, signature, signature[0], 0)
            items[name].append(StoreRecord("", linked_id, source))
    return StoreListing(items, store.files, [])


def convert_tool_entries(lines: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """Yield each tool call and result as an OpenClaw entry. OpenClaw itself stores prompts and replies."""
    tool_names: dict[str, str] = {}
    for line in lines:
        content = as_object(line.get("message")).get("content")
        if line.get("type") not in ("user", "assistant") or not isinstance(content, list):
            continue
        for block_index, block in enumerate(map(as_object, content)):
            if block.get("type") == "tool_use":
                message = _convert_call(block, tool_names)
            elif block.get("type") == "tool_result":
                message = _convert_result(block, tool_names)
            else:
                continue
            line_id = as_name(line.get("uuid"))
            entry_id = f"{line_id}-{block_index}" if line_id and block_index else line_id
            yield {"type": "message", "id": entry_id, "timestamp": line.get("timestamp"), "message": message}


def _convert_call(block: JsonObject, tool_names: dict[str, str]) -> JsonObject:
    call_id, name = as_name(block.get("id")), as_name(block.get("name"))
    tool_names[call_id] = "bash" if name == "Bash" else name
    call = {"type": "toolCall", "id": call_id, "name": tool_names[call_id], "arguments": block.get("input")}
    # The final reply in OpenClaw's transcript carries the usage of the whole turn.
    return {"role": "assistant", "content": [call], "stopReason": "toolUse", "usage": {"cost": {"total": 0}}}


def _convert_result(block: JsonObject, tool_names: dict[str, str]) -> JsonObject:
    call_id = as_name(block.get("tool_use_id"))
    return {
        "role": "toolResult",
        "toolCallId": call_id,
        "toolName": tool_names.get(call_id, ""),
        "content": block.get("content"),
        "isError": block.get("is_error") is True,
    }
