"""The `oc-tui` command."""

import gc
import os
import resource
import sys

_M_ARENA_MAX = -8


def _limit_malloc_arenas() -> None:
    """glibc reserves 64 MB of address space per thread, which would exhaust a `ulimit -v`."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        os.environ["MALLOC_ARENA_MAX"] = "1"  # Child processes inherit it.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)


def main() -> int:
    _limit_malloc_arenas()
    # Imports make many objects and no garbage; the default threshold causes about 20 collections.
    gc.set_threshold(50_000)
    try:
        from oc_tui.cli.main import run

        return run(sys.argv[1:])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
