"""No sequence of keys, clicks and resizes crashes the browser or misaligns its screen."""

import os
import random

import pytest
from textual import events

from oc_tui.demo import create_demo_state
from oc_tui.ui.app import OcTuiApp
from oc_tui.ui.keymap import list_binding_sections
from tests.ui.support import run_browser

EXCLUDED_KEYS = {"q", "ctrl+q", "ctrl+c", "ctrl+z", "e", "colon", "ctrl+l"}
KEYS = sorted(
    {
        key
        for section in list_binding_sections(OcTuiApp)
        for binding in section.list_bindings()
        for key in binding.key.split(",")
    }
    - EXCLUDED_KEYS
)
FREQUENT_KEYS = ["enter", "tab", "down", "j", "escape", "ctrl+u", "v"]
QUERIES = [
    *("nginx", "ba", "证书", '"a b', "in:output e", "kind:cron"),
    *("is:error", "session:", "!", "zzz", "is:heartbeat"),
]
MOUSE_GESTURES = [
    [events.MouseDown, events.MouseUp],
    [events.MouseDown, events.MouseMove, events.MouseUp],
    [events.MouseScrollDown],
    [events.MouseScrollUp],
]
SEEDS = range(int(os.environ.get("OC_TUI_RANDOM_SEEDS", "3")))


@pytest.mark.parametrize("seed", SEEDS)
async def test_random_input(seed):
    rng = random.Random(seed)
    async with run_browser(create_demo_state(), size=(110, 30)) as driver:
        for _ in range(150):
            width, height = driver.app.size
            choice = rng.random()
            if choice < 0.07:
                await driver.press("/", "ctrl+u")
                await driver.paste_text(rng.choice(QUERIES))
            elif choice < 0.25:
                for event_class in rng.choice(MOUSE_GESTURES):
                    # The last row is the footer, whose keys can export a file.
                    await driver.send_mouse(event_class, rng.randrange(width), rng.randrange(height - 1))
            elif choice < 0.27:
                await driver.resize(rng.randrange(25, 150), rng.randrange(8, 50))
            else:
                await driver.press(*rng.choices(FREQUENT_KEYS if choice < 0.5 else KEYS, k=rng.randint(1, 3)))
            assert driver.app.return_code is None
            assert len(driver.get_lines()) == driver.app.size.height
