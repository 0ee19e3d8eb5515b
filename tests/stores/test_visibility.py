"""Whether an agent that runs oc-tui through `exec` may read the history."""

import pytest

from oc_tui.openclaw.state_directory import resolve_state_directory
from oc_tui.openclaw.visibility import find_visibility_restriction
from tests.builder import StateBuilder

RESTRICTED_CONFIG = "// the owner's\n{tools: {sessions: {visibility: 'tree',},},}"
UNRESTRICTED_CONFIG = "{tools: {sessions: {visibility: 'all'}}}"


@pytest.fixture(autouse=True)
def exec_environment(home, monkeypatch):
    monkeypatch.setenv("OPENCLAW_SHELL", "exec")


def find_restriction(state_dir=None, profile=None):
    return find_visibility_restriction(resolve_state_directory(state_dir and str(state_dir), profile))


@pytest.mark.parametrize(
    ("config", "is_restricted"),
    [
        (RESTRICTED_CONFIG, True),
        ("\ufeff" + RESTRICTED_CONFIG.replace("\n", "\r\n"), True),
        (UNRESTRICTED_CONFIG, False),
        ("{tools: {}}", False),
        ("{$include: './restricted.json5'}", True),
        ("{$include: ['unrestricted.json5', 'restricted.json5']}", True),
        ("{$include: ['restricted.json5', 'unrestricted.json5']}", False),
        ("{$include: 'restricted.json5', tools: {sessions: {visibility: 'all'}}}", False),
        ("{$include: 'restricted.json5', tools: {sessions: {}}}", True),
        ("{tools: {$include: 'parts/tools.json5'}}", True),
        ("{channels: {$include: 'missing.json5'}}", False),
        ("{$include: 'missing.json5'}", True),
        ("{$include: 'openclaw.json'}", True),
        ("{token: hunter2", True),
    ],
)
def test_setting_is_read_from_json5(state, config, is_restricted):
    (state.root / "parts").mkdir()
    for name, content in {
        "openclaw.json": config,
        "restricted.json5": RESTRICTED_CONFIG,
        "unrestricted.json5": UNRESTRICTED_CONFIG,
        "parts/tools.json5": "{sessions: {$include: 'sessions.json5'}}",
        "parts/sessions.json5": "{visibility: 'self'}",
    }.items():
        (state.root / name).write_text(content)
    restriction = find_restriction()
    assert (restriction is not None) == is_restricted
    if restriction:
        assert "tools.sessions.visibility" in restriction and str(state.root / "openclaw.json") in restriction
        assert "hunter2" not in restriction


def test_no_restriction_without_a_config_or_outside_exec(state, monkeypatch):
    assert find_restriction() is None
    (state.root / "openclaw.json").write_text(RESTRICTED_CONFIG)
    monkeypatch.delenv("OPENCLAW_SHELL")
    assert find_restriction() is None


def test_gateway_config_applies_to_any_state_directory(state, tmp_path, monkeypatch):
    (tmp_path / "moved.json").write_text(RESTRICTED_CONFIG)
    monkeypatch.setenv("OPENCLAW_CONFIG_PATH", str(tmp_path / "moved.json"))
    assert find_restriction()
    monkeypatch.delenv("OPENCLAW_CONFIG_PATH")
    (state.root / "openclaw.json").write_text(RESTRICTED_CONFIG)
    assert find_restriction(tmp_path) and find_restriction(profile="work")


def test_config_of_requested_history_applies(home, tmp_path):
    profile_state = StateBuilder(home / ".openclaw-work")
    chat = profile_state.jsonl.create_chat_with_turns("walnut")
    (profile_state.root / "openclaw.json").write_text(RESTRICTED_CONFIG)
    (tmp_path / "link").symlink_to(chat.path.parent)
    assert find_restriction() is None
    assert find_restriction(profile="work")
    assert all(find_restriction(path) for path in (profile_state.root, chat.path, tmp_path / "link"))
