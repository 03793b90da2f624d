"""Memory never breaks the call, and never fails silently."""

import logging
import traceback

from gateway.ground.counters import Counters
from gateway.ground.errors import StoreUnavailable

log = logging.getLogger(__name__)


def report_failure(counters: Counters, error: Exception) -> str:
    """Logs and counts it, and gives the reason for `X-Memory`."""
    counters.failures.inc()
    if isinstance(error, StoreUnavailable):
        log.error("Memory failed: %s", error)
        return "store-unavailable"
    # An exception's own text may quote what a person wrote, so only its type and place are logged.
    log.error("Memory failed: %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return "internal-error"
