"""Finds the scopes whose memories have changed, so that only their files are written again."""

from dataclasses import replace

from gateway.core.records import Memory, ScopeKey
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.rows import Version


class Watcher:
    """Tells which scopes' memories have changed since it was last asked. Being recalled is no change."""

    def __init__(self) -> None:
        self._version: Version | None = None
        self._before: dict[str, Memory] = {}

    def changed_places(self, owner: OwnerMemory) -> set[ScopeKey]:
        owner.refresh()
        if (version := owner.catalog.version) == self._version:
            return set()
        before, now = self._before, dict(owner.catalog.memories)
        self._version, self._before = version, now
        changed = [before[id] for id in before.keys() - now.keys()]
        for id, memory in now.items():
            if (old := before.get(id)) is None:
                changed.append(memory)
            elif old is not memory and replace(old, uses=memory.uses, last_used=memory.last_used) != memory:
                changed += (old, memory)
        return set(map(ScopeKey.of, changed))
