"""Code blocks are found in any container, and their commands are extracted whole."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.text.code_blocks import count_output_lines, extract_code, find_code_blocks, find_shell_blocks
from oc_tui.text.sanitize import remove_invisible_characters
from oc_tui.text.shell_syntax import CommandScanner, strip_prompts

MULTILINE_COMMANDS = {
    "double quote": 'sqlite3 db "UPDATE trees\nSET height = 2\nWHERE id = 1"',
    "single quote": "awk '{\n  print \"a\\\"\n}' trees",
    "ansi quote": "printf $'it\\'s\ntall'",
    "backslash": "tar c \\\n  --zstd \\\n  trees",
    "pipe": "ls | # list\n\nsort &&\ntrue",
    "loop": "for tree in a b\ndo\n  echo done\ndone",
    "nested blocks": "while read tree; do\nif test -d $tree; then\nls\nelse\npwd\nfi\ndone < trees",
    "case": "case $1 in\na) ls ;;\n(b) pwd ;;\nesac",
    "function": "prune() {\n  rm ${1#*/}\n}",
    "function keyword": "function prune {\n  ls\n}",
    "function header": "prune()\n{\n  ls\n}",
    "subshell": "(\ncd /tmp\nls\n)",
    "array": "trees=(\nfor\nb\n)",
    "substitution": 'echo "$(date\necho ")")"',
    "backticks": "echo `date\npwd`",
    "heredoc": "cat > notes <<'END OF TEXT'\n$ it's\n> quoted\n\nEND OF TEXT",
    "two heredocs": "cat <<A - <<-B\none\nA\ntwo\n\tB",
    "heredoc in a substitution": "git commit -m \"$(cat <<'EOF'\nit's (done\nEOF\n)\"",
}
SINGLE_LINE_COMMANDS = [
    "echo for if { # it's",
    "echo $((1 << 2)) $# a#b",
    "grep x <<< 'a' 2>&1 &",
    "find . -exec ls {} \\; -name \\'",
    "if true; then ls; fi",
]


def extract_commands(text):
    return [extract_code(text, block) for block in find_shell_blocks(text)]


@pytest.mark.parametrize("command", [*MULTILINE_COMMANDS.values(), *SINGLE_LINE_COMMANDS])
@pytest.mark.parametrize("continuation_prompt", ["", "> "])
def test_a_command_is_extracted_whole_without_prompts_or_output(command, continuation_prompt):
    transcript = "$ " + command.replace("\n", f"\n{continuation_prompt}") + "\noutput\n$ date\noutput"
    assert strip_prompts(transcript) == (f"{command}\ndate", 2)


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize("command", MULTILINE_COMMANDS.values(), ids=MULTILINE_COMMANDS)
def test_bash_accepts_a_command_where_the_scanner_finds_it_complete(command):
    scanner, lines = CommandScanner(), command.split("\n")
    for line_count, line in enumerate(lines, 1):
        scanner.scan_line(line)
        assert scanner.is_complete == (line_count == len(lines))
    result = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        pytest.param("$ ls \\\n> trees.txt", "ls \\\n> trees.txt", id="redirection"),
        pytest.param("$ ls \\\n> -l", "ls \\\n-l", id="prompt after a backslash"),
        pytest.param("$ cat <<E\n> quoted\nE", "cat <<E\n> quoted\nE", id="quote in a heredoc"),
        pytest.param('$ echo "a\ndquote> b"', 'echo "a\nb"', id="zsh prompt"),
        pytest.param("$ for x in a\nls\nend\nout", "for x in a\nls\nend", id="fish loop"),
        pytest.param("$ echo it's\nmore\ntext", "echo it's\nmore\ntext", id="never complete"),
        pytest.param("$ podman run\n  --rm alpine", "podman run\n  --rm alpine", id="missing backslash"),
        pytest.param("# list\n$ ls\nout\n\n# then\n$ pwd", "# list\nls\n# then\npwd", id="comments"),
        pytest.param("ida@nas:~/src$ ls\nout\n[root@nas src]# pwd", "ls\npwd", id="host prompts"),
        pytest.param("ls\n$ pwd\nout", "ls\n$ pwd\nout", id="no prompt on the first command"),
    ],
)
def test_strip_prompts(code, expected):
    assert strip_prompts(code)[0] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("- ```sh\n  ls\n  ```\n\n```sh\npwd\n```", ["ls", "pwd"], id="list item"),
        pytest.param("> ```sh\n> ls \\\n>   -l\n> ```", ["ls \\\n  -l"], id="block quote"),
        pytest.param("1. a\n   - b\n     ~~~zsh\n     ls\n     ~~~", ["ls"], id="nested list"),
        pytest.param("<details>\n```sh\nls\n```\n</details>", ["ls"], id="html"),
        pytest.param("````markdown\n```sh\nls\n```\n````", [], id="inside another block"),
        pytest.param("```sh\nls\npwd", ["ls\npwd"], id="unclosed"),
        pytest.param("```sh\n```\n```sh", ["", ""], id="empty"),
        pytest.param(
            "1. a\n   ```sh\n   cat <<E\nline\nE\n   ```\n2. b\n   ```sh\n   pwd\n   ```",
            ["cat <<E\nline\nE", "pwd"],
            id="unindented lines in a list item",
        ),
        pytest.param("- ```sh\n  ls\n\ntext\n\n```\nout\n```", ["ls\n"], id="unclosed in a list item"),
    ],
)
def test_find_shell_blocks(text, expected):
    assert extract_commands(text) == expected


def test_block_offsets_and_omitted_line_count():
    text = "Run:\n\n> ```console\n> $ ls\n> a\n> b\n> ```\nDone."
    [block] = find_code_blocks(text)
    assert text[block.start : block.end] == "> $ ls\n> a\n> b"
    assert text[block.fence_start : block.fence_end] == "> ```console\n> $ ls\n> a\n> b\n> ```"
    assert count_output_lines(block) == 2


MARKDOWN_FRAGMENTS = [
    "```",
    "```sh",
    "~~~",
    "\n",
    "\n",
    "> ",
    "- ",
    "1. ",
    "  ",
    "\t",
    "$ ",
    "ls",
    "'",
    "\\",
    "<<E",
]


@given(st.lists(st.sampled_from(MARKDOWN_FRAGMENTS), max_size=30).map("".join))
def test_blocks_are_ordered_and_the_shell_prefilter_misses_none(text):
    blocks = find_code_blocks(text)
    offsets = [
        offset for block in blocks for offset in (block.fence_start, block.start, block.end, block.fence_end)
    ]
    assert offsets == sorted(offsets) and all(offset <= len(text) for offset in offsets)
    assert find_shell_blocks(text) == [block for block in blocks if block.shell]
    for block in blocks:
        assert set(extract_code(text, block)) <= set(text + " ")


@pytest.mark.parametrize(
    "character",
    ["\u200b", "\u200c", "\u200d", "\u200f", "\u202b", "\u2066", "\ufeff", "\xad", "\ufe0f", "\U000e0041"],
)
def test_remove_invisible_characters(character):
    assert remove_invisible_characters(f"r{character}m {character}größe{character}") == "rm größe"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\U0001f469\U0001f3fd\u200d\U0001f4bb", id="joined emoji"),
        pytest.param("\u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3", id="variation selectors"),
        pytest.param("\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f", id="flag"),
        pytest.param("\u0645\u06cc\u200c\u0631\u0648\u0645", id="Persian"),
        pytest.param("\u0915\u094d\u200d\u0937", id="Devanagari"),
    ],
)
def test_remove_invisible_characters_keeps_required_ones(text):
    assert remove_invisible_characters(f"echo {text}") == f"echo {text}"
