"""What a retriever hands to selection, and what selection hands to the block."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from gateway.core.records import Memory, Mention, Side, Turn, TurnCard
from gateway.recall.text.content import Word

# What a quote is to its item. "answer" is a reply whose question matched, and "context" what the match leans on.
Role = Literal["match", "answer", "context", "ending", "amendment"]


class Hit(NamedTuple):
    """A memory, or one side of a turn, that a retriever found. The turn's text has not been read yet."""

    record: Memory | TurnCard
    side: Side | None
    score: float
    words: tuple[Word, ...]  # those of the request that matched
    reason: str
    passage: str = ""  # the part of a long text that matched by meaning

    @property
    def key(self) -> tuple[str, Side | None]:
        return self.record.id, self.side

    @property
    def typed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word.typed for word in self.words))

    def passed_over(self, reason: str) -> Mention:
        return Mention(id=self.record.id, reason=reason, score=round(self.score, 2), words=self.typed)


class Quote(NamedTuple):
    """A memory's content, or all or part of one side of a turn."""

    record: Memory | Turn | TurnCard
    side: Side | None
    text: str
    role: Role = "match"


@dataclass(frozen=True)
class Item:
    """One line of recall: a memory, or an exchange, with whatever ended or amended it."""

    record: Memory | Turn  # what matched
    side: Side | None
    score: float
    words: tuple[str, ...]  # the person's words that matched, as typed
    reason: str
    quotes: tuple[Quote, ...]  # in the order in which they were said

    @property
    def text(self) -> str:
        """The quote of what matched."""
        return next(quote.text for quote in self.quotes if (quote.record, quote.side) == (self.record, self.side))


@dataclass(frozen=True)
class Picked:
    items: tuple[Item, ...] = ()
    passed_over: tuple[Mention, ...] = ()
