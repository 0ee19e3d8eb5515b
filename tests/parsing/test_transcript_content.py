"""Branches, copies, costs and unusual entries of a transcript, in both stores."""

import pytest

from oc_tui.demo.chat_builder import build_text_block
from tests.builder import parse_timestamp
from tests.engine.support import (
    get_session,
    get_total_cost,
    list_commands,
    list_messages,
    list_part_texts,
    list_titles,
    load_history,
    search_all,
    search_ids,
    search_texts,
)


def test_messages_before_a_compaction_are_searchable(state, store) -> None:
    chat = store.create_chat_with_turns("early walnut", "answer")
    chat.add_compaction("they spoke of nuts and quinces")
    chat.add_reply("later")
    history = load_history(state)
    assert search_texts(history, "walnut") == ["early walnut"]
    assert [hit.part_kind for hit in search_all(history, "quinces")] == ["summary"]
    assert [message.label for message in list_messages(history, chat)] == ["", "", "compaction", ""]
    assert (get_session(history, chat).message_count, get_total_cost(history)) == (3, 0.02)


@pytest.mark.parametrize("key", [None, "main"], ids=["fork", "rewind or compaction successor"])
def test_a_copied_prefix_is_one_hit_with_cost_attributed_to_the_earliest_session(state, store, key) -> None:
    parent = store.create_chat_with_turns("question", "shared walnut", key="main")
    parent.add_command("make all")
    child = parent.fork(key and parent.key)
    child.add_reply("own quince", cost=0.5)
    history = load_history(state)
    [hit] = search_all(history, "walnut")
    assert hit.session.is_current
    assert "shared walnut" in list_part_texts(history, child) and "shared walnut" in list_part_texts(
        history, parent
    )
    for chat in (parent, child):
        assert [hit.session.id for hit in search_all(history, f"walnut session:{chat.id}")] == [chat.id]
    first, second = get_session(history, parent), get_session(history, child)
    usage_by_session = history.get_usage_by_session([first, second])
    assert (usage_by_session[first.rowid].cost, usage_by_session[second.rowid].cost) == pytest.approx(
        (0.02, 0.5)
    )
    assert get_total_cost(history) == 0.52
    assert [command.run_count for command in list_commands(history)] == [1]


def test_a_re_appended_branch_counts_once(state, store) -> None:
    chat = store.create_chat_with_turns("question")
    chat.add_command("dump", "long output ending in walnut")
    chat.add_reply("a quince")
    call, result, reply = chat.entries[-3:]
    chat.leaf_id = call["id"]
    truncated_entry = chat.add_entry(
        "message", message=result["message"] | {"content": [build_text_block("long outp")]}
    )
    active = chat.add_entry("message", message=reply["message"])
    history = load_history(state)
    assert search_ids(history, "quince") == [active]
    assert search_ids(history, "walnut") == [truncated_entry]
    assert get_total_cost(history) == 0.02


def test_an_abandoned_branch_is_labelled_searchable_and_included_in_cost(state, store) -> None:
    chat = store.create_chat()
    question = chat.add_user_message("question")
    chat.add_reply("first walnut")
    chat.branch_from(question)
    chat.add_reply("second")
    history = load_history(state)
    assert [message.abandoned for message in list_messages(history, chat)] == [False, True, False]
    assert search_all(history, "walnut")[0].message.abandoned
    assert get_total_cost(history) == 0.02


def test_a_parent_cycle_terminates(state, store) -> None:
    chat = store.create_chat_with_turns("one", "two", "three")
    chat.entries[1]["parentId"] = chat.leaf_id
    chat.save()
    assert list_part_texts(load_history(state), chat) == ["one", "two", "three"]


def test_a_delivery_mirror_shows_only_without_its_original(state, store) -> None:
    chat = store.create_chat_with_turns("question")
    original = chat.add_reply("the walnut")
    chat.model = "openclaw/delivery-mirror"
    chat.add_reply("the walnut", cost=0)
    mirror_only = chat.add_reply("the quince", cost=0)
    history = load_history(state)
    assert (search_ids(history, "walnut"), search_ids(history, "quince")) == ([original], [mirror_only])
    assert (get_total_cost(history), history.build_usage_report().total.unpriced_count) == (0.01, 0)


def test_failed_replies_are_searchable_and_included_in_cost(state, store) -> None:
    chat = store.create_chat_with_turns("question")
    chat.add_failed_reply("overloaded upstream", cost=0, tokens=(0, 0, 0))
    chat.add_user_message("question")
    partial = chat.add_failed_reply("connection lost", "half a walnut")
    chat.add_user_message("question")
    chat.add_reply("whole answer")
    history = load_history(state)
    assert search_ids(history, "walnut") == [partial]
    assert [hit.part_kind for hit in search_all(history, "overloaded")] == ["error"]
    assert (
        len(search_ids(history, "is:error")),
        len(search_ids(history, "question")),
        get_total_cost(history),
    ) == (2, 3, 0.02)


def test_heartbeats_are_included_in_cost_but_not_in_titles(state, store) -> None:
    chat = store.create_chat("main")
    for _ in range(3):
        chat.add_heartbeat()
    chat.add_user_message("Order walnuts")
    chat.add_reply("Done")
    alert = chat.add_heartbeat("The freezer is warm")
    history = load_history(state)
    assert list_titles(history) == ["Order walnuts"]
    assert search_ids(history, "freezer") == [alert]
    assert search_ids(history, "poll") == []
    assert [message.heartbeat for message in list_messages(history, chat)] == [True] * 6 + [False] * 2 + [
        True
    ] * 2
    assert (get_total_cost(history), history.build_usage_report().heartbeats.cost) == pytest.approx(
        (0.05, 0.04)
    )


def test_text_beside_an_image_and_at_the_end_of_a_long_output_is_found(state, store) -> None:
    chat = store.create_chat()
    image = {"type": "image", "mimeType": "image/png", "data": "quince00" * 40_000}
    question = chat.add_user_message([image, build_text_block("Name this walnut")])
    chat.add_command("dump", "filler line\n" * 30_000 + "lastword")
    history = load_history(state)
    assert (search_ids(history, "walnut"), search_ids(history, "lastword")) == ([question], [chat.leaf_id])
    assert search_ids(history, "quince00") == []
    assert {part.kind for part in list_messages(history, chat)[0].parts} == {"user", "image"}


def test_the_cost_in_a_sessions_row_is_ignored(state, store) -> None:
    store.create_chat_with_turns("question", "answer", estimatedCostUsd=40, totalTokens=10**6)
    total = load_history(state).build_usage_report().total
    assert (total.cost, total.tokens) == (pytest.approx(0.01), 100)


def test_a_negative_or_missing_cost_is_unknown_and_a_local_zero_is_free(state, store) -> None:
    chat = store.create_chat_with_turns("question", "priced")
    for price in (-100, None, 0):
        chat.add_reply("unpriced", cost=price)
    chat.model = "ollama/small"
    chat.add_reply("free", cost=0)
    total = load_history(state).build_usage_report().total
    assert (total.cost, total.unpriced_count, total.tokens) == (pytest.approx(0.01), 3, 500)


def test_cost_belongs_to_the_local_day_across_a_dst_transition(state, store, timezone) -> None:
    timezone("Europe/Berlin")
    chat = store.create_chat(at="2026-03-28 12:00")
    cost_by_time = {"03-28 22:59": 0.01, "03-28 23:01": 0.02, "03-29 21:59": 0.04, "03-29 22:01": 0.08}
    for time, price in cost_by_time.items():
        chat.clock_ms = parse_timestamp(f"2026-{time}")
        chat.add_reply("walnut", cost=price)
    history = load_history(state)
    days = {day.name: round(day.cost, 6) for day in history.build_usage_report().list_periods("day")}
    assert days == {"2026-03-28": 0.01, "2026-03-29": 0.06, "2026-03-30": 0.08}
    assert len(search_ids(history, "walnut on:2026-03-29")) == 2


def test_a_message_with_an_unpaired_surrogate_is_indexed(state, store) -> None:
    chat = store.create_chat_with_turns("Fix the walnut \ud83d")
    chat.add_command("head -c 9 x", "quince \ud83d", cwd="/srv/\udc00")
    history = load_history(state)
    assert list_titles(history) == ["Fix the walnut"]
    assert search_ids(history, "quince") == [chat.leaf_id]
    assert list_commands(history)[0].cwd == "/srv/"


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("rsync -a " + "--exclude='a b/**' " * 200 + "src/ dst/", id="wide"),
        pytest.param("cat <<'X'\n\ttab  two\n\n`größe` $$ \\n\nX\n", id="heredoc"),
        pytest.param("  tar x \\\n    --wildcards '*/__init__.py' ", id="continued, with outer spaces"),
        pytest.param("sed 's/[/b]/[bold]/' | grep '[[:digit:]]'", id="like markup"),
    ],
)
def test_command_text_is_preserved(state, store, command: str) -> None:
    store.create_chat().add_command(command)
    assert [
        (listed_command.text, listed_command.is_sanitized)
        for listed_command in list_commands(load_history(state))
    ] == [(command, False)]


def test_brackets_in_a_title_are_text(state, store) -> None:
    store.create_chat_with_turns("[/] or [bold]walnut[/red]")
    store.create_chat_with_turns("x", label="[/ops] night")
    assert list_titles(load_history(state)) == ["[/] or [bold]walnut[/red]", "[/ops] night"]


def test_a_reply_sent_with_the_message_tool_is_a_reply(state, store) -> None:
    chat = store.create_chat_with_turns("when?")
    call = chat.build_tool_call(
        "message", action="send", target="chat:1", message="The walnut leaves at nine"
    )
    send_reply = chat.add_reply("", call)
    chat.add_tool_result(call, '{"ok": true}')
    chat.add_reply("NO_REPLY")
    history = load_history(state)
    assert search_ids(history, "in:assistant walnut nine") == [send_reply]
    assert list_messages(history, chat)[-1].label == "silent"
    assert history.open_transcript(get_session(history, chat)).get_preview() == "The walnut leaves at nine"
    assert get_total_cost(history) == 0.02


@pytest.mark.parametrize(
    "text", ["[2026-03-02 09:15:07] ERROR walnut", "[Slack docs](https://example.com) walnut"]
)
def test_typed_brackets_are_not_a_wrapper(state, text: str) -> None:
    state.jsonl.create_chat_with_turns(text)
    assert search_texts(load_history(state), "walnut") == [text]


@pytest.mark.parametrize("prompt", ["/new", "A new session was started via /new or /reset. Say hello."])
def test_the_reset_prompt_is_not_a_title(state, store, prompt: str) -> None:
    store.create_chat_with_turns(prompt, "[[reply_to_current]] Hello", "Plant the walnut")
    history = load_history(state)
    assert list_titles(history) == ["Plant the walnut"]
    assert search_texts(history, "in:assistant hello") == ["Hello"]


def test_cron_and_hook_prompts_are_unwrapped(state, store) -> None:
    store.create_chat("cron:j1").add_cron_prompt("j1", "Orchard report", "Count the walnuts")
    store.create_chat("hook:h1").add_hook_prompt("Monitor", "The quince is down")
    history = load_history(state)
    assert list_titles(history) == ["Monitor", "Orchard report"]
    assert search_texts(history, "walnuts") + search_texts(history, "quince") == [
        "Count the walnuts",
        "The quince is down",
    ]
    assert search_ids(history, "security") == search_ids(history, "current") == []


def test_entries_without_ids_get_stable_unique_ids(state, store) -> None:
    chat = store.create_chat_with_turns("again", "walnut", "again", "walnut")
    for entry in chat.entries[1:]:
        del entry["id"], entry["parentId"]
        entry["message"].pop("responseId", None)
    chat.save()
    history = load_history(state)
    message_ids = [message.id for message in list_messages(history, chat)]
    assert len(set(message_ids)) == 4 and len(search_ids(history, "walnut")) == 2
    assert history.resolve_address(chat.id, message_ids[2])[1] == 2
    assert [message.id for message in list_messages(load_history(state, rebuild=True), chat)] == message_ids


def test_content_may_be_a_plain_string(state, store) -> None:
    chat = store.create_chat_with_turns("one")
    chat.add_reply(content="two")
    chat.add_message("toolResult", toolCallId="c", toolName="read", content="three")
    assert list_part_texts(load_history(state), chat) == ["one", "two", "three"]


def test_control_sequences_are_removed_everywhere(state, store) -> None:
    controls = "\x1b]0;window\x07\x1b[2J\x9b\x00"
    chat = store.create_chat(label=f"La{controls}bel", category=f"Gro{controls}up")
    chat.model = f"acme/mo{controls}del"
    chat.add_user_message("wal\x1b[31mnut\x1b[0m", sender=f"sen{controls}der")
    chat.add_command(
        f"make {controls}", "\x1b]8;;https://example.com\x1b\\quince\x1b]8;;\x1b\\", cwd=f"/s{controls}rv"
    )
    history = load_history(state)
    assert (search_texts(history, "walnut"), search_texts(history, "quince")) == (["walnut"], ["quince"])
    assert "\\x" not in repr((history.list_sessions(), list_messages(history, chat), list_commands(history)))
    assert list_commands(history)[0].is_sanitized


def test_unicode_line_separators_do_not_end_an_entry(state, store) -> None:
    chat = store.create_chat_with_turns("walnut\u2028one\u2029two\x85quince")
    history = load_history(state)
    assert search_ids(history, "walnut quince") == [chat.leaf_id]
    assert list_titles(history) == ["walnut one two quince"]


def test_calls_pair_with_their_results_even_if_some_have_none(state, store) -> None:
    chat = store.create_chat()
    first, second = (
        chat.build_tool_call("exec", command="df -h"),
        chat.build_tool_call("exec", command="du -s"),
    )
    chat.add_reply("", first, second, {"type": "toolCall", "id": "bare", "name": "status"})
    chat.add_tool_result(second, "denied", 1, duration_ms=70)
    chat.add_tool_result(first, "fine", 0)
    chat.add_tool_result(chat.build_tool_call("read"), "nobody asked")
    history = load_history(state)
    transcript = history.open_transcript(get_session(history, chat))
    assert [transcript.find_result(0, call) for call in (first["id"], second["id"], "bare")] == [
        (2, 0),
        (1, 0),
        None,
    ]
    assert [transcript.find_call(message_index) for message_index in (1, 2, 3)] == [(0, 1), (0, 0), None]
    failed_result = transcript[1].parts[0]
    assert (failed_result.exit_code, failed_result.failed, failed_result.duration_ms) == (1, True, 70)
    assert {command.text: command.failed for command in list_commands(history)} == {
        "df -h": False,
        "du -s": True,
    }


@pytest.mark.parametrize("field", ["code", "command"])
def test_code_mode_lists_the_nested_command_and_not_the_script(state, store, field: str) -> None:
    chat = store.create_chat()
    script = chat.build_tool_call(
        "exec", **{field: "const r = await exec({command: 'ls walnut'});\nreturn r;"}
    )
    chat.add_reply("", script)
    result = {"content": [build_text_block("no such quince")], "details": {"exitCode": 2}}
    details = {"toolName": "exec", "toolCallId": "n1", "input": {"command": "ls walnut"}, "result": result}
    nested = chat.add_message("custom", customType="openclaw.nested-tool.v1", content="", details=details)
    chat.add_tool_result(script, "done")
    history = load_history(state)
    assert [(command.text, command.failed, command.message_id) for command in list_commands(history)] == [
        ("ls walnut", True, nested)
    ]
    assert search_ids(history, "in:command walnut") == search_ids(history, "in:output quince") == [nested]
    assert history.open_transcript(get_session(history, chat)).find_result(1, "n1") == (1, 1)


def test_the_text_of_an_unknown_role_is_kept_as_a_notice(state, store) -> None:
    chat = store.create_chat_with_turns("before")
    chat.add_message("oracle", content="walnut")
    assert [(hit.message.role, hit.message.label) for hit in search_all(load_history(state), "walnut")] == [
        ("system", "notice")
    ]


def test_unknown_and_malformed_entries_are_skipped(state, store) -> None:
    chat = store.create_chat_with_turns("before")
    chat.add_entry("hologram", text="unknown")
    chat.add_entry("message", message=["no", "object"])
    chat.add_entry("custom_message", customType="openclaw.runtime-context", content="hidden", display=False)
    chat.add_reply("after")
    history = load_history(state)
    assert [(message.parts[0].text, message.abandoned) for message in list_messages(history, chat)] == [
        ("before", False),
        ("after", False),
    ]
