"""The real command, killed and told to stop."""

import asyncio
import itertools
import json
import random
import signal
import sqlite3
import sys
from collections import Counter, defaultdict
from contextlib import closing, suppress

import aiohttp
import pytest

from tests.robustness.helpers import metric, post, request_body, until
from tests.support.gateways import remember, stored
from tests.support.provider import Say, call

KILLS = 50
TURNS_EACH = 6  # then a client starts a new conversation
WEATHER = [{"type": "function", "function": {"name": "weather"}}]


class Client:
    """Talks on across crashes, and asks again what was not answered."""

    def __init__(self, name, finished, *, stream):
        self.name, self.finished, self.stream = name, finished, stream
        self.number = 0
        self.history = []

    async def talk(self, server):
        with suppress(aiohttp.ClientError):
            while True:
                await self._turn(server)

    async def _turn(self, server):
        conversation, turn = divmod(self.number, TURNS_EACH)
        words = f"Where is the {('kayak', 'violin', 'quilt')[turn % 3]}? {self.name}-{self.number}"
        messages = [*(self.history if turn else []), {"role": "user", "content": words}]
        body = {"model": f"{self.name}-{conversation}", "messages": messages, "tools": WEATHER, "stream": self.stream}
        async with post(server, body) as response:
            assert response.headers["X-Memory"].startswith("on")
            reply = await (self._streamed(response) if self.stream else self._whole(response))
        self.finished.append((words, reply))
        self.history = [*messages, {"role": "assistant", "content": reply}]
        self.number += 1

    async def _whole(self, response):
        return (await response.json())["choices"][0]["message"]["content"]

    async def _streamed(self, response):
        """It is finished at the first event that says so, whatever becomes of the rest."""
        text = ""
        async for line in response.content:
            if line.startswith(b"data: {"):
                [choice] = json.loads(line[6:])["choices"]
                text += choice["delta"].get("content") or ""
                if choice["finish_reason"]:
                    return text
        raise AssertionError("The stream ended cleanly without an ending.")


async def test_fifty_kills_under_load_lose_no_finished_turn_and_keep_conversations_append_only(
    fork_server, provider, services
):
    for thing in ("kayak", "violin", "quilt"):
        remember(services, f"The {thing} is in the attic")
    services.store.close()  # so that each server has to recover the log by itself
    chance, numbers, finished, answered = random.Random(9), itertools.count(), [], {}

    def answer(seen):
        if seen.history[-1]["role"] == "user" and chance.random() < 0.3:
            return call("memory_list", limit=1)
        answered[text := f"Answer {next(numbers)}."] = seen
        return text

    provider.default = answer
    clients = [Client(f"c{number}", finished, stream=number % 2 == 0) for number in range(4)]
    for _ in range(KILLS):
        server = await fork_server("--allow", "work")
        talks = asyncio.gather(*(client.talk(server) for client in clients))
        enough = len(finished) + chance.randint(1, 6)
        await until(lambda: len(finished) >= enough or talks.done())  # noqa: B023
        await asyncio.sleep(chance.random() / 100)
        await server.kill()
        await talks

    turns = stored(services)
    assert len(finished) >= KILLS
    assert set(finished) <= {(turn.words, turn.reply) for turn in turns}
    assert set(Counter(turn.words for turn in turns).values()) == {1}
    with closing(sqlite3.connect(services.home.database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    conversations = defaultdict(list)
    for _, reply in finished:
        conversations[answered[reply].body["model"]].append(answered[reply])
    for requests in (each for each in conversations.values() if len(each) > 1):
        provider.assert_append_only(requests)
        assert "attic" in requests[-1].blocks[0]


async def test_a_kill_during_a_long_reply_keeps_the_words(fork_server, provider, services):
    provider.will(Say("A long answer", cut="stall"))
    server = await fork_server("--allow", "work")
    async with post(server, request_body("My heron is called Quill", stream=True)):
        await until(lambda: stored(services))
        await server.kill()
    assert [turn.words for turn in stored(services)] == ["My heron is called Quill"]


@pytest.mark.parametrize("session", ["work", "other"])
async def test_sigterm_lets_streams_finish_and_takes_no_new_request(fork_server, provider, services, session):
    provider.will(Say("The whole answer.", hold=(hold := asyncio.Event())))
    server = await fork_server("--allow", "work")
    async with post(server, request_body(stream=True), session=session) as response:
        server.send(signal.SIGTERM)
        await until(lambda: "Stopping" in server.log.read_text())
        with pytest.raises(aiohttp.ClientError):
            while True:  # it says so just before it stops listening
                await server.http.get("/metrics")
        hold.set()
        assert (await response.read()).endswith(b"data: [DONE]\n\n")
    assert await server.ended() == 0
    assert [turn.reply for turn in stored(services)] == ["The whole answer."] * (session == "work")


async def test_a_second_signal_stops_at_once(fork_server, provider):
    provider.will(Say("Never finished", cut="stall"))
    server = await fork_server("--allow", "work")
    async with post(server, request_body(stream=True)) as response:
        server.send(signal.SIGTERM)
        await until(lambda: "Stopping" in server.log.read_text())
        server.send(signal.SIGTERM)
        assert await server.ended() == 1
        with pytest.raises(aiohttp.ClientError):
            await response.read()


async def test_a_closing_terminal_lets_the_stream_finish(fork_server, provider, services):
    provider.will(Say("The whole answer.", hold=(hold := asyncio.Event())))
    server = await fork_server("--allow", "work")
    async with post(server, request_body(stream=True)) as response:
        server.send(signal.SIGHUP)
        await until(lambda: "Stopping" in server.log.read_text())
        server.send(signal.SIGHUP)
        hold.set()
        await response.read()
    assert await server.ended() == 0
    assert [turn.reply for turn in stored(services)] == ["The whole answer."]


async def test_a_stop_waits_for_an_upload(fork_server):
    server, body = await fork_server("--allow", "work"), json.dumps(request_body()).encode()

    async def slowly():
        yield body[:9]
        while not await metric(server, "open_requests"):
            await asyncio.sleep(0.005)
        server.send(signal.SIGTERM)
        await until(lambda: "Stopping" in server.log.read_text())
        yield body[9:]

    async with asyncio.timeout(20), post(server, slowly()) as response:
        assert response.status == 200
    assert await server.ended() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it reads another process's limits")
async def test_a_low_limit_on_open_files_is_raised(fork_server, launcher):
    resource = pytest.importorskip("resource")
    before = resource.prlimit(launcher.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(launcher.pid, resource.RLIMIT_NOFILE, (256, before[1]))
    server = await fork_server()
    resource.prlimit(launcher.pid, resource.RLIMIT_NOFILE, before)
    assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE)[0] >= min(4096, before[1])


async def test_a_killed_servers_port_is_sent_no_token(fork_server, cli, aiohttp_raw_server):
    server, heard = await fork_server(), []
    await server.kill()

    async def listen(request):
        heard.append(request.headers)
        return aiohttp.web.json_response({"sessions": []})

    await aiohttp_raw_server(listen, port=int(server.url.rpartition(":")[2]))
    assert "No gateway is running" in (await asyncio.to_thread(cli, "sessions", ok=False)).err
    assert not heard
