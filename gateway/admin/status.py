"""How the server is doing, and which sessions it has seen."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gateway.admin.access import api_space
from gateway.admin.http import ADMIN, json_response
from gateway.ground.errors import StoreUnavailable
from gateway.ground.jsonio import Json
from gateway.ground.policy import REASONS, decide


def health(request: web.Request, body: bytes) -> web.Response:
    """Always 200 while requests are proxied. It is open to all, so it gives no detail."""
    admin = request.app[ADMIN]
    services, problems = admin.services, []
    try:
        services.spaces.of().refresh()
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
    return json_response({"status": "degraded" if problems else "ok", "problems": problems})


async def metrics(request: web.Request) -> web.Response:
    text = generate_latest(request.app[ADMIN].traffic.counters.registry)
    return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})


def sessions(request: web.Request, body: bytes) -> Json:
    """Each with the decision that its next request would get."""
    admin, space = request.app[ADMIN], api_space(request)
    space.refresh()
    policy, found = admin.services.policy_for(space), []
    for seen in admin.traffic.sessions.latest(space.owner):
        granted = any(name in admin.traffic.grants for name in seen.names)
        by_header = seen.decision.reason == "header"
        decision = seen.decision if by_header else decide(policy, seen.names, [seen.workspace], granted=granted)
        facts = {key: getattr(seen, key) for key in ("names", "agent", "workspace", "requests", "time")}
        found.append(facts | {"on": decision.on, "reason": decision.reason, "why": REASONS[decision.reason]})
    return {"sessions": found}
