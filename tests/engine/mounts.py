"""Private mounts, for read-only and full file systems. They end with the process that has them."""

import shutil
import subprocess

import pytest


def in_namespace(mount_command: str) -> tuple[str, ...]:
    """Return a command prefix that enters a private namespace and runs `mount_command` there."""
    return (
        "unshare",
        "--user",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'{mount_command} && exec "$@"',
        "sh",
    )


def _can_mount() -> bool:
    command = [*in_namespace("mount -t tmpfs none /tmp"), "true"]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


needs_mounts = pytest.mark.skipif(not _can_mount(), reason="needs user and mount namespaces")
