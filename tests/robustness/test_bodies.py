"""Bodies that are too large, not JSON, too deep, or hard on the fast parser and the databases."""

import asyncio
import json
import tracemalloc
import zlib
from functools import cache

import brotli
import pytest
from aiohttp import web

from gateway.core.jsonio import MAX_DEPTH
from gateway.proxy.bodies import MAX_BYTES, zstd
from gateway.store.tables import MEMORIES
from tests.robustness.helpers import path_of, post, request_body
from tests.support.provider import call
from tests.support.talk import DIALECTS

MEBIBYTE = bytes(2**20)
AWKWARD_TEXTS = {"half an emoji": "cut \ud83d here", "NUL": "a\x00b", "separators": "a\u2028b\x85c\ufeff\uffff"}


@cache
def bomb(encoding):
    """Five times the limit."""
    if encoding == "br":
        packer = brotli.Compressor(quality=1)
        feed, finish = packer.process, packer.finish
    else:
        packer = zstd.ZstdCompressor() if encoding == "zstd" else zlib.compressobj(1, wbits=31)
        feed, finish = packer.compress, packer.flush
    return b"".join(feed(MEBIBYTE) for _ in range(5 * MAX_BYTES >> 20)) + finish()


def nested(depth):
    """A request of that depth in all."""
    return (
        json.dumps(request_body("Where is the kayak?", extra="@"))
        .replace('"@"', "[" * (depth - 1) + "]" * (depth - 1))
        .encode()
    )


async def test_a_declared_size_over_the_limit_is_refused_before_the_body_is_sent(gateway, provider):
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
    writer.write(f"POST {path_of()} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BYTES + 1}\r\n\r\n".encode())
    answer = await reader.readuntil(b"}}")
    writer.transport.abort()
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"64 MiB" in answer
    assert provider.seen == []


async def test_a_body_that_never_ends_is_refused(gateway, provider):
    async def endless():
        while True:
            yield MEBIBYTE
            await asyncio.sleep(0)

    async with post(gateway, endless()) as response:
        assert response.status == 413
    assert provider.seen == []


@pytest.mark.parametrize("encoding", ["gzip", "zstd", "br"])
async def test_a_compression_bomb_is_refused_in_bounded_memory(gateway, provider, encoding):
    data = bomb(encoding)
    tracemalloc.start()
    try:
        response = await post(gateway, data, headers={"Content-Encoding": encoding})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (response.status, (await response.json())["error"]["code"]) == (413, "body_too_large")
    assert peak < 3 * MAX_BYTES
    assert provider.seen == []


@pytest.mark.parametrize(
    ("body", "headers", "reason"),
    [
        (b"", {}, "not-json"),
        (b"words=hello", {}, "not-json"),
        (b'{"messages": [{"role": "user", "content": "cut of', {}, "not-json"),
        (b'{"note": "\xff\xfe"}', {}, "not-json"),
        (b'{"temperature": NaN}', {}, "not-json"),
        (b"[1, 2]", {}, "not-a-conversation"),
        (b'{"prompt": "hello"}', {}, "not-a-conversation"),
        (nested(MAX_DEPTH + 1), {}, "nested-too-deep"),
        (nested(100_000), {}, "nested-too-deep"),
        (b"packed", {"Content-Encoding": "lzma"}, "unreadable-encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_read_goes_on_untouched_with_the_reason(gateway, provider, body, headers, reason):
    gateway.remember("The kayak is in the garage")
    response = await post(gateway, body, headers=headers)
    assert (response.status, response.headers["X-Memory"]) == (200, f"degraded; reason={reason}")
    assert provider.last.raw == body
    assert gateway.turns() == []


async def test_the_deepest_body_that_is_allowed_gets_memory(gateway, provider):
    gateway.remember("The kayak is in the garage")
    await post(gateway, nested(MAX_DEPTH))
    assert "garage" in provider.last.block
    assert provider.last.body["extra"] == json.loads(nested(MAX_DEPTH))["extra"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [(b"{", 400, "not valid JSON"), (nested(MAX_DEPTH + 1), 400, "nested"), (nested(100_000), 400, "nested")],
    ids=["not JSON", "too deep", "far too deep"],
)
async def test_the_gateways_own_api_refuses_them(gateway, body, status, cause):
    response = await gateway.http.post("/api/memory/put", data=body, headers=gateway.admin)
    assert response.status == status
    assert cause in (await response.json())["error"]
    assert gateway.stored(MEMORIES) == []


@pytest.mark.parametrize("number", ["18446744073709551616", "-9223372036854775809", "9" * 400, "0.1", "1e300"], ids=len)
async def test_a_number_reaches_the_model_with_the_same_value(gateway, provider, number):
    gateway.remember("The kayak is in the garage")
    await post(gateway, json.dumps(request_body("Where is the kayak?", seed="@")).replace('"@"', number).encode())
    assert "garage" in provider.last.block
    assert repr(provider.last.body["seed"]) == repr(json.loads(number))


@pytest.mark.parametrize("number", ["9" * 5000, "1e999"], ids=len)
async def test_a_number_that_python_cannot_hold_goes_on_untouched(gateway, provider, number):
    body = json.dumps(request_body(seed="@")).replace('"@"', number).encode()
    provider.will(web.json_response({}))
    assert (await post(gateway, body)).headers["X-Memory"].startswith("degraded")
    assert provider.last.raw == body


@pytest.mark.both_engines
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_awkward_text_reaches_the_model_the_archive_and_the_next_conversation(gateway, provider, dialect):
    gateway.configure("[tools]\nmode = 'always'")
    for (name, text), thing in zip(AWKWARD_TEXTS.items(), ("kayak", "violin", "telescope"), strict=True):
        words, stream = f"My {thing} is labelled {text}", name != "NUL"
        provider.will(call("memory_recall", query=words), f"Noted {text}")
        body = request_body(words, dialect, stream=stream, prompt_cache_key=text)
        response = await post(gateway, body, dialect)
        await response.read()
        assert response.headers["X-Memory"].startswith("on")
        assert json.dumps(words)[1:-1] in json.dumps(provider.last.history[0])
        assert gateway.turns()[-1] == (words, f"Noted {text}")

        response = await post(gateway, request_body(f"How is my {thing} labelled?", dialect), dialect)
        assert response.headers["X-Memory"].startswith("on; recalled=")
        assert f"My {thing} is labelled" in provider.last.block
    assert provider.rejected == []


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"prompt_cache_key", b"prompt_cache_\\u006bey"), (b"kayak?", b"kayak? \\ud83d"), (b"{", b"\xef\xbb\xbf{")],
    ids=["an escaped key", "half an emoji", "a BOM"],
)
async def test_a_session_named_only_in_the_body_is_found_however_that_is_spelt(gateway, provider, old, new):
    gateway.remember("The kayak is in the garage")
    body = json.dumps(request_body("Where is the kayak?", prompt_cache_key="work")).encode()
    await post(gateway, body.replace(old, new, 1), session="other")
    assert "garage" in provider.last.block
