"""Measures when the screen of a full-screen program changes."""

import os
import re
import time

from benchmarks.procfs import is_running, list_children, read_cpu_ticks, read_megabytes, read_peak_megabytes
from tests.terminal import Terminal

# The clock starts when this shell reads a line, so the cost of setting up the terminal is not counted.
_START_SCRIPT = 'printf ready; read _; exec "$@"'
_IDLE_SECONDS = 0.1
_MAX_IDLE_TICKS = 1


class _OutputRecorder(list):
    """Replaces the terminal emulator during a measurement, because emulation is slow."""

    def feed(self, chunk):
        self.append((time.perf_counter(), chunk))


class TimedTerminal(Terminal):
    """A terminal whose times, in milliseconds, count from the launch or from the last key or resize."""

    def __init__(self, command, env):
        variables = [f"{name}={value}" for name, value in (env | {"TERM": "xterm-256color"}).items()]
        super().__init__(
            "env", "-i", *variables, "sh", "-c", _START_SCRIPT, "sh", *command, columns=140, rows=40
        )
        self.wait_until("ready")
        self._emulator, self._stream = self._stream, _OutputRecorder()
        self._screen.reset()
        self.send_keys("\n")

    def __exit__(self, *error):
        children = list_children(self.process.pid)
        super().__exit__(*error)
        # An indexer that is still finishing would slow down whatever is timed next.
        deadline = time.monotonic() + 10
        while any(map(is_running, children)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def restart_clock(self):
        self._start_time, self._bytes_before = time.perf_counter(), len(self.raw)

    def send_keys(self, keys):
        self.restart_clock()
        super().send_keys(keys)

    def paste(self, text):
        self.send_keys(f"\x1b[200~{text}\x1b[201~")

    def resize(self, columns, rows):
        super().resize(columns, rows)
        self.restart_clock()

    @property
    def bytes_sent(self):
        return len(self.raw) - self._bytes_before

    def matches_screen(self, pattern):
        return re.search(pattern, self.get_text()) is not None

    def measure_time_until(self, pattern, window=0.6, timeout=120):
        """Return when the screen first matched a regular expression."""
        while time.perf_counter() - self._start_time < timeout:
            self._record_output(window)
            if times := [elapsed_ms for elapsed_ms in self._replay_output() if self.matches_screen(pattern)]:
                return times[0]
        raise TimeoutError(f"pattern {pattern!r} did not match within {timeout} s:\n{self.get_text()}")

    def measure_last_change(self, window):
        """Return when the screen last changed in the next `window` seconds; None if it did not."""
        self._record_output(window)
        return self._find_last_change()

    def measure_steady_typing(self, keys, interval_seconds):
        """Return when the screen last changed between each key and the next, or else the interval."""
        recordings = []
        for key in keys:
            self.send_keys(key)
            self._record_output(interval_seconds)
            recordings.append((self._start_time, self._stream))
            self._stream = _OutputRecorder()
        times = []
        for start_time, stream in recordings:
            self._start_time, self._stream = start_time, stream
            times.append(self._find_last_change() or interval_seconds * 1000)
        return times

    def measure_time_until_idle(self, timeout=120):
        """Like `measure_last_change`, but waits for as long as the program writes or computes."""
        while time.perf_counter() - self._start_time < timeout:
            chunks, ticks = len(self._stream), read_cpu_ticks(self.process.pid)
            self._record_output(_IDLE_SECONDS)
            recent_time = time.perf_counter() - _IDLE_SECONDS / 2
            writing = len(self._stream) > chunks and self._stream[-1][0] > recent_time
            if not writing and read_cpu_ticks(self.process.pid) - ticks <= _MAX_IDLE_TICKS:
                return self._find_last_change()
        raise TimeoutError(f"process {self.process.pid} was not idle within {timeout} s")

    def read_peak_memory(self):
        """Return the peak MB of the program, and of its largest child (0 without one)."""
        return read_peak_megabytes(self.process.pid), max(
            map(read_peak_megabytes, list_children(self.process.pid)), default=0
        )

    def read_anonymous_memory(self):
        """Return the resident MB of the program, excluding mapped files."""
        return read_megabytes(self.process.pid, "RssAnon")

    def read_total_cpu_seconds(self):
        """Return the CPU time of the program and its running children."""
        ticks = sum(map(read_cpu_ticks, [self.process.pid, *list_children(self.process.pid)]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def _record_output(self, seconds):
        deadline = time.perf_counter() + seconds
        while (remaining_seconds := deadline - time.perf_counter()) > 0:
            self.read(remaining_seconds)
        if self.process.poll() is not None:
            self._find_last_change()
            raise EOFError(f"the program ended on this screen:\n{self.get_text()}")

    def _replay_output(self):
        """Draw the recorded output, and yield the time of each piece after it is drawn."""
        chunks, self._stream = self._stream, _OutputRecorder()
        for arrival_time, chunk in chunks:
            self._emulator.feed(chunk)
            yield (arrival_time - self._start_time) * 1000

    def _find_last_change(self):
        before, changed = self.get_lines(), None
        for elapsed_ms in self._replay_output():
            if (now := self.get_lines()) != before:
                before, changed = now, elapsed_ms
        return changed
