"""The search index on disk: sealed files, each a copy of the cards of a few thousand turns.

Turns are in order of their last change, so a turn can leave a stretch of that order but never enter it. A file's name
says which stretch it copies, and what was in it. So a file is current exactly while the store gives it the same name.
"""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from gateway.core import jsonio
from gateway.core.errors import StoreUnavailable, WrongKey
from gateway.core.home import locked, write_atomically
from gateway.core.records import TurnCard
from gateway.recall.keywords.batch import Batch
from gateway.recall.text.terms import TERMS_VERSION
from gateway.store.rows import Change, Reader, Stretch
from gateway.store.store import Store
from gateway.store.tables import TURNS

FORMAT = 2  # of a file and of the batch in it


class Segment(NamedTuple):
    audible: Batch
    muted: list[TurnCard]

    @classmethod
    def of(cls, turns: Iterable[tuple[TurnCard, bytes]]) -> "Segment":
        latest = {card.id: (card, terms) for card, terms in turns}.values()
        return cls(
            Batch.of(row for row in latest if not row[0].silenced), [card for card, _ in latest if card.silenced]
        )

    def pack(self) -> bytes:
        data = jsonio.dumps(list(map(tuple, self.muted))) + b"\n" + self.audible.pack()
        return data + _checksum(data)

    @classmethod
    def unpack(cls, packed: bytes) -> "Segment":
        if _checksum(data := memoryview(packed)[:-4]) != packed[-4:]:
            raise ValueError("its checksum is wrong")
        muted = packed[: packed.index(b"\n")]
        return cls(Batch.unpack(data[len(muted) + 1 :]), msgspec.convert(jsonio.loads(muted), list[TurnCard]))


class SegmentFiles:
    """One owner's. Without a folder, none are kept."""

    def __init__(self, store: Store, owner: str, folder: Path | None) -> None:
        self.store, self._owner, self.folder = store, owner, folder

    def current(self, reader: Reader) -> dict[Stretch, Path]:
        found = {}
        for path in self._paths():
            with suppress(ValueError):
                stretch = _stretch_of(path)
                if path == self._path(reader, stretch):
                    found[stretch] = path
        return found

    def read(self, path: Path) -> Segment | None:
        """Return None if it has gone meanwhile, or is damaged."""
        try:
            return Segment.unpack(self.store.seal.open(path.read_bytes(), self._place(path)))
        except (OSError, ValueError, WrongKey):
            return None

    def write(self, reader: Reader, stretch: Stretch, segment: Segment) -> None:
        """Keep it, unless one of its turns has changed since it was read. A failure only costs the next start time."""
        if self.folder is None:
            return
        packed, count = segment.pack(), len(segment.audible.facts.ids) + len(segment.muted)
        # The store is asked inside the lock, so that nothing from before an erase is written after it.
        with suppress(OSError, StoreUnavailable), locked(self.folder):
            self.store.check(reader.version())
            path = self._path(reader, stretch)
            if reader.outline(TURNS, stretch)[0] == count:
                write_atomically(path, self.store.seal.close(packed, self._place(path)), durable=False)

    def prune(self) -> None:
        """Delete the files that are not current."""
        if self.folder and self.folder.exists():
            with locked(self.folder), self.store.reading(self._owner) as reader:
                for path in {*self._paths()} - {*self.current(reader).values()}:
                    path.unlink()

    def _paths(self) -> list[Path]:
        """List the files, with any that a crash has left half written."""
        return list(self.folder.glob("*.segment*")) if self.folder else []

    def _path(self, reader: Reader, stretch: Stretch) -> Path:
        assert self.folder is not None
        version = reader.version()
        basis = FORMAT, TERMS_VERSION, version.reset, version.store.hex(), reader.outline(TURNS, stretch)
        ends = (f"{seq}_{id.encode().hex()}" for seq, id in stretch)
        return self.folder / f"{'-'.join(ends)}-{self.store.digest('segment', repr(basis))}.segment"

    def _place(self, path: Path) -> str:
        return f"index/{self._owner}/{path.name}"


def _stretch_of(path: Path) -> Stretch:
    first, last, _ = path.name.split("-")
    return _change_of(first), _change_of(last)


def _change_of(text: str) -> Change:
    seq, id = text.split("_")
    return int(seq), bytes.fromhex(id).decode()


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
