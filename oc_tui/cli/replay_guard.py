"""Prevents duplicate output when a streaming operation is retried after an index rebuild."""

from collections.abc import Iterable

from oc_tui.cli import output
from oc_tui.errors import HistoryError

_BUFFER_LENGTH = 1 << 16


class ReplayGuard:
    """Buffers the start of the output. A retry is transparent only while nothing has been written."""

    def __init__(self) -> None:
        self._has_written = False

    def write_chunks(self, chunks: Iterable[str]) -> None:
        if self._has_written:
            raise HistoryError(
                "the output is incomplete: the index was corrupt and has been rebuilt; run this again"
            )
        remaining_chunks = iter(chunks)
        buffered_chunks, buffered_length = [], 0
        for chunk in remaining_chunks:
            buffered_chunks.append(chunk)
            buffered_length += len(chunk)
            if buffered_length > _BUFFER_LENGTH:
                break
        self._has_written = True
        output.write("".join(buffered_chunks))
        for chunk in remaining_chunks:
            output.write(chunk)
        output.flush()
