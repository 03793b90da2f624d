"""Puts the memories back as a snapshot has them. Those written since are forgotten, not lost."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from gateway.core.records import Candidate, Memory, new_id
from gateway.memory.cards import put_memory, put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import Claim
from gateway.memory.withdraw.silencing import Silencer
from gateway.memory.withdraw.tombstones import is_erased
from gateway.store.tables import CANDIDATES


def roll_back(owner: OwnerMemory, snapshot: Sequence[Memory], save_first: Callable[[], None]) -> int:
    """Gives how many of them were taken, which is all but the erased."""
    with owner.writing(searches=True) as tx:
        save_first()
        now = dict(owner.catalog.memories)
        then = {each.id: each for each in snapshot if each.id in now or not is_erased(owner, tx, each)}
        later = (each for each in now.values() if each.id not in then and each.status == "active")
        changed = [each for each in then.values() if each != now.get(each.id)]
        changed += (replace(each, status="forgotten") for each in later)
        silencer = Silencer(owner, tx, {})
        for memory in (each for each in then.values() if each.id in now and each.status != now[each.id].status):
            truth = then.get(memory.superseded_by or "")
            claim = Claim.of(memory.content, truth.content if truth else "")
            if memory.status == "active":
                silencer.release(memory.id)
            elif memory.status != "retired" and claim.outdated:
                silencer.silence(memory, claim)
        for memory in changed:
            put_memory(tx, memory)
        for turn in silencer.changed.values():
            put_turn(tx, turn)
        entry = Candidate(
            id=new_id("c"),
            time=time.time(),
            action="restore",
            origin="snapshot",
            outcome="applied",
            ids=tuple(memory.id for memory in changed),
        )
        tx.put(CANDIDATES, entry, lookup=entry.outcome)
    return len(then)
