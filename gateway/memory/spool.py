"""Where a request's rows wait while the store cannot take them: a sealed file each, or RAM if the disk is full."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from gateway.core import jsonio
from gateway.core.errors import GatewayError, WrongKey
from gateway.core.home import Home, write_atomically
from gateway.core.records import new_id
from gateway.memory.derived_files import DerivedFiles
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.request_rows import RequestRows
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.store.sealing import Seal

log = logging.getLogger(__name__)

MOST_ENTRIES = 10_000  # for each owner
MOST_BYTES = 2**28


class SpoolFull(GatewayError):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """The rows, with what the policy needs to judge them again."""

    rows: RequestRows
    sessions: tuple[str, ...]
    places: tuple[str, ...]  # the workspace and its folders
    header: str | None = None
    granted: bool = False


class Spool(DerivedFiles):
    """An entry's name gives its place in the queue."""

    def __init__(self, home: Home, seal: Seal) -> None:
        self._folder = home.path / "spool"
        self._seal = seal
        self._in_ram: defaultdict[str, dict[str, bytes]] = defaultdict(dict)  # by owner and name
        self._parsed: dict[tuple[str, str], tuple[int, Entry]] = {}  # with the file's inode
        self.draining: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)  # by owner

    def owners(self) -> list[str]:
        """Return the owners who have entries."""
        names = {*self._in_ram, *(each.name for each in _listed(self._folder))}
        return sorted(filter(self.names, names))

    def names(self, owner: str) -> list[str]:
        return sorted({*self._in_ram[owner], *(each.name for each in _listed(self._folder / owner))})

    def entries(self, owner: str) -> Iterator[tuple[str, Entry]]:
        """Yield the entries, the oldest first, without any that cannot be read."""
        for name in self.names(owner):
            with suppress(OSError, ValueError, WrongKey):  # another process may just have stored it
                yield name, self._read(owner, name)

    def add(self, owner: str, entry: Entry, *, on_disk: bool = True) -> None:
        data, names = jsonio.dumps(entry), self.names(owner)
        if len(names) >= MOST_ENTRIES or len(data) + sum(int(name.split("-")[1]) for name in names) > MOST_BYTES:
            raise SpoolFull("too many turns wait to be stored, so this one is lost")
        name = f"{time.time_ns():020}-{len(data)}-{new_id('w')}"
        with suppress(OSError):
            if on_disk:
                self._write(owner, name, data, self._seal)
                return
        self._in_ram[owner][name] = data

    def remove(self, owner: str, name: str) -> None:
        self._parsed.pop((owner, name), None)
        if self._in_ram[owner].pop(name, None) is None:
            (self._folder / owner / name).unlink(missing_ok=True)

    def erase(self, owner: OwnerMemory, erased: EraseFilter) -> list[str]:
        """Clean what could not be stored before the erase. A reply to an erased row cannot be judged later, so goes."""
        folder, unread = self._folder / owner.name, set(self.names(owner.name))
        for path in folder.glob(".*.tmp"):  # half written, before a crash
            path.unlink(missing_ok=True)
        for name, entry in self.entries(owner.name):
            unread.discard(name)
            rows = entry.rows if erased.ids.isdisjoint(entry.rows.seen) else entry.rows.without_reply()
            if (rows := rows.scrubbed(erased)) != entry.rows:
                self._write(owner.name, name, jsonio.dumps(replace(entry, rows=rows)), self._seal)
                self._in_ram[owner.name].pop(name, None)
        return [f"{folder / name} could not be cleaned, so delete it" for name in unread if (folder / name).exists()]

    def reseal(self, new: Seal) -> None:
        for owner in self.owners():
            for name, entry in self.entries(owner):
                self._write(owner, name, jsonio.dumps(entry), new)

    def _read(self, owner: str, name: str) -> Entry:
        if (data := self._in_ram[owner].get(name)) is not None:
            return _parse(data)
        path = self._folder / owner / name
        stamp = path.stat().st_ino  # a cleaned entry is a new file
        if self._parsed.get((owner, name), (None,))[0] != stamp:
            self._parsed[owner, name] = stamp, _parse(self._seal.open(path.read_bytes(), f"spool/{owner}/{name}"))
        return self._parsed[owner, name][1]

    def _write(self, owner: str, name: str, data: bytes, seal: Seal) -> None:
        write_atomically(self._folder / owner / name, seal.close(data, f"spool/{owner}/{name}"))


def _listed(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [each for each in folder.iterdir() if not each.name.startswith(".")]
    return []


def _parse(data: bytes) -> Entry:
    return _adapter().validate_python(jsonio.loads(data))


@cache
def _adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)
