import json
import tomllib

import pytest

from gateway.cli.agents.recipes import RECIPES
from gateway.proxy.route import parse_route

ODD = 'a "b" $(c) {d}: #e\\'


@pytest.mark.parametrize("agent", RECIPES)
def test_each_recipe_holds_a_base_url_that_the_gateway_reads_back(cli, home, agent):
    found = cli("connect", agent, "--session", ODD, "--workspace", "/my shop", "--json").json()
    assert found["base_url"].removesuffix("/v1") in found["settings"]
    route = parse_route(found["base_url"].removeprefix("http://127.0.0.1:8765"))
    assert (route.sessions, route.workspace, route.path) == ((ODD,), "/my shop", "")
    assert not home.exists()


def test_files_parse_whatever_the_model_is_called(cli):
    def settings(agent):
        return cli("connect", agent, "--model", ODD, "--json").json()["settings"]

    codex = tomllib.loads(settings("codex"))
    assert codex["model_providers"][codex["model_provider"]]["base_url"] == "http://127.0.0.1:8765/s/codex/v1"
    assert list(json.loads(settings("opencode"))["provider"]["memory"]["models"]) == [ODD]
    assert json.loads(settings("pi"))["providers"]["memory"]["models"] == [{"id": ODD}]
    assert f"model: {json.dumps(ODD)}\n" in settings("continue")
    assert f"default: [{json.dumps(ODD)}]\n" in settings("librechat")


def test_chat_servers_get_their_headers_and_a_warning(cli):
    webui, librechat = cli("connect", "Open WebUI").out, cli("connect", "librechat", "--docker").out
    assert '"{{CHAT_ID}}"' in webui and '"{{TASK}}"' in webui
    assert '"{{LIBRECHAT_BODY_CONVERSATIONID}}"' in librechat
    assert "{{USER_ID}}" in webui and "Only the first user" in librechat
    assert "http://host.docker.internal:8765/s/librechat/v1" in librechat
    assert "allowed_hosts" in librechat and "key create" in librechat


def test_it_says_whether_the_session_is_allowed(cli):
    assert "memory-gateway allow 'my work'" in cli("connect", "pi", "--session", "my work").out
    cli("allow", "my work")
    assert "memory-gateway allow" not in cli("connect", "pi", "--session", "my work").out
    cli("exclude", "my*")
    assert "excluded" in cli("connect", "pi", "--session", "my work").out


def test_it_follows_the_settings_and_then_the_running_gateway(cli, home, serve):
    home.mkdir()
    upstreams = "".join(f'[upstreams.{name}]\nurl = "http://127.0.0.1:9/{name}"\n' for name in "ab")
    (home / "config.toml").write_text(f"[server]\nport = 9000\n{upstreams}")
    assert "one of: a, b" in cli("connect", "qwen", ok=False).err
    assert "No upstream is called 'c'" in cli("connect", "qwen", "--upstream", "c", ok=False).err
    assert "http://127.0.0.1:9000/u/b/s/qwen/v1" in cli("connect", "qwen", "--upstream", "b").out
    server = serve("--upstream", "http://127.0.0.1:9/v1")
    assert cli("connect", "qwen", "--json").json()["base_url"] == f"{server.url}/s/qwen/v1"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["emacs"], "no recipe"),
        (["pi", "--session", " "], "cannot be a name"),
        (["pi", "--session", ".."], "cannot be a name"),
        (["cline", "--model", "a\nBase URL b"], "--model"),
    ],
)
def test_mistakes_are_named(cli, arguments, cause):
    assert cause in cli("connect", *arguments, ok=False).err


def test_claude_is_not_pointed_at_another_provider(cli, home):
    home.mkdir()
    (home / "config.toml").write_text(openai := '[upstreams.a]\nurl = "https://api.openai.com/v1"\ndefault = true\n')
    assert "anthropic.com to openai.com" in cli("connect", "claude", ok=False).err
    (home / "config.toml").write_text(openai + '[upstreams.b]\nurl = "https://api.anthropic.com"')
    assert "/u/b/s/claude" in cli("connect", "claude").out
