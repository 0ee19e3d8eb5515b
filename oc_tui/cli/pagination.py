"""Output shared by all listing subcommands: paging fields, query warnings and the exit status."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.replay_guard import ReplayGuard
from oc_tui.formatting import mask_unless_revealed

if TYPE_CHECKING:
    from oc_tui.history import History


class ResultPage(NamedTuple):
    """One page of `total` results. `records` is printed under `json_key` with `--json`, otherwise `lines`.

    `related_total` counts additional related rows: they are paged, but do not affect the exit status.
    """

    json_key: str
    total: int
    records: Sequence[object] = ()
    lines: Iterable[str] = ()
    warnings: Sequence[str] = ()
    corrections: Mapping[str, list[str]] | None = None
    extra_fields: Mapping[str, object] | None = None
    related_total: int | None = None


def get_page_slice(options: Namespace) -> slice:
    return slice(options.offset, options.offset + options.limit)


def run_listing(context: Context, build_page: Callable[[Context, "History"], ResultPage]) -> int:
    """Print a page of the current history and return the exit status. Its lines may be built lazily."""
    replay_guard = ReplayGuard()
    return context.run_with_history(
        lambda history: print_page(context, build_page(context, history), replay_guard)
    )


def print_page(context: Context, page: ResultPage, replay_guard: ReplayGuard | None = None) -> int:
    """Print `page` and return the exit status. An operation that streams its lines passes `replay_guard`."""
    offset, next_offset = context.options.offset, get_page_slice(context.options).stop
    row_count = page.total + (page.related_total or 0)
    has_more = next_offset < row_count
    warnings = [mask_unless_revealed(warning, context.reveal) for warning in page.warnings]
    if context.options.json:
        fields = {
            **(page.extra_fields or {}),
            page.json_key: page.records,
            "total": page.total,
            "hasMore": has_more,
            "nextOffset": next_offset if has_more else None,
            "notes": warnings,
        }
        if page.related_total is not None:
            fields["relatedTotal"] = page.related_total
        if page.corrections is not None:
            fields["corrections"] = page.corrections
        context.print_json(fields)
    else:
        (replay_guard or ReplayGuard()).write_chunks(line + "\n" for line in page.lines)
        for term, corrected_terms in (page.corrections or {}).items():
            warnings.append(f"{term}: also searched for {', '.join(corrected_terms)}")
        if not page.total and page.related_total:
            warnings.append("no full match; these results are related")
        if has_more:
            warnings.append(
                f"{offset + 1:,} to {next_offset:,} of {row_count:,}; next page: --offset {next_offset}"
            )
        elif offset >= row_count > 0:
            warnings.append(f"--offset {offset} is past the end: there are {row_count:,}")
        elif not row_count and not warnings and context.has_history:
            warnings.append("no match")
        for warning in warnings:
            output.write_warning(warning)
    return 0 if page.total else 1
