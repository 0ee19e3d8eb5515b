"""Background queries run in order in another thread, and survive errors and cancellation."""

from queue import Queue
from threading import current_thread

from oc_tui.search.prefetch import start_prefetch


def test_only_uncancelled_calls_run_and_an_error_stops_no_later_one():
    calls = Queue()
    start_prefetch(lambda: calls.put("cancelled"), lambda: True)
    start_prefetch(lambda: 1 / 0, lambda: False)
    start_prefetch(lambda: calls.put(current_thread()), lambda: False)
    assert calls.get(timeout=30) not in ("cancelled", current_thread())
