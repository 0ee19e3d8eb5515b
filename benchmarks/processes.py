"""Runs a command and measures its time and memory."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from benchmarks.procfs import list_descendants, read_megabytes

PATH = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"

# Linux counts a parent's memory in the peak of its child, so the parent has to be a small one.
_MEASURE_SCRIPT = """
import os, sys, time
started = time.perf_counter()
silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silent), 0)
print(time.perf_counter() - started, usage.ru_maxrss // 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def log_progress(text):
    print(f"[{time.strftime('%H:%M:%S')}] {text}", file=sys.stderr, flush=True)


def run_command(command, env, statuses=(0, 1)):
    """Return wall seconds and standard output. Every tool exits with status 1 for no match."""
    started = time.perf_counter()
    result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    seconds = time.perf_counter() - started
    if result.returncode not in statuses:
        raise RuntimeError(f"status {result.returncode} from {command}: {result.stderr[-2000:]!r}")
    return seconds, result.stdout.decode(errors="replace")


@contextmanager
def sample_anonymous_memory():
    """Yield a list that receives, twice a second, the anonymous MB of the largest descendant process."""
    samples, is_finished = [0], threading.Event()

    def collect_samples():
        while not is_finished.wait(0.5):
            samples.extend(read_megabytes(pid, "RssAnon") for pid in list_descendants(os.getpid()))

    thread = threading.Thread(target=collect_samples)
    thread.start()
    try:
        yield samples
    finally:
        is_finished.set()
        thread.join()


def measure_peak_memory(command, env):
    """Return wall seconds, and the peak MB of the largest process."""
    seconds, peak_memory = run_command(
        [sys.executable, "-ISc", _MEASURE_SCRIPT, *command], env, statuses=(0,)
    )[1].split()
    return float(seconds), int(peak_memory)
