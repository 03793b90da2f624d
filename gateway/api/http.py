"""What every route of the gateway's own shares: its wiring, its JSON, and its errors."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError

from gateway.core import jsonio
from gateway.core.errors import BadInput, GatewayError, NotFound, StoreUnavailable
from gateway.core.traffic import Traffic
from gateway.core.validation import describe
from gateway.memory.services import Services

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Admin:
    services: Services
    traffic: Traffic
    token: str


ADMIN = web.AppKey("admin", Admin)


class Refused(GatewayError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_response(body: Any, status: int = 200) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    if isinstance(body, BaseModel):
        body = body.model_dump(exclude_unset=True)
    return web.Response(status=status, body=jsonio.dumps(body), content_type="application/json", headers=headers)


def error_response(request: web.Request, status: int, message: str) -> web.Response:
    """Each plugin's routes keep that plugin's error shape."""
    is_v2 = request.path.startswith("/memory-v2")
    return json_response({"ok": False, "message": message} if is_v2 else {"error": message}, status)


def blocking(work: Callable[[web.Request, bytes], Any]) -> Handler:
    """A handler that runs `work` off the event loop, with the body, and answers with what it gives."""

    async def handler(request: web.Request) -> web.StreamResponse:
        try:
            result = await asyncio.to_thread(work, request, await request.read())
        except web.HTTPRequestEntityTooLarge:
            return error_response(request, 413, f"The body is over {request.client_max_size >> 20} MiB.")
        except GatewayError as error:
            return error_response(request, _status_of(error), str(error))
        return result if isinstance(result, web.StreamResponse) else json_response(result)

    return handler


def from_query(request: web.Request, model: type[Model]) -> Model:
    return _checked({key: value for key, value in request.query.items() if value}, model)


def from_body(body: bytes, model: type[Model]) -> Model:
    try:
        value = jsonio.loads(body)
        jsonio.check_depth(value)
    except jsonio.TooDeep:
        raise BadInput(f"The body is nested more than {jsonio.MAX_DEPTH} levels deep.") from None
    except ValueError:
        raise BadInput("The body is not valid JSON.") from None
    return _checked(value, model)


def _checked(value: Any, model: type[Model]) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise BadInput(describe(error)) from None


def _status_of(error: GatewayError) -> int:
    if isinstance(error, Refused):
        return error.status
    return 404 if isinstance(error, NotFound) else 503 if isinstance(error, StoreUnavailable) else 400
