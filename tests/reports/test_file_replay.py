"""Random tool calls and outside changes in a real directory, compared with the rebuilt versions."""

import random
from itertools import count

import pytest

from oc_tui.history import reports
from tests.engine.support import load_history
from tests.reports.support import call_tool, format_patch, patch_files, start_chat

FILE_NAMES = ("a.txt", "b.txt", "c.txt")
STEP_COUNT = 150


class SimulatedAgent:
    """Runs each tool on `directory`, and stores the file's true bytes before and after the call.

    With `is_observed`, a file is read before each call that would erase the evidence of an outside change.
    """

    def __init__(self, chat, directory, rng, has_details, is_observed):
        self.chat, self.directory, self.rng = chat, directory, rng
        self.has_details, self.is_observed = has_details, is_observed
        self.bytes_before, self.bytes_after = {}, {}
        self._numbers = count()

    def run_random_step(self):
        name = self.rng.choice(FILE_NAMES)
        steps = [self.write] * 2 + [self.edit] * 5 + [self.patch] * 4 + [self.read] * 2
        steps += [self.read_part, self.fail, self.change_outside, self.change_outside, self.delete, self.move]
        (self.rng.choice(steps) if (self.directory / name).exists() else self.write)(name)

    def get_text(self, name):
        path = self.directory / name
        return path.read_bytes().decode() if path.exists() else None

    def record(self, name, new_text, add_call, *other_names):
        before = self.get_text(name)
        if new_text is None:
            (self.directory / name).unlink()
        else:
            (self.directory / name).write_bytes(new_text.encode())
        call_id = add_call()
        self.bytes_before[call_id, name] = before
        for changed_name in (name, *other_names):
            self.bytes_after[call_id, changed_name] = self.get_text(changed_name)

    def create_line(self):
        return self.rng.choice(["key", "größe", "  值", "\t"]) + f" <{next(self._numbers)}>"

    def pick_line(self, name):
        """Return the file's lines, their ending, and the index of a line that is not blank."""
        text = self.get_text(name)
        ending = "\r\n" if "\r\n" in text else "\n"
        lines = text.split(ending)
        return lines, ending, self.rng.choice([index for index, line in enumerate(lines) if line])

    def observe(self, name):
        if self.is_observed and self.get_text(name) is not None:
            self.read(name)

    def write(self, name):
        self.observe(name)
        ending = self.rng.choice(["\n", "\n", "\n", "\r\n"])
        lines = [self.create_line() for _ in range(self.rng.choice([2, 5, 30]))]
        text, previous = ending.join(lines) + ending * self.rng.choice([1, 1, 1, 0, 2]), self.get_text(name)
        details = {"created": previous is None, "patch": format_patch(previous or "", text)}
        arguments = {"path": name, "content": text}
        self.record(
            name, text, lambda: call_tool(self.chat, "write", arguments, details=self.has_details and details)
        )

    def read(self, name):
        text = self.get_text(name)
        details = self.has_details and {"kind": "text", "content": text}
        self.record(name, text, lambda: call_tool(self.chat, "read", {"path": name}, text, details))

    def read_part(self, name):
        call_tool(self.chat, "read", {"path": name, "offset": 2}, self.get_text(name).partition("\n")[2])

    def edit(self, name):
        lines, ending, index = self.pick_line(name)
        new_lines = [self.create_line() for _ in range(self.rng.choice([1, 2]))]
        edited_lines = [*lines[:index], *new_lines, *lines[index + 1 :]]
        arguments = {"path": name, "oldText": lines[index], "newText": "\n".join(new_lines)}
        details = self.has_details and {"patch": format_patch("\n".join(lines), "\n".join(edited_lines))}
        self.record(
            name, ending.join(edited_lines), lambda: call_tool(self.chat, "edit", arguments, details=details)
        )

    def build_patch(self, name):
        """Return a chunk and the text after it. An older release also normalizes the end of the file."""
        lines, ending, index = self.pick_line(name)
        new_line = self.create_line()
        chunk = ["@@", f"-{lines[index]}", f"+{new_line}"]
        text = ending.join([*lines[:index], new_line, *lines[index + 1 :]])
        if not self.has_details and ending == "\n":
            text = text.removesuffix("\n").removesuffix("\n") + "\n"
        return chunk, text

    def patch(self, name):
        chunk, text = self.build_patch(name)
        self.record(name, text, lambda: patch_files(self.chat, f"*** Update File: {name}", *chunk))

    def move(self, name):
        destination = self.rng.choice([other for other in FILE_NAMES if other != name])
        self.observe(name)
        self.observe(destination)
        chunk, text = self.build_patch(name)
        (self.directory / destination).write_bytes(text.encode())
        lines = f"*** Update File: {name}", f"*** Move to: {destination}", *chunk
        self.record(name, None, lambda: patch_files(self.chat, *lines), destination)

    def delete(self, name):
        self.observe(name)
        self.record(name, None, lambda: patch_files(self.chat, f"*** Delete File: {name}"))

    def fail(self, name):
        if self.rng.random() < 0.5:
            call_tool(self.chat, "write", {"path": name, "content": "never written"}, "EACCES", is_error=True)
            return
        chunk, text = self.build_patch(name)
        (self.directory / name).write_bytes(text.encode())  # The patch fails after its first file.
        patch_files(self.chat, f"*** Update File: {name}", *chunk, "*** Delete File: absent", is_error=True)

    def change_outside(self, name):
        lines, ending, index = self.pick_line(name)
        lines[index : index + self.rng.choice([0, 1])] = [self.create_line()]
        (self.directory / name).write_bytes(ending.join(lines).encode())


@pytest.mark.parametrize("is_observed", [True, False], ids=["observed", "unobserved"])
@pytest.mark.parametrize("has_details", [True, False], ids=["2026.9", "2026.3"])
@pytest.mark.parametrize("seed", range(3))
def test_reported_content_is_what_the_file_had(state, tmp_path, seed, has_details, is_observed):
    """A change that leaves no trace in the history can only affect a content that is marked as replayed."""
    store = state.get_store(("jsonl", "sqlite")[seed % 2])
    agent = SimulatedAgent(None, tmp_path, random.Random(seed), has_details, is_observed)
    for _ in range(3):
        with start_chat(store, cwd=str(tmp_path)).batch() as agent.chat:
            for _ in range(STEP_COUNT // 3):
                agent.run_random_step()
    for name in FILE_NAMES:
        agent.observe(name)

    history, checked_count, replayed_count = load_history(state), 0, 0
    for name in FILE_NAMES:
        for version in reports.build_file_versions(history, str(tmp_path / name)):
            true_texts = agent.bytes_before if version.action == "overwritten" else agent.bytes_after
            expected = true_texts[version.call_id, name]
            assert version.is_deleted == (expected is None)
            if version.content is not None and (is_observed or not version.is_replayed):
                assert version.content == expected, (name, version.number)
                checked_count += 1
            replayed_count += version.content is not None and version.action in ("edit", "patch")
    assert checked_count >= 25
    assert replayed_count >= 5
