"""Readers for OpenClaw's storage formats."""
