"""Three separate questions about a memory: may it be used, which comes first, is it stale."""

import math

from gateway.core.records import Memory

DAY = 86_400
HALF_LIFE_DAYS = 30


def day_number(time: float) -> int:
    return int(time // DAY)


def is_valid(memory: Memory, now: float) -> bool:
    """Whether it may be used. A pending change is only a candidate, so it never gets this far."""
    return memory.status == "active" and (memory.valid_until is None or now < memory.valid_until)


def weight(memory: Memory, now: float) -> float:
    """Rate a memory from 0 to 1, by use and age. It moves only at midnight UTC, so a day's blocks are repeatable."""
    today = day_number(now)
    used_today = memory.last_used is not None and day_number(memory.last_used) >= today
    uses = max(0, memory.uses - used_today)
    age = max(0, today - day_number(memory.confirmed or memory.time))
    return (1 - math.exp(-uses)) * math.pow(0.5, age / HALF_LIFE_DAYS)


def is_expired(memory: Memory, now: float) -> bool:
    """Whether its `ttl` has run out since it was last confirmed. It is still recalled, with a warning."""
    return memory.ttl is not None and now >= (memory.confirmed or memory.time) + memory.ttl
