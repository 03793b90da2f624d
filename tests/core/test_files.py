"""The settings and the policy, as people save them."""

import json
from pathlib import Path

import pytest

from gateway.core.home import write_atomically
from gateway.core.policy import Policy
from gateway.core.policy_file import parse_policy
from gateway.core.settings import Settings, SettingsFile, parse_settings

EXAMPLES = Path(__file__).parents[2] / "config"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_with_a_bom_crlf_or_other_case(encoding):
    text = '\r\n{"Allow": [" 工作 "],\r\n\r\n "EXCLUDE": ["b"]}\r\n'
    assert parse_policy(text.encode(encoding)) == Policy(allow=("工作",), exclude=("b",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"allow": ["a",]}', "line 1"),
        ('{"exlude": []}', "exlude: unknown key"),
        ('{"exclude": [7]}', "exclude.0"),
        ('{"allow_all": true, "启用全部会话": false}', "given twice"),
        ("", "not valid JSON"),
    ],
)
def test_a_broken_policy_names_its_cause(text, cause):
    assert cause in parse_policy(text.encode()).problem


def test_settings_with_a_bom_crlf_or_other_case():
    assert parse_settings(b'\xef\xbb\xbf[Recall]\r\n\r\nMode = "FULL"\r\n').recall.mode == "full"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (b"[recall", "not valid TOML"),
        (b"[recall]\nmod = 1", "recall.mod: unknown key"),
        (b'[upstreams.a]\nurl = "https://me:hunter2@example.com"', "cannot hold credentials"),
        (b'[upstreams.a]\nurl = "example.com"', "http://"),
        ("[recall]".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_broken_file_keeps_the_last_good_settings_and_is_reported(tmp_path, broken, cause):
    (path := tmp_path / "config.toml").write_text('[recall]\nmode = "off"')
    settings = SettingsFile(path)
    path.write_bytes(broken)
    assert settings.current().recall.mode == "off"
    assert cause in settings.problem
    assert "hunter2" not in settings.problem
    path.write_text("[server]\nport = 1")
    assert (settings.current().recall.mode, settings.problem) == ("relevant", "")
    assert settings.awaiting_restart() == ["server.port"]


def test_the_examples_load_and_the_full_one_shows_the_defaults():
    loaded = {path.name: parse_settings(path.read_bytes()) for path in EXAMPLES.glob("*.toml")}
    assert loaded["config.toml"].model_dump() == Settings().model_dump()
    assert len(loaded["providers.toml"].upstreams) > 1
    policy = (EXAMPLES / "sessions.json").read_bytes()
    assert list(parse_policy(policy).allow) == json.loads(policy)["allow"] != []


def test_every_setting_is_in_the_manual():
    manual = (EXAMPLES.parent / "docs" / "settings.md").read_text("utf-8")
    sections = Settings.model_json_schema()["$defs"].values()
    assert [key for section in sections for key in section["properties"] if f"`{key}`" not in manual] == []


def test_a_file_is_replaced_once_its_reader_has_let_go(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError("in use")]

    def as_on_windows(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_atomically(tmp_path / "file", b"new")
    assert ((tmp_path / "file").read_bytes(), refusals) == (b"new", [])
