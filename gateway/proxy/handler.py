"""Step 1 of 5: HTTP in and out. `Proxy._answer` is the whole story of a request."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from aiohttp import web

from gateway.core.errors import GatewayError, StoreUnavailable
from gateway.core.traffic import CLIENT_LEFT, Traffic
from gateway.dialects.sse import BrokenReply
from gateway.memory.services import Services
from gateway.proxy import headers
from gateway.proxy.access import Access, authenticate
from gateway.proxy.failures import command_failed, refusal, report_failure
from gateway.proxy.outbound import Outbound, read_outbound
from gateway.proxy.pipeline import build_body, is_command_request, prepare
from gateway.proxy.relay import ClientSink, pass_replayed, pass_through
from gateway.proxy.route import Route, route_of
from gateway.proxy.saver import TurnSaver
from gateway.proxy.state import Bypass, Prepared, Progress
from gateway.proxy.tool_loop import NoReply, run_tool_loop
from gateway.proxy.workers import Workers
from gateway.tools.context import RequestContext
from gateway.upstream.asking import Model
from gateway.upstream.client import Client, UpstreamError
from gateway.upstream.keys import KeyBindings

log = logging.getLogger("gateway.requests")


@dataclass(frozen=True, slots=True)
class Proxy:
    services: Services
    traffic: Traffic
    client: Client
    workers: Workers
    default_upstream: str | None  # `--upstream`
    schedule_summary: Callable[[RequestContext, Model], None]  # told of each finished turn, for `auto_summarize`
    key_bindings: KeyBindings = field(default_factory=KeyBindings)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        """Answer one request, and count and log it."""
        started, counters, route = time.perf_counter(), self.traffic.counters, route_of(request)
        status, memory = CLIENT_LEFT, "unknown"
        counters.open_requests += 1
        try:
            try:
                response = await self._answer(request, route)
            except GatewayError as error:  # a bad key, route or size, or a provider that cannot be reached
                response = refusal(route, error)
            status, memory = response.status, response.headers[headers.STATUS]
            if not response.prepared:  # so that the request counts as open until the client has its answer
                await response.prepare(request)
                await response.write_eof()
            return response
        except ConnectionError:
            return web.Response(status=status)
        except Exception:
            status = 500
            raise
        finally:
            counters.open_requests -= 1
            counters.requests.labels(memory.partition(";")[0], str(status)).inc()
            if route.dialect:
                self.traffic.note_answer(status, memory)
            kind, milliseconds = route.dialect.name if route.dialect else "other", (time.perf_counter() - started) * 1e3
            log.info("%s %s %d %.0f ms memory=%s", request.method, kind, status, milliseconds, memory)

    async def _answer(self, request: web.Request, route: Route) -> web.StreamResponse:
        access = await authenticate(self.services, self.traffic, self.workers, route, request)
        outbound = await read_outbound(request, access, self.client, self.key_bindings, self.default_upstream)
        plan = access.early_bypass(outbound.dialect, outbound.plain) or await self._prepare(access, outbound)
        if isinstance(plan, Bypass):
            return await _without_memory(access, outbound, plan.status)

        progress = Progress.start(plan, self.traffic.counters)
        if not plan.conversation.dialect.asks_for_reply(plan.conversation.body):
            return await self._replay_only(plan, progress, outbound)

        sink, saver = ClientSink(outbound, progress), TurnSaver(plan, progress, self.workers)
        try:
            last_answer = await run_tool_loop(plan, progress, outbound.ask, sink, saver, self.workers)
            await saver.save(finished=True)  # before the last event, so that a reply which ended is never lost
            if plan.turn.words and plan.helper_model:
                self.schedule_summary(plan.context, plan.helper_model)
            if progress.effects.waiting:  # a stream's headers have gone by now
                progress.status += f"; waiting={progress.effects.waiting}"
            return await sink.finish(last_answer)
        except NoReply as error:
            await saver.save(finished=False)
            return await sink.relay_error(error.answer)
        except (UpstreamError, BrokenReply) as error:
            if progress.stage == "unanswered":
                saver.give_up()
            await saver.save(finished=False)
            return await sink.break_off(error)
        except Exception as error:  # a fault of our own
            if progress.stage != "unanswered":
                raise
            saver.give_up()
            reason = report_failure(self.traffic.counters, error)
            return await _without_memory(access, outbound, f"degraded; reason={reason}")
        finally:
            sink.close()
            await saver.save(finished=False)  # for any other way out, such as a client that left

    async def _replay_only(self, plan: Prepared, progress: Progress, outbound: Outbound) -> web.StreamResponse:
        """Answer a request that asks the model for no reply, such as a token count. Nothing of it is stored."""
        try:
            edited = await self.workers.run(plan.context.owner.name, "body", build_body, plan, progress)
        except Exception as error:
            return await pass_through(outbound, f"degraded; reason={report_failure(self.traffic.counters, error)}")
        return await pass_replayed(outbound, edited, [each.block for each in plan.history.records if each.block])

    async def _prepare(self, access: Access, outbound: Outbound) -> Prepared | Bypass:
        """Run `prepare` on a thread. Whatever goes wrong there, the client's own request still goes through."""
        started, counters, owner = time.perf_counter(), self.traffic.counters, access.owner
        try:
            plan = await self.workers.run(owner.name, "prepare", prepare, access, outbound)
        except Exception as error:
            plan = Bypass(f"degraded; reason={report_failure(counters, error)}")
            if isinstance(error, StoreUnavailable) and not access.store_is_down:
                with suppress(Exception):
                    away = replace(access, store_is_down=True)
                    plan = await self.workers.run(owner.name, "prepare", prepare, away, outbound)
        if isinstance(plan, Prepared):
            counters.prepare_seconds.observe(time.perf_counter() - started)
        return plan


async def _without_memory(access: Access, outbound: Outbound, status: str) -> web.StreamResponse:
    """Pass a request through, unless memory failed for a `/memory` command, which a model would pretend to obey."""
    if status.startswith("degraded") and await asyncio.to_thread(is_command_request, access, outbound):
        return command_failed(access.route, status)
    return await pass_through(outbound, status)
