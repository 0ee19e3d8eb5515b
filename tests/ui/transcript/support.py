"""Lays out text and transcripts without an application."""

from oc_tui.demo.chat_builder import build_text_block
from oc_tui.history import Transcript, resolve_state_directory, run_with_current_history
from oc_tui.models import MessagePart
from oc_tui.ui.transcript.blocks import BlockBuilder, split_markdown
from oc_tui.ui.transcript.deferred import DeferredValues
from oc_tui.ui.transcript.document import TranscriptDocument
from oc_tui.ui.transcript.layout import RenderOptions, iter_block_lines
from oc_tui.ui.transcript.models import TextPosition, ViewOptions
from oc_tui.ui.transcript.reader import CachingTranscriptReader
from oc_tui.ui.transcript.rows import get_row_text, measure_width


def create_render_options(width, **options):
    return RenderOptions(width, DeferredValues(), **options)


def layout_markdown(text, width=78, kind="assistant", **options):
    render_options = create_render_options(width, **options)
    blocks = split_markdown((0, 0, 0), MessagePart(kind, text), render_options.renders_markdown)
    return [line for block in blocks for line in iter_block_lines(block, render_options)]


def get_line_texts(lines, width):
    texts = [get_row_text(line.render_row()).rstrip() for line in lines]
    assert all(measure_width(text) <= width for text in texts)
    return texts


def render_markdown(text, width=78, **options):
    return get_line_texts(layout_markdown(text, width, **options), width)


def find_styled_texts(lines, style):
    return [text for line in lines for text, names in line.render_row() if style in names.split() and text]


def open_only_transcript(state) -> Transcript:
    return run_with_current_history(
        resolve_state_directory(str(state.root)),
        lambda history: history.open_transcript(history.list_sessions()[0]),
    )


def create_document(transcript, width=78, reveal=False, **view_options):
    builder = BlockBuilder(CachingTranscriptReader(transcript), ViewOptions(**view_options))
    return TranscriptDocument(builder, create_render_options(width, reveal=reveal))


def list_lines(document):
    return list(document.iter_lines_from(TextPosition(0)))


def render_transcript(state, width=78, **options):
    return get_line_texts(list_lines(create_document(open_only_transcript(state), width, **options)), width)


def add_tool_call(chat, tool, output="ok", details=None, is_error=False, **arguments):
    call = chat.build_tool_call(tool, **arguments)
    chat.add_reply("", call)
    chat.add_message(
        "toolResult",
        toolCallId=call["id"],
        toolName=tool,
        content=[build_text_block(output)],
        details=details or {},
        isError=is_error,
    )
