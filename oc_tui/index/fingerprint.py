"""One number for the state of all files of a history."""

import marshal
import os
import time
import zlib
from select import select
from typing import Any, NamedTuple

from oc_tui.openclaw.discovery import discover_stores
from oc_tui.openclaw.models import Store
from oc_tui.openclaw.state_directory import StateDirectory

_FINGERPRINT_BYTES = 8
_SIGKILL = 9
"""POSIX fixes this number. Importing `signal` takes as long as the kill saves."""


class Discovery(NamedTuple):
    """The stores of a state directory, as found by a scan that began at the epoch time `started_at_ms`."""

    stores: list[Store]
    fingerprint: int
    started_at_ms: int


def get_time_ms() -> int:
    return time.time_ns() // 1_000_000


def run_discovery(state_directory: str) -> Discovery:
    started_at_ms = get_time_ms()
    stores = discover_stores(state_directory)
    return Discovery(stores, compute_fingerprint(stores), started_at_ms)


def compute_checksum(value: Any) -> int:
    """Return a nonzero checksum of built-in values. Version 2 of marshal encodes equal values equally."""
    encoded = marshal.dumps(value, 2)
    return (zlib.crc32(encoded) << 31 ^ zlib.adler32(encoded)) or 1


def compute_fingerprint(stores: list[Store]) -> int:
    return compute_checksum([(tuple(store._replace(files={})), _hash_files(store)) for store in stores])


def _hash_files(store: Store) -> int:
    """The result does not depend on the order of the files. Unlike strings, integers hash reproducibly."""
    name_checksums = map(zlib.crc32, os.fsencode("\0".join(store.files)).split(b"\0"))
    return sum(map(hash, zip(name_checksums, store.files.values(), strict=False)))


def replace_stores(discovery: Discovery, stores: list[Store]) -> Discovery:
    """Return `discovery` with `stores`. Comparing mostly identical stores is faster than hashing them."""
    if stores == discovery.stores:
        return discovery
    return discovery._replace(stores=stores, fingerprint=compute_fingerprint(stores))


class FingerprintProcess:
    """Scans the state directory in a child process while this process imports the engine.

    Create it before any thread is started, and call `close` to reap the child.
    """

    def __init__(self, state_directory: StateDirectory) -> None:
        reader, writer = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(reader)
                stores, fingerprint, started_at_ms = run_discovery(state_directory.path)
                with open(writer, "wb") as pipe:
                    pipe.write(fingerprint.to_bytes(_FINGERPRINT_BYTES))
                    pipe.flush()
                    pipe.write(marshal.dumps((list(map(tuple, stores)), fingerprint, started_at_ms)))
            finally:
                os._exit(0)
        os.close(writer)
        self._pipe = open(reader, "rb")  # noqa: SIM115

    @property
    def is_scanning(self) -> bool:
        return not (self._pipe.closed or select([self._pipe], [], [], 0)[0])

    def read_fingerprint(self) -> int:
        """Return the fingerprint, or 0 if the child failed or the result was already consumed."""
        return 0 if self._pipe.closed else int.from_bytes(self._pipe.read(_FINGERPRINT_BYTES))

    def read_discovery(self) -> Discovery | None:
        """Return the stores behind the fingerprint, or None if the child failed."""
        try:
            stores, fingerprint, started_at_ms = marshal.loads(self._pipe.read())
        except EOFError:
            return None
        return Discovery(list(map(Store._make, stores)), fingerprint, started_at_ms)

    def close(self) -> None:
        if not self._pipe.closed:
            self._pipe.close()
            os.kill(self._pid, _SIGKILL)  # It may still be serializing the stores.
            os.waitpid(self._pid, 0)
