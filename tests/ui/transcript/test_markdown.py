"""Rendered Markdown: what it looks like, and that it maps back to its source."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.ui.transcript.fragments import find_cell_at_offset
from oc_tui.ui.transcript.rows import measure_width
from oc_tui.ui.transcript.selection import copy_block, select_character
from tests.ui.support import SECRET
from tests.ui.transcript.support import find_styled_texts, layout_markdown, render_markdown

ATOMS = [
    *("word ", "other", " ", "\n", "\n\n", "\t", "漢字", "❤️", "x" * 900, "y z" * 400, "<tag>", "Vec<T>"),
    *("\n```sh\n", "\n```\n", "\n~~~\n", "\n   ```py\n", "\n1. ```js\n", "\n> ```\n> quoted\n> ```\n"),
    *("**b**", "**", "*", "_", "~~", "`c`", "`", "\\", "__init__", "[label](https://a.example/p)", "[", "]("),
    *("\n# ", "\n- ", "\n  - ", "\n> ", "\n1. ", "\n---\n", "\n===\n", "\n    ", "|", " | "),
    *(
        "\n| h1 | h2 |\n|---|--:|\n",
        "| cell | 单元格 |\n",
        "| a | b | extra |\n",
        "| `p|q` | long words " * 3,
    ),
]
markdown_texts = st.lists(st.sampled_from(ATOMS), max_size=40).map("".join)
widths = st.integers(16, 120)

WIDE_TABLE = """\
| Option | Default | Description |
|---|--:|---|
| `retries` | 5 | How many times a failed request is sent again before the job gives up and reports an error |
| `timeout` | 120 | 请求超时的秒数，超过之后任务会失败并且记录错误，同时通知管理员进行处理 |"""


def remove_whitespace(text):
    return "".join(text.split())


@given(markdown_texts, widths)
def test_source_mode_keeps_every_character(text, width):
    rows = render_markdown(text, width, renders_markdown=False)
    assert remove_whitespace("".join(rows)) == remove_whitespace(text)


@given(markdown_texts, widths)
def test_rendering_displays_every_word_once_at_its_source_offset(text, width):
    lines = layout_markdown(text, width)
    render_markdown(text, width)  # Checks the width of each row.
    displayed = [
        (offset + index, character)
        for line in lines
        for fragment_text, _, offset in line.fragments
        if offset is not None
        for index, character in enumerate(fragment_text)
        if character.isalnum()
    ]
    fence_spans = [
        range(line.block.code.fence_start, line.block.start)
        for line in lines
        if line.block.code and not line.is_text
    ]
    expected = [
        (offset, character)
        for offset, character in enumerate(text)
        if character.isalnum() and not any(offset in span for span in fence_spans)
    ]
    assert sorted(displayed) == expected
    headers = "".join(fragment.text for line in lines if not line.is_text for fragment in line.fragments)
    for span in fence_spans:
        assert "".join(re.findall(r"\w", text[span.start : span.stop]))[:50] in re.sub(r"\W", "", headers)


@given(markdown_texts, widths)
def test_line_positions_ascend(text, width):
    positions = [line.position for line in layout_markdown(text, width)]
    assert positions == sorted(set(positions))


@given(markdown_texts, widths, st.randoms())
def test_cell_under_pointer_maps_to_its_source_character(text, width, rng):
    lines = layout_markdown(text, width)
    for line in rng.sample(lines, min(5, len(lines))):
        for fragment_text, _, offset in line.fragments:
            if offset is not None and fragment_text[:1].isalnum():
                selection = select_character(line, find_cell_at_offset(line.fragments, offset))
                assert text[selection.start.offset : selection.end.offset] == fragment_text[0]


@pytest.mark.parametrize(
    "text",
    [
        "Vec<T> and <tag>text</tag> and <!-- a comment -->",
        "__init__, __main__.py, snake_case_name and _private_",
        "src/**/*.py and lib/**/*.js",
        "rm *.log and *.tmp, then 2*3*4 and a * b * c",
        "f(*args, **kwargs) and g(*args, **kwargs)",
        r"C:\Users\_me and a\.b and &amp;",
        "list[int](x, y) [/foo] [bold]x",
        "[1]: https://example.org/a_b_c",
        "0 3 * * * backup",
        "#hashtag and ~/a~b",
    ],
)
def test_text_that_resembles_markup_is_unchanged(text):
    assert render_markdown(text) == [text]


@pytest.mark.parametrize(
    ("source", "expected", "style", "styled_text"),
    [
        ("a **bold** word", "a bold word", "strong", "bold"),
        ("an *italic* word", "an italic word", "italic", "italic"),
        ("_two words_ here", "two words here", "italic", "two words"),
        ("***both***", "both", "italic", "both"),
        ("**a *b* c**", "a b c", "italic", "b"),
        ("**注意：**这是中文", "注意：这是中文", "strong", "注意："),
        ("~~gone~~", "gone", "strike", "gone"),
        ("run `a*b*c` now", "run a*b*c now", "code", "a*b*c"),
        ("**`code`**", "code", "strong", "code"),
        ("``a ` b``", "a ` b", "code", "a ` b"),
        ("## Title", "Title", "heading", "Title"),
        ("[docs](https://a.example/x_y)", "docs (https://a.example/x_y)", "link", "docs"),
        ("[http://a.example](http://a.example)", "http://a.example", "link", "http://a.example"),
        ("see https://a.example/p.", "see https://a.example/p.", "link", "https://a.example/p"),
    ],
)
def test_markers_become_styles(source, expected, style, styled_text):
    assert render_markdown(source) == [expected]
    assert find_styled_texts(layout_markdown(source), style) == [styled_text]


def test_source_mode_styles_markup_in_place():
    lines = layout_markdown("# Title\n- a **b** `c` 2 * 3 * 4", renders_markdown=False)
    styled = {
        style: "".join(find_styled_texts(lines, style)) for style in ("heading", "accent", "strong", "code")
    }
    assert styled == {"heading": "# Title", "accent": "- ", "strong": "**b**", "code": "`c`"}
    assert find_styled_texts(lines, "italic") == []


def test_lists_and_quotes_wrap_under_their_text():
    text = "- one two three four\n  1. five six seven eight\n\n> nine ten eleven twelve\n\n---"
    assert render_markdown(text, 18) == [
        *("• one two three", "  four", "  1. five six", "     seven eight", ""),
        *("▎ nine ten eleven", "▎ twelve", "", "─" * 18),
    ]


def test_prompt_keeps_line_markers_of_pasted_scripts():
    assert render_markdown("# comment\n- removed\n> **out**", kind="user") == [
        "# comment",
        "- removed",
        "> out",
    ]


def test_code_is_not_rendered_as_markdown():
    text = "1. Run:\n   ```sh\n   # a **b**\n   ```\n\nThen:\n\n    *indented*"
    assert render_markdown(text) == [
        "1. Run:",
        "   ╭─ sh",
        "   │ # a **b**",
        "",
        "Then:",
        "",
        "    *indented*",
    ]
    code_block = next(line.block for line in layout_markdown(text) if line.block.code)
    assert copy_block(code_block) == ("# a **b**", False, True, "")


def test_wrapped_code_line_is_marked_as_a_continuation():
    assert render_markdown("```\nrm -r build dist\nls\n```", 16) == ["╭─", "│ rm -r build", "↳ dist", "│ ls"]


def test_copy_of_a_terminal_session_reports_omitted_output():
    content = copy_block(layout_markdown("```console\n$ uptime\nup 3 days\n```")[0].block)
    assert (content.text, content.warning) == ("uptime", "1 line of sample output omitted; Y copies all.")


def test_table_aligns_columns_with_wide_characters():
    assert render_markdown(
        "| Name | 数量 | Note |\n|:--|--:|:-:|\n| 苹果 | 3 | `a|b` |\n| **pear** | 12 |"
    ) == [
        "Name │ 数量 │ Note",
        "─────┼──────┼─────",
        "苹果 │    3 │ a|b",
        "pear │   12 │",
    ]


def test_wide_table_wraps_only_its_widest_column():
    rows = render_markdown(WIDE_TABLE, 76)
    assert rows[2].startswith("retries │       5 │ How many times")
    assert len(rows) == 7
    separator_cells = {
        measure_width(row[: match.start()]) for row in rows for match in re.finditer("[│┼]", row)
    }
    assert separator_cells == {8, 18}


def test_table_with_too_many_columns_becomes_records():
    names = [f"column{index}" for index in range(8)]
    text = "\n".join(
        "|".join(cells) for cells in (names, ["-" * 3] * 8, [f"value number {n}" for n in range(8)])
    )
    assert "column7 │ value number 7" in render_markdown(text, 60)


def test_highlights_follow_words_past_hidden_markers():
    def find_matches(text):
        return [match.span() for match in re.finditer("fail|失败", text)]

    lines = layout_markdown(f"**a** `b` [c](d) *fail*\n\n{WIDE_TABLE}", 76, highlighter=find_matches)
    assert find_styled_texts(lines, "hit") == ["fail", "fail", "失败"]


def test_secret_in_table_code_or_fence_line_is_masked():
    text = f"| key |\n|---|\n| `{SECRET}` |\n\n```sh {SECRET}\necho {SECRET}\n```"
    assert SECRET[14:22] not in "".join(render_markdown(text))
    assert "".join(render_markdown(text, reveal=True)).count(SECRET) == 3
