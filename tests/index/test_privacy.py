"""The cache is private, and results show neither deleted text nor secrets."""

import os

import pytest

from oc_tui.masking import MASK_CHARACTER, mask_secrets
from tests.engine.support import list_commands, load_history, search_all, search_ids

SECRET = "Zq7Lm2Xw9Rt4Bv6Nc8Kd3Hf5Jp1Gs0Ya"


def test_cache_is_private_under_any_umask(state, store, home) -> None:
    chat = store.create_chat_with_turns("walnut")
    previous_umask = os.umask(0)
    try:
        load_history(state)
        chat.add_reply("quince")
        history = load_history(state)
        assert search_ids(history, "quince")
    finally:
        os.umask(previous_umask)
    paths = [home / ".cache" / "oc-tui", *(home / ".cache" / "oc-tui").rglob("*")]
    modes = {path: path.stat().st_mode & 0o777 for path in paths}
    assert modes == {path: 0o700 if path.is_dir() else 0o600 for path in paths}


@pytest.mark.parametrize("removal", ["purge", "rewrite", "truncate"])
def test_deleted_text_leaves_results_and_corrections(state, store, removal: str) -> None:
    store.create_chat_with_turns("hi", "another session")
    chat = store.create_chat_with_turns("hi")
    chat.add_command("echo xylophone", "xylophone")
    assert load_history(state).search("xylohpone").corrections == {"xylohpone": ["xylophone"]}
    getattr(chat, removal)(*{"purge": (), "rewrite": ("xylophone", "flute"), "truncate": (1,)}[removal])
    history = load_history(state)
    for query in ("xylophone", "xylo", "lopho", "xylohpone"):
        assert search_ids(history, query) == list_commands(history, query) == []
        assert history.search(query).corrections == history.search_commands(query).corrections == {}


@pytest.mark.parametrize("template", ["export TOKEN=@", "sk-@", "password:\t'@'"])
def test_snippet_masks_truncated_secret(state, template: str) -> None:
    secret = template.replace("@", SECRET * 2)
    state.jsonl.create_chat_with_turns("hi", f"{'filler ' * 30}{secret} walnut {secret}{' filler' * 30}")
    history = load_history(state)
    [hit], results = search_all(history, "walnut"), history.search("walnut")
    for width in range(10, 200, 7):
        snippet, [(start, end)] = results.build_snippet(hit, width, False)
        assert snippet[start:end] == "walnut"
        assert not any(SECRET[offset : offset + 3] in snippet for offset in range(len(SECRET) - 2)), snippet
    assert MASK_CHARACTER in snippet
    assert SECRET in results.build_snippet(hit, 200, True)[0]


@pytest.mark.parametrize("text", ["password=hunter2x9", "https://me:hunter2x9@example.com"])
def test_correction_does_not_reveal_secret(state, text: str) -> None:
    state.jsonl.create_chat_with_turns("hi", text)
    assert "hunter2x9" not in str(load_history(state).search("hunter2x8").corrections)
    state.jsonl.create_chat_with_turns("hi", text.replace("hunter2x9", "opensesame"))
    assert "opensesame" not in str(load_history(state).search("opensesane").corrections)


@pytest.mark.parametrize("text", ["user: bob\npassword: horse\nport: 1", "password: horse\nport: 1"])
def test_title_and_preview_do_not_join_lines_of_secret(state, text: str) -> None:
    state.get_store("jsonl").create_chat_with_turns(text)
    history = load_history(state)
    (session,) = history.list_sessions()
    for line in (session.title, history.open_transcript(session).get_preview()):
        assert line == text.partition("\n")[0]
        assert "horse" not in mask_secrets(line)
