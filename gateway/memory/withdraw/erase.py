"""The one change that cannot be undone: `plan` finds what would go, and `carry_out` removes every copy."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from gateway.core.errors import BadInput, GatewayError
from gateway.core.records import EVERYTHING, Candidate, Memory, Tombstone, Turn, new_id
from gateway.memory import lookup
from gateway.memory.cards import put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.withdraw.claims import Claim
from gateway.memory.withdraw.erase_filter import EraseFilter, fold
from gateway.memory.withdraw.silencing import Silencer
from gateway.memory.withdraw.tombstones import digest_of
from gateway.memory.write.changes import Draft
from gateway.store.rewriting import compact
from gateway.store.rows import Reader, Writer
from gateway.store.tables import CANDIDATES, MEMORIES, RECEIPTS, REPLAY_RECORDS, TOMBSTONES, TURNS, Table

OUT_OF_REACH = (
    "backups and exports that were written earlier",
    "the git history of a linked file",
    "the client's own transcript, which it sends again if that conversation goes on",
    "whatever the provider keeps",
    "a paraphrase in other words",
)
OUT_OF_REACH_WHEN_SHARED = "PostgreSQL's write-ahead log, replicas, backups and freed pages"
_QUOTING: tuple[Table[Any], ...] = (CANDIDATES, RECEIPTS, REPLAY_RECORDS)
_IN_ORDER: tuple[Table[Any], ...] = (MEMORIES, TURNS, *_QUOTING)


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Give one of the first four."""

    ids: tuple[str, ...] = ()  # of memories or turns; a start of one will do
    session: str | None = None
    before: float | None = None
    text: str | None = None
    turns_only: bool = False  # with `session` or `before`: the memories stay


@dataclass(slots=True)
class Plan:
    erase_filter: EraseFilter
    seq: int  # what was written after this is looked at again when the plan is carried out
    memories: list[Memory] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    muted: dict[str, str] = field(default_factory=dict)  # turns that only echo a memory, with its id
    quoting: dict[str, list[str]] = field(default_factory=dict)  # ids, by table

    def counts(self) -> dict[str, int]:
        quoting = {name: len(ids) for name, ids in self.quoting.items()}
        return _named({MEMORIES.name: len(self.memories), TURNS.name: len(self.turns), **quoting})


@dataclass(frozen=True, slots=True)
class Erased:
    counts: dict[str, int]
    problems: list[str]  # copies that may be left; the same erase again retries them
    out_of_reach: list[str]


def plan(owner: OwnerMemory, selection: Selection) -> Plan:
    """Find all that the selection would remove, and change nothing."""
    given = (selection.ids or None, selection.session, selection.before, selection.text)
    if sum(each is not None for each in given) != 1:
        raise BadInput("Say what to erase with one of: ids, --session, --before, --text.")
    if any(each is not None and not fold(each) for each in (selection.session, selection.text)):
        raise BadInput("The text or name to erase is empty.")
    if selection.turns_only and selection.session is None and selection.before is None:
        raise BadInput("--turns-only goes with --session or --before.")
    erase_filter = EraseFilter(literal=fold(selection.text or ""), session=(selection.session or "").strip().casefold())
    with owner.reading() as reader:
        found = Plan(erase_filter, owner.catalog.version.seq)
        for id in selection.ids:
            _add_by_id(owner, reader, found, id)
        if selection.before is not None:
            _add_older(owner, reader, found, selection.before, turns_only=selection.turns_only)
        else:
            _take(found, filter(erase_filter.takes, owner.memories()))
            _take(found, filter(erase_filter.takes, reader.scan(TURNS)))
        if selection.session is not None and not selection.turns_only:
            # A `/memory` command leaves no turn, but its candidate has the time of the memory that it made.
            attempts = (each for each in reader.scan(CANDIDATES) if erase_filter.of_session(each.sessions))
            made = {(id, attempt.time) for attempt in attempts for id in attempt.ids}
            _take(found, (m for m in owner.memories() if m.source_turn in erase_filter.ids or (m.id, m.time) in made))
        if selection.ids or selection.session is not None:
            _add_repetitions(reader, found, of_memories=not selection.ids)  # by id, the index has found those
        for table in _QUOTING:
            found.quoting[table.name] = [each.id for each in reader.scan(table) if erase_filter.scrub(each) is not each]
    return found


def carry_out(services: Services, owner: OwnerMemory, plan: Plan, origin: str) -> Erased:
    """Erase from the store in one transaction, and then from the files. Safe to interrupt, and to run again."""
    counts: Counter[str] = Counter()
    with owner.writing() as tx:
        planned = {MEMORIES.name: [each.id for each in plan.memories], TURNS.name: [each.id for each in plan.turns]}
        planned |= plan.quoting
        for table in _IN_ORDER:
            records: dict[str, Any] = tx.get_many(table, planned[table.name])
            records |= {record.id: record for record, _ in tx.changed(table, plan.seq)}
            counts[table.name] = _erase_rows(owner, tx, table, records.values(), plan.erase_filter)
        for id, turn in tx.get_many(TURNS, plan.muted).items():
            put_turn(tx, replace(turn, silenced_by=(*turn.silenced_by, plan.muted[id])))
        if counts.total():
            summary = ", ".join(f"{name}: {count}" for name, count in _named(counts).items() if count)
            entry = Candidate(
                id=new_id("c"), time=time.time(), action="erase", origin=origin, outcome="applied", reason=summary
            )
            tx.put(CANDIDATES, entry, lookup=entry.outcome)
    problems = []
    for files in services.derived_files:
        try:
            problems += files.erase(owner, plan.erase_filter)
        except (OSError, GatewayError) as error:
            problems.append(str(error))
    try:
        compact(owner.store)
    except GatewayError as error:
        problems.append(str(error))
    return Erased(_named(counts), problems, [*OUT_OF_REACH, *[OUT_OF_REACH_WHEN_SHARED] * services.is_shared])


def _take(found: Plan, records: Iterable[Memory | Turn]) -> None:
    for record in records:
        if record.id not in found.erase_filter.ids:
            found.erase_filter.add(record)
            (found.memories if isinstance(record, Memory) else found.turns).append(record)  # type: ignore[arg-type]


def _add_by_id(owner: OwnerMemory, reader: Reader, found: Plan, id: str) -> None:
    """Add a turn to the plan, or a memory with its versions and the turns that stated one."""
    if reader.get(TOMBSTONES, id):  # an earlier erase may not have reached every copy
        found.erase_filter.ids.add(id)
        return
    record = lookup.record(owner, id, EVERYTHING)
    if isinstance(record, Turn):
        _take(found, [record])
        return
    for version in lookup.history(owner, record):
        silencer, claim = Silencer(owner, reader, {}), Claim.of(version.content)
        silencer.silence(version, claim)
        _take(found, [version])
        for turn in silencer.changed.values():
            if turn.id == version.source_turn or claim.stated_in(turn):
                _take(found, [turn])
            else:
                found.muted[turn.id] = version.id


def _add_older(owner: OwnerMemory, reader: Reader, found: Plan, before: float, *, turns_only: bool) -> None:
    _take(found, reader.scan(TURNS, newest_first=True, after=(before, "")))
    if not turns_only:
        _take(found, (each for each in owner.memories() if max(each.time, each.confirmed) < before))
        found.erase_filter.ids.update(
            each.id for each in reader.scan(CANDIDATES, newest_first=True, after=(before, ""))
        )


def _add_repetitions(reader: Reader, found: Plan, *, of_memories: bool) -> None:
    """Add the turns whose model was shown an erased record, and whose reply said it again."""
    erased = {turn.id: [turn.words, turn.reply] for turn in found.turns}
    erased |= {memory.id: [memory.content] for memory in found.memories if of_memories}
    claim_of = cache(Claim.of)
    for turn in reader.scan(TURNS) if erased else ():
        claims = (claim_of(text) for id in turn.shown for text in erased.get(id, ()) if text)
        if any(claim.repeated_in(turn.reply) for claim in claims):
            _take(found, [turn])


def _erase_rows(
    owner: OwnerMemory, tx: Writer, table: Table[Any], records: Iterable[Any], erase_filter: EraseFilter
) -> int:
    count, now = 0, time.time()
    for record in records:
        if (left := erase_filter.scrub(record)) is record:
            continue
        count += 1
        if left is None:
            tx.delete(table, [record.id])
        else:
            tx.put(table, left, lookup=left.outcome if isinstance(left, Candidate) else None)
        digest = _digest(owner, record, erase_filter)
        tx.put(TOMBSTONES, Tombstone(id=record.id, time=now, digest=digest), lookup=digest)
    return count


def _digest(owner: OwnerMemory, record: Any, erase_filter: EraseFilter) -> str:
    if isinstance(record, Candidate) and erase_filter.in_text([record.text]):  # it may never have become a memory
        return digest_of(owner, Draft(content=record.text))
    return digest_of(owner, record) if isinstance(record, Memory | Turn) else ""


def _named(counts: dict[str, int]) -> dict[str, int]:
    return {"replay_records" if name == REPLAY_RECORDS.name else name: count for name, count in counts.items()}
