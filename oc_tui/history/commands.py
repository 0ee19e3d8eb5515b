"""The result type of `History.search_commands`, for the front ends."""

from oc_tui.search.commands import CommandResults

__all__ = ["CommandResults"]
