"""The optional limit on the characters that one scope holds."""

from collections.abc import Iterable, Sequence

from gateway.core.lifetimes import is_valid, weight
from gateway.core.records import PINNED_KINDS, Memory, ScopeKey
from gateway.memory.withdraw.claims import normalise


def held_in(place: ScopeKey, memories: Iterable[Memory], now: float) -> list[Memory]:
    return [memory for memory in memories if ScopeKey.of(memory) == place and is_valid(memory, now)]


def usage(memories: Iterable[Memory]) -> int:
    return sum(len(memory.content) for memory in memories)


def to_retire(held: Sequence[Memory], keep: set[str], limit: int, now: float) -> list[Memory] | None:
    """Choose what must go for `held` to fit: those that another contains, then the coldest. None if too few can."""
    texts = {memory.id: f" {normalise(memory.content)} " for memory in held}

    def is_contained(memory: Memory) -> bool:
        text = texts[memory.id] if memory.content.isascii() else texts[memory.id].strip()
        return any(text in other for id, other in texts.items() if id != memory.id)

    movable = [memory for memory in held if memory.kind not in PINNED_KINDS and memory.id not in keep]
    movable.sort(key=lambda memory: (not is_contained(memory), weight(memory, now), memory.confirmed, memory.id))
    excess = usage(held) - limit
    for count, memory in enumerate(movable, start=1):
        excess -= len(memory.content)
        if excess <= 0:
            return movable[:count]
    return None
