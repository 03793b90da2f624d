"""The mock provider, and the bare pass-through that is the floor: `python -m ... PORT [UPSTREAM]`."""

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Any

import aiohttp
import msgspec
import orjson
import uvloop
from aiohttp import web

_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "mock"}
_PROSE = "Here is a plain answer that goes on for as many words as the request has asked for, and then it stops."


class _Asked(msgspec.Struct):
    """The messages are only skipped: reading a paste would hold up the mock's other requests."""

    max_tokens: int
    stream: bool = False
    mark: str = ""
    together: int = 0


def reply_words(count: int, mark: str = "") -> list[str]:
    words = _PROSE.split()
    return [f"{mark}{words[at % len(words)]} " for at in range(count)]


@lru_cache(maxsize=8)
def _events(count: int, mark: str) -> list[bytes]:
    steps: list[tuple[Any, str | None]] = [({"content": word}, None) for word in reply_words(count, mark)]
    steps = [({"role": "assistant", **steps[0][0]}, None), *steps[1:], ({}, "stop")]
    choices = ({"index": 0, "delta": delta, "finish_reason": end} for delta, end in steps)
    chunks = ({**_HEAD, "object": "chat.completion.chunk", "choices": [choice]} for choice in choices)
    return [*(b"data: %b\n\n" % orjson.dumps(chunk) for chunk in chunks), b"data: [DONE]\n\n"]


def provider() -> web.Application:
    """Answers with `max_tokens` words, each after the request's `mark`. Streams can be made to wait for each other."""
    barriers: dict[int, asyncio.Barrier] = {}

    async def complete(request: web.Request) -> web.StreamResponse:
        asked = msgspec.json.decode(await request.read(), type=_Asked)
        count, mark = asked.max_tokens, asked.mark
        if not asked.stream:
            message = {"role": "assistant", "content": "".join(reply_words(count, mark))}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": 10, "completion_tokens": count, "total_tokens": 10 + count}
            whole = {**_HEAD, "object": "chat.completion", "choices": [choice], "usage": usage}
            return web.Response(body=orjson.dumps(whole), content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        first, *rest = _events(count, mark)
        await response.write(first)
        if together := asked.together:
            await barriers.setdefault(together, asyncio.Barrier(together)).wait()
        for event in rest:
            await response.write(event)
            if together:
                await asyncio.sleep(0)  # so that their chunks interleave
        return response

    async def respond(request: web.Request) -> web.Response:
        name, text = secrets.token_hex(8), {"type": "output_text", "text": "Noted.", "annotations": []}
        message = {
            "type": "message",
            "id": f"msg_{name}",
            "role": "assistant",
            "status": "completed",
            "content": [text],
        }
        whole = {
            "id": f"resp_{name}",
            "object": "response",
            "status": "completed",
            "model": "mock",
            "output": [message],
        }
        return web.json_response(whole)

    app = web.Application(client_max_size=2**27)
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_post("/v1/responses", respond)
    return app


def pass_through(upstream: str) -> web.Application:
    session: aiohttp.ClientSession

    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        nonlocal session
        async with aiohttp.ClientSession(upstream, auto_decompress=False) as session:
            yield

    async def forward(request: web.Request) -> web.StreamResponse:
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        async with session.post(request.path, data=await request.read(), headers=headers) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    app = web.Application(client_max_size=2**27)
    app.cleanup_ctx.append(lifetime)
    app.router.add_post("/v1/chat/completions", forward)
    return app


if __name__ == "__main__":
    port, *upstream = sys.argv[1:]
    application = pass_through(*upstream) if upstream else provider()
    web.run_app(application, host="127.0.0.1", port=int(port), backlog=1024, loop=uvloop.new_event_loop())
