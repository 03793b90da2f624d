"""Sign-in codes and the panel's cookie. Both are signed, not stored, so that every replica can check them."""

import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Literal

from gateway.api.http import Admin
from gateway.core.jsonio import encode

Purpose = Literal["code", "cookie"]

OPERATOR = "operator"
LIFETIME_SECONDS: dict[Purpose, int] = {"code": 120, "cookie": 12 * 3600}


@dataclass(frozen=True, slots=True)
class Pass:
    holder: str  # OPERATOR, or the id of a client key
    expires: int
    serial: str


def issue(admin: Admin, purpose: Purpose, holder: str, bound_to: str = "") -> str:
    """It is worth nothing without `bound_to`, which it does not contain."""
    facts = f"{holder}.{int(time.time()) + LIFETIME_SECONDS[purpose]}.{secrets.token_hex(8)}"
    return f"{facts}.{_signature(admin, purpose, facts, bound_to)}"


def check(admin: Admin, purpose: Purpose, text: str, bound_to: str = "") -> Pass | None:
    facts, _, signature = text.rpartition(".")
    if not admin.token or not hmac.compare_digest(
        encode(signature), encode(_signature(admin, purpose, facts, bound_to))
    ):
        return None
    holder, expires, serial = facts.split(".")
    return Pass(holder, int(expires), serial) if time.time() < int(expires) else None


def cookie_name(admin: Admin) -> str:
    """Browsers share cookies between ports, so two gateways on one host need two names."""
    return f"memory_gateway_{admin.services.store.digest('panel cookie name', admin.token)[:8]}"


def _signature(admin: Admin, purpose: Purpose, facts: str, bound_to: str) -> str:
    """With the admin token in it, a new token signs everyone out."""
    return admin.services.store.digest("panel", purpose, admin.token, facts, bound_to)
