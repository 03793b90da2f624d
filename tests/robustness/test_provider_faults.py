"""Providers that stall, reset, refuse or talk nonsense, at the first round and after a hidden one."""

import socket
from functools import partial

import aiohttp
import anthropic
import openai
import pytest
from aiohttp import web

from gateway import app
from gateway.upstream.client import Client
from tests.robustness.helpers import post, request_body, until_idle
from tests.support.provider import Say, call
from tests.support.talk import DIALECTS

API_ERRORS = (openai.APIError, anthropic.APIError)
PAGE = "<html><h1>Bad gateway</h1></html>"
FAULTS = {
    "stall": lambda: Say("Partial", cut="stall"),
    "reset": lambda: Say("Partial", cut="reset"),
    "429": lambda: web.json_response({"error": {"message": "slow down"}}, status=429, headers={"Retry-After": "7"}),
    "html 502": lambda: web.Response(status=502, text=PAGE, content_type="text/html"),
    "html 200": lambda: web.Response(text=PAGE, content_type="text/html"),
    "html as a stream": lambda: web.Response(text=PAGE, content_type="text/event-stream"),
}


@pytest.fixture
async def impatient(monkeypatch, start_gateway, provider):
    monkeypatch.setattr(app, "Client", partial(Client, idle_seconds=0.25))
    return await start_gateway(provider.url)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_after_a_hidden_round_each_fault_is_an_error_and_the_retry_works(gateway, provider, dialect, stream):
    faults = ["reset", "429", "html 502", *["html as a stream", "html 200"] * stream]  # whole, a 200 passes as it is
    talk = gateway.talk(dialect, stream=stream, tools=True)
    for fault in faults:
        provider.will(call("memory_list"), FAULTS[fault]())
        with pytest.raises(API_ERRORS):
            await talk.say(f"Try {fault}")
        provider.will("Better now.")
        assert (await talk.ask()).text == "Better now."
        assert talk.memory.startswith("on")
    assert gateway.turns() == [(f"Try {fault}", "Better now.") for fault in faults]
    provider.assert_append_only()


@pytest.mark.parametrize(
    ("session", "stream", "hidden_round"),
    [
        ("other", False, False),
        ("other", True, False),
        ("work", False, True),
        ("work", True, False),
        ("work", True, True),
    ],
)
async def test_a_stall_ends_in_an_error_that_says_so(impatient, provider, session, stream, hidden_round):
    provider.will(*[call("memory_list")] * hidden_round, FAULTS["stall"]())
    with pytest.raises(API_ERRORS, match="timed out"):
        await impatient.talk(prefix=f"/s/{session}", stream=stream, tools=True).say("Tell me about herons")
    await provider.abandoned.wait()
    await until_idle(impatient)
    assert [words for words, _ in impatient.turns()] == ["Tell me about herons"] * (session == "work")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("session", ["work", "other"])
async def test_a_refusal_or_a_page_passes_unchanged_and_archives_nothing(gateway, provider, session, stream):
    for fault in ("429", "html 502", "html 200"):
        provider.will(sent := FAULTS[fault]())
        response = await post(gateway, request_body(stream=stream), session=session)
        assert (response.status, await response.read()) == (sent.status, sent.body)
        for name in ("Content-Type", "Retry-After"):
            assert response.headers.get(name) == sent.headers.get(name)
    assert gateway.turns() == []


@pytest.mark.parametrize("cut", ["reset", "eof", "half"])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_with_memory_off_a_broken_stream_gains_no_ending(gateway, provider, dialect, cut):
    provider.will(Say("Partial answer", cut=cut))
    received = await (await post(gateway, request_body(dialect=dialect, stream=True), dialect, "other")).read()
    assert b" answer" in received
    assert not any(ending in received for ending in (b"[DONE]", b"message_stop", b"response.completed"))
    assert (b"broke off" in received) == (cut == "reset")  # the others are the provider's own bytes


@pytest.mark.parametrize("session", ["work", "other"])
async def test_a_body_that_is_cut_short_never_looks_whole(start_gateway, aiohttp_raw_server, session):
    async def cut_short(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        await response.write(b'{"choices": [')
        request.transport.close()
        return response

    gateway = await start_gateway(str((await aiohttp_raw_server(cut_short)).make_url("/v1")))
    with pytest.raises(aiohttp.ClientError):
        await (await post(gateway, request_body(), session=session, raise_for_status=True)).read()


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_provider_that_is_not_there(start_gateway, dialect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        gateway = await start_gateway(f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        with pytest.raises(API_ERRORS, match="cannot be reached") as raised:
            await gateway.talk(dialect).say("Hello")
    assert raised.value.status_code == 502
    assert gateway.turns() == []
