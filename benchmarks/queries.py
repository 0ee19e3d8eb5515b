"""Samples queries from a history, each with the message that it should find.

Only live transcripts are sampled, as fast-resume reads no others. A long word has eight letters or more.
"""

import os
import random
import re
import string
from functools import partial

import orjson


def read_messages(path):
    return [entry for entry in map(orjson.loads, path.read_bytes().splitlines()) if "message" in entry]


def _get_text(entry):
    return entry["message"]["content"][0].get("text", "")


def _list_texts(entries, field, value):
    return [
        (entry["id"], _get_text(entry)) for entry in entries if entry.get("message", {}).get(field) == value
    ]


def list_replies(entries):
    return _list_texts(entries, "stopReason", "stop")


def _find_long_words(text):
    return sorted(set(re.findall(r"\b[a-z]{8,}\b", text)))


def _list_live_files(jsonl):
    return sorted(jsonl.root.glob("agents/*/sessions/*.jsonl"))


def _build_case(query, path, message_id):
    return {"query": query, "sessionId": path.stem, "messageId": message_id}


def build_comparison_cases(jsonl):
    """The planted messages, and 30 times three long words of a reply with two letters of one swapped."""
    rng = random.Random(len(os.listdir(jsonl.root / "agents" / "main" / "sessions")))
    files, cases = _list_live_files(jsonl), []
    while len(cases) < 30:
        path = rng.choice(files)
        for message_id, text in list_replies([orjson.loads(rng.choice(path.read_bytes().splitlines()))]):
            if query := _choose_three_words(lambda _, word: _swap_letters(word, 3), rng, text):
                cases.append(_build_case(query, path, message_id))
    return {"planted": jsonl.injected_cases, "half-remembered": cases}


def _swap_letters(word, index):
    return word[:index] + word[index + 1] + word[index] + word[index + 2 :]


def _add_typo(kind, rng, word):
    """Anywhere in the word, its first letter included."""
    while True:
        index, letter = rng.randrange(len(word)), rng.choice(string.ascii_lowercase)
        typed = {
            "wrong": word[:index] + letter + word[index + 1 :],
            "missing": word[:index] + word[index + 1 :],
            "extra": word[:index] + letter + word[index:],
            "swapped": _swap_letters(word, min(index, len(word) - 2)),
        }[kind]
        if typed != word:
            return typed


def _choose_three_words(transform_word, rng, text):
    if len(words := _find_long_words(text)) < 3:
        return None
    first, second, third = rng.sample(words, 3)
    return f"{first} {second} {transform_word(rng, third)}"


def _choose_match(pattern, template, rng, text):
    matches = list(re.finditer(pattern, text))
    return rng.choice(matches).expand(template) if matches else None


def _list_outputs(entries):
    return _list_texts(entries, "role", "toolResult")


def _list_commands(entries):
    blocks = ((entry["id"], block) for entry in entries for block in entry["message"]["content"])
    return [(id, block["arguments"]["command"]) for id, block in blocks if block.get("name") == "exec"]


def _build_sampler(list_texts, build_query):
    """Return a function that applies `build_query` to a random item of `list_texts`."""

    def sample_case(rng, entries):
        message_id, text = rng.choice(list_texts(entries) or [("", "")])
        return build_query(rng, text), message_id

    return sample_case


def _sample_spread_query(rng, entries):
    """Two long words of a question and two of a reply, which no message of the session holds together."""
    prompts = [text for _, text in _list_texts(entries, "role", "user") if not text.startswith("[cron:")]
    answers = [text for _, text in list_replies(entries)]
    sides = [_find_long_words(rng.choice(texts or [""])) for texts in (prompts, answers)]
    if min(map(len, sides)) < 2:
        return None, None
    words = [word for side in sides for word in rng.sample(side, 2)]
    is_in_one_message = any(
        all(word.encode() in line for word in words) for line in map(orjson.dumps, entries)
    )
    return None if is_in_one_message else " ".join(words), None


TYPOS = {
    f"three words, one with a typo: {kind} letter": _build_sampler(
        list_replies, partial(_choose_three_words, partial(_add_typo, kind))
    )
    for kind in ("wrong", "missing", "extra", "swapped")
}
KINDS = {
    "three words, exact": _build_sampler(list_replies, partial(_choose_three_words, lambda _, word: word)),
    **TYPOS,
    "three words, one cut to a prefix": _build_sampler(
        list_replies, partial(_choose_three_words, lambda _, word: word[:5])
    ),
    "inside an identifier, in tool output": _build_sampler(
        _list_outputs, partial(_choose_match, r"self\.[a-z]{2}([a-z]{3,}[A-Z][a-z]{4,})\(([a-z]+),", r"\1 \2")
    ),
    "six CJK characters": _build_sampler(
        list_replies, partial(_choose_match, r"[\u4e00-\u9fff]{6}", r"\g<0>")
    ),
    "quoted phrase of five words": _build_sampler(
        list_replies, partial(_choose_match, r"(?<= )(?:[a-z]+ ){4}[a-z]+(?= )", r'"\g<0>"')
    ),
    "four words of a command": _build_sampler(
        _list_commands, partial(_choose_match, r"^(\w+) (\w+) --(\w+)-(\w+)", r"\1 \2 \3 \4")
    ),
    "four words spread over a conversation": _sample_spread_query,
}


def build_relevance_cases(jsonl, seed, count):
    """`count` cases of each kind. One without a message id is about the session as a whole."""
    files, cases = _list_live_files(jsonl), {}
    for kind, sample_case in KINDS.items():
        rng, cases_by_query = random.Random(f"{seed} {kind}"), {}
        for _ in range(1000 * count):
            path = rng.choice(files)
            query, message_id = sample_case(rng, read_messages(path))
            if query:
                cases_by_query[query] = _build_case(query, path, message_id)
            if len(cases_by_query) == count:
                break
        cases[kind] = list(cases_by_query.values())
    return cases
