"""How an erased record is recognised when a copy of it comes back."""

from gateway.ground.records import Memory, Turn
from gateway.memory.changes import Draft
from gateway.memory.claims import normalise
from gateway.memory.space import Space
from gateway.store.rows import Reader
from gateway.store.tables import TOMBSTONES


def digest_of(space: Space, record: Memory | Draft | Turn) -> str:
    if isinstance(record, Turn):
        return space.store.digest("turn", space.owner, record.words.strip(), record.reply.strip())
    return space.store.digest("memory", space.owner, normalise(record.content))


def is_erased(space: Space, reader: Reader, record: Memory | Draft | Turn) -> bool:
    by_id = not isinstance(record, Draft) and reader.get(TOMBSTONES, record.id) is not None
    return by_id or bool(reader.find(TOMBSTONES, [digest_of(space, record)]))
