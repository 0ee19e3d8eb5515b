"""Merging the sources of one session into one sequence of entries."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

from oc_tui.openclaw.json_values import JsonObject, as_name, as_object, as_timestamp
from oc_tui.openclaw.stores.reader import TranscriptReader
from oc_tui.openclaw.stores.sqlite_connection import DatabasePool


def merge_sources(
    readers: list[TranscriptReader], databases: DatabasePool
) -> Iterator[tuple[JsonObject, bool]]:
    """Yield the entries of the first reader with True and, in time order among them, the others' with False.

    An entry is skipped if an earlier reader has it.
    """
    if len(readers) == 1:
        return zip(readers[0], repeat(True))
    return ((entry, reader_index == 0) for entry, reader_index in merge_entries(readers, databases))


def merge_entries(
    readers: list[TranscriptReader], databases: DatabasePool
) -> Iterator[tuple[JsonObject, int]]:
    """Yield each distinct entry in time order, with the index of the first of `readers` that has it."""
    sequences, known_keys = [], frozenset[object]()
    for reader_index, reader in enumerate(readers):
        sequences.append(_select_new_entries(reader, known_keys, reader_index))
        if reader is not readers[-1]:
            known_keys |= set(map(_create_key_function(), TranscriptReader(reader.source, databases)))
    return ((entry, index) for _, entry, index in heapq.merge(*sequences, key=lambda item: item[0]))


def _select_new_entries(
    entries: Iterable[JsonObject], known_keys: frozenset[object], reader_index: int
) -> Iterator[tuple[int, JsonObject, int]]:
    """Yield the entries that are not in `known_keys`, each with a sort key that never decreases."""
    latest_timestamp, get_key = 0, _create_key_function()
    for entry in entries:
        if get_key(entry) not in known_keys:
            if entry.get("type") != "session":  # A rewritten header can be newer than the entries.
                latest_timestamp = max(latest_timestamp, _get_timestamp(entry))
            yield latest_timestamp, entry, reader_index


def _create_key_function() -> Callable[[JsonObject], object]:
    """Return a function that identifies the entries of one source, which must be passed to it in order.

    An entry without an id is identified by its time and role, so that it keeps its key when its text is
    rewritten. Without a time it is identified by its content.
    """
    occurrence_counts: dict[tuple[int, str], int] = {}

    def get_key(entry: JsonObject) -> object:
        if entry_id := as_name(entry.get("id")):
            return entry_id
        if timestamp := _get_timestamp(entry):
            key = timestamp, as_name(as_object(entry.get("message")).get("role") or entry.get("type"))
        else:
            key = hash(repr(entry)), ""
        occurrence_counts[key] = occurrence_counts.get(key, 0) + 1
        return key, occurrence_counts[key]

    return get_key


def _get_timestamp(entry: JsonObject) -> int:
    return as_timestamp(entry.get("timestamp")) or as_timestamp(
        as_object(entry.get("message")).get("timestamp")
    )
