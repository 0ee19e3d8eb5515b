"""Sessions and messages as JSON, with the field names of OpenClaw's session tools."""

import json
from collections.abc import Iterable, Iterator

from oc_tui import formatting
from oc_tui.models import CALL_KINDS, Message, MessagePart, Session

Record = dict[str, object]


def build_session_record(session: Session, reveal: bool) -> Record:
    text_fields = {
        "subkind": session.subkind,
        "channel": session.channel,
        "model": session.model,
        "group": session.group,
        "projectId": session.project,
        "workspaceDir": session.workspace,
        "ownerId": session.owner,
        "creatorId": session.creator,
        "job": session.job,
        "parentSessionKey": session.parent_key,
        "ended": session.end_reason,
    }
    return {
        "key": formatting.mask_unless_revealed(session.key, reveal) or None,
        "sessionId": session.id,
        "agentId": session.agent,
        "kind": session.kind,
        "title": formatting.format_title(session, reveal, max_length=200),
        "pinned": session.pinned,
        "archived": session.archived,
        "active": session.is_active,
        "saved": session.is_saved,
        "sourceKind": session.source_kind,
        "runStatus": session.run_status or None,
        "startedAt": session.started_at or None,
        "updatedAt": session.updated_at or None,
        "messages": session.message_count,
        "bytes": session.size_bytes,
        **{
            name: formatting.mask_unless_revealed(value, reveal) or None
            for name, value in text_fields.items()
        },
    }


def _build_call_record(part: MessagePart) -> Record:
    name = "command" if part.kind == "command" else "arguments"
    return {"id": part.call_id, "name": part.tool, name: part.text} | ({"cwd": part.cwd} if part.cwd else {})


def _build_part_records(message: Message) -> list[Record]:
    """Attribute the text of a user turn, if some of it was not written by the user."""
    if message.role != "user" or not any(part.kind in ("note", "report", "output") for part in message.parts):
        return []
    return [{"kind": part.kind, "text": part.text} for part in message.parts if part.kind != "metadata"]


def get_message_text(message: Message) -> str:
    """Return the text of `message` without thinking, tool calls and metadata."""
    return "\n\n".join(
        part.text for part in message.parts if part.kind not in ("thinking", "metadata", *CALL_KINDS)
    )


def build_message_record(message: Message) -> Record:
    """The caller masks `message`. Empty fields are omitted to save tokens when an agent reads them."""
    record: Record = {
        "id": message.id,
        "role": message.role,
        "timestamp": message.timestamp or None,
        "text": get_message_text(message),
    }
    optional_fields: Record = {
        "thinking": "\n\n".join(part.text for part in message.parts if part.kind == "thinking"),
        "toolCalls": [_build_call_record(part) for part in message.parts if part.kind in CALL_KINDS],
        "metadata": "\n\n".join(part.text for part in message.parts if part.kind == "metadata"),
        "parts": _build_part_records(message),
        "sender": message.sender,
        "model": message.model,
        "label": message.label,
        "heartbeat": message.heartbeat,
        "abandoned": message.abandoned,
        "controlCharactersRemoved": any(part.is_sanitized for part in message.parts),
    }
    record |= {name: value for name, value in optional_fields.items() if value}
    if output := next((part for part in message.parts if part.kind == "output"), None):
        record |= {
            "toolName": output.tool,
            "toolCallId": output.call_id,
            "failed": output.failed,
            "exitCode": output.exit_code,
            "durationMs": output.duration_ms,
        }
        if output.process_id:
            record |= {"processId": output.process_id, "running": output.is_running}
    if message.usage:
        record |= {"tokens": message.usage.tokens, "cost": message.usage.cost}
    return record


def encode_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def render_document(
    sessions: Iterable[tuple[Session, Iterable[Message]]], reveal: bool, skipped_count: int
) -> Iterator[str]:
    """Yield one JSON object, with one line per message."""
    yield f'{{"skipped":{skipped_count},"sessions":['
    for session_index, (session, messages) in enumerate(sessions):
        header = encode_json(build_session_record(session, reveal))
        yield f'{"," if session_index else ""}\n{{"session":{header},"messages":['
        for message_index, message in enumerate(messages):
            yield (",\n" if message_index else "\n") + encode_json(build_message_record(message))
        yield "]}"
    yield "]}\n"
