"""The searchable messages, in memory. Each has a slot: a row in the columns below. Not thread-safe."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Literal, NamedTuple, cast

import numpy as np

from gateway.core.records import Memory, TurnCard
from gateway.recall.hits import Hit
from gateway.recall.keywords.postings import LARGEST_RUN, Holders, Postings
from gateway.recall.keywords.threads import Threads
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.marks import Mark, Marks
from gateway.recall.text.statements import NEEDED, Statement
from gateway.recall.text.terms import Message, Trait, unpack
from gateway.recall.text.words import key_of

NOWHERE = 0  # the slot and the partition that stand for none

Source = Literal["memory", "person", "assistant"]
# Messages that a request sees or not as a whole, give or take excluded sessions: their source, workspace and scope.
Partition = tuple[Source, str, str]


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
        self.partition = np.zeros(1, np.int32)  # NOWHERE for an empty or removed message
        self.origin = np.zeros(1, np.int32)  # equal for turns that every view treats alike
        self.marks = np.zeros(1, np.uint16)  # of its turn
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
        self.threads = Threads()
        # By workspace, in order of priority. Those that hold in every workspace are under None.
        self.standing: defaultdict[str | None, list[Standing]] = defaultdict(list)
        self.turns_with_error: defaultdict[str, dict[str, TurnCard]] = defaultdict(dict)
        self._marks: dict[str, Marks] = {}  # of the turns that have statements or errors
        self._origins: dict[object, int] = {}
        self._postings = Postings()

    def slot(self, hit: Hit) -> int:
        return self.slot_of[hit.record.id] + (hit.side == "reply")

    def has(self, slot: int, trait: Trait) -> bool:
        return bool(self.columns.traits.item(slot) & int(trait))

    def is_statement(self, slot: int) -> bool:
        """Whether it is a memory, or a person's message that does not end by asking."""
        return self.columns.traits.item(slot) & (_BY_PERSON | _ASKS) == _BY_PERSON

    def marks_of(self, card: TurnCard) -> Mark:
        return Mark(self.columns.marks.item(self.slot_of[card.id]))

    def standing_in(self, card: TurnCard) -> list[Standing]:
        return [Standing(card, statement) for statement in self._marks.get(card.id, Marks()).statements]

    def is_live(self, card: TurnCard) -> bool:
        """Whether the person has neither edited it away nor, in an imported or older turn, taken it back."""
        if card.id in self.threads.abandoned or Mark.PRIVATE in self.marks_of(card):
            return False
        later = self.records[self.columns.after.item(self.slot_of[card.id] + 1)]
        is_answered = isinstance(later, TurnCard) and later.parent in ("", card.id)
        return not (is_answered and Mark.RETRACTS in self.marks_of(cast(TurnCard, later)))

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
            self.threads.remove(record)
            for standing in self.standing_in(record):
                self._standing_beside(standing).remove(standing)
            for error in self._marks.pop(id, Marks()).errors:
                self.turns_with_error[error].pop(id, None)
            self._link(int(columns.before[first]), int(columns.after[first + 1]))
        for slot in range(first, first + (2 if isinstance(record, TurnCard) else 1)):
            self.messages_in[columns.partition.item(slot)] -= 1
            self.terms_in[columns.partition.item(slot)] -= int(columns.length[slot])
            columns.partition[slot] = columns.digest[slot] = NOWHERE
            self.records[slot] = None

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
        records = (self.records[slot] for slot in np.flatnonzero(held >= needed).tolist())
        return sorted(record.id for record in records if isinstance(record, TurnCard))

    def memories_holding(self, words: Sequence[Word]) -> list[Memory]:
        """Return the memories in use that hold all of the words."""
        slots = reduce(np.intersect1d, self.holders(words).by_term()).tolist()
        return [record for slot in slots if isinstance(record := self.records[slot], Memory)]

    def _put(self, rows: Iterable[tuple[Memory | TurnCard, bytes]]) -> None:
        batch: dict[str, tuple[Memory | TurnCard, Marks, list[Message]]] = {}
        postings = 0
        try:
            for record, blob in rows:
                batch[record.id] = record, *unpack(blob)
                postings += len(blob) // 5
                if postings > 0.9 * LARGEST_RUN:
                    full, batch, postings = batch, {}, 0
                    self._add(full.values())
        finally:
            self._add(batch.values())

    def _add(self, batch: Iterable[tuple[Memory | TurnCard, Marks, list[Message]]]) -> None:
        """Append the records a column at a time, since a large store's start is spent here."""
        start, columns = len(self.records), self.columns
        messages: list[Message] = []
        turns: list[tuple[TurnCard, Marks]] = []
        for record, marks, sides in batch:
            self.remove(record.id)
            self.slot_of[record.id] = len(self.records)
            if isinstance(record, TurnCard):
                turns.append((record, marks))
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
        for card, marks in turns:
            self._join_thread(card)
            self._note_marks(card, marks)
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

    def _join_thread(self, card: TurnCard) -> None:
        first = self.slot_of[card.id]
        self.threads.add(card)
        self.columns.origin[first : first + 2] = self._origins.setdefault(
            (card.workspace, card.sessions, card.provenance), len(self._origins)
        )
        self._link(first, first + 1)
        if earlier := self.threads.neighbour(card, -1):
            self._link(self.slot_of[earlier.id] + 1, first)
        if later := self.threads.neighbour(card, 1):
            self._link(first + 1, self.slot_of[later.id])

    def _note_marks(self, card: TurnCard, marks: Marks) -> None:
        first = self.slot_of[card.id]
        self.columns.marks[first : first + 2] = marks.flags
        if marks.statements or marks.errors:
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
