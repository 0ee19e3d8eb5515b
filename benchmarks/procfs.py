"""Reads the state of processes from /proc."""

import contextlib
import os
from pathlib import Path


def _read_stat(pid):
    """The fields of /proc/PID/stat from the state on; none once the process is gone."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def read_cpu_ticks(pid):
    return sum(map(int, _read_stat(pid)[11:13]))


def is_running(pid):
    return _read_stat(pid)[:1] not in ([], ["Z"])


def read_peak_megabytes(pid):
    return read_megabytes(pid, "VmHWM")


def read_megabytes(pid, field):
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) // 1024
    return 0


def list_children(parent_pid):
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if _read_stat(pid)[1:2] == [str(parent_pid)]]


def list_descendants(parent_pid):
    return [pid for child in list_children(parent_pid) for pid in (child, *list_descendants(child))]
