"""Keeps the cache in step with the history: a catalog (SQLite), the text (tantivy) and its vocabulary."""
