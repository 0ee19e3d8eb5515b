"""The search box, the hits and the sidebar, by keys and mouse."""

import time

import pytest

from oc_tui.models import SORT_KEYS
from tests.builder import DAY, StateBuilder, StoreBuilder
from tests.engine.support import load_history
from tests.ui.support import WIDE_SIZE, run_browser

COMMAND = "nginx -t &&\n\tsystemctl reload nginx  # 反代"


async def test_type_enter_and_y_copy_the_bare_command(state: StateBuilder, store: StoreBuilder) -> None:
    chat = store.create_chat_with_turns("set up the proxy", label="Proxy")
    chat.add_command(COMMAND, "syntax is ok")
    store.create_chat_with_turns("something else", "systemctl can reload things")
    async with run_browser(state) as driver:
        await driver.type_text("in:command systemctl reload", "enter", "y")
        assert driver.clipboard == COMMAND
        assert "systemctl reload" in driver.cursor_text
        await driver.wait_until(f"Sent {len(COMMAND)} characters")


async def test_the_same_keys_copy_a_code_block_of_a_reply(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(
        "how?", "With rsync:\n\n```bash\nls\n```\n\nor\n\n```bash\nrsync -av \\\n  a b\n```\nDone."
    )
    async with run_browser(state) as driver:
        await driver.type_text("in:command rsync", "ctrl+y")
        assert driver.clipboard == "rsync -av \\\n  a b"


async def test_hit_row_shows_location_and_viewer_centers_its_line(state: StateBuilder) -> None:
    lines = [f"filler {number}" for number in range(200)]
    lines[120] = "the wombat is here"
    state.jsonl.create_chat_with_turns("tell me", "\n".join(lines), label="Zoo", at="2024-03-12T10:00")
    async with run_browser(state, "wombat") as driver:
        assert "1 hit" in driver.get_lines()[0]
        assert all(part in driver.hit_rows[0] for part in ("Zoo", "assistant", "12 Mar 2024", "wombat"))
        assert driver.find_styled_text("hit") == ["wombat", "wombat"]
        rows = driver.viewer_text.split("\n")
        assert "wombat" in rows[len(rows) // 2]


async def test_the_arrows_move_through_the_hits_while_typing(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("kumquat old")
    state.jsonl.create_chat_with_turns("kumquat new")
    async with run_browser(state) as driver:
        await driver.type_text("kumquat")
        assert "kumquat new" in driver.viewer_text
        await driver.press("down")
        assert "kumquat old" in driver.viewer_text
        await driver.press("enter", "N")
        assert "kumquat new" in driver.viewer_text
        await driver.press("escape", "x")
        assert driver.query == "kumquatx"


async def test_scrolling_and_the_end_key_reach_every_hit(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns(
        *(f"kumquat number{number:03}" for number in range(150)), "kumquat twin", "x", "kumquat twin"
    )
    async with run_browser(state, "kumquat") as driver:
        assert "152 hits" in driver.get_lines()[0]
        await driver.press("ctrl+o", "tab", "G")
        assert "number000" in driver.hit_rows[-1]
        assert "number000" in driver.cursor_text
        await driver.press("g", *["down"] * 100)
        assert "number050" in driver.cursor_text


async def test_identical_hits_share_an_expandable_row(state: StateBuilder) -> None:
    for run_index in range(12):
        state.jsonl.create_chat_with_turns(
            f"night {run_index}", "Backup finished", label=f"Run {run_index:02}"
        )
    async with run_browser(state, "backup finished") as driver:
        await driver.press("ctrl+x")
        assert len(driver.hit_rows) == 1
        assert "×12" in driver.hit_rows[0]
        await driver.press("tab", "right", *["down"] * 11)
        assert "night 0" in driver.viewer_text
        state.jsonl.create_chat_with_turns("unrelated news")
        await driver.wait_until(lambda: len(driver.app.history.list_sessions()) == 13)
        await driver.press("up")
        assert "night 1 " in driver.viewer_text
        await driver.press("left")
        assert len(driver.hit_rows) == 1


async def test_a_correction_and_the_cause_of_no_hits_are_named(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("restart the container")
    async with run_browser(state, "contianer") as driver:
        assert "contianer → container" in driver.screen_text
        await driver.press("ctrl+u", *"container zzzqqq")
        assert "lacks zzzqqq" in driver.hit_rows[0]
        await driver.press("ctrl+x")
        assert "No hits" in driver.hit_rows[0]
        assert "zzzqqq" in "".join(driver.hit_rows)


async def test_invalid_filter_lists_valid_values_and_is_ignored(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state, "kind:nonsense ") as driver:
        assert "cron" in "".join(driver.get_lines()[1:3])
        assert "hello there" in driver.viewer_text


async def test_a_query_that_is_too_long_is_refused(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello there")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.paste_text("word\n" * 1000)
        await driver.wait_until("4,096")
        await driver.press("ctrl+u")
        assert "hello there" in driver.viewer_text


@pytest.mark.parametrize("accept", ["right", "tab"])
async def test_completion(state: StateBuilder, accept: str) -> None:
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state) as driver:
        await driver.type_text("in:comm")
        assert "in:command" in driver.get_lines()[0]
        await driver.press(accept)
        assert driver.query == "in:command"


async def test_earlier_queries_are_recalled_and_the_box_edits_like_a_shell(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("hello")
    async with run_browser(state) as driver:
        await driver.press(
            *"first", "ctrl+u", *"second one", "enter", "/", "ctrl+w", "backspace", "ctrl+a", "x"
        )
        assert driver.query == "xsecond"
        await driver.press("ctrl+p", "ctrl+p")
        assert driver.query == "first"
        await driver.press("ctrl+n")
        assert driver.query == "second one"


async def test_the_status_counts_what_was_skipped(state: StateBuilder) -> None:
    chat = state.jsonl.create_chat_with_turns("hello")
    with chat.path.open("a") as file:
        file.write("{not json\n")
    chat.add_user_message("again")
    async with run_browser(state) as driver:
        assert "1 skipped" in driver.get_lines()[0]


def add_mixed_sessions(state: StateBuilder) -> None:
    now = int(time.time() * 1000)
    state.jsonl.create_chat_with_turns(
        "kumquat one", "kumquat two", label="Old pinned", at="2024-03-12T10:00", pinnedAt=1
    )
    state.jsonl.create_chat_with_turns("kumquat three", label="Fresh", at=now - 3 * DAY)
    state.jsonl.create_chat_with_turns("gone", label="Shelved", at="2024-04-01T10:00", archivedAt=1)
    state.get_store("jsonl", "helper").create_chat_with_turns(
        "other agent", label="Helping", at="2024-05-01T10:00"
    )
    for run in range(3):
        state.jsonl.create_chat(f"cron:job1:run:{run}", at=f"2024-06-0{run + 1}T03:00").add_cron_prompt(
            "job1", "Backup", "go"
        )


async def test_sidebar_groups_sessions_collapses_runs_and_previews_the_cursor(state: StateBuilder) -> None:
    add_mixed_sessions(state)
    async with run_browser(state, size=WIDE_SIZE) as driver:
        order = [
            driver.sidebar_text.index(text) for text in ("Pinned", "★ Old pinned", "Fresh", "June 2024", "×3")
        ]
        assert order == sorted(order)
        assert "kumquat three" in driver.viewer_text
        await driver.press("up")
        assert "kumquat two" in driver.viewer_text
        await driver.press("down")
        assert "kumquat three" in driver.viewer_text
        await driver.press("ctrl+s", "j", "enter")
        assert "2024-06-01 03:00" in driver.sidebar_text
        await driver.click_text("Helping")
        assert "other agent" in driver.viewer_text


@pytest.mark.parametrize(
    ("keys", "query", "expected_titles"),
    [
        pytest.param(["P"], "is:pinned", ["Old pinned"], id="pinned"),
        pytest.param(["A", "G", "enter"], "is:archived", ["Shelved"], id="archived"),
        pytest.param(["a", "j", "enter"], "agent:helper", ["Helping"], id="agent"),
        pytest.param(["d", "j", "j", "j", "enter"], "after:7d", ["Fresh"], id="preset"),
        pytest.param(["d", "G", "enter", *"2024-04-01", "enter"], "on:2024-04-01", ["Shelved"], id="day"),
        pytest.param(
            ["f", "j", "enter", "G", "enter", *"2024-04-01 to 2024-05-02", "enter"],
            "on:2024-04-01..2024-05-02",
            ["Shelved", "Helping"],
            id="range",
        ),
    ],
)
async def test_filters_by_keyboard(
    state: StateBuilder, keys: list[str], query: str, expected_titles: list[str]
) -> None:
    add_mixed_sessions(state)
    async with run_browser(state) as driver:
        await driver.press("ctrl+s", *keys)
        assert driver.query == query
        assert [
            name for name in ("Old pinned", "Fresh", "Shelved", "Helping") if name in driver.sidebar_text
        ] == expected_titles
        await driver.press("x")
        assert driver.query == ""


async def test_filters_by_mouse(state: StateBuilder) -> None:
    add_mixed_sessions(state)
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.click_text("kind all")
        await driver.click_text(" cron  ")
        assert driver.query == "kind:cron"
        assert "Fresh" not in driver.sidebar_text


async def test_sessions_can_be_sorted(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("long " * 500, label="Big")
    state.jsonl.create_chat_with_turns("short", label="Small")
    async with run_browser(state) as driver:
        await driver.press("ctrl+s", "S", *"j" * SORT_KEYS.index("size"), "enter")
        assert driver.sidebar_text.index("Big") < driver.sidebar_text.index("Small")


async def test_keys_wait_for_the_end_of_a_partial_session_list(state: StateBuilder, monkeypatch) -> None:
    monkeypatch.setattr("oc_tui.ui.browser_query.PARTIAL_SESSION_COUNT", 1)
    for label in ("Bravo", "Alpha", "Charlie"):
        state.jsonl.create_chat_with_turns(f"about {label}", label=label)
    async with run_browser(state) as driver:
        await driver.press("ctrl+s", "S", *"j" * SORT_KEYS.index("title"), "enter", "G")
        assert driver.viewer.session.title == "Charlie"
        assert driver.sidebar_text.index("Alpha") < driver.sidebar_text.index("Bravo")


async def test_first_hits_are_shown_before_the_viewer_and_keys_wait_for_it(state, block_calls) -> None:
    state.jsonl.create_chat_with_turns("set up the proxy").add_command(COMMAND, "syntax is ok")
    load_history(state)
    barrier = block_calls("oc_tui.ui.screens.results.create_hit_target")

    async def release_after_typing(driver) -> None:
        await driver.wait_until(lambda: driver.hit_rows)
        assert driver.viewer.session is None
        driver.post_keys("enter", "y")
        barrier.release()

    async with run_browser(state, "systemctl", on_start=release_after_typing) as driver:
        assert driver.clipboard == COMMAND


async def test_keys_still_wait_if_the_history_changes_during_a_partial_list(
    state, monkeypatch, block_calls
) -> None:
    monkeypatch.setattr("oc_tui.ui.browser_query.PARTIAL_SESSION_COUNT", 1)
    for label in ("Bravo", "Alpha", "Charlie"):
        state.jsonl.create_chat_with_turns(f"about {label}", label=label)
    async with run_browser(state) as driver:
        barrier = block_calls("oc_tui.ui.browser_query._list_sessions", lambda _, __, limit: limit is None)
        driver.post_keys("ctrl+s", "S", *"j" * SORT_KEYS.index("title"), "enter", "G")
        await driver.wait_until(lambda: barrier.call_count == 1)
        driver.app.history_signal.publish(None)
        await driver.wait_until(lambda: barrier.call_count >= 2)
        barrier.release()
        await driver.wait_until_idle()
        assert driver.viewer.session.title == "Charlie"


async def test_viewer_matches_the_cursor_if_the_history_changes_during_the_first_target(
    state, block_calls
) -> None:
    state.jsonl.create_chat_with_turns("a long text about some walnut and other things", label="Old")
    load_history(state)
    barrier = block_calls("oc_tui.ui.screens.results.create_hit_target")

    async def add_better_hit(driver) -> None:
        await driver.wait_until(lambda: barrier.call_count)
        state.jsonl.create_chat_with_turns("walnut", label="New")
        await driver.wait_until(lambda: driver.app.history.search("walnut").total == 2)
        barrier.release()

    async with run_browser(state, "walnut", on_start=add_better_hit) as driver:
        assert len(driver.hit_rows) == 2
        assert driver.viewer.session.id == driver.browser.hit_list.current_item.hit.session.id


async def test_choosing_a_session_narrows_the_hits_to_it(state: StateBuilder) -> None:
    add_mixed_sessions(state)
    async with run_browser(state, "kumquat", WIDE_SIZE) as driver:
        assert "3 hits in 2 sessions" in driver.get_lines()[0]
        await driver.press("ctrl+s", "j")
        assert len(driver.hit_rows) == 2
        assert "session:" in driver.query
        await driver.press("j")
        assert ["Fresh" in hit for hit in driver.hit_rows] == [True]
        await driver.press("g")
        assert (driver.query, len(driver.hit_rows)) == ("kumquat", 3)


async def test_sidebar_is_hidden_during_a_search_on_a_narrow_screen(state: StateBuilder) -> None:
    add_mixed_sessions(state)
    async with run_browser(state, "kumquat") as driver:
        assert not driver.sidebar_text
        await driver.press("ctrl+s")
        assert "Old pinned" in driver.sidebar_text
        await driver.press("ctrl+s")
        assert not driver.sidebar_text
        await driver.resize(100, 30)
        assert "Old pinned" in driver.sidebar_text


async def test_tab_cycles_focus_and_updates_the_footer(state: StateBuilder) -> None:
    add_mixed_sessions(state)
    async with run_browser(state, "kumquat", WIDE_SIZE) as driver:
        browser = driver.browser
        assert "^y copy" in driver.get_lines()[-1]
        for pane in (browser.hit_list, browser.viewer, browser.session_list, browser.search_input):
            await driver.press("tab")
            assert browser.focused is pane
        await driver.press("shift+tab")
        assert "f filters" in driver.get_lines()[-1]


async def test_every_screen_renders_at_any_size(state: StateBuilder) -> None:
    add_mixed_sessions(state)
    async with run_browser(state, "kumquat kind:x") as driver:
        for keys in ((), ("ctrl+s",), ("f1",), ("f1", "ctrl+r"), ("escape", "f2")):
            await driver.press(*keys)
            for size in ((30, 10), (5, 3), (201, 11)):
                await driver.resize(*size)
                assert len(driver.get_lines()) == size[1]


async def test_a_space_after_a_word_keeps_the_hits_and_the_cursor(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("walnut one", "walnut two", "walnut oil")
    async with run_browser(state) as driver:
        await driver.type_text("walnut", "down")
        result = driver.browser.state.result
        await driver.type_text(" ")
        assert driver.browser.state.result is result and driver.browser.hit_list.cursor_index == 1
        await driver.type_text("oil")
        assert len([row for row in driver.hit_rows if "≈" not in row]) == 1


async def test_clearing_the_query_lists_sessions_added_during_the_search(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("walnut", label="First")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.type_text("walnut")
        state.jsonl.create_chat_with_turns("walnut again", label="Second")
        await driver.wait_until("2 hits")
        await driver.press("ctrl+u")
        assert "Second" in driver.sidebar_text
