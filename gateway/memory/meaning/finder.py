"""What a process holds in order to find by meaning: the open model, and each owner's vectors."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from gateway.core.errors import EmbedderUnavailable
from gateway.core.records import Locality, View
from gateway.core.settings import Settings
from gateway.memory.meaning.model import Answer, Model
from gateway.memory.meaning.spaces import find_space, spaces_of
from gateway.memory.owner_memory import OwnerMemory
from gateway.recall.meaning.index import Sought, VectorIndex
from gateway.recall.meaning.space import Space
from gateway.store.rows import Reader, Version
from gateway.store.tables import TOMBSTONES, VECTORS

OpenModel = Callable[[Settings, bool], Model]  # and whether it may be downloaded
Seek = Callable[[Reader, str], Sought | None]  # None where the search goes by keyword alone

BUILD = "run `memory-gateway embeddings build`"
KEYWORD_ONLY = "searched by keyword only"
THREADS = 8


@dataclass(slots=True)
class _Cache:
    space: str
    version: Version
    index: VectorIndex


class Finder:
    open_model: OpenModel  # the entry point sets it

    def __init__(self) -> None:
        self._opening = threading.Lock()
        self._open: tuple[object, Model] | None = None
        self._threads = ThreadPoolExecutor(THREADS)
        self._overdue: Future[Answer] | None = None
        self._caches: WeakKeyDictionary[OwnerMemory, _Cache] = WeakKeyDictionary()

    def model(self, settings: Settings, *, download: bool = False) -> Model:
        """Return the model that the settings name, opening it if need be."""
        with self._opening:
            if self._open is None or self._open[0] != settings.embedder():
                self.close()
                self._open = settings.embedder(), self.open_model(settings, download)
            return self._open[1]

    def close(self) -> None:
        was_open, self._open = self._open, None
        if was_open:
            was_open[1].embedder.close()

    def vectors(self, owner: OwnerMemory, reader: Reader, space: Space) -> VectorIndex:
        """Return the owner's vectors, up to date. Like the keyword index, they are used inside `owner.searching`."""
        with owner.searching(reader):
            version, cache = owner.catalog.version, self._caches.pop(owner, None)
            if not (cache and cache.space == space.id and version.follows(cache.version)):
                cache = _Cache(space.id, replace(version, seq=0), VectorIndex(len(space.centre)))
            if (since := cache.version.seq) != version.seq:
                if rows := [(row, packed) for row, packed in reader.changed(VECTORS, since) if row.space == space.id]:
                    cache.index.put(rows)
                for stone, _ in reader.changed(TOMBSTONES, since) if since else ():
                    cache.index.remove(stone.id)
            self._caches[owner] = replace(cache, version=version)
            return cache.index

    def seeker(
        self, owner: OwnerMemory, settings: Settings, notes: list[str], said_to: Locality = "", *, patient: bool = False
    ) -> Seek | None:
        """Return what gives a text's vector, or None if no model is set. Whatever goes wrong joins `notes`.

        `said_to` is where the model runs that the text was meant for. A `patient` caller waits for as long as it takes.
        """
        if not settings.embeddings.model:
            return None

        def seek(reader: Reader, text: str) -> Sought | None:
            try:
                if not any(each.model == settings.embeddings.model for each in spaces_of(owner)):
                    raise EmbedderUnavailable(f"nothing has been embedded with {settings.embeddings.model}; {BUILD}")
                answer = (self._ask if patient else self._ask_in_time)(settings, text, said_to)
                if (space := find_space(owner, settings.embeddings.model, answer.landmark)) is None:
                    raise EmbedderUnavailable(f"{settings.embeddings.model} is no longer the model it was; {BUILD}")
            except EmbedderUnavailable as error:
                notes.append(f"{KEYWORD_ONLY}: {error}")
                return None
            if not space.is_built:
                notes.append(f"older memories and turns were {KEYWORD_ONLY}; {BUILD}")
            return Sought(space.place(answer.vectors[0]), self.vectors(owner, reader, space))

        return seek

    def _ask_in_time(self, settings: Settings, text: str, said_to: Locality) -> Answer:
        """While one call is overdue, no other request waits for the model."""
        seconds = settings.embeddings.timeout_seconds
        if self._overdue is None or self._overdue.done():
            call = self._threads.submit(self._ask, settings, text, said_to)
            try:
                return call.result(seconds)
            except TimeoutError:
                call.cancel()
                self._overdue = call
        raise EmbedderUnavailable(f"{settings.embeddings.model} takes longer than {seconds:g} s")

    def _ask(self, settings: Settings, text: str, said_to: Locality) -> Answer:
        model = self.model(settings)
        if not View(upstream=model.locality, share_local=settings.recall.share_local).may_hear(said_to):
            whom = "the echo" if said_to == "echo" else "a local model"
            raise EmbedderUnavailable(f"what is said to {whom} is not sent to {settings.embeddings.upstream}")
        return model.ask([text])
