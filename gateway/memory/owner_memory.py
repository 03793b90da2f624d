"""One owner's memory: the store's rows, and caches of them that catch up before each use."""

import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar

from cachetools import LRUCache

from gateway.core.errors import StoreUnavailable
from gateway.core.records import DEFAULT_OWNER, Memory, ReplayRecord, State, Turn
from gateway.memory.caches import Catalog, SearchCache
from gateway.memory.replay_cache import ReplayCache
from gateway.store.rows import Reader, Version, Writer
from gateway.store.store import Store
from gateway.store.tables import STATE, TURNS

Cache = TypeVar("Cache", Catalog, SearchCache, ReplayCache)
RETRY_SECONDS = 600  # the same request within this time is a retry
BeforeChange = Callable[["OwnerMemory"], None]


class OwnerMemory:
    def __init__(
        self, store: Store, name: str = DEFAULT_OWNER, before_change: BeforeChange = lambda owner: None
    ) -> None:
        self.store = store
        self.before_change = before_change  # the write path calls it, for the daily snapshot
        self.name = name
        self.last_used = time.monotonic()
        # Taken after the store's write lock, never before it.
        self._lock = threading.RLock()
        self._catalog: Catalog | None = None
        self._search_cache: SearchCache | None = None
        self._replays: ReplayCache | None = None
        self._first_tries: LRUCache[str, Turn] = LRUCache(1000)

    @property
    def is_loaded(self) -> bool:
        return self._catalog is not None

    @property
    def catalog(self) -> Catalog:
        """The memories and named values, as of the latest `reading` or `writing`. Copy a dict before iterating."""
        assert self._catalog is not None, "read the catalog inside reading() or writing()"
        return self._catalog

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self.store.reading(self.name) as reader:
            with self._lock:
                self._catch_up(reader, reader.version())
            yield reader

    @contextmanager
    def writing(self, *, searches: bool = False, durable: bool = True) -> Iterator[Writer]:
        """Open one transaction. The caches show its changes only once it has committed.

        Say so if it `searches`: the index is then loaded first, and not while other writers wait.
        """
        with self.reading() as reader, self.searching(reader) if searches else nullcontext():
            pass
        with self.store.writing(self.name, durable=durable) as tx:
            with self._lock:
                self._catch_up(tx, tx.version())
            yield tx
        before = tx.version()
        after = Version(tx.seq, before.reset, before.store)
        with self._lock:
            for cache in (self._catalog, self._search_cache, self._replays):
                if cache and cache.version == before and not tx.was_reset:
                    cache.follow(tx)
                    cache.version = after

    @contextmanager
    def searching(self, reader: Reader) -> Iterator[SearchCache]:
        """Lock the search index, loading it if need be. In a transaction, search before putting anything."""
        with self._lock:
            if self._search_cache is None:
                self._search_cache = _caught_up(None, SearchCache, reader, self.catalog.version)
            yield self._search_cache

    def replay_records(self, reader: Reader, requests: Sequence[str]) -> dict[str, list[ReplayRecord]]:
        """Return the replay records made for each of these request fingerprints."""
        with self._lock:
            assert self._replays is not None, "read them inside reading()"
            return self._replays.find(reader, requests)

    def first_try(self, turn: Turn, *, afresh: bool = False) -> Turn:
        """Return the turn that this process lately began for the same request, stored yet or not, or else note this."""
        with self._lock:
            first = self._first_tries.get(turn.attempt.key)
            if first is None or afresh or turn.time - first.time >= RETRY_SECONDS:
                first = self._first_tries[turn.attempt.key] = turn
            return first

    def memories(self) -> list[Memory]:
        """Return every version of every memory, up to date."""
        with self.reading():
            return list(self.catalog.memories.values())

    def turns(self, ids: Iterable[str | None]) -> dict[str, Turn]:
        """Return those of the turns that exist, by id."""
        with self.reading() as reader:
            return reader.get_many(TURNS, filter(None, ids))

    def state(self, name: str, default: Any = None) -> Any:
        with self.reading():
            return self.catalog.state.get(name, default)

    def cached_state(self, name: str) -> Any:
        """Return a named value as it was last read, without waiting for the store."""
        return self._catalog and self._catalog.state.get(name)

    def refresh(self) -> None:
        """Bring the caches up to date."""
        with self.reading():
            pass

    def _catch_up(self, reader: Reader, version: Version) -> None:
        self.store.check(version)
        self._catalog = _caught_up(self._catalog, Catalog, reader, version)
        self._replays = _caught_up(self._replays, ReplayCache, reader, version)
        if self._search_cache is not None:
            cache, self._search_cache = self._search_cache, None  # a load that fails must not leave half an index
            self._search_cache = _caught_up(cache, SearchCache, reader, version)


def _caught_up(cache: Cache | None, kind: type[Cache], reader: Reader, version: Version) -> Cache:
    if cache is not None and cache.version == version:
        return cache
    if cache is None or replace(cache.version, seq=version.seq) != version or cache.version.seq > version.seq:
        cache = kind(replace(version, seq=0))
    try:
        cache.load(reader, cache.version.seq)
    except (ValueError, struct.error) as error:
        raise StoreUnavailable("the store cannot be used: one of its rows is damaged") from error
    cache.version = version
    return cache


def put_state(tx: Writer, name: str, value: Any) -> None:
    tx.put(STATE, State(id=name, time=time.time(), value=value))


class Owners:
    """The owners whose memory this process holds."""

    def __init__(self, store: Store, before_change: BeforeChange) -> None:
        self.store = store
        self._before_change = before_change
        self._owners: dict[str, OwnerMemory] = {}

    def get(self, name: str = DEFAULT_OWNER) -> OwnerMemory:
        owner = self._owners.setdefault(name, OwnerMemory(self.store, name, self._before_change))
        owner.last_used = time.monotonic()
        return owner

    def loaded(self) -> list[OwnerMemory]:
        return list(self._owners.values())

    def release_idle(self, seconds: float) -> None:
        """Drop idle owners' caches. The default owner stays, so that one person never waits for their index."""
        for owner in self.loaded():
            if owner.name != DEFAULT_OWNER and time.monotonic() - owner.last_used > seconds:
                del self._owners[owner.name]
