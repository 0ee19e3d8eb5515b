"""Key names: how they are displayed, and which are valid."""

from collections.abc import Mapping

from textual import keys
from textual.binding import Binding
from textual.dom import DOMNode

_SPELLED_OUT_KEYS = ("enter", "backspace")
_MODIFIERS = {"ctrl", "alt", "shift", "super", "meta"}


def format_key(key: str) -> str:
    """Return the label of a Textual key name, such as `^s` for `ctrl+s` and `?` for `question_mark`."""
    modifiers, name = _split_key(key)
    if key == "ctrl+@":
        name = "space"
    if name[1:].isdigit():
        name = name.upper()
    elif name not in _SPELLED_OUT_KEYS:
        name = _get_character(name) or keys.format_key(name)
    return "".join("^" if modifier == "ctrl" else f"{modifier}+" for modifier in modifiers) + name


def format_binding_keys(binding: Binding, keymap: Mapping[str, str]) -> str:
    """Return the labels of all keys of `binding`, after the overrides in `keymap`."""
    return " ".join(map(format_key, keymap.get(binding.id or "", binding.key).split(",")))


def is_valid_key(key: str) -> bool:
    modifiers, name = _split_key(key)
    is_known_name = name in set(keys.Keys) or is_printable_key(name)
    return is_known_name and _MODIFIERS.issuperset(modifiers)


def is_printable_key(key: str) -> bool:
    """Return whether a focused input inserts `key` as text."""
    return key == "space" or _get_character(key) is not None


def list_declared_bindings(node_class: type[DOMNode]) -> list[Binding]:
    """Return the bindings with an id that `node_class` itself declares."""
    bindings = vars(node_class).get("BINDINGS", ())
    return [binding for binding in bindings if isinstance(binding, Binding) and binding.id]


def _split_key(key: str) -> tuple[list[str], str]:
    *modifiers, name = key.split("+") if len(key) > 1 else [key]
    return modifiers, name


def _get_character(name: str) -> str | None:
    """Return the printable character that a key name such as `slash` stands for."""
    labels = (keys.key_to_character(name) or "", keys.format_key(name))
    return (
        name
        if len(name) == 1
        else next((label for label in labels if len(label) == 1 and "!" <= label <= "~"), None)
    )
