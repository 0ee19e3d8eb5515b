"""Runs the likely next queries between two keys, and keeps the results that Backspace returns to."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import NamedTuple

from oc_tui.errors import CorruptIndexError, HistoryError, SearchCancelledError
from oc_tui.history import History, narrows_messages
from oc_tui.query.editing import get_filter_value
from oc_tui.ui.browser_query import HitsResult, QueryRequest, search_messages
from oc_tui.ui.hit_counts import HitCounts, count_hits

MAX_BACKSPACE_COUNT = 4


class CountedResult(NamedTuple):
    result: HitsResult
    counts: HitCounts


class _Task:
    """`counted_result` is set once there is a first page, and replaced when the counts have become exact."""

    def __init__(self) -> None:
        self.counted_result: CountedResult | None = None
        self.search_future: Future[None] | None = None
        self.cancellation = Event()


class Lookahead:
    """Holds results for one `History`. Only `wait_for_result` may be called outside the UI thread."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._tasks: dict[QueryRequest, _Task] = {}

    def store_result(self, counted_result: CountedResult) -> None:
        self._tasks.setdefault(counted_result.result.request, _Task()).counted_result = counted_result

    def start_searches(self, history: History, requests: list[QueryRequest]) -> None:
        """Run `requests`, which are the most likely first."""
        tasks = {request: _Task() for request in requests if request not in self._tasks and _can_run(request)}
        self._tasks |= tasks
        for request, task in tasks.items():
            task.search_future = self._executor.submit(_run_search, history, request, task)
        for task in list(tasks.values())[:1]:  # An exact count can take ten times as long as a page.
            self._executor.submit(_finish_counting, task)

    def retain_results(self, query: str) -> None:
        """Cancel the tasks for other queries. Keep the results for `query` and its longest prefixes."""
        for request, task in list(self._tasks.items()):
            if request.query != query:
                task.cancellation.set()
                is_long_prefix = (
                    query.startswith(request.query) and len(query) - len(request.query) <= MAX_BACKSPACE_COUNT
                )
                if not (is_long_prefix and task.counted_result):
                    del self._tasks[request]

    def clear_results(self) -> None:
        self.retain_results("")

    def get_result(self, request: QueryRequest) -> CountedResult | None:
        task = self._tasks.get(request)
        return task.counted_result if task else None

    def wait_for_result(self, request: QueryRequest) -> CountedResult | None:
        """Return None if the search has not started or has failed, so that the caller must run it."""
        task = self._tasks.get(request)
        if task and task.search_future and not task.search_future.cancel():
            task.search_future.exception()
        return self.get_result(request)


def _can_run(request: QueryRequest) -> bool:
    """With a `session:` filter, the counts take a second search, which the first page must not wait for."""
    return narrows_messages(request.query) and not get_filter_value(request.query, "session")


def _run_search(history: History, request: QueryRequest, task: _Task) -> None:
    """Neither the result nor an exception may refer to `task`: the cycle would keep the snapshot open."""
    cancellation, completion = task.cancellation, Event()
    with suppress(SearchCancelledError, HistoryError, CorruptIndexError):
        result = search_messages(
            history, request, lambda: cancellation.is_set() and not completion.is_set(), may_be_partial=True
        )
        completion.set()
        _store_counts(result, task)


def _finish_counting(task: _Task) -> None:
    if task.counted_result and not task.cancellation.is_set():
        result, counts = task.counted_result
        if not counts.is_exact and result.results.should_finish_counting:
            result.results.finish_counting(task.cancellation.is_set)
            _store_counts(result, task)


def _store_counts(result: HitsResult, task: _Task) -> None:
    counts = count_hits(result, result.request.counts_by_session, None, task.cancellation.is_set)
    if not task.cancellation.is_set():
        task.counted_result = CountedResult(result, counts)
