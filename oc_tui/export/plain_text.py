"""Plain text. Bodies are neither wrapped nor indented, so that copied commands still run."""

from collections.abc import Callable, Iterable, Iterator

from oc_tui import formatting
from oc_tui.export import captions
from oc_tui.models import Message, MessagePart, Session

StyleFunction = Callable[[str, str], str]
"""Applies a named style to a text."""


def _ignore_style(text: str, style: str) -> str:
    return text


def render_session_header(session: Session, reveal: bool, apply_style: StyleFunction = _ignore_style) -> str:
    title = apply_style(formatting.format_title(session, reveal, max_length=200), "bold")
    return f"{title}\n{apply_style(captions.format_session_caption(session, reveal), 'dim')}\n"


def render_message(message: Message) -> str:
    return "".join(stream_message(message, lambda part: [part.text]))


def stream_message(
    message: Message,
    split_text: Callable[[MessagePart], Iterable[str]],
    apply_style: StyleFunction = _ignore_style,
    address: str = "",
) -> Iterator[str]:
    """Yield `message` in chunks. `split_text` returns the chunks to print for the text of a part."""
    heading_style = "user" if message.role == "user" else "bold"
    heading = apply_style(f"── {captions.format_message_caption(message)}", heading_style)
    yield heading + (apply_style(f" · {address}", "dim") if address else "") + "\n"
    for caption, part in captions.list_captioned_parts(message):
        if caption:
            yield (
                apply_style(f"[{caption}]", "error" if part.failed or part.kind == "error" else "dim") + "\n"
            )
        if part.text:
            style, line_break = "dim" if part.kind in ("thinking", "note") else "", ""
            for chunk in split_text(part):
                yield line_break + apply_style(chunk.removesuffix("\n"), style)
                line_break = "\n" if chunk.endswith("\n") else ""
            yield "\n"
