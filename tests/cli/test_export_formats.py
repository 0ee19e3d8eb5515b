"""The export formats, verified with a Markdown parser."""

import json
import re
import stat
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.token import Token

from oc_tui.export import FORMATS, SessionExcerpt, render_sessions, write_file
from oc_tui.export.messages import mask_message
from oc_tui.models import Message, MessagePart, Session
from tests.cli.support import SECRET

SESSION = Session(*(kind() for kind in Session.__annotations__.values()))._replace(id="s1", title="Title")
FRAGMENTS = [
    *(
        "`",
        "``",
        "```",
        "````",
        "~~~",
        "\n",
        "\n\n",
        "\n```\n",
        "\n```sh\n",
        "\n~~~\n",
        " ",
        "    ",
        "\token",
        "\\",
    ),
    *("<b>", "<img src=x>", "<!--", "<script>", "<", ">", "> ", "&lt;", "&#60;", "http://a.example/"),
    *("![", "[", "]", "](x)", "[x]: y", "![x]", "!", "(", ":", "|", "\n|-|-|\n", "\n---\n", "\n===\n"),
    *(
        "# ",
        "## ",
        "- ",
        "1. ",
        "\n> ",
        "\n- ",
        "\n    ",
        "-",
        "=",
        "*",
        "**",
        "_",
        "__",
        "word",
        "反代",
        "\u2028",
    ),
]
markdown_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join)
PARSERS = [MarkdownIt("commonmark"), MarkdownIt("gfm-like")]


def export_parts(
    *parts: MessagePart, format: str = "markdown", title: str = "Title", reveal: bool = False
) -> str:
    messages = [
        Message("m1", "user", 0, parts, sender=title),
        Message("m2", "user", 0, (MessagePart("user", "End"),)),
    ]
    excerpt = SessionExcerpt(SESSION._replace(title=title, key=title), messages)
    return "".join(render_sessions([excerpt], format, tools=True, thinking=True, reveal=reveal))


def flatten_tokens(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from flatten_tokens(token.children or [])


@settings(max_examples=500)
@given(markdown_texts, markdown_texts, st.sampled_from(["user", "thinking", "error", "command", "output"]))
def test_history_text_never_becomes_html_image_or_heading(text: str, name: str, kind: str) -> None:
    name = " ".join(name.split())
    document = export_parts(MessagePart(kind, text, tool=name, cwd=name), title=name)
    for parser in PARSERS:
        tokens = parser.parse(document)
        assert not [
            token for token in flatten_tokens(tokens) if token.type in ("html_block", "html_inline", "image")
        ]
        assert not [
            token
            for token in flatten_tokens(tokens)
            if token.type == "link_open" and token.markup != "linkify"
        ]
        assert [token.tag for token in tokens if token.type == "heading_open"] == ["h1", "h2", "h2"]
        assert (tokens[-2].type, tokens[-2].level, tokens[-2].content) == ("inline", 1, "End")


@settings(max_examples=300)
@given(markdown_texts)
def test_rendered_markdown_keeps_every_word(text: str) -> None:
    html = PARSERS[0].render(export_parts(MessagePart("user", text)))
    for word in ("word", "反代", "img", "script"):
        assert html.count(word) >= text.count(word)


@given(markdown_texts.filter(lambda text: text and not text.endswith("\n")))
def test_tool_output_round_trips(text: str) -> None:
    tokens = PARSERS[0].parse(export_parts(MessagePart("output", text)))
    assert [token.content for token in tokens if token.type == "fence"] == [text + "\n"]


@given(markdown_texts)
def test_json_and_text_formats_preserve_text(text: str) -> None:
    (session,) = json.loads(export_parts(MessagePart("user", text), format="json"))["sessions"]
    assert session["messages"][0]["text"] == text
    assert text in export_parts(MessagePart("user", text), format="text")


@pytest.mark.parametrize("text", ["Vec<T>", "__init__", "2*3*4", "list[int]", "a &amp; b", r"C:\*", "[a](b)"])
def test_code_in_prose_keeps_every_character(text: str) -> None:
    inline = PARSERS[0].parse(export_parts(MessagePart("user", text)))[-8]
    assert "".join(child.content for child in inline.children or []) == text


def test_safe_formatting_is_preserved() -> None:
    reply = "Do **this**:\n\n- run `ps aux | grep snake_case`\n\n```bash\nnginx -token <<EOF\n```\n\nDone."
    assert reply in export_parts(MessagePart("assistant", reply))


@pytest.mark.parametrize(
    "text",
    [
        "> # word",
        "- ## word",
        "1. > - # word",
        "> word\n> ---",
        "- word\n  ===",
        "- a\n# b\n\n    # word",
        "-\t# word",
    ],
)
@pytest.mark.parametrize("kind", ["user", "thinking"])
def test_nested_heading_stays_text(text: str, kind: str) -> None:
    html = PARSERS[0].render(export_parts(MessagePart(kind, text)))
    assert re.findall(r"<h(\d)>", html) == ["1", "2", "2"] and "word" in html


def test_list_continued_by_next_part_cannot_hold_heading() -> None:
    html = PARSERS[0].render(export_parts(MessagePart("user", "- item"), MessagePart("user", "    # word")))
    assert re.findall(r"<h(\d)>", html) == ["1", "2", "2"]


def test_comment_in_indented_code_is_not_escaped() -> None:
    text = "Run:\n\n    # comment\n    make"
    assert text in export_parts(MessagePart("assistant", text))


def test_mask_message_leaves_no_secret_in_any_field() -> None:
    part = MessagePart(
        "call", SECRET, arguments={"k": SECRET}, details={"k": SECRET}, suggested_commands=((0, 1, SECRET),)
    )
    assert SECRET[8:16] not in repr(mask_message(Message("m1", "user", 0, (part,), raw_text=SECRET)))


@pytest.mark.parametrize("format", FORMATS)
def test_secrets_are_masked_in_every_field(format: str) -> None:
    parts = [
        MessagePart(kind, f"use {SECRET}", cwd=f"/tmp/{SECRET}") for kind in ("user", "thinking", "command")
    ]
    assert not re.search(SECRET[8:16], export_parts(*parts, format=format, title=SECRET))
    assert SECRET in export_parts(*parts, format=format, reveal=True)


def test_write_file_is_private_and_requires_overwrite(tmp_path: Path) -> None:
    path = tmp_path / "out.md"
    write_file(str(path), ["one"])
    with pytest.raises(FileExistsError):
        write_file(str(path), ["two"])
    assert path.read_text() == "one"
    path.chmod(0o644)
    write_file(str(path), ["three"], overwrite=True)
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("three", 0o600)


def test_failed_write_leaves_directory_unchanged(tmp_path: Path) -> None:
    def generate_failing_chunks() -> Iterator[str]:
        yield "half"
        raise KeyboardInterrupt

    (tmp_path / "old").write_text("whole")
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            write_file(str(tmp_path / name), generate_failing_chunks(), overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "whole"}
