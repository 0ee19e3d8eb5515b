import pkgutil
import threading

import pytest


@pytest.fixture(autouse=True)
def simulate_ssh_session(home: object, monkeypatch: pytest.MonkeyPatch) -> None:
    """As over SSH, so that no test touches the developer's own clipboard."""
    monkeypatch.setenv("SSH_CONNECTION", "127.0.0.1 50000 127.0.0.1 22")


class CallBarrier:
    """Blocks the threads that call `wait` until `release`."""

    def __init__(self):
        self.call_count = 0
        self._release_event = threading.Event()

    def wait(self):
        self.call_count += 1
        self._release_event.wait(60)

    def release(self):
        self._release_event.set()


@pytest.fixture
def block_calls(monkeypatch):
    """Make a function wait on a new `CallBarrier` if its positional arguments satisfy `predicate`."""

    def create_barrier(function_name, predicate=lambda *_: True):
        function, barrier = pkgutil.resolve_name(function_name), CallBarrier()

        def call_after_release(*arguments, **keyword_arguments):
            if predicate(*arguments):
                barrier.wait()
            return function(*arguments, **keyword_arguments)

        monkeypatch.setattr(function_name, call_after_release)
        return barrier

    return create_barrier
