"""An item past a limit is skipped and reported. Within the limits, memory use is independent of size."""

import sys

import pytest

from oc_tui.demo.chat_builder import encode_jsonl
from oc_tui.openclaw.stores.jsonl_decoder import MAX_LINE_BYTES
from tests.engine.support import (
    format_read_errors,
    list_part_texts,
    load_history,
    read_process_output,
    search_ids,
    start_python,
)

DEEPLY_NESTED_ENTRY = (
    '{"type":"message","message":{"role":"user","content":' + "[" * 200_000 + "]" * 200_000 + "}}"
)


def build_oversized_zstd_data(gigabytes: int) -> bytes:
    """Return a frame of run-length blocks: four bytes for each 128 KB of the letter a."""
    block = ((128 * 1024) << 3 | 0b010).to_bytes(3, "little") + b"a"
    return b"\x28\xb5\x2f\xfd\x00\x58" + block * (gigabytes * 8192) + b"\x01\x00\x00"


def replace_second_message(chat, raw: str) -> None:
    if chat.store.kind == "sqlite":
        chat.store.execute_sql("UPDATE transcript_events SET event_json = ? WHERE seq = 2", raw)
    else:
        chat.path.write_bytes(
            encode_jsonl(chat.entries[:2]) + raw.encode() + b"\n" + encode_jsonl(chat.entries[3:])
        )


@pytest.mark.parametrize("kind", ["too long", "too deep"])
def test_entry_past_a_limit_is_skipped_and_reported(state, store, kind: str) -> None:
    chat = store.create_chat_with_turns("one", "two", "three")
    replace_second_message(
        chat, DEEPLY_NESTED_ENTRY if kind == "too deep" else f'{{"text":"{"x" * MAX_LINE_BYTES}"}}'
    )
    history = load_history(state)
    assert (list_part_texts(history, chat), history.skipped_count) == (["one", "three"], 1)
    assert "limit" in format_read_errors(history)


def test_deep_tool_arguments_keep_the_rest_of_their_message(state, store) -> None:
    chat, nested = store.create_chat(), "bottom"
    for _ in range(300):
        nested = {"inner": nested}
    chat.add_reply("walnut", chat.build_tool_call("look", tree=nested))
    assert search_ids(load_history(state), "walnut") == [chat.leaf_id]


def test_index_nested_too_deep_hides_no_transcript(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut")
    state.jsonl.index.write_text(f'{{"agent:main:main": {DEEPLY_NESTED_ENTRY}}}')
    history = load_history(state)
    assert list_part_texts(history, chat) == ["walnut"] and "sessions.json" in format_read_errors(history)


@pytest.mark.parametrize("source_kind", ["archive file", "archive row", "event", "cold file"])
def test_decompression_bomb_is_skipped_and_reported(state, source_kind: str) -> None:
    valid_chat, oversized_data = (
        state.jsonl.create_chat_with_turns("walnut"),
        build_oversized_zstd_data(gigabytes=4),
    )
    chat = state.sqlite.create_chat_with_turns("one", "two")
    if source_kind == "event":
        state.sqlite.execute_sql(
            "UPDATE transcript_events SET event_json = NULL, event_zstd = ? WHERE seq = 2", oversized_data
        )
    elif source_kind == "cold file":
        state.sqlite.move_to_cold_storage(chat).write_bytes(oversized_data)
    else:
        chat.delete()
        if source_kind == "archive file":
            chat.path.write_bytes(oversized_data)
        else:
            state.sqlite.execute_sql(
                "UPDATE session_transcript_archives SET archive_blob = ?", oversized_data
            )
    history = load_history(state)
    assert list_part_texts(history, valid_chat) == ["walnut"] and "limit" in format_read_errors(history)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_independent_of_transcript_and_index_size(state) -> None:
    script = """
history = load_history(Path(sys.argv[1]))
assert sum(1 for _ in history.open_transcript(history.list_sessions()[0])) and search_ids(history, "walnut")
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    chat = state.jsonl.create_chat_with_turns("walnut")
    baseline_kilobytes = int(read_process_output(start_python(script, state.root)))
    with chat.batch():
        for _ in range(400):
            chat.add_reply("-" * 200_000)
    state.jsonl.rows |= {f"cron:{n}": {"sessionId": f"s{n}", "report": "x" * 100_000} for n in range(600)}
    chat.update()
    assert int(read_process_output(start_python(script, state.root))) - baseline_kilobytes < 60_000
