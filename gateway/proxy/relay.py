"""Gets an answer to the client: as it came, with memory off, or through a `ClientSink`, with memory on."""

import asyncio
from contextlib import suppress

from aiohttp import web
from multidict import CIMultiDict, MultiMapping

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.dialects.base import parse_object
from gateway.dialects.registry import rejects_signed_reasoning
from gateway.dialects.replay import without_signed
from gateway.dialects.sse import BrokenReply
from gateway.proxy import headers
from gateway.proxy.bodies import decompress
from gateway.proxy.outbound import Outbound
from gateway.proxy.state import Progress
from gateway.upstream.answers import Answer, BufferedAnswer, buffered
from gateway.upstream.client import UpstreamError

KEEP_ALIVE_SECONDS = 5
SENT_WHOLE_BYTES = 65_536  # a body this short goes out in one write with its headers
_BROKE_OFF = "upstream_broke_off"


class ClientSink:
    """The client's end of a request with memory on. A stream is written as it comes, and any other reply at its end."""

    def __init__(self, outbound: Outbound, progress: Progress) -> None:
        self._outbound = outbound
        self._progress = progress
        self._stream: web.StreamResponse | None = None
        self._keeping_alive: asyncio.Task[None] | None = None
        self._is_silent = False

    @property
    def is_streaming(self) -> bool:
        return self._stream is not None

    async def start_stream(self, provider_headers: MultiMapping[str]) -> None:
        self._stream = web.StreamResponse(headers=self._headers(provider_headers))
        await self._stream.prepare(self._outbound.request)
        if self._progress.reply.hidden:
            self._keeping_alive = asyncio.create_task(self._keep_alive())

    async def write(self, data: bytes) -> None:
        if data and self._stream is not None:
            self._is_silent = False
            await self._stream.write(data)

    def close(self) -> None:
        if self._keeping_alive:
            self._keeping_alive.cancel()

    async def finish(self, last: Answer) -> web.StreamResponse:
        """Send the stream's last events, or the whole reply."""
        reply = self._progress.reply
        if self.is_streaming:
            return await self._end_stream(reply.closing())
        body = await last.whole() if reply.untouched else jsonio.dumps(reply.merged())
        return web.Response(body=body, headers=self._headers(last.headers))

    async def relay_error(self, answer: Answer | None) -> web.StreamResponse:
        """Pass on the provider's own error. With None it was an event of the stream, which only has to end."""
        if answer is None:
            return await self._end_stream(b"")
        if self.is_streaming:
            return await self._end_in_error(
                self._outbound.route.error_dialect.error_of(answer.status, await answer.whole())
            )
        return await _relay(self._outbound, answer, self._progress.status, decoded=True)

    async def break_off(self, error: UpstreamError | BrokenReply) -> web.StreamResponse:
        """End the stream with an error event or, if none has begun, raise the error for a 502."""
        message = str(error) if isinstance(error, UpstreamError) else f"The upstream failed: {error}."
        if not self.is_streaming:
            raise UpstreamError(message) from None
        return await self._end_in_error(self._outbound.route.error_dialect.error_body(502, _BROKE_OFF, message))

    async def _keep_alive(self) -> None:
        """Fill the silences that hidden calls cause, so that the client's idle timeout does not fire."""
        with suppress(ConnectionError):  # the handler learns of that by itself
            while True:
                self._is_silent = True
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
                if self._is_silent and self._progress.reply.has_hidden_call:
                    await self.write(self._progress.reply.keep_alive())

    async def _end_in_error(self, error: Json) -> web.StreamResponse:
        event = self._outbound.route.error_dialect.error_event(error)
        return await self._end_stream(event + self._progress.reply.failure(error))

    async def _end_stream(self, data: bytes) -> web.StreamResponse:
        assert self._stream is not None
        self.close()
        await self._stream.write_eof(data)
        return self._stream

    def _headers(self, provider_headers: MultiMapping[str]) -> CIMultiDict[str]:
        sent = headers.without_encoding(provider_headers)
        sent[headers.STATUS] = self._progress.status
        return sent


async def pass_through(outbound: Outbound, status: str) -> web.StreamResponse:
    """Send the client's bytes, and relay the provider's. The one retry is for rejected signed reasoning."""
    answer = await outbound.send()
    try:
        if answer.status == 400 and outbound.dialect:
            answer = await buffered(answer)
            if retry := await asyncio.to_thread(_unsigned_retry, outbound, answer):
                answer = await outbound.send(retry)
        return await _relay(outbound, answer, status)
    finally:
        answer.close()


async def pass_replayed(outbound: Outbound, edited: bytes | None, blocks: list[str]) -> web.StreamResponse:
    """Relay a request that asks for no reply, such as a token count, with the history as the model has it."""
    if edited is None or outbound.dialect is None:
        return await pass_through(outbound, "on; recalled=0")
    answer = await buffered(await outbound.ask(edited))
    if answer.status in (400, 413, 422):
        return await pass_through(outbound, "degraded; reason=replay-refused")
    response = parse_object(answer.body) or {}
    if (cleaned := outbound.dialect.without_blocks(response, blocks)) != response:
        answer = BufferedAnswer(answer.status, headers.without_encoding(answer.headers), jsonio.dumps(cleaned))
    return await _relay(outbound, answer, "on; recalled=0", decoded=True)


async def _relay(outbound: Outbound, answer: Answer, status: str, *, decoded: bool = False) -> web.StreamResponse:
    request, dialect = outbound.request, outbound.dialect
    encoded = "Content-Encoding" in answer.headers
    sent = headers.without_encoding(answer.headers) if decoded and encoded else headers.end_to_end(answer.headers)
    sent[headers.STATUS] = status
    # Only whole events go out, so that an error event can follow a break.
    framer = (
        dialect.new_framer() if dialect and dialect.is_stream(answer.headers) and (decoded or not encoded) else None
    )
    if framer:
        sent.popall("Content-Length", None)
    elif 0 < int(sent.get("Content-Length", 0)) <= SENT_WHOLE_BYTES:
        return web.Response(status=answer.status, headers=sent, body=await answer.whole())
    response = web.StreamResponse(status=answer.status, headers=sent)
    await response.prepare(request)
    try:
        async for chunk in answer.chunks():
            if data := framer.split(chunk) if framer else chunk:
                await response.write(data)
        await response.write_eof(framer.rest() if framer else b"")
    except (UpstreamError, BrokenReply) as error:
        if dialect and framer:
            await response.write_eof(dialect.error_event(dialect.error_body(502, _BROKE_OFF, str(error))))
        elif request.transport:
            request.transport.abort()  # a cut body must not look whole
    return response


def _unsigned_retry(outbound: Outbound, rejection: BufferedAnswer) -> bytes | None:
    """Return the request without its signed reasoning, if that is what the provider refused."""
    reason = decompress(rejection.body, rejection.headers.get("Content-Encoding", "")) or b""
    dialect = outbound.dialect
    if not dialect or not rejects_signed_reasoning(rejection.status, reason):
        return None
    body = parse_object(outbound.plain or b"") or {}
    items = dialect.history(body) or []
    unsigned = without_signed(dialect, items)
    return None if unsigned == items else jsonio.dumps({**body, dialect.history_key: unsigned})
