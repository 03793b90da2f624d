"""What a retriever hands to selection, and what selection hands to the block."""

from dataclasses import dataclass
from typing import NamedTuple

from gateway.core.records import Memory, Mention, Side, Turn, TurnCard
from gateway.recall.text.content import Word


class Hit(NamedTuple):
    """A memory, or one side of a turn, that a retriever found. The turn's text has not been read yet."""

    record: Memory | TurnCard
    side: Side | None
    score: float
    words: tuple[Word, ...]  # those of the request that matched
    reason: str

    @property
    def key(self) -> tuple[str, Side | None]:
        return self.record.id, self.side

    @property
    def typed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word.typed for word in self.words))

    def passed_over(self, reason: str) -> Mention:
        return Mention(id=self.record.id, reason=reason, score=round(self.score, 2), words=self.typed)


@dataclass(frozen=True)
class Item:
    record: Memory | Turn
    side: Side | None
    text: str  # raw: a memory's content, or an excerpt of one side of a turn
    score: float
    words: tuple[str, ...]  # the person's words that matched, as typed
    reason: str


@dataclass(frozen=True)
class Picked:
    items: tuple[Item, ...] = ()
    passed_over: tuple[Mention, ...] = ()
