"""Listing a store of any kind."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from oc_tui.models import ReadError
from oc_tui.openclaw.discovery import is_sessions_json
from oc_tui.openclaw.file_signatures import FileSignature
from oc_tui.openclaw.models import Store, StoreListing, StoreRecord
from oc_tui.openclaw.stores.claude_cli import list_claude_cli_store
from oc_tui.openclaw.stores.cron import list_cron_store
from oc_tui.openclaw.stores.jsonl import list_transcript_directory
from oc_tui.openclaw.stores.saved import list_saved_store
from oc_tui.openclaw.stores.sessions_json import list_recent_rows, list_sessions_json
from oc_tui.openclaw.stores.sqlite import list_database

_LISTERS: dict[str, Callable[[Store, Any], StoreListing]] = {
    "jsonl": list_transcript_directory,
    "sessions-json": list_sessions_json,
    "sqlite": list_database,
    "cron": list_cron_store,
    "claude-cli": list_claude_cli_store,
    "saved": list_saved_store,
}


def split_store(store: Store) -> Iterator[tuple[str, Store]]:
    """Yield the parts of `store` that are listed independently, each with a unique name.

    A directory is sharded by the first character of the file name, so that one change among 50,000 files
    loads and stores only a part of the listing state.
    """
    name = f"{store.kind}\0{store.agent}\0{store.path}"
    if store.kind != "jsonl" or not store.files:
        yield name, store
        return
    shards: defaultdict[str, dict[str, FileSignature]] = defaultdict(dict)
    for file_name, signature in store.files.items():
        if "sessions.json" in file_name and signature and is_sessions_json(file_name):
            yield f"{name}\0{file_name}", _select_sessions_json(store, file_name)
        else:
            shards[file_name[0]][file_name] = signature
    for prefix, files in shards.items():
        yield f"{name}\0{prefix}", store._replace(files=files)


def list_store(store: Store, previous_state: Any) -> StoreListing:
    """Return the changes since the listing that gave `previous_state`; with None, all items."""
    listing = _LISTERS[store.kind](store, previous_state)
    if store.error:
        listing.errors.append(ReadError(store.path, store.error))
    return listing


def list_recent_records(store: Store, session_count: int) -> list[StoreRecord]:
    """Return records of the newest sessions in a database or `sessions.json`, without listing the others."""
    if store.kind == "sqlite":
        return _flatten_items(list_database(store, None, session_count))
    if store.kind != "jsonl" or not store.files.get("sessions.json"):
        return []
    records = _flatten_items(list_recent_rows(_select_sessions_json(store, "sessions.json"), session_count))
    prefixes = tuple({record.session_id for record in records})
    files = {
        name: store.files[name] for name in store.files if name.startswith(prefixes) and ".jsonl" in name
    }
    return records + _flatten_items(list_transcript_directory(store._replace(files=files), None))


def _select_sessions_json(store: Store, file_name: str) -> Store:
    return Store(
        "sessions-json", store.agent, f"{store.path}/{file_name}", {file_name: store.files[file_name]}
    )


def _flatten_items(listing: StoreListing) -> list[StoreRecord]:
    return [record for records in listing.items.values() for record in records]
