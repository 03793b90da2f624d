"""The replay records read lately, since each request needs all those of its conversation again."""

from collections.abc import Sequence

from cachetools import LRUCache

from gateway.core.records import ReplayRecord
from gateway.store.rows import Reader, Version, Writer
from gateway.store.tables import REPLAY_RECORDS

MOST_KEPT = 5000  # requests


class ReplayCache:
    def __init__(self, version: Version) -> None:
        self.version = version
        self._by_request: LRUCache[str, list[ReplayRecord]] = LRUCache(MOST_KEPT)

    def find(self, reader: Reader, requests: Sequence[str]) -> dict[str, list[ReplayRecord]]:
        """Return the records by the fingerprint of the request that each was made for."""
        cached = {each: self._by_request[each] for each in requests if each in self._by_request}
        missing: dict[str, list[ReplayRecord]] = {each: [] for each in requests if each not in cached}
        for record in reader.find(REPLAY_RECORDS, missing):
            missing[record.request].append(record)
        self._by_request.update(missing)
        return cached | missing

    def load(self, reader: Reader, since: int) -> None:
        """Empty the cache, since another process may have changed or erased any record."""
        self._by_request.clear()

    def follow(self, tx: Writer) -> None:
        replaced = (record.request for record, _ in tx.written if isinstance(record, ReplayRecord))
        for request in (*replaced, *tx.deleted_lookups):
            self._by_request.pop(request, None)
