"""A provider's answer, and one that is held in memory."""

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
