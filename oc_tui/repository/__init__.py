"""Lookup of sessions and messages in one index snapshot."""
