"""Keeps a model that is still answering from bringing back what was erased meanwhile."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.core.records import Tombstone
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.echoes import Strength, Wording
from gateway.memory.withdraw.links import Usage
from gateway.store.rows import Reader, Writer
from gateway.store.tables import TOMBSTONES, TURNS

EXPIRED = "expired"  # a key of `Tombstone.extra`: retention removed it, which follows no links


class Given(NamedTuple):
    """A text that a model was given, and the ids of the rows in it."""

    ids: tuple[str, ...]
    said: str
    replied: str = ""


@dataclass(frozen=True, slots=True)
class Exposure:
    """What one request's model has seen. The store no longer has an erased text, but the request does."""

    since: int  # the owner's counter when the request began
    seen: tuple[str, ...]
    given: Callable[[], Iterable[Given]] | None = None  # None once the request is over
    _judged: dict[tuple[frozenset[str], str, str], Strength | None] = field(default_factory=dict)

    def tombstones(self, reader: Reader) -> list[Tombstone]:
        return [each for each, _ in reader.changed(TOMBSTONES, self.since)]

    def erased(self, reader: Reader) -> frozenset[str]:
        """Return the ids of what it has seen and a person has since erased."""
        return frozenset(each.id for each in self.tombstones(reader) if EXPIRED not in each.extra).intersection(
            self.seen
        )

    def echo(self, owner: OwnerMemory, reader: Reader, words: str, reply: str) -> Strength | None:
        """Judge whether a reply or a memory repeats what was erased. Where there is no telling, it does."""
        if not (erased := self.erased(reader)):
            return None
        if (key := (erased, words, reply)) not in self._judged and self.given and not isinstance(reader, Writer):
            pieces = [each for each in self.given() if not erased.isdisjoint(each.ids)]
            others = {id for each in pieces for id in each.ids}
            left = [each.content for each in filter(None, map(owner.catalog.memories.get, others))]
            left += (f"{turn.words}\n{turn.reply}" for turn in reader.get_many(TURNS, others).values())
            said, replied = "\n".join(each.said for each in pieces), "\n".join(each.replied for each in pieces)
            wording = Wording.of(said, replied, truth="\n".join((*left, words)))
            echo = wording.echo_in(words, reply, Usage(owner, reader, 0).is_common)
            self._judged[key] = echo.strength if echo else None
        return self._judged.get(key, Strength.COPY)
