"""One owner's memory: the store's rows, and caches of them that catch up before each use."""

import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cachetools import LRUCache

from gateway.core.errors import StoreUnavailable
from gateway.core.heap import trim_heap
from gateway.core.home import Home
from gateway.core.records import DEFAULT_OWNER, Memory, ReplayRecord, State, Turn
from gateway.memory.caches import Catalog, SearchCache
from gateway.memory.index_loading import IndexLoader
from gateway.memory.replay_cache import ReplayCache
from gateway.memory.segments import SegmentFiles
from gateway.store.rows import Reader, Version, Writer
from gateway.store.store import Store
from gateway.store.tables import STATE, TURNS

Cache = TypeVar("Cache", Catalog, SearchCache, ReplayCache)
RETRY_SECONDS = 600  # the same request within this time is a retry
# A request waits this long from the start of the index's load, unless the store is too large for that to help.
REQUEST_WAITS_SECONDS = 15  # from the start of the load; only the first after an upgrade takes so long
LARGE_TURNS = 200_000
SEARCH_WAITS_SECONDS = 20  # a tool or a page of the panel, which has nothing to go on with
BeforeChange = Callable[["OwnerMemory"], None]


class OwnerMemory:
    def __init__(
        self,
        store: Store,
        name: str = DEFAULT_OWNER,
        before_change: BeforeChange = lambda owner: None,
        index_folder: Path | None = None,
    ) -> None:
        self.store = store
        self.before_change = before_change  # the write path calls it, for the daily snapshot
        self.name = name
        self.last_used = time.monotonic()
        self.segment_files = SegmentFiles(store, name, index_folder)
        self.loads_in_background = False
        self._loading: Future[None] | None = None
        self._requests_wait_until = 0.0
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
        while True:
            with self._lock:
                if self._search_cache is not None:
                    yield self._search_cache
                    return
            if not self.loads_in_background:
                self._load_index(reader)
            elif not self._wait(self.start_loading_index(), SEARCH_WAITS_SECONDS):
                raise StoreUnavailable("the search index is still loading")

    @property
    def has_index(self) -> bool:
        return self._search_cache is not None

    @property
    def is_loading_index(self) -> bool:
        return (loading := self._loading) is not None and not loading.done()

    def can_recall(self) -> bool:
        """Whether a request can search the index now, after a brief wait at most."""
        if self.has_index or not self.loads_in_background:
            return True
        return self._wait(self.start_loading_index(), self._requests_wait_until - time.monotonic())

    def start_loading_index(self) -> Future[None]:
        """Load it on a thread of its own, unless that is under way."""

        def load(loading: Future[None]) -> None:
            try:
                with self.reading() as reader:
                    self._load_index(reader)
                loading.set_result(None)
            except Exception as error:
                loading.set_exception(error)
            trim_heap()

        with self._lock:
            loading = self._loading
            if loading is None or (loading.done() and not (loading.exception() or self.has_index)):
                with self.store.reading(self.name) as reader:
                    is_large = reader.count(TURNS) > LARGE_TURNS
                self._requests_wait_until = time.monotonic() + (0 if is_large else REQUEST_WAITS_SECONDS)
                self._loading = loading = Future()
                threading.Thread(target=load, args=[loading], daemon=True).start()  # it must not delay an exit
            return loading

    def save_index(self) -> None:
        """Write the files that the index lacks, so that the next start is quick. It is not kept in memory."""
        if self.segment_files.folder:
            with self.reading() as reader, _reading_rows():
                deque(IndexLoader(self.segment_files, reader).segments(), maxlen=0)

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
        if (cache := self._search_cache) and not version.follows(cache.version):
            self._search_cache = None
        elif cache:
            try:
                _caught_up(cache, SearchCache, reader, version)
            except BaseException:
                self._search_cache = None  # or half of the changes would be in it
                raise

    def _load_index(self, reader: Reader) -> None:
        """Load it without the lock, so that the owner's requests and writes go on meanwhile."""
        with _reading_rows():
            cache = IndexLoader(self.segment_files, reader).load(self.catalog.memories)
        with self._lock:
            self._search_cache = self._search_cache or cache
            self._catch_up(reader, reader.version())

    def _wait(self, loading: Future[None], seconds: float) -> bool:
        """Return whether the load ends in that time. If it has failed, raise why; the next use starts another."""
        if not wait([loading], max(0, seconds)).done:
            return False
        if error := loading.exception():
            with self._lock:
                self._loading = None if self._loading is loading else self._loading
            raise error
        return True


def _caught_up(cache: Cache | None, kind: type[Cache], reader: Reader, version: Version) -> Cache:
    if cache is not None and cache.version == version:
        return cache
    if cache is None or not version.follows(cache.version):
        cache = kind(replace(version, seq=0))
    with _reading_rows():
        cache.load(reader, cache.version.seq)
    cache.version = version
    return cache


@contextmanager
def _reading_rows() -> Iterator[None]:
    try:
        yield
    except (ValueError, struct.error) as error:
        raise StoreUnavailable("the store cannot be used: one of its rows is damaged") from error


def put_state(tx: Writer, name: str, value: Any) -> None:
    tx.put(STATE, State(id=name, time=time.time(), value=value))


class Owners:
    """The owners whose memory this process holds."""

    def __init__(self, store: Store, before_change: BeforeChange, home: Home | None) -> None:
        """Without a `home`, no part of an index is kept on disk."""
        self.store = store
        self.load_in_background = False  # a server does, and a command waits
        self._home = home
        self._before_change = before_change
        self._owners: dict[str, OwnerMemory] = {}

    def get(self, name: str = DEFAULT_OWNER) -> OwnerMemory:
        if (owner := self._owners.get(name)) is None:
            owner = OwnerMemory(self.store, name, self._before_change, self._index_folder(name))
            owner = self._owners.setdefault(name, owner)
        owner.loads_in_background = self.load_in_background
        owner.last_used = time.monotonic()
        return owner

    def apart(self, name: str) -> OwnerMemory:
        """Return an owner's memory with caches of its own, which go when it does."""
        return OwnerMemory(self.store, name, index_folder=self._index_folder(name))

    def loaded(self) -> list[OwnerMemory]:
        return list(self._owners.values())

    def release_idle(self, seconds: float) -> None:
        """Drop idle owners' caches. The default owner stays, so that one person never waits for their index."""
        for owner in self.loaded():
            if owner.name != DEFAULT_OWNER and time.monotonic() - owner.last_used > seconds:
                del self._owners[owner.name]

    def _index_folder(self, name: str) -> Path | None:
        return self._home.index(name) if self._home else None
