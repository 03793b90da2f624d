"""The part of the index that one request may recall from."""

from collections import Counter

import numpy as np

from gateway.ground.lifetimes import is_valid
from gateway.ground.records import Memory, TurnCard
from gateway.recall.index import NOWHERE, Index, Shelf, Source
from gateway.recall.postings import Floats, Holders, Slots
from gateway.recall.query import Query
from gateway.recall.terms import Trait, digest_of


class Sight:
    def __init__(self, index: Index, query: Query) -> None:
        self._index, self._query = index, query
        self._hidden_threads: dict[int, bool] = {}
        self._sources = {number: shelf[0] for shelf, number in index.shelves.items() if _sees(query, shelf)}
        self._open = np.zeros(len(index.shelves) + 1, np.bool_)
        self._open[list(self._sources)] = True
        self._shelf_of = index.columns.shelf
        self.messages = sum(index.messages_on[shelf] for shelf in self._sources)
        self.terms: Counter[Source] = Counter()
        for shelf, source in self._sources.items():
            self.terms[source] += index.terms_on[shelf]
        digests = index.columns.digest[: len(index.records)]
        self.identical: list[int] = (digests == digest_of(query.text)).nonzero()[0].tolist()
        if not query.explicit:
            self._hide_same_request()

    def terms_beside(self, slots: Slots) -> Floats:
        """For each message, how many terms there are in all those from the same kind of source."""
        shelves = self._shelf_of[slots].tolist()
        return np.array([self.terms[self._sources[shelf]] for shelf in shelves], np.float32)

    def filter(self, holders: Holders) -> Holders:
        """Quick and coarse: by shelf. `allows` has the last word."""
        seen = self._open.take(self._shelf_of.take(holders.slots))
        return holders if seen.all() else holders.only(seen)

    def allows(self, slot: int) -> bool:
        record, query = self._index.records[slot], self._query
        if record is None or record.id in query.skip or self._shelf_of.item(slot) not in self._sources:
            return False
        if isinstance(record, Memory):
            return is_valid(record, query.now) and query.view.sees_memory(record)
        thread = self._index.columns.thread.item(slot)
        if thread not in self._hidden_threads:
            self._hidden_threads[thread] = not query.view.sees_turn(record)
        return not self._hidden_threads[thread] and self._index.columns.digest.item(slot) not in query.held

    def best(self, slots: Slots, scores: Floats, count: int) -> list[int]:
        """The best that are allowed, one for each text, however many others score higher."""
        columns = self._index.columns
        found: dict[tuple[int, int], int] = {}
        batch = 3 * count
        while len(slots):
            cut = _score_to_beat(scores, batch)
            top = (scores >= cut).nonzero()[0]
            some = slots[top]
            order = np.lexsort((columns.tiebreak[some], -columns.time[some], -scores[top]))
            for slot in some[order].tolist():
                text = columns.digest.item(slot), columns.shelf.item(slot)
                if text not in found and self.allows(slot):
                    found[text] = slot
                    if len(found) == count:
                        return list(found.values())
            rest = scores < cut
            if hidden := [thread for thread, is_hidden in self._hidden_threads.items() if is_hidden]:
                rest &= ~np.isin(columns.thread[slots], hidden)
            slots, scores, batch = slots[rest], scores[rest], 4 * batch
        return list(found.values())

    def _hide_same_request(self) -> None:
        """Out of the counts too, so that a retry is ranked exactly as the first try was."""
        columns = self._index.columns
        turns = list(filter(self._opens_turn, self.identical))
        if turns:
            self._shelf_of = columns.shelf.copy()
        for slot in (side for first in turns for side in (first, first + 1)):
            if source := self._sources.get(self._shelf_of.item(slot)):
                self.messages -= 1
                self.terms[source] -= int(columns.length.item(slot))
                self._shelf_of[slot] = NOWHERE

    def _opens_turn(self, slot: int) -> bool:
        return isinstance(self._index.records[slot], TurnCard) and not self._index.has(slot, Trait.REPLY)


def _score_to_beat(scores: Floats, count: int) -> float:
    """The lowest of the best `count`. Most are far below that, and quicker dropped than ordered."""
    near = scores[scores >= scores.max() / 3]
    scores = near if len(near) >= count else scores
    return float(np.partition(scores, -count)[-count]) if len(scores) > count else 0.0


def _sees(query: Query, shelf: Shelf) -> bool:
    source, workspace, scope = shelf
    view = query.view
    here = workspace == view.workspace
    if source != "memory":
        return query.turns and (here or view.all_turns)
    return query.scope in (None, scope) and (here or view.all_memories or scope != "workspace")
