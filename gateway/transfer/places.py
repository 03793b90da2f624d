"""A scope, or one workspace of it: what one editable file and one page of the mirror hold."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from gateway.ground.errors import StoreUnavailable
from gateway.ground.home import make_folder
from gateway.ground.jsonio import encode
from gateway.ground.records import Memory, Scope
from gateway.memory.space import Space
from gateway.store.rows import Version


@dataclass(frozen=True, slots=True, order=True)
class Place:
    scope: Scope
    workspace: str = ""

    @classmethod
    def of(cls, memory: Memory) -> "Place":
        return cls(memory.scope, memory.workspace)

    @property
    def name(self) -> str:
        """Safe as a file name on any system, whatever the workspace is called."""
        if self.scope != "workspace":
            return self.scope
        readable = re.sub(r"[^a-z0-9]+", "-", self.workspace.rpartition("/")[2].lower())[:40].strip("-")
        return "-".join(filter(None, ("workspace", readable, hashlib.sha256(encode(self.workspace)).hexdigest()[:10])))


USER, GLOBAL = Place("user"), Place("global")


class Watcher:
    """Tells which places' memories have changed since it was last asked. A use is no change."""

    def __init__(self) -> None:
        self._version: Version | None = None
        self._before: dict[str, Memory] = {}

    def changed_places(self, space: Space) -> set[Place]:
        space.refresh()
        if (version := space.catalog.version) == self._version:
            return set()
        before, now = self._before, dict(space.catalog.memories)
        self._version, self._before = version, now
        changed = [before[id] for id in before.keys() - now.keys()]
        for id, memory in now.items():
            if (old := before.get(id)) is None:
                changed.append(memory)
            elif old is not memory and replace(old, uses=memory.uses, last_used=memory.last_used) != memory:
                changed += (old, memory)
        return set(map(Place.of, changed))


@contextmanager
def locked(folder: Path, seconds: float = 60) -> Iterator[None]:
    """One process, and one thread of it, at a time. Take it before the store's write lock, never after."""
    make_folder(folder)
    lock = FileLock(folder / ".lock", mode=0o600)
    try:
        lock.acquire(timeout=seconds, poll_interval=0.005)
    except Timeout:
        raise StoreUnavailable(f"another process has been busy with {folder} for {seconds:g} seconds") from None
    try:
        yield
    finally:
        lock.release()
