"""Commands, stats, export, marks, moving around, help and themes."""

import json
import sys
import threading
from pathlib import Path

import pytest

from oc_tui.reports import pricing
from oc_tui.ui.app import OcTuiApp
from oc_tui.ui.keymap import list_binding_sections
from oc_tui.ui.keys import format_key
from oc_tui.ui.screens.browser import BrowserScreen
from oc_tui.ui.screens.commands import PickScreen
from tests.builder import StateBuilder
from tests.ui.support import SECRET, WIDE_SIZE, run_browser


def add_commands(state: StateBuilder) -> None:
    chat = state.jsonl.create_chat_with_turns("deploy it", "Try:\n```sh\nrsync -av a b\n```", label="Deploy")
    chat.add_command("make deploy", "no rule", exit_code=2)
    chat.add_command("make deploy", "deployed fine", cwd="/srv/app")
    chat.add_reply("All done")


async def test_the_commands_screen_lists_previews_copies_and_jumps(state: StateBuilder) -> None:
    add_commands(state)
    async with run_browser(state) as driver:
        await driver.press("ctrl+r")
        assert "2 commands" in driver.get_lines()[0]
        assert "ran 2 times · 1 failed" in driver.screen_text
        assert "/srv/app" in driver.viewer_text
        assert "deployed fine" in driver.viewer_text
        await driver.press("ctrl+y")
        assert driver.clipboard == "make deploy"
        await driver.type_text("rsync", "tab", "y")
        assert driver.clipboard == "rsync -av a b"
        await driver.press("enter")
        assert driver.app.screen is driver.browser
        assert "rsync -av a b" in driver.cursor_text


async def test_a_starred_command_is_found_again(state: StateBuilder) -> None:
    add_commands(state)
    async with run_browser(state) as driver:
        await driver.press("ctrl+r", "down", "ctrl+x")
        await driver.wait_until("★ rsync")
        await driver.type_text("is:starred")
        assert "1 command" in driver.get_lines()[0]


@pytest.mark.parametrize(("key", "result"), [("enter", "make deploy"), ("escape", None)])
async def test_pick(state: StateBuilder, key: str, result: str | None) -> None:
    add_commands(state)
    async with run_browser(state, create_screen=PickScreen) as driver:
        await driver.type_text("make", key)
    assert driver.app.return_value == result


def add_costs(state: StateBuilder) -> None:
    low_cost_chat = state.jsonl.create_chat_with_turns("hi", label="Cheap", at="2024-03-11T10:00")
    low_cost_chat.add_reply("ok", cost=0.25)
    low_cost_chat.add_heartbeat(cost=0.05)
    high_cost_chat = state.jsonl.create_chat_with_turns("hi", label="Costly", at="2024-03-20T10:00")
    high_cost_chat.add_command("false", "no", exit_code=1, cost=2.0)
    high_cost_chat.add_reply("no price", cost=None)


async def test_stats_chart_and_drill_down(state: StateBuilder) -> None:
    add_costs(state)
    async with run_browser(state) as driver:
        await driver.press("f2")
        assert all(
            text in driver.screen_text
            for text in ("$2.30", "1 reply unpriced", "Cost by day", "2024-03-20", "█")
        )
        assert "$0.05" in driver.get_lines()[driver.find_text("heartbeats")[1]]
        await driver.press("c", "w", "left")
        assert "Tokens by week" in driver.screen_text
        await driver.press("enter")
        assert "Cheap" in driver.sidebar_text
        assert "Costly" not in driver.sidebar_text


async def test_stats_tables_obey_the_query_and_lead_to_their_sessions(state: StateBuilder) -> None:
    add_costs(state)
    async with run_browser(state) as driver:
        await driver.press("f2", "down")
        assert driver.find_text("Costly")[1] < driver.find_text("Cheap")[1]
        await driver.press("left")
        assert driver.get_lines()[driver.find_text("exec")[1]].strip("┃ ").split()[1:] == ["1", "1"]
        await driver.press("right", "/", *"title:Cheap", "enter", "down")
        assert "Costly" not in driver.screen_text
        await driver.press("enter")
        assert "Cheap" in driver.sidebar_text


async def test_stats_table_loads_the_sessions_after_its_first_page(state: StateBuilder) -> None:
    for index in range(60):
        state.jsonl.create_chat(label=f"Chat {index:02}").add_reply("answer", cost=index + 1)
    async with run_browser(state) as driver:
        await driver.press("f2", "down")
        assert "Chat 59" in driver.screen_text
        await driver.press("G")
        await driver.wait_until("Chat 00")
        await driver.press("enter")
        assert "Chat 00" in driver.sidebar_text


async def test_stats_show_recorded_costs_while_prices_load(
    state: StateBuilder, monkeypatch: pytest.MonkeyPatch
) -> None:
    chat = state.jsonl.create_chat_with_turns("question", "priced answer")
    chat.add_reply("answer", usage={"input": 1000, "output": 0, "cost": {"total": 0}})
    is_table_loaded = threading.Event()

    def look_up_periods(provider: str, model: str) -> list[pricing.PricePeriod]:
        assert is_table_loaded.wait(30)
        return [pricing.PricePeriod("", [[2000, 0, 0, 0]] * 8)]

    monkeypatch.delitem(sys.modules, "genai_prices", raising=False)
    monkeypatch.setattr(pricing, "_look_up_periods", look_up_periods)
    async with run_browser(state) as driver:
        await driver.pilot.press("f2")
        await driver.wait_until("1 reply unpriced")
        assert "est." not in driver.screen_text
        is_table_loaded.set()
        await driver.wait_until("~$2.00 est.")


async def test_the_keys_of_the_other_screens_work_from_each_of_them(state: StateBuilder) -> None:
    add_costs(state)
    async with run_browser(state) as driver:
        for key, expected_text in (
            ("f2", "stats >"),
            ("ctrl+r", "commands >"),
            ("f2", "stats >"),
            ("ctrl+s", "kind all"),
        ):
            await driver.press(key)
            assert expected_text in driver.screen_text


async def test_session_details(state: StateBuilder) -> None:
    add_costs(state)
    async with run_browser(state) as driver:
        await driver.press("enter", "i")
        chat = state.jsonl.chats[-1]
        expected = (
            chat.id,
            "agent:main:dashboard",
            ".jsonl",
            "2024-03-20 10:00",
            "1 user",
            "$2.00",
            "exec ×1 (1 failed)",
        )
        assert [text for text in expected if text not in driver.screen_text] == []


async def test_export_overwrites_only_after_confirmation(
    state: StateBuilder, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    state.jsonl.create_chat_with_turns(f"my key is {SECRET}", "noted", label="My notes")
    file = tmp_path / "my-notes.md"
    file.write_text("precious")
    async with run_browser(state) as driver:
        await driver.press("enter", "e", "enter", "enter")
        assert "my-notes.md exists" in driver.screen_text
        await driver.press("enter", "enter")
        assert file.read_text() == "precious"
        await driver.press("down", "enter")
        assert "Exported" in driver.screen_text
    assert "noted" in file.read_text()
    assert SECRET not in file.read_text()


async def test_export_of_a_selection_and_of_a_query(state: StateBuilder, tmp_path: Path) -> None:
    state.jsonl.create_chat_with_turns("wombat elsewhere")
    state.jsonl.create_chat_with_turns("unrelated")
    state.jsonl.create_chat_with_turns("before", "wombat", "after", "much later")
    async with run_browser(state, "wombat") as driver:
        await driver.press(
            "enter", "v", "j", "e", "j", "right", "enter", "ctrl+u", *f"{tmp_path}/no/such", "enter"
        )
        assert "Cannot write" in driver.screen_text
        await driver.press("ctrl+u", *f"{tmp_path}/some", "enter")
        await driver.press("v", "e", "left", "j", "left", "enter", "ctrl+u", *f"{tmp_path}/all", "enter")
    exported_text = (tmp_path / "some").read_text()
    assert "after" in exported_text
    assert "much later" not in exported_text
    assert len(json.loads((tmp_path / "all").read_text())["sessions"]) == 2


async def test_pins_titles_stars_and_the_theme_persist(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("old question", "old answer")
    state.jsonl.create_chat_with_turns("new question")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.press("down", "enter", "p", "*", "r", *"Mine", "enter", "f4", "G", "enter")
        theme = driver.app.theme
    async with run_browser(state, size=WIDE_SIZE) as driver:
        assert "★ Mine" in driver.sidebar_text
        assert driver.app.theme == theme != "terminal"
        await driver.type_text("is:starred")
        assert ["old answer" in hit for hit in driver.hit_rows] == [True]
        assert "★" in driver.viewer_text
        await driver.press("enter", "p", "*", "/", "ctrl+u")
        assert "★" not in driver.screen_text


async def test_navigation_between_related_sessions_and_back_and_forward(state: StateBuilder) -> None:
    first = state.jsonl.create_chat_with_turns("before the reset", key="main")
    second = first.reset()
    second.add_user_message("after the reset")
    second.fork().add_user_message("in the fork")
    async with run_browser(state, "fork") as driver:
        await driver.press("enter", "U")
        assert "in the fork" not in driver.viewer_text
        await driver.press("<")
        assert "before the reset" in driver.viewer_text
        await driver.press("<")
        assert "no earlier transcript" in driver.screen_text
        await driver.press("[", "[")
        assert "in the fork" in driver.cursor_text
        await driver.press("]", "]", ">", "C")
        assert "in the fork" in driver.viewer_text


async def test_back_restores_the_query_and_the_position(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("wombat", "next to it")
    state.jsonl.create_chat_with_turns("numbat")
    async with run_browser(state, "wombat") as driver:
        await driver.press("enter", "j", "/", "ctrl+u", *"numbat", "enter", "[")
        assert driver.query == "wombat"
        assert "next to it" in driver.cursor_text


async def test_a_copied_address_opens_at_the_message(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(*(f"message m{number:02}x" for number in range(40)), key="main")
    state.jsonl.create_chat_with_turns("newer")
    async with run_browser(state, "m17x") as driver:
        await driver.press("enter", "!")
        assert driver.clipboard.startswith("openclaw ")
        await driver.press("@")
        *command, address = driver.clipboard.split()
        assert command == ["oc-tui", "open"]

    async with run_browser(state, create_screen=lambda: BrowserScreen(address=(address, None))) as driver:
        assert "m17x" in driver.cursor_text


async def test_with_no_history_it_says_where_it_looked_and_offers_the_demo(home: Path) -> None:
    async with run_browser(home / "nowhere", size=WIDE_SIZE) as driver:
        await driver.wait_until("No OpenClaw history")
        assert "nowhere" in driver.screen_text
        await driver.press("d")
        await driver.wait_until("Pinned")


async def test_a_history_that_appears_later_is_shown(state: StateBuilder) -> None:
    async with run_browser(state) as driver:
        await driver.wait_until("No OpenClaw history")
        state.jsonl.create_chat_with_turns("at last")
        await driver.wait_until("at last")


async def test_help_starts_with_the_focused_pane(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state) as driver:
        await driver.press("f1")
        assert "exact text" in driver.screen_text
        await driver.press("f1", "enter", "?")
        assert driver.find_text("Viewer")[1] < driver.find_text("Next turn")[1]
        await driver.type_text("whole")
        assert "Copy the whole message" in driver.screen_text


def test_the_manual_has_every_key() -> None:
    docs_directory = Path(__file__).parents[2] / "docs"
    manual = "".join(
        (docs_directory / name).read_text() for name in ("keys.md", "viewer.md", "reports.md")
    ).replace("\\|", "|")
    undocumented_ids = [
        binding.id
        for section in list_binding_sections(OcTuiApp)
        for binding in section.list_bindings()
        if not any(f"`{format_key(key)}`" in manual for key in binding.key.split(","))
    ]
    assert undocumented_ids == []


async def test_a_commands_preview_has_the_directory_that_only_its_result_names(state: StateBuilder) -> None:
    chat = state.jsonl.create_chat_with_turns("hi")
    call = chat.build_tool_call("exec", command="make all")
    chat.add_reply("", call)
    chat.add_tool_result(call, "done")
    chat.entries[-1]["message"]["details"] = {"cwd": "/srv/site"}
    chat.save()
    async with run_browser(state) as driver:
        await driver.press("ctrl+r")
        assert "in /srv/site" in driver.viewer_text
