"""The list of files, and the versions of one file."""

import pytest

from oc_tui.errors import HistoryError
from oc_tui.history import report_formatting, reports
from oc_tui.reports import file_versions
from oc_tui.tools.diffs import format_hunks
from tests.builder import DAY
from tests.engine.support import load_history
from tests.reports.support import (
    WORKSPACE,
    call_tool,
    edit_file,
    format_patch,
    load_contents,
    load_versions,
    patch_files,
    read_file,
    start_chat,
    write_file,
)

LONG_TEXT = "".join(f"line {number}\n" for number in range(20))


def list_files(state, query=""):
    files = reports.build_file_report(load_history(state), query).get_page(0, 100)
    return [
        (file.path.removeprefix(f"{WORKSPACE}/"), file.change_count, file.read_count, file.is_deleted)
        for file in files
    ]


def test_versions_span_sessions_and_spellings_of_a_path(state, store):
    first, second = start_chat(store), start_chat(store)
    first.add_user_message("Create the list")
    write_file(first, "notes/a.txt", "one\n")
    read_file(first, "./notes/a.txt", "one\n")
    second.add_user_message("Extend the list")
    edit_file(second, f"{WORKSPACE}/notes/a.txt", "one\n", "one\ntwo\n")
    patch_files(second, "*** Update File: ~/.openclaw/workspace/notes/a.txt", "-two", "+three")
    patch_files(second, "*** Delete File: notes/../notes/a.txt")
    versions = load_versions(state, "a.txt")
    assert [version.content for version in versions] == ["one\n", "one\ntwo\n", "one\nthree\n", None]
    assert [version.is_deleted for version in versions] == [False, False, False, True]
    assert format_hunks(versions[2].build_hunks()) == "@@ -1,2 +1,2 @@\n one\n-two\n+three\n"
    prompts = [reports.find_turn_prompt(load_history(state), version) for version in versions[:2]]
    assert prompts == ["Create the list", "Extend the list"]
    assert list_files(state) == [("notes/a.txt", 4, 1, True)]


def test_failed_and_ineffective_calls_add_no_version(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", "one\n")
    edit_file(chat, "a", "absent", "x", text="Could not find the exact text", is_error=True)
    call_tool(chat, "write", {"path": "a", "content": "denied\n"}, "EACCES", is_error=True)
    call_tool(chat, "write", {"path": "a", "content": "one\n"}, details={"changed": False})
    edit_file(chat, "a", "one", "two")
    assert load_contents(state, "a") == ["one\n", "two\n"]


def test_write_reveals_the_content_that_it_replaced(state, store):
    old_content = "\ufeffkeep\r\nthis\x1b[0m\r\nend"
    write_file(start_chat(store), "a", "new\n", old_content)
    versions = load_versions(state, "a")
    assert [(version.tool, version.content) for version in versions] == [
        ("", old_content),
        ("write", "new\n"),
    ]


def test_read_with_control_characters_is_exact(state, store):
    read_file(start_chat(store), "a", "one\r\n\x1b[1mtwo\r\n")
    assert load_contents(state, "a") == ["one\r\n\x1b[1mtwo\r\n"]


def test_edit_after_a_partial_read_has_a_diff_but_no_content(state):
    chat = start_chat(state.jsonl)
    read_file(chat, "a", "two\n", offset=2)
    edit_file(chat, "a", "two", "three")
    (version,) = load_versions(state, "a")
    assert (version.available_content, version.warning) == (None, file_versions.NO_BASE_WARNING)
    assert format_hunks(version.build_hunks()) == "@@\n-two\n+three\n"


def test_edit_that_does_not_apply_ends_the_known_content(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", "one\n")
    edit_file(chat, "a", "other", "x")
    edit_file(chat, "a", "one", "two")
    read_file(chat, "a", "two\nx\n")
    assert load_contents(state, "a") == ["one\n", None, None, "two\nx\n"]


def test_differing_read_makes_the_replayed_content_before_it_unverified(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", LONG_TEXT)
    edit_file(chat, "a", "line 3", "edited")
    assert load_versions(state, "a")[1].is_replayed
    read_file(chat, "a", "something else\n")
    _, edited_version, observed_version = load_versions(state, "a")
    assert (edited_version.content, edited_version.warning) == (None, file_versions.CONTRADICTED_WARNING)
    assert edited_version.unverified_content == LONG_TEXT.replace("line 3", "edited")
    assert (observed_version.tool, observed_version.content) == ("", "something else\n")


def test_diff_that_covers_the_file_proves_an_edit(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", "one\ntwo\n")
    edit_file(chat, "a", "two", "2", details={"patch": format_patch("one\ntwo\n", "one\n2\n")})
    read_file(chat, "a", "something else\n")
    assert load_contents(state, "a") == ["one\ntwo\n", "one\n2\n", "something else\n"]


@pytest.mark.parametrize(
    "cause", ["shell command", "parallel command", "no result", "interrupted", "failed patch"]
)
def test_possible_change_makes_a_replay_unverified_until_a_read_confirms_it(state, cause):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", "one\n")
    if cause == "shell command":
        chat.add_command("sed -i s/x/y/ a")
    elif cause == "parallel command":
        calls = (
            chat.build_tool_call("read", path="a"),
            chat.build_tool_call("exec", command="sed -i s/x/y/ a"),
        )
        chat.add_reply("", *calls)
        chat.add_tool_result(calls[0], "one\n")
        chat.add_tool_result(calls[1], "", 0)
    elif cause == "interrupted":
        edit_file(
            chat, "a", "one", "uno", text="[openclaw] missing tool result in session history", is_error=True
        )
    elif cause == "no result":
        chat.add_reply("", chat.build_tool_call("write", path="a", content="one\nlost\n"))
    else:
        patch_files(chat, "*** Update File: a", "+half", "*** Delete File: absent", is_error=True)
    edit_file(chat, "a", "one", "two")
    assert load_contents(state, "a") == ["one\n", None]
    read_file(chat, "a", "two\n")
    assert load_contents(state, "a") == ["one\n", "two\n"]


def test_codex_diff_at_the_start_of_a_file_is_not_the_whole_file(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "known", "1\n2\n3\n4\n")
    for path in ("known", "other"):
        change = {"path": path, "kind": {"type": "update"}, "diff": "@@ -1,2 +1,2 @@\n-1\n+one\n 2\n"}
        call_tool(chat, "apply_patch", {"changes": [change]})
    assert load_contents(state, "known") == ["1\n2\n3\n4\n", "one\n2\n3\n4\n"]
    assert [version.available_content for version in load_versions(state, "other")] == [None]


def test_content_with_a_stored_redaction_is_unverified(state):
    write_file(start_chat(state.jsonl), ".env", "OPENAI_API_KEY=***\n")
    (version,) = load_versions(state, ".env")
    assert (version.content, version.warning) == (None, file_versions.REDACTED_WARNING)


def test_moved_file_keeps_its_content(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "old", "one\ntwo\n")
    patch_files(chat, "*** Update File: old", "*** Move to: new", "-one", "+1")
    assert (load_contents(state, "old"), load_contents(state, "new")) == (["one\ntwo\n", None], ["1\ntwo\n"])
    assert list_files(state) == [("new", 1, 0, False), ("old", 2, 0, True)]


def test_calls_copied_into_a_fork_count_once_and_outlive_the_parent(state, store):
    parent = start_chat(store)
    write_file(parent, f"{WORKSPACE}/a", "x\n")
    edit_file(parent, f"{WORKSPACE}/a", "x", "xx")
    child = parent.fork()
    for query in ("", f"session:{child.id}"):
        assert list_files(state, query) == [("a", 2, 0, False)]
    assert load_contents(state, "a") == ["x\n", "xx\n"]
    parent.purge()
    assert load_contents(state, "a") == ["x\n", "xx\n"]
    child.purge()
    assert list_files(state) == []


def test_result_that_is_appended_later_completes_its_call(state, store):
    chat = start_chat(store)
    chat.add_user_message("padding " * 40_000)  # Only a large transcript is resumed instead of read again.
    call = chat.build_tool_call("write", path="a", content="one\n")
    chat.add_reply("", call)
    assert list_files(state) == []
    chat.add_tool_result(call, "Successfully wrote 4 bytes")
    assert load_contents(state, "a") == ["one\n"]


def test_agents_without_a_known_workspace_do_not_share_files(state):
    for agent in ("main", "ops"):
        write_file(state.get_store("jsonl", agent).create_chat(), "MEMORY.md", f"{agent}\n")
    assert load_contents(state, "<ops>/MEMORY.md") == ["ops\n"]
    with pytest.raises(HistoryError, match="2 paths end in"):
        load_versions(state, "MEMORY.md")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["Ärger.md", "x_1.sh", "xy1.sh"]),
        ("X_1", ["x_1.sh"]),
        ("ärger", ["Ärger.md"]),
        (".sh !xy", ["x_1.sh"]),
        ("on:2026-03-03", ["Ärger.md"]),
        ("tool:read", ["xy1.sh"]),
    ],
)
def test_words_match_paths_and_filters_select_calls(state, query, expected):
    chat = start_chat(state.jsonl)
    write_file(chat, "x_1.sh", "")
    chat.clock_ms += DAY
    write_file(chat, "Ärger.md", "")
    chat.clock_ms += DAY
    read_file(chat, "xy1.sh", "")
    assert [row[0] for row in list_files(state, query)] == expected


def test_select_version_by_number_or_date(state):
    chat = start_chat(state.jsonl, at="2026-03-02 09:00")
    for content in "abc":
        write_file(chat, "a", content)
        chat.clock_ms += DAY // 2
    versions = load_versions(state, "a")
    selectors = ("1", "2026-03-02", "2026-03-02T09:00", "1h", None)
    assert [reports.select_version(versions, selector).content for selector in selectors] == [*"abacc"]
    for selector in ("0", "4", "2026-03-01", "soon"):
        with pytest.raises(HistoryError):
            reports.select_version(versions, selector)


def test_diff_within_a_private_key_is_masked(state):
    body = [
        f"{'MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8c'}{number:02}"
        for number in range(20)
    ]
    chat = start_chat(state.jsonl)
    write_file(
        chat, "key.pem", "\n".join(["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----\n"])
    )
    edit_file(chat, "key.pem", "8c10", "8cZZ")
    version = load_versions(state, "key.pem")[1]
    assert "MIIE" in format_hunks(report_formatting.build_display_hunks(version, True, sanitize=True))
    assert "MIIE" not in format_hunks(report_formatting.build_display_hunks(version, False, sanitize=True))


def test_code_mode_edit_belongs_to_the_call_that_ran_the_script(state):
    chat = start_chat(state.jsonl)
    write_file(chat, "a", "one\n")
    script_call = chat.build_tool_call("exec", code="return await edit(change);")
    message_id = chat.add_reply("", script_call)
    details = {
        "toolName": "edit",
        "toolCallId": f"script:{script_call['id']}:edit:1",
        "input": {"path": "a", "oldText": "one", "newText": "two"},
        "result": {"content": [{"type": "text", "text": "ok"}]},
    }
    chat.add_message("custom", customType="openclaw.nested-tool.v1", details=details)
    version = load_versions(state, "a")[1]
    assert (version.content, version.tool, version.call_id) == ("two\n", "edit", script_call["id"])
    assert load_history(state).open_transcript(version.session)[version.message_index].id == message_id
