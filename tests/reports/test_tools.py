"""Decoding file tool calls, diffs and shell commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.models import MessagePart
from oc_tui.tools.diffs import (
    apply_hunks,
    compute_hunks,
    count_changed_lines,
    format_hunks,
    parse_unified_diff,
    reverse_hunks,
)
from oc_tui.tools.file_calls import FILE_TOOLS, build_operation_hunks, decode_file_call
from oc_tui.tools.replay import replay_operation
from oc_tui.tools.shell_writes import find_written_paths

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "c\r\n", "-- d\n", "@@ -1 +1 @@\n", "e", "\x0c"])).map(
    "".join
)
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["", "a", "add", "*** Add File: a\n+b", "@@ -1 +1 @@"]),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "path",
                    "content",
                    "edits",
                    "oldText",
                    "newText",
                    "input",
                    "changes",
                    "kind",
                    "diff",
                    "type",
                    "patch",
                    "offset",
                    "limit",
                    "contentLength",
                ]
            ),
            values,
        )
    ),
)


def decode(tool, arguments, text="ok", details=None):
    call = MessagePart("call", "", tool=tool, arguments=arguments)
    return decode_file_call(call, MessagePart("output", text, tool=tool, details=details))


@given(TEXTS, TEXTS)
def test_formatted_diff_converts_between_texts_in_both_directions(old_text, new_text):
    hunks = parse_unified_diff(format_hunks(compute_hunks(old_text, new_text))) or []
    assert apply_hunks(old_text, hunks) == new_text
    assert apply_hunks(new_text, reverse_hunks(hunks)) == old_text


def test_diff_with_wrong_line_counts_is_rejected():
    assert parse_unified_diff("@@ -1,3 +1,3 @@\n a\n-b\n+c\n") is None


@given(st.sampled_from(sorted(FILE_TOOLS)), JSON_VALUES, JSON_VALUES)
def test_arguments_of_any_shape_decode_without_an_error(tool, arguments, details):
    arguments, details = (
        {"path": "a"} | value if isinstance(value, dict) else {} for value in (arguments, details)
    )
    for operation in decode(tool, arguments, details=details):
        assert operation.path
        build_operation_hunks(operation)
        replay_operation("a\n", operation)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit", {"path": "f", "edits": [{"oldText": "b", "newText": "x"}]}),
        ("edit", {"path": "f", "edits": '[{"oldText": "b", "newText": "x"}]'}),
        ("edit", {"path": "f", "oldText": "b", "newText": "x"}),
        ("edit", {"file_path": "f", "old_string": "b", "new_string": "x"}),
        ("Edit", {"file_path": "f", "old_string": "b", "new_string": "x", "replace_all": True}),
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: f\n@@ a\n-b\n+x\n*** End Patch"}),
        (
            "apply_patch",
            {"changes": [{"path": "f", "kind": {"type": "update"}, "diff": "@@ -2 +2 @@\n-b\n+x\n"}]},
        ),
    ],
)
def test_each_shape_of_an_edit_gives_the_same_change(tool, arguments):
    (operation,) = decode(tool, arguments)
    assert (operation.path, count_changed_lines(build_operation_hunks(operation))) == ("f", (1, 1))
    assert replay_operation("a\nb\nc\n", operation) == ("a\nx\nc\n", True)


def test_all_replacements_of_a_call_match_the_original_text():
    edits = [{"oldText": "a", "newText": "b"}, {"oldText": "b", "newText": "a"}]
    assert replay_operation("a b", *decode("edit", {"path": "f", "edits": edits})).content == "b a"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param("\ufeffa\r\nb\r\n", ("\ufeffa\r\nx\r\ny\r\n", True), id="BOM and CRLF"),
        pytest.param("a\r\nb\nc\n", ("a\nx\ny\nc\n", False), id="mixed line endings"),
        pytest.param("b\nb\n", None, id="ambiguous"),
        pytest.param("a\n", None, id="absent"),
    ],
)
def test_replay_edit(content, expected):
    assert (
        replay_operation(content, *decode("edit", {"path": "f", "oldText": "b", "newText": "x\ny"}))
        == expected
    )


@pytest.mark.parametrize(
    ("content", "chunk", "expected"),
    [
        pytest.param("a\nb", "-b\n+x", ("a\nx", False), id="no final newline"),
        pytest.param("b\nb\n", "-b\n+x\n*** End of File", ("b\nx\n", True), id="end marker"),
        pytest.param("b\nb\n", "-b\n+x", ("x\nb\n", False), id="ambiguous"),
        pytest.param("a\nb\n", "@@\n+x", ("a\nb\nx\n", True), id="append"),
        pytest.param("a\nb\n", "@@ a\n+x", ("a\nx\nb\n", False), id="insertion that releases disagree on"),
        pytest.param("a\nb\n", "-a\n+x\n", ("x\nb\n", True), id="blank line after the chunk"),
        pytest.param("a\n", "-b\n+x", None, id="absent"),
    ],
)
def test_replay_patch(content, chunk, expected):
    operations = decode(
        "apply_patch", {"input": f"*** Begin Patch\n*** Update File: f\n{chunk}\n*** End Patch"}
    )
    assert replay_operation(content, *operations) == expected


@pytest.mark.parametrize(
    ("arguments", "text", "details", "is_complete"),
    [
        ({}, "a\n", None, True),
        ({"limit": 50}, "a\n", None, True),
        ({"limit": 1}, "a", None, False),
        ({"offset": 2}, "b\n", {"kind": "text", "content": "b\n"}, False),
        ({}, "a\n\n[Showing lines 1-1 of 9. Use offset=2 to continue.]", None, False),
        ({}, "a\n\n[8 more lines in file. Use offset=2 to continue.]", None, False),
        ({}, "a\n[... 5269 more characters truncated; rerun with narrower args if needed]", None, False),
        ({}, "a\n\n... (8 more lines not shown. Use offset=2 to continue reading)", None, False),
        ({}, "a", {"kind": "truncated", "content": "a"}, False),
        ({}, "Read image file [image/png]", None, False),
    ],
)
def test_read_is_complete_only_if_it_has_the_whole_file(arguments, text, details, is_complete):
    assert decode("read", {"path": "f", **arguments}, text, details)[0].is_complete == is_complete


@pytest.mark.parametrize(
    ("command", "path", "is_written"),
    [
        ("echo x >> notes/a.md", "notes/a.md", True),
        ("cd /srv && sudo sed -E -i 's/a|b/c/' ./a.md", "a.md", True),
        ('date | tee -a "$HOME/logs/a.md"', "logs/a.md", True),
        ("cp a.md.bak ~/a.md", "a.md", True),
        ("git checkout -- a.md", "a.md", True),
        ("cp a.md a.md.bak", "a.md", False),
        ("sed -n 1,5p a.md 2>/dev/null", "a.md", False),
        ("grep rm a.md", "a.md", False),
    ],
)
def test_find_written_paths(command, path, is_written):
    assert (path in find_written_paths(command)) == is_written
