import os

import pytest

_ENABLING_VARIABLES = ("CI", "OC_TUI_TEST_PACKAGING")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"packaging: installs the project; runs if {' or '.join(_ENABLING_VARIABLES)} is set"
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if any(map(os.environ.get, _ENABLING_VARIABLES)):
        return
    packaging_items = [item for item in items if item.get_closest_marker("packaging")]
    config.hook.pytest_deselected(items=packaging_items)
    items[:] = [item for item in items if item not in packaging_items]
