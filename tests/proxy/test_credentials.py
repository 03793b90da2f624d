"""Keys and cookies reach only the party that they are for."""

import asyncio

import pytest
from aiohttp import web

from gateway.core.settings import UpstreamSettings
from gateway.upstream.choice import Upstream
from gateway.upstream.keys import KeyBindings, WrongProvider
from tests.support.provider import Provider

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}
KEY = "MadeUp42" * 4


async def test_a_key_that_one_upstream_took_does_not_fall_to_the_default(gateway, provider, aiohttp_server):
    other = await aiohttp_server(Provider().app)
    gateway.configure(f'[upstreams.other]\nurl = "{other.make_url("/v1")}"')

    async def status(base, key):
        headers = {"Authorization": f"Bearer {key}"}
        return (await gateway.http.post(f"{base}/chat/completions", json=HELLO, headers=headers)).status

    assert await status("/u/other/v1", KEY) == 200
    assert await status("/v1", KEY) == await status("/v1/u/other", "another") == 400
    assert not provider.seen
    assert await status("/u/other/v1", "ollama") == await status("/v1", "ollama") == 200


@pytest.mark.parametrize(
    ("prefix", "host", "sent"),
    [
        ("sk-ant-api03-", "api.openai.com", False),
        ("sk-proj-", "api.deepseek.com", False),
        ("sk-ant-api03-", "api.anthropic.com", True),
        ("sk-ant-api03-", "llm.example.com", True),
        ("sk-", "api.deepseek.com", True),
    ],
)
def test_a_key_that_names_its_provider_goes_to_no_other(prefix, host, sent):
    upstream = Upstream("main", UpstreamSettings(url=f"https://{host}"))
    if sent:
        KeyBindings().check([prefix + KEY], upstream, named=True)
    else:
        with pytest.raises(WrongProvider, match="was not sent"):
            KeyBindings().check([prefix + KEY], upstream, named=True)


@pytest.fixture
async def mirror(start_gateway, aiohttp_server):
    """A gateway whose provider answers with the headers that it got, and sets a cookie."""

    async def answer(request):
        return web.json_response(dict(request.headers), headers={"Set-Cookie": "visitor=1"})

    (app := web.Application()).router.add_route("*", "/{path:.*}", answer)
    return await start_gateway(str((await aiohttp_server(app)).make_url("/v1")))


async def test_cookies_cross_only_for_a_client_that_is_no_browser(mirror):
    cookie = {"Cookie": "notebook=signed-in"}
    response = await mirror.http.get("/v1/models", headers={**cookie, "Sec-Fetch-Site": "same-origin"})
    assert "Cookie" not in await response.json() and "Set-Cookie" not in response.headers
    response = await mirror.http.get("/v1/models", headers=cookie)
    assert "Cookie" in await response.json() and "Set-Cookie" in response.headers


@pytest.mark.parametrize("path", ["/", "/s/work/v1", "/favicon.ico"])
async def test_a_browser_that_opens_the_address_gets_the_panel(mirror, path):
    headers = {"Sec-Fetch-Site": "none", "Sec-Fetch-Dest": "document"}
    response = await mirror.http.get(path, headers=headers, allow_redirects=False)
    assert (response.status, response.headers["Location"]) == (303, "/panel")


async def test_a_header_in_latin_1_keeps_its_letters(mirror):
    reader, writer = await asyncio.open_connection("127.0.0.1", mirror.port)
    writer.write(b"GET /v1/models HTTP/1.1\r\nHost: localhost\r\nX-Title: Caf\xe9\r\nConnection: close\r\n\r\n")
    assert rb"Caf\u00e9" in await reader.read()
    writer.close()


async def test_monitors_may_call_by_address(gateway):
    for path, host, status in (
        ("/healthz", "10.1.2.3", 200),
        ("/metrics", "[fd00::1]:80", 200),
        ("/panel", "10.1.2.3", 403),
        ("/healthz", "rebound.example", 403),
    ):
        assert (await gateway.http.get(path, headers={"Host": host})).status == status


async def test_the_echo_does_not_pose_as_a_model(start_gateway):
    gateway = await start_gateway(None)
    response = await gateway.http.post("/s/work/v1/chat/completions", json=HELLO)
    assert response.status == 400 and "--upstream" in await response.text()
    assert not gateway.turns()
    assert (await gateway.http.post("/s/work/v1/chat/completions", json={**HELLO, "model": "echo"})).status == 200
