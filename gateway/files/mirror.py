"""The Markdown mirror: for people to read and search. The gateway never reads it back."""

import bisect
import re
import shutil
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from contextlib import suppress
from datetime import datetime
from itertools import chain, takewhile
from pathlib import Path
from weakref import WeakKeyDictionary

from gateway.core import jsonio
from gateway.core.home import Home, locked, write_atomically
from gateway.core.pacing import paced
from gateway.core.records import Memory, ScopeKey, Turn
from gateway.core.text import printable
from gateway.core.times import local_day
from gateway.files.folder import file_stem
from gateway.files.watcher import Entry, Watcher
from gateway.memory.cards import read_turn_card
from gateway.memory.derived_files import DerivedFiles
from gateway.memory.lookup import SIDES
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.erase_filter import EraseFilter
from gateway.store.rows import Reader, Version
from gateway.store.tables import TOMBSTONES, TURNS

# A busy day goes on in further files, so that a new turn never rewrites more than this.
PART_BYTES = 100_000
_PART = re.compile(r"_(\d\d)-(\d\d)-(\d\d)\.(\d{3})\.md")
_TURN_ID = re.compile(r"\n## [0-9:]+ · (.+)".encode())
_MARKUP = re.compile(r"[\\`*\[\]<>&#]")


class Mirror(DerivedFiles):
    def __init__(self, home: Home) -> None:
        self._home = home
        self._watchers: WeakKeyDictionary[OwnerMemory, Watcher] = WeakKeyDictionary()
        self._done: WeakKeyDictionary[OwnerMemory, Version] = WeakKeyDictionary()

    def folder(self, owner: OwnerMemory) -> Path:
        return self._home.of_owner(owner.name) / "mirror"

    def catch_up(self, owner: OwnerMemory) -> list[str]:
        owner.refresh()
        if owner.catalog.version.seq and owner.catalog.version != self._done.get(owner):
            self._update(owner, afresh=False)
        return []

    def erase(self, owner: OwnerMemory, erased: EraseFilter) -> list[str]:
        self._update(owner, afresh=bool(erased.literal), erased=erased.ids)
        return []

    def rebuild(self, owner: OwnerMemory) -> None:
        self._update(owner, afresh=True)

    def _update(self, owner: OwnerMemory, *, afresh: bool, erased: AbstractSet[str] = frozenset()) -> None:
        folder = self.folder(owner)
        mark = folder / ".state"
        # The store is read inside the lock, so that nothing from before an erase is written after it.
        with locked(folder), owner.reading() as reader:
            version = reader.version()
            basis = [owner.store.digest("mirror"), version.reset, time.timezone, list(time.tzname)]
            since = None if afresh else _mirrored_up_to(mark, basis, version)
            watcher = self._watchers.pop(owner, None) or Watcher(_memory_entry)  # after a failure it starts again
            if since is not None:
                erased = {*erased, *(each.id for each, _ in reader.changed(TOMBSTONES, since))}
            dropped: list[float] = []
            if since is None or erased:
                mark.unlink(missing_ok=True)  # so that after a crash all is written again
                pages = None if since is None else _pages_holding(folder / "turns", erased)
                clear(folder, pages)
                since = None if pages is None else since
                dropped, watcher = list(map(_start_of, pages or ())), Watcher(_memory_entry)
            for place in watcher.changed_places(owner):
                entries = watcher.rendered(owner, place).texts
                _write_memories(folder / "memories" / f"{file_stem(place)}.md", place, entries)
            times = (read_turn_card(card)[0].time for card in reader.changed_cards(TURNS, since or 0))
            _write_turns(folder / "turns", reader, chain(dropped, times))
            write_atomically(mark, jsonio.dumps([basis, version.seq]), durable=False)
            self._watchers[owner], self._done[owner] = watcher, version


def clear(folder: Path, pages: list[Path] | None = None) -> None:
    """Remove the memories, and these pages of turns or else all."""
    for name in ("memories", "turns") if pages is None else ("memories",):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder / name)
    for path in pages or ():
        path.unlink()
        with suppress(OSError):  # its month has other pages
            path.parent.rmdir()


def _pages_holding(folder: Path, ids: AbstractSet[str]) -> list[Path] | None:
    """Return the pages with one of those turns, or None if any file is not as it was written, and may hold anything."""
    found = []
    for path in paced(list(filter(Path.is_file, folder.rglob("*")))):
        text, _, checksum = path.read_bytes().rpartition(b"\n<!--")
        if b"\n<!--" + checksum != _footer(path, text):
            return None
        if not ids.isdisjoint(map(bytes.decode, _TURN_ID.findall(text))):
            found.append(path)
    return found


def _footer(path: Path, text: bytes) -> bytes:
    return b"\n<!-- %08x -->\n" % zlib.crc32(text, zlib.crc32(_encoded(f"{path.parent.name}/{path.name}")))


def _mirrored_up_to(mark: Path, basis: object, version: Version) -> int | None:
    with suppress(OSError, ValueError, TypeError):
        marked_basis, seq = jsonio.loads(mark.read_bytes())
        if marked_basis == basis and seq <= version.seq:
            return int(seq)
    return None


def _memory_entry(memories: Mapping[str, Memory], memory: Memory) -> Entry:
    until = f"valid until {_clock(memory.valid_until, '%Y-%m-%d %H:%M')}" if memory.valid_until else ""
    facts = _inline(memory.kind, ", ".join(memory.tags), until)
    heading = f"## {local_day(memory.time)} · {memory.id}\n\n{facts}"
    return Entry(memory.time, memory.id, _section(heading, memory.content))


def _write_memories(path: Path, place: ScopeKey, entries: list[bytes]) -> None:
    if entries:
        write_atomically(path, _page(f"Memories: {_inline(place.scope, place.workspace)}", entries), durable=False)
    else:
        path.unlink(missing_ok=True)


def _write_turns(folder: Path, reader: Reader, times: Iterable[float]) -> None:
    """Rewrite the files that cover those times. A file's name says when it starts."""
    by_day = defaultdict(list)
    for moment in paced(times):
        by_day[local_day(moment)].append(moment)
    for day, moments in by_day.items():
        midnight = datetime.fromisoformat(day).timestamp()
        month = folder / day[:7]
        offsets = sorted({0, *map(_offset_of, month.glob(f"{day}_*.md"))})
        starts = [*(midnight + offset / 1000 for offset in offsets), float("inf")]
        for at in sorted({max(bisect.bisect_right(starts, moment) - 1, 0) for moment in moments}):
            turns = _between(reader, starts[at], starts[at + 1], day)
            for offset, entries in _parts(turns, midnight, offsets[at]).items():
                path, text = month / _part_name(day, offset), _page(f"Turns of {day}", entries)
                write_atomically(path, text + _footer(path, text), durable=False)


def _between(reader: Reader, start: float, end: float, day: str) -> Iterable[Turn]:
    turns = reader.scan(TURNS, after=(start, ""), page=50)
    return takewhile(lambda turn: turn.time < end and local_day(turn.time) <= day, turns)


def _parts(turns: Iterable[Turn], midnight: float, offset: int) -> dict[int, list[bytes]]:
    """Split a day's turns into files, keyed by the milliseconds from midnight to their start."""
    parts: dict[int, list[bytes]] = defaultdict(list)
    size, previous = 0, 0.0
    for turn in paced(turns):
        entry, own_offset = _turn_entry(turn), int((turn.time - midnight) * 1000)
        if size and size + len(entry) > PART_BYTES and previous < midnight + own_offset / 1000 <= turn.time:
            offset, size = own_offset, 0
        parts[offset].append(entry)
        size, previous = size + len(entry), turn.time
    return parts


def _part_name(day: str, offset: int) -> str:
    clock = f"{offset // 3_600_000:02}-{offset // 60_000 % 60:02}-{offset // 1000 % 60:02}.{offset % 1000:03}"
    return f"{day}_{clock}.md" if offset else f"{day}.md"


def _start_of(path: Path) -> float:
    return datetime.fromisoformat(path.name[:10]).timestamp() + _offset_of(path) / 1000


def _offset_of(path: Path) -> int:
    found = _PART.search(path.name)
    hours, minutes, seconds, milliseconds = map(int, found.groups() if found else "0000")
    return ((hours * 60 + minutes) * 60 + seconds) * 1000 + milliseconds


def _turn_entry(turn: Turn) -> bytes:
    where = _inline(", ".join(turn.sessions), turn.workspace, "out of recall" * bool(turn.silenced_by))
    sides = (_section(f"**{_inline(turn.said_by(side))}**", turn.text(side)) for side in SIDES if turn.text(side))
    heading = f"## {_clock(turn.time, '%H:%M:%S')} · {turn.id}\n\nIn: {where or 'no session'}\n"
    return b"\n".join((_encoded(heading), *sides))


def _section(heading: str, text: str) -> bytes:
    """Render text as an indented code block, so that nothing in it can be a heading, a link or an image."""
    lines = (_encoded(f"    {printable(line)}") for line in paced(text.splitlines()))
    return b"\n".join((_encoded(heading), b"", *lines, b""))


def _encoded(text: str) -> bytes:
    """Encode a piece early: joining large strings that hold emoji would stall other threads."""
    return text.encode("utf-8", "backslashreplace")


def _inline(*names: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(" · ".join(" ".join(name.split()) for name in names if name)))


def _clock(moment: float, layout: str) -> str:
    return time.strftime(layout, time.localtime(moment))


def _page(title: str, entries: list[bytes]) -> bytes:
    return b"\n".join([_encoded(f"# {title}\n"), *entries])
