"""Finds a record's slot by its id. For a large store, a dict would take eight times the memory."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gateway.recall.keywords.records import Records
from gateway.recall.text.words import key_of

MANY = 1024  # records added at once, which is worth a sort
LOOKUPS_KEPT = 8192


class SlotsById(Mapping[str, int]):
    """Each record's first slot. An entry counts only while `records` has that id there."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._few: dict[str, int] = {}
        self._keys = np.zeros(1, np.uint32)  # the others' hashed ids, sorted
        self._slots = np.zeros(1, np.int32)
        self._among_many = lru_cache(LOOKUPS_KEPT)(self._search)

    def __getitem__(self, id: str) -> int:
        slot = self._few.get(id) or self._among_many(id)
        if not slot or self._records.id(slot) != id:
            raise KeyError(id)
        return slot

    def __iter__(self) -> Iterator[str]:
        return iter(self._records.ids())

    def __len__(self) -> int:
        return len(self._records.ids())

    def add(self, ids: list[str], keys: NDArray[np.uint32], slots: range) -> None:
        """`keys` are the ids' hashes."""
        if len(ids) < MANY:
            self._few.update(zip(ids, slots, strict=True))
            return
        for id in self._few.keys() & ids:
            del self._few[id]
        order = keys.argsort()
        places = self._keys.searchsorted(keys[order])
        self._keys = np.insert(self._keys, places, keys[order])
        self._slots = np.insert(self._slots, places, slots.start + slots.step * order)
        self._among_many.cache_clear()

    def among(self, ids: list[str], keys: NDArray[np.uint32]) -> list[str]:
        """Return those of the ids that are here, without a look-up for each."""
        hashed = (self._keys.take(self._keys.searchsorted(keys), mode="clip") == keys).nonzero()[0]
        return [id for id in {*(ids[at] for at in hashed), *(self._few.keys() & ids)} if id in self]

    def _search(self, id: str) -> int:
        at = int(self._keys.searchsorted(key := np.uint32(key_of(id))))
        while at < len(self._keys) and self._keys[at] == key:
            if self._records.id(slot := self._slots.item(at)) == id:
                return int(slot)
            at += 1
        return 0
