"""Finds the files that a shell command visibly changes. A script that it runs can change others."""

import posixpath
import re

MAX_COMMAND_LENGTH = 20_000

_REDIRECTION = r""">[>|]?\s*["']?([^\s"'<>|;&()]+)"""
_WRITING_COMMAND = (
    r"(?:^|[;&|(\n]|\bsudo )\s*"
    r"(?:(cp|install)|tee|mv|rm|truncate|patch|git (?:checkout|restore)"
    r"|(?:sed|perl)(?= (?:[^\n]{0,200}? )?-(?:-|\w*)i))"
    r""" ((?:'[^']*+'|"[^"]*+"|[^\n;&|'"<>])*+)"""
)


def find_written_paths(command: str) -> set[str]:
    """Return the paths as typed, less any start that depends on the shell's state, such as `~/` or `../`."""
    command = command[:MAX_COMMAND_LENGTH]
    words = re.findall(_REDIRECTION, command) if ">" in command else []
    for copy_program, arguments in re.findall(_WRITING_COMMAND, command):
        words += arguments.split()[-1 if copy_program else 0 :]
    paths = (
        re.sub(r"^(?:~/|\.\./|.*\$[^/]*/)+", "", posixpath.normpath(word.strip("\"'"))) for word in words
    )
    return {path for path in paths if path.strip("./") and not path.startswith(("-", "/dev/"))}
