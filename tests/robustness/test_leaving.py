"""A client that leaves at each stage: the provider is told to stop, nothing stays open, and a retry is clean."""

import asyncio
import json
import logging
import threading

import pytest

from gateway.store.tables import MEMORIES
from tests.robustness.helpers import metric, path_of, request_body, until, until_idle
from tests.support.provider import Say, call

WORDS = "Tell me about herons"
LEFT = 'requests_total{memory="unknown",status="499"}'


@pytest.fixture(autouse=True)
def nothing_is_reported(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno > logging.INFO] == []


async def send(gateway, *, session="work", held_back=0, **more):
    """Gives the client's end of the connection."""
    tools = [{"type": "function", "function": {"name": "weather"}}]
    body = json.dumps(request_body(WORDS, tools=tools, **more)).encode()
    head = f"POST {path_of('chat', session)} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
    writer.write(head.encode() + body[: len(body) - held_back])
    return reader, writer


async def leave(gateway, writer):
    writer.transport.abort()
    await until_idle(gateway)
    assert await metric(gateway, LEFT) == 1


async def assert_retry_leaves_one_turn(gateway, provider):
    provider.will("Herons wade.")
    await gateway.talk(tools=True).say(WORDS)
    assert gateway.turns() == [(WORDS, "Herons wade.")]


async def test_while_sending_the_body(gateway, provider):
    _, writer = await send(gateway, held_back=10)
    while not await metric(gateway, "open_requests"):
        pass
    await leave(gateway, writer)
    assert provider.seen == []
    await assert_retry_leaves_one_turn(gateway, provider)


async def test_while_recall_waits_for_the_index(gateway, provider):
    owner, holding, done = gateway.services.owners.get(), threading.Event(), threading.Event()

    def hold_the_index():
        with owner.reading() as reader, owner.searching(reader):
            holding.set()
            done.wait()

    holder = asyncio.ensure_future(asyncio.to_thread(hold_the_index))
    try:
        await until(holding.is_set)
        _, writer = await send(gateway)
        while not await metric(gateway, "open_requests"):
            pass
        await leave(gateway, writer)
    finally:
        done.set()
    await holder
    await assert_retry_leaves_one_turn(gateway, provider)
    assert len(provider.seen) == 1


@pytest.mark.parametrize("session", ["work", "other"])
async def test_before_the_provider_answers(gateway, provider, session):
    provider.will(Say("Too late", cut="stall"))
    _, writer = await send(gateway, session=session)
    await until(lambda: provider.seen)
    await leave(gateway, writer)
    await provider.abandoned.wait()
    assert gateway.turns() == [(WORDS, "")] * (session == "work")
    await assert_retry_leaves_one_turn(gateway, provider)


@pytest.mark.parametrize("session", ["work", "other"])
async def test_in_the_middle_of_a_stream(gateway, provider, session):
    provider.will(Say("Herons are tall.", cut="stall"))
    reader, writer = await send(gateway, session=session, stream=True)
    await reader.readuntil(b"tall.")
    await leave(gateway, writer)
    await provider.abandoned.wait()
    assert gateway.turns() == [(WORDS, "Herons are tall.")] * (session == "work")
    await assert_retry_leaves_one_turn(gateway, provider)


@pytest.mark.parametrize("stream", [False, True])
async def test_after_a_hidden_round(gateway, provider, stream):
    provider.will(call("memory_write", content="Likes herons"), Say("", [("memory_list", {})], cut="stall"))
    _, writer = await send(gateway, stream=stream)
    await until(lambda: len(provider.seen) == 2)
    await leave(gateway, writer)
    await provider.abandoned.wait()
    await assert_retry_leaves_one_turn(gateway, provider)
    assert [result["status"] for result in provider.last.results] == ["added"]
    assert len(gateway.stored(MEMORIES)) == 1


async def test_while_the_turn_waits_to_be_stored(gateway, provider):
    provider.will("Herons are tall.")
    with gateway.services.store.writing("default"):
        reader, writer = await send(gateway, stream=True)
        await reader.readuntil(b"tall.")
        writer.transport.abort()
        await asyncio.sleep(0.05)
    await until(gateway.turns)
    assert gateway.turns() == [(WORDS, "Herons are tall.")]
    await until_idle(gateway)
    await assert_retry_leaves_one_turn(gateway, provider)
