"""Stores a request's rows now or, if the store cannot take them, later and in their order."""

import logging
from typing import NamedTuple

from gateway.core.errors import StoreUnavailable, WrongKey
from gateway.core.policy import Decision, decide
from gateway.core.records import ReplayRecord, Turn
from gateway.memory import replay, request_rows
from gateway.memory.clock import mend_future_dates
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.spool import Entry
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.memory.withdraw.meanwhile import Exposure
from gateway.store.rows import Reader

log = logging.getLogger(__name__)

_QUEUE_SECONDS = 0.1  # that a request waits for another thread to store the entries before its own


class Waiting(NamedTuple):
    """The rows that are not yet in the store, by id. A conversation goes on from them as from stored ones."""

    turns: dict[str, Turn]
    records: dict[str, ReplayRecord]


def save(services: Services, owner: OwnerMemory, entry: Entry, exposure: Exposure, *, is_away: bool) -> Decision:
    """Store the rows if the policy allows it. If they cannot be, put them in the spool and raise StoreUnavailable."""
    try:
        if is_away:  # finding that out again may take seconds
            raise StoreUnavailable("the store is away")
        store_waiting(services, owner, _QUEUE_SECONDS)
        return _store(services, owner, entry, exposure, durable=False)
    except StoreUnavailable as error:
        decision = _decide(services, owner, entry)
        if not (decision.on or services.policy.current().problem):
            return decision
        # After a change of key the file would be under the old one, and a home that has gone is not made again.
        services.spool.add(
            owner.name, entry, on_disk=not (isinstance(error, WrongKey) or services.store.engine.is_gone)
        )
        raise


def store_waiting(services: Services, owner: OwnerMemory, patience: float = -1) -> None:
    """Empty the owner's spool into the store, or raise StoreUnavailable."""
    spool = services.spool
    if not spool.names(owner.name):
        return
    if not spool.draining[owner.name].acquire(timeout=patience):
        raise StoreUnavailable("earlier turns still wait to be stored")
    try:
        while entries := list(spool.entries(owner.name)):
            for name, entry in entries:
                try:
                    _store(services, owner, entry, Exposure(entry.rows.store_seq, entry.rows.seen), durable=True)
                except StoreUnavailable:
                    raise
                except Exception as error:  # it would fail for ever, and hold up all the others
                    log.error("A turn that waited could not be stored: %s", type(error).__name__)
                spool.remove(owner.name, name)
    finally:
        spool.draining[owner.name].release()


def store_all_waiting(services: Services) -> None:
    """Do every owner's, and raise the first failure at the end."""
    failures = []
    for name in services.spool.owners():
        try:
            store_waiting(services, services.owners.get(name))
        except StoreUnavailable as error:
            failures.append(error)
    if failures:
        raise failures[0]


def waiting(services: Services, owner: OwnerMemory) -> list[Entry]:
    """Read the spool. Do so before the store is read, or an entry could move between the two unseen."""
    return [entry for _, entry in services.spool.entries(owner.name)]


def as_stored(owner: OwnerMemory, reader: Reader, entries: list[Entry]) -> Waiting:
    found = Waiting({}, {})
    if not entries:
        return found
    tombstones = Exposure(min(entry.rows.store_seq for entry in entries), ()).tombstones(reader)
    erased = EraseFilter({each.id for each in tombstones})
    for rows in (entry.rows.scrubbed(erased) if tombstones else entry.rows for entry in entries):
        if rows.target:
            found.turns[rows.target.turn.id] = rows.target.turn
        for record in replay.identified(owner, rows.replay_record, rows.provider_state, rows.provider_state_ids):
            found.records.pop(replay.unfinished_id(owner, record), None)
            found.records[record.id] = record
    return found


def _store(services: Services, owner: OwnerMemory, entry: Entry, exposure: Exposure, *, durable: bool) -> Decision:
    owner.refresh()  # an exclusion may have come through another process
    decision = _decide(services, owner, entry)
    if services.policy.current().problem:
        raise StoreUnavailable("the policy file is broken, so there is no telling whether the turn may be stored")
    if decision.on:
        rows = entry.rows.without_changes_to_memory() if decision.read_only else entry.rows
        if rows.target and not durable:  # one that has waited is no witness of the time
            mend_future_dates(owner, rows.time)
        request_rows.store(owner, rows, exposure, services.settings.current().store.max_receipts, durable=durable)
    return decision


def _decide(services: Services, owner: OwnerMemory, entry: Entry) -> Decision:
    return decide(services.policy_for(owner), entry.sessions, entry.places, header=entry.header, granted=entry.granted)
