"""Runs engine calls in Textual workers and delivers their results on the UI thread."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from textual.dom import DOMNode
from textual.message import Message
from textual.worker import Worker, WorkType, get_current_worker

from oc_tui.errors import CorruptIndexError, HistoryError
from oc_tui.models import CancellationCheck

ResultT = TypeVar("ResultT")


_KEY_BLOCKING_NAME = "blocks-keys"
_POLL_INTERVAL_SECONDS = 0.003
_PAINT_DURATION_SECONDS = 0.04
"""The time in which a pending frame is painted. A busy thread would prolong it."""


@dataclass
class EngineFailed(Message):
    """An engine call raised an error that the user can recover from."""

    error: HistoryError | CorruptIndexError


@contextmanager
def report_engine_errors(node: DOMNode) -> Iterator[None]:
    try:
        yield
    except (HistoryError, CorruptIndexError) as error:
        node.post_message(EngineFailed(error))


def run_in_thread(
    node: DOMNode,
    function: Callable[[CancellationCheck], ResultT],
    on_result: Callable[[ResultT], object],
    *,
    group: str,
    blocks_keys: bool = False,
    exclusive: bool = True,
    after_paint: bool = False,
) -> None:
    """Call `function(is_cancelled)` in a thread, then `on_result(result)` on the UI thread.

    With `exclusive`, earlier workers of the same `node` and `group` are cancelled and their results are
    discarded. With `blocks_keys`, the app buffers keys until `on_result` has returned. With `after_paint`,
    `function` is called after _PAINT_DURATION_SECONDS.
    """
    # A Textual worker is part of a reference cycle. Emptying this list releases the history snapshot that
    # the callbacks refer to without waiting for the garbage collector.
    callbacks = [(function, on_result)]

    async def run_function() -> None:
        worker = get_current_worker()
        try:
            if after_paint:
                await asyncio.sleep(_PAINT_DURATION_SECONDS)
            with report_engine_errors(node):
                await _call_in_thread(*callbacks.pop(), lambda: worker.is_cancelled)
        except asyncio.CancelledError as error:
            raise error.with_traceback(None) from None
        finally:
            callbacks.clear()

    name = _KEY_BLOCKING_NAME if blocks_keys else group
    # Not a coroutine object, which would warn if it is cancelled before it starts.
    work: WorkType[None] = run_function
    node.run_worker(work, name=name, group=group, description=group, exclusive=exclusive)


def list_active_workers(node: DOMNode, group: str | None = None) -> list[Worker[object]]:
    """Return the app's workers whose result is still expected; with `group`, only that group of `node`."""
    return [
        worker
        for worker in node.workers
        if _is_active(worker) and (group is None or (worker.group == group and worker.node is node))
    ]


async def wait_for_workers(workers: list[Worker[object]], timeout_seconds: float = math.inf) -> None:
    """Wait until all `workers` have ended, or for `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while any(map(_is_active, workers)) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_INTERVAL_SECONDS)  # A timeout on `Worker.wait` would cancel the worker.


def list_key_blocking_workers(node: DOMNode) -> list[Worker[object]]:
    return [worker for worker in list_active_workers(node) if worker.name == _KEY_BLOCKING_NAME]


def _is_active(worker: Worker[object]) -> bool:
    return not (worker.is_finished or worker.is_cancelled)


async def _call_in_thread(
    function: Callable[[CancellationCheck], ResultT],
    on_result: Callable[[ResultT], object],
    is_cancelled: CancellationCheck,
) -> None:
    """A delivered result may keep its cancellation check, which then never returns True."""
    is_delivered = False
    result = await asyncio.to_thread(function, lambda: not is_delivered and is_cancelled())
    is_delivered = True
    on_result(result)
