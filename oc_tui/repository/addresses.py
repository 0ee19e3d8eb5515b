"""Formats the address of a session or message, and resolves a key, id or address."""

import re

from oc_tui.errors import HistoryError
from oc_tui.models import Message, Session
from oc_tui.repository.sessions import SessionRepository, get_preference_key
from oc_tui.text.sanitize import collapse_whitespace

SHORT_ID_LENGTH = 8

_SAFE_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")


def format_address(repository: SessionRepository, session: Session, message: Message | None = None) -> str:
    """Return `SESSION` or `SESSION/MESSAGE`, prefixed by `AGENT@` if two agents have that session id."""
    short_id = session.id[:SHORT_ID_LENGTH] if _is_uuid(session.id) else session.id
    sql = "SELECT id FROM sessions WHERE id BETWEEN ?1 AND ?1 || char(1114111) AND rowid != ?2"
    conflicting_ids = [other for (other,) in repository.snapshot.fetch_rows(sql, short_id, session.rowid)]
    address = _escape_id(session.id if conflicting_ids else short_id)
    if session.id in conflicting_ids:
        address = f"{_escape_id(session.agent)}@{address}"
    if message is None:
        return address
    return f"{address}/{_escape_id(message.id[:SHORT_ID_LENGTH] if _is_uuid(message.id) else message.id)}"


def find_sessions_by_name(repository: SessionRepository, name: str) -> list[Session]:
    """Return the sessions whose id or key is `name`, or else whose id starts with it, the best first."""
    agent, _, escaped_id = name.rpartition("@")
    id_prefix = _unescape_id(escaped_id)
    sessions = (
        repository.select_sessions("id = ?", name)
        or repository.select_sessions("key = ?", name)
        or repository.select_sessions("id = ?1 AND ?2 IN ('', agent)", id_prefix, _unescape_id(agent))
        or repository.select_sessions("key = 'agent:' || agent || ':' || ?", name)
    )
    if not sessions and id_prefix:
        sql = "id BETWEEN ?1 AND ?1 || char(1114111) AND ?2 IN ('', agent)"
        sessions = repository.select_sessions(sql, id_prefix, _unescape_id(agent))
    return sorted(
        sessions, key=lambda session: (*get_preference_key(session)[:3], -session.updated_at, session.id)
    )


def build_ambiguity_error(name: str, sessions: list[Session]) -> HistoryError | None:
    """Return None if `sessions` all have the key `name`: the transcripts of one key are one chat."""
    keys = {session.key for session in sessions}
    if len(sessions) < 2 or (len(keys) == 1 and f":{sessions[0].key}".endswith(f":{name}")):
        return None
    return HistoryError(
        f"{name!r} matches {len(sessions)} sessions; give more of the id", tuple(sessions[:20])
    )


def resolve_address(
    repository: SessionRepository, name: str, message_id: str | None
) -> tuple[Session, int | None]:
    name = collapse_whitespace(name)
    sessions = find_sessions_by_name(repository, name) if name else []
    if not sessions and "/" in name:
        name, _, escaped_message_id = name.rpartition("/")
        sessions, message_id = (
            find_sessions_by_name(repository, name),
            message_id or _unescape_id(escaped_message_id),
        )
    if not sessions:
        raise HistoryError(f"no session has the key or id {name!r}; `oc-tui list` shows them")
    if error := build_ambiguity_error(name, sessions):
        raise error
    if not message_id:
        return sessions[0], None
    for session in sessions:
        if (message_index := repository.open_transcript(session).find_message_index(message_id)) is not None:
            return session, message_index
    raise HistoryError(
        f"session {name!r} has no message {collapse_whitespace(message_id)!r}; "
        "`oc-tui search` prints addresses"
    )


def _is_uuid(text: str) -> bool:
    """Only a random id is known to differ from the others in its first characters."""
    return len(text) == 36 and text[8::5][:4] == "----" and text[14] in "45" and not text.startswith("0000")


def _escape_id(text: str) -> str:
    if _SAFE_CHARACTERS.issuperset(text) and not text.startswith("-"):
        return text
    return "".join(
        chr(byte) if chr(byte) in _SAFE_CHARACTERS - {"-"} else f"%{byte:02X}" for byte in text.encode()
    )


def _unescape_id(text: str) -> str:
    if "%" not in text:
        return text
    raw = re.sub(rb"%([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), text.encode(errors="replace"))
    return raw.decode(errors="replace")
