"""Finding the stores of a state directory and the signatures of their files, without reading a transcript.

Every command runs this before it answers, so it imports as little as possible.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from oc_tui.openclaw.file_signatures import FileSignature, get_database_signatures, get_file_signature
from oc_tui.openclaw.models import Store
from oc_tui.paths import get_config_path
from oc_tui.user_data.locations import SAVED_FILE_SUFFIX, get_marks_path, get_saved_directory

AGENT_DATABASE_NAME = "openclaw-agent.sqlite"
SHARED_DATABASE_PATH = "state/openclaw.sqlite"
IMPORT_ARCHIVE_NAME = "session-sqlite-import-archive"
COMMIT_VISIBILITY_DELAY_NS = 10**9
MAX_BACKUP_DEPTH = 8
MAX_BACKUP_DIRECTORY_COUNT = 2000

_TRAJECTORY_MARKER = ".trajectory.jsonl"


def discover_stores(state_path: str, reuse: Sequence[Store] = ()) -> list[Store]:
    """Return the stores of `state_path`. The `jsonl` stores in `reuse` are known to be up to date."""
    stores = _StoreFinder(reuse).find_stores(state_path)
    # A symlinked agent directory leads to stores that are also found under their real path.
    stores.sort(key=lambda store: (os.path.realpath(store.path) == store.path, store.path))
    stores = sorted(
        {(store.kind, os.path.realpath(store.path)): store for store in stores}.values(),
        key=lambda store: store.path,
    )
    if stores and (claude_store := _discover_claude_cli_store()).files:
        stores.append(claude_store)
    saved_store = discover_saved_store(state_path)
    if stores or saved_store.error or any(name.endswith(SAVED_FILE_SUFFIX) for name in saved_store.files):
        stores.append(saved_store)
    return stores


def discover_saved_store(state_path: str) -> Store:
    """Return the store of saved copies. It includes the files that decide which sessions are saved."""
    directory = get_saved_directory(state_path)
    files = {
        "marks": get_file_signature(get_marks_path(state_path)),
        "config": get_file_signature(get_config_path()),
    }
    try:
        files |= _read_signatures(directory, lambda name: name.endswith(SAVED_FILE_SUFFIX))
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        return Store("saved", "", directory, files, error.strerror or str(error))
    return Store("saved", "", directory, files)


def refresh_store_files(store: Store, file_names: Iterable[str]) -> Store:
    """Return a `jsonl` store with new signatures for `file_names`; `store` itself if none changed."""
    changes: dict[str, FileSignature | None] = {}
    for name in filter(_is_store_file, file_names):
        path = os.path.join(store.path, name)
        signature = () if is_trajectory(name) else get_file_signature(path)
        changes[name] = signature if signature or os.path.lexists(path) else None
    if all(store.files.get(name) == signature for name, signature in changes.items()):
        return store
    files = dict(store.files)
    for name, new_signature in changes.items():
        if new_signature is None:
            files.pop(name, None)
        else:
            files[name] = new_signature
    return store._replace(files=files)


def list_watched_directories(state_path: str, stores: list[Store]) -> list[str]:
    """Return the existing directories in which a change can change the result of `discover_stores`."""
    agents_directory = os.path.join(state_path, "agents")
    directories = [state_path, agents_directory, os.path.join(state_path, "state")]
    for agent_directory in _list_subdirectories(agents_directory):
        directories += [agent_directory, os.path.join(agent_directory, "agent")]
    directories += [os.path.dirname(path) for path in (get_marks_path(state_path), get_config_path())]
    for store in stores:
        if store.kind == "sqlite":
            directories += [os.path.dirname(os.path.realpath(store.path)), *list_cold_directories(store.path)]
        else:
            directories += [store.path, os.path.dirname(store.path)]
        if store.kind == "cron":
            directories += [os.path.join(store.path, "runs"), os.path.join(store.path, "../state")]
        elif store.kind == "claude-cli":
            directories += _list_subdirectories(store.path)
    return sorted(set(filter(os.path.isdir, map(os.path.normpath, directories))))


def list_cold_directories(database_path: str) -> list[str]:
    """Return the directory of cold transcripts for a database at the default path, and for a moved one."""
    directory = os.path.dirname(database_path)
    return [os.path.join(os.path.dirname(directory), "sessions", "cold"), os.path.join(directory, "cold")]


def is_sessions_json(file_name: str) -> bool:
    return file_name == "sessions.json" or file_name.startswith("legacy-store.sessions.json")


def is_trajectory(file_name: str) -> bool:
    return _TRAJECTORY_MARKER in file_name


class _StoreFinder:
    def __init__(self, reusable_stores: Sequence[Store]) -> None:
        self._reusable_stores = {store.path: store for store in reusable_stores if store.kind == "jsonl"}

    def find_stores(self, path: str) -> list[Store]:
        if os.path.isfile(path):
            directory, name = os.path.split(path)
            if name.endswith(".sqlite"):
                return [_build_database_store(_infer_agent(directory), path)]
            if name != "sessions.json":
                files = {
                    file_name: signature
                    for file_name in (name, "sessions.json")
                    if (signature := get_file_signature(os.path.join(directory, file_name)))
                }
                return [Store("jsonl", _infer_agent(directory), directory, files)]
            path = directory
        if _is_unlistable(path):
            return self._search_state_directory(path) or [self._build_directory_store("main", path)]
        return self._search_state_directory(path) or self._search_subtree(path) or self._search_backup(path)

    def _search_state_directory(self, state_path: str) -> list[Store]:
        agents_directory = os.path.join(state_path, "agents")
        if _is_unlistable(agents_directory):
            return [self._build_directory_store("main", agents_directory)]
        stores = self._search_agents(agents_directory)
        cron_files = _read_cron_file_signatures(os.path.join(state_path, "cron"))
        if os.path.isfile(shared_path := os.path.join(state_path, SHARED_DATABASE_PATH)):
            from oc_tui.openclaw.stores.shared_database import summarize_shared_database

            agent_databases, cron_signature = summarize_shared_database(shared_path)
            agents_with_database = {store.agent for store in stores if store.kind == "sqlite"}
            for agent, database_path in agent_databases:
                path = os.path.join(state_path, database_path)
                # A copy of a state directory still lists the databases of the original.
                is_original = agent in agents_with_database and path.endswith(f"/agent/{AGENT_DATABASE_NAME}")
                if os.path.isfile(path) and not is_original:
                    stores.append(_build_database_store(agent, path))
            if cron_signature:
                cron_files[SHARED_DATABASE_PATH] = cron_signature
        if cron_files:
            stores.append(Store("cron", "main", os.path.join(state_path, "cron"), cron_files))
        return stores

    def _search_subtree(self, directory: str) -> list[Store]:
        """Search an `agents` directory, one agent's directory, or a directory of transcripts."""
        if stores := list(self._search_agent(_infer_agent(os.path.join(directory, "sessions")), directory)):
            return stores
        if os.path.isfile(database_path := os.path.join(directory, AGENT_DATABASE_NAME)):
            return [_build_database_store(_infer_agent(directory), database_path)]
        store = self._build_directory_store(_infer_agent(directory), directory)
        return [store] if store.files else self._search_agents(directory)

    def _search_backup(self, backup_directory: str) -> list[Store]:
        """Search breadth-first for the state directory in an unpacked backup."""
        queue = deque([(backup_directory, 0)])
        for _ in range(MAX_BACKUP_DIRECTORY_COUNT):
            if not queue:
                break
            directory, depth = queue.popleft()
            if depth and (stores := self._search_state_directory(directory)):
                return stores
            if depth < MAX_BACKUP_DEPTH:
                queue.extend((path, depth + 1) for path in _list_subdirectories(directory))
        return []

    def _search_agents(self, agents_directory: str) -> list[Store]:
        return [
            store
            for path in _list_subdirectories(agents_directory)
            for store in self._search_agent(os.path.basename(path), path)
        ]

    def _search_agent(self, agent: str, agent_directory: str) -> Iterator[Store]:
        database_directory = os.path.join(agent_directory, "agent")
        for directory in (agent_directory, database_directory):
            if os.path.isdir(directory) and not os.access(directory, os.X_OK):
                yield self._build_directory_store(agent, directory)
        if os.path.isfile(database_path := os.path.join(database_directory, AGENT_DATABASE_NAME)):
            yield _build_database_store(agent, database_path)
        for name in ("sessions", IMPORT_ARCHIVE_NAME):
            if os.path.isdir(directory := os.path.join(agent_directory, name)):
                yield self._build_directory_store(agent, directory)

    def _build_directory_store(self, agent: str, directory: str) -> Store:
        if directory in self._reusable_stores:
            return self._reusable_stores[directory]
        try:
            return Store("jsonl", agent, directory, _read_signatures(directory, _is_store_file))
        except OSError as error:
            return Store("jsonl", agent, directory, {}, error.strerror or str(error))


def _is_store_file(file_name: str) -> bool:
    """Return whether a file in a `jsonl` store is a transcript, a trajectory or a session index."""
    if ".jsonl" not in file_name:
        return is_sessions_json(file_name)
    return not (
        file_name.endswith((".lock", ".tmp", ".swp")) or ".acp-stream." in file_name or file_name[:2] == "._"
    )


def _read_signatures(directory: str, is_included: Callable[[str], bool]) -> dict[str, FileSignature]:
    """Return the signatures of the selected files. Only the first line of a trajectory is ever read."""
    # The "." makes a directory without search permission fail here, and not once for each file.
    descriptor = os.open(os.path.join(directory, "."), os.O_RDONLY | os.O_DIRECTORY)
    try:
        return {
            name: () if _TRAJECTORY_MARKER in name else get_file_signature(name, descriptor)
            for name in filter(is_included, os.listdir(descriptor))
        }
    finally:
        os.close(descriptor)


def _read_optional_signatures(
    directory: str, prefix: str, suffixes: tuple[str, ...]
) -> dict[str, FileSignature]:
    """Return signatures by `prefix` plus file name; none if `directory` cannot be listed."""
    try:
        signatures = _read_signatures(directory, lambda name: name.endswith(suffixes))
    except OSError:
        return {}
    return {prefix + name: signature for name, signature in signatures.items() if signature}


def _read_cron_file_signatures(directory: str) -> dict[str, FileSignature]:
    job_files = ("jobs.json", "jobs-state.json", "jobs.json.migrated", "jobs-state.json.migrated")
    return _read_optional_signatures(directory, "", job_files) | _read_optional_signatures(
        os.path.join(directory, "runs"), "runs/", (".jsonl", ".jsonl.migrated")
    )


def _discover_claude_cli_store() -> Store:
    """Return the transcripts of the `claude` program. Only those bound to a session are ever opened."""
    directory = os.path.join(
        os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"), "projects"
    )
    files: dict[str, FileSignature] = {}
    for project_directory in _list_subdirectories(directory):
        files |= _read_optional_signatures(
            project_directory, f"{os.path.basename(project_directory)}/", (".jsonl",)
        )
    return Store("claude-cli", "", directory, files)


def _build_database_store(agent: str, path: str) -> Store:
    files = get_database_signatures(os.path.realpath(path))
    # A commit becomes visible after its write to the log, and no signature changes at that moment. So a
    # log that was just written has a provisional signature, and the database is listed once more later.
    if files["-wal"] and 0 <= time.time_ns() - files["-wal"][1] < COMMIT_VISIBILITY_DELAY_NS:
        files["-wal"] += (1,)
    for directory in list_cold_directories(path):
        files |= _read_optional_signatures(directory, "cold/", (".jsonl", ".jsonl.zst"))
    return Store("sqlite", agent, path, files)


def _infer_agent(store_directory: str) -> str:
    """Return the agent of a directory at `agents/AGENT/NAME`, or `main` for any other."""
    grandparent, agent = os.path.split(os.path.dirname(store_directory))
    return agent if os.path.basename(grandparent) == "agents" else "main"


def _is_unlistable(directory: str) -> bool:
    return os.path.isdir(directory) and not os.access(directory, os.R_OK | os.X_OK)


def _list_subdirectories(directory: str) -> list[str]:
    try:
        with os.scandir(directory) as entries:
            return sorted(entry.path for entry in entries if os.path.isdir(entry.path))
    except OSError:
        return []
