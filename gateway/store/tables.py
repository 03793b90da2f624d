"""Which record lives in which table.

SQL never looks inside text, so every table has one shape: `owner`, `id`, `seq` (the owner's counter at
the row's last change), `time`, `lookup` (a keyed hash or a label to find it by), and two sealed values:
`body`, the record as JSON, and `card`, what a process keeps in memory to search it.
"""

from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec
from pydantic import TypeAdapter

from gateway.core import jsonio
from gateway.core.records import Candidate, Embedding, Memory, Receipt, ReplayRecord, State, Tombstone, Turn

R = TypeVar("R", bound=Memory | Turn | Candidate | Receipt | ReplayRecord | Tombstone | State | Embedding)


class Table(Generic[R]):
    def __init__(self, name: str, record: type[R]) -> None:
        self.name = name
        self._record: type[R] = record
        self._decoder = msgspec.json.Decoder(record)

    @cached_property
    def adapter(self) -> TypeAdapter[R]:
        return TypeAdapter(self._record)

    def parse(self, body: bytes) -> R:
        try:
            return self._decoder.decode(body)
        except ValueError:  # msgspec is the quicker, but refuses a lone surrogate
            return self.adapter.validate_python(jsonio.loads(body))

    def place(self, owner: str, id: str) -> str:
        return f"{self.name}/{owner}/{id}"


MEMORIES = Table("memories", Memory)
TURNS = Table("turns", Turn)
CANDIDATES = Table("candidates", Candidate)  # lookup: the outcome
RECEIPTS = Table("receipts", Receipt)
REPLAY_RECORDS = Table("edits", ReplayRecord)  # lookup: the request's fingerprint
TOMBSTONES = Table("tombstones", Tombstone)  # lookup: the digest
STATE = Table("state", State)
VECTORS = Table("vectors", Embedding)  # lookup: the id of its source

TABLES: tuple[Table[Any], ...] = (MEMORIES, TURNS, CANDIDATES, RECEIPTS, REPLAY_RECORDS, TOMBSTONES, STATE, VECTORS)
