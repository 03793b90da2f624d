"""A client's request, read and addressed to its provider."""

import asyncio
from dataclasses import dataclass

from aiohttp import web
from multidict import CIMultiDict

from gateway.core.errors import BadInput
from gateway.core.records import Locality
from gateway.core.settings import Settings, UpstreamSettings
from gateway.dialects.base import Dialect
from gateway.dialects.conversation import Conversation
from gateway.dialects.registry import api_of
from gateway.proxy import headers
from gateway.proxy.access import Access
from gateway.proxy.bodies import decompress, read_body
from gateway.proxy.failures import NoWebSocket
from gateway.proxy.route import Route
from gateway.upstream.answers import Answer
from gateway.upstream.asking import Model
from gateway.upstream.choice import Upstream, choose, upstreams_of
from gateway.upstream.client import Client
from gateway.upstream.echo import echo
from gateway.upstream.keys import KeyBindings


@dataclass(frozen=True, slots=True, repr=False)  # it holds the client's key
class Outbound:
    request: web.Request
    route: Route
    dialect: Dialect | None  # None where memory never applies
    client: Client
    key_bindings: KeyBindings
    upstream: Upstream
    url: str
    headers: CIMultiDict[str]
    raw: bytes  # as the client sent it
    plain: bytes | None  # decompressed, if it could be

    async def send(self, edited: bytes | None = None, *, readable: bool = False) -> Answer:
        """Send `edited`, or else the client's own bytes."""
        if self.upstream.is_echo:
            return echo(self.dialect, self.route.path, edited or self.plain or b"")
        sent = self.headers if edited is None else headers.without_encoding(self.headers)
        if readable:
            sent = sent.copy()
            sent["Accept-Encoding"] = "identity"
        answer = await self.client.send(self.request.method, self.url, sent, edited or self.raw, decompress=readable)
        if self.dialect and answer.status == 200:  # some providers list their models to any key
            self.key_bindings.note_accepted(headers.provider_keys(self.request.headers, self.route.key), self.upstream)
        return answer

    async def ask(self, edited: bytes | None) -> Answer:
        """Like `send`, for an answer that the gateway will read, and so wants uncompressed."""
        return await self.send(edited, readable=True)

    def helper_model(self, conversation: Conversation, settings: Settings, locality: Locality) -> Model | None:
        """Return the model for summaries and compression, or None if neither is on."""
        if self.upstream.is_echo or not (settings.writes.auto_summarize or settings.writes.compress_with_model):
            return None
        dialect = conversation.dialect
        own, helper = (
            Model(self.client, dialect, self.url, self.headers, dialect.model(conversation.body)),
            settings.helper,
        )
        if helper.upstream and locality == "local" and not settings.recall.share_local:
            upstream = Upstream(helper.upstream, settings.upstreams[helper.upstream])
            if upstream.locality_of(helper.model or own.name) == "hosted":
                return own
        return own.or_helper(settings)


async def read_outbound(
    request: web.Request, access: Access, client: Client, key_bindings: KeyBindings, default_upstream: str | None
) -> Outbound:
    route = access.route
    if "websocket" in request.headers.get("Upgrade", "").lower():
        raise NoWebSocket("The gateway speaks HTTP only; use POST.")
    if route.leaves_base_url:
        raise BadInput("A path cannot hold `..`.")
    if any(f"/u/{name}/" in f"{route.path}/" for name in access.settings.upstreams):
        raise BadInput("/u/NAME goes right after the port in the base URL, before /v1.")
    upstream = _upstream(access, default_upstream)
    clients_keys = headers.provider_keys(request.headers, route.key)
    key_bindings.check(clients_keys, upstream, named=bool(route.upstream))
    raw = await read_body(request)
    dialect = route.dialect if request.method == "POST" else None
    encoding = request.headers.get("Content-Encoding") if dialect else None
    plain = await asyncio.to_thread(decompress, raw, encoding) if encoding else raw

    api = api_of(route.path, request.headers)
    # Until the keys have been read once, nobody is known to be entitled to the upstream's own.
    key = access.services.keyring.is_loaded and client.environ.get(upstream.settings.api_key_env or "")
    sent = headers.for_provider(request.headers, api.key_header(key) if key and not clients_keys else None)
    url = upstream.url(route.path, had_v1=route.had_v1, api=api) + route.query_for_provider
    return Outbound(request, route, dialect, client, key_bindings, upstream, url, sent, raw, plain)


def _upstream(access: Access, default_upstream: str | None) -> Upstream:
    """Choose the one that `/u/NAME` names, among those of the request's `run` or of the settings."""
    name, settings = access.route.upstream, access.settings
    if access.grant and (url := access.grant.upstreams.get(name)):
        configured = (Upstream(known, each) for known, each in settings.upstreams.items() if each.url == url)
        return next(configured, None) or Upstream(name, UpstreamSettings.model_construct(url=url))
    return choose(upstreams_of(settings, default_upstream), name)
