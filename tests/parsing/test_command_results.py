"""Commands are paired with their outcome, including those that run in the background."""

import itertools
import marshal
import random
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.index.command_records import COMMANDS_SCHEMA, STATUS_BY_STATE, CommandExtractor
from oc_tui.openclaw.parsing.transcript_builder import MessageSequenceBuilder
from tests.builder import START, CommandChatBuilder
from tests.engine.support import get_session, list_commands, load_history, search_ids


def add_result(chat, call, text, **details):
    return chat.add_message(
        "toolResult", toolCallId=call["id"], toolName=call["name"], content=text, details=details
    )


def start_process(chat, command, process_id):
    call = chat.build_tool_call("exec", command=command)
    chat.add_reply("", call)
    add_result(chat, call, "started", status="running", sessionId=process_id)
    return call["id"]


def poll_process(chat, process_id, exit_code=None):
    call = chat.build_tool_call("process", action="poll", sessionId=process_id)
    chat.add_reply("", call)
    outcome = {"status": "running"} if exit_code is None else {"status": "completed", "exitCode": exit_code}
    add_result(chat, call, f"polled {exit_code}", sessionId=process_id, **outcome)


def add_completion_line(chat, process_id, exit_code):
    chat.add_user_message(
        "System: [2026-03-02 09:14:00 UTC] "
        f"Exec completed ({process_id[:8]}, code {exit_code}) :: log\n\nNext"
    )


def list_statuses(history):
    return {command.text: command.status for command in list_commands(history)}


def test_interrupted_command_has_an_unknown_outcome(state, store):
    chat = store.create_chat()
    call = chat.build_tool_call("exec", command="systemctl restart gateway")
    chat.add_reply("", call)
    notice = "[openclaw] missing tool result in session history; repaired"
    chat.add_message("toolResult", toolCallId=call["id"], toolName="exec", content=notice, isError=True)
    assert list_statuses(load_history(state)) == {"systemctl restart gateway": "unknown"}


def test_a_background_command_gets_the_outcome_of_its_last_poll(state, store):
    chat = store.create_chat()
    call_id = start_process(chat, "make walnut", "quiet-harbor")
    other_call_id = start_process(chat, "make quince", "quiet-hare")
    poll_process(chat, "quiet-harbor")
    poll_process(chat, "quiet-harbor", 7)
    poll_process(chat, "quiet-harbor", 7)
    history = load_history(state)
    transcript = history.open_transcript(get_session(history, chat))
    assert transcript.find_process_parts(0, call_id) == [(1, 0), (5, 0), (7, 0)]
    assert transcript.get_part(transcript.find_final_result(0, call_id)).exit_code == 7
    assert transcript.find_final_result(2, other_call_id) is None
    assert list_statuses(history) == {"make walnut": "failed", "make quince": "unknown"}
    assert transcript[0].id in search_ids(history, "is:error")


@pytest.mark.parametrize(("exit_code", "expected"), [(0, "ok"), (2, "failed")])
def test_a_completion_line_appended_later_gives_the_outcome(state, store, exit_code, expected):
    chat = store.create_chat()
    call_id = start_process(chat, "make", "quiet-harbor")
    assert list_statuses(load_history(state)) == {"make": "unknown"}
    chat.add_reply("Started")
    load_history(state)
    add_completion_line(chat, "quiet-harbor", exit_code)
    history = load_history(state)
    assert list_statuses(history) == {"make": expected}
    assert history.open_transcript(get_session(history, chat)).find_final_result(0, call_id) == (3, 0)
    assert (search_ids(history, "in:output log"), search_ids(history, "in:user log")) == ([chat.leaf_id], [])


def test_an_ambiguous_or_reused_process_id_leaves_the_outcome_unknown(state, store):
    chat = store.create_chat()
    start_process(chat, "first", "quiet-harbor")
    start_process(chat, "second", "quiet-hare")
    add_completion_line(chat, "quiet-hare", 0)
    start_process(chat, "third", "quiet-hare")
    poll_process(chat, "quiet-hare", 0)
    chat.add_reply("```sh\nfifth\n```", chat.build_tool_call("exec", command="fourth"))
    assert list_statuses(load_history(state)) == {
        "first": "unknown",
        "second": "unknown",
        "third": "ok",
        "fourth": "unknown",
        "fifth": "suggested",
    }


def test_tool_use_and_tool_result_blocks_are_paired(state, store):
    chat = store.create_chat()
    chat.add_reply(
        "", {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "ls", "cwd": "/srv"}}
    )
    chat.add_user_message(
        [{"type": "tool_result", "tool_use_id": "c1", "content": "no walnut", "is_error": True}]
    )
    history = load_history(state)
    [command] = list_commands(history)
    assert (command.text, command.cwd, command.status) == ("ls", "/srv", "failed")
    assert search_ids(history, "in:output walnut") == [chat.leaf_id]


def test_a_re_appended_message_keeps_all_its_ids(state, store):
    chat = store.create_chat()
    question = chat.add_user_message("question")
    message_ids = [chat.add_reply("walnut")]
    for _ in range(2):
        message = chat.entries[-1]["message"]
        chat.leaf_id = question
        message_ids.append(chat.add_entry("message", message=message))
    history = load_history(state)
    transcript = history.open_transcript(get_session(history, chat))
    assert (transcript.list_message_ids(1), transcript[1].id) == (message_ids, message_ids[-1])
    assert [transcript.find_message_index(message_id) for message_id in message_ids] == [1, 1, 1]


def index_commands(entries, resume_indexes):
    """Return the messages and command statuses, resuming from exported state at `resume_indexes`."""
    database = sqlite3.connect(":memory:")
    database.executescript(COMMANDS_SCHEMA)
    builder, extractor, messages = MessageSequenceBuilder("main", "s"), CommandExtractor(1), []
    boundaries = sorted({0, *resume_indexes, len(entries)})
    for start, end in itertools.pairwise(boundaries):
        batch = [message for entry in entries[start:end] if (message := builder.add_entry(entry))]
        messages += batch
        for statement, rows in extractor.extract_records(batch):
            database.executemany(statement, rows)
        builder_state, extractor_state = marshal.loads(
            marshal.dumps((builder.export_state(), extractor.export_state()))
        )
        builder, extractor = MessageSequenceBuilder("main", "s"), CommandExtractor(1, extractor_state)
        builder.restore_state(builder_state)
    statuses = {
        uid: STATUS_BY_STATE[value] for uid, value in database.execute("SELECT uid, state FROM commands")
    }
    database.close()
    return messages, statuses


ACTIONS = st.tuples(
    st.sampled_from(["start", "poll", "completion", "run"]),
    st.sampled_from(["quiet-harbor", "quiet-hare", "tall-oak"]),
    st.sampled_from([None, 0, 7]),
)


def add_actions(chat, actions):
    for action, process_id, exit_code in actions:
        if action == "start":
            start_process(chat, f"make {len(chat.entries)}", process_id)
        elif action == "poll":
            poll_process(chat, process_id, exit_code)
        elif action == "completion":
            add_completion_line(chat, process_id, exit_code or 0)
        else:
            chat.add_command(f"make {len(chat.entries)}", exit_code=exit_code)


@given(st.lists(ACTIONS, max_size=20), st.sets(st.integers(0, 40)))
def test_resumed_indexing_equals_whole_indexing(actions, resume_indexes):
    chat = CommandChatBuilder("s", START)
    add_actions(chat, actions)
    assert index_commands(chat.entries, resume_indexes) == index_commands(chat.entries, [])


def test_the_index_and_the_transcript_agree_on_outcomes(state, store):
    rng, chat = random.Random(1), store.create_chat()
    choices = (
        ["start", "poll", "completion", "run"],
        ["quiet-harbor", "quiet-hare", "tall-oak"],
        [None, 0, 7],
    )
    with chat.batch():
        add_actions(chat, [tuple(map(rng.choice, choices)) for _ in range(200)])
    history = load_history(state)
    transcript, expected = history.open_transcript(get_session(history, chat)), {}
    for message_index, message in enumerate(transcript):
        if (part := message.parts[0]).kind == "command":
            location = transcript.find_final_result(message_index, part.call_id)
            expected[part.text] = (
                "failed"
                if location and transcript.get_part(location).failed
                else "ok"
                if location
                else "unknown"
            )
    assert list_statuses(history) == expected
    assert set(expected.values()) == {"ok", "failed", "unknown"}
