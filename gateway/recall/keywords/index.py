"""The searchable messages, in memory. Each has a slot: a row in the columns below. Not thread-safe.

A turn has two slots, words then reply. So has a memory, whose second is empty.
"""

from array import array
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from gateway.core.records import Memory, Turn, TurnCard
from gateway.recall.hits import Hit
from gateway.recall.keywords.batch import NOWHERE, Batch, Partition
from gateway.recall.keywords.latest import Latest
from gateway.recall.keywords.postings import LARGEST_RUN, Holders, Postings
from gateway.recall.keywords.records import Records, with_room
from gateway.recall.keywords.slots import SlotsById
from gateway.recall.keywords.threads import Threads
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.marks import Mark, Marks
from gateway.recall.text.statements import NEEDED, Statement
from gateway.recall.text.terms import Trait


class Standing(NamedTuple):
    """A standing statement, and the turn that holds it."""

    card: TurnCard
    statement: Statement

    @property
    def id(self) -> str:
        return f"{self.card.id}.{self.statement.start}"

    def priority(self) -> tuple[bool, bool, float, str]:
        kind, score = self.statement.kind, self.statement.score
        return kind == "preference", score <= NEEDED, -self.card.time, self.id


class Columns:
    """What ranking knows about each slot."""

    def __init__(self) -> None:
        self.partition = np.zeros(2, np.int32)  # NOWHERE for an empty or removed message
        self.origin = np.zeros(2, np.int32)  # equal for turns that every view treats alike
        self.marks = np.zeros(2, np.uint16)  # of its turn
        self.length = np.zeros(2, np.float32)
        self.time = np.zeros(2, np.float64)
        self.traits = np.zeros(2, np.uint8)
        self.digest = np.zeros(2, np.uint32)
        self.tiebreak = np.zeros(2, np.uint32)  # from the id, since slots depend on the order of arrival
        self.before = np.zeros(2, np.int32)  # the neighbouring messages of the same conversation
        self.after = np.zeros(2, np.int32)

    def make_room(self, size: int) -> None:
        if size > len(self.partition):
            for name, column in list(vars(self).items()):
                setattr(self, name, with_room(column, size))


class Index:
    def __init__(self) -> None:
        self.columns = Columns()
        self.records = Records()
        self.slot_of = SlotsById(self.records)
        self.memories = self.records.memories
        self.partitions: dict[Partition, int] = {}
        self.messages_in: defaultdict[int, int] = defaultdict(int)  # by partition
        self.terms_in: defaultdict[int, int] = defaultdict(int)
        self.has_speakers = False  # whether any import named one
        self.threads = Threads(self.records)
        # By workspace, in order of priority. Those that hold in every workspace are under None.
        self.standing: defaultdict[str | None, list[Standing]] = defaultdict(list)
        self.turns_with_error: defaultdict[str, dict[str, TurnCard]] = defaultdict(dict)
        self.latest = Latest()
        self._marks: dict[str, Marks] = {}  # of the turns that have statements or errors
        self._postings = Postings()

    def slot(self, hit: Hit) -> int:
        return self.slot_of[hit.record.id] + (hit.side == "reply")

    def has(self, slot: int, trait: Trait) -> bool:
        return bool(self.columns.traits.item(slot) & int(trait))

    def is_statement(self, slot: int) -> bool:
        """Whether it is a memory, or a person's message that does not end by asking."""
        return self.columns.traits.item(slot) & (_BY_PERSON | _ASKS) == _BY_PERSON

    def marks_of(self, card: Memory | Turn | TurnCard) -> Mark:
        return _as_marks(self.columns.marks.item(self.slot_of[card.id]))

    def standing_in(self, card: TurnCard) -> list[Standing]:
        return [Standing(card, statement) for statement in self._marks.get(card.id, Marks()).statements]

    def is_live(self, card: TurnCard) -> bool:
        """Whether the person has neither edited it away nor, in an imported or older turn, taken it back."""
        if card.id in self.threads.abandoned or self.columns.marks.item(slot := self.slot_of[card.id]) & _PRIVATE:
            return False
        later = self.columns.after.item(slot + 1)
        retracts = self.columns.marks.item(later) & _RETRACTS and self.records.id(later)
        return not (retracts and self.records.parent(later) in ("", card.id))

    def put_turns(self, rows: Iterable[tuple[TurnCard, bytes]]) -> None:
        """Adds or replaces turns. A conversation's turns are taken to follow each other by time."""
        self._put(rows)

    def put_memories(self, rows: Iterable[tuple[Memory, bytes]]) -> None:
        self._put(rows)

    def make_room(self, records: int) -> None:
        """Prepare for so many, since growing step by step leaves holes in the heap."""
        self.columns.make_room(2 * records)
        self.records.make_room(2 * records)

    def replaced_by(self, batch: Batch) -> list[str]:
        return self.slot_of.among(batch.facts.ids, batch.id_keys)

    def add(self, batch: Batch) -> None:
        """Add or replace the records of a batch."""
        ids, columns = batch.facts.ids, self.columns
        for id in self.replaced_by(batch):
            self.remove(id)
        new = slice(start := len(self.records), start + 2 * len(ids))
        firsts = range(new.start, new.stop, 2)
        self.slot_of.add(ids, batch.id_keys, firsts)
        self.memories.update(batch.memories)
        columns.make_room(new.stop)
        for name, values in batch.columns.items():
            getattr(columns, name)[new] = values
        columns.origin[new] = np.repeat(self.records.extend(batch.facts), 2)
        self.has_speakers |= bool((columns.traits[new] & _NAMED_SPEAKER).any())
        self._count_in_partitions(batch, new)
        self._join_threads(batch, firsts)
        for id, marks in batch.marks.items():
            self._note_marks(self.records.card(self.slot_of[id]), Marks.unpack(marks.encode()))
        self._postings.add(batch.run, new.start, columns.partition)
        self.latest.add(batch.run, range(new.start, new.stop))

    def remove(self, id: str) -> None:
        first = self.slot_of.get(id)
        if first is None:
            return
        record, columns = self.records[first], self.columns
        if isinstance(record, TurnCard):
            self.threads.remove(record)
            for standing in self.standing_in(record):
                self._standing_beside(standing).remove(standing)
            for error in self._marks.pop(id, Marks()).errors:
                self.turns_with_error[error].pop(id, None)
            self._link(int(columns.before[first]), int(columns.after[first + 1]))
        for slot in (first, first + 1):
            self.messages_in[columns.partition.item(slot)] -= 1
            self.terms_in[columns.partition.item(slot)] -= int(columns.length[slot])
            columns.partition[slot] = columns.digest[slot] = NOWHERE
        self.records.remove(first)

    def holders(self, words: Sequence[Word], newest: int | None = None) -> Holders:
        """For each word, the messages that hold it. Removed ones may be among them, in no partition."""
        found = self._postings.find([word.keys[0] for word in words], newest)
        if not (further_keys := [key for word in words for key in word.keys[1:]]):
            return found
        further = iter(self._postings.find(further_keys, newest).by_term())
        holds_all = np.ones(len(found.slots), np.bool_)
        for word, span in zip(words, found.spans, strict=True):
            for _ in word.keys[1:]:
                holds_all[span] &= np.isin(found.slots[span], next(further), assume_unique=True)
        return found.only(holds_all)

    def holders_of_keys(self, keys: Sequence[int]) -> Holders:
        return self._postings.find(keys)

    def turns_sharing(self, text: str, share: float, *, words_only: bool = False) -> list[str]:
        """Ids of the turns whose two sides together hold that share of the text's content, by rarity."""
        words = content_words(text)
        held = np.zeros(len(self.records))  # by a turn's first slot
        for word, slots in zip(words, self.holders(words).by_term(), strict=True):
            is_reply = self.columns.traits[slots] & _REPLY != 0
            held[slots[~is_reply] if words_only else slots - is_reply] += (
                word.rarity
            )  # a repeated slot is added to once
        needed = max(share * sum(word.rarity for word in words) - 1e-9, 1e-9)
        ids = map(self.records.id, np.flatnonzero(held >= needed).tolist())
        return sorted(id for id in ids if id and id not in self.memories)

    def memories_holding(self, words: Sequence[Word]) -> list[Memory]:
        """Return the memories in use that hold all of the words."""
        slots = reduce(np.intersect1d, self.holders(words).by_term()).tolist()
        return [record for slot in slots if isinstance(record := self.records[slot], Memory)]

    def _put(self, rows: Iterable[tuple[Memory | TurnCard, bytes]]) -> None:
        batch: dict[str, tuple[Memory | TurnCard, bytes]] = {}
        postings = 0
        for record, terms in rows:
            batch[record.id] = record, terms
            postings += len(terms) // 5
            if postings > 0.9 * LARGEST_RUN:
                self.add(Batch.of(batch.values()))
                batch, postings = {}, 0
        if batch:
            self.add(Batch.of(batch.values()))

    def _count_in_partitions(self, batch: Batch, new: slice) -> None:
        numbers = [NOWHERE, *(self.partitions.setdefault(each, len(self.partitions) + 1) for each in batch.partitions)]
        own, lengths = batch.columns["partition"], batch.columns["length"]
        self.columns.partition[new] = np.take(numbers, own)
        counts = (np.bincount(own, weights, len(numbers)).tolist() for weights in (None, lengths))
        for partition, messages, terms in zip(numbers, *counts, strict=True):
            self.messages_in[partition] += messages
            self.terms_in[partition] += int(terms)

    def _join_threads(self, batch: Batch, firsts: range) -> None:
        slots = array("i")  # sequences of turns, with NOWHERE between them
        for thread, rows in batch.threads.items():
            for sequence in self.threads.add(
                thread, array("i", [firsts[row] for row in rows]), has_fork=thread in batch.forked
            ):
                slots.extend(sequence)
                slots.append(NOWHERE)
        columns, turns = self.columns, np.array(slots, np.int32)
        words, are_neighbours = turns[turns > 0], (turns[:-1] > 0) & (turns[1:] > 0)
        for earlier, later in ((words, words + 1), (turns[:-1][are_neighbours] + 1, turns[1:][are_neighbours])):
            columns.after[earlier], columns.before[later] = later, earlier

    def _note_marks(self, card: TurnCard, marks: Marks) -> None:
        self._marks[card.id] = marks
        for standing in self.standing_in(card):
            insort(self._standing_beside(standing), standing, key=Standing.priority)
        for error in marks.errors:
            self.turns_with_error[error][card.id] = card

    def _standing_beside(self, standing: Standing) -> list[Standing]:
        return self.standing[None if standing.statement.everywhere else standing.card.workspace]

    def _link(self, earlier: int, later: int) -> None:
        if earlier:
            self.columns.after[earlier] = later
        if later:
            self.columns.before[later] = earlier


_NAMED_SPEAKER = int(Trait.NAMED_SPEAKER)
_ASKS = int(Trait.ASKS)
_BY_PERSON = int(Trait.BY_PERSON)
_REPLY = int(Trait.REPLY)
_as_marks = cache(Mark)
_PRIVATE = int(Mark.PRIVATE)
_RETRACTS = int(Mark.RETRACTS)
