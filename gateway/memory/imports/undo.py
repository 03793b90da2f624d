"""Keeps a list of the latest imports, and takes one back. That leaves no tombstone, so it can be imported again."""

import time
from dataclasses import asdict, dataclass, field, replace

from gateway.core.errors import NotFound
from gateway.core.records import Candidate, Memory, Turn, new_id
from gateway.memory.cards import put_memory, update_turn
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.memory.write.acts import put_act
from gateway.store.rows import Reader
from gateway.store.tables import CANDIDATES, MEMORIES, TURNS

_IMPORTS = "imports"
IMPORTS_KEPT = 10


@dataclass(slots=True)
class Import:
    id: str = field(default_factory=lambda: new_id("i"))
    time: float = field(default_factory=time.time)
    formats: list[str] = field(default_factory=list)
    adopted: list[str] = field(default_factory=list)  # rows that keep the provenance they had in another store
    placed: list[str] = field(default_factory=list)  # stored turns that it gave a workspace


@dataclass(frozen=True, slots=True)
class Undoing:
    """What taking back an import removes."""

    entry: Import
    memories: set[str]
    turns: set[str]
    log: set[str]
    muted: set[str]  # other turns, which a correction in it may have muted


def record(owner: OwnerMemory, entry: Import, *, is_empty: bool = False) -> None:
    with owner.writing() as tx:
        others = [each for each in owner.cached_state(_IMPORTS) or () if each["id"] != entry.id]
        put_state(tx, _IMPORTS, others[-IMPORTS_KEPT:] + ([] if is_empty else [asdict(entry)]))


def last_time(owner: OwnerMemory) -> float:
    """Return when the last import that can be taken back began, or 0."""
    return float(imports[-1]["time"]) if (imports := owner.state(_IMPORTS)) else 0


def plan(owner: OwnerMemory) -> Undoing:
    with owner.reading() as reader:
        return _plan(owner, reader)


def _plan(owner: OwnerMemory, reader: Reader) -> Undoing:
    if not (imports := owner.cached_state(_IMPORTS)):
        raise NotFound("There is no import to take back.")
    entry = Import(**imports[-1])
    adopted = set(entry.adopted)

    def is_its(row: Memory | Turn | Candidate) -> bool:
        return row.provenance.import_id == entry.id or row.id in adopted

    its = {id: memory for id, memory in owner.catalog.memories.items() if is_its(memory)}
    # One that was corrected since is the history of the correction, and keeps a new import from reviving it.
    corrected = {each.supersedes for each in owner.catalog.memories.values() if each.id not in its}
    turns, muted = set(), set()
    for turn in reader.scan(TURNS):
        if is_its(turn):
            turns.add(turn.id)
        elif turn.silenced_by:
            muted.add(turn.id)
    memories = {id for id, memory in its.items() if memory.status == "active" or id not in corrected}
    return Undoing(entry, memories, turns, {each.id for each in reader.scan(CANDIDATES) if is_its(each)}, muted)


def carry_out(owner: OwnerMemory, undoing: Undoing, origin: str) -> None:
    with owner.writing() as tx:
        if undoing.memories:
            owner.before_change(owner)
        left = (each for each in owner.catalog.memories.values() if each.id not in undoing.memories)
        revived = [each for each in left if each.superseded_by in undoing.memories]
        for memory in revived:
            put_memory(tx, replace(memory, status="active", superseded_by=None))
        void, placed = {*undoing.memories, *(each.id for each in revived)}, set(undoing.entry.placed)
        for id in (undoing.muted | placed) - undoing.turns:
            if turn := tx.get(TURNS, id):
                turn = replace(turn, silenced_by=tuple(cause for cause in turn.silenced_by if cause not in void))
                update_turn(tx, turn.in_workspace("") if id in placed else turn)
        tx.delete(MEMORIES, undoing.memories)
        tx.delete(TURNS, undoing.turns)
        tx.delete(CANDIDATES, undoing.log)
        put_state(tx, _IMPORTS, [each for each in owner.cached_state(_IMPORTS) if each["id"] != undoing.entry.id])
        reason = f"memories: {len(undoing.memories)}, turns: {len(undoing.turns)}"
        put_act(tx, "undo-import", origin, reason=reason)
        tx.reset()
