"""Which headers cross the gateway."""

import re
from collections.abc import Mapping

from multidict import CIMultiDict, MultiMapping

from gateway.core.origins import is_browser
from gateway.core.tokens import bearer
from gateway.memory.keyring import is_own_secret

STATUS = "X-Memory"
KEY_HEADERS = ("Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key")
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_ONE_HOP = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
    *("x-memory", "x-memory-session", "x-memory-workspace", "x-memory-key"),
}


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    dropped = _ONE_HOP.union(map(str.strip, headers.get("Connection", "").lower().split(",")))
    return CIMultiDict([(name, value) for name, value in headers.items() if name.lower() not in dropped])


def gateway_key(headers: Mapping[str, str], in_query: str) -> str:
    """The gateway's own key, in its header or in place of the provider's."""
    return headers.get("X-Memory-Key", "").strip() or next(filter(is_own_secret, _keys(headers, in_query)), "")


def provider_keys(headers: Mapping[str, str], in_query: str) -> list[str]:
    """Return the keys that the client sent for its provider."""
    return [key for key in _keys(headers, in_query) if key and not is_own_secret(key)]


def for_provider(headers: MultiMapping[str], spare_key: tuple[str, str] | None) -> CIMultiDict[str]:
    """Return the headers to send on. `spare_key` is the upstream's own, for a client that sends none."""
    forwarded = CIMultiDict((name, _as_text(value)) for name, value in end_to_end(headers).items())
    forwarded.popall("Content-Length", None)
    if is_browser(headers):
        forwarded.popall("Cookie", None)
    for name in KEY_HEADERS:
        if name in forwarded and any(map(is_own_secret, map(_key, forwarded.getall(name)))):
            del forwarded[name]
    if spare_key and not any(_key(forwarded.get(name, "")) for name in KEY_HEADERS):
        forwarded[spare_key[0]] = spare_key[1]
    return forwarded


def without_encoding(headers: MultiMapping[str]) -> CIMultiDict[str]:
    """Return the headers for a body that is no longer the bytes that came."""
    plain = end_to_end(headers)
    for name in ("Content-Length", "Content-Encoding", "Content-MD5", "Content-Digest", "Digest", "ETag"):
        plain.popall(name, None)
    return plain


def _keys(headers: Mapping[str, str], in_query: str) -> list[str]:
    return [*(_key(headers[name]) for name in KEY_HEADERS if name in headers), in_query]


def _key(value: str) -> str:
    return bearer(value) if value[:6].lower() == "bearer" else value.strip()


def _as_text(value: str) -> str:
    """Read bytes that are not UTF-8 as Latin-1, since aiohttp would drop them on the way out."""
    return value if value.isascii() else _RAW_BYTE.sub(lambda found: chr(ord(found[0]) - 0xDC00), value)
