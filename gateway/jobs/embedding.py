"""Gives new memories and turns their vectors. Older and imported ones wait for `embeddings build`, which asks first."""

import time
from weakref import WeakKeyDictionary

from gateway.core.errors import EmbedderUnavailable
from gateway.memory.meaning.backlog import ROWS_AT_ONCE, Backlog
from gateway.memory.meaning.model import Model
from gateway.memory.meaning.spaces import open_space, spaces_of
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.recall.meaning.space import Space
from gateway.store.rows import Version

LONGEST_REST = 60  # seconds, after failures


class NewRows:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._embedder = services.settings.current().embedder()
        self._last_run = self._since = time.time()  # the second is when that embedder was set
        self._done: WeakKeyDictionary[OwnerMemory, tuple[Space, Version]] = WeakKeyDictionary()
        self._failing_since = 0.0
        self._retry_at, self._failure = 0.0, ""

    def embed(self) -> None:
        """Embed what has come since the last call. The longer the model has failed, the less often it is tried."""
        settings, now = self._services.settings.current(), time.time()
        if settings.embedder() != self._embedder:
            self._embedder, self._since, self._retry_at = settings.embedder(), self._last_run, 0
            self._done.clear()
        self._last_run = now
        if not settings.embeddings.model:
            return
        if now < self._retry_at:
            raise EmbedderUnavailable(self._failure)
        try:
            model = self._services.finder.model(settings)
            for owner in self._services.owners.loaded():
                self._embed(owner, model)
        except EmbedderUnavailable as error:
            self._failing_since, self._failure = self._failing_since or now, str(error)
            self._retry_at = time.time() + min(now - self._failing_since, LONGEST_REST)
            raise
        self._failing_since = 0

    def _embed(self, owner: OwnerMemory, model: Model) -> None:
        space, done = self._done.pop(owner, (None, None))  # so that after a failure the model's space is found anew
        with owner.reading() as reader:
            version = owner.catalog.version
            if space is None or done is None or not version.follows(done) or not _is_listed(owner, space):
                space, done = open_space(owner, model, self._since), None
                self._services.finder.vectors(owner, reader, space)  # so that no request has to load them
        backlog = Backlog(self._services, owner, model, space)
        ids = [] if version == done else backlog.new(done.seq if done else 0)
        for start in range(0, len(ids), ROWS_AT_ONCE):
            backlog.embed(ids[start : start + ROWS_AT_ONCE], unfinished=False)
        self._done[owner] = space, version


def _is_listed(owner: OwnerMemory, space: Space) -> bool:
    return any(each.id == space.id for each in spaces_of(owner))
