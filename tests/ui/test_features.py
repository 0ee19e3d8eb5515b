"""Zoom, layout, scrollbars, marks, the palette, key maps, copying and the first screen."""

import time

import pytest
from textual import events

from oc_tui.errors import HistoryError
from oc_tui.history import SearchResults
from oc_tui.ui.screens.commands import PickScreen
from tests.builder import DAY
from tests.test_config import write_config
from tests.ui.support import SECRET, WIDE_SIZE, run_browser


async def test_zoom_fills_the_screen_and_follows_the_focus(state):
    state.jsonl.create_chat_with_turns(*(f"kumquat number{number:02}" for number in range(40)))
    async with run_browser(state, "kumquat", WIDE_SIZE) as driver:
        row_count = len(driver.hit_rows)
        await driver.press("tab", "z")
        assert len(driver.hit_rows) == WIDE_SIZE[1] - 4
        assert not any("…" in row[:2] for row in driver.hit_rows)
        assert not driver.viewer_text and not driver.sidebar_text
        await driver.press("enter")
        assert driver.viewer.outer_size == (WIDE_SIZE[0], WIDE_SIZE[1] - 2)
        await driver.press("escape")
        assert len(driver.hit_rows) == row_count
        assert driver.browser.focused is driver.viewer


async def test_hit_list_takes_only_the_rows_it_needs(state):
    state.jsonl.create_chat_with_turns(
        "kumquat one", "kumquat two", *(f"walnut {number}" for number in range(30))
    )
    async with run_browser(state, "kumquat") as driver:
        assert driver.browser.hit_list.content_height == 2
        await driver.press("ctrl+u", *"walnut")
        assert driver.browser.hit_list.content_height == 6


async def test_dragging_a_scrollbar_scrolls_and_copies_nothing(state):
    state.jsonl.create_chat_with_turns(*(f"kumquat number{number:03}" for number in range(200)))
    async with run_browser(state, "kumquat") as driver:
        await driver.press("ctrl+o")
        for pane, start_y, end_y in ((driver.browser.hit_list, 1, 20), (driver.viewer, 10, -5)):
            x, y = pane.region.right - 1, pane.region.y
            await driver.send_mouse(events.MouseDown, x, y + start_y)
            await driver.send_mouse(events.MouseMove, x, y + end_y)
            await driver.send_mouse(events.MouseUp, x, y + end_y)
            assert any("number000" in line for line in driver.get_content_lines(pane))
        assert driver.clipboard == ""


async def test_marked_commands_are_copied_as_a_script_in_the_order_they_ran(state):
    chat = state.jsonl.create_chat_with_turns("go")
    for command in ("git pull", "ls", "make build", "make install"):
        chat.add_command(command)
    async with run_browser(state) as driver:
        await driver.press("ctrl+r", "tab", "space", "space", "/", *"git", "ctrl+@", "ctrl+y")
        assert driver.clipboard == "git pull\nmake build\nmake install"
        assert "3 marked" in driver.screen_text
        assert "[1] git pull" in driver.screen_text
        await driver.press("escape", "ctrl+y")
        assert driver.clipboard == "git pull"


async def test_pick_returns_the_marked_commands(state):
    chat = state.jsonl.create_chat_with_turns("go")
    chat.add_command("echo first")
    chat.add_command("echo second")
    async with run_browser(state, create_screen=PickScreen) as driver:
        await driver.press("ctrl+o", "ctrl+o", "enter")
    assert driver.app.return_value == "echo first\necho second"


async def test_a_command_without_a_result_is_shown_as_unknown(state):
    chat = state.jsonl.create_chat_with_turns("go")
    chat.add_reply("", chat.build_tool_call("exec", command="sleep 100"))
    async with run_browser(state) as driver:
        await driver.press("ctrl+r")
        assert "? sleep 100" in driver.screen_text


async def test_palette_lists_actions_with_their_keys_and_runs_them(state):
    state.jsonl.create_chat_with_turns("question", "the whole answer")
    async with run_browser(state) as driver:
        await driver.press("ctrl+l", *"copy whole")
        await driver.wait_until(
            lambda: "Copy the whole message" in driver.screen_text and "Next hit" not in driver.screen_text
        )
        assert driver.get_lines()[driver.find_text("Copy the whole message")[1]].strip("┃ ").split()[0] == "Y"
        await driver.press("enter")
        await driver.wait_until(lambda: driver.clipboard == "the whole answer")


async def test_help_is_filtered_by_typed_words(state):
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state) as driver:
        await driver.press("f1", *"secrets")
        assert "R F3" in driver.screen_text
        assert "exact text" not in driver.screen_text
        await driver.type_text("zz")
        assert "No entry" in driver.screen_text


async def test_a_rebound_key_works_and_shows_in_the_footer_and_help(state):
    write_config('[keys]\ncopy = "x,ctrl+b"\ndetails = "f12"\n')
    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state) as driver:
        assert "^b copy" in driver.get_lines()[-1]
        await driver.press("f12")
        assert "Session details" in driver.screen_text
        await driver.press("escape", "enter", "y")
        assert driver.clipboard == ""
        assert "x copy" in driver.get_lines()[-1]
        await driver.press("x", "f1", *"copy selection")
        assert driver.clipboard == "hello there"
        assert "x ^b" in driver.screen_text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('coppy = "x"', "keys.coppy: unknown binding id; did you mean copy"),
        ('copy = "ctl+y"', "keys.copy: unknown key"),
    ],
)
async def test_an_invalid_key_setting_names_the_file_and_the_key(state, line, expected):
    write_config(f"[keys]\n{line}\n")
    with pytest.raises(HistoryError, match=f"config.toml: {expected}"):
        async with run_browser(state):
            pass


async def test_query_history_persists_without_secrets(state):
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state) as driver:
        await driver.press(*"hello", "ctrl+u")
        await driver.paste_text(SECRET)
        await driver.press("ctrl+u")
    async with run_browser(state) as driver:
        await driver.press("ctrl+p")
        assert driver.query == "hello"


async def test_first_screen_shows_the_latest_conversation_and_the_session_list(state):
    state.jsonl.create_chat_with_turns(
        "a real question", "a real answer", label="Real", at="2024-03-10T10:00"
    )
    state.jsonl.create_chat("main", at="2024-03-11T10:00").add_heartbeat()
    state.jsonl.create_chat("cron:job1:run:1", at="2024-03-12T03:00").add_cron_prompt("job1", "Backup", "go")
    async with run_browser(state) as driver:
        assert "a real answer" in driver.viewer_text
        assert "▌Real" in driver.sidebar_text
        await driver.press("enter")
        assert driver.viewer.outer_size.width == 80


async def test_a_date_filter_opens_the_session_at_that_date(state):
    chat = state.jsonl.create_chat_with_turns(
        *(f"early {number}" for number in range(30)), at="2024-03-10T10:00"
    )
    chat.clock_ms += 2 * DAY
    chat.add_user_message("on the day")
    chat.clock_ms += 2 * DAY
    with chat.batch():
        for number in range(30):
            chat.add_user_message(f"late {number}")
    async with run_browser(state, "on:2024-03-12") as driver:
        assert "on the day" in driver.viewer_text


async def test_hit_columns_stay_aligned_when_dates_have_years(state):
    state.jsonl.create_chat_with_turns("kumquat old", label="Old", at="2024-03-12T10:00")
    state.jsonl.create_chat_with_turns("kumquat new", label="New", at=int(time.time() * 1000))
    async with run_browser(state, "kumquat") as driver:
        assert len(driver.hit_rows) == 2
        assert len({row.index("kumquat") for row in driver.hit_rows}) == 1


async def test_related_hits_name_their_missing_words_and_a_key_hides_them(state):
    state.jsonl.create_chat_with_turns("kumquat walnut marmalade recipe")
    state.jsonl.create_chat_with_turns("kumquat walnut salad")
    async with run_browser(state, "kumquat walnut marmalade ", WIDE_SIZE) as driver:
        assert "1 related" in driver.get_lines()[0]
        assert "lacks marmalade" in driver.hit_rows[1]
        await driver.press("ctrl+x")
        assert len(driver.hit_rows) == 1
        assert "exact only" in driver.screen_text


async def test_an_unfinished_total_is_shown_as_a_lower_bound(state, monkeypatch):
    monkeypatch.setattr(SearchResults, "is_complete", False)
    state.jsonl.create_chat_with_turns("kumquat one", "kumquat two")
    async with run_browser(state, "kumquat") as driver:
        assert "2+ hits" in driver.get_lines()[0]


async def test_sidebar_marks_failed_runs_and_saved_sessions(state):
    for run, status in enumerate(("done", "failed")):
        chat = state.jsonl.create_chat(f"cron:job1:run:{run}", at=f"2024-06-0{run + 1}T03:00")
        chat.add_cron_prompt("job1", "Backup", "go")
        chat.add_reply("ok") if status == "done" else chat.add_reply(
            "", stopReason="error", errorMessage="disk full"
        )
    state.jsonl.create_chat_with_turns("keep this", label="Kept", at="2024-07-01T10:00")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        assert "✗1 ×2" in driver.sidebar_text
        assert "◆" not in driver.sidebar_text
        await driver.press("enter", "p")
        await driver.wait_until(lambda: "◆" in driver.sidebar_text)


async def test_stats_and_details_split_tokens_by_kind(state):
    state.jsonl.create_chat_with_turns("hi").add_reply("ok", cost=0.25)
    async with run_browser(state) as driver:
        await driver.press("enter", "i")
        assert "cache read" in driver.screen_text
        await driver.press("escape", "f2")
        assert "cache write" in driver.screen_text
        await driver.click_text("senders")
        assert driver.app.screen.table.table_name == "senders"


async def test_the_terminal_cursor_is_at_the_caret(state):
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state) as driver:
        await driver.press(*"证书ab", "left")
        assert driver.app.cursor_position == driver.find_text("b ")


async def test_a_session_that_disappears_is_reported(state):
    state.jsonl.create_chat_with_turns("staying")
    chat = state.jsonl.create_chat_with_turns("leaving")
    async with run_browser(state) as driver:
        chat.purge()
        await driver.wait_until("no longer in the history")
        await driver.wait_until(lambda: "staying" in driver.viewer_text)


async def test_titles_are_never_markup(state):
    state.jsonl.create_chat_with_turns("hello", label="[/b] [red]title")
    async with run_browser(state, "hello", WIDE_SIZE) as driver:
        assert "[/b] [red]title" in driver.sidebar_text
        assert "[/b] [red]title" in driver.hit_rows[0]


async def test_secrets_are_masked_on_every_screen_and_a_copy_is_unmasked(state):
    command = f"curl -H 'x-api-key: {SECRET}' wombat"
    state.jsonl.create_chat_with_turns(f"wombat {SECRET}").add_command(command, f"wombat {SECRET}")
    async with run_browser(state, "wombat", WIDE_SIZE) as driver:
        for keys in (
            ("ctrl+t",),
            ("enter", "i"),
            ("q", "e", "enter"),
            ("escape", "f2"),
            ("q", "ctrl+r", "ctrl+y"),
        ):
            await driver.press(*keys)
            assert SECRET[14:22].lower() not in driver.screen_text.lower()
        assert driver.clipboard == command
        await driver.press("f3")
        assert driver.screen_text.count(SECRET) >= 3


async def test_a_copy_reports_what_is_wrong_with_the_command(state):
    chat = state.jsonl.create_chat_with_turns("go")
    chat.add_command("curl -H 'Authorization: Bearer sk-ant…9Kd2' wombat")
    chat.add_command("echo \x1b[31mnumbat")
    chat.add_command("echo quokka \u202ex\u200by")
    async with run_browser(state, "in:command wombat", WIDE_SIZE) as driver:
        await driver.press("ctrl+y")
        assert "stored this command masked" in driver.screen_text
        await driver.press("ctrl+u", *"in:command numbat", "ctrl+y")
        assert "control characters removed" in driver.screen_text
        await driver.press("ctrl+u", *"in:command quokka", "ctrl+y")
        assert driver.clipboard == "echo quokka xy"
        assert "invisible" in driver.screen_text
