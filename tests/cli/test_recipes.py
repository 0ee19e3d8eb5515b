"""Each recipe of docs/recipes.md, compared with the result of jq on the transcript files."""

import json
import os
import subprocess
from collections.abc import Callable

import pytest

from tests.builder import StateBuilder
from tests.cli.support import build_search_path, require_program

TEXT = '.message.content | if type == "string" then . else .[] | select(.type == "text") | .text end'
MESSAGES = 'select(.type == "message")'
DAY_JQ_FILTER = ".message.timestamp / 1000 | floor | todate[:10]"
COST_JQ_FILTER = "map(.message.usage.cost.total // 0) | add * 1e6 | round"

RECIPES = {
    "sessions by date": (
        "for f in *.jsonl*; do head -1 $f; done | jq -s 'sort_by(.timestamp) | reverse | map(.id)'",
        "oc-tui list --sort started --json | jq '.sessions | map(.sessionId)'",
    ),
    "sessions by size": (
        "for f in *.jsonl*; do head -1 $f | jq \"[.id, $(wc -c < $f)]\"; done | jq -s 'sort_by(-.[1])'",
        "oc-tui list --sort size --json | jq '.sessions | map([.sessionId, .bytes])'",
    ),
    "sessions of one day": (
        f"""for f in *.jsonl*; do
        jq -s 'select(any(.[] | {MESSAGES} | {DAY_JQ_FILTER}; . == "2026-01-06")) | .[0].id' $f
        done | jq -s sort""",
        "oc-tui list on:2026-01-06 --json | jq '.sessions | map(.sessionId) | sort'",
    ),
    "the user's messages": (
        f"""jq -s 'map(select(.message.role == "user") | {TEXT})' $S.jsonl""",
        "oc-tui show $S --all --role user --json | jq '.messages | map(.text)'",
    ),
    "a word in replies": (
        f"""cat *.jsonl* |
        jq -s 'map(select(.message.role == "assistant" and any({TEXT}; test("nginx"; "i"))) | .id) | sort'""",
        "oc-tui search in:assistant nginx --json | jq '.results | map(.messageId) | sort'",
    ),
    "a session's cost": (
        f"jq -s '{COST_JQ_FILTER}' $S.jsonl",
        "oc-tui stats session:$S --json | jq '.cost * 1e6 | round'",
    ),
    "cost per day": (
        f"cat *.jsonl* | jq -s 'map({MESSAGES}) | group_by({DAY_JQ_FILTER}) "
        f"| map([(.[0] | {DAY_JQ_FILTER}), ({COST_JQ_FILTER})])'",
        "oc-tui stats --by day --json | jq '.days | map([.day, (.cost * 1e6 | round)])'",
    ),
    "counts and times": (
        f"""jq -s 'map({MESSAGES} | .message) | [length, (map(select(.role == "user")) | length),
        (map(select(.role == "assistant")) | length), (map(.usage.totalTokens // 0) | add),
        .[0].timestamp, .[-1].timestamp]' $S.jsonl""",
        """oc-tui stats session:$S --json |
        jq '[.messages, .roles.user, .roles.assistant, .tokens, .firstAt, .lastAt]'""",
    ),
    "tool use": (
        """cat *.jsonl* | jq -s 'map(.message.content[]? | select(.type == "toolCall") | .name)
        | group_by(.) | map([.[0], length]) | sort_by(-.[1])'""",
        "oc-tui stats --by tool --json | jq '.tools | map([.name, .calls])'",
    ),
    "a word in all sessions": (
        "for f in $(grep -li nginx *.jsonl*); do head -1 $f; done | jq -s 'map(.id) | sort'",
        "oc-tui search --sessions nginx --json | jq '.sessions | map(.sessionId) | sort'",
    ),
    "the same without archives": (
        "for f in $(grep -li nginx *.jsonl); do head -1 $f; done | jq -s 'map(.id) | sort'",
        "oc-tui search --sessions nginx not:is:archived --json | jq '.sessions | map(.sessionId) | sort'",
    ),
    "a session as plain text": (
        f"""jq -r 'select(.message.role == "user" or .message.role == "assistant") | {TEXT}' $S.jsonl |
        jq -Rs .""",
        "oc-tui show $S --all | tail -n +3 | grep -v -e '^── ' -e '^$' | jq -Rs .",
    ),
}


@pytest.fixture
def run_pipeline(state: StateBuilder) -> Callable[[str], object]:
    """Runs a pipeline in the sessions directory, with $S naming a session that spans midnight."""
    require_program("jq")
    chat = state.jsonl.create_chat_with_turns(
        "Set up nginx\nfor the blog", "NGINX is installed.", at="2026-01-05 23:50"
    )
    chat.add_command("nginx -t", "ok")
    chat.clock_ms += 3_600_000
    chat.add_user_message([{"type": "text", "text": "证书呢？"}])
    read_call = chat.build_tool_call("read", path="site.conf")
    chat.add_reply("Reading the nginx file.", read_call, cost=0.25, tokens=(700, 30, 4000))
    chat.add_tool_result(read_call, "listen 80;")
    chat.add_command("certbot renew", "process " * 300, cost=0.125)
    state.jsonl.create_chat_with_turns("Is nginx up?", "Yes, nginx runs.", at="2026-01-06 12:00").delete()
    state.jsonl.create_chat_with_turns("Lunch ideas", "Soup, and some bread with it.", at="2026-01-07 12:00")
    state.jsonl.create_chat_with_turns("Check the logs", at="2026-01-08 12:00").add_command(
        "tail log", "nginx: started"
    )

    def run_script(script: str) -> object:
        process = subprocess.run(
            [require_program("bash"), "-o", "pipefail", "-c", script],
            cwd=state.jsonl.sessions,
            env=os.environ | {"PATH": build_search_path(), "S": chat.id},
            capture_output=True,
            encoding="utf-8",
        )
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return run_script


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe_matches_jq_result(run_pipeline: Callable[[str], object], recipe: str) -> None:
    expected, actual = map(run_pipeline, RECIPES[recipe])
    assert actual == expected
    assert expected
