"""How the server is doing."""

from typing import Literal

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from gateway.api.http import ADMIN
from gateway.core.errors import StoreUnavailable


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    problems: list[str]


def health(request: web.Request, body: bytes) -> Health:
    """Always 200 while requests are proxied. It is open to all, so it gives no detail."""
    admin = request.app[ADMIN]
    services, problems = admin.services, []
    try:
        services.owners.get().refresh()
    except StoreUnavailable:
        problems.append("store-unavailable")
    if admin.traffic.counters.write_failure:
        problems.append("write-failed")
    if services.settings.awaiting_restart():
        problems.append("restart-needed")
    if services.settings.problem:
        problems.append("config-broken")
    if services.policy.current().problem:
        problems.append("policy-broken")
    return Health(status="degraded" if problems else "ok", problems=problems)


def metrics(request: web.Request, body: bytes) -> web.Response:
    """Counters in Prometheus's text format. They hold no names and no content."""
    text = generate_latest(request.app[ADMIN].traffic.counters.registry)
    return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})
