"""The layout of real transcripts, without an application."""

from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.models import MessagePart
from oc_tui.ui.transcript.blocks import BlockBuilder
from oc_tui.ui.transcript.document import TranscriptDocument
from oc_tui.ui.transcript.fragments import find_cell_at_offset
from oc_tui.ui.transcript.layout import MARKDOWN_CHUNK_LENGTH, LayoutChunk, find_chunk_index
from oc_tui.ui.transcript.models import Block, Content, TextPosition, ViewOptions
from oc_tui.ui.transcript.selection import Selection, copy_selection, select_source_line
from oc_tui.ui.transcript.syntax import highlight_syntax
from oc_tui.ui.transcript.targets import create_date_target
from oc_tui.ui.transcript.viewport import Viewport
from tests.builder import DAY, parse_timestamp
from tests.ui.support import SECRET
from tests.ui.transcript.support import (
    create_document,
    create_render_options,
    list_lines,
    open_only_transcript,
    render_markdown,
)
from tests.ui.transcript.test_markdown import WIDE_TABLE, markdown_texts, widths


@given(markdown_texts.filter(bool), st.floats(0, 1))
def test_chunk_of_offset_contains_it(text, fraction):
    block, offset = Block((0, 0, 0), "prose", Content(text, "markdown")), int(fraction * (len(text) - 1))
    lines = LayoutChunk(block, find_chunk_index(block, offset), create_render_options(50)).build_lines()
    assert lines[0].position.offset <= offset <= lines[-1].end


def test_secret_across_two_chunks_is_masked_in_both():
    displayed_text = "".join(
        render_markdown(
            "." * (MARKDOWN_CHUNK_LENGTH - 20) + f"({SECRET})" + "." * (2 * MARKDOWN_CHUNK_LENGTH)
        )
    )
    assert SECRET[8:16] not in displayed_text
    assert SECRET[-8:] not in displayed_text


@pytest.mark.parametrize("language", ["bash", "poll.sh", ".bashrc"])
def test_syntax_spans_have_source_offsets(language):
    code = "\n\nif true; then echo 'é'; fi"
    assert ("'é'", "string") in [
        (code[start:end], style) for start, end, style in highlight_syntax(code, language)
    ]


def test_unknown_language_has_no_styles():
    assert highlight_syntax("if true; then echo 'é'; fi", "no-such-language") == []


def test_copied_selection_equals_source(state):
    state.jsonl.create_chat_with_turns("hello")
    template = open_only_transcript(state)

    class SingleMessageReader:
        def __init__(self, text):
            self.message = template[0]._replace(role="assistant", parts=(MessagePart("assistant", text),))

        def __len__(self):
            return 1

        def get_message(self, message_index):
            return self.message

    @given(markdown_texts, widths, st.booleans(), st.randoms())
    def check_selection(text, width, renders_markdown, rng):
        builder = BlockBuilder(SingleMessageReader(text), ViewOptions(renders_markdown=renders_markdown))
        document = TranscriptDocument(
            builder, create_render_options(width, renders_markdown=renders_markdown)
        )
        lines = [line for line in list_lines(document) if line.is_text and line.block.kind != "header"]
        if lines:
            first, last = (select_source_line(rng.choice(lines)) for _ in range(2))
            start, end = selection = first.merge(last)
            copied_text, expected = copy_selection(builder, selection).text, text[start.offset : end.offset]
            # A selection that ends with the last line of a code block includes the closing fence.
            assert copied_text.startswith(expected)
            assert set(copied_text[len(expected) :]) <= set("\n\t >`~")
            full_selection = Selection(TextPosition(0), document.end_position)
            assert copy_selection(builder, full_selection).text.strip() == text.strip()

    check_selection()


def test_offset_in_wrapped_table_cell_finds_its_own_row(state):
    state.jsonl.create_chat_with_turns("go", WIDE_TABLE)
    document = create_document(open_only_transcript(state), 44)
    for word in ("retries", "many", "reports", "120", "处理"):
        offset = WIDE_TABLE.index(word)
        line = document.find_line(TextPosition(1, 0, 0, offset))
        assert find_cell_at_offset(line.fragments, offset) is not None


def test_any_navigation_displays_contiguous_lines_of_the_full_layout(state):
    with state.jsonl.create_chat().batch() as chat:
        for turn in range(6):
            chat.add_user_message(f"question {turn}")
            chat.add_command(f"ls {turn}\nls again", "line\n" * 900 if turn == 2 else "ok")
            chat.add_reply("prose\n" * 9 * turn + f"```sh\nmake\n```\n```\nmore\n```\nend\n\n{WIDE_TABLE}")
            chat.add_heartbeat()
        chat.add_compaction("what came before")
    transcript = open_only_transcript(state)
    moves = st.one_of(
        st.tuples(st.just(Viewport.scroll_rows), st.sampled_from([-7, 7])),
        st.tuples(st.just(Viewport.step_block), st.sampled_from([-1, 1])),
        st.tuples(st.just(Viewport.jump_to_message), st.integers(0, len(transcript) - 1)),
        st.tuples(st.just(Viewport.scroll_to_fraction), st.floats(0, 1)),
    )

    @given(
        st.sampled_from(["hidden", "line", "full"]),
        st.integers(3, 30),
        st.integers(0, 40),
        st.lists(moves, max_size=8),
    )
    def check_navigation(tools, height, start_index, steps):
        document = create_document(transcript, 40, tools=tools)
        positions = [line.position for line in list_lines(document)]
        assert positions == sorted(set(positions))
        assert positions[::-1] == [
            line.position for line in document.iter_lines_before(document.end_position)
        ]
        viewport = Viewport(document, height, TextPosition(start_index, 0, 0, 0))
        for move, argument in steps:
            move(viewport, argument)
            visible_positions = [line.position for line in viewport.get_lines()]
            first_index = positions.index(visible_positions[0])
            assert visible_positions == positions[first_index : first_index + height]
            assert len(visible_positions) == height
            assert viewport.get_cursor_line().position in visible_positions
            assert 0 <= viewport.get_scroll_fraction() <= 1

    check_navigation()


@pytest.mark.parametrize(("tools", "max_message_count"), [("line", 100), ("hidden", 1000)])
def test_only_visible_messages_are_read(state, monkeypatch, tools, max_message_count):
    with state.jsonl.create_chat().batch() as chat:
        for turn in range(1500):
            chat.add_command(f"step {turn}")
    document = create_document(open_only_transcript(state), 40, tools=tools)
    read_indexes, get_message = set(), document.reader.get_message
    monkeypatch.setattr(
        document.reader, "get_message", lambda index: read_indexes.add(index) or get_message(index)
    )
    assert len(list(islice(document.iter_lines_from(TextPosition(1500)), 10))) == 10
    assert 0 < len(read_indexes) < max_message_count


def test_date_target_is_first_message_of_that_day_or_the_end(state):
    with state.jsonl.create_chat(at="2026-03-01 12:00").batch() as chat:
        for day in range(1, 6):
            chat.add_user_message(f"day {day}")
            chat.add_reply("ok")
            chat.clock_ms += DAY
    transcript = open_only_transcript(state)
    assert create_date_target(transcript, parse_timestamp("2026-03-03")).position.message_index == 4
    assert create_date_target(transcript, parse_timestamp("2026-04-01")).position is None
