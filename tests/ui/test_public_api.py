"""The browser uses only Textual's public API."""

import ast
from pathlib import Path

from textual.app import App
from textual.command import CommandPalette, SimpleProvider
from textual.screen import ModalScreen
from textual.widgets import Input

import oc_tui.ui


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_"


async def test_no_private_member_of_textual_is_imported_read_or_overridden():
    app = App()
    async with app.run_test():
        instances = (app, ModalScreen(), Input())
        palette_instances = (CommandPalette(), SimpleProvider(app.screen, []))
    violations = []
    for path in Path(oc_tui.ui.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        imports = [
            node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("textual")
        ]
        imported_names = [
            name
            for node in imports
            for name in (*node.module.split("."), *(alias.name for alias in node.names))
        ]
        violations += [(path.name, name) for name in imported_names if is_private(name)]
        base_instances = instances + palette_instances * any(
            node.module == "textual.command" for node in imports
        )
        textual_names = {name for instance in base_instances for name in dir(instance) if is_private(name)}
        member_names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        member_names |= {
            node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        }
        violations += [(path.name, name) for name in member_names & textual_names if imports]
    assert not violations, str(violations)
