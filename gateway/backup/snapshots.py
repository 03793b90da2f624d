"""The packs that the gateway writes by itself: each day's snapshot, and what a restore replaced."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from gateway.backup import packs
from gateway.backup.packs import Header, Secrets
from gateway.core.errors import GatewayError
from gateway.core.home import Home, locked
from gateway.core.records import Candidate, Memory, Turn, new_id
from gateway.core.times import local_day
from gateway.memory import lookup
from gateway.memory.derived_files import DerivedFiles
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.store.rewriting import Row
from gateway.store.tables import MEMORIES

log = logging.getLogger(__name__)

DAYS_KEPT = 30  # the newest daily snapshots, which are never thinned


class Snapshots(DerivedFiles):
    def __init__(self, home: Home, *, daily: bool) -> None:
        self._home = home
        self._daily = daily
        self._grown: set[str] = set()  # the owners with a new snapshot

    def before_change(self, owner: OwnerMemory) -> None:
        path = snapshot_folder(self._home, owner.name) / f"{local_day(time.time())}.snapshot"
        try:
            if self._daily and not path.exists():
                write_snapshot(owner, path)
                self._grown.add(owner.name)
        except OSError as error:
            log.error("Today's snapshot could not be written to %s: %s", path, error.strerror)

    def catch_up(self, owner: OwnerMemory) -> list[str]:
        if owner.name in self._grown:
            self._grown.discard(owner.name)
            _thin(snapshot_folder(self._home, owner.name), Secrets(owner.store.seal))
        return []

    def erase(self, owner: OwnerMemory, erased: EraseFilter) -> list[str]:
        problems = []
        for folder in filter(Path.exists, (snapshot_folder(self._home, owner.name), replaced_folder(self._home))):
            with locked(folder):
                for path in packs_in(folder):
                    try:
                        _clean(path, Secrets(owner.store.seal), owner.name, _with_strays(path, owner, erased))
                    except (OSError, GatewayError) as error:
                        problems.append(f"{path} could not be cleaned, so delete it ({error})")
        return problems


def snapshot_folder(home: Home, owner: str) -> Path:
    return home.of_owner(owner) / "snapshots"


def replaced_folder(home: Home) -> Path:
    """Return the folder for what a restore replaced. Its files hold every owner's rows."""
    return home.path / "replaced"


def path_for_replaced(folder: Path, suffix: str) -> Path:
    return folder / f"{new_id(time.strftime('before-restore_%Y-%m-%d_%H-%M-%S'))}.{suffix}"


def packs_in(folder: Path) -> list[Path]:
    """List a folder's packs, and delete half-written ones that a crash left, which erase could not clean."""
    for path in folder.glob(".*.tmp"):
        path.unlink(missing_ok=True)
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def write_snapshot(owner: OwnerMemory, path: Path) -> None:
    """Write the memories to a pack. Call it inside a transaction, so that no erase can come in between."""
    rows = (Row(owner.name, MEMORIES, memory) for memory in list(owner.catalog.memories.values()))
    header = Header(memory_gateway="snapshot", time=time.time(), owner=owner.name)
    packs.write(path, header, rows, Secrets(owner.store.seal))


def without(rows: Iterable[Row], erased: dict[str, EraseFilter]) -> Iterator[Row]:
    """Yield the rows with erased text removed. `erased` holds a filter for each owner."""
    for row in rows:
        left = erased[row.owner].scrub(row.record) if row.owner in erased else row.record
        if left is row.record:
            yield row
        elif left is not None:
            yield replace(row, record=left, lookup=left.outcome if isinstance(left, Candidate) else row.lookup)


def _thin(folder: Path, secrets: Secrets) -> None:
    """Delete the older daily snapshots but for each month's first, unless one holds a memory that the newest lacks."""
    days = sorted(folder.glob("????-??-??.snapshot"))
    held = cache(lambda: {row.record.id for row in packs.read(days[-1], secrets)[1]})
    for path in (path for before, path in pairwise(days[:-DAYS_KEPT]) if before.name[:7] == path.name[:7]):
        with suppress(OSError, GatewayError), locked(folder):  # what cannot be read stays
            header, rows = packs.read(path, secrets)
            # The first release's manual promised to keep all that it wrote.
            if header.version > 1 and all(row.record.id in held() for row in rows):
                path.unlink()


def _with_strays(path: Path, owner: OwnerMemory, erased: EraseFilter) -> EraseFilter:
    """Return a filter that also takes the pack's repeats that the store lacks, to which no link has led."""
    wider, holders = deepcopy(erased), set()
    for row in packs.read(path, Secrets(owner.store.seal))[1] if erased.clues else ():
        if row.owner == owner.name and isinstance(record := row.record, Memory | Turn):
            texts = (record.words, record.reply) if isinstance(record, Turn) else (record.content,)
            holders |= {record.id} if erased.has_clue(texts) else set()
    wider.ids |= holders - lookup.records(owner, holders).keys()
    return wider


def _clean(path: Path, secrets: Secrets, owner: str, erased: EraseFilter) -> None:
    _, rows = packs.read(path, secrets)
    if any(row.owner == owner and erased.scrub(row.record) is not row.record for row in rows):
        header, rows = packs.read(path, secrets)
        packs.write(path, header, without(rows, {owner: erased}), secrets)
