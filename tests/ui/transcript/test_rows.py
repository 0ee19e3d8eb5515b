"""Rows, wrapping and their styles."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.app import App
from textual.theme import BUILTIN_THEMES

from oc_tui.ui.transcript.rows import (
    apply_spans,
    fit_row,
    get_row_text,
    justify_row,
    measure_row,
    measure_width,
    overlay_row,
)
from oc_tui.ui.transcript.wrapping import wrap_line, wrap_paragraph
from oc_tui.ui.widgets.row_styles import get_palette

ATOMS = ["a", "word ", " ", "\t", "漢", "。", "😀", "❤️", "👨‍👩‍👧", "e\u0301", "- ", "ü", "x" * 30, " " * 20]
texts = st.lists(st.sampled_from(ATOMS), max_size=60).map("".join)
styles = st.sampled_from(["", "muted", "hit", "code cursor"])


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        pytest.param("abc", 5, "abc  ", id="padded"),
        pytest.param("abcdef", 5, "abcd…", id="truncated"),
        pytest.param("漢字漢字", 6, "漢字… ", id="wide character is not split"),
        pytest.param("a👨‍👩‍👧bcd", 4, "a👨‍👩‍👧…", id="joined emoji is not split"),
        pytest.param("\ta", 6, "    a ", id="tab"),
        pytest.param("a\x1b[2J\x9b\u202eb", 6, "a[2Jb ", id="control characters"),
        pytest.param("[/bold]", 7, "[/bold]", id="markup is text"),
        pytest.param("abc", 0, "", id="zero width"),
    ],
)
def test_fit_row(text, width, expected):
    assert get_row_text(fit_row([(text, "")], width)) == expected


@given(st.lists(st.tuples(texts, styles), max_size=4), texts, st.integers(0, 70))
def test_fitted_and_justified_rows_have_exact_width(row, right_text, width):
    assert measure_row(fit_row(row, width)) == width
    assert measure_row(justify_row(row, [(right_text, "")], width)) == width


@given(texts, st.integers(0, 30), st.integers(1, 10))
def test_overlay_keeps_row_width(text, x, length):
    assert measure_row(overlay_row(fit_row([(text, "")], 40), x, [("#" * length, "")])) == 40


@given(texts, st.integers(8, 60))
def test_wrapping_keeps_every_character_within_width(text, width):
    rows = [text[start:end] for start, end in wrap_line(text, width)]
    assert "".join(rows) == text
    assert all(measure_width(row.removesuffix(" ")) <= width for row in rows)
    assert all(measure_row(row) <= width for row in wrap_paragraph(text, width))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("one two three four", ["one two", "three four"], id="between words"),
        pytest.param("- one two three", ["- one two", "  three"], id="hanging indent"),
        pytest.param("x" * 15, ["x" * 12, "xxx"], id="long word"),
        pytest.param("to unbreakable", ["to", "unbreakable"], id="word that fits the next row"),
        pytest.param("a\n\nb", ["a", "", "b"], id="empty line"),
        pytest.param("nginx 反向代理配置", ["nginx 反向代", "理配置"], id="Chinese"),
        pytest.param("请重启服务nginx即可", ["请重启服务", "nginx即可"], id="word in Chinese text"),
    ],
)
def test_wrap_paragraph(text, expected):
    assert [get_row_text(row) for row in wrap_paragraph(text, 12)] == expected


def test_later_spans_are_layered_over_earlier_ones():
    row = apply_spans("abcdef", [(0, 4, "code"), (2, 5, "hit")])
    expected = [("ab", ["code"]), ("cd", ["code", "hit"]), ("e", ["hit"]), ("f", [])]
    assert [(text, style.split()) for text, style in row] == expected


def create_palette(theme):
    app = App()
    app.theme = theme
    return get_palette(app)


def test_ansi_theme_uses_only_the_terminal_colors():
    palette = create_palette("ansi-dark")
    for name in ("accent", "hit", "bad", "heading", "user", "string"):
        assert palette.get_style(name).color.is_system_defined
    assert not palette.get_style("")


def test_hit_and_cursor_differ_without_color(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    hit, cursor, plain, error_style = map(create_palette("nord").get_style, ("hit", "cursor", "", "bad"))
    assert len({hit, cursor, plain}) == 3
    assert not any(style.color or style.bgcolor for style in (hit, cursor, plain, error_style))


@pytest.mark.parametrize("theme", BUILTIN_THEMES)
def test_hit_is_readable_in_every_theme(theme):
    style = create_palette(theme).get_style("hit")
    assert style.color != style.bgcolor
