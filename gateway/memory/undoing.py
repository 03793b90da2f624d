"""Finds the person's last change, and works out the steps that take it back."""

from collections.abc import Iterator
from dataclasses import dataclass

from gateway.core.errors import BadInput, NotFound
from gateway.core.records import Candidate, Memory, Turn
from gateway.memory import lookup
from gateway.memory.imports import undo as imports
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.changes import Change

_BY_HAND = ("cli", "api", "/memory")  # the origins of the person's changes that record no author
_OTHER_WAYS = {
    "erase": "An erase is for good.",
    "merge-workspace": "`memory-gateway workspace split` parts them again.",
    "split-workspace": "`memory-gateway workspace merge` joins them again.",
}
_BY_ID = "`memory-gateway log` gives its ids, for `forget` and `restore`."


@dataclass(frozen=True, slots=True)
class Undo:
    change: Candidate
    steps: tuple[Change, ...]
    dropped_in: Turn | None  # the turn whose last dropped statement stands again


def last_change(owner: OwnerMemory) -> Undo:
    """Return the latest change that has not been undone. It never passes over one that cannot be."""
    undone, imported = set(), imports.last_time(owner)
    for change in sorted(lookup.candidates(owner, outcome="applied"), key=_made_at, reverse=True):
        if _made_at(change) < imported:
            break
        if change.undoes:
            undone.add(change.undoes)
        elif change.id not in undone and _is_persons(change):
            return _undo_of(owner, change)
    if imported:
        raise BadInput("Your last change was an import. `memory-gateway import --undo` takes it back.")
    raise NotFound("You have made no change that is left to undo.")


def _made_at(change: Candidate) -> float:
    return change.approved or change.time


def _is_persons(change: Candidate) -> bool:
    if change.approved or change.provenance.author in ("person", "file"):
        return bool(change.ids)  # a pause changes no memory
    return not change.provenance.author and change.action != "undo-import" and change.origin in (*_BY_HAND, "snapshot")


def _undo_of(owner: OwnerMemory, change: Candidate) -> Undo:
    records = lookup.records(owner, (*change.ids, change.source_turn or ""))
    dropped_in = _dropped_in(change, records)
    steps = tuple(_steps(change, records))
    if not (steps or dropped_in):
        way = _OTHER_WAYS.get(change.action, _BY_ID)
        raise BadInput(f"Your last change ({change.action}) cannot be undone here. {way}")
    return Undo(change, steps, dropped_in)


def _dropped_in(change: Candidate, records: dict[str, Memory | Turn]) -> Turn | None:
    """A statement is dropped by `profile drop`, and by `profile keep` once it is saved."""
    turn = records.get(change.ids[0] if change.action == "drop" else change.source_turn or "")
    if not isinstance(turn, Turn) or not turn.dropped:
        return None
    was_kept = change.action == "write" and turn.words[turn.dropped[-1] :].startswith(change.text)
    return turn if change.action == "drop" or was_kept else None


def _steps(change: Candidate, records: dict[str, Memory | Turn]) -> Iterator[Change]:
    forgotten = {id for kind, id in change.effects if kind == "forgotten"}
    # What was set aside comes back first, since that by itself takes its other versions out of use.
    for kind, id in sorted(change.effects, key=lambda each: each[0] == "restored"):
        if (record := records.get(id)) is None:
            raise BadInput("Your last change cannot be undone, because part of it has been erased.")
        if _is_in_use(record) != (kind not in ("forgotten", "retired")) and kind != "restored":
            raise BadInput(f"Your last change cannot be undone, because {id} has changed since. {_BY_ID}")
        if kind == "added":
            yield Change(action="retract", targets=(id,))
        elif kind == "restored":
            yield Change(action="forget", targets=(id,))
        elif kind == "replaced":
            yield Change(action="restore", targets=_replaced_by(record, records))
        elif kind != "confirmed" and not (isinstance(record, Memory) and record.forgotten_with in forgotten):
            yield Change(action="restore", targets=(id,))


def _is_in_use(record: Memory | Turn) -> bool:
    return record.status == "active" if isinstance(record, Memory) else not record.silenced_by


def _replaced_by(new: Memory | Turn, records: dict[str, Memory | Turn]) -> tuple[str, ...]:
    """Restoring the version that it was made from brings back all the others that it replaced."""
    if isinstance(new, Memory) and new.supersedes and new.supersedes in records:
        return (new.supersedes,)
    return tuple(id for id, each in records.items() if isinstance(each, Memory) and each.superseded_by == new.id)
