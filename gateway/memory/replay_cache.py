"""The replay records read lately, since each request needs all those of its conversation again."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cachetools import LRUCache

from gateway.core.records import ReplayRecord
from gateway.store.rows import Reader, Version, Writer
from gateway.store.tables import REPLAY_RECORDS

MOST_KEPT = 5000  # requests


@dataclass(slots=True)
class _Entry:
    """The records of one request. A prompt that a job sends again and again has thousands."""

    records: list[ReplayRecord] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)  # the ids to read again


class ReplayCache:
    def __init__(self, version: Version) -> None:
        self.version = version
        self._by_request: LRUCache[str, _Entry] = LRUCache(MOST_KEPT)

    def find(self, reader: Reader, requests: Sequence[str]) -> dict[str, list[ReplayRecord]]:
        """Return the records by the fingerprint of the request that each was made for."""
        cached = {each: self._by_request[each] for each in requests if each in self._by_request}
        for request, entry in cached.items():
            if entry.changed:
                fresh = reader.get_many(REPLAY_RECORDS, entry.changed, request).values()
                entry.records = [*(each for each in entry.records if each.id not in entry.changed), *fresh]
                entry.changed.clear()
        missing = {each: _Entry() for each in requests if each not in cached}
        for record in reader.find(REPLAY_RECORDS, missing):
            missing[record.request].records.append(record)
        self._by_request.update(missing)
        return {request: entry.records for request, entry in (cached | missing).items()}

    def load(self, reader: Reader, since: int) -> None:
        """Empty the cache, since another process may have changed or erased any record."""
        self._by_request.clear()

    def follow(self, tx: Writer) -> None:
        put = ((record.request, record.id) for record, _ in tx.written if isinstance(record, ReplayRecord))
        for request, id in (*put, *tx.deleted):
            if entry := self._by_request.get(request):
                if len(entry.changed) < len(entry.records):
                    entry.changed.add(id)
                else:  # reading them all is no dearer, and no request may come for long
                    del self._by_request[request]
