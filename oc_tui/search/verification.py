"""Decides whether messages match by reading them."""

from bisect import bisect
from functools import partial
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ahocorasick_rs import BytesAhoCorasick

from oc_tui.index import catalog, message_scan
from oc_tui.index.snapshot import Snapshot
from oc_tui.models import CancellationCheck
from oc_tui.search.filters import SearchFilters
from oc_tui.search.terms import TermSet

MIN_LARGE_SCAN_COUNT = 300
"""A scan of this many messages uses threads, and its rejections are kept for the next search."""
THREAD_COUNT = 2
"""Decompression, about half of a scan, releases the GIL."""


class _LargeScan(NamedTuple):
    key: object
    rejected_uids: set[int]


_last_large_scans: WeakKeyDictionary[Snapshot, _LargeScan] = WeakKeyDictionary()


class Verifier:
    """`rejected_uids` are the messages that are known not to match."""

    def __init__(self, filters: SearchFilters, term_set: TermSet) -> None:
        self._filters, self._term_set, self._snapshot = filters, term_set, filters.repository.snapshot
        self._key = (term_set.cache_key, filters.part_kinds)
        last_scan = _last_large_scans.get(self._snapshot)
        self.rejected_uids = last_scan.rejected_uids if last_scan and last_scan.key == self._key else set()

    @property
    def has_cached_rejections(self) -> bool:
        """Whether `rejected_uids` is that of the snapshot's last large scan."""
        last_scan = _last_large_scans.get(self._snapshot)
        return last_scan is not None and last_scan.rejected_uids is self.rejected_uids

    def verify_message(self, uid: int) -> bool:
        if uid in self.rejected_uids:
            return False
        self._filters.raise_if_cancelled()
        message = self._filters.repository.load_message(uid)
        is_match = self._term_set.matches_message(message, self._filters.part_kinds)
        if not is_match:
            self.rejected_uids.add(uid)
        return is_match

    def scan_messages(self, uids: set[int], is_cancelled: CancellationCheck) -> set[int] | None:
        """Return those `uids` that match, or None if `is_cancelled`. It decompresses each chunk once."""
        pending_uids = uids - self.rejected_uids
        needle = max((term.needle for term in self._term_set.required), key=len, default=b"")
        matcher = BytesAhoCorasick([needle]) if needle else None  # Seven times as fast as `in`.
        scan_batch = partial(self._scan_batch, pending_uids, matcher, is_cancelled)
        batches = message_scan.list_chunk_batches(self._snapshot, list(pending_uids))
        if is_large_scan := len(pending_uids) >= MIN_LARGE_SCAN_COUNT:
            from concurrent.futures import ThreadPoolExecutor  # A small scan does not import it.

            with ThreadPoolExecutor(THREAD_COUNT) as executor:
                accepted_uids = set[int]().union(*executor.map(scan_batch, batches))
        else:
            accepted_uids = set[int]().union(*map(scan_batch, batches))
        if is_cancelled():
            return None
        self.rejected_uids |= pending_uids - accepted_uids
        if is_large_scan:
            _last_large_scans[self._snapshot] = _LargeScan(self._key, self.rejected_uids)
        return accepted_uids

    def _scan_batch(
        self,
        uids: set[int],
        matcher: BytesAhoCorasick | None,
        is_cancelled: CancellationCheck,
        batch: message_scan.ChunkBatch,
    ) -> list[int]:
        self._filters.raise_if_cancelled()
        if is_cancelled():
            return []
        return [
            message.uid
            for encoded_messages in message_scan.read_batch(self._snapshot, batch)
            for message in map(catalog.decode_message, _select_messages_containing(matcher, encoded_messages))
            if message.uid in uids and self._term_set.matches_message(message, self._filters.part_kinds)
        ]


def _select_messages_containing(
    matcher: BytesAhoCorasick | None, encoded_messages: list[bytes]
) -> list[bytes]:
    """Search all messages in one call, because each call passes the GIL to the other thread."""
    if matcher is None:
        return encoded_messages
    matches = matcher.find_matches_as_indexes(b"".join(encoded_messages).lower(), overlapping=True)
    end_offsets = list(accumulate(map(len, encoded_messages)))
    return [encoded_messages[index] for index in {bisect(end_offsets, start) for _, start, _ in matches}]
