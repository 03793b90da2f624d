"""How the server is doing."""

from typing import Literal

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from gateway.api.http import Admin, Call
from gateway.core.errors import StoreUnavailable
from gateway.core.traffic import Answered
from gateway.memory import lookup


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    problems: list[str]


def health(call: Call) -> Health:
    """Always 200 while requests are proxied. It is open to all, so it gives no detail."""
    admin = call.admin
    services, problems = admin.services, []
    try:
        services.owners.get().refresh()
    except StoreUnavailable:
        problems.append("store-unavailable")
    if services.spool.owners():
        problems.append("write-failed")
    if services.settings.awaiting_restart():
        problems.append("restart-needed")
    if services.settings.problem:
        problems.append("config-broken")
    if services.policy.current().problem:
        problems.append("policy-broken")
    return Health(status="degraded" if problems else "ok", problems=problems)


def metrics(call: Call) -> web.Response:
    """Counters in Prometheus's text format. They hold no names and no content."""
    text = generate_latest(call.admin.traffic.counters.registry)
    return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})


class Me(BaseModel):
    owner: str
    operator: bool = Field(description="Whether the caller may change settings and the policy file.")
    shared: bool = Field(description="Whether other replicas may be using the same store.")
    pending: int = Field(description="Changes that wait for approval.")
    problems: list[str] = Field(description="What is wrong with the gateway, for the operator only.")


def me(call: Call) -> Me:
    """Whose memory the caller reaches, and what needs their attention."""
    admin, who = call.admin, call.visitor
    pending = lookup.count_candidates(call.owner, "pending")
    problems = _problems(admin) if who.is_operator else []
    return Me(
        owner=who.owner, operator=who.is_operator, shared=admin.services.is_shared, pending=pending, problems=problems
    )


class Recent(BaseModel):
    last: Answered | None
    failures: list[Answered] = Field(description="The latest that ended in an error or were degraded, newest first.")
    problems: list[str]


def recent(call: Call) -> Recent:
    """What happened to this process's latest requests, with memory on or off. It holds no names and no content."""
    traffic = call.admin.traffic
    return Recent(last=traffic.last, failures=list(traffic.failures), problems=_problems(call.admin))


def _problems(admin: Admin) -> list[str]:
    settings, policy = admin.services.settings, admin.services.policy
    restart, broken = ", ".join(settings.awaiting_restart()), policy.current().problem
    spool = admin.services.spool
    waiting = sum(len(spool.names(owner)) for owner in spool.owners())
    problems = (
        settings.problem,
        broken and f"Memory is off, because {policy.path.name} is broken: {broken}",
        restart and f"A restart is needed for: {restart}",
        f"Requests that wait to be stored, because a write failed: {waiting}" if waiting else "",
    )
    return list(filter(None, problems))
