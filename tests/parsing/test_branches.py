"""The branch tree agrees with a plain walk to the root, also when it resumes from exported states."""

import marshal

from hypothesis import given
from hypothesis import strategies as st

from oc_tui.openclaw.parsing.branches import NO_INDEX, BranchTree
from oc_tui.openclaw.parsing.resumable_dict import ResumableDict


def serialize_state(owner):
    return marshal.loads(marshal.dumps(owner.export_state()))


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(NO_INDEX, 8), st.booleans()), max_size=20))
def test_abandoned_messages_are_those_without_a_node_above_the_leaf(steps):
    tree, parent_nodes = BranchTree(), []
    for node, (parent_distance, message_index, should_resume) in enumerate(steps):
        parent_nodes.append(max(node - parent_distance, 0) if node else NO_INDEX)
        tree.add_entry({"parentId": str(parent_nodes[-1])}, str(node), message_index, is_copy=True)
        if should_resume:
            state, tree = serialize_state(tree), BranchTree()
            tree.restore_state(state)
    active_nodes, node = set(), len(steps) - 1
    while node != NO_INDEX:
        active_nodes.add(node)
        node = parent_nodes[node]
    expected_copies = {}
    for node, (_, message_index, _) in enumerate(steps):
        if message_index != NO_INDEX:
            expected_copies.setdefault(message_index, {})[str(node)] = node in active_nodes
    expected_abandoned = {index for index, copies in expected_copies.items() if not any(copies.values())}
    assert tree.resolve_branches() == (expected_abandoned, expected_copies)


@given(st.lists(st.tuples(st.sampled_from(["set", "get", "resume"]), st.integers(0, 5), st.integers(0, 99))))
def test_resumable_dict_agrees_with_a_dict(operations):
    items, expected = ResumableDict(), {}
    for operation, key, value in operations:
        if operation == "set":
            items[key] = expected[key] = value
        elif operation == "get":
            assert items[key] == expected.get(key)
        else:
            items = ResumableDict(serialize_state(items))
    assert [items[key] for key in range(6)] == [expected.get(key) for key in range(6)]
