"""The gateway's own routes. Nothing under their prefixes is ever forwarded to a provider."""

from aiohttp import web

from gateway.admin import audit, memories, status
from gateway.admin.http import ADMIN, Admin, blocking, error_response

PREFIXES = ("/healthz", "/metrics", "/memory-v2", "/api/memory", "/panel")

_ROUTES = (
    web.get("/healthz", blocking(status.health)),
    web.get("/metrics", status.metrics),
    web.get("/memory-v2/stats", blocking(audit.stats)),
    web.get("/memory-v2/candidates", blocking(audit.candidates)),
    web.get("/memory-v2/receipts", blocking(audit.receipts)),
    web.get("/api/memory/list", blocking(memories.list_)),
    web.get("/api/memory/search", blocking(memories.search)),
    web.get("/api/memory/get", blocking(memories.get)),
    web.post("/api/memory/put", blocking(memories.put)),
    web.post("/api/memory/delete", blocking(memories.delete)),
    web.delete("/api/memory/delete", blocking(memories.delete)),
    web.get("/api/memory/sessions", blocking(status.sessions)),
)


def add_routes(app: web.Application, admin: Admin) -> None:
    app[ADMIN] = admin
    app.add_routes(_ROUTES)
    for prefix in PREFIXES:
        app.router.add_route("*", prefix + "{rest:(/.*)?}", _no_such_route)


async def _no_such_route(request: web.Request) -> web.Response:
    if methods := ", ".join(route.method for route in _ROUTES if route.path == request.path):
        response = error_response(request, 405, f"This route takes {methods}.")
        response.headers["Allow"] = methods
        return response
    return error_response(request, 404, "There is no such route.")
