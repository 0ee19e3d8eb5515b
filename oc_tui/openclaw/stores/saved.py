"""Listing the user's saved copies as one more store."""

import os
from typing import Any

from oc_tui.openclaw.json_values import JsonObject, as_name
from oc_tui.openclaw.models import (
    MetadataRank,
    SessionMetadata,
    SourceRank,
    Store,
    StoreListing,
    StoreRecord,
    TranscriptSource,
    find_changed_items,
)
from oc_tui.user_data.locations import SAVED_FILE_SUFFIX
from oc_tui.user_data.saved_file import SavedFileError, read_last_commit

# The fields of SessionMetadata that a saved copy keeps, and their names in its commit record.
_METADATA_KEYS = {
    "key": "key",
    "kind": "kind",
    "subkind": "subkind",
    "name": "name",
    "channel": "channel",
    "group": "group",
    "project": "project",
    "workspace": "workspace",
    "owner": "owner",
    "creator": "creator",
    "parent_key": "parentKey",
    "parent_id": "parentId",
    "previous_id": "previousId",
    "run_status": "runStatus",
}


def encode_metadata(metadata: SessionMetadata) -> JsonObject:
    encoded = {
        _METADATA_KEYS[field]: value for field, value in metadata._asdict().items() if field in _METADATA_KEYS
    }
    encoded["continuesPrevious"] = metadata.continues_previous
    encoded["pendingInputs"] = [
        {"id": input_id, "state": state, "timestamp": timestamp, "json": message.decode(errors="replace")}
        for input_id, state, timestamp, message in metadata.pending_inputs
    ]
    return {key: value for key, value in encoded.items() if value}


def _decode_metadata(encoded: JsonObject) -> SessionMetadata:
    fields: dict[str, Any] = {
        field: as_name(encoded[key]) for field, key in _METADATA_KEYS.items() if key in encoded
    }
    fields["continues_previous"] = encoded.get("continuesPrevious") is True
    pending_inputs = tuple(
        (item["id"], item["state"], item["timestamp"], item["json"].encode())
        for item in encoded.get("pendingInputs", ())
    )
    return SessionMetadata(MetadataRank.SAVED_COPY, "", pending_inputs=pending_inputs)._replace(**fields)


def list_saved_store(store: Store, previous_state: Any) -> StoreListing:
    items = {
        name: _read_records(store, name) if name in store.files else []
        for name in find_changed_items(store.files, previous_state or {})
        if name.endswith(SAVED_FILE_SUFFIX)
    }
    return StoreListing(items, store.files, [])


def _read_records(store: Store, name: str) -> list[StoreRecord]:
    path, signature = os.path.join(store.path, name), store.files[name]
    if not signature:
        return [StoreRecord.from_error(path, "not a regular file")]
    try:
        record, _ = read_last_commit(path)
    except OSError as error:
        return [StoreRecord.from_error(path, error.strerror or str(error))]
    except SavedFileError as error:
        # Its entries may be the only ones left, so read those that can be read.
        agent, session_id = map(as_name, name.split(".")[:2])
        source = TranscriptSource(SourceRank.SAVED_COPY, session_id, path, signature, signature[0], 0)
        return [StoreRecord.from_error(path, str(error)), StoreRecord(agent, session_id, source)]
    agent, session_id = as_name(record.agent), as_name(record.session_id)
    source = TranscriptSource(
        SourceRank.SAVED_COPY,
        session_id,
        path,
        signature,
        size_bytes=signature[0],
        timestamp=0,
        generation=as_name(record.sync_state.get("generation")),
        original_checksum=record.sync_state.get("checksum", 0),
        has_lost_entries=record.has_lost_entries,
    )
    metadata = _decode_metadata(record.metadata)
    return [StoreRecord(agent, session_id, source), StoreRecord(agent, session_id, metadata)]
