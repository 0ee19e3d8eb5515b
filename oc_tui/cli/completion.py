"""Shell completion of subcommands, options, option values and query filters. It does not read the history."""

import shlex
from argparse import Action

from oc_tui.cli.commands import DEFAULT_SUBCOMMAND, SUBCOMMAND_NAMES
from oc_tui.cli.parser import add_subparsers, build_global_parser, import_subcommand
from oc_tui.query import date_ranges
from oc_tui.query.parser import DATE_FILTERS, FILTERS, VALUES_BY_FILTER

_PATH_METAVARS = ("FILE", "DIR")


def complete_command_line(line: str) -> list[str] | None:
    """Return the replacements for the last word of `line`, or None if the shell should complete a path."""
    try:
        # The sentinel keeps an empty last word.
        _, *previous_words, word = shlex.split(line + "\0")
    except ValueError:  # An open quote, or the cursor is on the program name.
        return []
    word = word.removesuffix("\0")
    global_parser = build_global_parser()
    actions = _index_actions(global_parser.option_actions)
    first_operand = _find_first_operand(previous_words, actions)
    subcommand_name = first_operand if first_operand in SUBCOMMAND_NAMES else DEFAULT_SUBCOMMAND
    (parser,) = add_subparsers(global_parser, subcommand_name)
    actions |= _index_actions(parser.option_actions)
    operand_usage = import_subcommand(subcommand_name).OPERANDS
    accepts_options = "--" not in previous_words

    option, separator, _ = word.partition("=")
    value_prefix = option + separator if separator and option in actions else ""
    action = actions.get(option if value_prefix else "".join(previous_words[-1:]))
    if accepts_options and action and action.nargs != 0:
        if action.metavar in _PATH_METAVARS:
            return None
        candidates = [
            value_prefix + value for value in _list_option_values(action, word.removeprefix(value_prefix))
        ]
    elif accepts_options and word.startswith("-"):
        candidates = [option for option in actions if option.startswith("--")]
    elif accepts_options and first_operand is None:
        candidates = [*SUBCOMMAND_NAMES, *(_list_filters(word) if word else ())]
    else:
        candidates = _list_filters(word) if "QUERY" in operand_usage else _split_alternatives(operand_usage)
    return [candidate for candidate in candidates if candidate.startswith(word)]


def _index_actions(actions: list[Action]) -> dict[str, Action]:
    return {option: action for action in actions for option in action.option_strings}


def _find_first_operand(words: list[str], global_actions: dict[str, Action]) -> str | None:
    remaining_words = iter(words)
    for word in remaining_words:
        if not word.startswith("-"):
            return word
        if word in ("-q", "--query"):
            return ""
        if word in global_actions and global_actions[word].nargs != 0:
            next(remaining_words, None)
    return None


def _list_option_values(action: Action, value: str) -> list[str]:
    if action.metavar == "QUERY":
        return _list_filters(value)
    return list(map(str, action.choices)) if action.choices else _split_alternatives(str(action.metavar))


def _split_alternatives(usage: str) -> list[str]:
    return usage.split("|") if "|" in usage else []


def _list_filters(word: str) -> list[str]:
    """Return the filter names, or the values of the filter in `word`, as whole words."""
    negation = "not:" if word.startswith("not:") else ""
    name, separator, values = word.removeprefix(negation).partition(":")
    if not separator:
        return [f"{negation}{name}:" for name in FILTERS] + ([] if negation else ["not:"])
    prefix = word.removesuffix(values.rpartition(",")[2])
    known_values = date_ranges.EXAMPLES if name in DATE_FILTERS else VALUES_BY_FILTER.get(name, ())
    return [prefix + value for value in known_values]
