"""One request's way to its provider, and the plain relay of the answer."""

import asyncio
from dataclasses import dataclass

from aiohttp import web
from multidict import CIMultiDict

from gateway.core import jsonio
from gateway.dialects import sse
from gateway.dialects.base import Dialect, parse_object
from gateway.dialects.registry import rejects_signed_reasoning
from gateway.dialects.replay import without_signed
from gateway.proxy import headers
from gateway.proxy.bodies import decompress
from gateway.proxy.route import Route
from gateway.upstream.choice import Upstream
from gateway.upstream.client import Answer, Client, UpstreamError
from gateway.upstream.echo import LocalAnswer, echo

SENT_WHOLE_BYTES = 65_536  # a body this short goes out in one write with its headers


@dataclass(slots=True, repr=False)
class Outbound:
    request: web.Request
    route: Route
    dialect: Dialect | None  # None where memory never applies
    client: Client
    upstream: Upstream
    url: str
    headers: CIMultiDict[str]
    raw: bytes  # as the client sent it
    plain: bytes | None  # decompressed, if it could be

    async def send(self, edited: bytes | None = None, *, readable: bool = False) -> Answer:
        """With `readable`, the gateway needs to read the answer, so it asks for no compression."""
        if self.upstream.is_echo:
            return echo(self.dialect, self.route.path, edited or self.plain or b"")
        sent = self.headers if edited is None else headers.without_encoding(self.headers)
        if readable:
            sent = sent.copy()
            sent["Accept-Encoding"] = "identity"
        return await self.client.send(self.request.method, self.url, sent, edited or self.raw, decompress=readable)


def is_stream(answer: Answer) -> bool:
    return "text/event-stream" in answer.headers.get("Content-Type", "").lower()


async def pass_through(outbound: Outbound, status: str) -> web.StreamResponse:
    """The client's bytes go out and the provider's come back."""
    answer = await outbound.send()
    try:
        if answer.status == 400 and outbound.dialect:
            answer, _ = await buffered(answer)
            if retry := await asyncio.to_thread(_unsigned_retry, outbound, answer):
                answer = await outbound.send(retry)
        return await relay(outbound, answer, status)
    finally:
        answer.close()


async def buffered(answer: Answer) -> tuple[LocalAnswer, bytes]:
    """An answer that has been read whole, and can still be relayed."""
    try:
        body = await answer.whole()
    finally:
        answer.close()
    copy = LocalAnswer(answer.status, "", body)
    copy.headers = answer.headers
    return copy, body


async def relay(outbound: Outbound, answer: Answer, status: str, *, decoded: bool = False) -> web.StreamResponse:
    request = outbound.request
    encoded = "Content-Encoding" in answer.headers
    sent = headers.without_encoding(answer.headers) if decoded and encoded else headers.end_to_end(answer.headers)
    sent[headers.STATUS] = status
    # Only whole events go out, so that an error event can follow a break.
    framer = sse.Framer() if outbound.dialect and is_stream(answer) and (decoded or not encoded) else None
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
    except (UpstreamError, sse.BrokenReply) as error:
        if framer:
            await response.write_eof(outbound.route.error_dialect.error_event("upstream_broke_off", str(error)))
        elif request.transport:
            request.transport.abort()  # a cut body must not look whole
    return response


def _unsigned_retry(outbound: Outbound, rejection: LocalAnswer) -> bytes | None:
    """The request without its signed reasoning, if that is what the provider refused."""
    reason = decompress(rejection.body, rejection.headers.get("Content-Encoding", "")) or b""
    dialect = outbound.dialect
    if not dialect or not rejects_signed_reasoning(rejection.status, reason):
        return None
    body = parse_object(outbound.plain or b"") or {}
    items = dialect.history(body) or []
    unsigned = without_signed(dialect, items)
    return None if unsigned == items else jsonio.dumps({**body, dialect.history_key: unsigned})
