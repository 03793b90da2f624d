"""Whose data a request to the gateway's own routes may reach."""

from aiohttp import web

from gateway.admin.http import ADMIN, Refused
from gateway.ground import tokens
from gateway.memory.space import Space


def is_operator(request: web.Request) -> bool:
    return tokens.matches(_bearer(request), request.app[ADMIN].token)


def api_space(request: web.Request) -> Space:
    """The admin token opens the default owner's memory, and a client key its own owner's."""
    services = request.app[ADMIN].services
    if is_operator(request):
        return services.spaces.of()
    services.keyring.refresh()
    if owner := services.keyring.owner_of(_bearer(request), "key"):
        return services.spaces.of(owner)
    raise Refused(401, "Send the token in admin.token, or a client key, as `Authorization: Bearer …`.")


def audit_space(request: web.Request) -> Space:
    services = request.app[ADMIN].services
    if tokens.matches(_bearer(request), services.policy.current().audit_token):
        return services.spaces.of()
    services.keyring.refresh()
    if owner := services.keyring.owner_of(_bearer(request), "audit"):
        return services.spaces.of(owner)
    raise Refused(
        403,
        "The audit token is missing, wrong or under 32 characters. `memory-gateway token audit` makes one.",
    )


def _bearer(request: web.Request) -> str:
    return tokens.bearer(request.headers.get("Authorization", ""))
