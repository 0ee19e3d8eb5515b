"""Each kind of match, its highlights, and the corrections that are reported."""

import pytest

from oc_tui.errors import SearchCancelledError
from oc_tui.search.terms import TermSet
from tests.engine.support import load_history, search_all, search_ids, search_texts

# The query, the text with what must be highlighted between « and », and the kind of match.
MATCHES = [
    ("walnut", "a «Walnut», then", "exact"),
    ("WALN", "a «waln»ut", "prefix"),
    ("steuer", "die Grund«steuer»erklärung", "inside"),
    ("timeout", "proxy_read_«timeout» 60", "exact"),
    ("retry", "max«Retry»Count", "inside"),
    ("proxy_read", "set «proxy_read»_timeout", None),
    ("sites-enabled/blog", "/etc/nginx/«sites-enabled/blog».conf", None),
    ("--dry-run", "renew «--dry-run» now", None),
    ("192.0.2.7", "from «192.0.2.7»:443", None),
    ("host:443", "to «host:443» now", None),
    ("https://example.com/a", "see «https://example.com/a» now", None),
    ("d0ae59", "commit 9fceb02«d0ae59»8e95dc", "inside"),
    ("反代", "帮我配置«反代»服务", None),
    ("灯", "红色的«灯»笼", None),
    ("nginx", "用«nginx»反代", None),
    ("セット", "ピン«セット»を", None),
    ("라기", "해바«라기»씨", None),
    ("muller", "Frau «Müller» sagt", None),
    ("mueller", "Frau «Müller» sagt", None),
    ("müller", "Frau «Mueller» sagt", None),
    ("müller", "Frau «Muller» sagt", None),
    ("müller", "Frau «Mu\u0308ller» sagt", None),
    ("mueller", "Frau «Mu\u0308ller» sagt", None),
    ("uebung", "die «U\u0308BUNG» dort", None),
    ("änderung", "Maß«a\u0308nderung» dort", None),
    ("strasse", "ß die «Straße» dort", "exact"),
    ("straße", "die «STRASSE» dort", "exact"),
    ("cafe", "ﬁne «café» here", "exact"),
    ("istanbul", "İİ «İstanbul» here", "exact"),
    ("nginx", "全角 «ｎｇｉｎｘ» here", "exact"),
    ("４４３", "port «443» here", "exact"),
    ("ｶﾞｽ", "«ガス»です", None),
    ("привет", "«Привет» мир", "exact"),
    ("ua", "a sq«ua»re", "inside"),
    ("q", "a s«q»uare", "inside"),
    ("🍞", "fresh «🍞» today", None),
    ("&&", "a «&&» b", None),
    ('"a -t && b"', "run «a -t && b» now", None),
    ("walnot", "a «walnut» here", "corrected"),
    ("walut", "a «walnut» here", "corrected"),
    ("wallnut", "a «walnut» here", "corrected"),
    ("awlnut", "a «walnut» here", "corrected"),
    ("ngnix", "reload «nginx» now", "corrected"),
    ("certifcat", "a «certificate» here", "corrected"),
    ("kubernetse", "on «Kubernetes» now", "corrected"),
    ("zertifkate", "die «Zertifikate» da", "corrected"),
]


@pytest.mark.parametrize(("query", "marked", "kind"), MATCHES, ids=[query for query, *_ in MATCHES])
def test_a_match_is_found_and_highlighted(state, query: str, marked: str, kind: str | None) -> None:
    text = marked.replace("«", "").replace("»", "")
    span = (marked.index("«"), marked.index("»") - 1)
    state.jsonl.create_chat_with_turns("hi", text, "bye", label="-", id="0", key="0")
    history = load_history(state)
    [hit] = search_all(history, query)
    assert (hit.message_index, hit.span, hit.match_kind) == (1, span, kind or hit.match_kind)
    assert (hit.match_kind == "corrected") == (kind == "corrected")
    results = history.search(query)
    assert results.find_highlights(text) == [span]
    assert results.build_snippet(hit, 80, False) == (text, [span])


@pytest.mark.parametrize(("query", "marked", "_"), MATCHES, ids=[query for query, *_ in MATCHES])
def test_a_match_is_found_in_every_text_field(state, query: str, marked: str, _: object) -> None:
    text = marked.replace("«", "").replace("»", "")
    with state.jsonl.create_chat(label="-", id="0", key="0").batch() as chat:
        chat.add_reply(thinking=text)
        chat.add_command(text, text)
    history = load_history(state)
    part_kinds = ["command", "output", "thinking"]
    assert sorted(hit.part_kind for hit in search_all(history, query)) == part_kinds
    for part_kind in part_kinds:
        assert [hit.part_kind for hit in search_all(history, f"{query} in:{part_kind}")] == [part_kind]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("反代", "相反，代理"),
        ("反代", "反 x 代"),
        ("反代", "代反"),
        ("true", "trust"),
        ('"walnut tree"', "tree walnut"),
        ('"a.b"', "a b"),
        ('"walnot"', "walnut"),
        ("--force", "use force"),
        ("443", "port 444"),
        ("wa.*ut", "walnut"),
    ],
)
def test_what_does_not_match(state, query: str, text: str) -> None:
    state.jsonl.create_chat_with_turns(text, label="-").add_reply(thinking=text)
    assert search_ids(load_history(state), query) == []


def test_latin_adjacent_to_chinese_is_a_word_of_its_own(state) -> None:
    state.jsonl.create_chat_with_turns("请配置nginx反代", "配置好 nginx 了", "nginx 而已", label="-")
    history = load_history(state)
    assert sorted(search_texts(history, "配置nginx")) == ["请配置nginx反代", "配置好 nginx 了"]
    assert history.search("配置nginx").find_highlights("请配置nginx反代") == [(1, 8)]


def test_a_phrase_does_not_run_from_one_part_into_the_next(state) -> None:
    state.jsonl.create_chat().add_reply("tree 代", thinking="反 walnut")
    history = load_history(state)
    assert search_ids(history, '"walnut tree"') == []
    assert len(search_ids(history, "walnut tree")) == 1


def test_in_filter_restricts_the_part_kind(state, store) -> None:
    chat = store.create_chat(label="-")
    ids = {"user": chat.add_user_message("walnut"), "assistant": chat.add_reply("walnut")}
    ids["thinking"] = chat.add_reply("other", thinking="walnut")
    ids["call"] = chat.add_reply("other", chat.build_tool_call("read", path="walnut"))
    ids["command"], ids["output"] = chat.add_command("cat walnut", "walnut"), chat.leaf_id
    suggestion_reply = chat.add_reply("Try:\n```sh\nrm walnut\n```")
    code = chat.add_reply("Try:\n```python\nwalnut()\n```")
    history = load_history(state)
    expected = {kind: {message} for kind, message in ids.items()}
    expected["assistant"] |= {suggestion_reply, code}
    expected["command"] |= {suggestion_reply}
    expected["chat"] = expected["user"] | expected["assistant"]
    expected["call,output"] = expected["call"] | expected["output"]
    assert {kind: set(search_ids(history, f"walnut in:{kind}")) for kind in expected} == expected
    part_kinds = {hit.message.id: hit.part_kind for hit in search_all(history, "walnut")}
    assert {kind: part_kinds[message] for kind, message in ids.items()} == {kind: kind for kind in ids}


@pytest.mark.parametrize("exclusion", ["not:quince", "!quince", '!"and quince"', "!uinc"])
def test_a_word_can_be_excluded(state, exclusion: str) -> None:
    state.jsonl.create_chat_with_turns("walnut and quince", "walnut alone", label="-")
    assert search_texts(load_history(state), f"walnut {exclusion}") == ["walnut alone"]


def test_a_correction_is_named(state) -> None:
    state.jsonl.create_chat_with_turns("reload nginx")
    history = load_history(state)
    assert history.search("ngnix reload").corrections == {"ngnix": ["nginx"]}
    assert history.search("nginx reload").corrections == {}


def test_a_word_that_can_be_corrected_is_not_named_as_the_cause_of_an_empty_result(state) -> None:
    state.jsonl.create_chat_with_turns("restart the container")
    [warning] = load_history(state).search("contianer xylophone").warnings
    assert "xylophone" in warning


def test_a_misspelling_that_occurs_does_not_hide_the_right_spelling(state) -> None:
    state.jsonl.create_chat_with_turns("hi", "reload ngnix", "reload nginx")
    assert [(hit.message_index, hit.match_kind) for hit in search_all(load_history(state), "ngnix")] == [
        (1, "exact"),
        (2, "corrected"),
    ]


def test_five_real_hits_need_no_corrections(state) -> None:
    state.jsonl.create_chat_with_turns("hi", *["the form"] * 5, "the farm")
    assert search_texts(load_history(state), "form") == ["the form"] * 5


def test_words_spread_over_a_conversation_find_it_once(state, store) -> None:
    chat = store.create_chat_with_turns(
        "hi", "nginx it is", "which port?", "443, for nginx", "and the walnut?"
    )
    store.create_chat_with_turns("hi", "nginx only")
    store.create_chat_with_turns("hi", "walnut only")
    [hit] = search_all(load_history(state), "nginx 443 walnut")
    assert (hit.session.id, hit.message_index, hit.match_kind) == (chat.id, 3, "spread")


def test_a_title_matches_even_misspelled(state) -> None:
    chat = state.jsonl.create_chat_with_turns("question", "answer", label="Greenhouse irrigation")
    history = load_history(state)
    for query in ("irrigation", "greenhouse irigation"):
        assert [(hit.session.id, hit.part_kind) for hit in search_all(history, query)] == [(chat.id, "title")]


def test_a_prefix_of_very_many_words_loses_none(state) -> None:
    with state.jsonl.create_chat(label="-").batch() as chat:
        for number in range(60):
            chat.add_reply(" ".join(f"item{number}x{other}" for other in range(100)))
    history = load_history(state)
    assert [len(search_ids(history, query)) for query in ("item", "tem", "it", "x", "m")] == [60] * 5


def test_the_end_of_a_ten_megabyte_output_and_of_an_endless_word_is_found(state, store) -> None:
    chat = store.create_chat()
    chat.add_command("dump", "a line of filler text\n" * 480_000 + "lastword")
    chat.add_reply("z" * 100_000 + "walnut" + "z" * 100_000)
    history = load_history(state)
    [hit] = search_all(history, "lastword")
    assert hit.span == (22 * 480_000, 22 * 480_000 + 8)
    snippet, [(start, end)] = history.search("lastword").build_snippet(hit, 60, False)
    assert snippet[start:end] == "lastword" and len(snippet) < 80 and "\n" not in snippet
    assert search_ids(history, "walnut") == [chat.leaf_id]


@pytest.mark.parametrize(
    ("query", "text", "corrections"),
    [
        ("backup failed?", "the backup failed again", {"failed?": ["failed"]}),
        ("restic,backup.", "a backup with restic", {"restic,backup.": ["restic backup"]}),
        ("“nginx -t”", "run nginx -t first", {"“nginx": ["nginx"], "-t”": ["-t"]}),
        ("nginx，443", "nginx on 443", {"nginx，443": ["nginx 443"]}),
        ("(bakcup)", "the backup", {"(bakcup)": ["bakcup"], "bakcup": ["backup"]}),
        ("服务器证书续期", "证书快到了，给服务器续期", {"服务器证书续期": ["服务器 证书 续期"]}),
        ("dryrun", "renew --dry-run", {"dryrun": ["dry run"]}),
        ("dryrun ngnix", "a dry run of nginx", {"dryrun": ["dry run"], "ngnix": ["nginx"]}),
        (
            "`nginx` — [reload]",
            "reload nginx",
            {"`nginx`": ["nginx"], "—": ["(left out)"], "[reload]": ["reload"]},
        ),
        ("restic、backup", "restic backup", {"restic、backup": ["restic backup"]}),
        ("wifi", "the Wi-Fi is down", {"wifi": ["wi fi"]}),
    ],
)
def test_words_that_no_message_has_as_typed_are_rewritten(state, query, text, corrections) -> None:
    state.get_store("jsonl").create_chat_with_turns(text, "something else")
    history = load_history(state)
    (hit,) = search_all(history, query)
    assert (hit.message.parts[0].text, hit.match_kind) == (text, "corrected")
    assert hit.span[0] < hit.span[1]
    assert history.search(query).corrections == corrections


def test_quoted_terms_and_terms_with_hits_are_not_rewritten(state) -> None:
    state.get_store("jsonl").create_chat_with_turns("it failed?", "it failed", "鹦 and 鸮")
    history = load_history(state)
    assert search_texts(history, "failed?") == ["it failed?"]
    assert search_texts(history, '"failed!"') == search_texts(history, "鸮鹦") == []


@pytest.mark.parametrize("word", ["walnut", "WALNÜT"])
def test_whole_word_in_a_later_window_of_a_long_text_is_the_best_match(state, word) -> None:
    text = "blackwalnuts\n" + "a line of filler text\n" * 6000 + f"the {word} tree"
    state.jsonl.create_chat().add_command("cat log", text)
    (hit,) = search_all(load_history(state), "walnut")
    assert (hit.match_kind, text[slice(*hit.span)]) == ("exact", word)


def test_a_typo_is_found_in_a_long_text_and_in_a_camel_case_name(state) -> None:
    filler = " ".join(f"word{number}" for number in range(90_000))  # Enough to rewrite the vocabulary.
    state.get_store("jsonl").create_chat_with_turns(f"{filler} maxRetryCount, then Zertifikat", "short")
    history = load_history(state)
    for query, expected_word in (("maxretyrconut", "maxRetryCount"), ("zretifikta", "Zertifikat")):
        (hit,) = search_all(history, query)
        assert hit.message.parts[0].text[slice(*hit.span)] == expected_word


def test_a_cancelled_search_stops_reading_candidates(state, monkeypatch) -> None:
    state.get_store("jsonl").create_chat_with_turns(*(f"of, the {number}" for number in range(600)))
    history, calls, matches_message = load_history(state), [], TermSet.matches_message
    monkeypatch.setattr(TermSet, "matches_message", lambda *args: calls.append(1) or matches_message(*args))
    with pytest.raises(SearchCancelledError):
        history.search('"of the"', is_cancelled=lambda: len(calls) >= 5)
    assert len(calls) == 5
    assert history.search('"of the"').total == 0
    assert len(calls) >= 600


@pytest.mark.parametrize("repeated_text", ["证书", "a-b."])
def test_the_end_of_a_word_of_very_many_tokens_still_counts(state, repeated_text: str) -> None:
    start = repeated_text * 40
    state.get_store("jsonl").create_chat_with_turns(
        f"{start}{repeated_text[0]}", f"{start}{repeated_text[1]}"
    )
    assert search_texts(load_history(state), f"{start}{repeated_text[0]}") == [f"{start}{repeated_text[0]}"]


def test_a_run_of_cjk_is_segmented_so_that_it_has_hits(state) -> None:
    state.get_store("jsonl").create_chat_with_turns("我的证书需要续期")
    state.get_store("jsonl").create_chat_with_turns("证书续费多少钱", "证书续期")
    assert search_texts(load_history(state), "in:user 证书续期") == ["我的证书需要续期"]


def test_words_over_a_conversation_may_be_misspelled_or_concatenated(state) -> None:
    state.get_store("jsonl").create_chat_with_turns(*(f"host example com {number}" for number in range(100)))
    chat = state.get_store("jsonl").create_chat_with_turns("exampel.com is down", "zebra", "a dry run")
    history = load_history(state)
    for word, spelling in (("example.com", "exampel.com"), ("dryrun", "dry run")):
        assert [(hit.session.id, hit.match_kind) for hit in search_all(history, f"{word} zebra")] == [
            (chat.id, "spread")
        ]
        assert history.search(f"{word} zebra").corrections == {word: [spelling]}


@pytest.mark.parametrize("query", ['"10.0.0.1:"', "10.0.0.1:"])
def test_trailing_punctuation_must_match_however_many_hits_there_are(state, query):
    expected = [f"to 10.0.0.1:{port}" for port in range(80, 86)] + ["to 110.0.0.1:443"]
    chat = state.jsonl.create_chat_with_turns("to 10.0.0.17:80", *expected[1:], label="-")
    chat.add_command("ss", expected[0])
    assert sorted(search_texts(load_history(state), query)) == expected
