"""Find anything again in an OpenClaw chat history."""

__version__ = "0.2.0.dev0"
