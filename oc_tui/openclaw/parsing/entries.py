"""Parses the entries of a transcript, from either store."""

from typing import Any, NamedTuple

from oc_tui.models import MessagePart, Usage
from oc_tui.openclaw.json_values import NUMBER_TYPES, JsonObject, as_count, as_name, as_object, as_timestamp
from oc_tui.openclaw.parsing.content import CALL_BLOCK_TYPES, RESULT_BLOCK_TYPES, parse_content
from oc_tui.openclaw.parsing.replies import get_undelivered_text, parse_reply
from oc_tui.openclaw.parsing.tool_calls import parse_call, parse_result
from oc_tui.openclaw.parsing.user_messages import UserMessage, parse_user_message
from oc_tui.text.sanitize import strip_control_characters

NESTED_TOOL_TYPE = "openclaw.nested-tool.v1"
INDIRECT_CALL_TOOL = "tool_call"
FREE_PROVIDERS = ("ollama", "lmstudio", "vllm", "sglang", "llamacpp", "llama.cpp", "local")
"""With any other provider, a cost of zero for nonzero tokens means that no price was configured."""

MAX_TRACKED_COUNT = 200
"""The number of open calls, and of running processes, that a parser tracks. The oldest are dropped."""
MAX_UNKNOWN_TYPE_COUNT = 20
MAX_COST = 1e9
TRUNCATED_PROCESS_ID_LENGTH = 8


class ParsedEntry(NamedTuple):
    """The fields of a Message that do not depend on its position in a session.

    `identity` distinguishes it from other messages with the same role and time; if it is empty, the text
    does. `copy_kind` is `mirror` or `cli` for a reply that can repeat an earlier one.
    """

    role: str
    parts: list[MessagePart]
    identity: str = ""
    label: str = ""
    usage: Usage | None = None
    model: str = ""
    provider: str = ""
    raw_text: str = ""
    copy_kind: str = ""
    user_message: UserMessage | None = None


def get_entry_timestamp(entry: JsonObject) -> int:
    """Return the time of the message in `entry`, or else of `entry` itself."""
    message_timestamp = as_timestamp(as_object(entry.get("message")).get("timestamp"))
    return message_timestamp or as_timestamp(entry.get("timestamp"))


class EntryParser:
    """Parses the entries of one session in order, since a result can depend on an earlier call.

    A call made through the `tool_call` tool is stored as an outer call, a nested call with its result, and
    an outer result. It is parsed as one direct call and one result.
    """

    def __init__(self) -> None:
        self.unknown_block_counts: dict[str, int] = {}
        self._tool_by_call_id: dict[str, str] = {}
        self._indirect_calls: dict[str, bool] = {}
        """For the id of each open `tool_call` call, whether a nested entry has supplied its result."""
        self._running_process_ids: dict[str, bool] = {}

    def export_state(self) -> dict[str, Any]:
        return {
            "unknown_block_counts": self.unknown_block_counts,
            "tool_by_call_id": self._tool_by_call_id,
            "indirect_calls": self._indirect_calls,
            "running_process_ids": self._running_process_ids,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.unknown_block_counts = state["unknown_block_counts"]
        self._tool_by_call_id = state["tool_by_call_id"]
        self._indirect_calls = state["indirect_calls"]
        self._running_process_ids = state["running_process_ids"]

    def parse_entry(self, entry: JsonObject) -> ParsedEntry | None:
        """Return None for an entry that holds no message, or has an unknown type or shape."""
        entry_type = entry.get("type")
        if entry_type == "message":
            message = as_object(entry.get("message"))
            role = message.get("role")
            if role == "assistant":
                return self._parse_assistant_message(message)
            if role == "toolResult":
                return self._parse_tool_result(message)
            if role == "user":
                return self._parse_user_message(message)
            if role == "bashExecution":
                output = parse_result("bash", "bash", parse_content(message.get("output")).text, message)
                return ParsedEntry(
                    "tool", [*parse_call("bash", "bash", {"command": message.get("command")}), output]
                )
            return self._parse_custom_message(message) if type(role) is str else None
        if entry_type == "reset":
            return ParsedEntry(
                "system", [MessagePart("note", as_name(entry.get("reason")) or "reset")], label="reset"
            )
        if entry_type in ("compaction", "branch_summary"):
            summary = entry.get("summary")
            parts = [_build_text_part("summary", summary)] if isinstance(summary, str) else []
            return ParsedEntry("system", parts, label="compaction")
        if entry_type == "custom_message" and entry.get("display") is True:
            return self._parse_custom_message(entry)
        return None

    def _parse_user_message(self, message: JsonObject) -> ParsedEntry:
        blocks, results = message.get("content"), []
        if isinstance(blocks, list):  # Anthropic's format stores tool results in a user message.
            results = [block for block in blocks if as_object(block).get("type") in RESULT_BLOCK_TYPES]
        outputs = [part for block in results for part in self._parse_result_block(block)]
        if results and isinstance(blocks, list):
            blocks = [block for block in blocks if as_object(block).get("type") not in RESULT_BLOCK_TYPES]
            if not blocks:
                return ParsedEntry("toolResult", outputs, outputs[0].call_id)
        content = parse_content(blocks)
        self._count_unknown_blocks(content.unknown_types)
        parsed = parse_user_message(message, content)
        parts = outputs + [
            self._expand_process_id(part) if part.process_id else part for part in parsed.parts
        ]
        return ParsedEntry(
            "user", parts, parsed.identity, parsed.label, raw_text=parsed.raw_text, user_message=parsed
        )

    def _parse_assistant_message(self, message: JsonObject) -> ParsedEntry:
        content = message.get("content")
        parts: list[MessagePart] = []
        texts, is_text_changed = [], False
        for block in content if isinstance(content, list) else [content]:
            if not isinstance(block, dict):
                block = {"text": block}
            block_type = block.get("type")
            if block_type in CALL_BLOCK_TYPES:
                parts += self._parse_call_block(block)
            elif block_type == "thinking":
                if isinstance(reasoning := block.get("thinking"), str) and reasoning:
                    parts.append(_build_text_part("thinking", reasoning))
            elif block_type in RESULT_BLOCK_TYPES:
                parts += self._parse_result_block(block)
            elif isinstance(text := block.get("text"), str):
                reply_parts = parse_reply(text)
                texts.append(text)
                is_text_changed |= (
                    len(reply_parts) > 1 or (reply_parts[0].text if reply_parts else "") != text
                )
                parts += reply_parts
            else:
                other = parse_content([block])
                self._count_unknown_blocks(other.unknown_types)
                parts += other.parts
        label = _label_undelivered_reply(parts) if texts else ""
        stop_reason = message.get("stopReason")
        if stop_reason in ("error", "aborted"):
            label = stop_reason
            if isinstance(error_message := message.get("errorMessage"), str) and error_message:
                parts.append(_build_text_part("error", error_message))
        raw_text = strip_control_characters("\n".join(texts)) if is_text_changed else ""
        response_id = as_name(message.get("responseId"))
        model, provider = as_name(message.get("model")), as_name(message.get("provider"))
        if provider == "openclaw" and model != "acp-runtime":
            copy_kind = "mirror" if model == "delivery-mirror" else ""
            label = label or ("" if copy_kind else "notice")
            return ParsedEntry("assistant", parts, response_id, label, raw_text=raw_text, copy_kind=copy_kind)
        usage = _parse_usage(as_object(message.get("usage")), provider)
        copy_kind = "cli" if message.get("api") == "cli" else ""
        return ParsedEntry(
            "assistant", parts, response_id, label, usage, model, provider, raw_text, copy_kind
        )

    def _parse_call_block(self, block: JsonObject) -> list[MessagePart]:
        tool, call_id = as_name(block.get("name")) or "tool", as_name(block.get("id"))
        arguments = block.get("arguments", block.get("input"))
        if tool == INDIRECT_CALL_TOOL and call_id and (tool_id := as_name(as_object(arguments).get("id"))):
            tool, arguments = tool_id.rpartition(":")[2] or tool_id, as_object(arguments).get("args")
            _set_bounded_item(self._indirect_calls, call_id, False)
            _set_bounded_item(self._tool_by_call_id, call_id, tool)
        elif block["type"] != "toolCall":  # A `tool_result` block does not name its tool.
            _set_bounded_item(self._tool_by_call_id, call_id, tool)
        return parse_call(tool, call_id, arguments)

    def _parse_result_block(self, block: JsonObject) -> list[MessagePart]:
        call_id = as_name(block.get("tool_use_id") or block.get("toolCallId") or block.get("id"))
        tool = self._tool_by_call_id.pop(call_id, "") or as_name(block.get("name")) or "tool"
        result = {"content": block.get("content", block.get("text")), "isError": block.get("is_error")}
        return self._parse_output(tool, call_id, result)

    def _parse_tool_result(self, message: JsonObject) -> ParsedEntry | None:
        call_id = as_name(message.get("toolCallId"))
        tool = self._tool_by_call_id.pop(call_id, "") or as_name(message.get("toolName")) or "tool"
        if call_id in self._indirect_calls:
            if self._indirect_calls[call_id]:
                return None
            del self._indirect_calls[call_id]
            inner_result = as_object(as_object(message.get("details")).get("result"))
            if "content" in inner_result:
                message = {"isError": message.get("isError")} | inner_result
        return ParsedEntry("toolResult", self._parse_output(tool, call_id, message), call_id)

    def _parse_custom_message(self, message: JsonObject) -> ParsedEntry | None:
        """Parse a nested tool call. The text of any other custom message becomes a notice."""
        if message.get("customType") != NESTED_TOOL_TYPE:
            text = parse_content(message.get("content")).text
            is_visible = text and message.get("display") is not False
            return (
                ParsedEntry("system", [_build_text_part("summary", text)], label="notice")
                if is_visible
                else None
            )
        details = as_object(message.get("details"))
        tool, call_id = as_name(details.get("toolName")) or "tool", as_name(details.get("toolCallId"))
        result = {"isError": details.get("isError")} | as_object(details.get("result"))
        parent_call_id = as_name(details.get("parentToolCallId"))
        if self._indirect_calls.get(parent_call_id) is False:
            self._indirect_calls[parent_call_id] = True
            return ParsedEntry("toolResult", self._parse_output(tool, parent_call_id, result), parent_call_id)
        parts = parse_call(tool, call_id or tool, details.get("input"))
        return ParsedEntry("tool", parts + self._parse_output(tool, call_id or tool, result), call_id)

    def _parse_output(self, tool: str, call_id: str, result: JsonObject) -> list[MessagePart]:
        content = parse_content(result.get("content"))
        self._count_unknown_blocks(content.unknown_types)
        output = parse_result(tool, call_id, content.text, result)
        if output.process_id and output.starts_process:
            _set_bounded_item(self._running_process_ids, output.process_id, True)
        elif output.process_id and not output.is_running:
            self._running_process_ids.pop(output.process_id, None)
        return [output, *content.parts]

    def _expand_process_id(self, output: MessagePart) -> MessagePart:
        """Replace the truncated id in a completion line, if it matches exactly one running process."""
        matching_ids = [
            process_id
            for process_id in self._running_process_ids
            if output.process_id in (process_id, process_id[:TRUNCATED_PROCESS_ID_LENGTH])
        ]
        if len(matching_ids) != 1:
            return output
        del self._running_process_ids[matching_ids[0]]
        return output._replace(process_id=matching_ids[0])

    def _count_unknown_blocks(self, block_types: list[str]) -> None:
        counts = self.unknown_block_counts
        for block_type in block_types:
            key = block_type if block_type in counts or len(counts) < MAX_UNKNOWN_TYPE_COUNT else "other"
            counts[key] = counts.get(key, 0) + 1


def _set_bounded_item(mapping: dict[str, Any], key: str, value: object) -> None:
    mapping[key] = value
    if len(mapping) > MAX_TRACKED_COUNT:
        del mapping[next(iter(mapping))]


def _build_text_part(kind: str, raw: str) -> MessagePart:
    text = strip_control_characters(raw)
    return MessagePart(kind, text, text != raw)


def _label_undelivered_reply(parts: list[MessagePart]) -> str:
    """Turn each bare token in `parts` into a note. Return `silent` if the whole reply is undelivered."""
    is_undelivered = False
    for part_index, part in enumerate(parts):
        if part.kind == "assistant" and (remainder := get_undelivered_text(part.text)) is not None:
            is_undelivered = True
            if not remainder:
                parts[part_index] = MessagePart("note", part.text)
    return "silent" if is_undelivered and sum(part.kind != "thinking" for part in parts) == 1 else ""


def _parse_usage(usage: JsonObject, provider: str) -> Usage:
    input_tokens, output_tokens = as_count(usage.get("input")), as_count(usage.get("output"))
    cache_read, cache_write = as_count(usage.get("cacheRead")), as_count(usage.get("cacheWrite"))
    costs = as_object(usage.get("cost"))
    total = _parse_cost(costs.get("total"))
    if not total:
        has_tokens = input_tokens or output_tokens or cache_read or cache_write
        is_free = (
            not has_tokens or provider in FREE_PROVIDERS or costs.get("totalOrigin") == "provider-billed"
        )
        return Usage(input_tokens, output_tokens, cache_read, cache_write, total if is_free else None)
    return Usage(
        input_tokens,
        output_tokens,
        cache_read,
        cache_write,
        total,
        _parse_cost(costs.get("input")) or 0.0,
        _parse_cost(costs.get("output")) or 0.0,
        _parse_cost(costs.get("cacheRead")) or 0.0,
        _parse_cost(costs.get("cacheWrite")) or 0.0,
    )


def _parse_cost(value: Any) -> float | None:
    return float(value) if type(value) in NUMBER_TYPES and 0 <= value < MAX_COST else None
