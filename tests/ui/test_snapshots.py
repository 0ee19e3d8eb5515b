"""The text of each screen at two sizes. After an intended change, run pytest with `--snapshot-update`."""

from types import SimpleNamespace

import pytest

from oc_tui.ui.screens import details
from tests.engine.support import load_history
from tests.ui.support import run_browser

KEYS_BY_SCREEN = {
    "sessions": [],
    "search": [*"nginx"],
    "viewer": ["enter", "t", "g"],
    "zoom": [*"nginx", "f9"],
    "filters": ["ctrl+s", "f"],
    "outline": ["enter", "O"],
    "commands": ["ctrl+r", "ctrl+o"],
    "stats": ["f2"],
    "activity": [*"on:2024-03-12", "f6"],
    "files": ["f7"],
    "jobs": ["f8"],
    "help": ["f1"],
    "palette": ["ctrl+l"],
    "find": ["ctrl+f", *"nginx"],
    "prompt": ["enter", "r"],
    "details": ["enter", "i"],
    "export": ["enter", "e"],
}


def add_sessions(state):
    """All dates are in 2024, so every label has its year and none depends on the current time."""
    for day in (10, 11):
        run = state.jsonl.create_chat(f"cron:job1:run:{day}", at=f"2024-03-{day}T03:00")
        run.add_cron_prompt("job1", "Nightly backup", "Back up /srv")
        run.add_reply("Backup finished", cost=0.02)
    state.jsonl.create_chat_with_turns(
        "证书什么时候过期？", "nginx 的证书在五月过期。", label="证书", at="2024-03-11T09:00"
    )
    chat = state.jsonl.create_chat_with_turns(
        "Put the blog behind nginx", label="Reverse proxy", at="2024-03-12T10:00"
    )
    call = chat.build_tool_call(
        "write", path="/etc/nginx/blog.conf", content="server {\n  listen 443 ssl;\n}\n"
    )
    chat.add_reply("", call)
    chat.add_tool_result(call, "Successfully wrote 30 bytes to /etc/nginx/blog.conf")
    chat.add_command("nginx -t", "unknown directive", exit_code=1)
    chat.add_command("systemctl reload nginx", "")
    chat.add_reply("**Done.** nginx serves:\n\n| host | port |\n|---|---|\n| blog | 443 |", cost=0.25)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
@pytest.mark.parametrize("screen_name", KEYS_BY_SCREEN)
async def test_screen(state, screen_name, size, snapshot, monkeypatch):
    monkeypatch.setattr("oc_tui.ui.browser_query.time", SimpleNamespace(perf_counter=lambda: 0))
    list_details = details.list_session_details
    monkeypatch.setattr(
        details,
        "list_session_details",
        lambda *arguments: [
            (name, text.replace(str(state.root), "STATE")) for name, text in list_details(*arguments)
        ],
    )
    add_sessions(state)
    if size == (160, 45):  # With an index, the first result precedes the first layout.
        load_history(state)
    async with run_browser(state, size=size) as driver:
        await driver.press(*KEYS_BY_SCREEN[screen_name])
        if screen_name == "palette":  # It fills its list in batches, on a timer.
            await driver.wait_until("Previous hit")
            await driver.wait_until_idle()
        assert "\n".join(line.rstrip() for line in driver.get_lines()) == snapshot
