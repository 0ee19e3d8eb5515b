"""The browser. `launch` is its entry point."""
