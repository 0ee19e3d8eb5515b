"""Measures the installed oc-tui from outside, as whole processes. See `python -m benchmarks --help`."""
