"""Memory never breaks the call, and never fails silently."""

import logging
import traceback

from gateway.core.errors import StoreUnavailable
from gateway.core.traffic import Counters

log = logging.getLogger(__name__)


def _without_error_text(record: logging.LogRecord) -> bool:
    """aiohttp's errors quote the line that it could not parse, which may hold a key."""
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_text, record.exc_info = _type_and_place(error), None
    return True


server_log = logging.getLogger("gateway.server")
server_log.addFilter(_without_error_text)


def report_failure(counters: Counters, error: Exception) -> str:
    """Logs and counts it, and gives the reason for `X-Memory`."""
    counters.failures.inc()
    if isinstance(error, StoreUnavailable):
        log.error("Memory failed: %s", error)
        return "store-unavailable"
    log.error("Memory failed: %s", _type_and_place(error))
    return "internal-error"


def _type_and_place(error: BaseException) -> str:
    """An exception's own text may quote what a person wrote."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
