"""The one pipeline: route, owner, policy, and then the plain relay or the rounds with memory."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from gateway.core import jsonio
from gateway.core.errors import BadInput, NotFound, StoreUnavailable
from gateway.core.origins import is_loopback
from gateway.core.records import DEFAULT_OWNER
from gateway.core.settings import Settings, UpstreamSettings
from gateway.core.traffic import Grant, Traffic
from gateway.dialects import identity
from gateway.dialects.base import string
from gateway.dialects.conversation import Conversation, read_conversation
from gateway.dialects.registry import CHAT, MESSAGES
from gateway.memory.services import Services
from gateway.proxy import headers
from gateway.proxy.access import Applicant
from gateway.proxy.bodies import TooLarge, decompress, read_body
from gateway.proxy.failures import report_failure
from gateway.proxy.pipeline import Exchange
from gateway.proxy.relay import Outbound, pass_through
from gateway.proxy.route import Route, parse_route
from gateway.proxy.tool_loop import Rounds
from gateway.tools.commands import run_command
from gateway.tools.context import Caller
from gateway.upstream.asking import Model
from gateway.upstream.choice import Upstream, choose, upstreams_of
from gateway.upstream.client import Answer, Client, UpstreamError
from gateway.upstream.echo import saying

log = logging.getLogger("gateway.requests")

OnTurn = Callable[[Caller, Model], None]
# Off for these reasons by URL and headers, a request may still name an allowed session in its body.
_UNSETTLED = ("no-session", "not-allowed", "no-policy")


class Unauthorized(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Ready:
    exchange: Exchange
    edited: bytes | None
    own_answer: Answer | None


class Proxy:
    def __init__(
        self, services: Services, traffic: Traffic, client: Client, upstream: str | None, on_turn: OnTurn
    ) -> None:
        self.services = services
        self.traffic = traffic
        self.client = client
        self.given_upstream = upstream
        self.on_turn = on_turn

    async def handle(self, request: web.Request) -> web.StreamResponse:
        started, counters = time.perf_counter(), self.traffic.counters
        route = parse_route(_target(request))
        status, memory = 499, "unknown"  # as nginx logs a client that left
        counters.open_requests += 1
        try:
            response = await self._answer(request, route)
            status, memory = response.status, response.headers[headers.STATUS]
            if not response.prepared:  # so that the client does not wait for the counters and the log
                await response.prepare(request)
                await response.write_eof()
            return response
        except ConnectionError:
            return web.Response(status=status)
        finally:
            counters.open_requests -= 1
            counters.requests.labels(memory.partition(";")[0], str(status)).inc()
            kind = route.dialect.name if route.dialect else "other"
            log.info(
                "%s %s %d %.0f ms memory=%s",
                request.method,
                kind,
                status,
                (time.perf_counter() - started) * 1000,
                memory,
            )

    async def _answer(self, request: web.Request, route: Route) -> web.StreamResponse:
        if "websocket" in request.headers.get("Upgrade", "").lower():
            return error_response(route, 426, "no_websocket", "The gateway speaks HTTP only; use POST.")
        try:
            return await self._forward(request, route)
        except Unauthorized as error:
            return error_response(route, 401, "invalid_gateway_key", str(error))
        except BadInput as error:
            return error_response(route, 400, "bad_route", str(error))
        except NotFound as error:
            return error_response(route, 404, "unknown_upstream", str(error))
        except TooLarge as error:
            return error_response(route, 413, "body_too_large", str(error))
        except UpstreamError as error:
            return error_response(route, 502, "upstream_failed", str(error))
        except StoreUnavailable:
            return error_response(route, 503, "store_unavailable", "The store is down, so this key cannot be checked.")

    async def _forward(self, request: web.Request, route: Route) -> web.StreamResponse:
        if route.leaves_base_url:
            raise BadInput("A path cannot hold `..`.")
        owner, is_current = await self._owner(request)
        settings = self.services.settings.current()
        grant = next(filter(None, map(self.traffic.grant, route.sessions)), None)
        grant = grant if grant and grant.owner == owner else None
        outbound = await self._outbound(request, route, self._upstream(route, settings, grant))
        if outbound.dialect is None:
            return await pass_through(outbound, "off; reason=other-path")
        applicant = Applicant(
            self.services, self.traffic, self.services.owners.get(owner), route, request.headers, grant
        )
        admission = applicant.admit()
        unsettled = admission.decision.reason in _UNSETTLED
        if not is_current and (admission.decision.on or (unsettled and not applicant.owner.is_loaded)):
            return await pass_through(outbound, "degraded; reason=store-unavailable")
        if not admission.decision.on and not (unsettled and identity.may_name_session(outbound.plain or b"")):
            applicant.note(admission)
            return await pass_through(outbound, admission.off_status)
        settings = settings.for_upstream(outbound.upstream.settings)
        try:
            ready = await asyncio.to_thread(self._prepare, applicant, outbound, settings, asyncio.get_running_loop())
        except Exception as error:
            ready = f"degraded; reason={report_failure(self.traffic.counters, error)}"
        if isinstance(ready, str):
            return await pass_through(outbound, ready)
        exchange = ready.exchange

        def on_finish() -> None:
            if exchange.words and settings.writes.auto_summarize and not outbound.upstream.is_echo:
                self.on_turn(exchange.caller, self._model(outbound, exchange))

        return await Rounds(outbound, exchange, self.traffic.counters, on_finish).run(ready.own_answer, ready.edited)

    def _prepare(
        self, applicant: Applicant, outbound: Outbound, settings: Settings, loop: asyncio.AbstractEventLoop
    ) -> _Ready | str:
        """The request with memory applied, or the `X-Memory` status under which it goes as it is."""
        started = time.perf_counter()
        conversation, unreadable = _read(outbound)
        admission = applicant.admit(conversation)
        if not admission.decision.on or conversation is None:
            applicant.note(admission)
            return f"degraded; reason={unreadable}" if admission.decision.on else admission.off_status
        file_problems = self.services.before_recall(applicant.owner, admission.workspace)
        with applicant.owner.reading() as reader:
            admission = applicant.admit(conversation, reader)  # again, now that the owner's lists and roots are current
            applicant.note(admission)
            if not admission.decision.on:
                return admission.off_status
            caller = Caller(
                services=self.services,
                owner=applicant.owner,
                settings=settings,
                sessions=admission.sessions,
                workspace=admission.workspace,
                directory=admission.directory,
                header=applicant.headers.get("X-Memory"),
                granted=applicant.grant is not None,
                may_write=not (conversation.subagent or conversation.side_request),
            )
            caller.notes += file_problems
            exchange = Exchange(caller, conversation, reader, outbound.upstream.name)
        if exchange.is_command:
            text = run_command(caller, conversation.steps[-1].text)
            return _Ready(exchange, None, saying(conversation.dialect, conversation.body, text))
        if settings.writes.compress_with_model and not outbound.upstream.is_echo:
            model = self._model(outbound, exchange)
            caller.ask_model = lambda prompt: asyncio.run_coroutine_threadsafe(model.ask(prompt), loop).result()
        body = exchange.request()
        edited = None if body is conversation.body else jsonio.dumps(body)
        self.traffic.counters.prepare_seconds.observe(time.perf_counter() - started)
        return _Ready(exchange, edited, None)

    def _model(self, outbound: Outbound, exchange: Exchange) -> Model:
        name = string(exchange.conversation.body.get("model"))
        return Model(self.client, exchange.dialect, outbound.url, outbound.headers, name).or_helper(
            exchange.caller.settings
        )

    async def _owner(self, request: web.Request) -> tuple[str, bool]:
        """Whose request it is, and whether the store could be asked, where it had to be."""
        keyring, key = self.services.keyring, headers.gateway_key(request.headers)
        is_current = True
        if key or self.services.is_shared:
            try:
                await asyncio.to_thread(self._catch_up, key)
            except StoreUnavailable as error:
                report_failure(self.traffic.counters, error)
                if not keyring.is_loaded:
                    raise
                is_current = False
        if key and (owner := keyring.owner_of(key, "key")):
            return owner, is_current
        if key:
            raise Unauthorized("That gateway key is unknown or revoked.")
        if keyring.has_other_owners or not is_loopback(request.remote):
            raise Unauthorized("This gateway needs a key: send it as X-Memory-Key or as the API key.")
        return DEFAULT_OWNER, is_current

    def _catch_up(self, key: str) -> None:
        """Another process may just have changed the keys, or the owner's own session lists."""
        keyring = self.services.keyring
        keyring.refresh()
        if owner := keyring.owner_of(key, "key") if key else DEFAULT_OWNER:
            self.services.owners.get(owner).refresh()

    def _upstream(self, route: Route, settings: Settings, grant: Grant | None) -> Upstream:
        if grant and route.upstream in grant.upstreams:
            url = grant.upstreams[route.upstream]
            configured = (Upstream(name, each) for name, each in settings.upstreams.items() if each.url == url)
            return next(configured, None) or Upstream(route.upstream, UpstreamSettings.model_construct(url=url))
        return choose(upstreams_of(settings, self.given_upstream), route.upstream)

    async def _outbound(self, request: web.Request, route: Route, upstream: Upstream) -> Outbound:
        raw = await read_body(request)
        dialect = route.dialect if request.method == "POST" else None
        encoding = request.headers.get("Content-Encoding") if dialect else None
        plain = await asyncio.to_thread(decompress, raw, encoding) if encoding else raw
        anthropic = route.error_dialect is MESSAGES or "Anthropic-Version" in request.headers
        # Until the keys have been read once, nobody is known to be entitled to the upstream's own.
        key = self.services.keyring.is_loaded and self.client.environ.get(upstream.settings.api_key_env or "")
        sent = headers.for_provider(request.headers, (MESSAGES if anthropic else CHAT).key_header(key) if key else None)
        _, mark, query = _target(request).partition("?")
        url = upstream.url(route.path, had_v1=route.had_v1, anthropic=anthropic) + mark + query
        return Outbound(request, route, dialect, self.client, upstream, url, sent, raw, plain)


def _target(request: web.Request) -> str:
    """The path and query as they were sent, also where the request line holds a whole URL."""
    return request.raw_path if request.raw_path[:1] == "/" else request.rel_url.raw_path_qs


def _read(outbound: Outbound) -> tuple[Conversation | None, str]:
    """The conversation, or why there is none."""
    if outbound.plain is None or outbound.dialect is None:
        return None, "unreadable-encoding"
    try:
        body = jsonio.loads(outbound.plain)
        jsonio.check_depth(body)
    except jsonio.TooDeep:
        return None, "nested-too-deep"
    except ValueError:
        return None, "not-json"
    is_object = isinstance(body, dict)
    return read_conversation(
        outbound.dialect, body, outbound.request.headers
    ) if is_object else None, "not-a-conversation"


def error_response(route: Route, status: int, code: str, message: str) -> web.Response:
    """The gateway's own error, in the shape that the client expects."""
    body = jsonio.dumps(route.error_dialect.error_body(status, code, f"memory-gateway: {message}"))
    memory = {headers.STATUS: f"off; reason={code.replace('_', '-')}"}
    return web.Response(status=status, body=body, content_type="application/json", headers=memory)
