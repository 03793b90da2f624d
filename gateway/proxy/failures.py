"""The gateway's own errors: the response to a request that it refuses, and the report of a memory that failed."""

import logging
import traceback

from aiohttp import web

from gateway.core import jsonio
from gateway.core.errors import BadInput, GatewayError, NotFound, StoreUnavailable
from gateway.core.traffic import Counters
from gateway.proxy import headers
from gateway.proxy.bodies import TooLarge
from gateway.proxy.route import Route
from gateway.upstream.client import UpstreamError
from gateway.upstream.keys import WrongProvider

log = logging.getLogger(__name__)


class Unauthorized(GatewayError):
    pass


class NoWebSocket(GatewayError):
    pass


_REFUSALS: dict[type[GatewayError], tuple[int, str]] = {
    BadInput: (400, "bad_route"),
    WrongProvider: (400, "wrong_provider"),
    Unauthorized: (401, "invalid_gateway_key"),
    NotFound: (404, "unknown_upstream"),
    TooLarge: (413, "body_too_large"),
    NoWebSocket: (426, "no_websocket"),
    UpstreamError: (502, "upstream_failed"),
}


def refusal(route: Route, error: GatewayError) -> web.Response:
    if isinstance(error, StoreUnavailable):  # its own text is not for a caller whose key is unchecked
        return error_response(route, 503, "store_unavailable", "The store is down, so this key cannot be checked.")
    status, code = next(answer for kind, answer in _REFUSALS.items() if isinstance(error, kind))
    return error_response(route, status, code, str(error))


def command_failed(route: Route, memory: str) -> web.Response:
    """Answer a `/memory` command that could not be run. `memory` is the degraded status."""
    message = f"The /memory command failed ({memory.partition('=')[2]}). `memory-gateway doctor` may say why."
    response = error_response(route, 503, "command_failed", message)
    response.headers[headers.STATUS] = memory
    return response


def error_response(route: Route, status: int, code: str, message: str) -> web.Response:
    """Build the gateway's own error, in the shape that the client expects."""
    body = jsonio.dumps(route.error_dialect.error_body(status, code, f"memory-gateway: {message}"))
    memory = {headers.STATUS: f"off; reason={code.replace('_', '-')}"}
    return web.Response(status=status, body=body, content_type="application/json", headers=memory)


def _without_error_text(record: logging.LogRecord) -> bool:
    """Drop the text of aiohttp's errors: it quotes the line that could not be parsed, which may hold a key."""
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_text, record.exc_info = _type_and_place(error), None
    return True


server_log = logging.getLogger("gateway.server")
server_log.addFilter(_without_error_text)


def report_failure(counters: Counters, error: Exception) -> str:
    """Log and count a failure of memory, and return the reason for `X-Memory`."""
    counters.failures.inc()
    if isinstance(error, StoreUnavailable):
        log.error("Memory failed: %s", error)
        return "store-unavailable"
    log.error("Memory failed: %s", _type_and_place(error))
    return "internal-error"


def _type_and_place(error: BaseException) -> str:
    """Describe an exception without its text, which may quote what a person wrote."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
