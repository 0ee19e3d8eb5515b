"""Parses session keys, and converts a row of either store's session list to SessionMetadata."""

import re

from oc_tui.openclaw.json_values import JsonObject, as_name, as_object, as_timestamp
from oc_tui.openclaw.models import MetadataRank, SessionMetadata
from oc_tui.openclaw.stores.claude_cli import get_linked_id

_PLACEHOLDER_CHANNELS = ("", "internal", "none", "unknown")
_GATEWAY_TEXT_PREFIXES = (
    "Job ID:",
    "Conversation info (",
    "Sender (untrusted",
    "[OpenClaw ",
    "[cron:",
    "System: [",
)
_OPAQUE_ID = (
    r"(?:\w+:){0,3}#?(?:"
    r"o[cmnu]_[0-9a-f]{32}"  # Feishu
    r"|[0-9a-fA-F]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # QQ, UUID
    r"|-?\d{9,}(?:@[\w.]+)?"  # Telegram, Discord, WhatsApp
    r"|[CDGTU]0[0-9A-Z]{7,10}"  # Slack
    r")"
)
_RUN_STATUSES = {
    **dict.fromkeys(("ok", "done", "succeeded"), "ok"),
    **dict.fromkeys(("error", "failed", "killed", "timeout", "timed_out", "lost", "interrupted"), "error"),
    "skipped": "skipped",
}


def _split_key(key: str) -> list[str]:
    """Return the parts of `key` after `agent:<id>:`."""
    parts = key.split(":")
    return parts[2:] if parts[0] == "agent" and len(parts) > 2 else parts


def get_key_agent(key: str) -> str:
    """Return the agent that `key` names; empty for a key such as `global`."""
    parts = key.split(":", 2)
    return parts[1] if parts[0] == "agent" and len(parts) > 2 else ""


def get_job_id(key: str) -> str:
    parts = _split_key(key)
    return parts[1] if parts[0] == "cron" and len(parts) > 1 else ""


def _classify_session(key: str, row: JsonObject, main_key: str = "main") -> tuple[str, str]:
    """Return OpenClaw's session kind, and a subkind if the kind is `other`."""
    parts = _split_key(key)
    prefix, chat_type = parts[0], row.get("chatType")
    if key == "unknown" or row.get("heartbeatIsolatedBaseSessionKey"):
        return "other", ""
    if key == "global" or parts == [main_key]:
        return "main", ""
    if prefix in ("subagent", "acp"):
        return "other", "subagent"
    if prefix == "cron":
        return "cron", ""
    if "group" in parts[1:3] or "channel" in parts[1:3]:
        return "group", ""
    if prefix == "dashboard":
        return "other", "dashboard"
    if "direct" in parts[:3] or "dm" in parts[:3] or chat_type == "direct":
        return "other", "direct"
    if "thread" in parts:
        return "other", ""
    if chat_type in ("group", "channel"):
        return "group", ""
    if prefix == "hook":
        return "hook", ""
    return ("node" if prefix == "node" or prefix.startswith("node-") else "other"), ""


def parse_metadata(rank: int, key: str, row: JsonObject, main_key: str = "main") -> SessionMetadata:
    kind, subkind = _classify_session(key, row, main_key)
    explicit_name = _get_explicit_name(row, kind)
    actor = as_object(row.get("createdActor"))
    owner = as_object(as_object(row.get("owner")).get("actor"))
    can_creator_own = actor.get("type") == "agent" or actor.get("source") == "profile"
    parent_key = as_name(row.get("parentSessionKey")) or as_name(row.get("spawnedBy"))
    can_be_pinned = (
        subkind != "subagent" and not row.get("spawnedBy") and _split_key(parent_key) in ([""], [main_key])
    )
    archived = bool(row.get("archivedAt"))
    return SessionMetadata(
        rank,
        key,
        kind,
        subkind,
        name=explicit_name or _get_generated_name(row, key),
        is_name_explicit=bool(explicit_name),
        is_current=rank < MetadataRank.SUPERSEDED and ":run:" not in key,
        pinned=rank < MetadataRank.SUPERSEDED
        and bool(row.get("pinnedAt"))
        and can_be_pinned
        and not archived,
        archived=archived,
        modified_at=as_timestamp(row.get("updatedAt")),
        channel=_get_channel(key, row),
        group=as_name(row.get("category")),
        project=as_name(row.get("projectId")),
        workspace=as_name(row.get("spawnedCwd")) or as_name(row.get("spawnedWorkspaceDir")),
        owner=as_name(owner.get("id")) or (as_name(actor.get("id")) if can_creator_own else ""),
        creator=as_name(actor.get("id")),
        parent_key=parent_key,
        parent_id=as_name(as_object(row.get("forkSource")).get("sessionId")),
        run_status=parse_run_status(row.get("status")),
        linked_id=get_linked_id(row),
    )


def build_superseded_metadata(metadata: SessionMetadata) -> SessionMetadata:
    """Return the metadata of a transcript that the same key referred to earlier."""
    return metadata._replace(
        rank=max(metadata.rank, MetadataRank.SUPERSEDED),
        name=metadata.name if metadata.is_name_explicit else "",
        is_current=False,
        pinned=False,
        modified_at=0,
        run_status="",
        linked_id="",
    )


def get_metadata_precedence(metadata: SessionMetadata) -> tuple[object, ...]:
    """Return a sort key that puts first the best of several descriptions of one session."""
    return metadata.rank, ":run:" in metadata.key, not metadata.is_current, -metadata.modified_at, metadata


def parse_run_status(value: object) -> str:
    """Return `ok`, `error` or `skipped` for the status of a finished run; otherwise an empty string."""
    return _RUN_STATUSES.get(as_name(value), "")


def _get_explicit_name(row: JsonObject, kind: str) -> str:
    if label := as_name(row.get("label")):
        return re.sub("^(?:Cron|Automation): ", "", label) if kind == "cron" else label
    if kind != "group":
        return ""
    if channel_name := _get_readable_name(row, "groupChannel"):
        return f"{_get_readable_name(row, 'space')} #{channel_name.lstrip('#')}".strip()
    return " / ".join(filter(None, (_get_readable_name(row, "subject"), as_name(row.get("topicName")))))


def _get_generated_name(row: JsonObject, key: str) -> str:
    for field in ("displayName", "autoLabel", "subject"):
        name = _get_readable_name(row, field)
        # A truncated prompt, gateway text, a slug or part of the key is a worse title than the first prompt.
        is_derived = name.endswith("…") or ":g-" in name or key.endswith(f":{name}")
        if name and not is_derived and not name.startswith(_GATEWAY_TEXT_PREFIXES):
            return name
    return ""


def _get_readable_name(row: JsonObject, field: str) -> str:
    """Return `row[field]`, or an empty string if it is only an id."""
    name = as_name(row.get(field))
    return "" if name and re.fullmatch(_OPAQUE_ID, name) else name


def _get_channel(key: str, row: JsonObject) -> str:
    delivery = as_object(row.get("delivery"))
    containers = (row, delivery, delivery.get("route"), delivery.get("context"), row.get("deliveryContext"))
    parts = _split_key(key)
    candidates = [
        *(as_object(container).get("channel") for container in containers),
        row.get("lastChannel"),
        as_object(row.get("origin") or delivery.get("origin")).get("provider"),
        parts[0] if {"group", "channel", "direct", "dm"}.intersection(parts[1:3]) else "",
    ]
    return next(
        (text for value in candidates if value and (text := as_name(value)) not in _PLACEHOLDER_CHANNELS), ""
    )
