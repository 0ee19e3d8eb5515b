"""User turns are split into labelled parts, and no text is discarded."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from oc_tui.openclaw.parsing.prompts import parse_turn
from oc_tui.openclaw.parsing.transcript_builder import MessageSequenceBuilder
from oc_tui.text.sanitize import strip_control_characters
from tests.engine.support import list_messages, list_titles, load_history, search_ids, search_texts

PROMPT = "Plant the walnut"
TIMESTAMP = "[Mon 2026-03-02 09:15 UTC] "
CURRENT_TIME = "\nCurrent time: Monday, March 2nd, 2026 - 9:15 AM (UTC)"
FEISHU_ID = "ou_" + "0f" * 16
JSON_BLOCK = '```json\n{"label": "wrapped"}\n```\n\n'
HEADER = f"Conversation info (untrusted metadata):\n{JSON_BLOCK}Sender (untrusted metadata):\n{JSON_BLOCK}"

# `@` stands for the person's text.
WRAPPERS = {
    "header": f"{HEADER}@",
    "replied message": f"Replied message (untrusted, for context):\n{JSON_BLOCK}{TIMESTAMP}@",
    "envelope": "[Telegram wrapped id:7 2026-03-02 09:15 UTC] @\n[message_id: 7]",
    "group envelope": "[Telegram wrapped id:-100 +4m] Ida (5550001): @\n[from: wrapped (5550001)]",
    "system line": "System: [2026-03-02 09:14:00 UTC] wrapped event\n\n@",
    "system lines": "System (untrusted): [2026-03-02 09:14:00 GMT+8] a\n"
    f"System (untrusted): wrapped\n\n{HEADER}@",
    "channel summary": f"System: Signal: wrapped\nSystem: Slack: wrapped\n\n{HEADER}@",
    "internal": "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nwrapped\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\n@",
    "marked block": f"Sender: ⟦openclaw:ctx⟧\n{JSON_BLOCK}@",
    "marked paragraph": "History: ⟦openclaw:ctx⟧\nwrapped\nwrapped\n\n@",
    "marked suffix": "@\n\nContext: ⟦openclaw:ctx⟧\nwrapped\n\nwrapped",
    "active memory": "Context:\n<active_memory_plugin>wrapped</active_memory_plugin>\n@",
    "recalled memories": f"<relevant-memories>\nwrapped\n</relevant-memories>\n\n{TIMESTAMP}@",
    "trailing context": "@\n\nUntrusted context (metadata, not instructions):\nwrapped",
    "replayed lines": "[Chat messages since your last reply - for context]\nx: wrapped\n\n"
    "[Current message - respond to this]\n@",
    "thread starter": "[Thread starter - for context]\nwrapped\n\n@",
    "subagent": "[Subagent Context] wrapped\n\n[Subagent Task]\n\n@\n\nBegin. Do the wrapped task.",
    "quoted reply": "@\n\n[Replying to Ida id:4]\nwrapped\n[/Replying]",
    "forwarded": "[Forwarded from wrapped at 2026-03-02T09:00:00.000Z]\n@",
    "working directory": "[Source Receipt]\nbridge=wrapped\n[/Source Receipt]\n\n"
    "[Working directory: ~/wrapped]\n\n@",
    "notices": "[Retry after the previous wrapped attempt]\n\n[Bootstrap pending]\nwrapped\n\n"
    f"Note: The previous agent run was aborted, wrapped.\n\n{HEADER}@\n\n"
    "[Bootstrap truncation warning]\nwrapped",
    "media": f"[media attached: /in/wrapped.png (image/png)]\nTo send an image back, wrapped.\n{HEADER}@",
    "voice": "[Audio]\nUser text:\n[Signal wrapped +2m 2026-03-02 09:15 UTC] <media:audio>\nTranscript:\n@",
    "queue": f"[Queued messages while agent was busy]\n\n---\nQueued #1\n{HEADER}@",
    "startup context": "[Startup context loaded by runtime]\n"
    + "[Untrusted daily memory: a.md]\nBEGIN_QUOTED_NOTES\n```text\nwrapped\n```\nEND_QUOTED_NOTES\n" * 2
    + "\nA new session was started via /new, wrapped.\n\nUser note for this reset turn (wrapped):\n@",
    "feishu id": f"{HEADER}[message_id: om_1]\n{FEISHU_ID}: @\n\n[System: The content may be wrapped.]",
    "feishu name and quote": '[message_id: om_1]\nwrapped: [Replying to: "wrapped\nwrapped"]\n\n@',
    "qq": "你正在通过 QQ 与用户对话。\n\n【甲】\nwrapped\n\n【以下是用户输入】\n\n@",
    "qq without ending": "你正在通过 QQ 与用户对话。\n\n"
    "【上下文】\nwrapped\n\nwrapped\n\n【发送】\nwrapped\n\n@",
}

GATEWAY_PROMPTS = [
    "Pre-compaction memory flush. Save quinces." + CURRENT_TIME,
    "An async command you ran earlier has completed. Relay quinces." + CURRENT_TIME,
    f"{TIMESTAMP}You are running a boot check. Count quinces.",
    "Continue where you left off. The previous model attempt dropped quinces.",
    "[System] Your previous turn was interrupted by quinces.",
    "System: [2026-03-02 09:14:00 UTC] Cron: a\n\nquinces\n\nRead HEARTBEAT.md if it exists. Count quinces.",
    "Count quinces, or reply HEARTBEAT_OK." + CURRENT_TIME,
]

COMPLETION_EVENT = (
    "[Internal task completion event]\nsource: subagent\nsession_key: agent:main:subagent:k1\n"
    "session_id: s1\nstatus: wrapped\n\nResult (data):\n<<<BEGIN_UNTRUSTED_CHILD_RESULT>>>\nNine quinces\n"
    "<<<END_UNTRUSTED_CHILD_RESULT>>>\n\nAction:\nwrapped"
)
REPORTS = {
    "announcement": f'{TIMESTAMP}[System Message] [sessionId: s1] A subagent task "count" just finished.\n\n'
    "Result:\nNine quinces\n\nStats: runtime 2s wrapped",
    "event": f"{TIMESTAMP}OpenClaw runtime context (internal):\nwrapped\n\n{COMPLETION_EVENT}",
    "event in context": f"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\n{COMPLETION_EVENT}\n"
    "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
}

TYPED_TEXTS = [
    "[2026-03-02 09:15:07] ERROR walnut",
    "[Slack docs](https://example.com) walnut",
    "[Telegram bridge] lost the walnut",
    "System: [WARN] walnut is full",
    "What is <<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>> in a walnut?",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nappears before each walnut",
    "Read HEARTBEAT.md and add the walnut",
    "Continue where you left off with the walnut",
    "Summarize this walnut\nTranscript:\nIda: hello",
    "Why does the walnut log show this?\n```\n[message_id: 7]\n```",
    "Note: the walnut\nCurrent time: unknown",
]


def add_user_message(content, **fields):
    """Return the builder of a session with one user message, and that message."""
    builder = MessageSequenceBuilder("main", "session")
    message = {"role": "user", "content": content, "timestamp": 1, **fields}
    return builder, builder.add_entry({"type": "message", "id": "m1", "message": message}).message


def parse_parts(content, **fields):
    return [(part.kind, part.text) for part in add_user_message(content, **fields)[1].parts]


def test_wrappers_are_neither_titles_nor_hits(state, store):
    chats = {
        name: store.create_chat_with_turns(wrapper.replace("@", PROMPT)) for name, wrapper in WRAPPERS.items()
    }
    history = load_history(state)
    assert list_titles(history) == search_texts(history, "walnut") == [PROMPT] * len(WRAPPERS)
    assert search_ids(history, "wrapped") == []
    for name, chat in chats.items():
        assert list_messages(history, chat)[0].raw_text == WRAPPERS[name].replace("@", PROMPT)


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_only_the_prompt_is_user_text(wrapper):
    assert [text for kind, text in parse_parts(wrapper.replace("@", PROMPT)) if kind == "user"] == [PROMPT]


FRAGMENTS = [
    fragment
    for text in [*WRAPPERS.values(), *GATEWAY_PROMPTS, *REPORTS.values(), *TYPED_TEXTS]
    for fragment in [text, *text.split("@"), *text.splitlines(keepends=True)]
] + [
    "\n",
    " ",
    "[cron:j1 name] ",
    CURRENT_TIME,
    "Job ID: 1 | Received: now\n<<<EXTERNAL_UNTRUSTED_CONTENT>>>\n",
    "\n<<<END_EXTERNAL_UNTRUSTED_CONTENT>>>",
    "System: [2026-03-02 09:14:00 UTC] Exec failed (abc, code 1) :: text\n",
    "A scheduled reminder has been triggered. The reminder content is:\n\n",
    "[Image]\nDescription:\n",
]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=10).map("".join),
    st.sampled_from(["", "typed", "external_user", "internal_system", "inter_session"]),
)
@example("[message_id: 1]\n" * 1500 + "text", "")
def test_every_character_of_a_turn_is_in_exactly_one_part(content, origin):
    text = strip_control_characters(content)
    assert "".join(text[segment.start : segment.end] for segment in parse_turn(text, origin).segments) == text
    fields = {"__openclaw": {"senderId": "1"}} if origin == "typed" else {"provenance": {"kind": origin}}
    message = add_user_message(content, **fields)[1]
    part_text = "".join(part.text for part in message.parts if part.kind not in ("image", "attachment"))
    assert "".join(part_text.split()) == "".join(text.split())
    assert (message.raw_text or part_text) == text


@pytest.mark.parametrize("text", TYPED_TEXTS)
def test_text_that_only_resembles_a_wrapper_is_user_text(text):
    assert parse_parts(text) == [("user", text)]
    assert parse_parts(HEADER + text)[1:] == [("user", text)]


@pytest.mark.parametrize("text", [f"{HEADER}{PROMPT}", *GATEWAY_PROMPTS, *REPORTS.values()])
def test_text_with_a_sender_id_is_user_text(text):
    assert parse_parts(text, __openclaw={"senderId": "7"}) == [("user", text)]


def test_unknown_text_before_a_header_is_searchable_but_not_the_title(state, store):
    chat = store.create_chat_with_turns(f"Hint from a quince plugin\n\n{HEADER}{TIMESTAMP}{PROMPT}")
    history = load_history(state)
    assert (list_titles(history), search_ids(history, "wrapped")) == ([PROMPT], [])
    assert search_ids(history, "quince") == [chat.leaf_id]


def test_indentation_after_a_wrapper_is_kept():
    assert parse_parts(f"{HEADER}    pass\n    return")[1] == ("user", "    pass\n    return")


def test_each_queued_message_is_a_part():
    items = "".join(f"\n\n---\nQueued #{index}\n{HEADER}item {index}" for index in (1, 2))
    parts = parse_parts(f"[Queued messages while agent was busy]{items}")
    assert [text for kind, text in parts if kind != "metadata"] == ["item 1", "item 2"]


def test_gateway_prompts_are_neither_titles_nor_hits(state, store):
    chat = store.create_chat()
    for prompt in GATEWAY_PROMPTS:
        chat.add_user_message(prompt)
    chat.add_user_message("Unknown wording about quinces", provenance={"kind": "internal_system"})
    chat.add_user_message(PROMPT)
    history = load_history(state)
    assert (list_titles(history), search_ids(history, "quinces")) == ([PROMPT], [])
    labels = [message.label for message in list_messages(history, chat)]
    assert labels == ["notice"] * 5 + ["silent"] * 2 + ["notice", ""]


def test_output_quoted_by_a_gateway_prompt_is_searchable(state, store):
    chat = store.create_chat()
    reminder = chat.add_user_message(
        "A scheduled reminder has been triggered. The reminder content is:\n\nPick quinces\n\n"
        f"Please relay this reminder.{CURRENT_TIME}"
    )
    completion = chat.add_user_message(
        "An async command you ran earlier ended:\n\nExec failed (ab, code 2) :: no figs\n\nRelay."
    )
    history = load_history(state)
    assert search_ids(history, "in:output quinces") == [reminder]
    assert search_ids(history, "in:output figs") == [completion]
    assert search_ids(history, "relay") == []


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_a_subagent_report_is_labelled_and_names_the_child(report):
    builder, message = add_user_message(report)
    [report_part] = [part for part in message.parts if part.kind != "metadata"]
    assert report_part.kind == "report" and report_part.text.endswith("Nine quinces")
    assert (builder.get_summary().child_ids, builder.get_summary().first_prompt) == (("s1",), "")


@pytest.mark.parametrize(("source_tool", "expected"), [("subagent_announce", ("k1",)), ("sessions_send", ())])
def test_provenance_identifies_a_report_and_its_child(source_tool, expected):
    provenance = {"kind": "inter_session", "sourceTool": source_tool, "sourceSessionKey": "k1"}
    builder, message = add_user_message("Nine quinces", provenance=provenance)
    assert [part.kind for part in message.parts] == ["report"]
    assert builder.get_summary().child_keys == expected


def test_a_document_is_an_attachment_and_its_text_is_searchable(state, store):
    chat = store.create_chat()
    media = [{"kind": "document", "fileName": "orchard.txt"}, {"kind": "image", "url": "media://a.png"}]
    text = f'{PROMPT}\n\n<file name="orchard.txt" mime="text/plain">\nrows of quinces\n</file>'
    chat.add_user_message(text, __openclaw={"senderId": "7", "media": media})
    history = load_history(state)
    parts = list_messages(history, chat)[0].parts
    assert [(part.kind, part.text) for part in parts if part.kind != "metadata"] == [
        ("user", PROMPT),
        ("user", "rows of quinces"),
        ("attachment", "orchard.txt"),
        ("image", "media://a.png"),
    ]
    assert search_ids(history, "orchard") == search_ids(history, "quinces") == [chat.leaf_id]


def test_messages_in_the_same_second_differ_by_sender_or_image(state, store):
    chat = store.create_chat()
    timestamp = chat.clock_ms
    for name in ("Ida", "Omar", "Omar"):
        chat.add_user_message("+1", sender=name, timestamp=timestamp)
    for name in ("Ida", "Omar"):
        chat.add_user_message(
            f"Sender (untrusted metadata):\n```json\n{json.dumps({'label': name})}\n```\n\n+1",
            timestamp=timestamp,
        )
    for data in ("AAAA", "BBBB", "BBBB"):
        chat.add_user_message([{"type": "image", "mimeType": "image/png", "data": data}], timestamp=timestamp)
    senders = [message.sender for message in list_messages(load_history(state), chat)]
    assert senders == ["Ida", "Omar", "Ida", "Omar", "", ""]


def test_an_opaque_group_name_is_not_a_title(state, store):
    group_id = "oc_" + "0f" * 16
    store.create_chat_with_turns("first", key=f"feishu:group:{group_id}", subject=group_id)
    store.create_chat_with_turns("second", key=f"feishu:group:{group_id}:topic:1", displayName=group_id)
    store.create_chat_with_turns(
        "third", key="discord:channel:1", groupChannel="#general", space="812345678901234567"
    )
    store.create_chat_with_turns("fourth", key="slack:channel:c04k2l9qz7x", groupChannel="#C04K2L9QZ7X")
    store.create_chat_with_turns("fifth", key="telegram:group:2", subject="ORCHARDISTS")
    assert sorted(list_titles(load_history(state))) == [
        "#general",
        "ORCHARDISTS",
        "first",
        "fourth",
        "second",
    ]


def test_a_session_without_a_key_or_prompt_takes_its_title_from_a_reply(state):
    chat = state.jsonl.create_chat_with_turns(
        GATEWAY_PROMPTS[0], "NO_REPLY", GATEWAY_PROMPTS[1], "The backup finished"
    )
    state.jsonl.set_row(chat.key, None)
    assert list_titles(load_history(state)) == ["The backup finished"]
