import asyncio
import json
import socket
import sys
import urllib.request
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.gateways import remember
from tests.support.provider import Provider


def report(cli, *arguments, ok=True):
    findings = cli("doctor", "--json", *arguments, ok=ok).json()["findings"]
    return "\n".join("{level} {subject}: {found} -> {fix}".format(**each) for each in findings)


def test_a_fresh_machine_has_no_problem_and_gets_no_files(cli, home):
    assert "memory-gateway allow NAME" in cli("doctor").out
    assert not home.exists()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("config.toml", "[recall]\nmod = 1", "problem settings: config.toml is broken: recall.mod: unknown key"),
        ("config.toml", '[store]\nkey_file = "gone"', "problem store: The key file"),
        ("sessions.json", '{"exclud": []}', "problem policy: memory is off for all: exclud: unknown key"),
        ("memory.db", "not a database " * 100, "problem store: the store cannot be used"),
    ],
)
def test_a_broken_file_is_a_problem(cli, home, name, text, expected):
    home.mkdir()
    (home / name).write_text(text)
    assert expected in report(cli, ok=False)


def test_a_home_that_is_a_file(cli, home):
    home.write_text("")
    assert "problem home" in report(cli, ok=False)


@pytest.mark.skipif(sys.platform == "win32", reason="no permission bits")
def test_a_home_that_others_can_read(cli, services, home):
    remember(services, "Tests need Redis.")
    assert "chmod" not in report(cli)
    home.chmod(0o755)
    found = report(cli)
    assert "chmod 700" in found and "ok store: sqlite; memories: 1, turns: 0" in found


def test_exclusions_and_missing_entries(cli, services):
    policy = {"allow": ["work"], "exclude": ["w*"], "exclude_workspaces": [str(Path.cwd())], "audit_token": "short"}
    services.home.policy.write_text(json.dumps(policy))
    found = report(cli, "--session", "my notes")
    assert "off for 'work': one of its names is excluded" in found
    assert "memory-gateway allow 'my notes'" in found
    assert "this folder is excluded" in found and "audit token" in found


def test_what_only_the_running_gateway_knows(cli, home, serve):
    server = serve("--allow", "work")
    body = json.dumps({"model": "echo", "messages": [{"role": "user", "content": "Hello."}]}).encode()
    urllib.request.urlopen(f"{server.url}/s/wrok/v1/chat/completions", body).close()
    (home / "config.toml").write_text("[server]\nport = 9000")
    found = report(cli)
    assert "Restart the gateway" in found and "memory-gateway allow wrok" in found
    server.kill()
    assert "server: not running" in report(cli)


async def test_a_client_with_memory_tools_of_its_own(cli, gateway):
    tools = [{"type": "function", "function": {"name": "memory_write"}}]
    body = {"model": "m", "messages": [{"role": "user", "content": "Hello."}], "tools": tools}
    await gateway.http.post("/s/work/v1/chat/completions", json=body, headers={"User-Agent": "opencode/1"})
    found = await asyncio.to_thread(report, cli)
    assert "opencode lately got no memory tools, because the client has its own: memory_write" in found


async def test_each_upstream_is_sent_its_own_key_and_no_other(cli, services, provider, aiohttp_server, monkeypatch):
    other = Provider()
    other_url = (await aiohttp_server(other.app)).make_url("/v1")
    monkeypatch.setenv("FIRST_KEY", "sk-first")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unnamed")
    services.home.config.write_text(
        f'[upstreams.a]\nurl = "{provider.url}"\napi_key_env = "FIRST_KEY"\n[upstreams.b]\nurl = "{other_url}"'
    )
    provider.will(web.Response(status=307, headers={"Location": f"{other_url}/models"}))
    found = await asyncio.to_thread(report, cli, ok=False)
    assert "Redirects are not followed" in found and "ok upstream: b" in found and "none is the default" in found
    assert [seen.headers["Authorization"] for seen in provider.seen] == ["Bearer sk-first"]
    assert len(other.seen) == 1 and "sk-" not in str(other.last.headers) + found


@pytest.mark.parametrize(
    ("statuses", "key", "expected"),
    [
        ((401, 401), "sk-old", "problem upstream: a: {url} answered 401 to the key in A_KEY"),
        ((401, 200), "sk-for-messages", "ok upstream"),
        ((401, 401), "", "warning upstream: a: A_KEY is not set"),
        ((404, 404), "sk-good", "warning upstream: a: {url} answered 404"),
        ((503,), "sk-good", "problem upstream: a: {url} answered 503"),
        ((), "sk-a\nb", "problem upstream: a: A_KEY does not hold a key"),
    ],
)
async def test_an_upstreams_answer_is_explained(cli, services, provider, monkeypatch, statuses, key, expected):
    monkeypatch.setenv("A_KEY", key)
    services.home.config.write_text(f'[upstreams.a]\nurl = "{provider.url}"\napi_key_env = "A_KEY"')
    provider.will(*(web.Response(status=status) for status in statuses))
    found = await asyncio.to_thread(report, cli, ok=not expected.startswith("problem"))
    assert expected.format(url=provider.url) in found


def test_an_upstream_that_cannot_be_reached(cli, services):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        services.home.config.write_text(f'[upstreams.a]\nurl = "http://127.0.0.1:{unheard.getsockname()[1]}/v1"')
        assert "problem upstream: a:" in report(cli, ok=False)
