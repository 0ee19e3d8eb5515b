"""The entry point of an indexing worker. It receives lists of tasks and sends lists of events."""

import gc
import os
import pickle
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from oc_tui.index.session_indexer import IndexEvent, MessagesAdded, index_sessions
from oc_tui.openclaw.stores.sqlite_connection import DatabasePool


def _exit_with_parent() -> None:
    """Standard input is a pipe that closes when the parent ends, even by SIGKILL."""
    os.read(0, 1)
    os._exit(0)


def main(descriptor: int) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(50_000)
    connection, databases = Connection(descriptor), DatabasePool()
    while True:
        tasks = pickle.loads(connection.recv_bytes())
        events: list[IndexEvent] = []
        try:
            for event in index_sessions(tasks, databases):
                events.append(event)
                # A batch with a state is full, and the parent can commit after it. Others are small.
                if isinstance(event, MessagesAdded) and event.state:
                    connection.send(events)
                    events = []
            connection.send(events)
        except Exception as error:
            error.add_note(f"In an indexing worker:\n{''.join(traceback.format_tb(error.__traceback__))}")
            connection.send(error)


if __name__ == "__main__":
    main(int(sys.argv[1]))
