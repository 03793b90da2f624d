"""Signing in to the panel: a one-time code or a token is exchanged for a cookie."""

import time

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.api import passes
from gateway.api.access import PANEL_HEADER, Visitor, visitor, visitor_with_pass, visitor_with_token
from gateway.api.http import ADMIN, Admin, Refused, from_body, json_response
from gateway.api.shapes import Done, Strict
from gateway.core import tokens
from gateway.core.errors import BadInput
from gateway.memory.owner_memory import put_state
from gateway.store.tables import CANDIDATES

COOKIE_PATH = "/api/memory"  # nothing under it is proxied, so the cookie can never reach a provider
_SPENT_CODES = "spent-sign-in-codes"


class Code(BaseModel):
    code: str = Field(description="Open `/panel#code=CODE` with it. It works once.")
    seconds: int = Field(description="How long it lasts.")


class Credentials(Strict):
    code: str = ""
    token: str = Field(default="", description="The admin token or a client key, in place of a code.")


class Me(BaseModel):
    owner: str
    operator: bool = Field(description="Whether the caller may change settings and the policy file.")
    shared: bool = Field(description="Whether other replicas may be using the same store.")
    pending: int = Field(description="Changes that wait for approval.")
    problems: list[str] = Field(description="What is wrong with the gateway, for the operator only.")


def new_code(request: web.Request, body: bytes) -> Code:
    """Make a one-time code that signs a browser in as the caller."""
    holder = visitor(request, by_cookie=False).holder  # or a cookie could renew itself for ever
    return Code(code=passes.issue(request.app[ADMIN], "code", holder), seconds=passes.LIFETIME_SECONDS["code"])


def sign_in(request: web.Request, body: bytes) -> web.Response:
    """Exchange a code or a token for the panel's cookie, bound to the `X-Memory-Panel` header."""
    admin, given = request.app[ADMIN], from_body(body, Credentials)
    if len(binding := request.headers.get(PANEL_HEADER, "")) < tokens.MIN_LENGTH:
        raise BadInput(f"Send a random value of at least {tokens.MIN_LENGTH} characters as {PANEL_HEADER}.")
    found = _spend(admin, given.code) if given.code else visitor_with_token(admin, given.token.strip())
    if found is None:
        raise Refused(401, "That is neither the admin token nor a client key in use.")
    response = json_response(Done(ok=True))
    response.set_cookie(
        passes.cookie_name(admin),
        passes.issue(admin, "cookie", found.holder, binding),
        max_age=passes.LIFETIME_SECONDS["cookie"],
        path=COOKIE_PATH,
        httponly=True,
        samesite="Strict",
        # Behind a proxy that ends TLS, only the page's own origin shows that it is HTTPS.
        secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
    )
    return response


def sign_out(request: web.Request, body: bytes) -> web.Response:
    """Remove the panel's cookie from the browser."""
    response = json_response(Done(ok=True))
    response.del_cookie(passes.cookie_name(request.app[ADMIN]), path=COOKIE_PATH)
    return response


def me(request: web.Request, body: bytes) -> Me:
    """Whose memory the caller reaches, and what needs their attention."""
    admin, who = request.app[ADMIN], visitor(request)
    with admin.services.owners.get(who.owner).reading() as reader:
        pending = reader.count(CANDIDATES, "pending")
    problems = _problems(admin) if who.is_operator else []
    return Me(
        owner=who.owner, operator=who.is_operator, shared=admin.services.is_shared, pending=pending, problems=problems
    )


def _spend(admin: Admin, code: str) -> Visitor:
    """Spent codes are noted in the store, so that no other replica takes one again."""
    held = passes.check(admin, "code", code)
    if held and (found := visitor_with_pass(admin, held)):
        owner = admin.services.owners.get(found.owner)
        with owner.writing() as tx:
            spent, now = owner.cached_state(_SPENT_CODES) or {}, time.time()
            if held.serial not in spent and now < held.expires:
                unexpired = {serial: expires for serial, expires in spent.items() if expires > now}
                put_state(tx, _SPENT_CODES, unexpired | {held.serial: held.expires})
                return found
    raise Refused(401, "This sign-in link was used already, or is too old. Run `memory-gateway panel` again.")


def _problems(admin: Admin) -> list[str]:
    settings, policy = admin.services.settings, admin.services.policy
    restart, broken = ", ".join(settings.awaiting_restart()), policy.current().problem
    failure = admin.traffic.counters.write_failure
    problems = (
        settings.problem,
        broken and f"Memory is off, because {policy.path.name} is broken: {broken}",
        restart and f"A restart is needed for: {restart}",
        failure and f"The latest write failed: {failure}",
    )
    return list(filter(None, problems))
