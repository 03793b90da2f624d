"""How an erased record is recognised when a copy of it comes back."""

from gateway.core.records import Memory, Turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import normalise
from gateway.memory.write.changes import Draft
from gateway.store.rows import Reader
from gateway.store.store import keyed_digest
from gateway.store.tables import TOMBSTONES


def digest_of(owner: OwnerMemory, record: Memory | Draft | Turn) -> str:
    return keyed_digest_of(owner.store.hash_key, owner.name, record)


def keyed_digest_of(hash_key: bytes, owner: str, record: Memory | Draft | Turn) -> str:
    if isinstance(record, Turn):
        return keyed_digest(hash_key, "turn", owner, record.words.strip(), record.reply.strip())
    return keyed_digest(hash_key, "memory", owner, normalise(record.content))


def is_erased(owner: OwnerMemory, reader: Reader, record: Memory | Draft | Turn) -> bool:
    by_id = not isinstance(record, Draft) and reader.get(TOMBSTONES, record.id) is not None
    return by_id or bool(reader.find(TOMBSTONES, [digest_of(owner, record)]))
