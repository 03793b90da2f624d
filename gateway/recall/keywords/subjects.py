"""The later turns and memories that share words with a subject, found from the index alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gateway.recall.keywords.index import Index
from gateway.recall.keywords.postings import Flags, Holders, Slots
from gateway.recall.text.content import Word, rarity_of
from gateway.recall.text.marks import Mark
from gateway.recall.text.terms import Trait

MOST_TERMS = 50  # a longer message shares words with anything
MOST_HOLDERS = 2000  # of each word, so that the work does not grow with the store
ONE_WORD = 2.1  # the rarity at which one shared word names the subject
CUED = Mark.CHANGES | Mark.DISSENTS


@dataclass(slots=True)
class Subject:
    """What is found is the same for every request, so it is kept until the index gains more on the subject."""

    since: float
    own_words: Sequence[Word]
    words: Sequence[Word]  # to look for in turns
    without_cue: float  # the rarity that a turn must share if it has no cue of change
    memory_words: Sequence[Word]
    # Apart, so that however often the old value was said again, it does not crowd out the change.
    cued_turns: Sequence[int] = ()  # slots, the likeliest first
    other_turns: Sequence[int] = ()
    memories: Sequence[int] = ()
    scores: dict[str, float] = field(default_factory=dict)  # by id, of those whose text has been read
    _searched: int = 0  # slots

    def catch_up(self, index: Index) -> None:
        if self._searched < index.latest.first_slot or self._has_gained(index):
            self.cued_turns, self.other_turns = self._turns(index)
            self.memories = self._memories(index)
            self.scores.clear()
        self._searched = len(index.records)

    def _has_gained(self, index: Index) -> bool:
        """Whether a turn or a memory that could amend it has been added since the last search."""
        wanted = {word.keys[0] for word in (*self.words, *self.memory_words)}
        held: defaultdict[int, set[int]] = defaultdict(set)  # by a turn's first slot
        for slot, keys in index.latest.since(self._searched):
            if wanted.isdisjoint(keys):
                continue
            if index.has(slot, Trait.MEMORY):
                if sum(word.keys[0] in keys for word in self.memory_words) > 1:
                    return True
            elif index.columns.length[slot] <= MOST_TERMS and _may_amend(index, np.array([slot])):
                held[slot & ~1] |= keys
        return any(rarity_of(each for each in self.words if each.keys[0] in keys) >= ONE_WORD for keys in held.values())

    def _turns(self, index: Index) -> tuple[list[int], list[int]]:
        columns, found = index.columns, index.holders(self.words, MOST_HOLDERS)
        found = found.only(columns.length.take(found.slots) <= MOST_TERMS)
        found = found.only(_may_amend(index, found.slots) & (columns.time.take(found.slots) > self.since))
        turns, shared = _shared_rarity(found, self.words)
        is_cued = (shared >= ONE_WORD) & (columns.marks.take(turns) & CUED.value != 0)
        cued, others = turns[is_cued], turns[(shared >= self.without_cue) & ~is_cued]
        cued = cued[np.lexsort((columns.tiebreak[cued], -columns.time[cued], -shared[is_cued]))]
        return cued.tolist(), others[np.lexsort((columns.tiebreak[others], -columns.time[others]))].tolist()

    def _memories(self, index: Index) -> list[int]:
        if not (self.memory_words and index.memories):
            return []
        slots = index.holders(self.memory_words, MOST_HOLDERS).slots
        slots = slots[index.columns.traits.take(slots) & Trait.MEMORY.value != 0]
        slots = slots[index.columns.time[slots] > self.since]
        return [slot for slot, shared in Counter(slots.tolist()).most_common() if shared > 1]


def _may_amend(index: Index, slots: Slots) -> Flags:
    """Flag either side of a turn with a cue, and the person's side of one that tells something."""
    may: Flags = index.columns.marks.take(slots) & _WANTED_BY_SIDE.take(slots & 1) != 0
    return may


def _shared_rarity(found: Holders, words: Sequence[Word]) -> tuple[Slots, NDArray[np.float64]]:
    """Return the first slots of the turns that hold the words, and the rarity that each holds on either side."""
    word_of = np.arange(len(words)).repeat(np.diff(found.edges))
    firsts = found.slots & ~1
    is_new = np.ones(len(firsts), np.bool_)
    is_new[1:] = (firsts[1:] != firsts[:-1]) | (word_of[1:] != word_of[:-1])
    slots, places = np.unique(firsts[is_new], return_inverse=True)
    rarities = np.array([word.rarity for word in words])
    return slots, np.bincount(places, rarities.take(word_of[is_new])).astype(np.float64)


_WANTED_BY_SIDE = np.array([CUED | Mark.TELLS, CUED], np.uint16)
