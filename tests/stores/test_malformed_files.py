"""The files that crashes, repairs, editors and OpenClaw's maintenance leave in a sessions directory."""

import json
import os
import shutil

import pytest

from oc_tui.demo.chat_builder import encode_jsonl
from tests.builder import compress
from tests.engine.support import (
    collect_observable_state,
    format_read_errors,
    get_session,
    get_total_cost,
    list_part_texts,
    list_session_ids,
    list_titles,
    load_history,
    search_all,
    search_ids,
)

TURNS = ["one", "two 漢字", "three", "four"]

# A function of the five lines of a transcript of TURNS, and whether it causes a read error.
CORRUPTIONS = {
    "concatenated lines": (lambda h, a, b, c, d: [h, a.rstrip(), b, c, d], False),
    "a fragment before a complete entry": (lambda h, a, b, c, d: [h, a, b, d[:-40], c, d], True),
    "stray text": (lambda h, a, b, c, d: [h, a, b"oops\n", b, c, d], True),
    "bad bytes": (lambda h, a, b, c, d: [h, a, b"\xff\xfe\x80\n", b, c, d], True),
    "JSON that is no object": (lambda h, a, b, c, d: [h, b"[1]\nnull\n7\n", a, b, c, d], True),
    "blank lines": (lambda h, a, b, c, d: [b"\n", h, b"\n \n", a, b, c, d], False),
    "truncated header": (lambda h, a, b, c, d: [h[:25], b"\n", a, b, c, d], True),
    "zeros at the end": (lambda h, a, b, c, d: [h, a, b, c, d, bytes(4096)], False),
    "zeros in the middle": (lambda h, a, b, c, d: [h, a, b, bytes(4096), c, d], False),
    "truncated inside a character": (
        lambda h, a, b, c, d: [h, a, b, c, d, b[: b.index("漢".encode()) + 1]],
        True,
    ),
    "no final newline": (lambda h, a, b, c, d: [h, a, b, c, d.rstrip()], False),
    "all at once": (
        lambda h, a, b, c, d: [
            b"\xef\xbb\xbf",
            h,
            bytes(9),
            a.rstrip(),
            b,
            b"\r\n}{\n",
            d[:50],
            c,
            d.rstrip(),
        ],
        True,
    ),
}


@pytest.mark.parametrize("form", ["live", "compressed archive"])
@pytest.mark.parametrize(("corrupt_lines", "has_error"), CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_every_complete_entry_is_read(state, corrupt_lines, has_error: bool, form: str) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS)
    chat.path.write_bytes(b"".join(corrupt_lines(*chat.path.read_bytes().splitlines(keepends=True))))
    if form != "live":
        chat.delete(compressed=True)
    history = load_history(state)
    assert list_part_texts(history, chat) == TURNS
    assert get_total_cost(history) == 0.02
    assert (history.skipped_count > 0, chat.path.name in format_read_errors(history)) == (
        has_error,
        has_error,
    )


def test_files_saved_again_on_windows_read_the_same(state) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS, label="Größe", pinnedAt=1)
    before = get_session(load_history(state), chat)
    for path in (chat.path, state.jsonl.index):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    history = load_history(state)
    assert get_session(history, chat)._replace(rowid=0, size_bytes=0) == before._replace(
        rowid=0, size_bytes=0
    )
    assert (list_part_texts(history, chat), history.read_errors) == (TURNS, [])


def test_utf_16_file_is_reported_as_not_utf_8(state) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS)
    chat.path.write_bytes(chat.path.read_bytes().decode().encode("utf-16"))
    assert "save it as UTF-8" in format_read_errors(load_history(state))


@pytest.mark.parametrize(
    "serialize",
    [
        pytest.param(lambda entries: "\n".join(json.dumps(entry, indent=2) for entry in entries), id="by jq"),
        pytest.param(lambda entries: json.dumps(entries, indent="\t"), id="as an indented array"),
        pytest.param(json.dumps, id="as an array"),
    ],
)
def test_reformatted_transcript_reads_the_same(state, serialize) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS)
    chat.path.write_text(serialize(chat.entries))
    history = load_history(state)
    assert (list_part_texts(history, chat), history.read_errors) == (TURNS, [])


def test_entries_saved_with_sorted_keys_and_spaces_read_the_same(state) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS)
    chat.path.write_text("".join(json.dumps(entry, sort_keys=True) + "\n" for entry in chat.entries))
    assert list_part_texts(load_history(state), chat) == TURNS


@pytest.mark.parametrize(
    "suffix",
    [
        ".checkpoint.5f0c2a9e-0000-4000-8000-000000000000.jsonl",
        ".jsonl.bak.2026-03-02T10-00-00.000Z",
        ".jsonl.bak-4242-1772445600000",
        ".jsonl.pre-doctor-branch-repair-2026-03-02.bak",
    ],
)
def test_copy_adds_only_what_the_transcript_has_lost(state, suffix: str) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS)
    shutil.copy(chat.path, state.jsonl.sessions / f"{chat.id}{suffix}")
    del chat.entries[1:3]
    chat.save()
    history = load_history(state)
    assert (list_session_ids(history), list_part_texts(history, chat), get_total_cost(history)) == (
        [chat.id],
        TURNS,
        0.02,
    )
    assert len(search_ids(history, "four")) == 1


def test_sidecars_locks_and_old_indexes_are_ignored(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut", "answer", label="New name")
    other = state.jsonl.create_chat_with_turns("quince", "answer")
    trace = other.path.read_bytes()
    other.purge()
    for name in ("trajectory.jsonl", "trajectory-path.json", "acp-stream.jsonl", "jsonl.lock"):
        (state.jsonl.sessions / f"{chat.id}.{name}").write_bytes(trace)
    for name in ("sessions.json.bak.1772445600000", "sessions.json.77.tmp", ".usage-cost-cache.json"):
        (state.jsonl.sessions / name).write_text(state.jsonl.index.read_text().replace("New", "Old"))
    history = load_history(state)
    assert (list_titles(history), search_ids(history, "quince"), get_total_cost(history)) == (
        ["New name"],
        [],
        0.01,
    )
    assert history.read_errors == []


def test_trajectory_provides_the_key_of_an_archive(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut", key="telegram:group:-5")
    chat.delete()
    trace = {"traceSchema": "trace", "sessionId": chat.id, "sessionKey": chat.key}
    (state.jsonl.sessions / f"{chat.id}.trajectory.jsonl").write_bytes(encode_jsonl([trace]))
    session = get_session(load_history(state), chat)
    assert (session.key, session.kind, session.is_current) == (chat.key, "group", False)


def test_cron_runs_are_separate_however_the_index_names_them(state) -> None:
    runs = [state.jsonl.create_chat("cron:j1", label="Cron: Orchard") for _ in range(3)]
    for run in runs:
        run.add_cron_prompt("j1", "Orchard", "report")
        run.add_reply("all walnuts are fine")
    for run in runs:
        state.jsonl.set_row(
            f"{run.key}:run:{run.id}", {"sessionId": run.id, "sessionFile": str(runs[-1].path)}
        )
    history = load_history(state)
    assert [(s.title, s.job, s.kind) for s in history.list_sessions()] == [("Orchard", "j1", "cron")] * 3
    assert (len(search_ids(history, "walnuts")), get_total_cost(history)) == (3, 0.03)
    assert list_session_ids(history, "is:active") == [runs[-1].id]


@pytest.mark.parametrize("index", [None, b"", b'{"agent:main:main": {"sess', b"[]", bytes(64)])
def test_transcripts_are_read_without_a_usable_index(state, index: bytes | None) -> None:
    state.jsonl.create_chat_with_turns("Find the walnut")
    state.jsonl.index.unlink()
    if index is not None:
        state.jsonl.index.write_bytes(index)
    history = load_history(state)
    assert list_titles(history) == ["Find the walnut"]
    assert ("sessions.json" in format_read_errors(history)) == (index is not None)


def test_truncated_index_keeps_its_complete_rows(state) -> None:
    state.jsonl.create_chat_with_turns("one", label="Kept")
    state.jsonl.create_chat_with_turns("two", label="Lost")
    state.jsonl.index.write_bytes(state.jsonl.index.read_bytes()[:-12])
    assert list_titles(load_history(state)) == ["Kept", "two"]


def test_rows_without_a_transcript_are_ignored(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut")
    for key, row in {
        "a": {"sessionId": "gone"},
        "b": {"label": "no id"},
        "c": "junk",
        "d": {"sessionId": []},
    }.items():
        state.jsonl.set_row(f"agent:main:{key}", row)
    assert list_session_ids(load_history(state)) == [chat.id]


def test_transcripts_without_a_row_are_sessions(state) -> None:
    for word in ("walnut", "quince"):
        state.jsonl.set_row(state.jsonl.create_chat_with_turns(word, "answer").key, None)
    history = load_history(state)
    assert (list_titles(history), get_total_cost(history), list_session_ids(history, "is:active")) == (
        ["quince", "walnut"],
        0.02,
        [],
    )


def test_header_names_the_session_not_the_file(state) -> None:
    chats = [state.jsonl.create_chat_with_turns(word) for word in ("a", "b", "c")]
    for chat, suffix in zip(
        chats, (".reset.2026-03-02T09-30-00Z", ".reset.2026-03-02T10-30-00Z", ""), strict=True
    ):
        chat.path.rename(state.jsonl.sessions / f"{chats[0].id}.jsonl{suffix}")
    assert {s.id: s.title for s in load_history(state).list_sessions()} == dict(
        zip((c.id for c in chats), "abc", strict=True)
    )


@pytest.mark.parametrize(
    "directory", ["/Users/someone/.clawdbot/sessions/", "C:\\Users\\someone\\sessions\\"]
)
def test_paths_from_another_machine_keep_their_labels(state, directory: str) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut", label="Orchard")
    name = f"2026-03-02T09-00-00-000Z_{chat.id}.jsonl"
    chat.path.rename(state.jsonl.sessions / name)
    chat.update(sessionFile=directory + name)
    history = load_history(state)
    assert (list_titles(history), list_session_ids(history, "is:active")) == (["Orchard"], [chat.id])


def test_topic_written_to_two_files_is_one_session(state) -> None:
    chat = state.jsonl.create_chat_with_turns(*TURNS)
    header, *entries = chat.entries
    chat.path.write_bytes(encode_jsonl([header, *entries[::2]]))
    chat.path.with_name(f"{chat.id}-topic-7.jsonl").write_bytes(encode_jsonl([header, *entries[1::2]]))
    history = load_history(state)
    assert (list_session_ids(history), list_part_texts(history, chat), list_titles(history)) == (
        [chat.id],
        TURNS,
        ["one"],
    )


@pytest.mark.parametrize("reason", ["reset", "deleted"])
@pytest.mark.parametrize(
    "ending", ["09-30-00.123Z", "09-30-00Z", "09-30-00.123Z.zst", f"09-30-00.123Z.{'c' * 32}.zst"]
)
def test_archive_is_a_session(state, reason: str, ending: str) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut", "answer")
    content = chat.path.read_bytes()
    chat.purge()
    archive = chat.path.with_name(f"{chat.path.name}.{reason}.2026-03-02T{ending}")
    archive.write_bytes(compress(content) if ending.endswith("zst") else content)
    history = load_history(state)
    [hit] = search_all(history, f"walnut is:{reason} is:archived")
    assert (hit.session.end_reason, hit.session.is_active, get_total_cost(history)) == (reason, False, 0.01)


def test_truncated_compressed_archive_keeps_its_complete_entries(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut", *(os.urandom(50_000).hex() for _ in range(6)))
    chat.delete(compressed=True)
    chat.path.write_bytes(chat.path.read_bytes()[:-20_000])
    history = load_history(state)
    assert len(search_ids(history, "walnut")) == 1
    assert chat.path.name in format_read_errors(history)


def test_import_archive_counts_only_where_it_is_the_only_copy(state) -> None:
    imported_chat, unimported_chat = (
        state.jsonl.create_chat_with_turns("walnut", "answer"),
        state.jsonl.create_chat_with_turns("quince", "answer"),
    )
    state.migrate()
    imported_chat.add_reply("after the migration")
    for table in ("transcript_events", "session_windows"):
        state.sqlite.execute_sql(f"DELETE FROM {table} WHERE session_id = ?", unimported_chat.id)
    state.sqlite.set_row(unimported_chat.key, None)
    history = load_history(state)
    assert (list_titles(history), get_total_cost(history)) == (["quince", "walnut"], 0.03)
    assert list_part_texts(history, imported_chat) == ["walnut", "answer", "after the migration"]


def test_special_files_are_reported_and_hide_no_session(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut")
    before = collect_observable_state(load_history(state))
    os.mkfifo(state.jsonl.sessions / "pipe.jsonl")
    (state.jsonl.sessions / "directory.jsonl").mkdir()
    (state.jsonl.sessions / "dangling.jsonl").symlink_to("nowhere")
    history = load_history(state)
    assert (list_session_ids(history), history.skipped_count) == ([chat.id], 3)
    assert collect_observable_state(history) | {"read_errors": []} == before


def test_file_name_that_is_not_utf_8_is_read(state) -> None:
    chat = state.jsonl.create_chat_with_turns("walnut")
    chat.path.write_bytes(chat.path.read_bytes() + b"junk\n")
    try:
        chat.path.rename(state.jsonl.sessions / os.fsdecode(b"caf\xe9\x1b[2J.jsonl"))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    history = load_history(state)
    assert list_part_texts(history, chat) == ["walnut"]
    assert (format_read_errors(history) + get_session(history, chat).source_path).isprintable()


def test_windows_code_page_is_read_and_reported(state) -> None:
    state.jsonl.create_chat_with_turns("in München", "walnut", label="Straße")
    for path in state.jsonl.sessions.iterdir():
        text = path.read_text(encoding="utf-8").replace("\\u00fc", "ü").replace("\\u00df", "ß")
        path.write_bytes(text.encode("cp1252"))
    history = load_history(state)
    assert len(search_ids(history, "walnut")) == 1
    assert format_read_errors(history).count("not UTF-8") == 2


@pytest.mark.parametrize(
    "serialize",
    [
        pytest.param(json.dumps, id="one line"),
        pytest.param(lambda rows: json.dumps(rows, indent="\t"), id="tabs"),
        pytest.param(lambda rows: json.dumps(rows, indent=2).replace("\n    ", "\n  "), id="uneven indent"),
        pytest.param(lambda rows: json.dumps(rows, indent=2) + "\n\n", id="blank lines"),
    ],
)
def test_reformatted_index_reads_the_same(state, serialize) -> None:
    for label in ("First", 'Second "}'):
        state.jsonl.create_chat_with_turns("hi", label=label)
    load_history(state)
    state.jsonl.index.write_text(serialize(state.jsonl.rows).replace("First", "Changed"))
    history = load_history(state)
    assert (list_titles(history), history.read_errors) == (["Changed", 'Second "}'], [])
