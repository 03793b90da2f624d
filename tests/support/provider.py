"""A strict fake provider. It records requests, rejects what real ones reject, and cuts streams at awkward bytes."""

import asyncio
import itertools
import json
import random
import re
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support import answers, rules


def block_in(text):
    found = re.search(r"<long_term_memory>.*</long_term_memory>", text, re.DOTALL)
    return found[0] if found else ""


@dataclass
class Say:
    """One scripted answer."""

    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments)
    reasoning: bool = False
    quirk: str = ""  # Chat only: no-index, one-index, stop, split-name, one-chunk
    at_limit: bool = False  # it ends because the token limit is reached
    cut: str = ""  # break off midway: reset, eof, half, stall
    hold: asyncio.Event | None = None  # wait for this before the last events


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    raw: bytes
    body: dict | None
    history: list = field(default_factory=list)  # with what the provider keeps, and without cache markers

    @property
    def text(self):
        return json.dumps(self.history, ensure_ascii=False)

    @property
    def blocks(self):
        """The injected blocks, the oldest first."""
        texts = (text for item in self.history if item.get("role") == "user" for text in rules.texts(item))
        return list(filter(None, map(block_in, texts)))

    @property
    def block(self):
        """The one on the newest user message that has text, or ""."""
        text = next(
            "".join(rules.texts(i)) for i in reversed(self.history) if i.get("role") == "user" and rules.texts(i)
        )
        return block_in(text)

    @property
    def results(self):
        return [json.loads(text) if text.startswith("{") else text for text in rules.result_texts(self.history)]

    @property
    def tool_names(self):
        return rules.tool_names(self.body)


class Provider:
    def __init__(self):
        self.url = ""
        self.seen = []
        self.rejected = []
        self.abandoned = asyncio.Event()  # a client closed its request early
        self.default = None  # answers whatever is not scripted
        self.strict = True
        self._script = deque()
        self._numbers = itertools.count(1)
        self._kept = {}
        self._random = random.Random(7)
        self.app = web.Application(client_max_size=2**27)
        self.app.router.add_route("*", "/{path:.*}", self._handle)

    def will(self, *script):
        """Each is a text, a Say, an aiohttp response, or a function from a Seen to one of those."""
        self._script.extend(script)

    @property
    def last(self):
        return self.seen[-1]

    def assert_append_only(self, seen=None):
        seen = self.seen if seen is None else seen
        assert len(seen) > 1
        for before, after in itertools.pairwise(seen):
            assert after.history[: len(before.history)] == before.history
            assert after.body.get("tools") == before.body.get("tools")
        assert self.rejected == []

    async def _handle(self, request):
        raw = await request.read()
        dialect = next((name for name, path in answers.PATHS.items() if request.path.endswith(path)), None)
        dialect = "gemini" if request.path.lower().endswith("generatecontent") else dialect
        try:
            body = json.loads(raw)
        except (ValueError, RecursionError):
            body = None
        seen = Seen(request.method, request.raw_path, request.headers, raw, body)
        self.seen.append(seen)
        is_turn = dialect and isinstance(body, dict) and body.keys() & {"messages", "input", "contents"}
        if is_turn and self.strict and (problem := self._check(dialect, seen)):
            self.rejected.append(problem)
            return web.json_response(rules.error_body(dialect, problem), status=400)
        number = next(self._numbers)
        answer = self._script.popleft() if self._script else self.default or f"Reply {number}."
        if callable(answer):
            answer = answer(seen)
        if isinstance(answer, web.StreamResponse):
            return answer
        if not is_turn:
            return web.json_response({"object": "list", "data": []})
        say = Say(answer) if isinstance(answer, str) else answer
        whole, events = answers.MAKERS[dialect](say, number, body, rules.signature(body, seen.history))
        if dialect == "responses" and body.get("store") is not False:
            self._kept[whole["id"]] = seen.history + whole["output"]
        try:
            if body.get("stream", dialect == "ollama") or request.query.get("alt") == "sse":
                return await self._stream(request, dialect, say, events)
            await self._pause(request, say)
            return web.Response() if say.cut else web.json_response(whole)
        except (asyncio.CancelledError, ConnectionError):
            self.abandoned.set()
            raise

    def _check(self, dialect, seen):
        earlier = seen.body.get("previous_response_id")
        if earlier and earlier not in self._kept:
            return f"Previous response with id '{earlier}' not found."
        seen.history = self._kept.get(earlier, []) + rules.normal_history(dialect, seen.body)
        return rules.problem(dialect, seen.body, seen.history)

    async def _stream(self, request, dialect, say, events):
        kind = "application/x-ndjson" if dialect == "ollama" else "text/event-stream"
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        split, comment = len(events) - 1, b""
        if dialect not in ("gemini", "ollama"):
            split = max(at for at, event in enumerate(events) if b"delta" in event and not answers.is_ending(event)) + 1
            comment = b": keep-alive\n\n"
        if start := comment + b"".join(events[:split]):
            await self._write(response, start)
        if say.cut == "half":
            await response.write(events[split][:25])
        await self._pause(request, say)
        if not say.cut:
            await self._write(response, b"".join(events[split:]))
        return response

    async def _pause(self, request, say):
        if say.cut == "stall" or say.hold:
            await (say.hold or asyncio.Event()).wait()
        if say.cut == "reset":
            await asyncio.sleep(0.02)
            request.transport.abort()

    async def _write(self, response, data):
        """Cuts inside a character, inside a blank line, and at random."""
        cuts = {self._random.randrange(len(data)) for _ in range(3)} | {data.find(b"\n") + 1, data.find(b"\n\n") + 1}
        cuts |= {at for at, byte in enumerate(data[:4000]) if byte & 0xC0 == 0x80 and at % 3 == 0}
        for start, end in itertools.pairwise(sorted({0, *cuts, len(data)})):
            await response.write(data[start:end])
            await asyncio.sleep(0)
