"""The plain proxy: what is not memory's business passes unchanged."""

import asyncio
import gzip
import json
import logging
import socket

import aiohttp
import brotli
import openai
import pytest
from aiohttp import web
from yarl import URL

from gateway.proxy.bodies import zstd
from tests.support.provider import Say

CHAT = "/v1/chat/completions"
ODD_BODY = (
    b'{ "messages":[{"role":"user","content":"caf\\u00e9 kayak","x":1.50}],\n"model":"m","new_field":{"a":[1e2]}}'
)


@pytest.mark.parametrize("session", ["work", "other"])
async def test_unknown_fields_and_headers_survive_and_the_gateways_own_do_not(gateway, provider, session):
    provider.will(
        web.Response(body=b'{"choices": [{"message": {"content": "Hi"}}], "odd": 1.50}', headers={"X-Odd": "1"})
    )
    own = {"X-Memory-Session": "s", "X-Memory-Workspace": "w", "X-Memory": "on"}
    headers = {"X-Custom": "kept", "Authorization": "Bearer sk-client", **own}
    skipped = ("User-Agent", "Accept", "Content-Type")
    response = await gateway.http.post(
        f"/s/{session}{CHAT}?a=%2F", data=ODD_BODY, headers=headers, skip_auto_headers=skipped
    )

    assert await response.read() == b'{"choices": [{"message": {"content": "Hi"}}], "odd": 1.50}'
    assert response.headers["X-Odd"] == "1"
    assert provider.last.raw == ODD_BODY
    assert URL(provider.last.target).query["a"] == "/"
    assert set(provider.last.headers) == {"Host", "X-Custom", "Authorization", "Accept-Encoding", "Content-Length"}
    assert provider.last.headers["Authorization"] == "Bearer sk-client"


async def test_unknown_fields_survive_an_edit(gateway, provider):
    gateway.remember("The kayak is in the café")
    await gateway.http.post(f"/s/work{CHAT}", data=ODD_BODY)
    assert "The kayak is in" in provider.last.block
    assert (provider.last.body["new_field"], provider.last.body["messages"][0]["x"]) == ({"a": [100]}, 1.5)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/models"),
        ("POST", "/embeddings"),
        ("DELETE", "/files/a%2Fb"),
        ("POST", "/messages/batches"),
        ("GET", "/responses"),
    ],
)
@pytest.mark.parametrize("v1", ["", "/v1"])
async def test_other_paths_pass_through(gateway, provider, method, path, v1):
    response = await gateway.http.request(method, URL(f"/s/work/w/x{v1}{path}", encoded=True), data=b"\x00\xff")
    assert (provider.last.method, provider.last.target, provider.last.raw) == (method, f"/v1{path}", b"\x00\xff")
    assert response.headers["X-Memory"] == "off; reason=other-path"


async def test_an_off_stream_and_a_compressed_answer_arrive_byte_for_byte(gateway, provider):
    stream = b': hi\r\n\r\ndata:{"a":1}\r\n\r\nevent: x\ndata: \xf0\x9f\x90\x88\n\ndata: no end'
    packed = gzip.compress(b"{}")
    provider.will(web.Response(body=stream, content_type="text/event-stream"))
    provider.will(web.Response(body=packed, headers={"Content-Encoding": "gzip"}))
    for expected in (stream, packed):
        assert await (await gateway.http.post(f"/s/other{CHAT}", data=ODD_BODY)).read() == expected


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstd.compress), ("br", brotli.compress)]
)
@pytest.mark.parametrize("session", ["work", "other"])
async def test_a_compressed_request_is_read_and_its_headers_describe_what_is_sent(
    gateway, provider, encoding, pack, session
):
    gateway.remember("The kayak is in the café")
    await gateway.http.post(f"/s/{session}{CHAT}", data=pack(ODD_BODY), headers={"Content-Encoding": encoding})
    assert bool(provider.last.block) == (session == "work")
    assert provider.last.headers.get("Content-Encoding") == (None if session == "work" else encoding)


@pytest.mark.parametrize("session", ["work", "other"])
async def test_chunks_are_relayed_as_they_arrive_and_a_client_that_leaves_closes_the_upstream(
    gateway, provider, session
):
    provider.will(Say("First words", cut="stall"))
    response = await gateway.http.post(f"/s/{session}{CHAT}", json={**json.loads(ODD_BODY), "stream": True})
    await response.content.readuntil(b"words")
    response.close()
    await asyncio.wait_for(provider.abandoned.wait(), 10)


async def test_an_off_stream_that_breaks_ends_in_an_error_event(gateway, provider):
    provider.will(Say("Partial", cut="reset"))
    with pytest.raises(openai.APIError, match="broke off"):
        await gateway.talk(prefix="/s/other", stream=True).say("Hello")


async def test_a_cut_body_does_not_look_whole(gateway, provider, aiohttp_server, start_gateway):
    async def cut(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"half")
        await asyncio.sleep(0.02)
        request.transport.abort()
        return response

    app = web.Application()
    app.router.add_get("/v1/files", cut)
    other = await start_gateway(str((await aiohttp_server(app)).make_url("/v1")))
    with pytest.raises(aiohttp.ClientError):
        await (await other.http.get("/v1/files")).read()


@pytest.mark.parametrize("session", ["work", "other"])
async def test_errors_and_redirects_pass_unchanged_and_cookies_are_not_shared(gateway, provider, session):
    provider.will(web.Response(status=429, body=b"<html>", headers={"Retry-After": "3", "Set-Cookie": "a=b"}))
    provider.will(web.Response(status=307, headers={"Location": f"{provider.url}/elsewhere"}))
    limited = await gateway.http.post(f"/s/{session}{CHAT}", data=ODD_BODY)
    moved = await gateway.http.post(f"/s/{session}{CHAT}", data=ODD_BODY, allow_redirects=False)
    assert (limited.status, await limited.read(), limited.headers["Retry-After"]) == (429, b"<html>", "3")
    assert (moved.status, len(provider.seen), provider.last.headers.get("Cookie")) == (307, 2, None)
    assert gateway.turns() == []


@pytest.mark.parametrize(("path", "kind"), [(CHAT, "server_error"), ("/v1/messages", "api_error")])
async def test_an_unreachable_upstream_is_a_502_that_names_it(start_gateway, path, kind):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        response = await (await start_gateway(url)).http.post(f"/s/work{path}", data=ODD_BODY)
    error = (await response.json())["error"]
    assert (response.status, error["type"]) == (502, kind)
    assert url in error["message"]


async def test_https_proxy_is_honoured_but_not_for_this_machine(start_gateway, provider):
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readline())
        writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        address = f"http://user:hunter2@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        through = await start_gateway("https://models.example/v1", environ={"HTTPS_PROXY": address})
        text = await (await through.http.get("/v1/models")).text()
        around = await start_gateway(provider.url, environ={"http_proxy": address})
        assert (await around.http.get("/v1/models")).status == 200
    assert asked == [b"CONNECT models.example:443 HTTP/1.1\r\n"]
    assert "the proxy answered 403" in text
    assert "hunter2" not in text


async def test_named_upstreams(start_gateway, provider):
    gateway = await start_gateway(None, environ={"B_KEY": "sk-spare"})
    two = f'[upstreams.a]\nurl = "{provider.url}/a"\n[upstreams.b]\nurl = "{provider.url}/b"\napi_key_env = "B_KEY"\n'
    gateway.configure(two)
    ambiguous = await gateway.http.get("/v1/models")
    assert (ambiguous.status, (await gateway.http.get("/u/c/v1/models")).status, provider.seen) == (400, 404, [])
    assert "a, b" in await ambiguous.text()

    await gateway.http.get("/u/a/v1/models")
    await gateway.http.get("/u/b/v1/models", headers={"Authorization": "Bearer sk-own"})
    gateway.configure(two + "default = true")
    await gateway.http.get("/v1/models")
    sent = [(seen.target, seen.headers.get("Authorization")) for seen in provider.seen]
    assert sent == [("/v1/a/models", None), ("/v1/b/models", "Bearer sk-own"), ("/v1/b/models", "Bearer sk-spare")]


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
@pytest.mark.parametrize("stream", [False, True])
async def test_the_echo_upstream_shows_what_a_model_would_get_and_is_not_archived(start_gateway, dialect, stream):
    gateway = await start_gateway(None)
    await gateway.talk(dialect, stream=stream, model="echo").say("My cat is called Pepper")
    heard = await gateway.talk(dialect, stream=stream, model="echo").say("What is my cat called?")
    assert heard.text.endswith("</long_term_memory>\n\nWhat is my cat called?")
    assert "Pepper" in heard.text
    assert gateway.turns() == [("My cat is called Pepper", ""), ("What is my cat called?", "")]


@pytest.mark.parametrize("path", ["/v1/../admin", "/v1/%2e%2e/admin", "/s/x/v1/a/..%2f..%2fb"])
async def test_a_path_cannot_leave_the_base_url(gateway, provider, path):
    assert (await gateway.http.get(URL(gateway.url + path, encoded=True))).status == 400
    assert provider.seen == []


async def test_a_websocket_gets_426(gateway, provider):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await gateway.http.ws_connect("/s/work/v1/responses")
    assert (refusal.value.status, provider.seen) == (426, [])


@pytest.mark.parametrize("path", ["/healthz", "/memory-v2/stats", "/api/memory/list", "/panel", "/s/work/v1/models"])
@pytest.mark.parametrize(
    ("header", "value", "setting", "entry"),
    [
        ("Host", "Box.example:80", "allowed_hosts", "box.example"),
        ("Origin", "https://a.example", "allowed_origins", "https://A.example/"),
    ],
)
async def test_every_route_refuses_a_foreign_host_or_origin(gateway, provider, path, header, value, setting, entry):
    refused = await gateway.http.get(path, headers={header: value, **gateway.admin})
    assert (refused.status, provider.seen) == (403, [])
    assert setting in await refused.text()
    gateway.configure(f'[server]\n{setting} = ["{entry}"]')
    assert (await gateway.http.get(path, headers={header: value})).status != 403


async def test_no_key_is_stored_or_logged(gateway, home, caplog):
    caplog.set_level(logging.INFO)
    await gateway.talk(key="sk-very-private").say("Run it with OPENAI_API_KEY=sk-abcdefghij0123456789abcd please")
    assert gateway.turns()[0][0] == "Run it with OPENAI_API_KEY=[REDACTED: api-key] please"
    everything = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()) + caplog.text.encode()
    assert b"very-private" not in everything
    assert b"abcdefghij" not in everything
