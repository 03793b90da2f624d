"""Who may call the gateway's own routes: the guards, signing in to the panel, and signed passes."""

import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.api.http import OPERATOR, Admin, Call, HttpError, Visitor, json_response
from gateway.api.shapes import Done, Strict
from gateway.core import tokens
from gateway.core.errors import BadInput
from gateway.core.jsonio import encode
from gateway.core.records import DEFAULT_OWNER
from gateway.memory.owner_memory import put_state
from gateway.memory.services import Services

# A random value that the panel keeps and that its cookie is bound to. No other page can send it, and a
# server on another port of this host, which is sent the cookie too, never learns it.
PANEL_HEADER = "X-Memory-Panel"
OWNER_HEADER = "X-Memory-Panel-Owner"  # the owner that a tab names, since all tabs share one cookie
COOKIE_PATH = "/api/memory"  # nothing under it is proxied, so the cookie can never reach a provider
_SPENT_CODES = "spent-sign-in-codes"
_OPERATOR = Visitor(OPERATOR, DEFAULT_OWNER)

# Who may call: anyone; the audit token; the admin token, a client key or the panel; the same without the
# panel; the admin token or its panel.
Guard = Literal["none", "audit", "owner", "token", "operator"]
Purpose = Literal["code", "cookie"]
LIFETIME_SECONDS: dict[Purpose, int] = {"code": 120, "cookie": 12 * 3600}


@dataclass(frozen=True, slots=True)
class Pass:
    """A sign-in code or the panel's cookie. It is signed, not stored, so that every replica can check it."""

    holder: str  # OPERATOR, or the id of a client key
    expires: int
    serial: str


def admit(admin: Admin, request: web.Request, guard: Guard) -> Visitor:
    """Return who is calling, or raise if the guard does not let them in."""
    if guard == "none":
        return Visitor("", "")
    if guard == "audit":
        return Visitor("", _audited_owner(admin.services, _bearer(request)))
    binding = request.headers.get(PANEL_HEADER, "")
    if guard != "token" and binding and not _bearer(request):
        cookie = request.cookies.get(_cookie_name(admin), "")
        found = _visitor_with_pass(admin, _check_pass(admin, "cookie", cookie, binding))
        if found and unquote(request.headers.get(OWNER_HEADER, "")) not in ("", found.owner):
            raise HttpError(401, "Another tab has signed in as another owner.")
    else:
        found = _visitor_with_token(admin, _bearer(request))
    if found is None:
        raise HttpError(401, "Send the token in admin.token, or a client key, as `Authorization: Bearer …`.")
    if guard == "operator" and not found.is_operator:
        raise HttpError(403, "Settings hold for every owner, so only the admin token can change them.")
    return found


def has_admin_token(call: Call) -> bool:
    """Return whether the admin token itself was sent. The panel's cookie does not count."""
    return tokens.matches(_bearer(call.request), call.admin.token)


def _audited_owner(services: Services, token: str) -> str:
    if tokens.matches(token, services.policy.current().audit_token):
        return DEFAULT_OWNER
    services.keyring.refresh()
    if owner := services.keyring.owner_of(token, "audit"):
        return owner
    raise HttpError(
        403, "The audit token is missing, wrong or under 32 characters. `memory-gateway token audit` makes one."
    )


def _visitor_with_token(admin: Admin, token: str) -> Visitor | None:
    """Return the operator for the admin token, or the key's owner for a client key."""
    if tokens.matches(token, admin.token):
        return _OPERATOR
    digest, keys = tokens.hashed(token), admin.services.keyring.active("key")
    return next((Visitor(key.id, key.owner) for key in keys if key.digest == digest), None)


def _visitor_with_pass(admin: Admin, held: Pass | None) -> Visitor | None:
    """Return the holder of a pass, unless the key that it was issued for has been revoked."""
    if held is None:
        return None
    if held.holder == OPERATOR:
        return _OPERATOR
    keys = admin.services.keyring.active("key")
    return next((Visitor(key.id, key.owner) for key in keys if key.id == held.holder), None)


def _bearer(request: web.Request) -> str:
    return tokens.bearer(request.headers.get("Authorization", ""))


class Code(BaseModel):
    code: str = Field(description="Open `/panel#code=CODE` with it. It works once.")
    seconds: int = Field(description="How long it lasts.")


class Credentials(Strict):
    code: str = ""
    token: str = Field(default="", description="The admin token or a client key, in place of a code.")


def new_code(call: Call) -> Code:
    """Make a one-time code that signs a browser in as the caller."""
    return Code(code=_issue_pass(call.admin, "code", call.visitor.holder), seconds=LIFETIME_SECONDS["code"])


def sign_in(call: Call, given: Credentials) -> web.Response:
    """Exchange a code or a token for the panel's cookie, bound to the `X-Memory-Panel` header."""
    admin, request = call.admin, call.request
    if len(binding := request.headers.get(PANEL_HEADER, "")) < tokens.MIN_LENGTH:
        raise BadInput(f"Send a random value of at least {tokens.MIN_LENGTH} characters as {PANEL_HEADER}.")
    found = _spend(admin, given.code) if given.code else _visitor_with_token(admin, given.token.strip())
    if found is None:
        raise HttpError(401, "That is neither the admin token nor a client key in use.")
    response = json_response(Done(ok=True))
    response.set_cookie(
        _cookie_name(admin),
        _issue_pass(admin, "cookie", found.holder, binding),
        max_age=LIFETIME_SECONDS["cookie"],
        path=COOKIE_PATH,
        httponly=True,
        samesite="Strict",
        # Behind a proxy that ends TLS, only the page's own origin shows that it is HTTPS.
        secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
    )
    return response


def sign_out(call: Call) -> web.Response:
    """Remove the panel's cookie from the browser."""
    response = json_response(Done(ok=True))
    response.del_cookie(_cookie_name(call.admin), path=COOKIE_PATH)
    return response


def _spend(admin: Admin, code: str) -> Visitor:
    """Redeem a sign-in code once. Spent codes are noted in the store, so that no other replica accepts one."""
    held = _check_pass(admin, "code", code)
    if held and (found := _visitor_with_pass(admin, held)):
        owner = admin.services.owners.get(found.owner)
        with owner.writing() as tx:
            spent, now = owner.cached_state(_SPENT_CODES) or {}, time.time()
            if held.serial not in spent and now < held.expires:
                unexpired = {serial: expires for serial, expires in spent.items() if expires > now}
                put_state(tx, _SPENT_CODES, unexpired | {held.serial: held.expires})
                return found
    raise HttpError(401, "This sign-in link was used already, or is too old. Run `memory-gateway panel` again.")


def _issue_pass(admin: Admin, purpose: Purpose, holder: str, bound_to: str = "") -> str:
    """Return a signed pass. It is valid only together with `bound_to`, which it does not contain."""
    facts = f"{holder}.{int(time.time()) + LIFETIME_SECONDS[purpose]}.{secrets.token_hex(8)}"
    return f"{facts}.{_signature(admin, purpose, facts, bound_to)}"


def _check_pass(admin: Admin, purpose: Purpose, text: str, bound_to: str = "") -> Pass | None:
    facts, _, signature = text.rpartition(".")
    if not admin.token or not hmac.compare_digest(
        encode(signature), encode(_signature(admin, purpose, facts, bound_to))
    ):
        return None
    holder, expires, serial = facts.split(".")
    return Pass(holder, int(expires), serial) if time.time() < int(expires) else None


def _cookie_name(admin: Admin) -> str:
    """Return a name unique to this gateway, since browsers share cookies between ports."""
    return f"memory_gateway_{admin.services.store.digest('panel cookie name', admin.token)[:8]}"


def _signature(admin: Admin, purpose: Purpose, facts: str, bound_to: str) -> str:
    """Sign a pass. The admin token is part of it, so a new token signs everyone out."""
    return admin.services.store.digest("panel", purpose, admin.token, facts, bound_to)
