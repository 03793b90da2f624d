"""The searchable messages, in memory. Each has a slot: a row in the columns below. Not thread-safe."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gateway.ground.records import Memory, TurnCard
from gateway.recall.content import Word, content_words
from gateway.recall.postings import LARGEST_RUN, Holders, Postings
from gateway.recall.terms import Message, Trait, unpack
from gateway.recall.words import key_of

NOWHERE = 0  # the slot, shelf and thread that stand for none

Source = Literal["memory", "person", "assistant"]


class Shelf(NamedTuple):
    """Messages that a request sees or not as a whole, give or take excluded sessions."""

    source: Source
    workspace: str
    scope: str = ""


class Columns:
    """What ranking knows about each slot."""

    def __init__(self) -> None:
        self.shelf = np.zeros(1, np.int32)  # NOWHERE for an empty or removed message
        self.thread = np.zeros(1, np.int32)
        self.length = np.zeros(1, np.float32)
        self.time = np.zeros(1, np.float64)
        self.traits = np.zeros(1, np.uint8)
        self.digest = np.zeros(1, np.uint32)
        self.tiebreak = np.zeros(1, np.uint32)  # from the id, since slots depend on the order of arrival
        self.before = np.zeros(1, np.int32)  # the neighbouring messages of the same conversation
        self.after = np.zeros(1, np.int32)

    def make_room(self, size: int) -> None:
        if size > len(self.shelf):
            for name, column in list(vars(self).items()):
                setattr(self, name, np.pad(column, (0, size + size // 4 - len(column))))


class Index:
    def __init__(self) -> None:
        self.columns = Columns()
        self.records: list[Memory | TurnCard | None] = [None]  # by slot; a turn has two, words then reply
        self.slot_of: dict[str, int] = {}
        self.shelves: dict[Shelf, int] = {}
        self.messages_on: Counter[int] = Counter()  # by shelf
        self.terms_on: Counter[int] = Counter()
        self.has_speakers = False  # whether any import named one
        self._threads: dict[tuple[tuple[str, ...], str], tuple[int, list[TurnCard]]] = {}
        self._postings = Postings()
        self._unposted: list[Message] = []

    def memory(self, id: str) -> Memory | None:
        record = self.records[self.slot_of.get(id, NOWHERE)]
        return record if isinstance(record, Memory) else None

    def has(self, slot: int, trait: Trait) -> bool:
        return bool(self.columns.traits.item(slot) & int(trait))

    def is_statement(self, slot: int) -> bool:
        """A memory, or a person's message that does not end by asking."""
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
        record, columns = self.records[first], self.columns
        if isinstance(record, TurnCard):
            _, cards = self._threads[record.sessions, record.workspace]
            del cards[bisect_left(cards, _order(record), key=_order)]
            self._link(int(columns.before[first]), int(columns.after[first + 1]))
        for slot in range(first, first + (2 if isinstance(record, TurnCard) else 1)):
            self._count(int(columns.shelf[slot]), -1, -int(columns.length[slot]))
            columns.shelf[slot] = columns.digest[slot] = NOWHERE
            self.records[slot] = None

    def holders(self, words: Sequence[Word]) -> list[Holders]:
        """For each word, the messages that hold it. Removed ones may be among them, on no shelf."""
        by_key = iter(self.holders_of_keys([key for word in words for key in word.keys]))
        found = []
        for word in words:
            holders = next(by_key)
            for _ in word.keys[1:]:
                holders = holders.only(np.isin(holders.slots, next(by_key).slots, assume_unique=True))
            found.append(holders)
        return found

    def holders_of_keys(self, keys: Sequence[int]) -> list[Holders]:
        return self._postings.find(keys)

    def turns_sharing(self, text: str, share: float) -> list[str]:
        """Ids of the turns whose two sides together hold that share of the text's content, by rarity."""
        words = content_words(text)
        held = np.zeros(len(self.records))  # by a turn's first slot
        for word, holders in zip(words, self.holders(words), strict=True):
            is_reply = self.columns.traits[holders.slots] & Trait.REPLY.value != 0
            held[holders.slots - is_reply] += word.rarity  # a repeated slot is added to once
        needed = max(share * sum(word.rarity for word in words) - 1e-9, 1e-9)
        records = (self.records[slot] for slot in np.flatnonzero(held >= needed).tolist())
        return sorted(record.id for record in records if isinstance(record, TurnCard))

    def _put(self, rows: Iterable[tuple[Memory | TurnCard, bytes]]) -> None:
        waiting = 0
        try:
            for record, blob in rows:
                self.remove(record.id)
                self._place(record, list(unpack(blob)))
                waiting += len(blob) // 5
                if waiting > 0.9 * LARGEST_RUN:
                    self._post()
                    waiting = 0
        finally:
            self._post()

    def _post(self) -> None:
        if self._unposted:
            self._postings.add(len(self.records) - len(self._unposted), self._unposted, self.columns.shelf)
            self._unposted = []

    def _place(self, record: Memory | TurnCard, messages: list[Message]) -> None:
        first, columns = len(self.records), self.columns
        columns.make_room(first + len(messages))
        self.slot_of[record.id] = first
        for slot, message in enumerate(messages, first):
            self.records.append(record)
            self._unposted.append(message)
            if message.digest or message.length:
                shelf = self.shelves.setdefault(_shelf(record, message), len(self.shelves) + 1)
                self._count(shelf, 1, message.length)
                columns.shelf[slot] = shelf
            columns.length[slot] = message.length
            columns.time[slot] = record.time
            columns.traits[slot] = message.traits
            self.has_speakers |= message.traits & _NAMED_SPEAKER != 0
            columns.digest[slot] = message.digest
            columns.tiebreak[slot] = key_of(record.id) ^ (slot - first)
        if isinstance(record, TurnCard):
            self._join_thread(record, first)

    def _join_thread(self, card: TurnCard, first: int) -> None:
        thread, cards = self._threads.setdefault((card.sessions, card.workspace), (len(self._threads) + 1, []))
        at = bisect_left(cards, _order(card), key=_order)
        self.columns.thread[first : first + 2] = thread
        self._link(self.slot_of[cards[at - 1].id] + 1 if at else NOWHERE, first)
        self._link(first, first + 1)
        self._link(first + 1, self.slot_of[cards[at].id] if at < len(cards) else NOWHERE)
        cards.insert(at, card)

    def _link(self, earlier: int, later: int) -> None:
        if earlier:
            self.columns.after[earlier] = later
        if later:
            self.columns.before[later] = earlier

    def _count(self, shelf: int, messages: int, terms: int) -> None:
        self.messages_on[shelf] += messages
        self.terms_on[shelf] += terms


_NAMED_SPEAKER = int(Trait.NAMED_SPEAKER)
_ASKS = int(Trait.ASKS)
_BY_PERSON = int(Trait.BY_PERSON)


def _order(card: TurnCard) -> tuple[float, str]:
    return card.time, card.id


def _shelf(record: Memory | TurnCard, message: Message) -> Shelf:
    if isinstance(record, Memory):
        return Shelf("memory", record.workspace, record.scope)
    return Shelf("person" if message.traits & _BY_PERSON else "assistant", record.workspace)
