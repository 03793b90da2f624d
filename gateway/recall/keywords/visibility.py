"""The part of the index that one request may recall from."""

from collections import Counter
from copy import copy
from dataclasses import replace

import numpy as np

from gateway.core.records import Memory, TurnCard
from gateway.recall.keywords.batch import NOWHERE, Partition, Source
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.postings import Floats, Holders, Slots
from gateway.recall.query.query import Query
from gateway.recall.text.marks import Mark
from gateway.recall.text.terms import Trait, digest_of


class VisibilityFilter:
    def __init__(self, index: Index, query: Query) -> None:
        self._index, self._query = index, query
        self._unskipping = replace(query, skip=frozenset())
        self._hidden_origins: dict[int, bool] = {}
        self._sources = {
            number: partition[0] for partition, number in index.partitions.items() if _sees(query, partition)
        }
        self._open = np.zeros(len(index.partitions) + 1, np.bool_)
        self._open[list(self._sources)] = True
        self._partition_of = index.columns.partition
        self.messages = sum(index.messages_in[partition] for partition in self._sources)
        self.terms: Counter[Source] = Counter()
        for partition, source in self._sources.items():
            self.terms[source] += index.terms_in[partition]
        digests = index.columns.digest[: len(index.records)]
        self.identical: list[int] = (digests == digest_of(query.text)).nonzero()[0].tolist()
        if query.text and not query.explicit:
            self._hide_same_request()

    def for_query(self, query: Query) -> "VisibilityFilter":
        """Return the filter of a query that differs from this one's only in what it skips."""
        other = copy(self)
        other._query = query
        return other

    def count(self, source: Source) -> int:
        """Count the visible messages of one source."""
        return sum(self._index.messages_in[partition] for partition, each in self._sources.items() if each == source)

    def corpus_size(self, slots: Slots) -> Floats:
        """Count the visible terms in each message's source: memories, the person or the assistant."""
        partitions = self._partition_of[slots].tolist()
        return np.array([self.terms[self._sources[partition]] for partition in partitions], np.float32)

    def filter(self, holders: Holders) -> Holders:
        """Drop the messages of partitions that the request cannot see. `allows` makes the exact check."""
        seen = self._open.take(self._partition_of.take(holders.slots))
        return holders if seen.all() else holders.only(seen)

    def allows(self, slot: int) -> bool:
        record, query = self._index.records[slot], self._query
        if record is None or record.id in query.skip or self._partition_of.item(slot) not in self._sources:
            return False
        if isinstance(record, Memory):
            return query.allows(record)
        if self._index.columns.digest.item(slot) in query.held or not self._sees(record, slot):
            return False
        marks = self._index.marks_of(record)
        says_nothing = Mark.UNKNOWING in marks and (self._index.has(slot, Trait.REPLY) or Mark.TELLS not in marks)
        return query.explicit or not (says_nothing or Mark.RESUMES in marks)

    def may_quote(self, card: TurnCard) -> bool:
        """Whether a turn may be shown beside another, even if this conversation has seen it before."""
        words = self._index.columns.digest.item(slot := self._index.slot_of[card.id])
        return self._sees(card, slot) and not (words and words in self._query.held)

    def may_quote_memory(self, memory: Memory) -> bool:
        return self._unskipping.allows(memory)

    def _sees(self, card: TurnCard, slot: int) -> bool:
        view, origin = self._query.view, self._index.columns.origin.item(slot)
        if origin not in self._hidden_origins:
            self._hidden_origins[origin] = not view.sees_turn(card)
        is_persons_own_search = self._query.explicit and view.all_memories
        return not self._hidden_origins[origin] and (is_persons_own_search or self._index.is_live(card))

    def best(self, slots: Slots, scores: Floats, count: int) -> list[int]:
        """Return the best allowed slots, one for each distinct text, however many hidden ones score higher."""
        columns = self._index.columns
        found: dict[tuple[int, int], int] = {}
        batch = 3 * count
        while len(slots):
            cut = _score_to_beat(scores, batch)
            top = (scores >= cut).nonzero()[0]
            some = slots[top]
            order = np.lexsort((columns.tiebreak[some], -columns.time[some], -scores[top]))
            for slot in some[order].tolist():
                text = columns.digest.item(slot), columns.partition.item(slot)
                if text not in found and self.allows(slot):
                    found[text] = slot
                    if len(found) == count:
                        return list(found.values())
            rest = scores < cut
            if hidden := [origin for origin, is_hidden in self._hidden_origins.items() if is_hidden]:
                rest &= ~np.isin(columns.origin[slots], hidden)
            slots, scores, batch = slots[rest], scores[rest], 4 * batch
        return list(found.values())

    def _hide_same_request(self) -> None:
        """Hide turns with this very text, from the counts too, so that a retry is ranked as its first try was."""
        columns = self._index.columns
        turns = list(filter(self._opens_turn, self.identical))
        if turns:
            self._partition_of = columns.partition.copy()
        for slot in (side for first in turns for side in (first, first + 1)):
            if source := self._sources.get(self._partition_of.item(slot)):
                self.messages -= 1
                self.terms[source] -= int(columns.length.item(slot))
                self._partition_of[slot] = NOWHERE

    def _opens_turn(self, slot: int) -> bool:
        return isinstance(self._index.records[slot], TurnCard) and not self._index.has(slot, Trait.REPLY)


def _score_to_beat(scores: Floats, count: int) -> float:
    """Return the lowest of the best `count` scores, without ordering the many that are far below."""
    near = scores[scores >= scores.max() / 3]
    scores = near if len(near) >= count else scores
    return float(np.partition(scores, -count)[-count]) if len(scores) > count else 0.0


def _sees(query: Query, partition: Partition) -> bool:
    source, workspace, scope = partition
    view = query.view
    if source != "memory":
        return query.turns and view.sees_workspace(workspace)
    return query.scope in (None, scope) and (view.all_memories or scope != "workspace" or view.is_here(workspace))
