"""`stats`, `export`, `index`, `doctor` and `skill`."""

import json
import re
import sqlite3
import stat
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tests.builder import StateBuilder, StoreBuilder
from tests.cli.support import (
    run_cli,
    run_cli_error,
    run_cli_fields,
    run_cli_json,
    run_on_terminal,
    strip_colors,
)


def test_stats_count_copies_once_and_name_every_table(store: StoreBuilder) -> None:
    chat = store.create_chat_with_turns("hello", "hi", key="main", label="Chat")
    chat.add_command("false", exit_code=1)
    chat.add_heartbeat(cost=0.5)
    chat.fork().add_reply("no price", cost=None)
    cron_chat = store.create_chat("cron:job1")
    cron_chat.add_cron_prompt("job1", "Nightly", "back up")
    cron_chat.add_reply("done", cost=2)
    stats = run_cli_json("stats")
    assert (stats["sessions"], stats["messages"], stats["tokens"]) == (3, 9, 500)
    assert (stats["cost"], stats["unpriced"], stats["heartbeats"]["cost"]) == (2.52, 1, 0.5)
    assert stats["tools"] == [{"name": "exec", "calls": 1, "failures": 1}]
    assert [(job["name"], job["cost"]) for job in stats["jobs"]] == [("Nightly", 2)]
    assert stats["topSessions"][0]["sessionId"] == cron_chat.id
    for name in ("days", "models", "agents", "kinds"):
        assert round(sum(row["cost"] or 0 for row in stats[name]), 6) == 2.52
    assert ["cost", "2.520000"] in run_cli_fields("stats")
    assert "$2.52+" in strip_colors(run_on_terminal("stats"))


def test_periods_are_local(state: StateBuilder, timezone: Callable[[str], None]) -> None:
    state.jsonl.create_chat_with_turns("late", "yes", at="2026-05-31 20:00")
    timezone("CST-8")
    assert run_cli_fields("stats", "--by", "day") == [["2026-06-01", "2", "100", "0.010000", "0"]]
    assert run_cli_json("stats", "--by", "week")["weeks"][0]["week"] == "2026-06-01"
    assert run_cli_json("stats", "--by", "month")["months"][0]["month"] == "2026-06"
    assert run_cli_fields("list")[0][1] == "2026-06-01T04:00:02+08:00"


def test_export_accepts_query_or_session(store: StoreBuilder) -> None:
    first = store.create_chat_with_turns("about nginx", "sure", key="main", label="First")
    first.add_command("nginx -t", thinking="pondering")
    store.create_chat_with_turns("nginx again", label="Second")
    store.create_chat_with_turns("something else", label="Third")

    def export_titles(*arguments: str) -> list[str]:
        return re.findall(r"(?m)^# (.*)", run_cli("export", *arguments))

    assert export_titles("nginx") == ["Second", "First"]
    assert export_titles("") == ["Third", "Second", "First"]
    assert (
        export_titles("agent:main:main")
        == export_titles(first.id[:8])
        == export_titles(f"session:{first.id}")
        == ["First"]
    )
    assert not re.search("nginx -t|pondering", run_cli("export", "nginx"))
    assert re.search(
        "(?s)pondering.*```sh\nnginx -t\n```", run_cli("export", "nginx", "--tools", "--thinking")
    )


def test_export_within_dates_omits_other_messages(store: StoreBuilder) -> None:
    chat = store.create_chat_with_turns("monday nginx", at="2026-01-05 23:59")
    for text in ("tuesday", "wednesday"):
        chat.clock_ms += 86_400_000 - 10_000
        chat.add_user_message(text)

    def export_texts(*arguments: str) -> list[str]:
        (session,) = run_cli_json("export", *arguments)["sessions"]
        return [message["text"] for message in session["messages"]]

    assert export_texts("on:2026-01-06") == ["monday nginx", "tuesday", "wednesday"]
    assert export_texts("on:2026-01-06", "--within-dates") == ["tuesday"]
    assert export_texts("after:2026-01-06", "--within-dates") == ["tuesday", "wednesday"]
    assert export_texts("nginx", "not:on:2026-01-06", "--within-dates") == ["monday nginx", "wednesday"]


def test_export_writes_private_file(state: StateBuilder, tmp_path: Path) -> None:
    state.jsonl.create_chat_with_turns("about nginx", "sure")
    path = tmp_path / "chat.json"
    assert run_cli("export", "qqqxyzzy", "-o", path, status=1) == "" and not path.exists()
    assert run_cli("export", "nginx", "-o", path) == ""
    assert [m["text"] for m in json.loads(path.read_text())["sessions"][0]["messages"]] == [
        "about nginx",
        "sure",
    ]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "--force" in run_cli_error("export", "nginx", "-o", path)
    run_cli("export", "nginx", "-o", path, "--force", "--format", "text")
    assert path.read_text() == run_cli("export", "nginx", "--format", "text")


def test_index_builds_rebuilds_and_clears(store: StoreBuilder) -> None:
    store.create_chat_with_turns("one", "two")
    summary = run_cli_json("index")
    assert (summary["sessions"], summary["messages"]) == (1, 2)
    assert run_cli("index", "--rebuild").startswith("2 messages in 1 session")
    assert Path(summary["cache"]).exists()
    run_cli("index", "--clear")
    assert not Path(summary["cache"]).exists()
    assert run_cli("index", "--clear").startswith("There is no index")
    assert run_cli_json("search", "two")["total"] == 1


def test_doctor_reports_sanitized_path_and_cause(state: StateBuilder) -> None:
    state.sqlite.create_chat_with_turns("fine")
    state.jsonl.create_chat_with_turns("fine too")
    (state.jsonl.sessions / "odd\x1b[2J\nname.jsonl.deleted.2026-01-01T00-00-00Z.zst").write_bytes(
        b"not zstd"
    )
    report = run_cli_json("doctor")
    assert len(report["stores"]) == 2 and report["cacheBytes"] > 0 and report["clipboard"]
    (problem,) = report["problems"]
    assert "name.jsonl" in problem["path"] and problem["cause"]
    text = run_cli("doctor")
    assert "\x1b" not in text
    assert re.search(rf"(?m)^skipped .*odd.*name\.jsonl.*{re.escape(problem['cause'])}", text)


def test_unreadable_history_is_an_error(state: StateBuilder) -> None:
    database = state.root / "agents" / "main" / "agent" / "openclaw-agent.sqlite"
    database.parent.mkdir(parents=True)
    database.write_bytes(b"junk" * 2000)
    assert re.search("nothing could be read.*openclaw-agent.sqlite.*doctor", run_cli_error("list"))


def test_doctor_rebuilds_index_with_latent_corruption(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("one", "two")
    catalog = Path(run_cli_json("index")["cache"], "current", "catalog.sqlite")
    with closing(sqlite3.connect(catalog)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        sql = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'session_states'"
        page, size = database.execute(sql).fetchone()
    with catalog.open("r+b") as file:
        file.seek((page - 1) * size + 3)
        file.write(bytes(2))  # The page's number of rows.
    generation_path = catalog.resolve()
    assert run_cli_json("search", "two")["total"] == 1 and catalog.resolve() == generation_path
    assert run_cli_json("doctor")["messages"] == 2 and catalog.resolve() != generation_path


def test_export_dedents_code_in_list_item(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("how", "1. Run:\n   ```sh\n   cat <<EOF\n     x\n   EOF\n   ```")
    assert "```sh\ncat <<EOF\n  x\nEOF\n```" in run_cli("export", "how")


def test_doctor_without_a_history(home: Path) -> None:
    assert str(home / ".clawdbot") in run_cli("doctor", status=1)


def test_skill_has_openclaw_front_matter() -> None:
    _, front_matter, body = run_cli("skill").split("---\n", 2)
    fields = dict(line.split(": ", 1) for line in front_matter.splitlines())
    assert fields["name"] == "oc-tui" and ": " not in fields["description"]
    assert json.loads(fields["metadata"]) == {"openclaw": {"requires": {"bins": ["oc-tui"]}}}
    assert all(f"oc-tui {subcommand} " in body for subcommand in ("list", "search", "show"))
