"""A provider's answer, and one that is held in memory."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from multidict import CIMultiDict, MultiMapping

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.dialects.base import Dialect


class Answer(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> MultiMapping[str]: ...

    def chunks(self) -> AsyncIterator[bytes]: ...

    async def whole(self) -> bytes: ...

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class BufferedAnswer:
    status: int
    headers: MultiMapping[str]
    body: bytes

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.body

    async def whole(self) -> bytes:
        return self.body

    def close(self) -> None:
        pass


async def buffered(answer: Answer) -> BufferedAnswer:
    """Read it whole and close it. The copy can still be relayed."""
    try:
        return BufferedAnswer(answer.status, answer.headers, await answer.whole())
    finally:
        answer.close()


def json_answer(status: int, body: object) -> BufferedAnswer:
    return BufferedAnswer(status, CIMultiDict({"Content-Type": "application/json"}), jsonio.dumps(body))


def saying(dialect: Dialect, body: Json, text: str) -> BufferedAnswer:
    """Answer the request `body` with `text`, as a provider would."""
    response = dialect.own_response(body, text)
    if dialect.wants_stream(body):
        return BufferedAnswer(200, CIMultiDict({"Content-Type": dialect.stream_type}), dialect.as_stream(response))
    return json_answer(200, response)


class PeekedAnswer:
    """A stream whose start can be read before it is relayed."""

    def __init__(self, answer: Answer) -> None:
        self.status, self.headers = answer.status, answer.headers
        self._answer, self._chunks = answer, answer.chunks()
        self._peeked: list[asyncio.Future[bytes]] = []

    async def peek(self, seconds: float) -> bytes:
        """Return one more chunk, or b"" if none comes in that time. `chunks` still yields it, or raises its error."""
        self._peeked.append(chunk := asyncio.ensure_future(anext(self._chunks, b"")))
        await asyncio.wait([chunk], timeout=seconds)
        return chunk.result() if chunk.done() and not chunk.exception() else b""

    async def chunks(self) -> AsyncIterator[bytes]:
        for peeked in self._peeked:
            yield await peeked
        async for chunk in self._chunks:
            yield chunk

    async def whole(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])

    def close(self) -> None:
        for peeked in self._peeked:
            peeked.cancel()
        self._answer.close()
