"""The view of each tool, from real transcripts."""

import json

import pytest

from oc_tui.ui.transcript.selection import copy_block
from oc_tui.ui.transcript.targets import create_message_target
from tests.ui.support import SECRET
from tests.ui.transcript.support import (
    add_tool_call,
    create_document,
    find_styled_texts,
    get_line_texts,
    list_lines,
    open_only_transcript,
    render_transcript,
)

PATCH = """\
*** Begin Patch
*** Add File: new.md
+hello
*** Update File: old.md
*** Move to: moved.md
@@
-before
+after
*** Delete File: gone.md
*** End Patch"""


@pytest.fixture
def chat(state):
    return state.jsonl.create_chat_with_turns("go")


def render_tools(state, tools="full", **options):
    """Return the rows after the assistant's header, without the right-aligned status."""
    return [
        row.partition("     ")[0] if row[:1] in "▸▾" else row
        for row in render_transcript(state, tools=tools, **options)[4:]
    ]


def list_blocks(state, **options):
    return create_document(open_only_transcript(state), **options).get_blocks(1)[1:]


def wrap_untrusted_text(text):
    return (
        'SECURITY NOTICE: outside text.\n\n<<<EXTERNAL_UNTRUSTED_CONTENT id="7">>>\nSource: Web Fetch\n---\n'
        f'{text}\n<<<END_EXTERNAL_UNTRUSTED_CONTENT id="7">>>'
    )


def test_edit_is_a_diff_with_counts_and_copies_as_a_patch(state, chat):
    edits = [{"oldText": "a\nretries = 2\nb", "newText": "a\nretries = 5\nextra\nb"}]
    add_tool_call(chat, "edit", "Replaced.", path="SOUL.md", edits=edits)
    assert render_tools(state, "line") == ["▸ edit  SOUL.md +2 −1"]
    assert render_tools(state)[1:] == [
        *("    a", "  - retries = 2", "  + retries = 5", "  + extra", "    b"),
        "  ▸ output · 1 line  Replaced.",
    ]
    expected_patch = "--- SOUL.md\n+++ SOUL.md\n@@\n a\n-retries = 2\n+retries = 5\n+extra\n b\n"
    assert copy_block(list_blocks(state)[0]).text == expected_patch


def test_recorded_diff_has_line_numbers_colors_and_changed_characters(state, chat):
    patch = "--- a\n+++ a\n@@ -9,2 +9,2 @@\n keep\n-retries = 2\n+retries = 5\n"
    add_tool_call(chat, "edit", details={"patch": patch}, path="a", oldText="2", newText="5")
    assert render_tools(state)[1:4] == ["   9   keep", "  10 - retries = 2", "  10 + retries = 5"]
    lines = list_lines(create_document(open_only_transcript(state), tools="full"))
    assert "".join(find_styled_texts(lines, "removed")) == "−1- retries = 2"
    assert find_styled_texts(lines, "changed") == ["2", "5"]


def test_patch_lists_each_file(state, chat):
    add_tool_call(chat, "apply_patch", input=PATCH)
    assert render_tools(state)[0].startswith(
        "▾ apply_patch  new.md, old.md → moved.md, gone.md (deleted) +2 −1"
    )
    assert render_tools(state)[1:7] == [
        *("  ─── new.md", "  1 + hello"),
        *("  ─── old.md → moved.md", "    - before", "    + after"),
        "  ─── gone.md (deleted)",
    ]


def test_write_is_the_numbered_file_and_copies_only_its_content(state, chat):
    content = "#!/bin/sh\n\techo hi\n"
    add_tool_call(chat, "write", path="run.sh", content=content)
    assert render_tools(state)[:3] == ["▾ write  run.sh 2 lines", "  1 #!/bin/sh", "  2 \techo hi"]
    assert copy_block(list_blocks(state)[0]).text == content


def test_partial_read_is_numbered_from_its_offset_and_copies_without_the_notice(state, chat):
    output = "x = 1\ny = 2\n\n[Showing lines 99-100 of 200. Use offset=101 to continue.]"
    add_tool_call(chat, "read", output, path="a.py", offset=99, limit=2)
    assert render_tools(state) == [
        "▾ read  a.py lines 99–100",
        "  ▾ output · 2 lines",
        "   99 x = 1",
        "  100 y = 2",
    ]
    assert [copy_block(block).text for block in list_blocks(state, tools="full")] == ["x = 1\ny = 2"] * 2


def test_long_path_keeps_its_file_name_and_expands_whole(state, chat):
    path = "/srv/" + "directory/" * 12 + "notes.md"
    add_tool_call(chat, "write", path=path, content="x")
    assert "/notes.md 1 line" in render_tools(state, "line")[0]
    assert path in "".join(row.strip() for row in render_tools(state))


def test_truncated_command_shortens_its_leading_cd(state, chat):
    chat.add_command("cd /home/someone/projects/a/very/long/path/to/app && npm run check --workspace tui")
    assert "cd …/app && npm run check --workspace tui" in render_tools(state, "line")[0]


def test_failed_file_call_shows_its_error_as_text(state, chat):
    error = {"status": "error", "tool": "edit", "error": "No match.\nClosest: line 3"}
    add_tool_call(chat, "edit", json.dumps(error), error, True, path="a", oldText="x", newText="y")
    rows = render_transcript(state, tools="full")
    assert rows[4].endswith("✗ failed")
    assert rows[-2:] == ["  │ No match.", "  │ Closest: line 3"]


def test_web_fetch_is_title_url_and_text(state, chat):
    page = {
        "url": "https://a.example",
        "status": 200,
        "title": wrap_untrusted_text("Guide"),
        "text": wrap_untrusted_text("**Step** one"),
    }
    add_tool_call(chat, "web_fetch", json.dumps(page), url="https://a.example", maxChars=500)
    assert render_tools(state, "line") == ["▸ web_fetch  https://a.example maxChars: 500"]
    assert render_tools(state)[-4:] == ["  │ Guide", "  │ https://a.example", "  │", "  │ Step one"]


def test_web_search_is_a_list(state, chat):
    results = [{"title": "First", "url": "https://a.example", "snippet": "About a"}, {"title": "Second"}]
    add_tool_call(chat, "web_search", json.dumps({"kind": "results", "results": results}), query="a b")
    assert render_tools(state, "line") == ["▸ web_search  a b"]
    assert render_tools(state)[-5:] == [
        "  │ 1. First",
        "  │    https://a.example",
        "  │    About a",
        "  │",
        "  │ 2. Second",
    ]


def test_web_search_answer_lists_its_citations(state, chat):
    answer = {"kind": "answer", "content": "It is 42.", "citations": ["https://a.example"]}
    add_tool_call(chat, "web_search", json.dumps(answer), query="q")
    assert render_tools(state)[-3:] == ["  │ It is 42.", "  │", "  │ 1. https://a.example"]


def test_json_is_indented_without_changing_values_and_copies_as_stored(state, chat):
    output = '{"id":12345678901234567890123,"a":[1.10,{}],"a":"x,{\\"y"}'
    add_tool_call(chat, "lookup", output, name="n")
    assert [row[4:] for row in render_tools(state)[3:]] == [
        *("{", '  "id": 12345678901234567890123,', '  "a": [', "    1.10,", "    {}", "  ],"),
        *('  "a": "x,{\\"y"', "}"),
    ]
    assert copy_block(list_blocks(state, tools="full")[1]).text == output


def add_background_command(chat):
    running_details = {"status": "running", "sessionId": "calm-otter"}
    add_tool_call(
        chat,
        "exec",
        "Command still running (session calm-otter, pid 7).",
        running_details,
        command="make all",
    )
    add_tool_call(chat, "process", "halfway", running_details, action="poll", sessionId="calm-otter")


def test_background_command_shows_its_polls_and_final_outcome(state, chat):
    add_background_command(chat)
    finished = {"status": "completed", "sessionId": "calm-otter", "exitCode": 7}
    add_tool_call(chat, "process", "linker failed", finished, action="poll", sessionId="calm-otter")
    assert render_transcript(state)[4].endswith("background ✗ exit 7")
    outputs = [block.content.text for block in list_blocks(state, tools="full")[2:]]
    assert outputs == ["halfway", "linker failed"]


def test_background_command_without_a_final_poll_has_unknown_outcome(state, chat):
    add_background_command(chat)
    rows = render_transcript(state)
    assert rows[4].endswith("? outcome unknown")
    assert not any("✓" in row for row in rows)


RAW_TEXT = f"\x1b]52;c;AAAA\x07\x1b[2J\x9b\u202e\ud83d {SECRET} end"


@pytest.mark.parametrize(
    ("tool", "output", "details", "arguments"),
    [
        ("write", "ok", {}, {"path": RAW_TEXT, "content": RAW_TEXT}),
        ("read", "ok", {"kind": "text", "content": RAW_TEXT}, {"path": RAW_TEXT}),
        ("edit", "ok", {}, {"path": RAW_TEXT, "oldText": RAW_TEXT, "newText": f"new {RAW_TEXT}"}),
        ("edit", "ok", {"patch": f"@@ -1 +1 @@\n-a\n+{RAW_TEXT}\n"}, {"path": "a"}),
        ("apply_patch", "ok", {}, {"input": PATCH.replace("hello", RAW_TEXT).replace("gone.md", RAW_TEXT)}),
        (
            "web_fetch",
            json.dumps({"title": RAW_TEXT[:-60], "text": RAW_TEXT.replace("\ud83d", "")}),
            {},
            {"url": RAW_TEXT},
        ),
        ("exec", "ok", {}, {"code": RAW_TEXT}),
    ],
)
@pytest.mark.parametrize("tools", ["line", "full"])
def test_raw_arguments_and_details_are_sanitized_and_masked(
    state, chat, tool, output, details, arguments, tools
):
    add_tool_call(chat, tool, output, details, **arguments)
    displayed_text = "".join(render_transcript(state, 200, tools=tools))
    copied_text = "".join(copy_block(block).text for block in list_blocks(state, tools="full"))
    assert SECRET[14:22] not in displayed_text
    assert SECRET in copied_text
    assert not set(displayed_text + copied_text) & set("\x1b\x07\x9b\u202e\ud83d")


def test_both_sides_of_a_changed_secret_are_masked(state, chat):
    old, new = "Zq8Lw3Xv9Kd2Mt7R", "b5Nh1Yc6Pf4Gj0Ua"
    add_tool_call(
        chat, "edit", path="a.yaml", oldText=f"password:\n  {old}\n", newText=f"password:\n  {new}\n"
    )
    masked, revealed_text = ("".join(render_tools(state, reveal=reveal)) for reveal in (False, True))
    assert [secret in masked for secret in (old, new)] == [False, False]
    assert [secret in revealed_text for secret in (old, new)] == [True, True]


@pytest.mark.parametrize("word", ["wombat", "numbat", "quokka", "oldText", "bilby", "Replaced"])
def test_target_of_any_word_in_a_call_or_result_displays_that_word(state, chat, word):
    context = "".join(f"line {number}\n" for number in range(20))
    old, new = f"bilby\n{context}numbat", f"bilby\n{context}quokka"
    add_tool_call(chat, "edit", "Replaced.", path="wombat.md", oldText=old, newText=new)
    transcript = open_only_transcript(state)
    message_index = 2 if word == "Replaced" else 1
    offset = transcript[message_index].parts[0].text.index(word)
    target = create_message_target(transcript, message_index, 0, offset, offset + len(word))
    document = create_document(transcript, expanded=target.expanded, stored_keys=target.stored_keys)
    assert word in get_line_texts([document.find_line(target.position)], 78)[0]
    assert bool(target.stored_keys) == (word in ("oldText", "bilby"))
