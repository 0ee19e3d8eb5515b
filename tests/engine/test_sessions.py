"""The session list: kinds, titles, order, filters, addresses and relatives."""

import time

import pytest

from oc_tui.errors import HistoryError
from tests.builder import DAY, HOUR
from tests.engine.support import get_session, list_session_ids, list_titles, load_history, search_ids

KINDS = {
    "main": ("main", ""),
    "global": ("main", ""),
    "unknown": ("other", ""),
    "telegram:group:-5": ("group", ""),
    "telegram:group:-5:topic:7": ("group", ""),
    "discord:channel:9:thread:1": ("group", ""),
    "cron:j1": ("cron", ""),
    "hook:h1": ("hook", ""),
    "node-phone": ("node", ""),
    "node:tablet": ("node", ""),
    "telegram:direct:1": ("other", "direct"),
    "signal:work:direct:1": ("other", "direct"),
    "dashboard:d1": ("other", "dashboard"),
    "subagent:s1": ("other", "subagent"),
    "free-name": ("other", ""),
}


def test_the_key_gives_the_kind(state, store) -> None:
    for key in KINDS:
        store.create_chat_with_turns(key, key=key)
    history = load_history(state)
    assert {
        listed_session.title: (listed_session.kind, listed_session.subkind)
        for listed_session in history.list_sessions()
    } == KINDS
    assert list_titles(history, "kind:cron,hook") == ["cron:j1", "hook:h1"]
    assert list_titles(history, "kind:direct") == ["signal:work:direct:1", "telegram:direct:1"]
    assert len(list_titles(history, "kind:other")) == 6
    assert len(list_titles(history, "!kind:other")) == 9


@pytest.mark.parametrize(
    ("key", "row", "title"),
    [
        (None, {"label": "Label", "displayName": "Generated"}, "Label"),
        (None, {"displayName": "Generated"}, "Generated"),
        (None, {}, "first prompt"),
        ("telegram:group:-5", {"displayName": "telegram:g-team", "subject": "Team"}, "Team"),
        ("cron:j1", {"label": "Automation: Orchard"}, "Orchard"),
    ],
)
def test_the_best_name_is_the_title(state, store, key, row, title: str) -> None:
    store.create_chat_with_turns("first\n  prompt", "answer", "second prompt", key=key, **row)
    [listed_session] = load_history(state).list_sessions()
    assert (listed_session.title, listed_session.has_explicit_title) == (title, bool(row))


def test_a_pin_counts_only_where_openclaw_shows_it(state, store) -> None:
    store.create_chat_with_turns("pinned", pinnedAt=1)
    store.create_chat_with_turns("archived", pinnedAt=1, archivedAt=2)
    store.create_chat_with_turns("subagent", key="subagent:s1", pinnedAt=1, spawnedBy="agent:main:main")
    history = load_history(state)
    assert (list_titles(history, "is:pinned"), list_titles(history, "is:archived")) == (
        ["pinned"],
        ["archived"],
    )
    assert list_titles(history, "is:active") == list_titles(history, "!is:archived") == ["pinned", "subagent"]


@pytest.mark.parametrize(
    ("sort", "order"),
    [
        ("recent", "acb"),
        ("updated", "cba"),
        ("started", "bca"),
        ("size", "bac"),
        ("messages", "abc"),
        ("cost", "cab"),
        ("tokens", "acb"),
        ("title", "abc"),
    ],
)
def test_sessions_sort(state, sort: str, order: str) -> None:
    state.jsonl.create_chat_with_turns("a", "1", "2", "3", "4", at="2026-03-01", pinnedAt=1, id="a")
    state.jsonl.create_chat_with_turns("b", at="2026-03-03", id="b").add_user_message("long " * 999)
    later_chat = state.jsonl.create_chat(at="2026-03-02", id="c", label="C")
    later_chat.clock_ms += 9 * DAY
    later_chat.add_reply("c", cost=5)
    assert "".join(list_session_ids(load_history(state), sort=sort)) == order


@pytest.mark.parametrize(
    "query",
    [
        "channel:telegram",
        'group:"Night shift"',
        "project:orchard",
        "workspace:/srv/orchard",
        "owner:gardener",
        "creator:planter",
        "model:tiny",
        "tool:prune",
        "title:walnut",
        "session:agent:main:the-key",
        "session:abc1",
        "is:error",
        "on:2026-05",
    ],
)
def test_a_filter_narrows_sessions_and_hits_alike(state, store, query: str) -> None:
    store.create_chat_with_turns("common", "other", id="abd2")
    chat = store.create_chat(
        "the-key",
        id="abc123",
        at="2026-05-05",
        label="Walnut trees",
        channel="telegram",
        category="Night shift",
        projectId="orchard",
        spawnedCwd="/srv/orchard",
        owner={"actor": {"type": "agent", "id": "gardener"}},
        createdActor={"type": "human", "id": "planter"},
    )
    chat.model = "acme/tiny"
    chat.add_reply("common", chat.build_tool_call("prune"), stopReason="error")
    history = load_history(state)
    assert (list_session_ids(history, query), search_ids(history, f"common {query}")) == (
        [chat.id],
        [chat.leaf_id],
    )
    assert len(search_ids(history, f"common !{query}")) == 1 and chat.leaf_id not in search_ids(
        history, f"common !{query}"
    )


def test_words_match_titles_fuzzily_and_not_messages(state) -> None:
    chat = state.jsonl.create_chat_with_turns("question", label="Certificate renewal")
    state.jsonl.create_chat_with_turns("other", "certificate renewal")
    history = load_history(state)
    assert (
        list_session_ids(history, "certificate")
        == list_session_ids(history, "renewal certifcate")
        == [chat.id]
    )
    assert len(history.find_matching_sessions("certificate")) == 2


def test_relative_dates_count_back_from_now(state) -> None:
    now = int(time.time() * 1000)
    for name, age in {"hour": HOUR, "days": 3 * DAY, "months": 70 * DAY}.items():
        state.jsonl.create_chat_with_turns(name, at=now - age)
    history = load_history(state)
    assert list_titles(history, "after:90min") == ["hour"]
    assert list_titles(history, "after:1w") == ["days", "hour"]
    assert list_titles(history, "before:1mo") == ["months"]
    assert list_titles(history, "after:1y before:yesterday") == ["days", "months"]


def test_a_session_is_resolved_by_key_id_prefix_or_address(state, store) -> None:
    old = store.create_chat_with_turns("old", key="main", id="aaaa1111-0000")
    new = store.create_chat_with_turns("one", "two", key="main", id="aaaa2222-0000")
    history = load_history(state)
    current = get_session(history, new)
    assert (
        history.resolve_address(new.key)
        == history.resolve_address(new.id)
        == history.resolve_address("aaaa2")
        == (current, None)
    )
    assert history.resolve_address(history.format_address(current, history.open_transcript(current)[1])) == (
        current,
        1,
    )
    assert history.resolve_address(new.id, new.leaf_id) == (current, 1)
    with pytest.raises(HistoryError) as exception_info:
        history.resolve_address("aaaa")
    assert {listed_session.id for listed_session in exception_info.value.candidates} == {old.id, new.id}
    for unknown_address in (("zzzz",), (new.id, "no-such-message")):
        with pytest.raises(HistoryError):
            history.resolve_address(*unknown_address)


def test_addresses_and_selectors_tell_look_alikes_apart(state) -> None:
    for agent, name in [
        ("main", "abcdefgh1"),
        ("main", "abcdefgh12"),
        ("ops", "abcdefgh1"),
        ("main", "it's; a,b"),
    ]:
        chat = state.get_store("jsonl", agent).create_chat_with_turns(agent, name, id=name)
        chat.entries[1]["id"], chat.entries[2]["id"] = "0123456789a", "0123456789 b"
        chat.save()
    history = load_history(state)
    for listed_session in history.list_sessions():
        assert history.list_sessions(history.format_session_filter(listed_session)) == [listed_session]
        for position, message in enumerate(history.open_transcript(listed_session)):
            address = history.format_address(listed_session, message)
            assert history.resolve_address(address) == (listed_session, position)
            assert not set(address) & set(" ';")


def test_relatives_link_transcripts_forks_and_subagents(state, store) -> None:
    first = store.create_chat_with_turns("first", key="main")
    second = first.fork("agent:main:main")
    fork = second.fork()
    helper = store.create_chat_with_turns(
        "task", key="subagent:s1", spawnedBy=second.key, at=fork.clock_ms + HOUR
    )
    history = load_history(state)
    first, second, fork, helper = (get_session(history, chat) for chat in (first, second, fork, helper))
    assert (history.find_related_sessions(first).previous, history.find_related_sessions(first).next) == (
        None,
        second,
    )
    assert history.find_related_sessions(second).previous == first
    assert set(history.find_related_sessions(second).children) == {fork, helper}
    assert (
        history.find_related_sessions(fork).parent == history.find_related_sessions(helper).parent == second
    )


def test_only_a_keys_current_transcript_can_be_resumed(state, store) -> None:
    old, new = (
        store.create_chat_with_turns("old", key="cron:j1"),
        store.create_chat_with_turns("new", key="cron:j1"),
    )
    history = load_history(state)
    assert history.build_resume_command(get_session(history, old)) is None
    assert (
        history.build_resume_command(get_session(history, new)) == "openclaw tui --session agent:main:cron:j1"
    )
