"""Where every importer hands in what it has read, and the report of what became of it."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import TypeVar

from gateway.ground.records import Turn, new_id
from gateway.ground.settings import WriteSettings
from gateway.memory import archive
from gateway.memory.archive import Tally
from gateway.memory.space import Space

T = TypeVar("T")

# One transaction holds the write lock for as long as a batch takes, and requests wait for it.
BATCH_RECORDS = 200
BATCH_CHARS = 500_000
SKIPS_LISTED = 100


@dataclass(slots=True)
class Report:
    formats: list[str] = field(default_factory=list)
    memories: Tally = field(default_factory=Tally)
    turns: Tally = field(default_factory=Tally)
    pending: int = 0
    skipped: int = 0
    reasons: list[str] = field(default_factory=list)  # where and why, for the first of those skipped
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Intake:
    space: Space
    rules: WriteSettings = field(default_factory=WriteSettings)
    workspace: str | None = None  # for records that name none
    zone: tzinfo | None = None  # for times that name none
    dry_run: bool = False
    progress: Callable[[int], None] = lambda records: None
    report: Report = field(default_factory=Report)
    started: float = field(default_factory=time.time)
    _seen: Counter[str] = field(default_factory=Counter)

    def skip(self, place: str, why: object) -> None:
        self.report.skipped += 1
        if len(self.report.reasons) < SKIPS_LISTED:
            self.report.reasons.append(f"{place}: {why}")

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.report.notes.append(text)

    def id_for(self, prefix: str, *parts: str) -> str:
        """The same at each import. It is keyed, because ids are on disk in clear."""
        return new_id(prefix, bytes.fromhex(self.space.store.digest("id", *parts)))

    def turn_id(self, *parts: str) -> str:
        """A source may hold the very same turn twice, and then both are kept."""
        first = self.id_for("t", *parts)
        self._seen[first] += 1
        return first if self._seen[first] == 1 else self.id_for("t", first, str(self._seen[first]))

    def add_turns(self, turns: Iterable[Turn]) -> None:
        for batch in batches(turns, lambda turn: len(turn.words) + len(turn.reply)):
            archive.adopt_turns(self.space, batch, self.report.turns, dry_run=self.dry_run)
            self.progress(len(batch))


def is_own_id(prefix: str, id: str) -> bool:
    """Any other id is replaced, since it could hold words, and ids are on disk in clear."""
    return re.fullmatch(f"{prefix}_[a-z2-7]{{12}}", id) is not None


def batches(records: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    chars = 0
    for record in records:
        batch.append(record)
        chars += size(record)
        if len(batch) >= BATCH_RECORDS or chars >= BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch
