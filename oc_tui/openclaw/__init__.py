"""Everything known about OpenClaw: where it keeps a history, and how to read one."""
