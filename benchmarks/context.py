"""The histories and tools that all parts of one run share."""

from benchmarks import histories, tools

# On 1 GB, agentsview takes seven minutes to index and up to six for a query.
_MAX_AGENTSVIEW_MEGABYTES = 100


class BenchmarkContext:
    def __init__(self, output_directory, seed, command, excluded_peers):
        self.seed, self.command = seed, command
        self._output_directory, self._home_directories, self._excluded_peers = (
            output_directory,
            output_directory / "homes",
            set(excluded_peers),
        )
        self._oc_tui_tools = {}

    def get_histories(self, size):
        """Return the JSONL and SQLite histories of `size` MB."""
        return histories.prepare_histories(self._output_directory, size, self.seed)

    def get_oc_tui(self, history):
        return self._oc_tui_tools.setdefault(
            history, tools.create_oc_tui(self.command, history, self._home_directories)
        )

    def list_peers(self, size):
        excluded_peers = self._excluded_peers | (
            {tools.AGENTSVIEW} if size > _MAX_AGENTSVIEW_MEGABYTES else set()
        )
        return [
            tool
            for tool in tools.create_peers(self.get_histories(size)[0], self._home_directories)
            if tool.name not in excluded_peers
        ]
