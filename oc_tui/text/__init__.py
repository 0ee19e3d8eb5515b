"""Text processing that is independent of OpenClaw and of the index."""
