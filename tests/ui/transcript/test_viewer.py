"""The transcript viewer in the browser, driven by keys and mouse."""

import threading

from textual import events

from oc_tui.history import Transcript
from tests.builder import DAY
from tests.test_config import write_config
from tests.ui.support import SECRET, WIDE_SIZE, run_browser
from tests.ui.transcript.support import add_tool_call


def create_long_chat(store, turn_count=60):
    with store.create_chat(label="Long").batch() as chat:
        for turn in range(turn_count):
            chat.add_user_message(f"question q{turn:02}x")
            chat.add_command(f"make target{turn:02}", f"built b{turn:02}x\nsecond line")
            chat.add_reply(f"answer a{turn:02}x " + "and so on " * 12)
    return chat


async def test_t_cycles_tool_calls_between_line_full_and_hidden(state):
    chat = state.jsonl.create_chat_with_turns("build it")
    chat.add_command("make all", "it broke", exit_code=2, cwd="/srv/app")
    chat.add_reply("Sorry.")
    async with run_browser(state) as driver:
        call = next(line for line in driver.viewer_text.split("\n") if "make all" in line)
        assert "✗ exit 2" in call
        assert "it broke" not in driver.viewer_text
        await driver.press("ctrl+t")
        assert all(text in driver.viewer_text for text in ("in /srv/app", "make all", "it broke"))
        await driver.press("enter", "t")
        assert "make all" not in driver.viewer_text
        await driver.press("t", "k", "enter")
        assert "it broke" in driver.viewer_text


async def test_hit_in_hidden_block_expands_only_that_block(state):
    chat = create_long_chat(state.jsonl)
    chat.add_reply("Yes.", thinking="pondering deeply")
    chat.add_reply("No.", thinking="musing idly")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.press("ctrl+t", "ctrl+t", *"b30x")
        assert "built b30x" in driver.cursor_text
        assert "target31" not in driver.viewer_text
        await driver.press("ctrl+u", *"pondering")
        assert "pondering" in driver.cursor_text
        assert "musing" not in driver.viewer_text
        await driver.press("enter", "T", "G")
        assert "musing" in driver.viewer_text


async def test_heartbeats_are_collapsed_unless_they_have_a_reply(state):
    chat = state.jsonl.create_chat_with_turns("hello")
    for _ in range(5):
        chat.add_heartbeat()
    chat.add_heartbeat("The disk is full")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        assert "6 heartbeats" in driver.viewer_text
        assert "The disk is full" in driver.viewer_text
        assert "HEARTBEAT_OK" not in driver.viewer_text
        await driver.press("enter", "H")
        assert "HEARTBEAT_OK" in driver.viewer_text
        await driver.press("H", "k", "enter")
        assert "HEARTBEAT_OK" in driver.viewer_text


async def test_images_branches_errors_and_resets_are_labeled(state):
    chat = state.sqlite.create_chat("main")
    first = chat.add_user_message(
        [{"type": "text", "text": "look"}, {"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    )
    chat.add_reply("a wrong turn")
    chat.branch_from(first)
    chat.add_failed_reply("rate limit reached")
    chat.add_compaction("the story so far")
    chat.reset().add_user_message("afresh")
    state.sqlite.add_pending_input(chat, "never mind", "cancelled")
    async with run_browser(state, size=WIDE_SIZE) as driver:
        labels = (
            "image",
            "abandoned branch",
            "rate limit reached",
            "── compaction",
            "the story so far",
            "── reset",
            "cancelled",
        )
        assert [label for label in labels if label not in driver.viewer_text] == []


async def test_history_text_is_never_markup(state):
    text = "list[int] [/foo] [bold]x <tag>y</tag> __init__ Vec<T>"
    state.jsonl.create_chat_with_turns(text, label="[/b] [red]title")
    async with run_browser(state, "init", WIDE_SIZE) as driver:
        assert text in driver.viewer_text
        assert "[/b] [red]title" in driver.sidebar_text


async def test_navigation_by_block_turn_page_start_and_end(state):
    create_long_chat(state.jsonl)
    async with run_browser(state) as driver:
        await driver.press("enter", "g")
        assert "q00x" in driver.cursor_text
        await driver.press("j")
        assert "target00" in driver.cursor_text
        await driver.press("J", "J")
        assert "q02x" in driver.cursor_text
        await driver.press("K", "up")
        assert "a00x" in driver.cursor_text
        await driver.press("pagedown", "pagedown")
        assert "a00x" not in driver.viewer_text
        assert driver.cursor_text
        await driver.press("G")
        assert "a59x" in driver.cursor_text
        await driver.send_mouse(events.MouseScrollUp, 10, 10)
        assert "a59x" not in driver.viewer_text


async def test_j_scrolls_a_long_reply_to_its_end(state):
    state.jsonl.create_chat_with_turns("go", "\n".join(f"row{number:02}" for number in range(60)), "thanks")
    async with run_browser(state) as driver:
        await driver.press("enter", "g")
        displayed_text = ""
        while "thanks" not in driver.cursor_text:
            await driver.press("j")
            displayed_text += driver.viewer_text
        assert all(f"row{number:02}" in displayed_text for number in range(60))


async def test_cursor_position_survives_toggles_and_resize(state):
    create_long_chat(state.jsonl)
    async with run_browser(state, "a30x") as driver:
        await driver.press("enter", "j")
        position = driver.find_text("q31x")
        for _ in range(3):
            await driver.press("t")
            assert driver.find_text("q31x") == position
        await driver.resize(130, 50)
        assert "q31x" in driver.cursor_text


async def test_hit_at_end_of_large_output_and_long_line(state):
    chat = state.jsonl.create_chat_with_turns("dump it")
    chat.add_command("cat log", "a line of the log\n" * 150_000 + "wombat")
    chat.add_command("cat blob", "0123456789," * 250_000 + "numbat")
    async with run_browser(state, "wombat") as driver:
        assert "wombat" in driver.cursor_text
        await driver.press("ctrl+u", *"numbat", "enter")
        assert "numbat" in driver.find_styled_text("hit")[-1]
        await driver.press("pageup", "y")
        assert len(driver.clipboard) == 2_750_006


async def test_new_messages_scroll_only_when_following_the_end(state, store):
    chat = create_long_chat(store)
    async with run_browser(state, size=WIDE_SIZE) as driver:
        chat.add_user_message("just in")
        await driver.wait_until(lambda: "just in" in driver.viewer_text)
        await driver.press("enter", "pageup", "pageup")
        initial_text = driver.viewer_text
        chat.add_user_message("and more")
        store.create_chat_with_turns("hi", label="Newcomer")
        await driver.wait_until("Newcomer")
        assert driver.viewer_text == initial_text


async def test_scroll_position_survives_when_earlier_messages_are_removed(state):
    chat = create_long_chat(state.jsonl)
    async with run_browser(state, "a30x") as driver:
        await driver.press("enter")
        initial_text = driver.viewer_text
        del chat.entries[1:41]
        chat.entries[1]["parentId"] = None
        chat.save()
        await driver.wait_until("/200")
        assert driver.viewer_text == initial_text


async def test_clicked_position_survives_an_update(state):
    chat = create_long_chat(state.jsonl)
    async with run_browser(state, "a30x", WIDE_SIZE) as driver:
        await driver.click_text("q32x")
        chat.add_user_message("just in")
        await driver.wait_until("/241")
        assert "q32x" in driver.cursor_text


async def test_copy_block_message_and_selected_lines(state):
    long_line = "a long line that wraps " * 8 + "here"
    reply = f"First.\n{long_line}\nThird.\n```py\n\tx = 1\n```\nLast."
    state.jsonl.create_chat_with_turns("go", reply)
    async with run_browser(state) as driver:
        await driver.press("enter", "k", "y")
        assert driver.clipboard == "\tx = 1"
        await driver.press("Y")
        assert driver.clipboard == reply
        await driver.press("k", "v", "j", "y")
        assert driver.clipboard == f"First.\n{long_line}"
        await driver.press("v", "k", "k", "y")
        assert driver.clipboard == f"go\n\nFirst.\n{long_line}"
        assert driver.viewer.selection is None


async def test_mouse_selects_source_text(state):
    text = "漢字 start " + "wrapped words " * 10 + "finish here /etc/nginx.conf"
    state.jsonl.create_chat_with_turns("go", text)
    async with run_browser(state) as driver:
        (x, y), (end_x, end_y) = driver.find_text("start"), driver.find_text("finish")
        await driver.send_mouse(events.MouseDown, x, y)
        await driver.send_mouse(events.MouseMove, end_x + 5, end_y)
        await driver.send_mouse(events.MouseUp, end_x + 5, end_y)
        assert driver.clipboard == text[text.index("start") : text.index(" here")]
        await driver.click_text("nginx", times=2)
        assert driver.clipboard == "/etc/nginx.conf"


async def test_click_expands_a_call(state):
    state.jsonl.create_chat_with_turns("go").add_command("make all", "made it")
    async with run_browser(state) as driver:
        await driver.click_text("make all")
        assert "made it" in driver.viewer_text


async def test_find_steps_through_matches_in_one_session(state):
    state.jsonl.create_chat_with_turns("wombat elsewhere")
    state.jsonl.create_chat_with_turns(
        "wombat first", "filler\n" * 50 + "wombat second\n" + "filler\n" * 50 + "wombat third", "end"
    )
    async with run_browser(state) as driver:
        await driver.press("enter", "g", "f", *"wombat")
        assert "1 of 2 messages" in driver.screen_text
        await driver.press("enter")
        for expected in ("second", "third", "first"):
            await driver.press("n")
            assert f"wombat {expected}" in driver.cursor_text
        await driver.press("escape")
        assert driver.find_styled_text("hit") == []


MARKDOWN_REPLY = "## Plan\nUse **the `wombat` flag** now.\n\n| Name | 数量 |\n|---|--:|\n| quokka | 3 |"


async def test_m_switches_between_rendered_markdown_and_source(state):
    state.jsonl.create_chat_with_turns("go", MARKDOWN_REPLY)
    async with run_browser(state, "wombat") as driver:
        assert "Use the wombat flag now." in driver.viewer_text
        assert "quokka │    3" in driver.viewer_text
        assert driver.find_styled_text("hit")[-1] == "wombat"
        await driver.press("enter", "y")
        assert driver.clipboard == MARKDOWN_REPLY
        await driver.press("m")
        assert all(line in driver.viewer_text for line in MARKDOWN_REPLY.split("\n"))


async def test_drag_over_rendered_markdown_copies_its_source(state):
    state.jsonl.create_chat_with_turns("go", MARKDOWN_REPLY)
    async with run_browser(state) as driver:
        start, (end_x, end_y) = driver.find_text("Use the"), driver.find_text("quokka")
        await driver.send_mouse(events.MouseDown, *start)
        await driver.send_mouse(events.MouseMove, end_x + 5, end_y)
        await driver.send_mouse(events.MouseUp, end_x + 5, end_y)
        assert driver.clipboard == MARKDOWN_REPLY.removeprefix("## Plan\n").removesuffix(" | 3 |")


async def test_hit_in_a_long_table_is_centered(state):
    rows = [f"| row{number} | **{'wombat' if number == 70 else 'other'}** |" for number in range(150)]
    state.jsonl.create_chat_with_turns("go", "\n".join(["| a | b |", "|---|---|", *rows]))
    async with run_browser(state, "wombat") as driver:
        lines = driver.viewer_text.split("\n")
        assert "row70  │ wombat" in lines[len(lines) // 2]


async def test_settings_choose_the_initial_tool_and_markdown_modes(state):
    write_config('[viewer]\ntools = "full"\nmarkdown = "source"')
    chat = state.jsonl.create_chat_with_turns("go", "**bold**")
    chat.add_command("make all", "made it")
    async with run_browser(state) as driver:
        assert "**bold**" in driver.viewer_text
        assert "made it" in driver.viewer_text


async def test_metadata_is_collapsed_until_enter_and_capital_m_shows_the_turn_as_stored(state):
    stored_text = (
        'Conversation info (untrusted metadata):\n```json\n{"chat": "numbat"}\n```\n\n**hello** there'
    )
    state.jsonl.create_chat_with_turns(stored_text)
    async with run_browser(state, size=WIDE_SIZE) as driver:
        assert "▸ metadata" in driver.viewer_text
        assert "numbat" not in driver.viewer_text
        await driver.press("enter", "enter")
        assert "numbat" in driver.viewer_text
        await driver.press("enter", "Y")
        assert "numbat" not in driver.viewer_text
        assert driver.clipboard.strip() == "**hello** there"
        await driver.press("M", "y")
        assert all(line in driver.viewer_text for line in ["as stored", *stored_text.split("\n")])
        assert driver.clipboard == stored_text
        await driver.press("M")
        assert "numbat" not in driver.viewer_text


async def test_hit_in_an_edit_is_shown_in_its_diff_and_capital_m_shows_the_arguments(state):
    add_tool_call(
        state.jsonl.create_chat_with_turns("go"),
        "edit",
        path="SOUL.md",
        oldText="be brief",
        newText="be a wombat",
    )
    async with run_browser(state, "wombat") as driver:
        assert "edit  SOUL.md +1 −1" in driver.viewer_text
        assert "+ be a wombat" in driver.cursor_text
        await driver.press("enter", "M")
        assert "newText: be a wombat" in driver.viewer_text


async def test_y_on_a_read_copies_only_the_file_and_code_is_colored(state):
    content = "import os\n\n\tprint('é')\n"
    add_tool_call(
        state.jsonl.create_chat_with_turns("go"),
        "read",
        content,
        {"kind": "text", "content": content},
        path="a.py",
    )
    async with run_browser(state) as driver:
        await driver.press("enter", "y")
        assert driver.clipboard == content
        await driver.press("enter")
        await driver.wait_until(lambda: "import" in driver.find_styled_text("keyword"))


async def test_copied_code_block_has_no_invisible_characters(state):
    state.jsonl.create_chat_with_turns("go", "```sh\nrm\u200b -r \u2066build\n```")
    async with run_browser(state) as driver:
        await driver.press("enter", "y")
        assert driver.clipboard == "rm -r build"
        assert "invisible characters removed" in driver.screen_text


async def test_dollar_shows_usage_per_turn_and_labels_estimates(state):
    write_config('[prices."acme/large"]\ninput = 1000.0\noutput = 2000.0')
    chat = state.jsonl.create_chat_with_turns("first")
    chat.add_command("make all", cost=0.25, tokens=(100, 20, 3000))
    chat.add_reply("Done.", cost=0.25, tokens=(100, 20, 3000))
    chat.add_user_message("second")
    chat.add_reply("Again.", cost=None, tokens=(100, 20, 0))
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.press("enter", "$")
        assert [
            line.partition("┊ ")[2].rstrip() for line in driver.viewer_text.split("\n") if "┊" in line
        ] == [
            "tokens    6.2k: in 200, out 40, cache read 6.0k",
            "cost      $0.50",
            "tokens    120: in 100, out 20",
            "estimated ~$0.14: in $0.10, out $0.04",
        ]
        await driver.press("$")
        assert "┊" not in driver.viewer_text


async def test_hint_labels_copy_urls_paths_code_addresses_and_hashes(state):
    url = "https://a.example/" + "segment/" * 12 + "end?q=1"
    tokens = [
        url,
        "/etc/nginx/nginx.conf",
        "make all",
        "10.0.0.1:443",
        "ops@a.example",
        "3c92f1fa",
        f"k={SECRET}",
    ]
    chat = state.jsonl.create_chat_with_turns(
        "go", "See {}, then {}. Run `{}` on {} as {} at {} with `{}`.".format(*tokens)
    )
    add_tool_call(chat, "write", path="/srv/" + "directory/" * 12 + "notes.md", content="x")
    async with run_browser(state) as driver:
        await driver.press("enter")
        copied_texts = []
        for label in "asdfjklg":
            await driver.press("c", label)
            copied_texts.append(driver.clipboard)
        assert copied_texts == [*tokens, "/srv/" + "directory/" * 12 + "notes.md"]
        unlabeled_text = driver.viewer_text
        await driver.press("c")
        assert "s/etc/nginx" in driver.viewer_text
        assert SECRET[14:22] not in driver.screen_text
        await driver.press("escape")
        assert driver.viewer_text == unlabeled_text
        assert driver.viewer.has_focus


async def test_dragging_the_scrollbar_scrolls_and_copies_nothing(state):
    create_long_chat(state.jsonl)
    async with run_browser(state) as driver:
        region = driver.viewer.region
        x, top_y, bottom_y = region.right - 1, region.y + 1, region.bottom - 2
        await driver.send_mouse(events.MouseDown, x, bottom_y)
        await driver.send_mouse(events.MouseMove, x, (top_y + bottom_y) // 2)
        assert 100 < driver.viewer.message_index < 140
        await driver.send_mouse(events.MouseMove, x - 5, top_y)
        await driver.send_mouse(events.MouseUp, x - 5, top_y)
        assert "q00x" in driver.cursor_text
        assert driver.clipboard == ""


def create_chat_over_days(store):
    with store.create_chat(at="2026-03-01 12:00", label="Days").batch() as chat:
        for day in range(1, 6):
            for turn in range(8):
                chat.add_user_message(f"day{day} turn{turn}")
                chat.add_command(f"deploy {day}{turn}", "it broke", exit_code=int((day, turn) == (2, 3)))
                chat.add_reply("ok")
            chat.add_heartbeat()
            chat.clock_ms += DAY
        chat.add_compaction(f"the story so far {SECRET}")
    return chat


async def test_outline_filters_jumps_and_can_be_undone(store):
    create_chat_over_days(store)
    async with run_browser(store.state) as driver:
        await driver.press("enter", "O")
        assert all(
            text in driver.screen_text
            for text in ("40 prompts · 1 failure", "2026-03-05 Thursday", "compaction")
        )
        assert "heartbeat" not in driver.screen_text
        assert SECRET[14:22] not in driver.screen_text
        await driver.type_text("turn5 03-03", "enter")
        assert "day3 turn5" in driver.cursor_text
        await driver.type_text("Ofail")
        assert "exec deploy 23" in driver.screen_text
        assert "turn" not in driver.screen_text
        await driver.press("enter")
        assert "it broke" in driver.cursor_text
        await driver.press("[")
        assert "day3 turn5" in driver.cursor_text
        await driver.press("O", "down", "enter")
        assert "day3 turn6" in driver.cursor_text
        await driver.type_text("Onothing", "enter")
        assert "No entry matches" in driver.screen_text
        await driver.press("escape")
        assert "day3 turn6" in driver.cursor_text


async def test_date_filter_opens_the_session_at_that_date(state):
    create_chat_over_days(state.jsonl)
    async with run_browser(state, "on:2026-03-03") as driver:
        assert "day3 turn0" in driver.cursor_text


async def test_stars_and_cost_are_drawn_for_a_hit_and_after_scrolling(state):
    create_long_chat(state.jsonl)
    async with run_browser(state, "q00x") as driver:
        await driver.press("enter", "*")
        assert "★you" in driver.viewer_text
        await driver.press("/", "ctrl+u", *"a59x", "enter")
        assert "★" not in driver.viewer_text
        assert "$1.20" in driver.screen_text
        await driver.press("g")
        assert "★you" in driver.viewer_text


async def test_title_names_the_call_while_its_header_is_above_the_screen(state):
    state.jsonl.create_chat_with_turns("go", label="Logs").add_command(
        f"KEY={SECRET} cat log", "line\n" * 90 + "wombat\n" + "line\n" * 90
    )
    async with run_browser(state, "wombat", WIDE_SIZE) as driver:
        assert "Logs › exec KEY=" in driver.screen_text
        assert SECRET[14:22] not in driver.screen_text
        await driver.press("enter", "g")
        assert "›" not in driver.screen_text


async def test_expanding_a_call_in_the_last_row_scrolls_to_its_output(state):
    create_long_chat(state.jsonl).add_command("make last", "one\ntwo\nthe end")
    async with run_browser(state) as driver:
        await driver.press("enter", "enter")
        assert "make last" in driver.cursor_text
        assert "the end" in driver.viewer_text


async def test_ui_thread_reads_no_message(state, monkeypatch):
    create_long_chat(state.jsonl, turn_count=200)
    reading_threads, get_message = set(), Transcript.__getitem__

    def record_thread(transcript, message_index):
        reading_threads.add(threading.current_thread())
        return get_message(transcript, message_index)

    monkeypatch.setattr(Transcript, "__getitem__", record_thread)
    async with run_browser(state, size=WIDE_SIZE) as driver:
        await driver.type_text(
            "a99x", "enter", *["pagedown"] * 12, "g", "J", "j", "enter", "t", "t", "G", "K", "v", "k", "y"
        )
    assert reading_threads
    assert threading.main_thread() not in reading_threads
