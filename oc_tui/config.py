"""The optional settings file, `config.toml`."""

from typing import Any, NamedTuple

from oc_tui.errors import HistoryError
from oc_tui.paths import get_config_path

VIEWER_TOOL_MODES = ("line", "full", "hidden")
VIEWER_MARKDOWN_MODES = ("rendered", "source")
MAX_CONFIG_BYTES = 1_000_000


class ModelPrice(NamedTuple):
    """US dollars per million tokens. A cache price of None means that the `input` price applies."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class Config(NamedTuple):
    """`keys` maps a binding id to comma-separated key names; `prices` maps a model name to its price."""

    save_all: bool
    viewer_tools: str
    viewer_markdown: str
    keys: dict[str, str]
    prices: dict[str, ModelPrice]


def load_config() -> Config:
    """Return the settings, or the defaults if there is no file. Raise HistoryError if it is invalid."""
    document = _read_document(get_config_path())
    _validate_table(document, (), ("save_all", "viewer", "keys", "prices"))
    save_all = document.get("save_all", False)
    if not isinstance(save_all, bool):
        raise build_config_error(("save_all",), f"expected true or false, got {save_all!r}")
    viewer = _validate_table(document.get("viewer", {}), ("viewer",), ("tools", "markdown"))
    keys = _validate_table(document.get("keys", {}), ("keys",))
    prices = _validate_table(document.get("prices", {}), ("prices",))
    return Config(
        save_all,
        _parse_viewer_mode(viewer, "tools", VIEWER_TOOL_MODES),
        _parse_viewer_mode(viewer, "markdown", VIEWER_MARKDOWN_MODES),
        {binding_id: _parse_key_names(binding_id, value) for binding_id, value in keys.items()},
        {model: _parse_price(model, value) for model, value in prices.items()},
    )


def build_config_error(key_path: tuple[str, ...], reason: str) -> HistoryError:
    """Return an error that names the settings file and the key, such as `("keys", "copy")`."""
    dotted_key = ".".join(key if key.replace("-", "_").isidentifier() else f'"{key}"' for key in key_path)
    return HistoryError(f"{get_config_path()}: {dotted_key}: {reason}")


def _read_document(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise HistoryError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise HistoryError(f"{path}: the file exceeds the limit of {MAX_CONFIG_BYTES:,} bytes")
    import tomllib

    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise HistoryError(f"{path}: invalid UTF-8 at byte {error.start}; save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HistoryError(f"{path}: invalid TOML: {error}") from None


def _validate_table(
    value: object, key_path: tuple[str, ...], allowed_keys: tuple[str, ...] | None = None
) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise build_config_error(key_path, f"expected a table, got {value!r}")
    for key in value:
        if allowed_keys is not None and key not in allowed_keys:
            raise build_config_error((*key_path, key), f"unknown key; expected {', '.join(allowed_keys)}")
    return value


def _parse_viewer_mode(viewer: dict[str, Any], key: str, modes: tuple[str, ...]) -> str:
    mode: str = viewer.get(key, modes[0])
    if mode not in modes:
        raise build_config_error(("viewer", key), f"expected one of {', '.join(modes)}, got {mode!r}")
    return mode


def _parse_key_names(binding_id: str, value: object) -> str:
    key_names = [name.strip() for name in value.split(",")] if isinstance(value, str) else [""]
    if not all(key_names):
        raise build_config_error(
            ("keys", binding_id), f'expected comma-separated key names such as "y,ctrl+y", got {value!r}'
        )
    return ",".join(key_names)


def _parse_price(model: str, value: object) -> ModelPrice:
    key_path = ("prices", model)
    rates = _validate_table(value, key_path, ModelPrice._fields)
    for key in ("input", "output"):
        if key not in rates:
            raise build_config_error((*key_path, key), "missing; expected US dollars per million tokens")
    for key, rate in rates.items():
        if type(rate) not in (int, float) or not 0 <= rate < 1e9:
            raise build_config_error((*key_path, key), f"expected a non-negative number, got {rate!r}")
    return ModelPrice(**{key: float(rate) for key, rate in rates.items()})
