"""Which module may import which. Imports in functions and under TYPE_CHECKING count too."""

import ast
import graphlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.builder import StateBuilder
from tests.conftest import run_oc_tui

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "oc_tui"

# A layer may import from those before it. The package's own `__init__` is named "".
LAYERS = [
    *("", "compat", "models", "errors", "paths", "config", "text", "masking", "tools", "formatting"),
    *("clipboard", "user_data", "openclaw", "index", "query", "repository", "search", "reports"),
    *("history", "export", "demo", "ui", "cli", "__main__"),
]
FRONT_ENDS = {"ui", "cli"}
PURE_PACKAGES = {"oc_tui.query": "tantivy", "oc_tui.ui.transcript": "textual"}
ENGINE_LAYERS = {"openclaw", "index", "repository", "search", "reports", "user_data"}
# A command starts its scan of the files with these, before it pays for importing the engine.
LIGHT_MODULES = {"oc_tui.openclaw.state_directory", "oc_tui.index.fingerprint", "oc_tui.openclaw.visibility"}
UI_LIBRARIES = {"textual"}
NETWORK_LIBRARIES = {"socket", "socketserver", "ssl", "urllib", "http"}

MODULES = {
    ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
}


class Import(NamedTuple):
    importer: str
    imported: str

    @property
    def library(self) -> str:
        return self.imported.partition(".")[0]


def get_layer(module: str) -> str:
    return [*module.split("."), ""][1]


def find_imports(node: ast.AST, module: str) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        yield from (Import(module, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, f"{module} has a relative import, which these tests cannot follow"
        for alias in node.names:
            qualified_name = f"{node.module}.{alias.name}"
            yield Import(module, qualified_name if qualified_name in MODULES else str(node.module))
    for child in ast.iter_child_nodes(node):
        yield from find_imports(child, module)


@pytest.fixture(scope="module")
def imports() -> list[Import]:
    return [
        item for name, path in MODULES.items() for item in find_imports(ast.parse(path.read_bytes()), name)
    ]


@pytest.fixture(scope="module")
def internal_imports(imports: list[Import]) -> list[Import]:
    return [item for item in imports if item.library == "oc_tui"]


def test_every_module_is_in_a_layer() -> None:
    assert {get_layer(module) for module in MODULES} <= set(LAYERS)


def test_imports_follow_layer_order(internal_imports: list[Import]) -> None:
    def get_layer_index(module: str) -> int:
        return LAYERS.index(get_layer(module))

    assert [
        item for item in internal_imports if get_layer_index(item.imported) > get_layer_index(item.importer)
    ] == []


def test_modules_have_no_import_cycle(internal_imports: list[Import]) -> None:
    graph = graphlib.TopologicalSorter[str]()
    for item in internal_imports:
        graph.add(item.importer, item.imported)
    graph.prepare()


def test_the_front_ends_reach_the_engine_only_through_history(internal_imports: list[Import]) -> None:
    engine_imports = [
        item
        for item in internal_imports
        if get_layer(item.importer) in FRONT_ENDS and get_layer(item.imported) in ENGINE_LAYERS
    ]
    assert [
        item
        for item in engine_imports
        if item.imported not in LIGHT_MODULES and not item.imported.endswith(".models")
    ] == []


def test_only_the_browser_imports_textual(imports: list[Import]) -> None:
    assert {get_layer(item.importer) for item in imports if item.library in UI_LIBRARIES} == {"ui"}


def test_no_module_imports_network_library(imports: list[Import]) -> None:
    assert [item for item in imports if item.library in NETWORK_LIBRARIES] == []


@pytest.mark.parametrize("arguments", [["search", "nginx"], ["--help"]], ids=" ".join)
def test_a_command_loads_no_textual(state: StateBuilder, arguments: list[str]) -> None:
    state.jsonl.create_chat_with_turns("set up nginx")
    result = run_oc_tui(*arguments, PYTHONPROFILEIMPORTTIME="1")
    loaded_modules = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()
    }
    assert result.returncode == 0
    assert "oc_tui" in loaded_modules
    assert not loaded_modules & UI_LIBRARIES


@pytest.mark.parametrize(("package", "library"), PURE_PACKAGES.items())
def test_package_does_not_import_library(imports: list[Import], package: str, library: str) -> None:
    importers = {item.importer for item in imports if item.library == library}
    assert [name for name in importers if f"{name}.".startswith(f"{package}.")] == []


def test_search_without_typo_skips_slow_imports(state: StateBuilder) -> None:
    state.jsonl.create_chat_with_turns("set up nginx")
    assert run_oc_tui("index").returncode == 0
    result = run_oc_tui("search", "nginx", PYTHONPROFILEIMPORTTIME="1")
    loaded_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "oc_tui.search.results" in loaded_modules
    assert not loaded_modules & {"dataclasses", "markdown_it", "orjson", "rapidfuzz"}
    assert not loaded_modules & {"oc_tui.index.record_extractors", "oc_tui.search.commands"}
