"""The base URL scheme: `[/u/<upstream>][/s/<session>][/w/<workspace>][/v1]/<the provider's path>`."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from aiohttp import web

from gateway.dialects.base import Dialect
from gateway.dialects.registry import api_of, dialect_at
from gateway.memory.keyring import is_own_secret

_ROUTE = re.compile(r"((?:/[usw]/[^/]+)*)((?:/v1(?=/|\Z))*)(.*)", re.DOTALL)


@dataclass(frozen=True, slots=True, repr=False)  # the query may hold a key
class Route:
    upstream: str
    sessions: tuple[str, ...]
    workspace: str
    had_v1: bool
    path: str  # still percent-encoded
    query: str  # with its "?"
    dialect: Dialect | None

    @property
    def error_dialect(self) -> Dialect:
        """The dialect whose error shape the client expects."""
        return api_of(self.path, {})

    @property
    def key(self) -> str:
        """The API key in the query, as Gemini takes one."""
        return next((unquote(pair[4:]).strip() for pair in self.query[1:].split("&") if pair.startswith("key=")), "")

    @property
    def query_for_provider(self) -> str:
        """The query without a key of the gateway's own."""
        pairs = self.query[1:].split("&")
        kept = [pair for pair in pairs if not (pair.startswith("key=") and is_own_secret(unquote(pair[4:]).strip()))]
        return self.query if kept == pairs else "?" * bool(kept) + "&".join(kept)

    @property
    def leaves_base_url(self) -> bool:
        return self.path[:1] not in ("", "/") or ".." in re.split(r"[/\\]", unquote(self.path))


def route_of(request: web.Request) -> Route:
    """Parse the path and query as they were sent, also where the request line holds a whole URL."""
    return parse_route(request.raw_path if request.raw_path[:1] == "/" else request.rel_url.raw_path_qs)


def parse_route(target: str) -> Route:
    target, mark, query = target.partition("?")
    found = _ROUTE.fullmatch(target)
    assert found is not None  # every group may be empty
    prefix, v1, path = found.groups()
    segments = prefix.split("/")
    pairs = [(key, unquote(value).strip()) for key, value in zip(segments[1::2], segments[2::2], strict=True)]
    named = dict(pairs)
    sessions = tuple(value for key, value in pairs if key == "s" and value)
    query = mark + query
    return Route(named.get("u", ""), sessions, named.get("w", ""), bool(v1), path, query, dialect_at(path, query))
