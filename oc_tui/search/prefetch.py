"""Runs index queries ahead of their use. tantivy releases the GIL, so they overlap with the caller."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from oc_tui.models import CancellationCheck

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor


def start_prefetch(fill_cache: Callable[[], object], is_cancelled: CancellationCheck) -> None:
    """Call `fill_cache` in a background thread, unless `is_cancelled` by then. Its errors are discarded."""
    _get_executor().submit(lambda: is_cancelled() or fill_cache())


@cache
def _get_executor() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor  # The `search` command never prefetches.

    return ThreadPoolExecutor(1)
