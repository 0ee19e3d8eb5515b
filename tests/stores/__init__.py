"""Reading OpenClaw's stores, and the user's own data."""
