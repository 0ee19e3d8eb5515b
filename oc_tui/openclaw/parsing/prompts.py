"""Splits a user turn into the person's text, metadata, gateway prompts, tool output and reports.

Nothing is discarded: the segments of a turn cover all of its text. Unrecognized text is the person's.
"""

import re
from functools import cache, cached_property
from typing import NamedTuple

from oc_tui.openclaw.parsing import prompt_patterns as patterns
from oc_tui.text.code_blocks import find_code_blocks

_BARE_WRAPPERS = patterns.MEDIA_WRAPPERS | patterns.QUEUE_WRAPPERS
_LINE_WRAPPERS = patterns.MEDIA_WRAPPERS | patterns.LINE_WRAPPERS
_ALL_WRAPPERS = patterns.LEADING_WRAPPERS | _BARE_WRAPPERS | patterns.LINE_WRAPPERS
_BODY_KIND_BY_ORIGIN = {"internal_system": "note", "inter_session": "report"}
_SENDER_FIELDS = r'"(label|name|sender|username)": ?"([^"\\]*+)"'

MAX_WRAPPER_COUNT = 1000
"""Limits the parsing time of a turn. Text after this many wrappers is not split further."""


class Segment(NamedTuple):
    """A range of a turn's text. `kind` is a part kind, and `tool` is the source of an `output`."""

    kind: str
    start: int
    end: int
    tool: str = ""


class ParsedTurn(NamedTuple):
    """`segments` are contiguous and cover the text. The person's own words start at `prompt_offset` or later.

    `task_name` is the name of a cron job or hook. `child_keys` and `child_ids` identify the subagent
    sessions whose reports the turn contains.
    """

    segments: list[Segment]
    is_heartbeat: bool = False
    prompt_offset: int = 0
    sender: str = ""
    media_files: tuple[str, ...] = ()
    job_id: str = ""
    task_name: str = ""
    child_keys: tuple[str, ...] = ()
    child_ids: tuple[str, ...] = ()


def parse_turn(text: str, origin: str = "") -> ParsedTurn:
    """Split `text`. `origin` is the message's `provenance.kind`, or `typed` if it is stored unwrapped."""
    if origin == "typed" and "[" not in text and "<" not in text:
        return ParsedTurn([Segment("user", 0, len(text))] if text else [])
    return _TurnParser(text, origin).parse_text()


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


@cache
def _compile_openings(is_leading: bool, is_typed: bool) -> re.Pattern[str]:
    """Return a pattern with a group for each wrapper. Unless `is_leading`, it starts at a line break."""
    if is_leading:
        wrappers = _BARE_WRAPPERS if is_typed else _ALL_WRAPPERS
    else:
        wrappers = patterns.MEDIA_WRAPPERS if is_typed else _LINE_WRAPPERS
    alternatives = "|".join(f"(?P<{name}>{wrapper.opening})" for name, wrapper in wrappers.items())
    return _compile_pattern(alternatives if is_leading else rf"\n(?:{alternatives})")


class _TurnParser:
    """Alternates between wrappers and body text. `_offset` is the end of the last segment."""

    def __init__(self, text: str, origin: str) -> None:
        self._text, self._origin = text, origin
        self._is_typed = origin == "typed"
        self._body_kind = _BODY_KIND_BY_ORIGIN.get(origin, "user")
        self._offset = self._prompt_offset = 0
        self._segments: list[Segment] = []
        self._seen_wrappers: set[str] = set()
        self._unclosed_wrappers: set[str] = set()
        self._is_heartbeat = False
        self._sender = self._fallback_sender = self._job_id = self._task_name = ""
        self._sender_names: set[str] = set()
        self._media_files: list[str] = []
        self._child_keys: list[str] = []
        self._child_ids: list[str] = []

    def parse_text(self) -> ParsedTurn:
        content_pattern, leading_pattern = _compile_pattern(r"\S"), _compile_openings(True, self._is_typed)
        for _ in range(MAX_WRAPPER_COUNT):
            content = content_pattern.search(self._text, self._offset)
            if content is None:
                break
            opening = leading_pattern.match(self._text, content.start())
            if opening and (end := self._find_wrapper_end(opening)):
                self._add_wrapper(opening, end)
            else:
                self._add_body(content.start())
        if self._offset < len(self._text):
            is_blank = self._segments and self._text[self._offset :].isspace()
            self._add_segment(self._segments[-1].kind if is_blank else self._body_kind, len(self._text))
        return ParsedTurn(
            self._segments,
            self._is_heartbeat,
            self._prompt_offset,
            self._sender or self._fallback_sender,
            tuple(self._media_files),
            self._job_id,
            self._task_name,
            tuple(self._child_keys),
            tuple(self._child_ids),
        )

    def _add_segment(self, kind: str, end: int, tool: str = "") -> None:
        """Label the text from `_offset` to `end`. Adjacent segments of a kind are merged, except outputs."""
        if end <= self._offset:
            return
        if self._segments and self._segments[-1].kind == kind and not tool:
            previous = self._segments[-1]
            self._segments[-1] = Segment(kind, previous.start, end, previous.tool)
        else:
            self._segments.append(Segment(kind, self._offset, end, tool))
        self._offset = end

    def _find_wrapper_end(self, opening: re.Match[str]) -> int | None:
        """Return the end offset of the wrapper that starts with `opening`, or None if it is not one."""
        name = opening.lastgroup or ""
        wrapper, prerequisite = _ALL_WRAPPERS[name], patterns.PREREQUISITES.get(name)
        if prerequisite and prerequisite not in self._seen_wrappers:
            return None
        if not wrapper.closing:
            return opening.end()
        if name not in self._unclosed_wrappers:
            if closing := _compile_pattern(wrapper.closing).search(self._text, opening.end()):
                return closing.end()
            self._unclosed_wrappers.add(name)
        fallback = wrapper.fallback and _compile_pattern(wrapper.fallback).match(self._text, opening.end())
        return fallback.end() if fallback else None

    def _add_wrapper(self, opening: re.Match[str], end: int) -> None:
        name = opening.lastgroup or ""
        start = opening.start(name)
        is_first = name not in self._seen_wrappers
        self._seen_wrappers.add(name)
        self._body_kind = _ALL_WRAPPERS[name].next_kind or self._body_kind
        if name == "system_event" and _compile_pattern(patterns.EXEC_EVENT).match(self._text, start):
            self._add_segment("output", end, "exec")
        elif name == "internal_context":
            self._add_completion_events(end)
        else:
            self._add_segment("metadata", end)
        if name == "json_block":
            self._read_header(start, end)
        elif name == "media":
            self._media_files.append(opening["media_file"])
        elif name == "queue_item":
            self._body_kind = _BODY_KIND_BY_ORIGIN.get(self._origin, "user")
        elif name in ("message_id", "envelope"):
            self._add_speaker(is_feishu=opening[name].startswith("[message_id: om_"))
        elif name in patterns.TASK_SUFFIXES and is_first:
            self._add_task(name, opening)

    def _read_header(self, start: int, end: int) -> None:
        """Take the sender from a JSON block, if it is one of those that precede the person's text."""
        is_sender_block = self._text.startswith("Sender", start)
        if is_sender_block or self._text.startswith("Conversation info", start):
            self._prompt_offset = self._prompt_offset or end
            fields = dict(_compile_pattern(_SENDER_FIELDS).findall(self._text, start, end))
            self._sender_names.update(fields.values())
            if is_sender_block:
                self._sender = self._sender or fields.get("label") or fields.get("name", "")
            self._fallback_sender = self._fallback_sender or fields.get("sender", "")

    def _add_speaker(self, is_feishu: bool) -> None:
        """Label a `name: ` prefix as metadata if the channel always adds one or it names the sender."""
        if speaker := _compile_pattern(patterns.SPEAKER).match(self._text, self._offset):
            name = speaker["name"]
            has_id = re.search(r"\d{5}", speaker["id"] or "") or re.fullmatch(patterns.FEISHU_USER_ID, name)
            if is_feishu or has_id or name in self._sender_names:
                self._fallback_sender = self._fallback_sender or name
                self._add_segment("metadata", speaker.end())

    def _add_task(self, name: str, opening: re.Match[str]) -> None:
        """Add the task of a cron run, hook or subagent, and the instructions that follow it."""
        self._job_id = self._job_id or opening["job_id"] or ""
        self._task_name = self._task_name or opening["job_name"] or opening["hook_name"] or ""
        hook_pattern = _compile_pattern(rf"\s*+(?:{patterns.LEADING_WRAPPERS['hook'].opening})")
        if name == "cron" and hook_pattern.match(self._text, self._offset):
            return
        if task := _compile_pattern(patterns.TASK_SUFFIXES[name]).match(self._text, self._offset):
            self._add_segment("user" if task[0].strip() else "metadata", task.end())
            self._add_segment("metadata", len(self._text))

    def _add_body(self, start: int) -> None:
        """Add the text that starts at `start` and is not a wrapper, and the next wrapper after it."""
        if self._origin not in ("typed", "external_user"):
            if report := _compile_pattern(patterns.REPORT_OPENING).match(self._text, start):
                self._add_report(report)
                return
            if self._body_kind != "report" and not self._seen_wrappers & patterns.TASK_SUFFIXES.keys():
                self._detect_gateway_prompt(start)
        opening, wrapper_end = self._find_line_wrapper(start)
        end = opening.start() if opening else len(self._text)
        if self._body_kind == "note":
            for quoted in _compile_pattern(patterns.QUOTED_OUTPUT).finditer(self._text, start, end):
                self._add_segment("note", quoted.start(quoted.lastgroup or 0))
                self._add_segment("output", quoted.end(), "exec" if quoted["exec"] else "cron")
        self._add_segment(self._body_kind, end, "media" if self._body_kind == "output" else "")
        if opening:
            self._add_wrapper(opening, wrapper_end)

    def _detect_gateway_prompt(self, start: int) -> None:
        can_be_heartbeat = "HEARTBEAT" in self._text or self._text.startswith("[OpenClaw", start)
        if _compile_pattern(patterns.GATEWAY_PROMPT).match(self._text, start):
            self._body_kind = "note"
        elif can_be_heartbeat and _compile_pattern(patterns.HEARTBEAT_PROMPT).match(self._text, start):
            self._body_kind, self._is_heartbeat = "note", True

    def _find_line_wrapper(self, start: int) -> tuple[re.Match[str] | None, int]:
        """Return the opening and end offset of the first wrapper on a line after offset `start`."""
        if self._text.find("\n", start) < 0:
            return None, 0
        pattern, code_ranges = _compile_openings(False, self._is_typed), None
        offset = start
        while opening := pattern.search(self._text, offset):
            offset = opening.start() + 1
            if not (end := self._find_wrapper_end(opening)):
                continue
            if code_ranges is None:
                code_ranges = self._code_ranges if self._text.find("```", start, offset) >= 0 else None
            if not any(first <= offset <= last for first, last in code_ranges or ()):
                return opening, end
        return None, 0

    @cached_property
    def _code_ranges(self) -> list[tuple[int, int]]:
        """The closed code blocks after `_offset`. A person who pastes gateway text often puts it in one."""
        blocks = find_code_blocks(self._text[self._offset :])
        return [
            (self._offset + block.start, self._offset + block.end)
            for block in blocks
            if block.end < block.fence_end
        ]

    def _add_report(self, opening: re.Match[str]) -> None:
        next_item = _compile_pattern(r"\n---\nQueued #\d").search(self._text, opening.end())
        end = next_item.start() if next_item else len(self._text)
        if opening["event"]:
            self._add_completion_events(end)
            return
        if opening["session_id"] and opening["source"] != "cron":
            self._child_ids.append(opening["session_id"])
        self._add_segment("metadata", opening.end())
        closing = _compile_pattern(patterns.REPORT_END).search(self._text, self._offset, end)
        self._add_segment("report", closing.start() if closing else end)
        self._add_segment("metadata", end)

    def _add_completion_events(self, end: int) -> None:
        """Label the text up to `end` as metadata, except the results of the subagents that it quotes."""
        while event := _compile_pattern(patterns.COMPLETION_EVENT).search(self._text, self._offset, end):
            fields = dict(_compile_pattern(r"^(\w+): (\S+)").findall(event["fields"]))
            if fields.get("source", "subagent") in ("subagent", "acp"):
                self._child_keys += [key] if (key := fields.get("session_key")) else []
                session_id = fields.get("session_id", "unknown")
                self._child_ids += [session_id] if session_id != "unknown" else []
            self._add_segment("metadata", event.end())
            closing_pattern = patterns.DELIMITED_REPORT_END if event["delimiter"] else patterns.REPORT_END
            closing = _compile_pattern(closing_pattern).search(self._text, self._offset, end)
            self._add_segment("report", closing.start() if closing else end)
        self._add_segment("metadata", end)
