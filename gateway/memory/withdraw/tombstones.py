"""How an erased record is recognised when a copy of it comes back."""

from gateway.core.records import Memory, Turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import normalise
from gateway.memory.write.changes import Draft
from gateway.store.rows import Reader
from gateway.store.store import keyed_digest
from gateway.store.tables import TOMBSTONES

SAID = "said"  # a key of `Tombstone.extra`


def digest_of(owner: OwnerMemory, record: Memory | Draft | Turn) -> str:
    return keyed_digest_of(owner.store.hash_key, owner.name, record)


def keyed_digest_of(hash_key: bytes, owner: str, record: Memory | Draft | Turn) -> str:
    if isinstance(record, Turn):
        return keyed_digest(hash_key, "turn", owner, record.words.strip(), record.reply.strip())
    return keyed_digest(hash_key, "memory", owner, normalise(record.content))


def words_key(owner: OwnerMemory, words: str) -> str:
    return owner.store.digest("words", owner.name, "".join(words.split()))


def when_said(owner: OwnerMemory, record: object) -> dict[str, object]:
    """Return what a tombstone needs to know its turn in an agent's log, where the reply may be cut differently."""
    if isinstance(record, Turn) and record.words and record.provenance.author != "import":
        return {SAID: [words_key(owner, record.words), record.time]}
    return {}


def is_erased(owner: OwnerMemory, reader: Reader, record: Memory | Draft | Turn) -> bool:
    by_id = not isinstance(record, Draft) and reader.get(TOMBSTONES, record.id) is not None
    return by_id or bool(reader.find(TOMBSTONES, [digest_of(owner, record)]))
