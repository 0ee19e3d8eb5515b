"""Times each action in the browser, once per process, so that no result is cached."""

import re
import statistics

from benchmarks.history_edits import ARCHIVED_TEXT, LARGE_OUTPUT_TEXT
from benchmarks.measurements import CLEAR_LINE, TYPED_QUERIES
from benchmarks.timed_terminal import TimedTerminal
from tests.terminal import DOWN, ENTER, PAGE_DOWN, encode_control_key

KEYSTROKE = "a key of a query"

_F1, _F2, _ROW_DOWN, _BACK_KEY = "\x1bOP", "\x1bOQ", encode_control_key("e"), encode_control_key("g")
# The key of each report screen, and the total that its first row shows once it has loaded.
_REPORT_SCREENS = {
    "activity": ("\x1b[17~", r"activity >.* [\d,]+\+? events?"),
    "files": ("\x1b[18~", r"files >.* [\d,]+\+? files?"),
    "jobs": ("\x1b[19~", r"jobs >.* [\d,]+\+? jobs?"),
}
RARE_PHRASE = '"not found"'
"""Its words are in thousands of messages, but seldom in a row."""
_QUERIES = {
    "one letter": "e",
    "CJK": "我们",
    "quoted": '"of the"',
    "misspelt": "govenrment peopel",
}
# The keys that lead up to a filter's last one, and how the sidebar shows it once it is set.
_FILTERS = {
    "kind": ("cj", ENTER, "kind (?!all)"),
    "agent": ("aG", ENTER, "agent (?!all)"),
    "date": (f"dG{ENTER}2026-06", ENTER, "date 2026-06"),
    "pinned": ("", "P", r"pinned \[x\]"),
    "archived": ("AG", ENTER, "archived only"),
}


def launch_browser(tool):
    """Return a browser that lists its sessions and is idle."""
    terminal = TimedTerminal(tool.browser, tool.env)
    try:
        terminal.measure_time_until(r"\d sessions", window=0.3)
        terminal.measure_last_change(window=1)
        terminal.measure_time_until_idle()
    except BaseException:
        terminal.__exit__()
        raise
    return terminal


def measure_actions(tool, history):
    """Return the milliseconds until the screen settled after each action, and the bytes that some sent."""
    with launch_browser(tool) as terminal:
        runner = _ScenarioRunner(terminal)
        runner.measure_typing()
        runner.measure_queries()
        runner.measure_filters()
        runner.measure_screens()
        runner.measure_viewer("the largest session", history.largest_session_case["text"])
        runner.measure_viewer("a compressed archive", ARCHIVED_TEXT)
        runner.measure_viewer("a 10 MB output", LARGE_OUTPUT_TEXT)
    return runner.times, runner.sent_bytes


def measure_time_to_appear(tool, history, append):
    """Return the milliseconds from appending a message until a viewer at the session's end shows it."""
    with launch_browser(tool) as terminal:
        _ScenarioRunner(terminal).press_keys(f"{history.largest_session_case['query']}{ENTER}G")
        terminal.restart_clock()
        append("has the numbatcourier arrived")
        return terminal.measure_time_until("numbatcourier")


class _ScenarioRunner:
    def __init__(self, terminal):
        self._terminal = terminal
        self.times, self.sent_bytes = {}, {}

    def press_keys(self, keys, expected=""):
        self._terminal.send_keys(keys)
        return self._wait_until_idle(expected)

    def _paste_query(self, query, expected=r" [1-9][\d,]*\+? hits? "):
        """Pasted, so that the time covers the whole query and not just its last letter."""
        self._terminal.paste(query)
        return self._wait_until_idle(expected)

    def _wait_until_idle(self, expected=""):
        """`expected` guards against timing a key that no longer does what it did."""
        elapsed_ms = self._terminal.measure_time_until_idle()
        if not self._terminal.matches_screen(expected):
            elapsed_ms = self._terminal.measure_time_until(expected, timeout=20)
        return elapsed_ms

    def measure_typing(self):
        keys = [(self.press_keys(key), self._terminal.bytes_sent) for key in TYPED_QUERIES[1]]
        self.times[KEYSTROKE] = statistics.median(
            elapsed_ms for elapsed_ms, _ in keys if elapsed_ms is not None
        )
        self.sent_bytes[KEYSTROKE] = statistics.median(sent_bytes for _, sent_bytes in keys)
        self._record_time_and_bytes("the next hit", DOWN)
        self.times["a page of hits"] = self.press_keys(PAGE_DOWN)
        self.times["hits by time"] = self.press_keys(encode_control_key("o"))
        self.press_keys(encode_control_key("o"))
        self.times["clear the query"] = self.press_keys(CLEAR_LINE)

    def _record_time_and_bytes(self, action, keys):
        self.times[action] = self.press_keys(keys)
        self.sent_bytes[action] = self._terminal.bytes_sent

    def measure_queries(self):
        for name, query in _QUERIES.items():
            self.times[f"query: {name}"] = self._paste_query(query)
            self.press_keys(CLEAR_LINE)
        self._terminal.paste(RARE_PHRASE)
        first_hits_ms = self._terminal.measure_time_until(r"\d\+? hits? ", window=0.05)
        self.times["query: a rare phrase, first hits"] = first_hits_ms
        self.times["query: a rare phrase, all hits"] = (
            self._terminal.measure_time_until_idle() or first_hits_ms
        )
        self.press_keys(CLEAR_LINE)

    def measure_filters(self):
        self.press_keys(encode_control_key("s"))
        self._record_time_and_bytes("sidebar: the next session", DOWN)
        for name, (leading_keys, last_key, expected_text) in _FILTERS.items():
            if leading_keys:
                self.press_keys(leading_keys)
            self.times[f"sidebar: filter by {name}"] = self.press_keys(last_key, expected_text)
            self.press_keys("x")
        self.press_keys("SG")
        self.times["sidebar: sort by title"] = self.press_keys(ENTER, "sort title")
        self.press_keys(f"Sg{ENTER}/", "sort recent")

    def measure_screens(self):
        self.times["commands screen"] = self.press_keys(encode_control_key("r"), r"[1-9][\d,]*\+? commands")
        self.times["commands screen: a query"] = self._paste_query("docker", "commands > docker")
        self.press_keys(encode_control_key("r"))
        self.times["stats screen"] = self.press_keys(_F2, "Cost by")
        self.times["stats screen: by month"] = self.press_keys("m", "Cost by month")
        self.press_keys(_F2)
        for name, (key, expected_text) in _REPORT_SCREENS.items():
            self.times[f"{name} screen"] = self.press_keys(key, expected_text)
            self.press_keys(key)
        self.times["help screen"] = self.press_keys(_F1)
        self.press_keys(f"{_BACK_KEY}/{CLEAR_LINE}", r"\d sessions")

    def measure_viewer(self, description, line):
        word = max(line.split(), key=len)
        in_hits_and_viewer = f"(?s){re.escape(line)}.*{re.escape(line)}"
        self.times[f"{description}: open a hit"] = self._paste_query(word, in_hits_and_viewer)
        self.press_keys(ENTER)
        self._record_time_and_bytes(f"{description}: PgDn", PAGE_DOWN)
        self._record_time_and_bytes(f"{description}: scroll one row", _ROW_DOWN)
        self.times[f"{description}: resize"] = self._get_maximum(
            self._resize_terminal(*size) for size in [(110, 32), (140, 40)]
        )
        self.times[f"{description}: t"] = self._get_maximum(self.press_keys("t") for _ in range(3))
        self.press_keys("g")
        self.times[f"{description}: G"] = self.press_keys("G")
        self.press_keys(f"/{CLEAR_LINE}")

    def _resize_terminal(self, columns, rows):
        self._terminal.resize(columns, rows)
        return self._wait_until_idle()

    def _get_maximum(self, elapsed_times):
        return max(filter(None, elapsed_times), default=None)
