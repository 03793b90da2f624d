"""One owner's `files/`: where each place's file is, and what it held when it was last synced."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from gateway.ground import jsonio
from gateway.ground.home import write_atomically
from gateway.memory import workspaces
from gateway.memory.space import Space
from gateway.transfer.file_edits import Synced
from gateway.transfer.places import GLOBAL, USER, Place

IN_PROJECT = Path(".memory-gateway", "memory.jsonl")

Stamp = tuple[int, int, int, int] | None


def stamp_of(path: Path) -> Stamp:
    """Differs after any edit. None for a file that is not there."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Folder:
    """Links are kept here and not in the store, so that no backup or import can name a file to open."""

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

    def linked(self, space: Space) -> dict[Place, Path]:
        return {
            Place("workspace", workspaces.resolve(space, root, "")): Path(root, IN_PROJECT) for root in self.links()
        }

    def own_file(self, place: Place) -> Path:
        return self.path / f"{place.name}.jsonl"

    def files(self, space: Space, places: set[Place]) -> dict[Place, Path]:
        """For those places, the two that everyone has, and all that are linked."""
        own = {} if self.linked_only else {place: self.own_file(place) for place in (USER, GLOBAL, *places)}
        return own | self.linked(space)

    def recorded_places(self) -> set[Place]:
        """Also those that have no memory left."""
        places = set()
        for record in self.records.glob("*.json"):
            with suppress(OSError, ValueError, TypeError), record.open("rb") as file:
                places.add(Place(*json.loads(file.readline())))
        return places

    def synced(self, path: Path) -> Synced:
        """Without the record, every line counts as an edit and none as removed."""
        with suppress(OSError, ValueError, IndexError):
            return dict(jsonio.loads(self._record_of(path).read_bytes().splitlines()[1]))
        return {}

    def set_synced(self, place: Place, path: Path, synced: Synced) -> None:
        data = jsonio.dumps((place.scope, place.workspace)) + b"\n" + jsonio.dumps(synced)
        write_atomically(self._record_of(path), data)

    def drop_record(self, path: Path) -> None:
        self._record_of(path).unlink(missing_ok=True)

    def back_up(self, place: Place, data: bytes) -> Path | None:
        """One copy for each content. An encrypted home holds none."""
        if self.linked_only or not data:
            return None
        copy = self.path / "broken" / f"{place.name}.{hashlib.sha256(data).hexdigest()[:10]}.jsonl"
        if not copy.exists():
            write_atomically(copy, data)
        return copy

    def _record_of(self, path: Path) -> Path:
        # A home that is moved keeps its records.
        name = path.name if path.parent == self.path else str(path)
        return self.records / f"{hashlib.sha256(jsonio.encode(name)).hexdigest()[:16]}.json"
