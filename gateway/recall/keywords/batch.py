"""Records made ready for the index, a column at a time. A batch can be kept as bytes, and is then quick to add."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from gateway.core import jsonio
from gateway.core.records import Memory, TurnCard
from gateway.recall.keywords.postings import Run
from gateway.recall.keywords.records import Facts
from gateway.recall.keywords.threads import order_of, share_a_parent, thread_of
from gateway.recall.text.terms import Message, Trait, unpack
from gateway.recall.text.words import key_of

NOWHERE = 0  # the slot and the partition that stand for none

Source = Literal["memory", "person", "assistant"]
# Messages that a request sees or not as a whole, give or take excluded sessions: their source, workspace and scope.
Partition = tuple[Source, str, str]

_NO_MESSAGE = Message(0, 0, int(Trait.MEMORY), b"", b"")  # a memory's second slot
_BY_PERSON = int(Trait.BY_PERSON)
_REPLY = int(Trait.REPLY)


@dataclass(slots=True)
class Batch:
    """Its slots count from 0, two for each record. Its partitions count from 1."""

    columns: dict[str, NDArray[Any]]
    run: Run
    facts: Facts
    partitions: list[Partition]
    threads: dict[str, list[int]]  # each one's turns in order, by their places in the batch
    forked: list[str]  # the threads in which two of its turns share a parent
    marks: dict[str, str]  # packed, of the turns that have statements or errors
    memories: dict[str, Memory] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Iterable[tuple[Memory | TurnCard, bytes]]) -> "Batch":
        """Make one of records with their terms. No id may come twice."""
        records: list[Memory | TurnCard] = []
        messages: list[Message] = []
        flags, partition_of = [], []
        partitions: dict[Partition, int] = {}
        threads: defaultdict[str, list[tuple[tuple[float, str], int]]] = defaultdict(list)
        kept_marks = {}
        for record, terms in rows:
            marks, sides = unpack(terms)
            if isinstance(record, TurnCard):
                threads[thread_of(record)].append((order_of(record), len(records)))
            if marks.statements or marks.errors:
                kept_marks[record.id] = marks.pack().decode()
            records.append(record)
            flags.append(marks.flags)
            for side in (*sides, _NO_MESSAGE)[:2]:
                messages.append(side)
                place = _partition(record, side)
                partition_of.append(partitions.setdefault(place, len(partitions) + 1) if place else NOWHERE)
        traits = np.array([each.traits for each in messages], np.uint8)
        columns: dict[str, NDArray[Any]] = {
            "partition": np.array(partition_of, np.int32),
            "marks": np.array(flags, np.uint16).repeat(2),
            "length": np.array([each.length for each in messages], np.float32),
            "time": np.array([each.time for each in records], np.float64).repeat(2),
            "traits": traits,
            "digest": np.array([each.digest for each in messages], np.uint32),
            "tiebreak": np.array([key_of(each.id) for each in records], np.uint32).repeat(2) ^ (traits & _REPLY != 0),
        }
        ordered = {key: [row for _, row in sorted(turns)] for key, turns in threads.items()}
        memories = {each.id: each for each in records if isinstance(each, Memory)}
        facts = Facts.of(records)
        forked = [key for key, rows in ordered.items() if share_a_parent(facts.parents[row] for row in rows)]
        return cls(columns, Run.of(messages), facts, list(partitions), ordered, forked, kept_marks, memories)

    @property
    def id_keys(self) -> NDArray[np.uint32]:
        return self.columns["tiebreak"][::2]

    def pack(self) -> bytes:
        """Return a batch of turns as bytes."""
        arrays = {name: (each.dtype.str, each.tobytes()) for name, each in (self.run._asdict() | self.columns).items()}
        rest = tuple(self.facts), self.partitions, self.threads, self.forked, self.marks
        return msgpack.encode((arrays, jsonio.dumps(rest)))

    @classmethod
    def unpack(cls, data: memoryview) -> "Batch":
        packed, rest = msgpack.decode(data)
        arrays = {name: np.frombuffer(values, dtype) for name, (dtype, values) in packed.items()}
        facts, partitions, *others = jsonio.loads(rest)
        run = Run(*map(arrays.pop, Run._fields))
        return cls(arrays, run, Facts(*facts), list(map(tuple, partitions)), *others)


def _partition(record: Memory | TurnCard, message: Message) -> Partition | None:
    if not (message.digest or message.length):
        return None
    if isinstance(record, Memory):
        return "memory", record.workspace, record.scope
    return "person" if message.traits & _BY_PERSON else "assistant", record.workspace, ""
