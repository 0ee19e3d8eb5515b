"""`oc-tui shell-init`: tab completion, and a Ctrl+G binding that inserts a picked command."""

import os
import shlex
from argparse import Namespace

from oc_tui.cli import output
from oc_tui.cli.context import Context
from oc_tui.cli.parser import SubcommandParser

OPERANDS = "bash|zsh|fish"
EPILOG = """\
Tab completes subcommands, options and filters. Ctrl+G opens `oc-tui pick` with
the current command line as its query, and replaces it with the selected command.
Nothing runs until you press Enter. The global options are passed on to `pick`.
Add one line to your shell's startup file:

  ~/.bashrc                     eval "$(oc-tui shell-init bash)"
  ~/.zshrc, after compinit      eval "$(oc-tui shell-init zsh)"
  ~/.config/fish/config.fish    oc-tui shell-init fish | source

examples:
  oc-tui shell-init zsh
"""

_KEY_BINDING_SCRIPTS = {
    "bash": r"""__oc_tui_pick() {
  local picked
  picked=$(PICK --query="$READLINE_LINE" </dev/tty) || return 0
  READLINE_LINE=$picked
  # Larger than any length, since bash counts bytes or characters here depending on its version.
  READLINE_POINT=2147483647
}
if [[ $- == *i* ]]; then
  bind -m emacs-standard -x '"\C-g": __oc_tui_pick'
  bind -m vi-insert -x '"\C-g": __oc_tui_pick'
fi
""",
    "zsh": """__oc_tui_pick() {
  local picked
  if picked=$(PICK --query="$BUFFER" </dev/tty); then
    BUFFER=$picked
    CURSOR=$#BUFFER
  fi
  zle reset-prompt
}
if [[ -o interactive ]]; then
  zle -N __oc_tui_pick
  bindkey -M emacs '^G' __oc_tui_pick
  bindkey -M viins '^G' __oc_tui_pick
fi
""",
    "fish": r"""function __oc_tui_pick
    set -l typed (commandline | string collect)
    if set -l picked (PICK --query="$typed" </dev/tty | string collect)
        commandline --replace -- $picked
    end
    commandline --function repaint
end
if status is-interactive
    bind \cg __oc_tui_pick
    bind --mode insert \cg __oc_tui_pick
end
""",
}

# `--complete` exits with status 1 if the shell should complete a path.
_COMPLETION_SCRIPTS = {
    "bash": r"""__oc_tui_complete() {
  local line=${COMP_LINE:0:COMP_POINT} candidates
  COMPREPLY=()
  if ! candidates=$(command oc-tui shell-init --complete="$line" 2>/dev/null); then
    compopt -o default
  elif [[ $candidates ]]; then
    mapfile -t COMPREPLY <<<"$candidates"
    [[ ${COMPREPLY[0]} == *: ]] && compopt -o nospace
    # bash replaces only the text after the last : or =, which it passes as $2.
    local word=${line##* }
    COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
  fi
}
complete -F __oc_tui_complete oc-tui
""",
    "zsh": r"""__oc_tui_complete() {
  local line="${words[1,CURRENT-1]} $PREFIX" text
  if text=$(command oc-tui shell-init --complete="$line" 2>/dev/null); then
    local -a candidates=(${(f)text})
    compadd -Q -S '' -- ${(M)candidates:#*:}
    compadd -Q -- ${candidates:#*:}
  else
    compset -P '--[a-z-]##='
    _files
  fi
}
if (( $+functions[compdef] )); then
  compdef __oc_tui_complete oc-tui
fi
""",
    "fish": r"""function __oc_tui_complete
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    command oc-tui shell-init --complete="$line" 2>/dev/null
    or __fish_complete_path (commandline --current-token --cut-at-cursor)
end
complete --command oc-tui --no-files --arguments '(__oc_tui_complete)'
""",
}


def add_arguments(parser: SubcommandParser) -> None:
    parser.add_json_flag()
    parser.add_argument(
        "--complete", metavar="LINE", help="print the completions of LINE; the script uses it"
    )


def run(context: Context) -> int:
    options = context.options
    if options.complete is not None:
        from oc_tui.cli.completion import complete_command_line

        candidates = complete_command_line(options.complete)
        output.write_lines(candidates or ())
        return 1 if candidates is None else 0
    shell = context.get_single_operand("bash, zsh or fish")
    if shell not in _KEY_BINDING_SCRIPTS:
        context.parser.error(f"expected bash, zsh or fish, got {shell!r}")
    arguments = ["command", "oc-tui", "pick", *_list_global_arguments(options)]
    pick_command = " ".join(_quote_argument(argument, shell) for argument in arguments)
    script = _KEY_BINDING_SCRIPTS[shell].replace("PICK", pick_command) + _COMPLETION_SCRIPTS[shell]
    output.write_text(script, "script", options.json)
    return 0


def _list_global_arguments(options: Namespace) -> list[str]:
    """Return the arguments that reproduce the global options from any working directory."""
    arguments = ["--demo"] * options.demo + ["--reveal"] * options.reveal + ["--no-mouse"] * options.no_mouse
    if options.state_dir:
        arguments += ["--state-dir", os.path.abspath(os.path.expanduser(options.state_dir))]
    if options.profile:
        arguments += ["--profile", options.profile]
    return arguments


def _quote_argument(argument: str, shell: str) -> str:
    # In fish, a backslash is an escape character even between single quotes.
    return shlex.quote(argument.replace("\\", "\\\\") if shell == "fish" else argument)
