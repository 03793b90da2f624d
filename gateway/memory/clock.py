"""Mends the dates of rows that were stored while the clock was ahead. They would pass for the newest until then."""

from dataclasses import replace

from gateway.core.lifetimes import DAY
from gateway.memory.cards import put_memory, put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.recall.text.terms import memory_terms, turn_terms
from gateway.store.tables import RECEIPTS, TURNS

AHEAD = 2 * DAY  # more than a wrong time zone or a replica's drift explains
# If the clock shows a time before this release, or over a week of turns lies ahead, it is the clock that is wrong now.
EARLIEST = 1_798_000_000
LONGEST_JUMP = 7 * DAY


def mend_future_dates(owner: OwnerMemory, now: float) -> None:
    """Date such rows just before `now`, in their order. An import's dates are its own."""
    future, turns = (now + AHEAD, ""), []
    with owner.store.reading(owner.name) as reader:
        for turn in reader.scan(TURNS, after=future) if now > EARLIEST else ():
            turns += [turn] * bool(turn.provenance.upstream)
            if turns and turn.time - turns[0].time > LONGEST_JUMP:
                return
    if not turns:
        return
    memories = [each for each in owner.memories() if turns[0].time <= each.time < turns[0].time + LONGEST_JUMP]
    terms = {each.id: turn_terms(each) for each in turns} | {each.id: memory_terms(each) for each in memories}

    def mended(time: float) -> float:
        return now - 1 + min(0.999, (time - turns[0].time) / LONGEST_JUMP)

    with owner.writing() as tx:
        for turn in tx.get_many(TURNS, terms).values():
            put_turn(tx, replace(turn, time=mended(turn.time)), terms=terms[turn.id])
        for memory in filter(None, map(owner.catalog.memories.get, terms)):
            put_memory(tx, replace(memory, time=mended(memory.time), confirmed=now), terms[memory.id])
        for receipt in list(tx.scan(RECEIPTS, after=future)):
            tx.put(RECEIPTS, replace(receipt, time=mended(receipt.time)))
        tx.reset()  # so that the index and the mirror are made again
