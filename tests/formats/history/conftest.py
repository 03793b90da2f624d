import pytest

from tests.support.gateways import stored


@pytest.fixture
def person(tmp_path, monkeypatch):
    """The person's home folder, where the agents keep their logs."""
    (home := tmp_path / "person").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "QWEN_HOME", "QWEN_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("XDG_DATA_HOME", "PI_CODING_AGENT_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def said(services):
    return lambda: [(each.words, each.reply) for each in stored(services)]
