"""The gateway's own routes. Nothing under their prefixes is ever forwarded to a provider."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import get_type_hints

from aiohttp import web
from pydantic import BaseModel, ValidationError

from gateway.api import (
    activity,
    archive,
    auth,
    bundles,
    candidates,
    erasing,
    memories,
    page,
    profile,
    runs,
    sessions,
    settings,
    status,
)
from gateway.api.auth import Guard
from gateway.api.http import Admin, Call, HttpError, error_response, failure_response, json_object, json_response
from gateway.api.plugins import audit, audit_shapes
from gateway.api.plugins import long_term_memory as plugin
from gateway.api.shapes import Done, Named, Paged, RunEnded, RunGranted
from gateway.core.errors import GatewayError
from gateway.core.validation import describe

PREFIXES = ("/healthz", "/metrics", "/memory-v2", "/api/memory", "/panel")
OPEN_BODY_BYTES = 2**20  # for the routes that need no token


@dataclass(frozen=True, slots=True)
class Route:
    """The models and the first line of `work`'s docstring go into docs/openapi.json."""

    method: str
    path: str
    work: Callable[..., object]  # takes the `Call`, then the parsed query or body if the route has one
    guard: Guard = "owner"
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    gives: type[BaseModel] | None = None  # where `work` does not return its model
    invalid_status: int = 400  # for input that the model refuses

    @property
    def answer(self) -> type[BaseModel] | None:
        returned = get_type_hints(self.work)["return"]
        return returned if isinstance(returned, type) and issubclass(returned, BaseModel) else self.gives

    async def handle(self, admin: Admin, request: web.Request) -> web.StreamResponse:
        limit = OPEN_BODY_BYTES if self.guard == "none" else request.client_max_size
        try:
            body = await request.clone(client_max_size=limit).read()
            result = await asyncio.to_thread(self._run, admin, request, body)
        except web.HTTPRequestEntityTooLarge:
            return error_response(request, 413, f"The body is over {limit / 2**20:g} MiB.")
        except GatewayError as error:
            return failure_response(request, error)
        return result if isinstance(result, web.StreamResponse) else json_response(result)

    def _run(self, admin: Admin, request: web.Request, body: bytes) -> object:
        """Check the guard, parse the input, and do the work. No handler can skip the first two."""
        call = Call(request, admin, auth.admit(admin, request, self.guard))
        if (model := self.body or self.query) is None:
            return self.work(call)
        given = json_object(body) if self.body else {key: value for key, value in request.query.items() if value}
        try:
            parsed = model.model_validate(given)
        except ValidationError as error:
            raise HttpError(self.invalid_status, describe(error)) from None
        return self.work(call, parsed)


ROUTES = (
    Route("GET", "/healthz", status.health, "none"),
    Route("GET", "/metrics", status.metrics, "none"),
    Route("GET", "/memory-v2/stats", audit.stats, "none", gives=audit_shapes.Stats),
    Route(
        "GET",
        "/memory-v2/candidates",
        audit.candidates,
        "audit",
        audit.AuditQuery,
        gives=audit_shapes.AuditedCandidates,
    ),
    Route("GET", "/memory-v2/receipts", audit.receipts, "audit", audit.AuditQuery, gives=audit_shapes.AuditedReceipts),
    Route("GET", "/api/memory/list", plugin.list_, query=plugin.Filter),
    Route("GET", "/api/memory/search", plugin.search, query=plugin.Filter),
    Route("GET", "/api/memory/get", plugin.get, query=Named),
    Route("POST", "/api/memory/put", memories.put, body=memories.Put),
    Route("POST", "/api/memory/delete", plugin.delete, query=Named),
    Route("DELETE", "/api/memory/delete", plugin.delete, query=Named),
    Route("POST", "/api/memory/forget", memories.forget, body=Named),
    Route("POST", "/api/memory/restore", memories.restore, body=Named),
    Route("POST", "/api/memory/erase", erasing.erase_records, body=erasing.Erasure),
    Route("GET", "/api/memory/memories", memories.page, query=memories.MemoryQuery),
    Route("GET", "/api/memory/history", memories.history, query=Named),
    Route("GET", "/api/memory/workspaces", memories.known_workspaces),
    Route("GET", "/api/memory/profile", profile.entries),
    Route("POST", "/api/memory/profile/drop", profile.drop, body=Named),
    Route("POST", "/api/memory/profile/keep", profile.keep, body=Named),
    Route("GET", "/api/memory/export", bundles.export, query=bundles.ExportQuery),
    Route("POST", "/api/memory/import", bundles.import_, body=bundles.Import),
    Route("GET", "/api/memory/days", archive.days, query=archive.DayQuery),
    Route("GET", "/api/memory/turns", archive.turns, query=archive.TurnQuery),
    Route("GET", "/api/memory/conversations", archive.conversations, query=archive.Filters),
    Route("GET", "/api/memory/conversation", archive.conversation, query=archive.ConversationQuery),
    Route("GET", "/api/memory/candidates", candidates.page, query=candidates.CandidateQuery),
    Route("GET", "/api/memory/pending", candidates.pending),
    Route("POST", "/api/memory/pending", candidates.decide, body=candidates.Verdict),
    Route("GET", "/api/memory/sessions", sessions.seen),
    Route("GET", "/api/memory/policy", sessions.lists),
    Route("POST", "/api/memory/policy", sessions.change_list, body=sessions.ListChange),
    Route("POST", "/api/memory/runs", runs.grant, body=runs.Lease, gives=RunGranted),
    Route("DELETE", "/api/memory/runs", runs.revoke, query=runs.Run, gives=RunEnded),
    Route("GET", "/api/memory/receipts", activity.receipts, query=Paged),
    Route("GET", "/api/memory/receipt", activity.receipt, query=Named),
    Route("GET", "/api/memory/chart", activity.chart, query=activity.ChartQuery),
    Route("POST", "/api/memory/try", activity.try_prompt, body=activity.Trial),
    Route("GET", "/api/memory/settings", plugin.plugin_settings),
    Route(
        "POST",
        "/api/memory/settings",
        plugin.change_plugin_settings,
        "operator",
        body=plugin.PluginSettings,
        invalid_status=422,
    ),
    Route("GET", "/api/memory/config", settings.config),
    Route("POST", "/api/memory/config", settings.change_config, "operator", body=settings.ConfigPatch),
    Route("GET", "/api/memory/me", status.me),
    Route("GET", "/api/memory/traffic", status.recent, "operator"),
    Route("POST", "/api/memory/sign-in-code", auth.new_code, "token"),  # or a cookie could renew itself for ever
    Route("POST", "/api/memory/sign-in", auth.sign_in, "none", body=auth.Credentials, gives=Done),
    Route("POST", "/api/memory/sign-out", auth.sign_out, "none", gives=Done),
    Route("GET", "/panel", page.file, "none"),
    Route("GET", "/panel/", page.file, "none"),
    Route("GET", "/panel/{file}", page.file, "none"),
)


def add_routes(app: web.Application, admin: Admin) -> None:
    app.add_routes(web.route(route.method, route.path, partial(route.handle, admin)) for route in ROUTES)
    for prefix in PREFIXES:
        # As one pattern, the router would try it on every proxied request.
        for path in (prefix, prefix + "/{rest:(?s:.*)}"):
            app.router.add_route("*", path, _no_such_route)


async def _no_such_route(request: web.Request) -> web.Response:
    if methods := ", ".join(route.method for route in ROUTES if route.path == request.path):
        response = error_response(request, 405, f"This route takes {methods}.")
        response.headers["Allow"] = methods
        return response
    return error_response(request, 404, "There is no such route.")
