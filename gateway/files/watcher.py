"""Keeps the text of each scope's file in step with its memories, rendering only those that have changed."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from gateway.core.records import Memory, ScopeKey
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.rows import Version
from gateway.store.tables import MEMORIES, TOMBSTONES


class Entry(NamedTuple):
    """A memory in use, as a file shows it. Entries are sorted by their time and id."""

    time: float
    id: str
    text: bytes
    fingerprint: str = ""


class Rendered(NamedTuple):
    texts: list[bytes]
    fingerprints: dict[str, str]  # by id


class _Page:
    """The entries of one scope."""

    def __init__(self, by_memory: dict[str, Entry]) -> None:
        self._by_memory = by_memory
        self._sorted = sorted(by_memory.values())
        self.texts = [each.text for each in self._sorted]
        self.fingerprints = {each.id: each.fingerprint for each in self._sorted}

    def add(self, memory_id: str, entry: Entry) -> None:
        self._by_memory[memory_id] = entry
        self._sorted.insert(at := bisect_left(self._sorted, entry), entry)
        self.texts.insert(at, entry.text)
        self.fingerprints[entry.id] = entry.fingerprint

    def discard(self, memory_id: str) -> None:
        if entry := self._by_memory.pop(memory_id, None):
            at = bisect_left(self._sorted, entry)
            del self._sorted[at], self.texts[at]
            self.fingerprints.pop(entry.id, None)


class Watcher:
    """Being recalled is no change. `render` is given every version of every memory, and the one to render."""

    def __init__(self, render: Callable[[Mapping[str, Memory], Memory], Entry]) -> None:
        self._render = render
        self._lock = threading.Lock()
        self._version: Version | None = None
        self._memories: dict[str, Memory] = {}
        self._changed: set[ScopeKey] = set()
        self._pages: dict[ScopeKey, _Page] = {}

    def changed_places(self, owner: OwnerMemory) -> set[ScopeKey]:
        """Return the scopes whose memories have changed since it was last asked."""
        with self._lock:
            self._catch_up(owner)
            changed, self._changed = self._changed, set()
            return changed

    def rendered(self, owner: OwnerMemory, place: ScopeKey) -> Rendered:
        with self._lock:
            self._catch_up(owner)
            if (page := self._pages.get(place)) is None:
                here = (each for each in self._memories.values() if (each.scope, each.workspace) == place)
                entries = {each.id: self._render(self._memories, each) for each in here if each.status == "active"}
                page = self._pages[place] = _Page(entries)
            return Rendered(list(page.texts), dict(page.fingerprints))

    def _catch_up(self, owner: OwnerMemory) -> None:
        with owner.reading() as reader:
            catalog, last = owner.catalog, self._version
            if (version := catalog.version) == last:
                return
            if last and version.follows(last):
                ids = [each.id for each, _ in reader.changed(MEMORIES, last.seq)]
                ids += (each.id for each, _ in reader.changed(TOMBSTONES, last.seq))
            else:
                self._pages.clear()
                ids = [*self._memories, *list(catalog.memories)]
        self._take_in({id: catalog.memories.get(id) for id in ids})
        self._version = version

    def _take_in(self, latest: Mapping[str, Memory | None]) -> None:
        added = []
        for id, new in latest.items():
            old = self._memories.pop(id, None)
            if new:
                self._memories[id] = new
            if old == new or (old and new and replace(old, uses=new.uses, last_used=new.last_used) == new):
                continue
            self._changed.update(ScopeKey.of(each) for each in (old, new) if each)
            if not new or (not old and new.status != "active"):
                self._pages.clear()  # an entry draws on earlier versions, which an erase takes and an import brings
            elif old and (page := self._pages.get(ScopeKey.of(old))):
                page.discard(id)
            if new and new.status == "active":
                added.append(new)
        for memory in added:  # last, since a new version takes the old one's id in a file
            if page := self._pages.get(ScopeKey.of(memory)):
                page.add(memory.id, self._render(self._memories, memory))
