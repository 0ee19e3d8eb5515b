"""The input format of the `apply_patch` tool."""

from typing import NamedTuple

from oc_tui.tools.diffs import DiffLine, Hunk

_ACTION_BY_HEADER = {"*** Add File": "add", "*** Update File": "update", "*** Delete File": "delete"}


class PatchChunk(NamedTuple):
    """A hunk without line numbers. It lies after the line `anchor`, if there is one."""

    hunk: Hunk
    anchor: str = ""
    is_at_end: bool = False


class PatchSection(NamedTuple):
    """What a patch does to one file. `action` is `add`, `update` or `delete`."""

    action: str
    path: str
    chunks: tuple[PatchChunk, ...] = ()
    destination: str = ""


def parse_patch(patch: str) -> list[PatchSection]:
    """Return one section per file. Text before the first section or after the end marker is ignored."""
    bodies: list[tuple[str, str, list[str]]] = []
    for line in patch.strip().replace("\r\n", "\n").split("\n"):
        if line.rstrip() == "*** End Patch":
            break
        header, _, path = line.partition(":")
        if header in _ACTION_BY_HEADER and path.strip():
            bodies.append((_ACTION_BY_HEADER[header], path.strip(), []))
        elif bodies:
            bodies[-1][2].append(line)
    return [_parse_section(*body) for body in bodies]


def _parse_section(action: str, path: str, body: list[str]) -> PatchSection:
    if action == "delete":
        return PatchSection(action, path)
    if action == "add":
        added_lines = tuple(DiffLine("+", line[1:] + "\n") for line in body if line.startswith("+"))
        return PatchSection(action, path, (PatchChunk(Hunk(added_lines, 0, 0)),))
    chunks, destination, anchor = [], "", ""
    lines: list[DiffLine] = []
    for line in [*body, "@@"]:
        is_at_end = line.rstrip() == "*** End of File"
        if line.startswith("*** Move to:"):
            destination = line.partition(":")[2].strip()
        elif line.startswith("@@") or is_at_end:
            if lines:
                chunks.append(PatchChunk(Hunk(tuple(lines)), anchor, is_at_end))
            lines, anchor = [], "" if is_at_end else line[3:]
        elif line[:1] in "+- " and (line or lines or anchor):
            lines.append(DiffLine(line[:1] or " ", line[1:] + "\n"))
    return PatchSection(action, path, tuple(chunks), destination)
