"""The replay records read lately, since each request needs all those of its conversation again."""

from collections.abc import Sequence

from gateway.core.records import ReplayRecord
from gateway.store.rows import Reader, Version, Writer
from gateway.store.tables import REPLAY_RECORDS

MOST_KEPT = 10_000  # records and fingerprints together


class ReplayCache:
    def __init__(self, version: Version) -> None:
        self.version = version
        self._by_request: dict[str, list[ReplayRecord]] = {}
        self._size = 0

    def find(self, reader: Reader, requests: Sequence[str]) -> dict[str, list[ReplayRecord]]:
        """By the fingerprint of the request that each was made for."""
        if self._size > MOST_KEPT:
            self._clear()
        missing: dict[str, list[ReplayRecord]] = {each: [] for each in requests if each not in self._by_request}
        for edit in (found := reader.find(REPLAY_RECORDS, missing)):
            missing[edit.request].append(edit)
        self._by_request |= missing
        self._size += len(missing) + len(found)
        return {each: self._by_request[each] for each in requests}

    def load(self, reader: Reader, since: int) -> None:
        """There is no telling which records another process has changed, or erased."""
        self._clear()

    def follow(self, tx: Writer) -> None:
        replaced = (record.request for record, _ in tx.written if isinstance(record, ReplayRecord))
        for request in (*replaced, *tx.deleted_lookups):
            self._by_request.pop(request, None)

    def _clear(self) -> None:
        self._by_request, self._size = {}, 0
