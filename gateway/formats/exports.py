"""`export`, in each of its forms, and reading the lossless one back."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from gateway.backup import packs
from gateway.core.pacing import batches
from gateway.core.records import Candidate, Memory, State, Turn, View
from gateway.core.validation import describe
from gateway.formats import bundle
from gateway.formats.intake import Intake
from gateway.formats.messages import as_messages
from gateway.memory import lookup
from gateway.memory.caches import newest_version
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.memory.withdraw.tombstones import is_erased
from gateway.memory.workspaces import ALIASES, JOINS, MERGED, ROOTS
from gateway.memory.write.changes import Draft
from gateway.memory.write.redact import redact
from gateway.store.rewriting import Row
from gateway.store.tables import CANDIDATES, MEMORIES, STATE, TOMBSTONES, TURNS

Form = Literal["bundle", "json", "markdown", "md", "messages", "everything"]

_PREFIX = {MEMORIES.name: "m", TURNS.name: "t", CANDIDATES.name: "c"}
_STATE_SHAPES: dict[str, type] = {ROOTS: list[str], **dict.fromkeys((ALIASES, MERGED, JOINS), dict[str, str])}


def export(owner: OwnerMemory, form: Form, view: View, exclusions: packs.Exclusions | None = None) -> Iterator[bytes]:
    """Yield an export of the store as it stood at the start. Replay records and receipts are never exported."""
    if form not in ("messages", "everything"):
        yield bundle.render(lookup.in_use(owner, view), form, dict(owner.catalog.memories)).encode()
        return
    with owner.store.reading(owner.name, snapshot=True) as reader:
        memories = filter(view.sees_memory, reader.scan(MEMORIES))
        turns = filter(view.sees_turn, reader.scan(TURNS))
        if form == "messages":
            yield from as_messages(turns)
        else:
            log = (each for each in reader.scan(CANDIDATES) if view.all_memories or view.is_here(each.workspace))
            names = reader.get_many(STATE, _STATE_SHAPES).values() if view.all_memories else ()
            tables: Any = ((STATE, names), (MEMORIES, memories), (TURNS, turns), (CANDIDATES, log))
            rows = (Row("", table, record) for table, records in tables for record in records)
            yield from packs.as_lines(
                packs.Header(memory_gateway="export", time=time.time(), exclusions=exclusions), rows
            )


def import_everything(intake: Intake, values: Iterable[tuple[str, Any]]) -> None:
    """Import a lossless export, given the lines after its header."""
    for kind, group in groupby(_records(intake, values), key=lambda each: type(each[1])):
        if kind is Memory:
            intake.add_memories(placed := list(group), "import")
            versions = {memory.id: memory for _, memory in placed}
            withdrawn = (each for each in versions.values() if each.status in ("superseded", "forgotten"))
            intake.follow_corrections({each.id: newest_version(versions, each).id for each in withdrawn})
        elif kind is Turn:
            intake.add_turns(turn for _, turn in group)
        elif not intake.dry_run:
            for batch in batches((record for _, record in group), lambda record: 0):
                (_add_names if kind is State else _add_log)(intake.owner, batch)


def _records(intake: Intake, values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    has_ended = False
    for place, value in values:
        if has_ended := value == {"end": True}:
            continue
        try:
            yield place, _checked(packs.parse_row(value))
        except ValidationError as error:
            intake.skip(place, describe(error))
        except (KeyError, TypeError):
            intake.skip(place, "it is not a line of an export")
        except ValueError as error:
            intake.skip(place, error)
    if not has_ended:
        intake.skip("the end of the file", "it is missing, so the export was cut short")


def _checked(row: Row) -> Any:
    record = row.record
    if isinstance(record, State):
        TypeAdapter(_STATE_SHAPES[record.id]).validate_python(record.value)
    else:
        bundle.require_sound(record, _PREFIX[row.table.name])
    return record


def _add_names(owner: OwnerMemory, states: list[State]) -> None:
    with owner.writing() as tx:
        for state in states:
            own = owner.catalog.state.get(state.id)
            merged = sorted({*state.value, *(own or ())}) if state.id == ROOTS else {**state.value, **(own or {})}
            if merged != own:
                put_state(tx, state.id, merged)


def _add_log(owner: OwnerMemory, candidates: list[Candidate]) -> None:
    with owner.writing() as tx:
        known = tx.get_many(CANDIDATES, (each.id for each in candidates))
        for candidate in (each for each in candidates if each.id not in known):
            erased = EraseFilter(set(tx.get_many(TOMBSTONES, (candidate.id, *candidate.ids))))
            if is_erased(owner, tx, Draft(content=candidate.text)):
                erased.ids.add(candidate.id)
            left = erased.scrub(replace(candidate, text=redact(candidate.text)))
            tx.put(CANDIDATES, left, lookup=left.outcome)
