"""The gateway's own routes. Nothing under their prefixes is ever forwarded to a provider."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_type_hints

from aiohttp import web
from pydantic import BaseModel

from gateway.api import (
    activity,
    archive,
    audit,
    audit_shapes,
    browsing,
    bundles,
    candidates,
    erasing,
    memories,
    page,
    runs,
    sessions,
    settings,
    sign_in,
    status,
)
from gateway.api.http import ADMIN, Admin, blocking, error_response
from gateway.api.shapes import Done, Named, Paged, RunEnded, RunGranted

PREFIXES = ("/healthz", "/metrics", "/memory-v2", "/api/memory", "/panel")

# Who may call: anyone; the audit token; the admin token, a client key or the panel; the same without the
# panel; the admin token or its panel. Each handler checks for itself, and a test holds it to this table.
Guard = Literal["none", "audit", "owner", "token", "operator"]


@dataclass(frozen=True, slots=True)
class Route:
    """The models and the first line of `work`'s docstring go into docs/openapi.json."""

    method: str
    path: str
    work: Callable[[web.Request, bytes], object]
    guard: Guard = "owner"
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    gives: type[BaseModel] | None = None  # where `work` does not return its model

    @property
    def answer(self) -> type[BaseModel] | None:
        returned = get_type_hints(self.work)["return"]
        return returned if isinstance(returned, type) and issubclass(returned, BaseModel) else self.gives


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
    Route("GET", "/api/memory/list", memories.list_, query=memories.Filter),
    Route("GET", "/api/memory/search", memories.search, query=memories.Filter),
    Route("GET", "/api/memory/get", memories.get, query=Named),
    Route("POST", "/api/memory/put", memories.put, body=memories.Put),
    Route("POST", "/api/memory/delete", memories.delete, query=Named),
    Route("DELETE", "/api/memory/delete", memories.delete, query=Named),
    Route("POST", "/api/memory/forget", memories.forget, body=Named),
    Route("POST", "/api/memory/restore", memories.restore, body=Named),
    Route("POST", "/api/memory/erase", erasing.erase_records, body=erasing.Erasure),
    Route("GET", "/api/memory/memories", browsing.page, query=browsing.MemoryQuery),
    Route("GET", "/api/memory/history", browsing.history, query=Named),
    Route("GET", "/api/memory/workspaces", browsing.known_workspaces),
    Route("GET", "/api/memory/export", bundles.export, query=bundles.ExportQuery),
    Route("POST", "/api/memory/import", bundles.import_, body=bundles.Import),
    Route("GET", "/api/memory/days", archive.days, query=archive.DayQuery),
    Route("GET", "/api/memory/turns", archive.turns, query=archive.TurnQuery),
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
    Route("GET", "/api/memory/settings", settings.plugin_settings),
    Route("POST", "/api/memory/settings", settings.change_plugin_settings, "operator", body=settings.PluginSettings),
    Route("GET", "/api/memory/config", settings.config),
    Route("POST", "/api/memory/config", settings.change_config, "operator", body=settings.ConfigPatch),
    Route("GET", "/api/memory/me", sign_in.me),
    Route("POST", "/api/memory/sign-in-code", sign_in.new_code, "token"),
    Route("POST", "/api/memory/sign-in", sign_in.sign_in, "none", body=sign_in.Credentials, gives=Done),
    Route("POST", "/api/memory/sign-out", sign_in.sign_out, "none", gives=Done),
    Route("GET", "/panel", page.file, "none"),
    Route("GET", "/panel/", page.file, "none"),
    Route("GET", "/panel/{file}", page.file, "none"),
)


def add_routes(app: web.Application, admin: Admin) -> None:
    app[ADMIN] = admin
    app.add_routes(web.route(route.method, route.path, blocking(route.work)) for route in ROUTES)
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
