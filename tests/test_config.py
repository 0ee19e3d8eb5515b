"""The settings file and the XDG directories."""

import os
from pathlib import Path

import pytest

from oc_tui import paths
from oc_tui.config import MAX_CONFIG_BYTES, Config, ModelPrice, load_config
from oc_tui.errors import HistoryError

FULL_CONFIG = """\
save_all = true

[viewer]
tools = "full"  # café
markdown = "source"

[keys]
copy = "y, ctrl+y"

[prices."acme/large"]
input = 3
output = 15.0
cache_read = 0.3
"""


def write_config(content: str | bytes) -> None:
    path = Path(paths.get_config_path())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def test_missing_file_gives_defaults():
    assert load_config() == Config(False, "line", "rendered", {}, {})


@pytest.mark.parametrize(
    "content",
    [FULL_CONFIG, "\ufeff" + FULL_CONFIG, FULL_CONFIG.replace("\n", "\r\n"), FULL_CONFIG.rstrip()],
    ids=["plain", "BOM", "CRLF", "no final newline"],
)
def test_load_config_reads_every_setting(content):
    write_config(content)
    expected_prices = {"acme/large": ModelPrice(3.0, 15.0, cache_read=0.3)}
    assert load_config() == Config(True, "full", "source", {"copy": "y,ctrl+y"}, expected_prices)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("saveall = true", "saveall: unknown key; expected save_all"),
        ('save_all = "yes"', "save_all: expected true or false, got 'yes'"),
        ("viewer = 3", "viewer: expected a table"),
        ("[viewer]\nsave_all = true", "viewer.save_all: unknown key"),
        ('[viewer]\ntools = "all"', "viewer.tools: expected one of line, full, hidden, got 'all'"),
        ("[viewer]\nmarkdown = [1]", "viewer.markdown: expected one of"),
        ("[keys]\ncopy = 1", "keys.copy: expected comma-separated key names"),
        ('[keys]\ncopy = "y,"', "keys.copy: expected comma-separated key names"),
        ('[prices."a/b"]\ninput = 1', 'prices."a/b".output: missing'),
        ("[prices.m]\ninput = -1\noutput = 1", "prices.m.input: expected a non-negative number, got -1"),
        ("[prices.m]\ninput = nan\noutput = 1", "prices.m.input: expected a non-negative number"),
        ("[prices.m]\ninput = 1\noutput = true", "prices.m.output: expected a non-negative number"),
        ("\nsave_all = yes", "invalid TOML: Invalid value (at line 2"),
        (FULL_CONFIG.encode("utf-16"), "invalid UTF-8 at byte 0"),
        pytest.param("#" * (MAX_CONFIG_BYTES + 1), "the file exceeds the limit", id="too large"),
    ],
)
def test_invalid_config_error_names_file_and_key(content, expected):
    write_config(content)
    with pytest.raises(HistoryError) as error:
        load_config()
    assert str(error.value).startswith(f"{paths.get_config_path()}: {expected}")


def test_unreadable_config_error_names_file():
    os.makedirs(paths.get_config_path())
    with pytest.raises(HistoryError, match=r"cannot read .*config\.toml"):
        load_config()


@pytest.mark.parametrize(
    ("get_path", "variable_name", "default", "suffix"),
    [
        (paths.get_cache_root, "XDG_CACHE_HOME", ".cache", "oc-tui"),
        (paths.get_data_directory, "XDG_DATA_HOME", ".local/share", "oc-tui"),
        (paths.get_config_path, "XDG_CONFIG_HOME", ".config", "oc-tui/config.toml"),
    ],
)
def test_xdg_variable_applies_only_if_absolute(monkeypatch, home, get_path, variable_name, default, suffix):
    monkeypatch.setenv(variable_name, "/srv/xdg")
    assert get_path() == f"/srv/xdg/{suffix}"
    monkeypatch.setenv(variable_name, "relative")
    assert get_path() == f"{home}/{default}/{suffix}"
