"""Whose data a request to the gateway's own routes may reach."""

from dataclasses import dataclass

from aiohttp import web

from gateway.api import passes
from gateway.api.http import ADMIN, Admin, Refused
from gateway.core import tokens
from gateway.core.records import DEFAULT_OWNER
from gateway.memory.owner_memory import OwnerMemory

# A random value that the panel keeps and that its cookie is bound to. No other page can send it, and a
# server on another port of this host, which is sent the cookie too, never learns it.
PANEL_HEADER = "X-Memory-Panel"


@dataclass(frozen=True, slots=True)
class Visitor:
    holder: str  # as in a pass
    owner: str

    @property
    def is_operator(self) -> bool:
        return self.holder == passes.OPERATOR


_OPERATOR = Visitor(passes.OPERATOR, DEFAULT_OWNER)


def visitor_with_token(admin: Admin, token: str) -> Visitor | None:
    """The admin token opens the default owner's memory, and a client key its own owner's."""
    if tokens.matches(token, admin.token):
        return _OPERATOR
    digest = tokens.hashed(token)
    return next(
        (Visitor(key.id, key.owner) for key in admin.services.keyring.active("key") if key.digest == digest), None
    )


def visitor_with_pass(admin: Admin, held: passes.Pass | None) -> Visitor | None:
    """A pass lapses with the key that it was given for."""
    if held is None:
        return None
    if held.holder == passes.OPERATOR:
        return _OPERATOR
    return next(
        (Visitor(key.id, key.owner) for key in admin.services.keyring.active("key") if key.id == held.holder), None
    )


def visitor(request: web.Request, *, by_cookie: bool = True) -> Visitor:
    admin, binding = request.app[ADMIN], request.headers.get(PANEL_HEADER, "")
    if by_cookie and binding and not _bearer(request):
        cookie = request.cookies.get(passes.cookie_name(admin), "")
        found = visitor_with_pass(admin, passes.check(admin, "cookie", cookie, binding))
    else:
        found = visitor_with_token(admin, _bearer(request))
    if found is None:
        raise Refused(401, "Send the token in admin.token, or a client key, as `Authorization: Bearer …`.")
    return found


def is_operator(request: web.Request) -> bool:
    """By the admin token itself. The panel's cookie does not count here."""
    return tokens.matches(_bearer(request), request.app[ADMIN].token)


def api_owner(request: web.Request) -> OwnerMemory:
    return request.app[ADMIN].services.owners.get(visitor(request).owner)


def audit_owner(request: web.Request) -> OwnerMemory:
    services = request.app[ADMIN].services
    if tokens.matches(_bearer(request), services.policy.current().audit_token):
        return services.owners.get()
    services.keyring.refresh()
    if owner := services.keyring.owner_of(_bearer(request), "audit"):
        return services.owners.get(owner)
    raise Refused(
        403,
        "The audit token is missing, wrong or under 32 characters. `memory-gateway token audit` makes one.",
    )


def _bearer(request: web.Request) -> str:
    return tokens.bearer(request.headers.get("Authorization", ""))
