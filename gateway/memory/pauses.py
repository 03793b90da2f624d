"""Which conversations the person has paused with `/memory off`. It outlasts restarts and compactions."""

import time

from gateway.core.lifetimes import DAY
from gateway.memory.owner_memory import OwnerMemory, put_state

PAUSES = "paused"  # by a keyed hash: how many conversations, and when the last was paused
KEPT_DAYS = 365


def is_paused(owner: OwnerMemory, key: str) -> bool:
    return key in (owner.cached_state(PAUSES) or {})


def set_paused(owner: OwnerMemory, key: str, *, paused: bool) -> None:
    """Count one more or one less. Conversations that have no id share their session's key."""
    with owner.writing() as tx:
        pauses, now = dict(owner.cached_state(PAUSES) or {}), time.time()
        count, _ = pauses.get(key, (0, now))
        pauses[key] = (count + (1 if paused else -1), now)
        put_state(
            tx, PAUSES, {k: each for k, each in pauses.items() if each[0] > 0 and now - each[1] < KEPT_DAYS * DAY}
        )
