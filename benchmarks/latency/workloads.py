"""The requests that are timed, and the check of each answer."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import orjson

from benchmarks.latency.servers import API_KEY
from benchmarks.latency.stand_ins import reply_words
from benchmarks.latency.stores import Archive

Json = dict[str, Any]

TURN_BYTES = 4000  # of one turn of a long history
_HISTORY_REPLY_WORDS = 400
_sessions = itertools.count()


@dataclass(frozen=True)
class Target:
    name: str
    base_url: str
    memory: str = ""  # how its X-Memory header must start
    archive: Archive | None = None  # where each request must leave a turn


@dataclass(frozen=True)
class Workload:
    name: str
    reply_length: int = 20
    stream: bool = False
    history: Sequence[Json] = field(default_factory=list)

    def body(self, words: str, **more: object) -> bytes:
        messages = [*self.history, {"role": "user", "content": words}]
        options = {"model": "mock", "max_tokens": self.reply_length, "stream": self.stream}
        return orjson.dumps({**options, "messages": messages, **more})


SMALL = Workload("small request")
STREAM = Workload("stream of 200 chunks", 200, stream=True)


@dataclass(frozen=True)
class Answer:
    milliseconds: float  # to its last byte
    text: str
    recalled: int


async def ask(http: aiohttp.ClientSession, target: Target, body: bytes, memory: str = "on") -> Answer:
    """Each request has a session name of its own, since the same one again would count as a retry."""
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {API_KEY}"}
    headers |= {"X-Memory": memory, "X-Memory-Session": f"request-{next(_sessions)}"}
    started = time.perf_counter()
    async with http.post(f"{target.base_url}/v1/chat/completions", data=body, headers=headers) as response:
        raw = await response.read()
    milliseconds = (time.perf_counter() - started) * 1000
    status = response.headers.get("X-Memory", "")
    if response.status != 200 or not status.startswith(target.memory):
        raise SystemExit(f"{target.name} answered {response.status}, X-Memory: {status}\n{raw[:500]!r}")
    recalled = re.search(r"recalled=(\d+)", status)
    return Answer(milliseconds, _text(raw), int(recalled[1]) if recalled else 0)


def _text(raw: bytes) -> str:
    if raw.startswith(b"{"):
        return str(orjson.loads(raw)["choices"][0]["message"]["content"])
    chunks = (orjson.loads(line[6:]) for line in raw.splitlines() if line.startswith(b"data: {"))
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk["choices"])


async def questions_that_recall(http: aiohttp.ClientSession, target: Target, questions: Sequence[str]) -> list[str]:
    return [each for each in questions if (await ask(http, target, SMALL.body(each), "read")).recalled]


async def grown_history(
    http: aiohttp.ClientSession, targets: Sequence[Target], texts: Iterator[str], kilobytes: int
) -> Workload:
    """Grown turn by turn through those gateways, so that they have a replay record for every turn."""
    reply = "".join(reply_words(_HISTORY_REPLY_WORDS))
    history: list[Json] = []
    for _ in range(kilobytes * 1000 // TURN_BYTES):
        words = prose(texts, TURN_BYTES - len(reply))
        for target in targets:
            await ask(http, target, Workload("", _HISTORY_REPLY_WORDS, history=history).body(words))
        history += [{"role": "user", "content": words}, {"role": "assistant", "content": reply}]
    return Workload(f"{kilobytes:,} KB history", history=history)


def prose(texts: Iterator[str], length: int) -> str:
    pieces, size = [], 0
    while size < length:
        pieces.append(next(texts))
        size += len(pieces[-1])
    return "\n".join(pieces)[:length]
