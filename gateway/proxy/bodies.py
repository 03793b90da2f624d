"""Reading and decompressing a body, within the size limit."""

import sys
import zlib
from typing import Any

import brotli
from aiohttp import web

from gateway.core.errors import GatewayError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 64 * 1024 * 1024


class TooLarge(GatewayError):
    def __str__(self) -> str:
        return f"The body is over the gateway's limit of {MAX_BYTES >> 20} MiB, after decompression."


async def read_body(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_BYTES:
        raise TooLarge
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BYTES:
            raise TooLarge
    return b"".join(chunks)


def decompress(data: bytes, encoding: str) -> bytes | None:
    """Decompress a body. None if the encoding is unknown or the data is not in it."""
    try:
        plain: bytes | None
        match encoding.strip().lower():
            case "" | "identity":
                return data
            case "gzip" | "x-gzip" | "deflate":
                plain = _members(lambda: zlib.decompressobj(zlib.MAX_WBITS | 32), data)
            case "zstd":
                plain = _members(zstd.ZstdDecompressor, data)
            case "br":
                plain = bytes(brotli.Decompressor().process(data, output_buffer_limit=MAX_BYTES + 1))
            case _:
                return None
    except (zlib.error, zstd.ZstdError, brotli.error):
        return None
    if plain is not None and len(plain) > MAX_BYTES:
        raise TooLarge
    return plain


def _members(new_decompressor: Any, data: bytes) -> bytes | None:
    """Decompress a stream that may be several, joined. Past 16, give up and leave it to the provider."""
    plain = b""
    for _ in range(16):
        decompressor = new_decompressor()
        part: bytes = decompressor.decompress(data, MAX_BYTES + 1 - len(plain))
        plain += part
        if len(plain) > MAX_BYTES or (decompressor.eof and not (data := decompressor.unused_data)):
            return plain
        if not decompressor.eof:
            break
    return None
