"""Aggregated views of a history."""
