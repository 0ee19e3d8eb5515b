"""The engine, tested through `oc_tui.history` on real files."""

import pytest

pytest.register_assert_rewrite("tests.engine.support")
