"""Converts transcript entries to messages."""
