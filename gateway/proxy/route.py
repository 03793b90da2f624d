"""The base URL scheme: `[/u/<upstream>][/s/<session>][/w/<workspace>][/v1]/<the provider's path>`."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from gateway.dialects.base import Dialect
from gateway.dialects.registry import CHAT, DIALECTS, MESSAGES

_ROUTE = re.compile(r"((?:/[usw]/[^/]+)*)((?:/v1(?=/|\Z))*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Route:
    upstream: str
    sessions: tuple[str, ...]
    workspace: str
    had_v1: bool
    path: str  # still percent-encoded

    @property
    def dialect(self) -> Dialect | None:
        return DIALECTS.get(self.path.rstrip("/"))

    @property
    def error_dialect(self) -> Dialect:
        """The one whose error shape its client expects."""
        return MESSAGES if self.path.startswith(MESSAGES.path) else self.dialect or CHAT

    @property
    def leaves_base_url(self) -> bool:
        return self.path[:1] not in ("", "/") or ".." in re.split(r"[/\\]", unquote(self.path))


def parse_route(target: str) -> Route:
    found = _ROUTE.fullmatch(target.partition("?")[0])
    assert found is not None  # every group may be empty
    prefix, v1, path = found.groups()
    segments = prefix.split("/")
    pairs = [(key, unquote(value).strip()) for key, value in zip(segments[1::2], segments[2::2], strict=True)]
    named = dict(pairs)
    sessions = tuple(value for key, value in pairs if key == "s" and value)
    return Route(named.get("u", ""), sessions, named.get("w", ""), bool(v1), path)
