"""The later turns and memories that share words with a subject, found from the index alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from gateway.recall import same_subject as weights
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.postings import Flags, Holders, Slots
from gateway.recall.text.content import rarity_of
from gateway.recall.text.marks import Mark
from gateway.recall.text.terms import Trait

MOST_TERMS = 50  # a longer message shares words with anything
CHAT_TERMS, CHAT_REPLY_TERMS = 15, 130  # a turn with more of both is not terse, and got a long reply
MOST_HOLDERS = 2000  # of each word, so that the work does not grow with the store
CUED = Mark.CHANGES | Mark.DISSENTS


@dataclass(slots=True)
class Subject:
    """What is found is the same for every request, so it is kept until the index gains more on the subject."""

    earlier: weights.Earlier
    since: float
    needed: float  # evidence
    # Apart, so that however often the old value was said again, it does not crowd out the change.
    cued_turns: Sequence[int] = ()  # slots, the likeliest first
    other_turns: Sequence[int] = ()
    memories: Sequence[int] = ()
    scores: dict[str, float] = field(default_factory=dict)  # by id, of those whose text has been read
    _searched: int = 0  # slots

    def catch_up(self, index: Index) -> None:
        if self._searched < index.latest.first_slot or self._has_gained(index):
            slots = self._candidates(index, index.holders(self.earlier.words, MOST_HOLDERS))
            is_cued, is_memory = _have(index, slots, CUED), _are_memories(index, slots)
            self.cued_turns, self.memories = slots[is_cued].tolist(), slots[is_memory].tolist()
            self.other_turns = slots[~(is_cued | is_memory)].tolist()
            self.scores.clear()
        self._searched = len(index.records)

    def _has_gained(self, index: Index) -> bool:
        words = self.earlier.words
        found = index.latest.find((word.keys[0] for word in words), self._searched)
        at_most = rarity_of(compress(words, found)) + self.earlier.prior + weights.CUE + weights.OTHER_NUMBER
        return at_most >= self.needed and len(self._candidates(index, Holders.of(found))) > 0

    def _candidates(self, index: Index, found: Holders) -> Slots:
        """Return the first slots of the later records that may have the evidence, the likeliest first."""
        columns = index.columns
        found = found.only(_may_amend(index, found.slots) & (columns.time.take(found.slots) > self.since))
        if not len(found.slots):
            return found.slots
        slots, evidence, in_numbers = self._shared(index, found)
        is_chat = (columns.length.take(slots) > CHAT_TERMS) & (columns.length.take(slots + 1) > CHAT_REPLY_TERMS)
        evidence += self.earlier.prior + weights.CUE * _have(index, slots, CUED) - weights.CHAT * is_chat
        evidence += weights.OTHER_NUMBER * (_have(index, slots, Mark.VALUE) | _are_memories(index, slots))
        kept = evidence >= self.needed
        # A repeat of the old value is no likelier for sharing its number.
        slots, likelihood = slots[kept], (evidence - in_numbers)[kept].round(3)
        return slots[np.lexsort((columns.tiebreak[slots], -columns.time[slots], -likelihood))]

    def _shared(self, index: Index, found: Holders) -> tuple[Slots, NDArray[np.float64], NDArray[np.float64]]:
        """Return the records' first slots, the most evidence that their words can be, and that of their numbers."""
        words = self.earlier.words
        word_of = np.arange(len(words)).repeat(np.diff(found.edges))
        firsts = found.slots & ~1
        is_new = np.ones(len(firsts), np.bool_)  # and not the reply's copy of a word of the person's
        is_new[1:] = (firsts[1:] != firsts[:-1]) | (word_of[1:] != word_of[:-1])
        holders, word_of = found.slots[is_new], word_of[is_new]
        in_reply = np.where(_have(index, holders, Mark.BRIEF), weights.IN_BRIEF_REPLY, weights.IN_LONGER_REPLY)
        rarities = np.array([word.rarity for word in words])[word_of] * np.where(holders & 1, in_reply, 1)
        slots, places = np.unique(firsts[is_new], return_inverse=True)
        np.maximum.at(rarest := np.zeros(len(slots)), places, rarities)
        further = np.bincount(places, rarities) - rarest
        in_numbers = np.bincount(places, rarities * np.array(list(map(weights.is_number, words)))[word_of])
        return slots, rarest + weights.FURTHER_WORDS * further, weights.FURTHER_WORDS * in_numbers.astype(np.float64)


def _may_amend(index: Index, slots: Slots) -> Flags:
    """Flag the messages, if not too long, of memories and of turns that tell something or have a cue."""
    # Only a short message follows on, and in Chinese even that has many terms.
    is_short = (index.columns.length.take(slots) <= MOST_TERMS) | (_have(index, slots, Mark.FOLLOWS) & (slots & 1 == 0))
    may: Flags = is_short & (_have(index, slots, CUED | Mark.TELLS) | _are_memories(index, slots))
    return may


def _have(index: Index, slots: Slots, any_of: Mark) -> Flags:
    have: Flags = index.columns.marks.take(slots) & any_of.value != 0
    return have


def _are_memories(index: Index, slots: Slots) -> Flags:
    are: Flags = index.columns.traits.take(slots) & Trait.MEMORY.value != 0
    return are
