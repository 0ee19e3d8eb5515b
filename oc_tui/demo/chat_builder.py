"""Builds transcript entries in OpenClaw's format, for the demo and for tests."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any

JsonObject = dict[str, Any]


def generate_stable_id(name: str) -> str:
    """Return a deterministic UUID for `name`, labeled version 4 like the ids of OpenClaw."""
    return str(uuid.UUID(int=uuid.uuid5(uuid.NAMESPACE_URL, f"oc-tui:{name}").int, version=4))


def format_utc_timestamp(timestamp_ms: int) -> str:
    return (
        datetime.fromtimestamp(timestamp_ms / 1000, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )


def format_archive_suffix(reason: str, timestamp_ms: int) -> str:
    """Return the file name suffix of a transcript that was `reset` or `deleted`."""
    return f".{reason}.{format_utc_timestamp(timestamp_ms).replace(':', '-')}"


def encode_jsonl(entries: list[JsonObject]) -> bytes:
    """Return JSONL. As in JavaScript, a lone surrogate is written as an escape."""
    lines = (json.dumps(entry, ensure_ascii=False, separators=(",", ":")) + "\n" for entry in entries)
    return "".join(lines).encode(errors="backslashreplace")


def build_text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


class ChatBuilder:
    """A transcript builder. Each method appends entries to the current branch and returns an entry's id.

    `clock_ms` is the clock, in epoch milliseconds: every entry advances it by `interval_ms`, and a
    caller may set it. Extra keyword arguments become fields of the message.
    """

    def __init__(self, session_id: str, clock_ms: int, **header: Any) -> None:
        self.id = session_id
        self.clock_ms = clock_ms
        self.interval_ms = 1000
        self.model = "acme/large"
        self.leaf_id: str | None = None
        self.entries: list[JsonObject] = [
            {
                "type": "session",
                "version": 3,
                "id": session_id,
                "timestamp": format_utc_timestamp(clock_ms),
                **header,
            }
        ]
        self._id_counter = 0

    def add_user_message(self, text: str | list[JsonObject], sender: str = "", **fields: Any) -> str:
        if sender:
            fields["__openclaw"] = {"senderId": sender, "senderName": sender}
        return self.add_message("user", content=text, **fields)

    def add_reply(
        self,
        text: str = "",
        *calls: JsonObject,
        thinking: str = "",
        cost: float | None = 0.01,
        tokens: tuple[int, int, int] = (90, 10, 0),
        **fields: Any,
    ) -> str:
        """Add one model call. `tokens` are input, output and cached; a `cost` of None is omitted."""
        blocks = [{"type": "thinking", "thinking": thinking}] if thinking else []
        blocks += [build_text_block(text), *calls] if text else calls
        usage: JsonObject = dict(zip(("input", "output", "cacheRead"), tokens, strict=True))
        usage |= {"cacheWrite": 0, "totalTokens": sum(tokens)}
        if cost is not None:
            usage["cost"] = {"total": cost}
        provider, _, model = self.model.partition("/")
        defaults = {
            "content": blocks,
            "provider": provider,
            "model": model,
            "usage": usage,
            "stopReason": "toolUse" if calls else "stop",
            "responseId": f"resp_{self.generate_id()}",
        }
        return self.add_message("assistant", **defaults | fields)

    def build_tool_call(self, name: str, /, **arguments: Any) -> JsonObject:
        """Return a tool call, to be passed to `reply` and then to `result`."""
        return {"type": "toolCall", "id": f"call_{self.generate_id()}", "name": name, "arguments": arguments}

    def add_tool_result(
        self, call: JsonObject, output: str, exit_code: int | None = None, duration_ms: int = 200
    ) -> str:
        details: JsonObject = {}
        if exit_code is not None:
            output += f"\n\n(Command exited with code {exit_code})" if exit_code else ""
            details = {"status": "completed", "exitCode": exit_code, "durationMs": duration_ms}
            details["aggregated"] = output
        return self.add_message(
            "toolResult",
            toolCallId=call["id"],
            toolName=call["name"],
            content=[build_text_block(output)],
            details=details,
            isError=False,
        )

    def add_failed_reply(self, error: str, partial: str = "", **reply: Any) -> str:
        return self.add_reply(partial, stopReason="error", errorMessage=error, **reply)

    def add_heartbeat(self, answer: str = "HEARTBEAT_OK", **reply: Any) -> str:
        self.add_user_message("[OpenClaw heartbeat poll]", provenance={"kind": "internal_system"})
        return self.add_reply(answer, **reply)

    def add_cron_prompt(self, job_id: str, name: str, task: str) -> str:
        return self.add_user_message(
            f"[cron:{job_id} {name}] {task}\nCurrent time: {format_utc_timestamp(self.clock_ms)} (UTC)"
        )

    def add_hook_prompt(self, name: str, payload: str) -> str:
        boundary = f'EXTERNAL_UNTRUSTED_CONTENT id="{self.generate_id()}"'
        return self.add_user_message(
            f"Task: {name} | Job ID: {self.id} | Received: {format_utc_timestamp(self.clock_ms)}\n\n"
            "SECURITY NOTICE: what follows was sent from outside.\n\n"
            f"<<<{boundary}>>>\nSource: Webhook\n---\n{payload}\n<<<END_{boundary}>>>"
        )

    def add_subagent_prompt(self, task: str) -> str:
        return self.add_user_message(
            f"[Subagent Context] You work for another session.\n\n[Subagent Task]\n\n{task}\n\nBegin."
        )

    def add_compaction(self, summary: str) -> str:
        return self.add_entry(
            "compaction", summary=summary, firstKeptEntryId=self.leaf_id, tokensBefore=90_000
        )

    def branch_from(self, target: str | None) -> str:
        """Continue from the entry `target`, leaving its descendants on an abandoned branch."""
        leaf = self.add_entry("leaf", targetId=target)
        self.leaf_id = target
        return leaf

    def inherit_entries(self, parent: "ChatBuilder") -> None:
        """Begin with a copy of `parent`'s entries, ids and usage included, as a fork does."""
        self.extend(parent.entries[1:])
        self.leaf_id, self.clock_ms = parent.leaf_id, max(self.clock_ms, parent.clock_ms)

    def add_message(self, role: str, **fields: Any) -> str:
        return self.add_entry(
            "message", message={"role": role, "timestamp": self.clock_ms + self.interval_ms, **fields}
        )

    def add_entry(self, kind: str, **fields: Any) -> str:
        self.clock_ms += self.interval_ms
        entry_id = self.generate_id()
        self.extend(
            [
                {
                    "type": kind,
                    "id": entry_id,
                    "parentId": self.leaf_id,
                    "timestamp": format_utc_timestamp(self.clock_ms),
                }
                | fields
            ]
        )
        self.leaf_id = entry_id
        return entry_id

    def extend(self, entries: list[JsonObject]) -> None:
        self.entries += entries

    def generate_id(self) -> str:
        self._id_counter += 1
        return generate_stable_id(f"{self.id}/{self._id_counter}")[:8]
