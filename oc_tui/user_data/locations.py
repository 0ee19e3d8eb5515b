"""The paths of the user's data for a state directory."""

import os
import zlib

from oc_tui.paths import get_cache_root, get_data_directory

SAVED_FILE_SUFFIX = ".jsonl.zst"
MAX_NAME_PART_LENGTH = 100


def get_marks_path(state_path: str) -> str:
    return os.path.join(_get_base_directory(state_path), "marks.sqlite")


def get_query_history_path(state_path: str) -> str:
    return os.path.join(_get_base_directory(state_path), "queries.jsonl")


def get_saved_directory(state_path: str) -> str:
    """Return the directory of saved copies. Each state directory has its own."""
    name = f"{_replace_unsafe_characters(os.path.basename(state_path).lstrip('.'))}-{_hash_name(state_path)}"
    return os.path.join(_get_base_directory(state_path), "saved", name)


def get_saved_file_name(agent: str, session_id: str) -> str:
    """Return `AGENT.SESSION_ID.jsonl.zst`, with a hash added if either had to be changed to fit."""
    stem = f"{_replace_unsafe_characters(agent)}.{_replace_unsafe_characters(session_id)}"
    if stem != f"{agent}.{session_id}" or stem != stem.lower():  # File names may be case-insensitive.
        stem += "." + _hash_name(f"{agent}\n{session_id}")
    return stem + SAVED_FILE_SUFFIX


def _get_base_directory(state_path: str) -> str:
    """The demo keeps its data in the cache, apart from the user's real marks."""
    demo_directory = os.path.join(os.path.realpath(get_cache_root()), "demo", "")
    is_demo = os.path.realpath(state_path).startswith(demo_directory)
    return os.path.join(demo_directory, "data") if is_demo else get_data_directory()


def _replace_unsafe_characters(text: str) -> str:
    return "".join(
        character if character.isascii() and (character.isalnum() or character == "-") else "_"
        for character in text[:MAX_NAME_PART_LENGTH]
    )


def _hash_name(name: str) -> str:
    encoded = name.encode(errors="surrogatepass")
    return f"{zlib.crc32(encoded):08x}{zlib.adler32(encoded):08x}"
