"""The queries of earlier runs, one JSON string on each line, oldest first."""

import json
import os
import re
from contextlib import suppress

from oc_tui.masking import mask_secrets
from oc_tui.user_data.private_files import lock_directory, replace_file

MAX_QUERY_COUNT = 500
LOCK_TIMEOUT_SECONDS = 1

# In a query, a secret usually lacks the label or quotes by which masking recognizes it.
_UUID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TOKEN_PATTERN = re.compile(r"[A-Za-z0-9+]{16,}")
_LABELED_VALUE_PATTERN = re.compile(
    r"(?:pass(?:word|wd|phrase)|secret|token|api[ _-]?key|密码|密钥)\W{1,3}(?:is )?"
    r"(?![a-z]+:)(?=\S*[\d!@#$%^&*])\S{6,}",  # A word with a digit or symbol that is not a filter.
    re.IGNORECASE,
)


def read_queries(path: str) -> list[str]:
    """Return the queries, newest first. The history is a convenience, so unreadable lines are ignored."""
    queries = []
    with suppress(OSError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError):
                queries.append(json.loads(line))
    return [query for query in reversed(queries) if isinstance(query, str)]


def record_query(path: str, query: str) -> None:
    """Make `query` the newest one, unless it is blank, may hold a secret or cannot be written."""
    query = query.strip()
    if not query or may_contain_secret(query):
        return
    with suppress(OSError), lock_directory(os.path.dirname(path), LOCK_TIMEOUT_SECONDS):
        queries = list(dict.fromkeys([query, *read_queries(path)]))[:MAX_QUERY_COUNT]
        with replace_file(path) as file:
            file.writelines(f"{json.dumps(text)}\n".encode() for text in reversed(queries))


def may_contain_secret(query: str) -> bool:
    tokens = _TOKEN_PATTERN.findall(_UUID_PATTERN.sub(" ", query))
    has_random_token = any(not token.isalpha() and not token.isdigit() for token in tokens)
    return has_random_token or bool(_LABELED_VALUE_PATTERN.search(query)) or mask_secrets(query) != query
