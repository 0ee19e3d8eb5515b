"""Separates the commands of a terminal transcript from its prompts and output."""

import re

_HOST_PREFIX = r"(?:\([\w.-]+\) )?(?:[\w.-]+@[\w.-]+:[^\s$#]*|\[[\w.-]+@[^\]\n]*\])"
_USER_PROMPT = rf"[ \t]*(?:\$|{_HOST_PREFIX}[$#])(?: |$)"
_CONTINUATION_PROMPT = (
    r"(?:(?:[bd]?quote|heredoc|for|while|until|if|then|else|case|pipe|cmdand|cmdor|cmdsubst|function) ?)*"
    r">(?: |$)"
)
_TOKEN = (
    r"""<<<|<<-?[ \t]*(?P<delimiter>(?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)"""
    r"""|\\.?|\$'|\$\{|\$?\(\(|\$\(|&&|\|[|&]?|[<>]&|[;&()'"`]|[^\s;&|<>()'"`\\$]+|\S"""
)
_CLOSER_BY_OPENER = {"'": "'", "$'": "$'", '"': '"', "`": "`", "$(": ")", "(": ")", "${": "}"}
_QUOTED_TOKENS = {"'": "'", "$'": r"\\.|'", '"': r'\\.|"|`|\$\(', "}": r"\\.|\}|\$\{", "`": r"\\.|`"}
_BLOCK_OPENERS = frozenset({"if", "for", "while", "until", "select", "{", "begin", "switch"})
_BLOCK_TERMINATORS = frozenset({"fi", "done", "}", "end"})
_COMMAND_PREFIXES = frozenset(
    {"then", "do", "else", "elif", "!", "time", "if", "while", "until", "{", "begin"}
)
_SEPARATORS = frozenset({";", "&", "&&", "||", "|", "|&"})


class CommandScanner:
    """Reads a shell command line by line, and reports whether the shell would wait for another line."""

    def __init__(self) -> None:
        self._closers: list[str] = []
        self._heredoc_delimiters: list[str] = []
        self._is_in_heredoc = False
        self._is_command_position = True
        self._is_continued = False
        self._previous_token = ""

    @property
    def is_complete(self) -> bool:
        return not (self._closers or self._heredoc_delimiters or self._is_continued)

    @property
    def is_in_literal(self) -> bool:
        """Whether the next line belongs to a quoted string or a heredoc."""
        return self._is_in_heredoc or self._get_closer() in _QUOTED_TOKENS

    def scan_line(self, line: str) -> None:
        if self._is_in_heredoc:
            if line.lstrip("\t").rstrip() == self._heredoc_delimiters[0]:
                del self._heredoc_delimiters[0]
                self._is_in_heredoc = bool(self._heredoc_delimiters)
            return
        offset, last_token = 0, ""
        while token := re.compile(_QUOTED_TOKENS.get(self._get_closer(), _TOKEN)).search(line, offset):
            offset = token.end()
            if self._get_closer() in _QUOTED_TOKENS:
                self._scan_quoted_token(token[0])
            elif token[0][0] == "#" and line[token.start() - 1 : token.start()] in ("", " ", "\t", ";"):
                break
            elif token["delimiter"] and self._get_closer() != "))":
                self._heredoc_delimiters.append(re.sub(r"""['"\\]""", "", token["delimiter"]))
            else:
                self._scan_token(token[0])
            last_token = self._previous_token = token[0]
        if last_token or self._previous_token == "\\":
            is_function_header = re.search(r"[\w ]\(\)\s*$", line) is not None
            self._is_continued = last_token in ("\\", "|", "|&", "&&", "||") or is_function_header
        if last_token != "\\" and not self.is_in_literal:
            self._is_command_position = True
            self._is_in_heredoc = bool(self._heredoc_delimiters)

    def _get_closer(self) -> str:
        return self._closers[-1] if self._closers else ""

    def _scan_quoted_token(self, token: str) -> None:
        if token == self._get_closer()[-1]:
            self._closers.pop()
            self._is_command_position = False
        elif token in _CLOSER_BY_OPENER:
            self._closers.append(_CLOSER_BY_OPENER[token])
            self._is_command_position = True

    def _scan_token(self, token: str) -> None:
        closer, is_keyword = self._get_closer(), self._is_command_position
        if token == "\\":
            return
        self._is_command_position = token in _SEPARATORS or token in ("(", "$(", ")")
        if token in ("((", "$(("):
            self._closers += [")", "))"]
        elif token == "(" and self._previous_token.endswith("="):
            self._closers.append("array")
        elif token in _CLOSER_BY_OPENER:
            self._closers.append(_CLOSER_BY_OPENER[token])
        elif token == ")" and closer in (")", "))", "array"):
            self._closers.pop()
        elif (is_keyword and closer != "array") or (token == "{" and closer == "function"):
            self._scan_keyword(token, closer)

    def _scan_keyword(self, word: str, closer: str) -> None:
        self._is_command_position |= word in _COMMAND_PREFIXES
        if word in ("case", "function") or word in _BLOCK_OPENERS:
            # In fish, `case` is a branch of `switch`.
            if closer != "switch" or word != "case":
                self._closers.append(word if word in ("case", "switch", "function") else "block")
        elif word == "esac" and closer == "case":
            self._closers.pop()
        elif word in _BLOCK_TERMINATORS and closer in ("block", "switch", "function"):
            self._closers.pop()
            if word == "}" and self._get_closer() == "function":
                self._closers.pop()


def strip_prompts(code: str, has_root_prompts: bool = False) -> tuple[str, int]:
    """Return the commands of a terminal transcript, and the number of non-blank output lines omitted.

    `code` is returned unchanged unless its first command has a prompt. A line is output only if it has no
    prompt and the command before it is syntactically complete. With `has_root_prompts`, `# ` is a prompt
    in a transcript without `$ ` prompts; otherwise it starts a comment.
    """
    lines = code.split("\n")
    prompt = re.compile(_USER_PROMPT)
    if has_root_prompts and code.startswith("# ") and not any(map(prompt.match, lines)):
        prompt = re.compile("# ")
    elif not prompt.match(next((line for line in lines if line.strip() and line[0] != "#"), "")):
        return code, 0
    commands: list[str] = []
    comments: list[str] = []
    line_index = output_count = 0
    while line_index < len(lines):
        line = lines[line_index]
        if prompt_match := prompt.match(line):
            first_line = line[prompt_match.end() :]
            command_lines = _read_prompted_command(first_line, lines, line_index + 1)
            command_lines = command_lines or _read_command(first_line, lines, line_index + 1, prompt)
            commands += comments + (command_lines if first_line.strip() else [])
            comments = []
            line_index += len(command_lines)
            continue
        if line.startswith("#"):
            comments.append(line)
        elif line.strip():
            output_count += len(comments) + 1
            comments = []
        line_index += 1
    return "\n".join(commands + comments), output_count


def _read_prompted_command(first_line: str, lines: list[str], start_index: int) -> list[str] | None:
    """Return the lines of a command whose continuation lines all have a `> ` prompt, or None."""
    scanner, command_lines = CommandScanner(), [first_line]
    scanner.scan_line(first_line)
    for line_index in range(start_index, len(lines)):
        if scanner.is_complete:
            break
        if not (prompt_match := re.match(_CONTINUATION_PROMPT, lines[line_index])):
            return None
        command_lines.append(lines[line_index][prompt_match.end() :])
        scanner.scan_line(command_lines[-1])
    # After a backslash, a single `> file` line is more likely a redirection than a prompt.
    is_redirection = (
        len(command_lines) == 2
        and first_line.endswith("\\")
        and re.fullmatch(r"""> (?:[^\s-]\S*|"[^"]*"|'[^']*')(?: 2>\S+)?(?: &)?\s*""", lines[start_index])
    )
    return command_lines if len(command_lines) > 1 and not is_redirection else None


def _read_command(first_line: str, lines: list[str], start_index: int, prompt: re.Pattern[str]) -> list[str]:
    """Return the lines of a command, up to the one that completes it."""
    scanner, command_lines = CommandScanner(), [first_line]
    scanner.scan_line(first_line)
    for line_index in range(start_index, len(lines)):
        line = lines[line_index]
        # An indented option or operator continues a command even if the backslash was left out.
        if scanner.is_complete and not re.match(r"[ \t]+(?:--?[a-zA-Z]|&& |\|\|? )", line):
            break
        if not scanner.is_in_literal and (prompt_match := prompt.match(line)):
            line = line[prompt_match.end() :]
        command_lines.append(line)
        scanner.scan_line(line)
    return command_lines
