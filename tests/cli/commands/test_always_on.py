"""`upstream`, `service` and `stop`. No test reaches a real service manager or the developer's own folders."""

import os
import plistlib
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from xml.etree import ElementTree

import pytest

from gateway.cli import server_api
from gateway.cli.commands import always_on
from gateway.cli.service.installing import definition_for
from gateway.core.addresses import announced
from gateway.core.home import Home

AWKWARD = 'a b & "c" 100% $HOME 家'
COMMENTED = """\
# My settings
[upstreams.old]  # at work
url = "https://old.example/v1"

# Keep this short
[recall]
recall_chars = 900  # a small model
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it is about systemd")


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "user"


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    """Stands in for it, alone on the PATH, and gives the file in which it notes its calls."""
    (program := tmp_path / "bin" / "systemctl").parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n[ -z "$BROKEN" ] || {{ echo "$BROKEN"; exit 1; }}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setattr(always_on, "running_server", lambda home: {"url": "http://127.0.0.1:8765"})
    monkeypatch.setattr(server_api, "health", lambda home: [])
    return tmp_path / "calls"


def defaults(cli):
    return {each["name"]: each["default"] for each in cli("upstream", "list", "--json").json()}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_upstreams_are_kept_with_the_files_comments(cli, home, newline):
    home.mkdir()
    (config := home / "config.toml").write_text(COMMENTED, newline=newline)
    assert "/u/new.one" in cli("upstream", "add", "new.one", "https://new.example/v1/", "--api-key-env", "NEW_KEY").out
    assert defaults(cli) == {"old": True, "new.one": False}
    cli("upstream", "add", "new.one", "https://newer.example/v1", "--default")
    assert defaults(cli) == {"old": False, "new.one": True}
    assert "# at work" in config.read_text()
    cli("upstream", "remove", "old")
    saved = tomllib.loads(config.read_text())["upstreams"]
    assert saved == {"new.one": {"url": "https://newer.example/v1", "api_key_env": "NEW_KEY", "default": True}}
    assert "now go to echo" in cli("upstream", "remove", "new.one").out
    for comment in ("# My settings", "# Keep this short", "# a small model"):
        assert config.read_text().count(comment) == 1
    assert config.read_bytes().count(b"\n") == config.read_bytes().count(newline.encode())


@pytest.mark.parametrize(
    "before",
    [
        "",
        'upstreams = { a = { url = "http://a" } }',
        '[Upstreams]\na.url = "http://a"',
        "\ufeff[upstreams.a]\nURL='http://a'",
    ],
)
def test_an_upstream_can_be_added_to_any_spelling(cli, home, before):
    home.mkdir()
    (home / "config.toml").write_text(before, "utf-8")
    cli("upstream", "add", "a", "http://localhost:1")
    cli("upstream", "add", "b", "http://localhost:2")
    assert defaults(cli) == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "https://a.example", "a"], "NAME comes first"),
        (["add", "a", "a.example"], "http:// or https://"),
        (["add", "a", "https://me:secret@a.example"], "cannot hold credentials"),
        (["add", "a", "https://a.example", "--api-key-env", "sk-secret"], "not the key"),
        (["remove", "a"], "No upstream is called"),
    ],
)
def test_a_bad_upstream_changes_nothing(cli, home, arguments, cause):
    error = cli("upstream", *arguments, ok=False).err
    assert cause in error
    assert "secret" not in error
    assert not (home / "config.toml").exists()


@on_linux
def test_a_dry_run_prints_the_unit_and_changes_nothing(cli, home, user, systemctl):
    out = cli("service", "install", "--dry-run").out
    assert f'ExecStart="{sys.executable}" "-P" "-m" "gateway" "--home" "{home}"' in out
    assert "No provider is saved" in out
    assert not [path for path in (home, user, systemctl) if path.exists()]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    (unit := tmp_path / "memory-gateway.service").write_text(definition_for(Home(tmp_path / AWKWARD), "linux").text)
    environ = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}
    ran = subprocess.run(["systemd-analyze", "--user", "verify", unit], capture_output=True, text=True, env=environ)
    assert ran.returncode == 0, ran.stderr
    assert unit.name not in ran.stderr


def test_each_system_is_given_the_home_as_one_argument(tmp_path):
    home = Home(tmp_path / AWKWARD)
    assert f'"{tmp_path}/a b & \\"c\\" 100%% $$HOME 家"' in definition_for(home, "linux").text
    job = plistlib.loads(definition_for(home, "darwin").text.encode())
    assert str(home.path) in job["ProgramArguments"]
    task = definition_for(home, "win32")
    arguments = ElementTree.fromstring(task.text.encode(task.encoding)).findtext(".//{*}Arguments")
    assert subprocess.list2cmdline(["--home", str(home.path)]) in arguments


@on_linux
def test_install_and_uninstall(cli, user, systemctl, monkeypatch):
    unit = user / ".config/systemd/user/memory-gateway.service"
    monkeypatch.setenv("BROKEN", "Failed to connect to bus")
    assert "Failed to connect to bus" in cli("service", "install", ok=False).err
    assert not unit.exists()
    monkeypatch.delenv("BROKEN")
    cli("service", "install")
    assert "Restart=on-failure" in unit.read_text()
    assert cli("status", "--json").json()["service"] == "installed"
    assert cli("--home", user / "moved", "status", "--json").json()["service"] == "other"
    cli("service", "uninstall", "--dry-run")
    assert systemctl.read_text().endswith("--user daemon-reload\n--user enable --now memory-gateway\n")
    cli("service", "uninstall")
    assert systemctl.read_text().endswith("--user disable --now memory-gateway\n")
    assert "No service is installed" in cli("service", "uninstall").out


@on_linux
def test_a_service_is_not_installed_without_the_stores_key(cli, user, home, systemctl, monkeypatch):
    monkeypatch.setenv("MEMORY_GATEWAY_KEY", key := cli("encryption", "new-key").out.strip())
    error = cli("service", "install", ok=False).err
    assert "Put MEMORY_GATEWAY_KEY in" in error
    assert key not in error
    (variables := user / ".config/memory-gateway.env").parent.mkdir(parents=True)
    variables.write_text(f"MEMORY_GATEWAY_KEY={key}\r\n", "utf-8-sig")
    cli("service", "install")
    cli("remember", "Owns a kayak")
    monkeypatch.setenv("MEMORY_GATEWAY_KEY", "")
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(user))
    assert "kayak" in cli("--home", home, "--env-file", variables, "list").out


def test_stop_ends_the_server_and_connect_keeps_its_address(cli, serve, home):
    server = serve()
    assert "memory-gateway stop" in cli("service", "install", "--dry-run").out
    assert f"Stopped the gateway at {server.url}" in cli("stop").out
    assert server.process.poll() == 0
    assert "No gateway is running" in cli("stop").out
    assert cli("connect", "openai", "--json").json()["base_url"].startswith(f"{server.url}/")
    (home / "config.toml").write_text("[server]\nport = 9000")
    assert ":9000/" in cli("connect", "openai", "--json").json()["base_url"]


def test_stop_signals_no_other_program(cli, home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        with announced(Home(home), {"url": "http://127.0.0.1:1", "pid": str(other.pid)}):
            assert "cannot be stopped from here" in cli("stop", ok=False).err
        assert other.poll() is None


def test_version(cli):
    assert cli("--version").out == f"memory-gateway {version('memory-gateway')}\n"
