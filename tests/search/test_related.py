"""Related hits, word forms, typos in competition, context, and commands found by their purpose."""

import pytest
from tantivy import Query

from oc_tui.index.text_schema import POSITION_FIELD, UID_FIELD
from oc_tui.search import retrieval
from oc_tui.search.match_set import FIRST_PAGE_SIZE
from tests.cli.support import run_cli_fields, run_cli_json
from tests.engine.support import load_history, search_all, search_texts, search_with_related


def get_text(hit):
    return hit.message.parts[hit.part_index].text


def list_rows(history, query, **options):
    return [(get_text(hit), hit.match_kind) for hit in search_with_related(history, query, **options)]


def test_a_question_finds_the_message_with_its_content_words(state, store):
    store.create_chat_with_turns("Voice notes need a transcription model.", label="-")
    store.create_chat_with_turns("How did it go? How did I do?", label="-")
    [hit] = search_with_related(load_history(state), "how did I configure voice transcription")
    assert (hit.match_kind, hit.missing_words) == ("related", ("configure",))
    assert get_text(hit)[slice(*hit.span)] == "Voice"


def test_a_reply_with_most_words_precedes_a_dump_with_all(state):
    filler = " ".join(f"line{index}" for index in range(3000))
    state.jsonl.create_chat(label="-").add_command(
        "cat log", f"keyring {filler} unlock {filler} password {filler} forgot"
    )
    with state.jsonl.create_chat(label="-").batch() as chat:
        for index in range(20):
            chat.add_command(f"show the state of unit {index} in detail", "ok")
    state.jsonl.create_chat_with_turns("hi", "Unlock the keyring with the login password.", label="-")
    hits = search_with_related(load_history(state), "forgot unlock keyring password")
    assert [(hit.part_kind, hit.match_kind) for hit in hits[:2]] == [
        ("assistant", "related"),
        ("output", "exact"),
    ]
    assert hits[0].score > hits[1].score


def test_a_long_text_with_all_words_precedes_a_short_one_with_half(state):
    filler = " ".join(f"line{index}" for index in range(3000))
    state.jsonl.create_chat(label="-").add_command("cat log", f"resolveWalnutHandle {filler} timeout")
    for index in range(20):
        state.jsonl.create_chat_with_turns(f"timeout {index}", label="-")
    assert search_with_related(load_history(state), "walnuthandle timeout")[0].part_kind == "output"


def test_a_message_ranks_by_the_words_around_it(state):
    state.jsonl.create_chat_with_turns("How do I prune the walnut?", "Use a saw in autumn.", label="-")
    state.jsonl.create_chat_with_turns("How do I shorten the shelf?", "Use a saw in winter.", label="-")
    state.jsonl.create_chat_with_turns("walnut", "saw", label="-", at="2020-01-01").delete()
    texts = [text for text, _ in list_rows(load_history(state), "walnut saw not:is:deleted")]
    assert texts.index("Use a saw in autumn.") < texts.index("Use a saw in winter.")


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("caching", "clear the «cache» now"),
        ("studies", "a «study» of it"),
        ("bought", "we «buy» it"),
        ("renewing certificates", "«renewed» the old one"),
        ("Bäume", "das ist ein «Baum»"),
        ("Festplatten", "die «Festplatte» ist voll"),
        ("인증서를", "«인증서» 갱신"),
        ("證書", "更新«证书»吧"),
        ("数据库", "備份«數據庫»吧"),
        ("さーばー", "その«サーバー»です"),
        ("データ", "その«テ\u3099ータ»です"),
        ("テ\u3099ータ", "その«データ»です"),
        ("한글", "«\u1112\u1161\u11ab\u1100\u1173\u11af» x"),
        ("احمد", "مع «أَحْمَد» هنا"),
        ("שלום", "אמר «שָׁלוֹם» לו"),
        ("फाइल", "यह «फ़ाइल» है"),
        ("怎么给路由器升级固件", "«路由器»坏了"),
        ("明日の会議の資料", "«会議»は三時です"),
    ],
)
def test_another_form_of_a_word_is_found_and_highlighted(state, query, marked):
    text, span = marked.replace("«", "").replace("»", ""), (marked.index("«"), marked.index("»") - 1)
    state.jsonl.create_chat_with_turns(text, label="-")
    history = load_history(state)
    assert [get_text(hit) for hit in search_with_related(history, query)] == [text]
    assert history.search(query).find_highlights(text) == [span]


def test_one_word_has_related_hits_only_for_its_forms(state):
    state.jsonl.create_chat_with_turns(
        "docker caching", "the reply", "a dock", "the cache", "catching up", label="-"
    )
    history = load_history(state)
    assert list_rows(history, "caching") == [("docker caching", "exact"), ("the cache", "related")]
    assert list_rows(history, "docker") == [("docker caching", "exact")]


def test_a_cjk_sentence_names_the_pieces_that_a_hit_lacks(state):
    state.jsonl.create_chat_with_turns("路由器坏了", label="-")
    [hit] = search_with_related(load_history(state), "路由器的固件")
    assert hit.missing_words == ("固件",)


@pytest.mark.parametrize(("query", "text"), [("what", "that one"), ("planning trips", "scanning triple")])
def test_a_word_is_not_corrected_to_an_unrelated_one(state, query, text):
    state.jsonl.create_chat_with_turns(text, label="-")
    assert list_rows(load_history(state), query) == []


def test_a_word_with_enough_hits_is_not_corrected(state):
    state.jsonl.create_chat_with_turns(*(f"form {index}" for index in range(5)), label="-")
    state.jsonl.create_chat_with_turns("the walnut farm", label="-")
    history = load_history(state)
    assert search_all(history, "walnut form") == []
    assert history.search("walnut form").corrections == {}


def test_a_misspelled_word_that_is_still_being_typed_is_completed(state):
    state.jsonl.create_chat_with_turns("the kubernetes cluster", label="-")
    assert search_texts(load_history(state), "kuebrn", is_typing=True) == ["the kubernetes cluster"]


@pytest.mark.parametrize("restriction", ['"old tree"', "not:quince", "in:user", "kind:main"])
def test_related_hits_obey_quotes_exclusions_and_filters(state, restriction):
    state.jsonl.create_chat_with_turns("walnut old tree", key="main", label="-")
    state.jsonl.create_chat("cron:j1", label="-").add_reply("walnut quince tree, old")
    assert list_rows(load_history(state), f"walnut harvest {restriction}") == [("walnut old tree", "related")]


def test_related_hits_are_limited_and_select_no_session(state):
    with state.jsonl.create_chat(label="-").batch() as chat:
        for index in range(300):
            chat.add_reply(f"walnut {index}")
    history = load_history(state)
    results = history.search("walnut xylophone")
    assert (results.total, results.get_session_rowids(), results.count_by_session(5)) == (
        0,
        set(),
        ([], False),
    )
    assert 0 < results.related_total == len(results.get_page(0, 500)) <= retrieval.MAX_RELATED_COUNT


def test_one_session_does_not_fill_the_first_page(state):
    other = state.jsonl.create_chat_with_turns("hi", "the backup of the photos has finished", label="-")
    with state.jsonl.create_chat(label="-").batch() as chat:
        for index in range(300):
            chat.add_reply(f"backup run {index} finished")
    assert other.id in [hit.session.id for hit in load_history(state).search("backup").get_page(0, 20)]


def test_scores_never_increase_down_the_list(state):
    with state.jsonl.create_chat(label="walnut tree").batch() as chat:
        for index in range(200):
            chat.add_reply(f"walnut {'tree' * (index % 3)} {'x ' * (index % 11)}")
    scores = [hit.score for hit in search_with_related(load_history(state), "walnut tree")]
    assert scores == sorted(scores, reverse=True)


def test_a_large_total_is_a_lower_bound_until_counted(state, monkeypatch):
    monkeypatch.setattr(retrieval, "MAX_EAGER_COUNT", 70)
    with state.jsonl.create_chat(label="-").batch() as chat:
        for index in range(400):
            chat.add_reply(f"item {index}" if index % 4 == 0 else f"subitem{index}")
    results = load_history(state).search("item", is_typing=True)
    assert (results.total, results.is_complete, results.should_finish_counting) == (100, False, False)
    assert len(results.get_page(0, 500)) == 400
    results.finish_counting()
    assert (results.total, results.is_complete) == (400, True)


@pytest.fixture
def command_history(state, store):
    chat = store.create_chat(label="-")
    chat.add_user_message("Please renew the certificate.")
    chat.add_command("certbot -q --force", "ok")
    chat.add_reply("It is valid until June.")
    other = store.create_chat(label="-")
    other.add_user_message("Is the disk full?")
    other.add_command("df -h", "ok")
    return load_history(state)


@pytest.mark.parametrize("query", ["renew certificate", "certificate", "valid June", "certbot certificate"])
def test_a_command_is_found_by_the_prompt_and_reply_around_it(command_history, query):
    results = command_history.search_commands(query)
    [command] = results.get_page(0, 10)
    assert (command.text, command.match_kind) == ("certbot -q --force", "related")
    assert command.missing_words == tuple(word for word in query.split() if word != "certbot")
    assert (results.total, results.related_total) == (0, 1)
    assert command_history.search_commands(query, exact=True).get_page(0, 10) == []


def test_the_command_line_reports_related_hits_separately(state):
    state.jsonl.create_chat_with_turns("the walnut tree", label="-").add_command("ls orchard", "ok")
    for subcommand, key, missing_words in (
        ("search", "results", ["harvest"]),
        ("commands", "commands", ["walnut", "harvest"]),
    ):
        page = run_cli_json(subcommand, "walnut", "harvest", status=1)
        assert (page["total"], page["relatedTotal"]) == (0, len(page[key]))
        assert (page[key][0]["match"], page[key][0]["missingWords"]) == ("related", missing_words)
        assert run_cli_json(subcommand, "--exact", "walnut", "harvest", status=1)[key] == []
    assert run_cli_fields("search", "walnut", "tree")[0][3] == "exact"
    assert run_cli_json("search", "--exact", "walnot", status=1)["results"] == []


def test_appended_messages_have_the_passages_of_a_rebuilt_index(state, store):
    def list_positions(history):
        columns = history.repository.snapshot.select_all(
            Query.all_query(), [UID_FIELD, POSITION_FIELD]
        ).columns
        return sorted(zip(*columns, strict=True))

    chat = store.create_chat()
    chat.add_command("cat log", "filler\n" * 40_000)  # Only a large transcript is resumed.
    for index in range(5):
        chat.add_user_message(f"question {index} " * 30)
        load_history(state)
        chat.add_reply(f"answer {index} " * 30)
        if index == 2 and store is state.sqlite:
            store.add_pending_input(chat, "queued " * 300)
    assert list_positions(load_history(state)) == list_positions(load_history(state, rebuild=True))


def test_stop_words_have_related_hits_only_while_full_hits_are_few(state):
    state.jsonl.create_chat_with_turns("with about", label="-")
    state.jsonl.create_chat_with_turns(f"with {'filler ' * 50}about from", label="-")
    assert ("with about", "related") in list_rows(load_history(state), "with about from")
    for index in range(FIRST_PAGE_SIZE):
        state.jsonl.create_chat_with_turns(f"with {'filler ' * 50}about from {index}", label="-")
    assert {kind for _, kind in list_rows(load_history(state), "with about from")} == {"exact"}


@pytest.mark.parametrize("query", ["walnut timeout", "walnut timoeut", 'walnut "timeout" retry', "walnut t"])
def test_prefetching_while_typing_does_not_change_the_hits(state, query):
    for text in ["walnut timeout", "a walnut tree", "timeout after a retry", "walnut", "unrelated"]:
        state.jsonl.create_chat_with_turns(text, label="-")
    history = load_history(state)
    assert list_rows(history, f"{query} ", is_typing=True) == list_rows(history, query) != []
