"""Determines which messages of a transcript are on its active branch."""

from array import array
from itertools import compress
from typing import Any

from oc_tui.openclaw.json_values import JsonObject
from oc_tui.openclaw.parsing.resumable_dict import ResumableDict

NO_INDEX = -1


class BranchTree:
    """The tree of entries. Nodes are numbered in file order, and a parent precedes its children."""

    def __init__(self) -> None:
        self._node_by_entry_id = ResumableDict[str]()
        self._parent_by_branch_start: dict[int, int] = {}
        """The parent of any other node is the node before it."""
        self._message_indexes = array("i")
        self._copy_id_by_node: dict[int, str] = {}
        self._leaf_node = NO_INDEX
        self._append_parent_id = ""

    def export_state(self) -> dict[str, Any]:
        return {
            "node_by_entry_id": self._node_by_entry_id.export_state(),
            "parent_by_branch_start": self._parent_by_branch_start,
            "message_indexes": self._message_indexes.tobytes(),
            "copy_id_by_node": self._copy_id_by_node,
            "leaf_node": self._leaf_node,
            "append_parent_id": self._append_parent_id,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self._node_by_entry_id = ResumableDict(state["node_by_entry_id"])
        self._parent_by_branch_start = state["parent_by_branch_start"]
        self._message_indexes = array("i", state["message_indexes"])
        self._copy_id_by_node = state["copy_id_by_node"]
        self._leaf_node = state["leaf_node"]
        self._append_parent_id = state["append_parent_id"]

    def add_entry(self, entry: JsonObject, entry_id: str, message_index: int, is_copy: bool = False) -> None:
        """Add `entry`, which holds the message at `message_index`, or no message if that is NO_INDEX."""
        nodes = self._node_by_entry_id
        if entry.get("type") == "leaf":
            target_id, append_parent_id = entry.get("targetId"), entry.get("appendParentId")
            self._leaf_node = self._find_node(target_id) if type(target_id) is str else NO_INDEX
            nodes[entry_id] = self._leaf_node
            self._append_parent_id = append_parent_id if type(append_parent_id) is str else ""
            return
        node, parent_id = len(self._message_indexes), entry.get("parentId")
        is_side_entry = entry.get("appendMode") == "side"
        parent_node = self._leaf_node
        if type(parent_id) is str and (is_side_entry or parent_id != self._append_parent_id):
            parent_node = self._find_node(parent_id)
        if parent_node != node - 1:
            self._parent_by_branch_start[node] = parent_node
        self._message_indexes.append(message_index)
        if entry_id:
            nodes[entry_id] = node
            if is_copy and message_index != NO_INDEX:
                self._copy_id_by_node[node] = entry_id
        if not is_side_entry:
            self._leaf_node = node

    def resolve_branches(self) -> tuple[set[int], dict[int, Any]]:
        """Return the indexes of the abandoned messages, and the ids of re-appended copies by message index.

        The ids of a message's copies are a dict of id to whether that copy is on the active branch.
        """
        abandoned_indexes, active_flags = set[int](), bytearray(b"\1") * len(self._message_indexes)
        for start, end in self._list_inactive_ranges():
            abandoned_indexes.update(self._message_indexes[start:end])
            active_flags[start:end] = bytes(end - start)
        if abandoned_indexes:
            abandoned_indexes.difference_update([NO_INDEX], compress(self._message_indexes, active_flags))
        copy_ids: dict[int, dict[str, bool]] = {}
        for node, entry_id in self._copy_id_by_node.items():
            copy_ids.setdefault(self._message_indexes[node], {})[entry_id] = bool(active_flags[node])
        return abandoned_indexes, copy_ids

    def _find_node(self, entry_id: str) -> int:
        """An entry that is missing, after corruption or a trim, stands for the leaf.

        Otherwise all earlier messages would be marked as abandoned.
        """
        node = self._node_by_entry_id[entry_id]
        return self._leaf_node if node is None else node

    def _list_inactive_ranges(self) -> list[tuple[int, int]]:
        """Return the start and end of each run of nodes that the path from the leaf to the root skips."""
        ranges, ancestor = [(self._leaf_node + 1, len(self._message_indexes))], self._leaf_node
        for branch_start, parent_node in reversed(self._parent_by_branch_start.items()):
            if branch_start <= ancestor:
                ranges.append((parent_node + 1, branch_start))
                ancestor = parent_node
        return ranges
