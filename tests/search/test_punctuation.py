"""The contexts of punctuation narrow the candidates of a term, and exclude no match."""

import json
import string
import tempfile
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.index import punctuation, text_schema
from oc_tui.index.boolean_queries import build_conjunction
from oc_tui.index.documents import DocumentBuilder
from oc_tui.models import Message, MessagePart, PositionedMessage
from oc_tui.search.punctuation_queries import build_punctuation_queries
from oc_tui.search.terms import QueryTerm, TermSet
from oc_tui.text.normalize import NormalizedText
from tests.engine.support import load_history, search_ids, search_texts

FRAGMENTS = [*"ueüÜxé反，…✅→、\u0338\ufe0f\u200b \n", "ue", "ss", "ß", *".-\\[^"]
RESPELLINGS = [("", ""), ("ü", "ue"), ("ü", "u"), ("ue", "ü"), ("u", "ü")]


def open_searcher(directory, text):
    text_schema.create_index(directory)
    index = text_schema.open_index(directory)
    message = Message("m", "user", 0, (MessagePart("user", text),))
    (fields,) = DocumentBuilder(1).build_documents([PositionedMessage(0, message, 0)])
    writer = index.writer(15_000_000, 1)
    writer.add_json(json.dumps(fields))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index.searcher()


def is_candidate(searcher, term):
    return searcher.search(build_conjunction(build_punctuation_queries(term)), 1).count == 1


@given(st.lists(st.sampled_from(FRAGMENTS), min_size=3, max_size=7).map("".join))
def test_every_matching_substring_keeps_its_text_as_a_candidate(text):
    substrings = {text[start:end] for start, end in combinations(range(len(text) + 1), 2)}
    spellings = {substring.replace(*pair) for substring in substrings for pair in RESPELLINGS}
    terms = [QueryTerm(spelling, is_quoted) for spelling in spellings for is_quoted in (False, True)]
    with tempfile.TemporaryDirectory() as directory:
        searcher = open_searcher(directory, text)
        matching_terms = [term for term in terms if term.occurs_in(NormalizedText(text))]
        assert matching_terms
        assert [term.typed for term in matching_terms if not is_candidate(searcher, term)] == []


def test_every_punctuation_character_is_looked_up_as_itself(tmp_path):
    searcher = open_searcher(
        str(tmp_path), " ".join(f"x{character}" for character in string.punctuation[::2])
    )
    found = [
        character for character in string.punctuation if is_candidate(searcher, QueryTerm(f"x{character}"))
    ]
    assert "".join(found) == string.punctuation[::2]


def test_token_with_many_corrections_is_looked_up(tmp_path):
    corrections = [f"{first}{second}ssion{first}" for first in string.ascii_lowercase for second in "aeiou"]
    searcher = open_searcher(str(tmp_path), "(zessionz(")
    assert is_candidate(searcher, QueryTerm("sessio(", corrections={"sessio": corrections}))
    assert is_candidate(searcher, QueryTerm("(sessio", corrections={"sessio": corrections}))


def test_contexts_do_not_depend_on_the_windows(monkeypatch):
    text = "a.b--c, d_e/f" * 3
    expected = punctuation.find_punctuation_contexts(text)
    monkeypatch.setattr("oc_tui.text.windows.WINDOW_LENGTH", 2)
    assert punctuation.find_punctuation_contexts(text) == expected


@pytest.mark.parametrize("query", ["dokcer-compose", "docker-ocmpose", "dockre-ocmpose", "--ocmpose"])
def test_typo_next_to_punctuation_is_corrected(state, query):
    state.jsonl.create_chat_with_turns("run docker-compose with --compose")
    assert search_texts(load_history(state), query) == ["run docker-compose with --compose"]


@pytest.mark.parametrize("query", ["os.path", "❌"])
def test_message_with_other_punctuation_is_not_read(state, monkeypatch, query):
    state.jsonl.create_chat_with_turns("the os has a path", "os/path", "os. path", "os.pyc, path ✅")
    history, read_messages = load_history(state), []
    monkeypatch.setattr(TermSet, "matches_message", lambda _, message, __: read_messages.append(message))
    assert (search_ids(history, query, exact=True), read_messages) == ([], [])
