"""Which conversations the person has paused with `/memory off`. It outlasts restarts and compactions."""

import re
import time

from gateway.core.lifetimes import DAY
from gateway.memory.owner_memory import OwnerMemory, put_state

PAUSES = "paused"  # by a keyed hash: how many conversations, and when the last was paused
KEPT_DAYS = 365
COMMAND = re.compile(r"(?:/|::)memory(?:\s+(\S+)\s*(.*))?", re.IGNORECASE | re.DOTALL)  # any, with its argument


def pause_command(words: str) -> bool | None:
    """Return True for `/memory off`, False for `/memory on`, and None for anything else."""
    found = COMMAND.fullmatch(words)
    return {"off": True, "on": False}.get((found[1] or "").lower()) if found else None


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
