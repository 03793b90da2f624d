"""Writing a backup of the whole store, and bringing back a backup or a snapshot."""

import operator
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from gateway.backup import packs, snapshots
from gateway.backup.packs import Exclusions, Header, Secrets
from gateway.core.errors import BadInput, StoreUnavailable
from gateway.core.records import DEFAULT_OWNER, Memory, Tombstone, Turn
from gateway.files.sync import FileSync
from gateway.memory.keyring import check_owner_name
from gateway.memory.pauses import PAUSES
from gateway.memory.saving import store_all_waiting
from gateway.memory.services import OWN_LISTS, Services
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.memory.withdraw.tombstones import keyed_digest_of
from gateway.memory.write import rollback
from gateway.store import rewriting
from gateway.store.credentials import all_credentials
from gateway.store.rewriting import Row, Whole
from gateway.store.sealing import KEY_BYTES
from gateway.store.tables import MEMORIES, STATE, TOMBSTONES, TURNS


@dataclass(frozen=True, slots=True)
class Restored:
    kind: str
    time: float  # when the file was written
    memories: int  # in every version
    turns: int
    left_out: int  # because they have been erased since
    saved: str  # the file that holds what was replaced
    excluded: tuple[str, ...] = ()  # the backup's exclusions, which the policy now has


def back_up(services: Services, path: Path, passphrase: str | None = None) -> Counter[str]:
    """Write a backup, and return the number of rows by table."""
    with suppress(StoreUnavailable):  # a locked store can still be read
        store_all_waiting(services)
    with rewriting.frozen(services.store) as whole:
        return _write(services, whole, path, passphrase)


def restore(services: Services, path: Path, passphrase: str | None = None, owner: str | None = None) -> Restored:
    """Restore a backup or a snapshot. Nothing changes unless the whole file can be read."""
    secrets = Secrets(services.store.seal, passphrase)
    header, rows = packs.read(path, secrets)
    if header.memory_gateway == "snapshot":
        memories = [row.record for row in rows if row.table is MEMORIES]
        return _restore_snapshot(services, header, memories, check_owner_name(owner or header.owner or DEFAULT_OWNER))
    if owner is not None:
        raise BadInput("A backup holds every owner, so --owner does not go with it.")
    if header.memory_gateway != "backup" or len(header.hash_key or "") != 2 * KEY_BYTES:
        raise BadInput(f"{path} is not a backup or a snapshot. For other files there is `import`.")
    owners = {check_owner_name(row.owner) for row in rows} | set(services.store.owners())
    if header.exclusions:
        services.policy.change(header.exclusions.added_to)
    with ExitStack() as stack:
        for each in () if services.is_shared else sorted(owners):
            stack.enter_context(FileSync(services, services.owners.get(each)).store_replaced())
        restored = _restore_backup(services, header, path, secrets)
    for each in owners:
        services.update_derived_files(services.owners.get(each))
    return replace(restored, excluded=header.exclusions.entries if header.exclusions else ())


def _write(services: Services, whole: Whole, path: Path, passphrase: str | None) -> Counter[str]:
    store = services.store
    header = Header(
        memory_gateway="backup",
        time=time.time(),
        hash_key=store.hash_key.hex(),
        credentials=all_credentials(store),
        exclusions=Exclusions.of(services.policy.current()),
    )
    counts: Counter[str] = Counter()
    packs.write(path, header, _counted(whole.rows(), counts), Secrets(store.seal, passphrase))
    return counts


def _counted(rows: Iterable[Row], counts: Counter[str]) -> Iterator[Row]:
    for row in rows:
        counts[row.table.name] += 1
        yield row


def _restore_snapshot(services: Services, header: Header, memories: list[Memory], owner_name: str) -> Restored:
    owner = services.owners.get(owner_name)
    saved = snapshots.path_for_replaced(snapshots.snapshot_folder(services.home, owner_name), "snapshot")
    services.update_derived_files(owner)
    count = rollback.roll_back(owner, memories, lambda: snapshots.write_snapshot(owner, saved))
    services.update_derived_files(owner)
    return Restored("snapshot", header.time, count, 0, len(memories) - count, str(saved))


def _restore_backup(services: Services, header: Header, path: Path, secrets: Secrets) -> Restored:
    store, hash_key = services.store, bytes.fromhex(header.hash_key or "")
    saved = snapshots.path_for_replaced(snapshots.replaced_folder(services.home), "backup")
    counts: Counter[str] = Counter()
    with rewriting.locked(store) as whole:
        _write(services, whole, saved, None)
        stones = {owner: {each.id: each for each in whole.reader(owner).scan(TOMBSTONES)} for owner in store.owners()}
        left_out = _mark_erased(services, whole, packs.read(path, secrets)[1], stones, hash_key)
        erased = {owner: EraseFilter(set(found)) for owner, found in stones.items() if found}
        rows = _counted(snapshots.without(packs.read(path, secrets)[1], erased), counts)
        kept = (Row(owner, TOMBSTONES, each, each.digest) for owner in stones for each in stones[owner].values())
        revoked = {each.digest: each for each in all_credentials(store) if each.revoked}
        credentials = {each.digest: each for each in header.credentials or ()} | revoked
        whole.replace(chain(_still_off(whole, store.owners(), rows), kept), credentials.values(), hash_key)
    return Restored("backup", header.time, counts[MEMORIES.name], counts[TURNS.name], left_out, str(saved))


def _still_off(whole: Whole, owners: Iterable[str], rows: Iterable[Row]) -> Iterator[Row]:
    """Yield a backup's rows, with whatever the owners have switched off since. Reads the store when it is called."""
    now = {
        (owner, each.id): each for owner in owners for each in whole.reader(owner).get_many(STATE, _SWITCHES).values()
    }

    def merged() -> Iterator[Row]:
        for row in rows:
            if row.table is STATE and (state := now.get(key := (row.owner, row.record.id))):
                now[key] = replace(state, value=_SWITCHES[state.id](row.record.value, state.value))
            else:
                yield row
        yield from (Row(owner, STATE, state) for (owner, _), state in now.items())

    return merged()


def _narrower(then: dict[str, list[str]], now: dict[str, list[str]]) -> dict[str, list[str]]:
    """Combine two states of an owner's lists. Exclusions add up, and only what is allowed now stays allowed."""
    return {
        name: entries if name == "allow" else list(dict.fromkeys((*entries, *then.get(name, ()))))
        for name, entries in now.items()
    }


_SWITCHES: dict[str, Callable[[Any, Any], Any]] = {OWN_LISTS: _narrower, PAUSES: operator.or_}


def _mark_erased(
    services: Services, whole: Whole, rows: Iterable[Row], stones: dict[str, dict[str, Tombstone]], hash_key: bytes
) -> int:
    """Give each erased record of the backup a tombstone under the backup's hash key, and count them."""
    by_digest = {(owner, each.digest): each for owner in stones for each in stones[owner].values()}
    count = 0
    for row in rows:
        if not isinstance(record := row.record, Memory | Turn) or not stones.get(row.owner):
            continue
        stone = stones[row.owner].get(record.id)
        if stone is None:
            twin = by_digest.get((row.owner, keyed_digest_of(services.store.hash_key, row.owner, record)))
            # The same words, said again since or kept in another place, were not erased.
            if twin and record.time < twin.time and not whole.reader(row.owner).get(row.table, record.id):
                stone = twin
        if stone:
            count += 1
            digest = keyed_digest_of(hash_key, row.owner, record)
            stones[row.owner][record.id] = replace(stone, id=record.id, digest=digest)
    return count
