"""The one change that cannot be undone: removes every copy of what a plan names."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from gateway.core.errors import GatewayError, StoreUnavailable
from gateway.core.records import Candidate, Memory, Receipt, Tombstone, Turn, new_id
from gateway.memory.cards import update_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.saving import store_waiting
from gateway.memory.services import Services
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.memory.withdraw.meanwhile import EXPIRED
from gateway.memory.withdraw.plan import QUOTING, Plan, Selection, follow_links, make_plan, named
from gateway.memory.withdraw.tombstones import digest_of, when_said
from gateway.memory.write.changes import Draft
from gateway.store.rewriting import compact
from gateway.store.rows import Writer
from gateway.store.tables import CANDIDATES, MEMORIES, TOMBSTONES, TURNS, Table

OUT_OF_REACH = (
    "backups and exports that were written earlier",
    "the git history of a linked file",
    "the client's own transcript, which it sends again if that conversation goes on",
    "whatever the provider keeps",
    "a paraphrase in other words",
)
OUT_OF_REACH_WHEN_SHARED = (
    "PostgreSQL's write-ahead log, replicas, backups and freed pages",
    "copies on other machines: what a restore replaced there, and turns that wait there to be stored",
)


@dataclass(frozen=True, slots=True)
class Erased:
    counts: dict[str, int]
    problems: list[str]  # copies that may be left; the same erase again retries them
    out_of_reach: list[str]


def preview(services: Services, owner: OwnerMemory, selection: Selection) -> Plan:
    """Find all that the selection would remove. Turns that wait to be stored are stored first, to be among it."""
    with suppress(StoreUnavailable):  # then the spool is cleaned like the other files
        store_waiting(services, owner)
    return make_plan(owner, selection)


def out_of_reach(services: Services) -> list[str]:
    return [*OUT_OF_REACH, *(OUT_OF_REACH_WHEN_SHARED if services.is_shared else ())]


def carry_out(services: Services, owner: OwnerMemory, plan: Plan, origin: str) -> Erased:
    """Erase from the store in one transaction, and then from the files. Safe to interrupt, and to run again."""
    counts: Counter[str] = Counter()
    entry = Candidate(id=new_id("c"), time=time.time(), action="erase", origin=origin, outcome="applied")
    if not _erase_from_store(owner, plan, counts, entry):
        # Rows came after the plan, and may echo it. Those that come from now on meet its tombstones.
        follow_links(owner, plan)
        _erase_from_store(owner, plan, counts, entry)
    problems = []
    for files in (services.spool, *services.derived_files):
        try:
            problems += files.erase(owner, plan.erase_filter)
        except (OSError, GatewayError) as error:
            problems.append(str(error))
    try:
        compact(owner.store)
    except GatewayError as error:
        problems.append(str(error))
    return Erased(named(counts), problems, out_of_reach(services))


def _erase_from_store(owner: OwnerMemory, plan: Plan, counts: Counter[str], entry: Candidate) -> bool:
    """Add to `counts`, and return whether nothing else was written since the plan."""
    planned = {MEMORIES.name: [each.id for each in plan.memories], TURNS.name: [each.id for each in plan.turns]}
    planned |= plan.quoting
    tables: tuple[Table[Any], ...] = (MEMORIES, TURNS, *QUOTING)
    with owner.writing() as tx:
        for table in tables:
            records: dict[str, Any] = tx.get_many(table, planned[table.name])
            records |= {record.id: record for record, _ in tx.changed(table, plan.seq)}
            counts[table.name] += _erase_rows(owner, tx, table, records.values(), plan)
        for id, turn in tx.get_many(TURNS, (*plan.muted, *plan.heirs)).items():
            causes = {*turn.silenced_by, *([plan.muted[id].cause] if id in plan.muted else ())}
            shown = {*turn.shown, *plan.heirs.get(id, ())}
            update_turn(tx, replace(turn, silenced_by=tuple(sorted(causes)), shown=tuple(sorted(shown))))
        if counts.total():
            summary = ", ".join(f"{name}: {count}" for name, count in named(counts).items() if count)
            tx.put(CANDIDATES, replace(entry, reason=summary), lookup=entry.outcome)
    return tx.version().seq == plan.seq


def _erase_rows(owner: OwnerMemory, tx: Writer, table: Table[Any], records: Iterable[Any], plan: Plan) -> int:
    count, now, extra = 0, time.time(), {EXPIRED: True} if plan.selection.is_retention else {}
    for record in records:
        if (left := plan.erase_filter.scrub(record)) is record:
            continue
        count += 1
        if left is None:
            tx.delete(table, [record.id])
            if isinstance(record, Memory | Turn) and record.id not in plan.taken:
                plan.select([record], "was selected")
        else:
            tx.put(table, left, lookup=left.outcome if isinstance(left, Candidate) else None)
        if not isinstance(left, Receipt):
            digest = _digest(owner, record, plan.erase_filter)
            tombstone = Tombstone(id=record.id, time=now, digest=digest, extra=extra | when_said(owner, record))
            tx.put(TOMBSTONES, tombstone, lookup=digest)
        elif record.sent and not left.sent:
            tx.put(TOMBSTONES, Tombstone(id=left.sent_id, time=now, digest="", extra=extra), lookup="")
    return count


def _digest(owner: OwnerMemory, record: Any, erase_filter: EraseFilter) -> str:
    if isinstance(record, Candidate) and erase_filter.in_text([record.text]):  # it may never have become a memory
        return digest_of(owner, Draft(content=record.text))
    return digest_of(owner, record) if isinstance(record, Memory | Turn) else ""
