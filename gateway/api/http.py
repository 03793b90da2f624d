"""What every route of the gateway's own shares: its wiring, its JSON, and its errors."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from gateway.core import jsonio
from gateway.core.errors import BadInput, GatewayError, NotFound, StoreUnavailable
from gateway.core.traffic import Traffic
from gateway.memory.actions import Actions, Refused
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

OPERATOR = "operator"
_REFUSAL_STATUS = {"not-found": 404, "budget": 409, "threat": 422, "outdated": 422}


@dataclass(frozen=True, slots=True)
class Admin:
    services: Services
    traffic: Traffic
    token: str
    default_upstream: str | None  # `--upstream`


@dataclass(frozen=True, slots=True)
class Visitor:
    holder: str  # OPERATOR, or the id of a client key
    owner: str

    @property
    def is_operator(self) -> bool:
        return self.holder == OPERATOR


@dataclass(frozen=True, slots=True)
class Call:
    """A request that has passed its route's guard."""

    request: web.Request
    admin: Admin
    visitor: Visitor

    @property
    def services(self) -> Services:
        return self.admin.services

    @property
    def owner(self) -> OwnerMemory:
        assert self.visitor.owner, "a route without a guard has no owner"
        return self.services.owners.get(self.visitor.owner)

    def actions(self, workspace: str = "") -> Actions:
        return Actions.of_person(self.services, self.owner, "api", workspace)


class HttpError(GatewayError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_response(body: Any, status: int = 200) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    if isinstance(body, BaseModel):
        body = body.model_dump(exclude_unset=True)
    return web.Response(status=status, body=jsonio.dumps(body), content_type="application/json", headers=headers)


def error_response(request: web.Request, status: int, message: str) -> web.Response:
    """Return an error in the shape that the route's plugin uses."""
    is_v2 = request.path.startswith("/memory-v2")
    return json_response({"ok": False, "message": message} if is_v2 else {"error": message}, status)


def failure_response(request: web.Request, error: GatewayError) -> web.Response:
    match error:
        case Refused():
            return error_response(request, _REFUSAL_STATUS.get(error.cause or "", 400), error.reason)
        case HttpError():
            status = error.status
        case _:
            status = 404 if isinstance(error, NotFound) else 503 if isinstance(error, StoreUnavailable) else 400
    return error_response(request, status, str(error))


def json_object(body: bytes) -> jsonio.Json:
    if jsonio.has_too_many_values(body):
        raise HttpError(413, f"The body holds over {jsonio.MAX_VALUES:,} values.")
    try:
        value = jsonio.loads(body)
        jsonio.check_depth(value)
    except jsonio.TooDeep:
        raise BadInput(f"The body is nested more than {jsonio.MAX_DEPTH} levels deep.") from None
    except ValueError:
        raise BadInput("The body is not valid JSON.") from None
    if not isinstance(value, dict):
        raise BadInput("The body is not a JSON object.")
    return value
