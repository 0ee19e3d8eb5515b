"""Display formats shared by the browser, the command line and exports."""

import time

from oc_tui.masking import mask_secrets
from oc_tui.models import Message, MessagePart, SearchHit, Session, UsageTotals

# strftime's %b is avoided because its width and language depend on the locale.
_MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MAX_CHARACTERS_PER_CELL = 32
_MAX_MISSING_WORDS_WIDTH = 24


def mask_unless_revealed(text: str, reveal: bool) -> str:
    return text if reveal else mask_secrets(text)


def measure_cell_width(text: str) -> int:
    """Return the number of terminal cells that one line of `text` occupies."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def truncate_to_width(text: str, width: int) -> str:
    """Return at most `width` cells of one line, ending in an ellipsis if it was truncated."""
    # A non-ASCII character occupies at most two cells. This bound avoids the 6 ms import of rich.cells.
    if len(text) <= width and 2 * len(text) - len(text.encode("ascii", "ignore")) <= width:
        return text
    if width <= 0:
        return ""
    if text[: width + 1].isascii():
        return text[: width - 1].rstrip() + "…"
    from rich.cells import cell_len, set_cell_size

    prefix = text[: width * _MAX_CHARACTERS_PER_CELL]  # Bounds the cost for a very long line.
    if len(prefix) == len(text) and cell_len(text) <= width:
        return text
    return set_cell_size(prefix, width - 1).rstrip() + "…"


def truncate_path(path: str, width: int) -> str:
    """Return at most `width` cells of `path`. Its end is kept, since that identifies the file."""
    return truncate_to_width(path[::-1], width)[::-1]


def truncate_to_length(text: str, max_length: int) -> str:
    """Return at most `max_length` characters, for output that is not laid out in terminal cells."""
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def format_title(session: Session, reveal: bool, width: int | None = None, *, max_length: int = 80) -> str:
    """Return the title, truncated to `width` cells if given, and otherwise to `max_length` characters."""
    # Mask before truncating: a truncated secret no longer matches its pattern.
    title = mask_unless_revealed(session.title or session.key or session.id, reveal)
    return truncate_to_length(title, max_length) if width is None else truncate_to_width(title, width)


def format_session_state(session: Session) -> str:
    """Return `saved copy`, `failed`, `reset`, `deleted`, `archived`, or an empty string."""
    if session.source_kind == "saved":
        return "saved copy"
    if session.run_status == "error":
        return "failed"
    return session.end_reason or ("archived" if session.archived else "")


def _to_local_time(timestamp_ms: int) -> time.struct_time | None:
    try:
        return time.localtime(timestamp_ms / 1000) if timestamp_ms else None
    except (OverflowError, OSError, ValueError):
        return None


def format_short_time(timestamp_ms: int) -> str:
    """Return `14:02` for today, `12 Mar` for this year, and `12 Mar 2025` otherwise."""
    local_time, now = _to_local_time(timestamp_ms), time.localtime()
    if local_time is None:
        return ""
    if local_time[:3] == now[:3]:
        return time.strftime("%H:%M", local_time)
    day = f"{local_time.tm_mday} {_MONTH_NAMES[local_time.tm_mon - 1]}"
    return day if local_time.tm_year == now.tm_year else f"{day} {local_time.tm_year}"


def format_datetime(timestamp_ms: int) -> str:
    local_time = _to_local_time(timestamp_ms)
    return time.strftime("%Y-%m-%d %H:%M", local_time) if local_time else ""


def format_iso_time(timestamp_ms: int) -> str:
    """Return ISO 8601 local time with its offset. The date part is the day that `on:` matches."""
    local_time = _to_local_time(timestamp_ms)
    if local_time is None:
        return ""
    text = time.strftime("%Y-%m-%dT%H:%M:%S%z", local_time)
    return f"{text[:-2]}:{text[-2:]}"


def _format_with_unit(value: float, units: tuple[str, ...]) -> str:
    unit_index = 0
    while value >= 999.5 and unit_index < len(units) - 1:
        value, unit_index = value / 1000, unit_index + 1
    decimal_count = 1 if unit_index and value < 99.95 else 0
    return f"{value:.{decimal_count}f}{units[unit_index]}"


def format_size(size_bytes: int) -> str:
    return _format_with_unit(size_bytes, (" B", " kB", " MB", " GB", " TB"))


def format_count(count: int) -> str:
    return _format_with_unit(count, ("", "k", "M", "B"))


def format_plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_cost(cost: float | None) -> str:
    if cost is None:
        return "unpriced"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def get_known_cost(totals: UsageTotals) -> float | None:
    """Return the recorded cost, or None if no reply has a price. A cost of 0 means free."""
    return None if totals.unpriced_count and not totals.cost else round(totals.cost, 8)


def format_total_cost(totals: UsageTotals) -> str:
    """Return the recorded cost, with a `+` suffix if it excludes unpriced replies."""
    return format_cost(get_known_cost(totals)) + ("+" if totals.unpriced_count and totals.cost else "")


def format_duration(duration_ms: int) -> str:
    if duration_ms < 100:
        return f"{duration_ms} ms"
    if duration_ms < 9950:
        return f"{duration_ms / 1000:.1f} s"
    minutes, seconds = divmod(round(duration_ms / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def format_outcome(output: MessagePart | None) -> str:
    """Return the outcome of a tool call: unknown if `output` is None or its process was still running."""
    if output is None or output.is_running:
        return "? outcome unknown"
    if output.exit_code:
        return f"✗ exit {output.exit_code}"
    if output.failed:
        return "✗ failed"
    return "✓" if output.duration_ms is None else f"✓ {format_duration(output.duration_ms)}"


def format_removed_characters(control_removed: bool, invisible_removed: bool) -> str:
    """Return the notice for a copied or printed text, or an empty string if nothing was removed."""
    kinds = ["control"] * control_removed + ["invisible"] * invisible_removed
    return f"{' and '.join(kinds)} characters removed" if kinds else ""


def format_speaker(message: Message, reveal: bool = False) -> str:
    if message.role == "user":
        kinds = {part.kind for part in message.parts}
        if kinds & {"note", "report"} and not kinds & {"user", "image", "attachment"}:
            return "subagent" if "report" in kinds else "gateway"
        return mask_unless_revealed(message.sender, reveal) or "you"
    return "tool" if message.role == "toolResult" else message.role


def format_part_kind(hit: SearchHit) -> str:
    return "you" if hit.part_kind == "user" else hit.part_kind


def format_match_label(match_kind: str, missing_words: tuple[str, ...], reveal: bool) -> str:
    """Return the label of a row that does not have the words as typed, and otherwise an empty string."""
    if missing_words:
        words = mask_unless_revealed(" ".join(missing_words), reveal)
        return f"related, lacks {truncate_to_width(words, _MAX_MISSING_WORDS_WIDTH)}"
    return match_kind if match_kind in ("corrected", "spread", "related") else ""
