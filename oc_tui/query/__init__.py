"""The query language. This package does not import tantivy."""
