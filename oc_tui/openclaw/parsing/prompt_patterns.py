"""The text that OpenClaw and its plugins add to a user turn.

The wording varies between releases, so most patterns match only an opening. Each must be specific enough
that a person is unlikely to type it.
"""

from typing import NamedTuple


class Wrapper(NamedTuple):
    """Metadata that starts with `opening` and, if `closing` is set, extends through its next match.

    Without a match of `closing`, `fallback` must match directly after `opening`, or the text is not
    metadata. `next_kind` is the part kind of the following text, if the wrapper determines it.
    """

    opening: str
    closing: str = ""
    fallback: str = ""
    next_kind: str = ""


_CHANNELS = (
    "WebChat|WhatsApp|Telegram|Signal|Slack|Discord|Google Chat|iMessage|Teams|Matrix|Zalo|BlueBubbles"
    "|Feishu|Mattermost|IRC|LINE|QQBot"
)
_DATE_TIME = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_LINE = r"[^\n]*+"
_PARAGRAPH = rf"{_LINE}(?:\n[^\n]++)*+"
_SYSTEM = r"System(?: \(untrusted\))?: "
_EVENT_TIME = rf"\[(?:{_WEEKDAY} )?{_DATE_TIME}[^\]\n]{{0,30}}\] "
_HEADER = r"(?:Conversation info|Sender) \(untrusted"
_EXTERNAL_OPENING = (
    rf"<<<EXTERNAL_UNTRUSTED_CONTENT{_LINE}\n(?:Source: {_LINE}\n(?:Task: {_LINE}\n)?)?(?:---\n)?"
)
_EXEC_EVENT = r"Exec (?:completed|failed|finished|denied) \("
_CURRENT_TIME = rf"Current time: {_WEEKDAY}[a-z]*day, [^\n]{{0,60}}\d:\d\d"

MEDIA_WRAPPERS = {
    "queue_item": Wrapper(rf"---\nQueued #\d+(?: \(from {_LINE})?$", next_kind="user"),
    "media": Wrapper(r"\[media attached(?: \d+/\d+)?: (?!\d+ files\])(?P<media_file>[^\n]{1,2000})\]$"),
    "media_placeholder": Wrapper(r"(?:\[User sent media without caption\]|<media:\w+>(?: \(\d+ \w+\))?)$"),
    "media_section": Wrapper(
        r"\[(?:Audio|Image|Video)(?: \d+/\d+)?\]\n(?=User text:$|Transcript:$|Description:$)(?:User text:)?",
        next_kind="user",
    ),
    "media_text": Wrapper(r"Transcript:$", next_kind="user"),
    "media_description": Wrapper(r"Description:$", next_kind="output"),
    "audio_transcript": Wrapper(r"\[Audio transcript \([^\]\n]{0,80}\]:", next_kind="user"),
    "file_start": Wrapper(rf'<file name="[^"\n]*+" mime="[^"\n]*+">(?:\s*+{_EXTERNAL_OPENING})?'),
    "file_end": Wrapper(rf"(?:<<<END_EXTERNAL_UNTRUSTED_CONTENT{_LINE}\n)?</file>$"),
}
"""Recognized at the start of any line, even in a turn that is known to be stored without wrappers."""

PREREQUISITES = {
    "media_text": "media_section",
    "media_description": "media_section",
    "file_end": "file_start",
}
"""A wrapper that is listed here is recognized only after the wrapper that it maps to."""

QUEUE_WRAPPERS = {
    "queue": Wrapper(r"\[Queued (?:announce )?messages while agent was busy\]$"),
    "queue_overflow": Wrapper(rf"\[Queue overflow\] {_LINE}(?:\nSummary:$)?"),
}

LINE_WRAPPERS = {
    "json_block": Wrapper(
        r"(?=[^\n]{0,300}+\n```json$)[^\n]*?(?:\(untrusted[^\n)]*+\):|⟦openclaw:ctx⟧)\n```json",
        closing=r"\n```$",
    ),
    "internal_context": Wrapper(
        "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>$", closing="<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
    ),
    "active_memory": Wrapper(
        rf"(?:(?:Context:|Untrusted context \({_LINE})[^\n<]{{0,20}}\s{{0,9}})?<active_memory_plugin>",
        closing="</active_memory_plugin>",
    ),
    "recalled_memories": Wrapper("<relevant-memories>", closing="</relevant-memories>"),
    "trailing_context": Wrapper(
        r"(?:Context: ?⟦openclaw:ctx⟧|Untrusted context \(metadata[^\n]{0,200}\):)$",
        closing=r"(?=\n---\nQueued #\d)|\Z",
    ),
    "marked_paragraph": Wrapper(rf"[^\n]{{0,300}}+(?<=⟦openclaw:ctx⟧)${_PARAGRAPH}"),
    "message_id": Wrapper(r"\[message_id: [^\]\n]*+\]$"),
    "sender_line": Wrapper(r"\[from: [^\]\n]*+\]$"),
    "quoted_message": Wrapper(
        r"\[(?:Replying to|Quoting) [^\"\]\n]*+\]$", closing=r"\[/(?:Replying|Quoting)\]"
    ),
    "channel_instruction": Wrapper(
        r"\[System: (?:The content may|If user_id|Your reply will|The bot) [^\n]*\]$"
    ),
    "bootstrap": Wrapper(rf"\[Bootstrap (?:pending|truncation warning)\]${_PARAGRAPH}"),
    "current_message": Wrapper(r"\[Current message - respond to this\]"),
    "reset_note": Wrapper(r"User note for this reset turn[^\n:]{0,100}:", next_kind="user"),
    "current_time": Wrapper(rf"{_CURRENT_TIME}{_LINE}(?:\nReference UTC: {_LINE})?(?=\s*+\Z)"),
}
"""Recognized at the start of any line outside a code block."""

LEADING_WRAPPERS = {
    "timestamp": Wrapper(rf"\[{_WEEKDAY} {_DATE_TIME}[^\]\n]{{0,30}}\]"),
    # With seconds or without a zone, a time in brackets is more likely the start of a pasted log line.
    "envelope": Wrapper(
        rf"\[(?:(?:{_CHANNELS})(?=[^\]\n]{{0,300}} (?:id:\S|\+\d|{_DATE_TIME}))[^\]\n]*+"
        rf"|[^\]\n]{{0,200}}?{_DATE_TIME}(?:Z| [A-Z]{{2,5}}(?:[+-][\d:]+)?))\](?!\()"
    ),
    "system_event": Wrapper(
        # Older releases do not prefix continuation lines, so a blank line can be part of an event.
        rf"{_SYSTEM}{_EVENT_TIME}{_LINE}"
        rf"(?:(?:\n(?!{_SYSTEM}{_EVENT_TIME}){_LINE}){{0,200}}?(?=\n\nRead HEARTBEAT\.md if it exists)"
        rf"|(?:\n(?!{_SYSTEM}{_EVENT_TIME}|\[{_WEEKDAY} \d|{_HEADER})[^\n]++)*+)"
    ),
    "channel_summary": Wrapper(
        rf"(?:{_SYSTEM}(?!{_EVENT_TIME}){_LINE}\n){{1,50}}+(?={_SYSTEM}|\n(?:{_HEADER}|A new session was))"
    ),
    "chat_history": Wrapper(
        r"\[(?:Chat messages since|Thread history|Thread starter)[^\]\n]*+\]$",
        closing=rf"(?=\n(?:\[Current message - respond to this\]|\n{_HEADER}))",
        fallback=rf"(?:\s*+\[(?!{_WEEKDAY} \d)[^\]\n]*+\] {_LINE})++|{_PARAGRAPH}(?=\n\n\S)|",
    ),
    "media_count": Wrapper(r"\[media attached: \d+ files\]"),
    "media_hint": Wrapper(rf"To send an image back, {_LINE}"),
    "delivery_hint": Wrapper(rf"Delivery: (?:to send a message|[Ff]inal assistant text){_LINE}"),
    "quoted_text": Wrapper(r'\[Replying to: "', closing=r'"\]$'),
    "origin": Wrapper(r"\[(?:Forwarded from|Working directory:) [^\n]{1,500}\]$"),
    "source_receipt": Wrapper(r"\[Source Receipt\]$", closing=r"\[/Source Receipt\]"),
    "retry": Wrapper(r"\[Retry after the previous [^\]\n]*+\]"),
    "abort_notice": Wrapper(rf"Note: The previous agent run was aborted{_LINE}"),
    "startup_context": Wrapper(
        r"\[Startup context loaded by runtime\]",
        closing=r"^END_QUOTED_NOTES(?!\s*+\[Untrusted daily memory)",
        fallback=_PARAGRAPH,
    ),
    "qq_preamble": Wrapper(
        "你正在通过 QQ 与用户对话。",
        closing=r"^【[^\n】]{0,60}(?:以下是用户输入|用户输入如下)】",
        fallback=rf"(?s:.{{0,6000}})^【[^\n】]{{0,9}}(?:上下文|发送|时间戳|定时提醒){_PARAGRAPH}(?=\s++\S)|",
    ),
    "qq_route": Wrapper(r"\[QQBot\] to=\S++"),
    "inter_session": Wrapper(
        rf"\[Inter-session message\](?: sourceSession={_LINE}(?:\nThis content was routed{_LINE})?)?",
        next_kind="report",
    ),
    "subagent_context": Wrapper(
        r"\[Subagent Context\] ", closing=r"^\[Subagent Task\]:?", fallback=_PARAGRAPH, next_kind="user"
    ),
    "cron": Wrapper(
        r"\[cron:(?P<job_id>[^\s\]]++) ?(?P<job_name>(?:[^\[\]\n]|\[[^\]\n]*+\])*+)\]", next_kind="user"
    ),
    "hook": Wrapper(
        r"(?:Task: (?P<hook_name>[^\n]{0,400}?) \| )?Job ID: \S++ \| Received:|SECURITY NOTICE:",
        closing=_EXTERNAL_OPENING,
        next_kind="user",
    ),
}
"""Recognized only at the start of a turn or directly after another wrapper."""

TASK_SUFFIXES = {
    "cron": r"(?s:.*)\n(?=Current time: )",
    "hook": r"(?s:.*?)\n(?=<<<END_EXTERNAL_UNTRUSTED_CONTENT)",
    "subagent_context": r"(?s:.*)\n(?=Begin\. [^\n]*+\s*+\Z)",
}
"""For each wrapper of a task, a pattern that matches up to the instructions that follow the task."""

SPEAKER = r"\s*+(?P<name>[^\n:]{1,80}?)(?P<id> \([^\s()]{1,80}\))?: "
FEISHU_USER_ID = r"ou_[0-9a-f]{32}"

HEARTBEAT_PROMPT = (
    r"\[OpenClaw (?:heartbeat poll|exec completion|cron wake|session event)\]"
    r"|Read HEARTBEAT\.md(?: if it exists|(?s:.{0,2000})HEARTBEAT_OK)"
    rf"|(?=(?s:.{{0,2000}}?)HEARTBEAT(?:_OK|\.md))(?s:.{{0,4000}})\n{_CURRENT_TIME}"
)
GATEWAY_PROMPT = (
    r"A scheduled (?:reminder has been|cron event was) triggered"
    r"|Pre-compaction memory flush\."
    r"|An async command (?:you ran earlier|completion event|the user already|did not run)"
    r"|A new session was started via /"
    r"|You are running a boot check"
    r"|Continue where you left off\. The previous"
    r"|(?:\[System\] )?Your previous turn was interrupted by"
    r"|Continue the OpenClaw runtime event\."
    r"|\[(?:SYSTEM HANDOFF|OpenClaw room event)\]"
)
QUOTED_OUTPUT = (
    r"The reminder content is:\s++(?P<reminder>(?s:.+?))(?=\n\n(?:Please relay|Handle) this reminder|\Z)"
    rf"|^(?P<exec>{_EXEC_EVENT}{_LINE}(?:\n(?!{_EXEC_EVENT})[^\n]++)*+)"
)
"""Text within a gateway prompt that is often stored nowhere else."""

EXEC_EVENT = (
    rf"(?:{_SYSTEM}{_EVENT_TIME})?Exec (?P<status>completed|failed|finished|denied) \((?P<fields>[^)\n]*+)\)"
)

REPORT_OPENING = (
    r"(?:\[System Message\] )?\[sessionId: (?P<session_id>[^\]\s]++)\] (?=A (?P<source>\w+) (?:task|job) )"
    r'|(?:\[System Message\] )?(?=A (?:subagent|background) task "[^\n]{0,400}" just )'
    r"|(?P<event>OpenClaw runtime context \(internal\):$|\[Internal task completion event\]$)"
)
COMPLETION_EVENT = (
    rf"^\[Internal task completion event\]$(?P<fields>{_PARAGRAPH})\s*+"
    r"(?:(?:Child r|R)esult[^\n]{0,100}:\n)?(?P<delimiter><<<BEGIN_UNTRUSTED_CHILD_RESULT>>>|<prompt-data>)?"
)
DELIMITED_REPORT_END = r"^(?:<<<END_UNTRUSTED_CHILD_RESULT>>>|</prompt-data>)"
REPORT_END = r"\n\n(?:Stats: runtime |Action:$|A completed \w+ (?:task|job) is ready)"
