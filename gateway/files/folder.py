"""One owner's `files/`: where each place's file is, and what it held when it was last synced."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from gateway.core import jsonio
from gateway.core.home import write_atomically
from gateway.core.records import ScopeKey
from gateway.files.edits import Synced
from gateway.memory import workspaces
from gateway.memory.owner_memory import OwnerMemory

IN_PROJECT = Path(".memory-gateway", "memory.jsonl")

Stamp = tuple[int, int, int, int] | None


def file_stem(key: ScopeKey) -> str:
    """Name a scope's file, safely on any system, whatever the workspace is called."""
    if key.scope != "workspace":
        return key.scope
    readable = re.sub(r"[^a-z0-9]+", "-", key.workspace.rpartition("/")[2].lower())[:40].strip("-")
    digest = hashlib.sha256(jsonio.encode(key.workspace)).hexdigest()[:10]
    return "-".join(filter(None, ("workspace", readable, digest)))


def stamp_of(path: Path) -> Stamp:
    """Return a value that changes with any edit of the file, or None if it is missing."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Folder:
    """The paths and sync records. Links are kept here, so that no backup or import can name a file to open."""

    def __init__(self, path: Path, *, linked_only: bool) -> None:
        self.path = path
        self.linked_only = linked_only
        self.records = path / ".sync"
        self._links_file = self.records / "links"
        self._links: tuple[Stamp, list[str]] = (None, [])

    def links(self) -> list[str]:
        """The project folders that hold their workspace's file."""
        if (stamp := stamp_of(self._links_file)) != self._links[0]:
            self._links = (stamp, jsonio.loads(self._links_file.read_bytes()) if stamp else [])
        return self._links[1]

    def set_links(self, roots: list[str]) -> None:
        write_atomically(self._links_file, jsonio.dumps(sorted(set(roots))))

    def linked(self, owner: OwnerMemory) -> dict[ScopeKey, Path]:
        return {
            ScopeKey("workspace", workspaces.resolve(owner, root, "")): Path(root, IN_PROJECT) for root in self.links()
        }

    def own_file(self, place: ScopeKey) -> Path:
        return self.path / f"{file_stem(place)}.jsonl"

    def files(self, owner: OwnerMemory, places: set[ScopeKey]) -> dict[ScopeKey, Path]:
        """Return the file of each given scope, of the user and global scopes, and of each linked project."""
        own = (
            {}
            if self.linked_only
            else {place: self.own_file(place) for place in (ScopeKey("user"), ScopeKey("global"), *places)}
        )
        return own | self.linked(owner)

    def recorded_places(self) -> set[ScopeKey]:
        """Return every scope that has been synced, including those with no memory left."""
        places = set()
        for record in self.records.glob("*.json"):
            with suppress(OSError, ValueError, TypeError), record.open("rb") as file:
                places.add(ScopeKey(*json.loads(file.readline())))
        return places

    def synced(self, path: Path) -> Synced:
        """Return the file's line fingerprints at its last sync, or nothing if there is no record."""
        with suppress(OSError, ValueError, IndexError):
            return dict(jsonio.loads(self._record_of(path).read_bytes().splitlines()[1]))
        return {}

    def stored(self, path: Path) -> Synced:
        """Return the store's line fingerprints at a linked file's last sync, which may differ from the file's."""
        with suppress(OSError, ValueError, IndexError):
            return dict(jsonio.loads(self._record_of(path).read_bytes().splitlines()[1:][-1]))
        return {}

    def set_synced(self, place: ScopeKey, path: Path, synced: Synced, stored: Synced | None = None) -> None:
        parts = ((place.scope, place.workspace), synced, *([] if stored is None else [stored]))
        record, data = self._record_of(path), b"\n".join(map(jsonio.dumps, parts))
        if not record.exists() or record.stat().st_size != len(data) or record.read_bytes() != data:
            write_atomically(record, data)

    def drop_record(self, path: Path) -> None:
        self._record_of(path).unlink(missing_ok=True)

    def back_up(self, place: ScopeKey, data: bytes) -> Path | None:
        """Keep a copy of a broken file, once for each content, unless the store is encrypted."""
        if self.linked_only or not data:
            return None
        copy = self.path / "broken" / f"{file_stem(place)}.{hashlib.sha256(data).hexdigest()[:10]}.jsonl"
        if not copy.exists():
            write_atomically(copy, data)
        return copy

    def _record_of(self, path: Path) -> Path:
        # A home that is moved keeps its records.
        name = path.name if path.parent == self.path else str(path)
        return self.records / f"{hashlib.sha256(jsonio.encode(name)).hexdigest()[:16]}.json"
