"""The searchable messages, in memory. Each has a slot: a row in the columns below. Not thread-safe."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Literal, cast

import numpy as np

from gateway.core.records import Memory, TurnCard
from gateway.recall.hits import Hit
from gateway.recall.keywords.postings import LARGEST_RUN, Holders, Postings
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.terms import Message, Trait, unpack
from gateway.recall.text.words import key_of

NOWHERE = 0  # the slot, partition and thread that stand for none

Source = Literal["memory", "person", "assistant"]
# Messages that a request sees or not as a whole, give or take excluded sessions: their source, workspace and scope.
Partition = tuple[Source, str, str]


class Columns:
    """What ranking knows about each slot."""

    def __init__(self) -> None:
        self.partition = np.zeros(1, np.int32)  # NOWHERE for an empty or removed message
        self.thread = np.zeros(1, np.int32)
        self.length = np.zeros(1, np.float32)
        self.time = np.zeros(1, np.float64)
        self.traits = np.zeros(1, np.uint8)
        self.digest = np.zeros(1, np.uint32)
        self.tiebreak = np.zeros(1, np.uint32)  # from the id, since slots depend on the order of arrival
        self.before = np.zeros(1, np.int32)  # the neighbouring messages of the same conversation
        self.after = np.zeros(1, np.int32)

    def make_room(self, size: int) -> None:
        if size > len(self.partition):
            for name, column in list(vars(self).items()):
                setattr(self, name, np.pad(column, (0, size + size // 4 - len(column))))


class Index:
    def __init__(self) -> None:
        self.columns = Columns()
        self.records: list[Memory | TurnCard | None] = [None]  # by slot; a turn has two, words then reply
        self.slot_of: dict[str, int] = {}
        self.memories: dict[str, Memory] = {}
        self.partitions: dict[Partition, int] = {}
        self.messages_in: defaultdict[int, int] = defaultdict(int)  # by partition
        self.terms_in: defaultdict[int, int] = defaultdict(int)
        self.has_speakers = False  # whether any import named one
        self._threads: dict[tuple[tuple[str, ...], str], tuple[int, list[TurnCard]]] = {}
        self._postings = Postings()

    def slot(self, hit: Hit) -> int:
        return self.slot_of[hit.record.id] + (hit.side == "reply")

    def has(self, slot: int, trait: Trait) -> bool:
        return bool(self.columns.traits.item(slot) & int(trait))

    def is_statement(self, slot: int) -> bool:
        """Whether it is a memory, or a person's message that does not end by asking."""
        return self.columns.traits.item(slot) & (_BY_PERSON | _ASKS) == _BY_PERSON

    def put_turns(self, rows: Iterable[tuple[TurnCard, bytes]]) -> None:
        """Adds or replaces turns. A conversation's turns are taken to follow each other by time."""
        self._put(rows)

    def put_memories(self, rows: Iterable[tuple[Memory, bytes]]) -> None:
        self._put(rows)

    def remove(self, id: str) -> None:
        first = self.slot_of.pop(id, None)
        if first is None:
            return
        self.memories.pop(id, None)
        record, columns = self.records[first], self.columns
        if isinstance(record, TurnCard):
            _, cards = self._threads[record.sessions, record.workspace]
            del cards[bisect_left(cards, _order(record), key=_order)]
            self._link(int(columns.before[first]), int(columns.after[first + 1]))
        for slot in range(first, first + (2 if isinstance(record, TurnCard) else 1)):
            self.messages_in[columns.partition.item(slot)] -= 1
            self.terms_in[columns.partition.item(slot)] -= int(columns.length[slot])
            columns.partition[slot] = columns.digest[slot] = NOWHERE
            self.records[slot] = None

    def holders(self, words: Sequence[Word]) -> Holders:
        """For each word, the messages that hold it. Removed ones may be among them, in no partition."""
        found = self.holders_of_keys([word.keys[0] for word in words])
        if not (further_keys := [key for word in words for key in word.keys[1:]]):
            return found
        further = iter(self.holders_of_keys(further_keys).by_term())
        holds_all = np.ones(len(found.slots), np.bool_)
        for word, span in zip(words, found.spans, strict=True):
            for _ in word.keys[1:]:
                holds_all[span] &= np.isin(found.slots[span], next(further), assume_unique=True)
        return found.only(holds_all)

    def holders_of_keys(self, keys: Sequence[int]) -> Holders:
        return self._postings.find(keys)

    def turns_sharing(self, text: str, share: float) -> list[str]:
        """Ids of the turns whose two sides together hold that share of the text's content, by rarity."""
        words = content_words(text)
        held = np.zeros(len(self.records))  # by a turn's first slot
        for word, slots in zip(words, self.holders(words).by_term(), strict=True):
            is_reply = self.columns.traits[slots] & _REPLY != 0
            held[slots - is_reply] += word.rarity  # a repeated slot is added to once
        needed = max(share * sum(word.rarity for word in words) - 1e-9, 1e-9)
        records = (self.records[slot] for slot in np.flatnonzero(held >= needed).tolist())
        return sorted(record.id for record in records if isinstance(record, TurnCard))

    def _put(self, rows: Iterable[tuple[Memory | TurnCard, bytes]]) -> None:
        batch: dict[str, tuple[Memory | TurnCard, list[Message]]] = {}
        postings = 0
        try:
            for record, blob in rows:
                batch[record.id] = record, unpack(blob)
                postings += len(blob) // 5
                if postings > 0.9 * LARGEST_RUN:
                    full, batch, postings = batch, {}, 0
                    self._add(full.values())
        finally:
            self._add(batch.values())

    def _add(self, batch: Iterable[tuple[Memory | TurnCard, list[Message]]]) -> None:
        """Append the records a column at a time, since a large store's start is spent here."""
        start, columns = len(self.records), self.columns
        messages: list[Message] = []
        turns: list[tuple[TurnCard, int]] = []
        for record, sides in batch:
            self.remove(record.id)
            self.slot_of[record.id] = len(self.records)
            if isinstance(record, TurnCard):
                turns.append((record, len(self.records)))
            else:
                self.memories[record.id] = record
            self.records += [record] * len(sides)
            messages += sides
        if not messages:
            return
        records = cast(list[Memory | TurnCard], self.records[start:])
        lengths, digests, traits, _, _ = zip(*messages, strict=True)
        new = slice(start, len(self.records))
        columns.make_room(new.stop)
        columns.length[new], columns.digest[new], columns.traits[new] = lengths, digests, traits
        columns.partition[new] = list(map(self._assign_partition, records, messages))
        columns.time[new] = [record.time for record in records]
        columns.tiebreak[new] = [key_of(record.id) for record in records]
        columns.tiebreak[new] ^= columns.traits[new] & _REPLY != 0
        self.has_speakers |= bool((columns.traits[new] & _NAMED_SPEAKER).any())
        for card, first in turns:
            self._join_thread(card, first)
        self._postings.add(start, messages, columns.partition)

    def _assign_partition(self, record: Memory | TurnCard, message: Message) -> int:
        if not (message.digest or message.length):
            return NOWHERE
        if isinstance(record, Memory):
            place: Partition = ("memory", record.workspace, record.scope)
        else:
            place = ("person" if message.traits & _BY_PERSON else "assistant", record.workspace, "")
        partition = self.partitions.setdefault(place, len(self.partitions) + 1)
        self.messages_in[partition] += 1
        self.terms_in[partition] += message.length
        return partition

    def _join_thread(self, card: TurnCard, first: int) -> None:
        thread, cards = self._threads.setdefault((card.sessions, card.workspace), (len(self._threads) + 1, []))
        at = bisect_left(cards, _order(card), key=_order)
        self.columns.thread[first] = self.columns.thread[first + 1] = thread
        self._link(first, first + 1)
        if at:
            self._link(self.slot_of[cards[at - 1].id] + 1, first)
        if at < len(cards):
            self._link(first + 1, self.slot_of[cards[at].id])
        cards.insert(at, card)

    def _link(self, earlier: int, later: int) -> None:
        if earlier:
            self.columns.after[earlier] = later
        if later:
            self.columns.before[later] = earlier


_NAMED_SPEAKER = int(Trait.NAMED_SPEAKER)
_ASKS = int(Trait.ASKS)
_BY_PERSON = int(Trait.BY_PERSON)
_REPLY = int(Trait.REPLY)
_order = attrgetter("time", "id")
