"""Detects event rows that were edited with SQL, which changes nothing that an ordinary update compares."""

import os
import sqlite3
from contextlib import closing, suppress
from itertools import groupby

from oc_tui.index import catalog
from oc_tui.index.library_errors import translate_library_errors
from oc_tui.openclaw.file_signatures import get_database_signatures
from oc_tui.openclaw.stores.reader import compute_rows_checksum
from oc_tui.openclaw.stores.sqlite_connection import Database

SIGNATURES_FILE_NAME = "verified-databases"
"""Holds the signatures that the databases had when their rows last matched the index."""


def has_edited_rows(generation_directory: str) -> bool:
    """Return whether any indexed event row now differs. This reads all rows, unless no database changed."""
    with translate_library_errors(), closing(catalog.connect(generation_directory)) as connection:
        sql = "SELECT path, session_id, next_seq, checksum FROM row_checksums ORDER BY path, session_id"
        rows = connection.execute(sql).fetchall()
    rows_by_path = {os.fsdecode(path): list(group) for path, group in groupby(rows, lambda row: row[0])}
    signatures = repr([get_database_signatures(os.path.realpath(path)) for path in rows_by_path])
    signatures_path = os.path.join(generation_directory, SIGNATURES_FILE_NAME)
    with suppress(OSError), open(signatures_path, encoding="utf-8") as file:
        if file.read() == signatures:
            return False
    is_complete = True
    for path, session_rows in rows_by_path.items():
        with closing(Database(path)) as database:
            for _, session_id, next_seq, checksum in session_rows:
                try:
                    if compute_rows_checksum(database, session_id, next_seq) != checksum:
                        return True
                except sqlite3.Error:  # An update reports a database that is locked or corrupt.
                    is_complete = False
                    break
    if is_complete:
        with suppress(OSError), open(signatures_path, "w", encoding="utf-8") as file:
            file.write(signatures)
    return False
