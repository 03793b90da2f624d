"""The packs that the gateway writes by itself: each day's snapshot, and what a restore replaced."""

import logging
import time
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from gateway.ground.errors import GatewayError
from gateway.ground.home import Home
from gateway.ground.records import Candidate, new_id
from gateway.ground.validation import local_day
from gateway.memory.copies import Copies
from gateway.memory.gone import Gone
from gateway.memory.space import Space
from gateway.store.rewriting import Row
from gateway.store.tables import MEMORIES
from gateway.transfer import packs
from gateway.transfer.packs import Header, Secrets
from gateway.transfer.places import locked

log = logging.getLogger(__name__)


class Snapshots(Copies):
    def __init__(self, home: Home, *, daily: bool) -> None:
        self._home = home
        self._daily = daily

    def before_change(self, space: Space) -> None:
        path = snapshot_folder(self._home, space.owner) / f"{local_day(time.time())}.snapshot"
        try:
            if self._daily and not path.exists():
                write_snapshot(space, path)
        except OSError as error:
            log.error("Today's snapshot could not be written to %s: %s", path, error.strerror)

    def erase(self, space: Space, gone: Gone) -> list[str]:
        problems = []
        for folder in filter(Path.exists, (snapshot_folder(self._home, space.owner), replaced_folder(self._home))):
            with locked(folder):
                for path in packs_in(folder):
                    try:
                        _clean(path, Secrets(space.store.seal), space.owner, deepcopy(gone))
                    except (OSError, GatewayError) as error:
                        problems.append(f"{path} could not be cleaned, so delete it ({error})")
        return problems


def snapshot_folder(home: Home, owner: str) -> Path:
    return home.of_owner(owner) / "snapshots"


def replaced_folder(home: Home) -> Path:
    """It holds every owner's rows."""
    return home.path / "replaced"


def path_for_replaced(folder: Path, suffix: str) -> Path:
    return folder / f"{new_id(time.strftime('before-restore_%Y-%m-%d_%H-%M-%S'))}.{suffix}"


def packs_in(folder: Path) -> list[Path]:
    """Also removes the half-written files that a crash left, since nothing could read or clean them."""
    for path in folder.glob(".*.tmp"):
        path.unlink(missing_ok=True)
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def write_snapshot(space: Space, path: Path) -> None:
    """Call it inside a transaction, so that no erase can come between the reading and the writing."""
    rows = (Row(space.owner, MEMORIES, memory) for memory in list(space.catalog.memories.values()))
    header = Header(memory_gateway="snapshot", time=time.time(), owner=space.owner)
    packs.write(path, header, rows, Secrets(space.store.seal))


def without(rows: Iterable[Row], gone: dict[str, Gone]) -> Iterator[Row]:
    """`gone` is by owner."""
    for row in rows:
        left = gone[row.owner].left_of(row.record) if row.owner in gone else row.record
        if left is row.record:
            yield row
        elif left is not None:
            yield replace(row, record=left, lookup=left.outcome if isinstance(left, Candidate) else row.lookup)


def _clean(path: Path, secrets: Secrets, owner: str, gone: Gone) -> None:
    _, rows = packs.read(path, secrets)
    if any(row.owner == owner and gone.left_of(row.record) is not row.record for row in rows):
        header, rows = packs.read(path, secrets)
        packs.write(path, header, without(rows, {owner: gone}), secrets)
