"""The vocabulary's file, through appends, rewrites, crashes and damage."""

import os

import pytest

from oc_tui.index import text_writer
from oc_tui.index.vocabulary import get_vocabulary_path
from tests.engine.support import load_history, search_texts


def get_path(history):
    return get_vocabulary_path(history.repository.snapshot.generation_directory)


def test_a_term_of_tool_output_is_found_in_chat_once_it_appears_there(state):
    chat = state.jsonl.create_chat(label="-")
    chat.add_command("ls", "blackwalnuts")
    assert search_texts(load_history(state), "in:chat walnut") == []
    chat.add_reply("blackwalnuts here")
    assert search_texts(load_history(state), "in:chat walnut") == ["blackwalnuts here"]


def test_an_open_snapshot_outlives_a_rewrite(state, monkeypatch):
    chat = state.jsonl.create_chat_with_turns("blackwalnuts", label="-")
    old_history = load_history(state)
    monkeypatch.setattr(text_writer, "MAX_INCREMENTAL_BYTES", 0)
    chat.add_reply("aardvarks and redwalnuts")
    assert len(search_texts(load_history(state), "walnut")) == 2
    assert search_texts(old_history, "walnut") == ["blackwalnuts"]


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 3)])
def test_a_damaged_file_is_rebuilt(state, damage):
    state.jsonl.create_chat_with_turns("blackwalnuts", label="-")
    damage(get_path(load_history(state)))
    assert search_texts(load_history(state), "walnut") == ["blackwalnuts"]


def test_typos_are_corrected_among_many_terms_of_mixed_byte_lengths(state):
    words = [
        f"{first}{second}orange"
        for first in "абвгдежзиклмнопabcdefghijklmno"
        for second in "qrstuvwxyzфхцчшщэюя"
    ]
    state.jsonl.create_chat_with_turns(" ".join(words), "жжberlin", label="-")
    assert search_texts(load_history(state), "жжbrelin") == ["жжberlin"]
