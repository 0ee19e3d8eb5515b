"""The text of the viewer at two sizes. After an intended change, run pytest with `--snapshot-update`."""

import json

import pytest

from tests.builder import DAY
from tests.ui.support import run_browser
from tests.ui.transcript.support import add_tool_call

# Each view continues from the previous one. The `?` cancels the hints.
KEYS_BY_VIEW = {
    "markdown": "g",
    "hints": "c",
    "source": "?m",
    "tools": "mtJ",
    "usage": "tt$G",
}

REPLY = """\
## Options
Use **one** of these, *not* both. See [the guide](https://a.example/guide) and `Vec<T>`.

| Store | Size | 说明 |
|---|--:|---|
| `sqlite` | 12 MB | 单个文件，无需服务，适合小型部署，也方便备份和迁移到别的机器上去 |
| postgres | 340 MB | A separate service that is already running on this host |

1. Stop the fetcher:
   ```bash
   systemctl stop fetcher  # takes a second
   ```
   - then check `/var/log/fetcher.log`

> Keep the old file until the import has finished."""


def add_session(state):
    with state.jsonl.create_chat(at="2020-03-02 09:00", label="Feed reader").batch() as chat:
        chat.add_user_message("Which store should the feed reader use?")
        chat.add_reply(REPLY)
        chat.clock_ms += DAY
        chat.add_user_message("Switch to SQLite.")
        patch = "--- a\n+++ a\n@@ -4,2 +4,2 @@\n [store]\n-engine = 'postgres'\n+engine = 'sqlite'\n"
        add_tool_call(chat, "edit", "Replaced.", {"patch": patch}, path="reader.toml")
        add_tool_call(chat, "write", "Wrote.", path="migrate.py", content="import sqlite3\n\nprint('done')\n")
        results = [{"title": "Migrating", "url": "https://a.example/m", "snippet": "Dump, then load."}]
        add_tool_call(chat, "web_search", json.dumps({"results": results}), query="postgres to sqlite")
        chat.add_command("python migrate.py", "database is locked", exit_code=1)
        chat.add_reply("The import failed: the fetcher still holds the lock.")


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
async def test_viewer(state, size, snapshot):
    add_session(state)
    async with run_browser(state, size=size) as driver:
        await driver.press("enter", "z")
        for name, keys in KEYS_BY_VIEW.items():
            await driver.press(*keys)
            rows = driver.get_content_lines(driver.viewer)
            assert "\n".join(row.rstrip() for row in rows) == snapshot(name=name)
