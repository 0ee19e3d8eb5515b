"""Measure oc-tui on synthetic histories. Figures go to DIRECTORY as JSON, and tables to standard output.

    pip install . -r benchmarks/requirements.txt && python -m benchmarks DIRECTORY

Histories that DIRECTORY lacks are generated there: j100 is 100 MB as JSONL, s100 the same in SQLite.
Linux only. The comparison and relevance parts need root, to run the peers in a network namespace.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import time
from pathlib import Path

from benchmarks import comparison, operations, relevance, scale
from benchmarks.context import BenchmarkContext
from benchmarks.processes import PATH, log_progress
from benchmarks.tools import PEERS

# `operations` is last because it modifies the histories, which makes their indexes stale.
PARTS = {"comparison": comparison, "relevance": relevance, "scale": scale, "operations": operations}
_ISOLATION_VARIABLE = "BENCHMARKS_ISOLATED"


def parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    defaults = "; ".join(f"{name} {' '.join(map(str, part.SIZES))}" for name, part in PARTS.items())
    add_argument = parser.add_argument
    add_argument("output_directory", metavar="DIRECTORY", type=lambda text: Path(text).resolve())
    add_argument("--sizes", nargs="+", type=int, metavar="MB", help=f"for every part (default: {defaults})")
    add_argument("--seed", type=int, default=1, metavar="N", help="of the histories and the queries")
    add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    add_argument("--without", nargs="+", choices=PEERS, default=[], help="peers to leave out")
    add_argument("--oc-tui", default="oc-tui", metavar="COMMAND", help="the installed command")
    add_argument(
        "--report", action="store_true", help="measure nothing; print the tables from DIRECTORY's JSON"
    )
    return parser.parse_args()


def enter_network_namespace():
    """Re-execute in a network namespace with only a loopback interface, which agentsview needs."""
    if not os.environ.get(_ISOLATION_VARIABLE):
        isolated_command = [
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            sys.executable,
            *sys.orig_argv[1:],
        ]
        os.execvpe(
            "unshare", ["unshare", "--net", *isolated_command], os.environ | {_ISOLATION_VARIABLE: "1"}
        )


def describe_machine():
    memory_gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return (
        f"{cores} {platform.machine()} cores, {memory_gigabytes:.0f} GB, Python {platform.python_version()}"
    )


def run_part(options, name, sizes, context):
    started = time.perf_counter()
    for size, metrics in PARTS[name].measure_sizes(context, sizes):
        record = {
            "machine": describe_machine(),
            "seed": context.get_histories(size)[0].seed,
            "figures": metrics,
        }
        (options.output_directory / f"{name}-{size}.json").write_text(json.dumps(record, indent=2) + "\n")
    log_progress(f"{name} took {time.perf_counter() - started:.0f} s")


def print_report(options, name, sizes):
    paths = {size: options.output_directory / f"{name}-{size}.json" for size in sizes}
    records = {size: json.loads(path.read_text()) for size, path in paths.items() if path.exists()}
    if records:
        setups = {f"{record['machine']}; seed {record['seed']}." for record in records.values()}
        format_tables = PARTS[name].format_tables(
            {size: record["figures"] for size, record in records.items()}
        )
        print(f"## {name.capitalize()}", *sorted(setups), *format_tables, sep="\n\n", end="\n\n", flush=True)


def main():
    options = parse_arguments()
    context = None
    if not options.report:
        if {"comparison", "relevance"} & set(options.only):
            enter_network_namespace()
        command = shutil.which(options.oc_tui, path=os.pathsep.join([PATH, *os.get_exec_path()]))
        if not command:
            sys.exit(f"{options.oc_tui} is not installed; name it with --oc-tui")
        context = BenchmarkContext(
            options.output_directory, options.seed, os.path.abspath(command), options.without
        )
    for name, part in PARTS.items():
        if name in options.only:
            sizes = sorted(set(options.sizes or part.SIZES))
            if context:
                run_part(options, name, sizes, context)
            print_report(options, name, sizes)


if __name__ == "__main__":
    main()
