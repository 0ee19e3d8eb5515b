"""Formats results as Markdown tables."""

from benchmarks.histories import CRON_SIZE


def format_size(size):
    if size == CRON_SIZE:
        return "50,000 cron sessions"
    return f"{size / 1000:g} GB" if size >= 1000 else f"{size} MB"


def format_number(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def format_verdict(is_target_met):
    return "yes" if is_target_met else "**no**"


def format_table(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    return "\n".join([lines[0], "|---" + "|---:" * (len(header) - 1) + "|", *lines[1:]])


def format_columns(heading, columns, format_cell=lambda metrics, name: format_number(metrics.get(name))):
    """Return a table with one column per item of `columns` and one row per figure name."""
    names = dict.fromkeys(name for metrics in columns.values() for name in metrics)
    rows = [[name, *(format_cell(metrics, name) for metrics in columns.values())] for name in names]
    return format_table([heading, *columns], rows)
