"""Puts the memories back as a snapshot has them. Those written since are forgotten, not lost."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gateway.core.records import Memory
from gateway.memory.cards import put_memory, update_memory
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.silencing import Searches, Silencer
from gateway.memory.withdraw.tombstones import is_erased
from gateway.memory.write.acts import put_act
from gateway.recall.text.terms import memory_terms
from gateway.store.rows import Reader


def roll_back(owner: OwnerMemory, snapshot: Sequence[Memory], save_first: Callable[[], None]) -> int:
    """Gives how many of them were taken, which is all but the erased."""
    searches = Searches(owner)
    with owner.reading() as reader:  # a rehearsal, so that no text is analysed in the transaction
        terms = {each.id: memory_terms(each) for each in snapshot if each != owner.catalog.memories.get(each.id)}
        _work_out(owner, reader, snapshot, Silencer(owner, reader, searches))
    with owner.writing() as tx:
        save_first()
        taken, changed = _work_out(owner, tx, snapshot, silencer := Silencer(owner, tx, searches))
        for memory in changed:
            if memory.id in terms:
                put_memory(tx, memory, terms[memory.id])
            else:
                update_memory(tx, memory)
        silencer.store(tx)
        put_act(tx, "restore", "snapshot", ids=tuple(memory.id for memory in changed))
    searches.catch_up(silencer.withdrawn, tx.seq)
    return taken


def _work_out(
    owner: OwnerMemory, reader: Reader, snapshot: Sequence[Memory], silencer: Silencer
) -> tuple[int, list[Memory]]:
    """Return how many of the snapshot's memories are taken, and all the memories that change."""
    now = dict(owner.catalog.memories)
    then = {each.id: each for each in snapshot if each.id in now or not is_erased(owner, reader, each)}
    later = (each for each in now.values() if each.id not in then and each.status == "active")
    changed = [each for each in then.values() if each != now.get(each.id)]
    changed += (replace(each, status="forgotten") for each in later)
    for memory in (each for each in then.values() if each.id in now and each.status != now[each.id].status):
        truth = then.get(memory.superseded_by or "")
        if memory.status == "active":
            silencer.release(memory.id)
        elif memory.status != "retired":
            silencer.silence(memory, truth.content if truth else "")
    return len(then), changed
