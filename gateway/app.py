"""Wires the server together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

from aiohttp import StreamReader, web

from gateway.api import routes
from gateway.api.http import Admin, Handler
from gateway.api.http import error_response as admin_error
from gateway.core import origins, tokens
from gateway.core.errors import BadInput, StoreUnavailable, WrongKey
from gateway.core.home import write_atomically
from gateway.core.reading import read_text
from gateway.core.settings import ServerSettings
from gateway.core.traffic import Traffic
from gateway.dialects.words import splitter
from gateway.jobs import upkeep
from gateway.jobs.summaries import Summaries
from gateway.memory.keyring import ADMIN_PREFIX
from gateway.memory.replay_secrets import ReplaySecrets
from gateway.memory.saving import store_all_waiting
from gateway.memory.services import Services
from gateway.proxy.bodies import MAX_BYTES
from gateway.proxy.failures import error_response as proxy_error
from gateway.proxy.failures import server_log
from gateway.proxy.handler import Proxy
from gateway.proxy.route import route_of
from gateway.proxy.workers import Workers
from gateway.recall.text.terms import warm_up
from gateway.upstream.client import Client
from gateway.wiring import attach_derived_files, attach_embedders

log = logging.getLogger(__name__)

# A client that leaves must close the upstream request, and a compressed body must pass as it is.
SERVER_OPTIONS = {
    "handler_cancellation": True,
    "auto_decompress": False,
    "access_log": None,
    "logger": server_log,
    "max_field_size": 65_536,
}
BODIES = web.AppKey("bodies", set[StreamReader])  # of the requests under way


def build(
    services: Services,
    environ: Mapping[str, str],
    *,
    upstream: str | None = None,
    host: str = "127.0.0.1",
    api_token: str = "",
) -> web.Application:
    """Build the server's application, to be run with SERVER_OPTIONS. `api_token` replaces the admin token."""
    attach_derived_files(services)
    attach_embedders(services, environ)
    services.owners.load_in_background = True
    _load(services)
    admin_token = _admin_token(services, environ)
    services.replay_secrets = ReplaySecrets(admin_token)
    traffic, summaries = Traffic(), Summaries()
    proxy: Proxy

    def server_settings() -> ServerSettings:
        return services.settings.current().server

    @web.middleware
    async def refuse_foreign(request: web.Request, handler: Handler) -> web.StreamResponse:
        cause = origins.refusal(request.path, request.headers, server_settings, host)
        if cause is None:  # a preflight carries no key, and is not the provider's to answer
            is_preflight = origins.is_preflight(request.method, request.headers)
            return web.Response(status=204) if is_preflight else await handler(request)
        if request.path.startswith(routes.PREFIXES):
            return admin_error(request, 403, cause)
        return proxy_error(route_of(request), 403, "foreign_request", cause)

    async def allow_listed_origin(request: web.Request, response: web.StreamResponse) -> None:
        if added := origins.cors_headers(request.method, request.headers, server_settings):
            response.headers.popall("Access-Control-Allow-Credentials", None)  # the provider's
            response.headers.update(added)
            response.headers.add("Vary", "Origin")

    async def forward(request: web.Request) -> web.StreamResponse:
        if origins.is_navigation(request.method, request.headers):
            raise web.HTTPSeeOther("/panel")  # a provider's page must not share the panel's origin
        return await proxy.handle(request)

    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        nonlocal proxy
        client, workers = Client(environ), Workers()
        with suppress(StoreUnavailable):
            if (owner := services.owners.get()).is_loaded:  # or the first request after a repair would get the failure
                owner.start_loading_index()
        proxy = Proxy(services, traffic, client, workers, upstream, summaries.note_turn)
        tasks = [asyncio.create_task(job) for job in upkeep.background_jobs(services)]
        yield
        summaries.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.to_thread(services.finder.close)
        await workers.close()
        with suppress(StoreUnavailable):  # the last chance for a turn that waits in RAM
            await asyncio.to_thread(store_all_waiting, services)
        await client.close()

    app = web.Application(middlewares=[refuse_foreign, _track_bodies], client_max_size=MAX_BYTES)
    app[BODIES] = set()
    app.on_response_prepare.extend([_drop_provider_cookies, allow_listed_origin])
    app.cleanup_ctx.append(lifetime)
    routes.add_routes(app, Admin(services, traffic, api_token or admin_token, upstream))
    app.router.add_route("*", "/{path:(?s:.*)}", forward)
    return app


@web.middleware
async def _track_bodies(request: web.Request, handler: Handler) -> web.StreamResponse:
    request.app[BODIES].add(request.content)
    try:
        return await handler(request)
    finally:
        request.app[BODIES].discard(request.content)


async def _drop_provider_cookies(request: web.Request, response: web.StreamResponse) -> None:
    if origins.is_browser(request.headers) and not request.path.startswith(routes.PREFIXES):
        response.headers.popall("Set-Cookie", None)


def _load(services: Services) -> None:
    """Load what every request needs, which the index is not. Only a wrong key or client's file stops the start."""
    splitter("unknown", services.agents)
    try:
        services.keyring.refresh()
        services.owners.get().refresh()
        warm_up()
    except WrongKey:
        raise
    except StoreUnavailable as error:
        log.error("Requests are proxied without memory for now, because %s", error)


def _admin_token(services: Services, environ: Mapping[str, str]) -> str:
    if given := environ.get("MEMORY_GATEWAY_ADMIN_TOKEN", "").strip():
        if len(given) < tokens.MIN_LENGTH:
            raise BadInput(f"MEMORY_GATEWAY_ADMIN_TOKEN must have at least {tokens.MIN_LENGTH} characters.")
        return given
    path = services.home.admin_token
    try:
        if not path.exists():
            write_atomically(path, tokens.new_token(ADMIN_PREFIX).encode() + b"\n")
        return read_text(path).strip()
    except OSError as error:
        log.error("The admin API is closed, because %s cannot be used: %s", path, error.strerror)
        return ""
