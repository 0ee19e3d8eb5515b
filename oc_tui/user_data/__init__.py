"""Data that the user creates and that cannot be rebuilt from OpenClaw's files."""
